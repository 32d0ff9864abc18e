"""A bigWig with a record every few hundred bases or less, summed into bins.

Such a file is over twice as fast to read as a value for each base as it is to read as intervals.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from enhdb.compiled import compiled, load_figwig
from enhdb.formats.bigfiles import opened
from enhdb.formats.bigwig import LARGEST_VALUE
from enhdb.formats.rows import Source
from enhdb.store.genome import Genome

MOST_BASES_PER_BYTE = 200  # where the two ways of reading take equally long, for a file that compresses well
FEWEST_BYTES = 1 << 22  # a smaller file is read before the reader would have loaded
WINDOW_BP = 2_000_000  # long beside one of the file's blocks, and small beside the processor's cache
NO_RECORD = np.float32(1.2345e37)  # unlike NaN, this is in no file
SAMPLED_STRETCHES, SAMPLED_BP, MOST_BINS_SEARCHED = 300, 2000, 300_000


def is_dense(source: Source, genome: Genome) -> bool:
    """And names no chromosome twice, as chr1 and as 1."""
    known = [number for number in map(genome.find, source.sizes) if number is not None]
    least = max(FEWEST_BYTES, sum(source.sizes.values()) / MOST_BASES_PER_BYTE)
    return source.path.stat().st_size >= least and len(set(known)) == len(known)


class DenseBigWig:
    """Raises ValueError where intervals overlap, or the file is damaged."""

    def __init__(self, path: Path, bin_size: int) -> None:
        self.path, self.bin_size = path, bin_size
        self.reader = load_figwig().BigWigReader(path.absolute())

    def sum_into(self, chrom: str, end: int, totals: np.ndarray, covered: np.ndarray) -> int:
        """Fill the bins of a chromosome, up to `end`. Returns the number of bases whose value is not finite."""
        first = not_finite = 0
        for bases in self._windows(chrom, 0, end):
            own = slice(first, first + len(bases))
            first, not_finite = own.stop, not_finite + _sum_rows(bases, totals[own], covered[own])
        return not_finite

    def count(self, chrom: str, start: int, end: int) -> tuple[int, int]:
        """The bases with a finite value, and those with another."""
        finite = recorded = 0
        for bases in self._windows(chrom, start, end):
            finite += int(np.count_nonzero(np.abs(bases) < LARGEST_VALUE))
            recorded += int(np.count_nonzero(bases != NO_RECORD))
        return finite, recorded - finite

    def some_rows(self, genome: Genome, totals: np.ndarray) -> np.ndarray:
        """The values and widths of the file's own rows, in stretches spread evenly over the bins with signal."""
        stride, width = len(totals) // MOST_BINS_SEARCHED | 1, max(SAMPLED_BP, self.bin_size)
        bins = np.flatnonzero(totals[::stride]) * stride
        numbers, places = genome.off_axis(bins[:: len(bins) // SAMPLED_STRETCHES + 1] * self.bin_size)
        stretches = dict.fromkeys(zip(numbers.tolist(), (places // width * width).tolist(), strict=True))
        chroms = {genome.find(chrom): (chrom, length) for chrom, length in self.reader.chrom_sizes.items()}
        rows: list[tuple[int, int, float]] = []
        with opened(self.path) as file:
            for number, start in stretches:
                chrom, length = chroms[number]
                rows += file.intervals(chrom, start, min(start + width, length)) or ()
        finite = [(value, end - start) for start, end, value in rows if abs(value) < LARGEST_VALUE]
        return np.array(finite).reshape(-1, 2).T

    def _windows(self, chrom: str, start: int, end: int) -> Iterator[np.ndarray]:
        """A row of bases for each bin. Each window overwrites the last."""
        size = self.bin_size
        room = np.empty((-(-min(WINDOW_BP, max(end - start, 1)) // size), size), np.float32)
        for first in range(start, end, room.size):
            width = min(room.size, end - first)
            bases = room[: -(-width // size)]
            out = bases.ravel()[None, :width]
            self.reader.read(chrom, [first], width, out, n_jobs=1, missing=NO_RECORD, keep_nan=True, oob=NO_RECORD)
            bases.ravel()[width:] = NO_RECORD
            yield bases


@compiled(fastmath={"reassoc"})
def _sum_rows(bases: np.ndarray, totals: np.ndarray, covered: np.ndarray) -> int:
    """Each row's sum and count of finite values. Returns the number of other values."""
    not_finite = 0
    for row in range(bases.shape[0]):
        total, count = 0.0, np.int32(0)
        for column in range(bases.shape[1]):
            value = bases[row, column]
            total += float(value if value != NO_RECORD else np.float32(0))
            count = np.int32(count + (value != NO_RECORD))
        if not abs(total) < LARGEST_VALUE:
            finite = bases[row][np.abs(bases[row]) < LARGEST_VALUE]
            not_finite += int(count) - len(finite)
            total, count = finite.astype(np.float64).sum(), np.int32(len(finite))
        totals[row], covered[row] = total, count
    return not_finite
