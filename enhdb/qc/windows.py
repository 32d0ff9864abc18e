"""Tracks as means over windows of about 1 kb, wherever they were measured."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from enhdb.arrays import expand, range_mask
from enhdb.lookup import Lookup
from enhdb.regions.scope import Scope
from enhdb.signal import ranks
from enhdb.store.manifest import Manifest

WINDOW_BP = 1000
ROWS_AT_ONCE = 1 << 20
# A large track is judged on about this many windows, in evenly spaced stretches.
SAMPLED_WINDOWS, SAMPLED_STRETCHES = 200_000, 12
FEWEST_SAMPLED_WINDOWS = 30_000
THINNED_RUN = 50


@dataclass(frozen=True)
class Windows:
    numbers: np.ndarray  # places along the genome-wide axis, in order
    values: np.ndarray

    @property
    def is_constant(self) -> bool:
        return len(self.values) > 0 and self.values.min() == self.values.max()

    def thinned(self) -> "Windows":
        """Runs of windows at a stride. It is a power of two, so that thinned tracks of any sizes share windows."""
        stride = 1 << (len(self.numbers) // SAMPLED_WINDOWS).bit_length()
        kept = self.numbers // THINNED_RUN % stride == 0
        return Windows(self.numbers[kept], self.values[kept])


class Grid:
    """A sample's windows. Those on chrM, or not wholly in the assayed region, are never read."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.genome = scope, scope.genome
        self.bins_per_window = -(-WINDOW_BP // self.genome.bin_size)
        self.window_bp = self.bins_per_window * self.genome.bin_size
        self.count = self.genome.bin_count // self.bins_per_window + 1

    @cached_property
    def tss(self) -> np.ndarray:
        """The TSSs' places on the genome-wide axis, in order."""
        sites = self.scope.session.sql(
            """SELECT chrom, (start + "end") // 2 AS place FROM tss_sites($sample)""", sample=self.scope.sample
        )
        return np.unique(self.genome.on_axis(sites, "place"))

    def tss_distances(self, windows: Windows) -> np.ndarray:
        """From each window's middle to the nearest TSS."""
        middles = windows.numbers * self.window_bp + self.window_bp // 2
        sites = np.concatenate([[-np.inf], self.tss, [np.inf]])
        after = np.searchsorted(sites, middles)
        return np.minimum(sites[after] - middles, middles - sites[after - 1])

    def read(self, mark: Manifest, bins: pl.LazyFrame) -> Windows:
        """All windows of a mark, or of one of its libraries."""
        parts = (part for part in bins.select("bin", "value").collect_batches(chunk_size=ROWS_AT_ONCE) if part.height)
        return self._windows(self._covered(mark), parts, np.arange(self.count))

    def sample(self, mark: Manifest) -> Windows:
        """A bounded part of a mark's pooled signal; the same part each time."""
        bins, covered = self.scope.store.scan("signal", mark).select("bin", "value"), self._covered(mark)
        share = SAMPLED_WINDOWS / max(1, (covered.ends - covered.starts).sum())
        spacing = bins.select(pl.len()).collect().item() // SAMPLED_STRETCHES
        if share < 0.5 and (length := int(spacing * share)):
            offsets = range((spacing - length) // 2, spacing * SAMPLED_STRETCHES, spacing)
            parts = pl.collect_all(bins.slice(offset, length) for offset in offsets)
            firsts, lasts = np.array([part["bin"].gather([0, -1]) for part in parts]).T // self.bins_per_window
            found = self._windows(covered, parts, expand(firsts + 1, np.maximum(lasts - firsts - 1, 0))[0])
            if len(found.values) >= FEWEST_SAMPLED_WINDOWS and not found.is_constant:
                return found
        return self.read(mark, bins)

    @cached_property
    def _assayed(self) -> pl.DataFrame:
        return self.scope.assayed().filter(~pl.col("chrom").is_in(ranks.mitochondrial(self.genome)))

    def _covered(self, mark: Manifest) -> Lookup:
        spans = self.scope.store.read("covered_spans", mark).select("chrom", "start", "end")
        region = self.genome.sort(self.scope.regions.within(self._assayed, spans))
        firsts = -(-self.genome.on_axis(region, "start") // self.window_bp)
        return Lookup(firsts, np.maximum(firsts, self.genome.on_axis(region, "end") // self.window_bp))

    def _windows(self, covered: Lookup, parts: Iterable[pl.DataFrame], wanted: np.ndarray) -> Windows:
        totals = np.zeros(self.count)
        for part in parts:
            numbers = part["bin"].to_numpy() // self.bins_per_window
            sums = np.bincount(numbers - numbers[0], part["value"].to_numpy())
            totals[numbers[0] : numbers[0] + len(sums)] += sums
        numbers = wanted[range_mask(self.count, covered.starts, covered.ends)[wanted]]
        found = Windows(numbers, (totals[numbers] / self.bins_per_window).astype(np.float32))
        if not len(numbers) or found.is_constant:
            return found
        measured = ~range_mask(len(numbers), *ranks.without_data(found.values, self.window_bp))
        return Windows(numbers[measured], found.values[measured])
