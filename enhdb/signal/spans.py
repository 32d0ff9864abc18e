"""Runs of bins as intervals, and the spans in which a track has data."""

from itertools import pairwise

import numpy as np
import polars as pl

from enhdb.store.genome import Genome
from enhdb.store.schema import NO_DATA_GAP_BP


def joined_runs(genome: Genome, values: np.ndarray, longest_gap: int) -> tuple[np.ndarray, np.ndarray]:
    """The runs of bins that are not zero, joined across gaps of so many bins, and never across a chromosome's end."""
    runs = []
    for first, limit in pairwise(genome.first_bins.tolist()):
        present, end = (values[first:limit] != 0).tobytes(), 0
        while (start := present.find(True, end)) >= 0:
            end = start + 1
            # Each leap is to the furthest bin within reach, so a dense track is hardly read.
            while (furthest := present.rfind(True, end, end + longest_gap + 1)) >= 0:
                end = furthest + 1
            runs.append((first + start, first + end))
    starts, ends = np.array(runs, np.int64).reshape(-1, 2).T
    return starts, ends


def as_intervals(genome: Genome, starts: np.ndarray, ends: np.ndarray) -> pl.DataFrame:
    """Sorted ranges of bins as chrom, start and end."""
    numbers, start = genome.off_axis(starts * genome.bin_size)
    end = np.minimum(start + (ends - starts) * genome.bin_size, genome.lengths[numbers])
    return pl.DataFrame({"chrom": genome.named(numbers), "start": start, "end": end})


def runs_with_data(genome: Genome, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return joined_runs(genome, amounts, -(-NO_DATA_GAP_BP // genome.bin_size) - 1)


def covered_spans(genome: Genome, covered: np.ndarray) -> pl.DataFrame:
    size = genome.bin_size
    starts, ends = runs_with_data(genome, covered)
    spans = as_intervals(genome, starts, ends)
    # A span's outer bins may be only partly covered.
    long = ends - starts > 1
    edge = spans["start"].to_numpy()
    start = edge + long * (size - covered[starts])
    end = np.minimum(spans["end"].to_numpy(), edge + (ends - starts) * size - long * (size - covered[ends - 1]))
    return spans.with_columns(start=pl.Series(start), end=pl.Series(end))
