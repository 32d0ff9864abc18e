"""Partially methylated domains."""

import math

import numba
import numpy as np

from enhdb.arrays import true_runs
from enhdb.methylome.cpgs import Cpgs
from enhdb.methylome.hmm import Hmm
from enhdb.methylome.windows import midpoints, without_short_runs

WINDOW_CPGS = 101
ALPHAS = np.arange(1, 31) / 10
# MethylSeekR's starting values. The second state is the PMD.
STARTING_MODEL = Hmm(
    initial=np.array([0.0, 1.0]),
    transitions=np.array([[0.998297563, 0.001702437], [0.002393931, 0.997606069]]),
    means=np.array([0.3867895, 1.1690474]),
    variances=np.array([0.01649962, 0.14378640]),
)
# Methylomes with PMDs have a large share of disordered windows, and those without only a few per cent.
DISORDERED_ALPHA = 1.0
DISORDERED_SHARE = 0.15


def alpha_scores(cpgs: Cpgs) -> np.ndarray:
    """For each CpG's window, the posterior mean of a in level ~ Beta(a, a). From 1 up, methylation is disordered."""
    # The likelihood splits into terms of one count each, so two small tables hold every CpG's.
    counts = np.union1d(
        np.flatnonzero(np.bincount(cpgs.coverage)),
        np.flatnonzero(np.bincount(np.append(cpgs.methylated, cpgs.coverage - cpgs.methylated))),
    )
    of_part = np.array([[math.lgamma(count + a) - math.lgamma(a) for a in ALPHAS] for count in counts])
    of_total = np.array([[math.lgamma(count + 2 * a) - math.lgamma(2 * a) for a in ALPHAS] for count in counts])
    row_of = np.zeros(counts[-1] + 1, np.int32)
    row_of[counts] = np.arange(len(counts))
    rows = row_of[cpgs.methylated], row_of[cpgs.coverage - cpgs.methylated], row_of[cpgs.coverage]
    return np.pad(_window_posterior_means(of_part, of_total, *rows, ALPHAS), WINDOW_CPGS // 2, mode="edge")


def disordered_share(alphas: np.ndarray) -> float:
    return float(np.mean(alphas >= DISORDERED_ALPHA))


def find_pmds(cpgs: Cpgs, alphas: np.ndarray, model: Hmm, chrom_length: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends of one chromosome's PMDs, 0-based and half-open."""
    firsts, afters = true_runs(without_short_runs(model.decode(alphas), WINDOW_CPGS + 1))
    edges = np.concatenate([[0], midpoints(cpgs.positions) - 1, [chrom_length]])
    return edges[firsts], edges[afters]


@numba.njit(cache=True, nogil=True)
def _window_posterior_means(
    of_part: np.ndarray,
    of_total: np.ndarray,
    methylated: np.ndarray,
    unmethylated: np.ndarray,
    total: np.ndarray,
    alphas: np.ndarray,
) -> np.ndarray:
    means, window = np.empty(len(total) - WINDOW_CPGS + 1), np.zeros(len(alphas))
    for last in range(len(total)):
        left = last - WINDOW_CPGS
        for a in range(len(alphas)):
            window[a] += of_part[methylated[last], a] + of_part[unmethylated[last], a] - of_total[total[last], a]
            if left >= 0:
                window[a] -= of_part[methylated[left], a] + of_part[unmethylated[left], a] - of_total[total[left], a]
        if left >= -1:
            peak, mass, moment = window.max(), 0.0, 0.0
            for a in range(len(alphas)):
                if window[a] > peak - 30:  # the rest weigh under 1e-13
                    weight = np.exp(window[a] - peak)
                    mass, moment = mass + weight, moment + weight * alphas[a]
            means[left + 1] = moment / mass
    return means
