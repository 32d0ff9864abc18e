"""Tracks summed into the store's bins."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from enhdb.compiled import compiled
from enhdb.formats.bigfiles import header_sizes
from enhdb.formats.bigwig import LARGEST_VALUE, bigwig_blocks, bigwig_parts, finite_and_apart
from enhdb.formats.read_ahead import read_ahead
from enhdb.formats.recognition import TRACK_SUFFIXES, track_columns
from enhdb.formats.rows import Source, refuse_rows
from enhdb.formats.table import Table
from enhdb.formats.text import binary_format
from enhdb.formats.tracks import is_wig, read_bedgraph, read_wig
from enhdb.ingest.dense_bigwig import DenseBigWig, is_dense
from enhdb.ingest.placing import Placer
from enhdb.progress import track
from enhdb.store.genome import Genome

TRACK_OVERHANG_BP = 1000  # tools that bin a genome often let the last bin run past the end
ROWS_SAMPLED_PER_BATCH = 2000
NOT_FINITE, UNKNOWN, PAST_END = (
    f"bases {why}" for why in ("with no finite value", "on unknown chromosomes", "past a chromosome's end")
)

Part = TypeVar("Part")
Losses = tuple[Counter[str], list[str]]  # the bases left out, by reason, and the chromosomes that the store lacks


def open_track(path: Path, format: str | None = None, columns: Sequence[str] = (), *, is_told: bool = False) -> Source:
    """A bigWig, wig or bedGraph. A bigWig has no batches: `Bins` reads its blocks."""
    if binary_format(path) == "bigwig":
        return Source(path, "bigWig", [], header_sizes(path))
    if format == "wig" or is_wig(path):
        return read_wig(path)
    table = Table(path)
    if not (columns or table.header) and table.width == 4 and TRACK_SUFFIXES & set(path.name.lower().split(".")):
        columns = ("chrom", "start", "end", "value")  # so that a bad row is reported, and not the layout
    return read_bedgraph(table, track_columns(table, columns, said_to_be_track=is_told or bool(format)))


class Bins:
    """One track. `totals` sums value times bases; `covered` counts the bases with a record."""

    def __init__(self, source: Source, placer: Placer) -> None:
        self.genome = placer.genome
        self.totals = np.zeros(self.genome.bin_count, np.float32)
        self.covered = np.zeros(self.genome.bin_count, np.uint16)
        self._sampled = [np.empty((2, 0))]
        (self._add_bigwig if source.format == "bigWig" else self._add_text)(source, placer)

    def sampled_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The values and widths of some non-zero rows from all along the file."""
        values, widths = np.concatenate(self._sampled, axis=1)
        return values[values != 0], widths[values != 0].astype(np.int64)

    def _add(self, starts: np.ndarray, ends: np.ndarray, values: np.ndarray, *, may_overlap: bool) -> int:
        some = slice(None, None, len(starts) // ROWS_SAMPLED_PER_BATCH | 1)
        self._sampled.append(np.array([values[some], ends[some] - starts[some]]))
        return _add_intervals(self.totals, self.covered, self.genome.bin_size, starts, ends, values, may_overlap)

    def _add_text(self, source: Source, placer: Placer) -> None:
        for placed in placer.place(source, TRACK_OVERHANG_BP):
            finite = (placed["value"].abs() < LARGEST_VALUE).fill_null(False)
            batch = placer.keep(placed, finite, "with no finite value")
            starts, ends = (self.genome.on_axis(batch, column) for column in ("start", "end"))
            order = np.argsort(starts, kind="stable")
            values = batch["value"].to_numpy().astype(np.float32)
            if (clash := self._add(starts[order], ends[order], values[order], may_overlap=False)) >= 0:
                row = batch[int(order[clash])]
                message = "{}:{}-{} overlaps another row; a track has one value for each base. Split or merge the rows"
                refuse_rows(source.path, row["line"], pl.Series([True]), message, *row["chrom", "start", "end"])

    def _add_bigwig(self, source: Source, placer: Placer) -> None:
        placer.formats[source.format] = None

        def each(add: Callable[[Part], Losses], parts: Sequence[Part]) -> list[Losses]:
            return list(track(read_ahead(add, parts), f"Reading {source.path.name}", len(parts)))

        found = None
        if is_dense(source, self.genome):
            try:
                file = DenseBigWig(source.path, self.genome.bin_size)
                found = each(partial(self._add_bases, file), list(source.sizes.items()))
                self._sampled.append(file.some_rows(self.genome, self.totals))
            except ValueError:  # as intervals, those that overlap are averaged, and damage is reported
                self.totals[:] = self.covered[:] = 0
        for lost, unknown in found or each(partial(self._add_bigwig_part, source.path), bigwig_parts(source.sizes)):
            placer.left_out += lost
            placer.unknown_chroms |= dict.fromkeys(unknown)
        if not self.covered.any():
            raise placer.nothing_placed(source.path, placer.unknown_chroms)

    def _add_bases(self, file: DenseBigWig, chrom_and_length: tuple[str, int]) -> Losses:
        chrom, length = chrom_and_length
        lost, kept = Counter[str](), 0
        if (number := self.genome.find(chrom)) is not None:
            own, kept = slice(*self.genome.first_bins[number : number + 2]), min(length, self.genome.lengths[number])
            lost[NOT_FINITE] = file.sum_into(chrom, int(kept), self.totals[own], self.covered[own])
        finite, not_finite = file.count(chrom, int(kept), length)
        lost.update({NOT_FINITE: not_finite, PAST_END if kept else UNKNOWN: finite})
        return lost, [chrom] if number is None and finite + not_finite else []

    def _add_bigwig_part(self, path: Path, part: str | None) -> Losses:
        lost, unknown = Counter[str](), []
        for intervals in bigwig_blocks(path, part):
            (chrom, starts, ends, values), not_finite = finite_and_apart(intervals)
            lost[NOT_FINITE] += not_finite
            if (number := self.genome.find(chrom)) is None:
                lost[UNKNOWN] += int(np.sum(ends - starts))
                unknown.append(chrom)
            elif len(starts):
                # One version of the mitochondrial genome is longer than another.
                if ends.max() > (length := self.genome.lengths[number]):
                    past = np.maximum(ends, length) - np.maximum(starts, length)
                    lost[PAST_END] += int(past.sum())
                    starts, ends = np.minimum(starts, length), np.minimum(ends, length)
                starts += self.genome.offsets[number]
                ends += self.genome.offsets[number]
                self._add(starts, ends, values, may_overlap=True)
        return lost, unknown


def into_means(genome: Genome, totals: np.ndarray, scale: float = 1) -> np.ndarray:
    """Turn totals, in place, into the mean over all of each bin's bases. A chromosome's last bin may be short."""
    last = genome.first_bins[1:] - 1
    in_last = totals[last] * scale / ((genome.lengths - 1) % genome.bin_size + 1)
    totals /= np.float32(genome.bin_size / scale)
    totals[last] = in_last
    return totals


@compiled()
def _add_intervals(
    totals: np.ndarray,
    covered: np.ndarray,
    size: int,
    starts: np.ndarray,
    ends: np.ndarray,
    values: np.ndarray,
    may_overlap: bool,
) -> int:
    """Returns the first row that overlaps another and may not, or -1."""
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        if not may_overlap and row and start < ends[row - 1]:
            return row
        index = np.uint64(start) // np.uint64(size)
        while start < end:
            bases = min(end, (np.int64(index) + 1) * size) - start
            total, count = totals[index] + values[row] * np.float32(bases), covered[index] + bases
            if count > size:
                if not may_overlap:
                    return row
                total, count = total * np.float32(size / count), size
            totals[index], covered[index] = total, count
            start, index = start + bases, index + np.uint64(1)
    return -1
