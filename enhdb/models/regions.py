"""Where to train and scan, and random loci there."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from enhdb.errors import UserError, listing
from enhdb.formats.intervals import open_table, read_intervals
from enhdb.ingest.placing import Placer
from enhdb.progress import note
from enhdb.store.connection import Session
from enhdb.store.genome import Genome
from enhdb.store.manifest import Manifest
from enhdb.store.store import Store

SPAN = ["chrom", "start", "end"]
# So that no training window is labelled by a held-out peak.
HOLDOUT_MARGIN_BP = 1000


class Regions:
    """Sets of disjoint intervals for one sample, as frames in genome order. The work is done by the SQL macros."""

    def __init__(self, store: Store, sample: str) -> None:
        self.store, self.sample, self.genome = store, sample, store.genome
        self.session = Session(store, sample=sample)

    @property
    def annotations(self) -> list[Manifest]:
        """The annotations that shape these regions."""
        return self.store.annotations(self.sample, "assayed", "blacklist") + self.tss_annotations

    @property
    def tss_annotations(self) -> list[Manifest]:
        return self.store.annotations(self.sample, "tss", "gene")

    def assayed(self, *, methylation: bool = False) -> pl.DataFrame:
        self.session.step("data_spans", methylation=methylation)
        return self.genome.sort(self.session.step("assayed_region"))

    def sequenced(self) -> pl.DataFrame:
        return self.genome.sort(self.session.step("sequenced_region"))

    def usable(self) -> pl.DataFrame:
        """The whole genome, less the blacklist and runs of N."""
        return self.without(self.genome.whole(), self.session.sql("FROM unusable($sample)"))

    def chroms_of(self, mark: Manifest) -> set[str]:
        return self.genome.assayed_by(self.store.read("covered_spans", mark)["chrom"])

    def promoters(self) -> pl.DataFrame:
        return self.session.sql("FROM promoters($sample)")

    def annotated(self, kind: str) -> pl.DataFrame:
        return self.session.sql("FROM annotated($kind, $sample)", kind=kind)

    def without(self, region: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
        for other in others:
            region = self._joined("FROM subtract('one', 'other')", region, other)
        return region

    def within(self, region: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        text = """SELECT chrom, greatest(start, start_b) AS start, least("end", end_b) AS "end"
            FROM overlap('one', 'other')"""
        return self._joined(text, region, other)

    def merged(self, intervals: pl.DataFrame) -> pl.DataFrame:
        self.session.add("one", intervals.select(SPAN))
        return self.genome.sort(self.session.sql("""SELECT chrom, start, "end" FROM merge_intervals('one')"""))

    def split_by_training(self, region: pl.DataFrame, learned: pl.DataFrame) -> pl.DataFrame:
        """The region, with `trained` true where it lies in what a model learned from."""
        parts = {True: self.within(region, self.merged(learned)), False: self.without(region.select(SPAN), learned)}
        return self.genome.sort(pl.concat(part.with_columns(trained=trained) for trained, part in parts.items()))

    def touching(self, intervals: pl.DataFrame, other: pl.DataFrame) -> np.ndarray:
        """Whether each interval overlaps any of the others."""
        self.session.add("one", intervals.select(SPAN).with_row_index())
        self.session.add("other", other.select(SPAN))
        touches = self.session.sql("SELECT overlap_count > 0 FROM count_overlaps('one', 'other') ORDER BY index")
        return touches.to_series().to_numpy()

    def less_holdout(self, region: pl.DataFrame, holdout: Sequence[str]) -> pl.DataFrame:
        if holdout:
            region = self.without(region, widened(self.typed(holdout, "--holdout"), HOLDOUT_MARGIN_BP))
        return region

    def typed(self, words: Sequence[str], flag: str) -> pl.DataFrame:
        """The chromosomes that a user named, or the regions in their BED file."""
        path = Path(",".join(words)).expanduser()
        names_file = "/" in words[0] or ".bed" in words[0] or os.path.isfile(path)
        if names_file and self.genome.find(words[0]) is None:
            placer = Placer(self.store)
            rows = pl.concat(placer.place(placer.check(read_intervals(*open_table(path)))))
            placer.report(flag)
            return self.merged(rows)
        return self.genome.whole(self.genome.resolve(words, flag))

    def _joined(self, text: str, one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
        self.session.add("one", one)
        self.session.add("other", other.select(SPAN))
        return self.genome.sort(self.session.sql(text))


def on_chroms(region: pl.DataFrame, chroms: set[str]) -> pl.DataFrame:
    return region.filter(pl.col("chrom").cast(pl.String).is_in(chroms))


def where_all_have_data(assayed: pl.DataFrame, chroms_of_input: dict[str, set[str]]) -> pl.DataFrame:
    chroms = set(assayed["chrom"].unique())
    for name, covered in chroms_of_input.items():
        if lacking := chroms - covered:
            note(f"leaving out {listing(sorted(lacking))}, where {name} has no data")
            chroms -= lacking
    return require_some(on_chroms(assayed, chroms), f"no chromosome has data for all of {listing(chroms_of_input)}")


def widened(intervals: pl.DataFrame, bp: int) -> pl.DataFrame:
    return intervals.with_columns(start=(pl.col("start") - bp).clip(0), end=pl.col("end") + bp)


def around_summits(loci: pl.DataFrame, bp: int = 0) -> pl.DataFrame:
    return widened(loci.with_columns(start="summit", end=pl.col("summit") + 1), bp)


def bases_in(region: pl.DataFrame) -> int:
    return int((region["end"] - region["start"]).sum())


def require_some(region: pl.DataFrame, why: str) -> pl.DataFrame:
    if region.is_empty():
        raise UserError(why)
    return region


def random_summits(
    genome: Genome, region: pl.DataFrame, like: pl.Series | int, rng: np.random.Generator
) -> pl.DataFrame:
    """Uniform positions in a sorted region: so many of them, or one on the chromosome of each of `like`."""
    before = np.concatenate([[0], np.cumsum((region["end"] - region["start"]).to_numpy())])
    if isinstance(like, int):
        draws = rng.integers(0, before[-1], like)
    else:
        chroms, wanted = genome.numbers(region["chrom"]), genome.numbers(like)
        draws = rng.integers(before[np.searchsorted(chroms, wanted)], before[np.searchsorted(chroms, wanted, "right")])
    rows = np.searchsorted(before, draws, "right") - 1
    summits = region["start"].to_numpy()[rows] + draws - before[rows]
    chrom = region["chrom"].gather(rows)
    return pl.DataFrame({"chrom": chrom, "start": summits, "end": summits + 1, "summit": summits})
