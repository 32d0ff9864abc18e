"""Genome-wide arrays of bins, written as a table's rows."""

import numpy as np
import polars as pl

from enhdb.formats.read_ahead import read_ahead
from enhdb.signal.spans import as_intervals
from enhdb.store.genome import Genome
from enhdb.store.publish import Draft
from enhdb.store.tables import ROW_GROUP_SIZE

BINS_PER_FILE = 1 << 21


def write_bins(
    draft: Draft, table: str, genome: Genome, wanted: np.ndarray, columns: dict[str, np.ndarray | None], series: int = 0
) -> None:
    """Write the bins at which `wanted` is not zero. Each `series` of one table has files of its own."""
    firsts = range(0, genome.bin_count, BINS_PER_FILE)

    def rows_of(bins: np.ndarray) -> pl.DataFrame:
        known = (pl.Series(name, array.take(bins)) for name, array in columns.items() if array is not None)
        return as_intervals(genome, bins, bins + 1).hstack([pl.Series("bin", bins), *known])

    def write_part(first: int) -> None:
        bins = np.flatnonzero(wanted[first : first + BINS_PER_FILE] != 0)
        bins += first
        if len(bins):
            groups = np.array_split(bins, -(-len(bins) // ROW_GROUP_SIZE))  # small enough to stay in the cache
            draft.write_batches(table, map(rows_of, groups), series * len(firsts) + first // BINS_PER_FILE)

    for _ in read_ahead(write_part, firsts):
        pass
