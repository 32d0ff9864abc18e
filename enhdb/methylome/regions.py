"""Unmethylated and low-methylated regions."""

import numpy as np
import polars as pl

from enhdb.arrays import expand, range_sums, true_runs
from enhdb.methylome.cpgs import Cpgs
from enhdb.methylome.windows import TIE, midpoints, smoothed, without_short_runs
from enhdb.store.sequence import C, G

FEWEST_UMR_CPGS = 30


def low_regions(cpgs: Cpgs, max_level: float, min_cpgs: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends of one chromosome's low runs. Each reaches halfway to its neighbouring CpGs."""
    firsts, afters = true_runs(without_short_runs(smoothed(cpgs.levels()) < max_level - TIE, min_cpgs))
    edges = np.concatenate([cpgs.positions[:1], midpoints(cpgs.positions), cpgs.positions[-1:]])
    return edges[firsts] - 1, edges[afters]


def described(cpgs: Cpgs, starts: np.ndarray, ends: np.ndarray) -> pl.DataFrame:
    """Segments with the level of the CpGs in them, by their pooled counts and by their smoothed median."""
    firsts, afters = cpgs.index_range(starts, ends)
    inside, segment = expand(firsts, afters - firsts)
    medians = pl.DataFrame({"segment": segment, "level": smoothed(cpgs.levels())[inside]}).group_by("segment").median()
    columns = {
        "start": starts,
        "end": ends,
        "covered_cpgs": afters - firsts,
        "level": range_sums(cpgs.methylated, firsts, afters) / range_sums(cpgs.coverage, firsts, afters),
        "median_level": medians.sort("segment")["level"],
    }
    return pl.DataFrame(columns).with_columns(chrom=cpgs.chrom)


def typed(segments: pl.DataFrame, codes: np.ndarray) -> pl.DataFrame:
    """A UMR has 30 CpGs or more in the reference, and an LMR fewer."""
    cg = np.flatnonzero((codes[:-1] == C) & (codes[1:] == G))
    counts = np.searchsorted(cg, segments["end"].to_numpy() - 1) - np.searchsorted(cg, segments["start"].to_numpy())
    types = pl.Series(np.where(counts < FEWEST_UMR_CPGS, "LMR", "UMR"), dtype=pl.String)
    return segments.with_columns(cpgs=pl.Series(counts), type=types)
