"""The store's chromosomes: their names, lengths and places along one axis."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from enhdb.arrays import range_mask
from enhdb.errors import UserError, listing
from enhdb.lookup import Lookup
from enhdb.store.schema import SCAFFOLD_SHARE

if TYPE_CHECKING:
    from enhdb.store.store import Store


def plain_name(chrom: str) -> str:
    """What `chr1`, `Chr1` and `1` have in common."""
    name = chrom.lower().removeprefix("chr")
    return "m" if name == "mt" else name


class Genome:
    """Chromosomes are numbered in the store's order. Each starts at a whole bin of the genome-wide axis."""

    def __init__(self, sizes: dict[str, int], bin_size: int, aliases: Iterable[tuple[str, str]] = ()) -> None:
        self.names = list(sizes)
        self.lengths = np.fromiter(sizes.values(), np.int64)
        self.bin_size = bin_size
        self.first_bins = np.concatenate([[0], np.cumsum(-(-self.lengths // bin_size))])
        self.offsets = self.first_bins * bin_size
        self._exact = {name: number for number, name in enumerate(self.names)}
        self._loose = {plain_name(alias): self._exact[chrom] for alias, chrom in aliases}
        self._loose |= {plain_name(name): number for name, number in reversed(self._exact.items())}

    @classmethod
    def of(cls, store: Store) -> Genome:
        return cls(store.sizes(), store.bin_size, store.read("aliases").iter_rows())

    @property
    def bin_count(self) -> int:
        return int(self.first_bins[-1])

    @cached_property
    def dtype(self) -> pl.Enum:
        return pl.Enum(self.names)

    @cached_property
    def scaffolds(self) -> set[str]:
        """Contigs so short that a genome-wide assay may well find nothing on one."""
        return {self.names[number] for number in np.flatnonzero(self.lengths < SCAFFOLD_SHARE * self.lengths.sum())}

    def assayed_by(self, chroms: Iterable[str]) -> set[str]:
        """The chromosomes that a dataset with rows on these has looked at: these and, if it has any, all scaffolds."""
        chroms = set(chroms)
        return chroms | self.scaffolds if chroms & self.scaffolds else chroms

    def find(self, chrom: str) -> int | None:
        return self._exact.get(chrom, self._loose.get(plain_name(chrom)))

    def resolve(self, chroms: Iterable[str], flag: str) -> list[str]:
        """The store's names for chromosomes that a user typed."""
        found = {chrom: self.find(chrom) for chrom in chroms}
        if unknown := [chrom for chrom, number in found.items() if number is None]:
            raise UserError(f"{flag}: the store has no chromosome {listing(unknown)}; it has {listing(self.names)}")
        return [self.names[number] for number in sorted({n for n in found.values() if n is not None})]

    def numbers(self, chroms: pl.Series) -> np.ndarray:
        return chroms.cast(self.dtype).to_physical().to_numpy().astype(np.int32)

    def named(self, numbers: np.ndarray) -> pl.Series:
        return pl.Series("chrom", self.names, self.dtype).gather(pl.Series(numbers, dtype=pl.UInt32))

    def on_axis(self, frame: pl.DataFrame, column: str) -> np.ndarray:
        return self.offsets[self.numbers(frame["chrom"])] + frame[column].to_numpy()

    def lookup(self, region: pl.DataFrame) -> Lookup:
        """A region's sorted, disjoint intervals on the axis, each cut to its chromosome."""
        limits = self.offsets[self.numbers(region["chrom"]) + 1]
        return Lookup(self.on_axis(region, "start"), np.minimum(self.on_axis(region, "end"), limits))

    def off_axis(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chromosome numbers and coordinates of sorted positions on the axis."""
        counts = np.diff(np.searchsorted(positions, self.offsets))
        numbers = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
        return numbers, positions - np.repeat(self.offsets[:-1], counts)

    def bin_ranges(self, intervals: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The first bin that each interval touches, and the one after its last."""
        return self.on_axis(intervals, "start") // self.bin_size, -(-self.on_axis(intervals, "end") // self.bin_size)

    def bin_mask(self, intervals: pl.DataFrame) -> np.ndarray:
        return range_mask(self.bin_count, *self.bin_ranges(intervals))

    def sort(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.sort(pl.col("chrom").cast(self.dtype), "start", "end", maintain_order=True)

    def whole(self, chroms: Iterable[str] | None = None) -> pl.DataFrame:
        """Chromosomes as intervals."""
        frame = pl.DataFrame({"chrom": self.names, "start": np.zeros_like(self.lengths), "end": self.lengths})
        return frame if chroms is None else frame.filter(pl.col("chrom").is_in(list(chroms)))
