"""A file's rows onto the store's genome: names, bounds and liftover, with a count of what is left out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from enhdb.errors import UserError, listing
from enhdb.formats.rows import Source, refuse_rows
from enhdb.ingest.liftover import Chain
from enhdb.progress import note, track
from enhdb.records import Json
from enhdb.store.assemblies import LENGTHS, recognise, ucsc_name
from enhdb.store.genome import Genome, plain_name
from enhdb.store.store import Store

OTHER_ASSEMBLY = "Use files of the store's assembly or, for intervals and methylation, --liftover CHAIN"


class Placer:
    def __init__(self, store: Store, liftover: Path | None = None) -> None:
        self.genome, self.assembly = store.genome, store.assembly
        self.chain = Chain(liftover) if liftover else None
        self.left_out: Counter[str] = Counter()
        self.unknown_chroms: dict[str, None] = {}
        self.formats: dict[str, None] = {}
        if self.chain and liftover:
            remedy = "Use a chain that ends in the store's assembly"
            require_same_sizes(liftover, self.chain.new_sizes, self.genome, "the store", remedy)

    def check(self, source: Source) -> Source:
        """Refuse a file whose header gives it away as another assembly's."""
        genome, assembly, owner = self.genome, self.assembly, "the store"
        if self.chain:
            genome, assembly, owner = self.chain.old_genome, self.chain.old_assembly, "the chain's old assembly"
        require_same_sizes(source.path, source.sizes, genome, owner, OTHER_ASSEMBLY)
        stated = ucsc_name(source.assembly or "")
        if stated in LENGTHS and assembly in LENGTHS and stated != assembly:
            raise UserError(f"{source.path} says that it is on {stated}, and {owner} is {assembly}. {OTHER_ASSEMBLY}")
        return source

    def place(self, source: Source, overhang: int = 0) -> Iterator[pl.DataFrame]:
        """Batches with the store's chromosome names. An end up to `overhang` past its chromosome is cut back."""
        self.formats[source.format] = None
        read = placed = empty = 0
        for batch in track(source.batches, f"Reading {source.path.name}"):
            read += batch.height
            if (is_empty := batch["start"] == batch["end"]).any():
                empty += int(is_empty.sum())
                hint = "start equals end in most rows, so the file looks 1-based; add --one-based, or make it BED"
                refuse_rows(source.path, batch["line"], is_empty & (empty * 2 > read), hint)
                batch = self.keep(batch, ~is_empty, "empty (start = end)")
            if self.chain:
                batch = self._within(source.path, batch, self.chain.old_genome, overhang)
                lifted = self.chain.lift(batch)
                self.left_out["not lifted"] += batch.height - lifted.height
                batch = lifted
            batch = self._within(source.path, batch, self.genome, overhang)
            placed += batch.height
            if batch.height:
                yield batch
        self.left_out.update(source.left_out)
        source.left_out.clear()
        if not placed:
            raise self.nothing_placed(source.path, self.unknown_chroms)

    def nothing_placed(self, path: Path, chroms: Iterable[str]) -> UserError:
        if not (chroms := list(chroms)) or self.left_out["not lifted"]:
            return UserError(f"{path} has no usable rows" + (f" ({self._losses()})" if +self.left_out else ""))
        return UserError(
            f"{path}: no chromosome matches the store's. The file has {listing(chroms, 4)}; the store has "
            f"{listing(self.genome.names, 4)}. Check the genome, load names with `enhdb ingest aliases`, "
            "or point to the chromosomes with --columns"
        )

    def keep(self, batch: pl.DataFrame, wanted: pl.Series | np.ndarray, reason: str) -> pl.DataFrame:
        kept = batch if wanted.all() else batch.filter(wanted)
        self.left_out[reason] += batch.height - kept.height
        return kept

    def report(self, dataset: str) -> Json:
        if +self.left_out:
            chroms = f"; the store lacks {listing(self.unknown_chroms)}" if self.unknown_chroms else ""
            note(f"{dataset}: left out {self._losses()}{chroms}")
        return {"format": ", ".join(self.formats), "left_out": self.left_out.total(), "left_out_why": self._losses()}

    def _losses(self) -> str:
        return "; ".join(f"{count:,} {reason}" for reason, count in (+self.left_out).items())

    def _within(self, path: Path, batch: pl.DataFrame, genome: Genome, overhang: int) -> pl.DataFrame:
        spelt = batch["chrom"].rle()
        found = {chrom: genome.find(chrom) for chrom in spelt.struct["value"].unique(maintain_order=True)}
        self.unknown_chroms |= {chrom: None for chrom, number in found.items() if number is None}
        by_run = spelt.struct["value"].replace_strict(found, return_dtype=pl.Int32).fill_null(-1).to_numpy()
        rows, known = spelt.struct["len"].to_numpy(), by_run >= 0
        batch = self.keep(batch, np.repeat(known, rows), "on unknown chromosomes")
        numbers = np.repeat(by_run[known].astype(np.uint32), rows[known])
        lengths = pl.Series(np.repeat(genome.lengths[by_run[known]], rows[known]))
        outside = (batch["end"] > lengths + overhang) | (batch["start"] >= lengths)
        if outside.any():
            # hg19's chrM is two bases longer than GRCh37's MT, which says nothing of the rest.
            mitochondrial = batch["chrom"].is_in([chrom for chrom in found if plain_name(chrom) == "m"])
            message = "{}:{}-{} runs past the chromosome's end at {:,}, so the file is probably from another assembly. "
            shown = (*batch["chrom", "start", "end"], lengths)
            refuse_rows(path, batch["line"], outside & ~mitochondrial, message + OTHER_ASSEMBLY, *shown)
        batch = batch.with_columns(chrom=genome.named(numbers), end=pl.min_horizontal("end", lengths))
        return self.keep(batch, ~outside, "past the end of the mitochondrial genome")


def require_same_sizes(path: Path, sizes: dict[str, int], genome: Genome, owner: str, remedy: str) -> None:
    for chrom, length in sizes.items():
        number = genome.find(chrom)
        if number is not None and length != genome.lengths[number] and plain_name(chrom) != "m":
            likely = recognise({chrom: length}) or recognise(sizes)
            raise UserError(
                f"{path} is from another assembly{f', probably {likely}' if likely else ''}: "
                f"its {chrom} has {length:,} bp, and that of {owner} {genome.lengths[number]:,}. {remedy}"
            )
