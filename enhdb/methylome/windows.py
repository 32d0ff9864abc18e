"""Running windows and runs over a chromosome's CpGs. Windows count CpGs, never distance."""

import numpy as np

from enhdb.arrays import range_mask, true_runs

SMOOTHING_CPGS = 3
# A mean that equals the cut-off is not below it, whatever rounding says.
TIE = 1e-12


def smoothed(levels: np.ndarray) -> np.ndarray:
    """The mean of each three. The ends repeat the nearest whole window."""
    if len(levels) < SMOOTHING_CPGS:
        return levels
    return np.pad((levels[:-2] + levels[1:-1] + levels[2:]) / SMOOTHING_CPGS, 1, "edge")


def without_short_runs(mask: np.ndarray, shortest: int) -> np.ndarray:
    """Short runs of True become False; then short runs of False become True."""
    for _ in ("true runs", "false runs"):
        starts, ends = true_runs(mask)
        long = ends - starts >= shortest
        mask = ~range_mask(len(mask), starts[long], ends[long])
    return mask


def midpoints(positions: np.ndarray) -> np.ndarray:
    """Between neighbouring 1-based positions, rounded half to even."""
    return np.rint((positions[:-1] + positions[1:]) / 2).astype(np.int64)
