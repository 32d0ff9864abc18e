"""One signal file as bins, whether it holds reads or a track; and the peaks of a library of reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import polars as pl

from enhdb.errors import UserError
from enhdb.formats.alignments import read_alignments
from enhdb.formats.reads import DUPLICATE, ReadRules, Reads, read_text_reads
from enhdb.formats.rows import Source
from enhdb.formats.table import Table
from enhdb.formats.text import ALIGNMENT_FORMATS, binary_format
from enhdb.ingest.bins import Bins, into_means
from enhdb.ingest.fragments import Fragments
from enhdb.ingest.placing import Placer
from enhdb.signal.islands import WINDOW_BP, find_islands
from enhdb.signal.spans import as_intervals, covered_spans, runs_with_data
from enhdb.signal.units import FRAGMENTS, infer_unit
from enhdb.store.genome import Genome

PEAK_GAP_BP = 200


@dataclass
class Binned:
    values: np.ndarray
    covered: np.ndarray | None  # each bin's bases with a record; reads cover the bins that are not zero
    unit: str
    counts: np.ndarray | None = None
    duplicates: int | None = None
    millions: float | None = None  # the fragments that reads' coverage was divided by
    window_counts: np.ndarray | None = None

    def spans(self, genome: Genome) -> pl.DataFrame:
        if self.covered is None:
            return as_intervals(genome, *runs_with_data(genome, self.values))
        return covered_spans(genome, self.covered)

    @property
    def fragments(self) -> int | None:
        return None if self.counts is None else int(self.counts.sum())


def open_reads(path: Path, rules: ReadRules) -> Reads:
    kind = binary_format(path)
    is_aligned = kind and kind in ALIGNMENT_FORMATS
    reads = read_alignments(path, str(kind), rules) if is_aligned else read_text_reads(Table(path), rules)
    reads.keeps_duplicates |= not rules.exclude_flags & DUPLICATE
    return reads


def windows_of(genome: Genome) -> Genome:
    return Genome(dict(zip(genome.names, genome.lengths.tolist(), strict=True)), WINDOW_BP)


def bin_library(
    source: Source, placer: Placer, unit: str | None = None, *, for_islands: bool = False, is_control: bool = False
) -> Binned:
    """Reads become coverage per million fragments off chrM. A track keeps its values."""
    genome = placer.genome
    if isinstance(source, Reads):
        fragments = Fragments(source, placer)
        millions = fragments.nuclear_count() / 1e6
        values = into_means(genome, fragments.bases(), 1 / millions)
        counts = None if is_control else fragments.counts(genome)
        windows = fragments.counts(windows_of(genome)) if for_islands else None
        return Binned(values, None, FRAGMENTS, counts, fragments.duplicates, millions, windows)
    bins = Bins(source, placer)
    row_values, row_widths = bins.sampled_rows()
    values = into_means(genome, bins.totals)
    unit = unit or infer_unit(values, bins.covered, row_values, row_widths)
    counts = _track_counts(source.path, genome, values, row_values, row_widths) if unit == FRAGMENTS else None
    return Binned(values, bins.covered, unit, counts)


def _track_counts(
    path: Path, genome: Genome, means: np.ndarray, row_values: np.ndarray, row_widths: np.ndarray
) -> np.ndarray:
    """A row's value is the count in each of the file's own bins, whose width is that of its narrowest common rows."""
    if (row_values < 0).any() or (row_values != np.rint(row_values)).any():
        raise UserError(f"--unit fragments needs whole counts, and {path} has other values; give --unit coverage")
    step = np.quantile(row_widths, 0.01, method="higher") if len(row_widths) else 1
    bins = np.flatnonzero(means)
    numbers, starts = genome.off_axis(bins * genome.bin_size)
    shares = means[bins].astype(float) * np.minimum(genome.bin_size, genome.lengths[numbers] - starts) / step
    counts = np.zeros(len(means), np.int32)
    # Rounding the running sum loses no fragment where a row is split between bins.
    counts[bins] = np.diff(np.rint(np.cumsum(shares.round(3))), prepend=0)
    return counts


def call_peaks(source: Source, controls: Sequence[Source], placer: Placer, fdr: float) -> pl.DataFrame:
    """The library's islands, each with its highest bin as the summit."""
    genome, size, windows = placer.genome, placer.genome.bin_size, windows_of(placer.genome)
    assert isinstance(source, Reads)
    in_controls = [Fragments(each, placer).counts(windows) for each in controls if isinstance(each, Reads)]
    fragments = Fragments(source, placer)
    control = reduce(np.add, in_controls) if in_controls else None
    islands = find_islands(windows, fragments.counts(windows), control, PEAK_GAP_BP, fdr)
    if islands.is_empty():
        raise UserError(f"{source.path} has no enriched region at an FDR of {fdr}; check the library, or raise --fdr")
    bases = fragments.bases()
    highest = [np.argmax(bases[first:end]) for first, end in zip(*genome.bin_ranges(islands), strict=True)]
    summit = (pl.col("start") // size + pl.Series(highest)) * size + size // 2
    return islands.with_columns(summit=summit.clip(pl.col("start"), pl.col("end") - 1))
