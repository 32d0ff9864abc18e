"""Small array idioms that several parts need."""

import numpy as np


def true_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and exclusive ends of the runs of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def expand(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges `start, start + 1, ...` of these lengths end to end, and the range that each value came from."""
    source = np.repeat(np.arange(len(counts)), counts)
    return (starts - np.cumsum(counts) + counts)[source] + np.arange(len(source)), source


def range_mask(size: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """True within any of the ranges."""
    edges = np.clip(np.concatenate([starts, ends]), 0, size).astype(np.int64)
    order = np.argsort(edges, kind="stable")
    depths = np.cumsum(np.where(order < len(starts), 1, -1))
    return np.repeat(np.append(False, depths > 0), np.diff(edges[order], prepend=0, append=size))


def range_sums(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    totals = np.concatenate([[0], np.cumsum(values)])
    return totals[ends] - totals[starts]
