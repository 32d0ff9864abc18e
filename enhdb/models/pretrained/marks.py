"""What the networks see of a histone mark: its percentiles, the shape around each window, and how noisy it is.

None of these changes when a track is scaled or shifted, so depth and units do not matter.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.ndimage import maximum_filter1d

from enhdb.signal.ranks import Percentiles, smooth

# Gaussian sigmas in bins of 100 bp: a nucleosome, one flank of an open site, a whole peak, and its domain.
NUCLEOSOME, FLANK, PEAK, DOMAIN = SIGMAS = (1.0, 2.5, 6.0, 20.0)
# The sigma and the offset of each pair of flanking values.
FLANKS = (
    *((NUCLEOSOME, offset) for offset in (1, 2, 3)),
    *((FLANK, offset) for offset in (5, 8, 11)),
    *((PEAK, offset) for offset in (16, 26)),
    (DOMAIN, 50),
)
NEIGHBOURHOODS = (10, 30, 100)  # half-widths within which a window is compared with the highest peak
ENRICHED = 1.1  # as -log10 of the share of the genome that is higher: the top 8%
SHAPE_RANGE = (-1, 4)
HIGHEST_LOG2_RATIO = 10
ORDINARY_NOISE = 0.15  # the noise traits of sound libraries are below this
TRAIT_COUNT = 3
NOISE_TRAITS = (-3, -2)  # their places among the features
FEATURE_COUNT = 2 * len(SIGMAS) - 1 + 2 * len(NEIGHBOURHOODS) + 2 * len(FLANKS) + TRAIT_COUNT


@dataclass(frozen=True)
class MarkTrack:
    values: np.ndarray
    percentiles: dict[float, Percentiles]
    background: float
    least_height: float  # shapes are relative to the window's height, or to this where the mark is absent
    traits: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, reference_bins: np.ndarray) -> "MarkTrack":
        samples = {sigma: smooth(values, sigma, at=reference_bins) for sigma in SIGMAS}
        percentiles = {sigma: Percentiles.of(sample) for sigma, sample in samples.items()}
        background, enriched, high = np.quantile(samples[PEAK], [0.5, 0.94, 0.998])
        least_height = max(enriched - background, (high - background) / 50) or percentiles[PEAK].spread
        ranks = {sigma: percentiles[sigma](sample) for sigma, sample in samples.items()}
        traits = _traits(values[reference_bins], ranks)
        return cls(values, percentiles, float(background), float(least_height), traits)

    @classmethod
    def fit_signed(cls, values: np.ndarray, reference_bins: np.ndarray) -> "MarkTrack":
        """Of a track with negative values. A log ratio flattens the peaks' shapes, so a clean one is unlogged.

        In a noisy one, that would put the noise on top. Z-scores and differences are linear already.
        """
        track, sample = cls.fit(values, reference_bins), values[reference_bins]
        standardised = abs(sample.mean()) < 0.1 and abs(sample.std() - 1) < 0.15
        linear = standardised or np.quantile(sample, 0.9999) > HIGHEST_LOG2_RATIO
        if linear or track.traits[0] > ORDINARY_NOISE:
            return track
        return cls.fit(np.exp2(np.minimum(values, HIGHEST_LOG2_RATIO)), reference_bins)

    def profile(self, bins: np.ndarray) -> "MarkProfile":
        return MarkProfile(self, self.values[bins])


def _traits(values: np.ndarray, ranks: dict[float, np.ndarray]) -> np.ndarray:
    """A narrow spike is an enhancer in a deep library and noise in a shallow one, so the network is told which it is.

    The traits are two shares of the top 1% that vanish under wider smoothing, and whether the track is clipped.
    """
    vanishing = [
        np.mean(ranks[wide][ranks[narrow] >= min(2, ranks[narrow].max())] < below)
        for narrow, wide, below in ((FLANK, DOMAIN, 1.3), (NUCLEOSOME, PEAK, 1.5))
    ]
    at_ceiling = np.count_nonzero(values >= values.max() - 1e-5 * np.ptp(values))
    clipped = at_ceiling > max(10, len(values) / 5000)
    return np.array([*vanishing, clipped], np.float32)


class MarkProfile:
    """A stretch of a mark, smoothed at each scale."""

    def __init__(self, track: MarkTrack, values: np.ndarray) -> None:
        self.track = track
        self.smoothed = {sigma: smooth(values, sigma) for sigma in SIGMAS}
        self.activity = track.percentiles[PEAK](self.smoothed[PEAK])
        self.active = self.activity > ENRICHED
        self.highest = maximum_filter1d(self.smoothed[PEAK], 2 * NEIGHBOURHOODS[0] + 1)

    def features(self, windows: np.ndarray) -> np.ndarray:
        """One row for each feature, one column for each window."""
        track = self.track
        height = np.maximum(self.smoothed[PEAK][windows] - track.background, track.least_height)

        def shape(sigma: float, offset: int = 0) -> np.ndarray:
            values = self.smoothed[sigma].take(windows + offset, mode="clip")
            return np.clip((values - track.background) / height, *SHAPE_RANGE)

        rows = [track.percentiles[sigma](self.smoothed[sigma][windows]) for sigma in SIGMAS[1:]]
        rows += [shape(sigma) for sigma in SIGMAS]
        for reach in NEIGHBOURHOODS:
            # The smallest neighbourhood tiles each of the others.
            tiles = range(NEIGHBOURHOODS[0] - reach, reach, 2 * NEIGHBOURHOODS[0])
            nearby = reduce(np.maximum, (self.highest.take(windows + offset, mode="clip") for offset in tiles))
            rows += [track.percentiles[PEAK](nearby), height / np.maximum(nearby - track.background, height)]
        for sigma, offset in FLANKS:
            left, right = shape(sigma, -offset), shape(sigma, offset)
            rows += [np.minimum(left, right), np.maximum(left, right)]
        return np.array([*rows, *(np.full_like(height, trait) for trait in track.traits)], np.float32)
