"""5-mers, counted alike on both strands."""

from collections.abc import Sequence

import numba
import numpy as np

from enhdb.store.sequence import N

K = 5
_digits = np.arange(4**K)[:, None] >> 2 * np.arange(K) & 3
# For each 5-mer, the number that it shares with its reverse complement.
CANONICAL = np.unique(np.minimum(np.arange(4**K), (3 - _digits) @ 4 ** np.arange(K)[::-1]), return_inverse=True)[1]
FEATURES = 4**K // 2


def kmer_counts(sequences: Sequence[np.ndarray]) -> np.ndarray:
    """One row for each sequence. A 5-mer with an N is not counted."""
    counts = np.zeros((len(sequences), FEATURES), np.float32)
    for row, codes in zip(counts, sequences, strict=True):
        _count(codes, CANONICAL, row)
    return counts


def kmer_frequencies(sequences: Sequence[np.ndarray]) -> np.ndarray:
    counts = kmer_counts(sequences)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


@numba.njit(cache=True, nogil=True)
def _count(codes: np.ndarray, canonical: np.ndarray, counts: np.ndarray) -> None:
    kmer, known = 0, 0
    for code in codes:
        kmer, known = (kmer << 2 | code & 3) & (4**K - 1), 0 if code == N else known + 1
        if known >= K:
            counts[canonical[kmer]] += 1


@numba.njit(cache=True, nogil=True)
def tile_sums(codes: np.ndarray, weights: np.ndarray, tile_bp: int) -> tuple[np.ndarray, np.ndarray]:
    """The summed weights of the 5-mers that end in each tile, and of those among them that start before it.

    `weights` has an entry for each of the 1,024 5-mers. A tile with an N sums to NaN.
    """
    tiles = (len(codes) + tile_bp - 1) // tile_bp
    sums, entering = np.zeros(tiles), np.zeros(tiles)
    kmer = np.uint64(0)
    for tile in range(tiles):
        bases, total, seen = codes[tile * tile_bp : (tile + 1) * tile_bp], 0.0, np.uint64(0)
        for index in range(len(bases)):
            code = np.uint64(bases[index])
            kmer, seen = kmer << np.uint64(2) | code & np.uint64(3), seen | code
            total += weights[kmer & np.uint64(4**K - 1)]
            if index == K - 2:
                entering[tile] = total
        sums[tile] = np.nan if seen >= N else total
    return sums, entering
