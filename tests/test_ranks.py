import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.stats import rankdata

from enhdb.signal import ranks
from enhdb.store.genome import Genome


@pytest.mark.parametrize("draw", ["lognormal", "normal", "poisson"])
def test_percentiles_agree_with_exact_ranks(draw):
    values = getattr(np.random.default_rng(0), draw)(size=200_000).astype(np.float32)
    exact = -np.log10((rankdata(-values) - 0.5) / len(values) + ranks.SMALLEST_SHARE)
    assert ranks.Percentiles.of(values)(values) == pytest.approx(exact, abs=0.2 if draw == "poisson" else 0.04)


@pytest.mark.parametrize("sigma", [1, 6, 50])
def test_smoothing_agrees_with_scipy(sigma):
    track = np.random.default_rng(0).random(10_000, np.float32)
    assert ranks.smooth(track, sigma) == pytest.approx(
        gaussian_filter1d(track, sigma, mode="nearest", truncate=3), 1e-5
    )


@pytest.mark.parametrize("sigma", [0.1, 1, 50])
def test_smoothing_a_few_bins_gives_the_same_digits(sigma):
    track, bins = np.random.default_rng(0).random(10_000, np.float32), np.array([0, 7, 4096, 9990, 9999])
    assert ranks.smooth(track, sigma, at=bins).tolist() == ranks.smooth(track, sigma)[bins].tolist()


def test_depth_offset_pile_ups_chrm_and_padding_do_not_move_the_scale():
    genome = Genome({"chr1": 10_000_000, "chr2": 30_000_000, "chrM": 2_000_000}, 100)
    track = np.zeros(genome.bin_count, np.float32)
    track[:100_000] = np.random.default_rng(0).poisson(2, 100_000)

    def scaled(values):
        bins = ranks.reference_bins(genome, genome.whole(), ranks.without_data(values, 100))
        return ranks.Scaling.fit(values, bins, 2)(values)[1000:99_000]

    assert np.mean(scaled(track) > 1) == pytest.approx(0.1, abs=0.005)
    assert scaled(3 * track - 7) == pytest.approx(scaled(track), abs=1e-3)
    piled = track.copy()
    piled[500:510], piled[400_000:] = 1e7, 1e4 + track[:20_000]
    assert np.median(np.abs(scaled(piled) - scaled(track))) < 0.002


def test_the_gaps_of_a_sparse_track_are_data_until_it_stops():
    track = np.zeros(3_000_000, np.float32)
    track[np.random.default_rng(0).integers(0, 1_000_000, 2000)] = 1
    starts, ends = ranks.without_data(track, 100)
    assert (list(starts), list(ends)) == ([np.flatnonzero(track)[-1] + 1], [len(track)])
