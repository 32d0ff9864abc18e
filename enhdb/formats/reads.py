"""How reads become fragments, and the text formats of reads: tagAlign, BED and BEDPE."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from enhdb.errors import at_line, require_range
from enhdb.formats.rows import Rows, Source
from enhdb.formats.table import Table, is_number

UNWANTED_FLAGS = 3844  # unmapped, secondary, failed QC, duplicate, supplementary
LONGEST_FRAGMENT = 2000


@dataclass(frozen=True)
class ReadRules:
    fragment_length: int = 200
    min_mapq: int = 10
    exclude_flags: int = UNWANTED_FLAGS
    reference: Path | None = None

    def __post_init__(self) -> None:
        require_range(self.fragment_length, "--fragment-length", 0, LONGEST_FRAGMENT)
        require_range(self.min_mapq, "--min-mapq", 0, 255)
        require_range(self.exclude_flags, "--exclude-flags", 0, 4095)

    def parameters(self) -> dict[str, Any]:
        return {"fragment_length": self.fragment_length, "min_mapq": self.min_mapq, "exclude_flags": self.exclude_flags}


def named_as_reads(path: Path) -> bool:
    return bool({".bedpe", ".tagalign"} & {suffix.lower() for suffix in path.suffixes})


def looks_like_reads(table: Table) -> bool:
    if {".bedgraph", ".bg", ".bdg"} & {suffix.lower() for suffix in table.path.suffixes}:
        return False
    return named_as_reads(table.path) or _has_both_mates(table) or (table.width == 6 and _is_stranded(table))


def read_text_reads(table: Table, rules: ReadRules) -> Source:
    """Batches of fragments. Three columns are a fragment, six a read, and ten both mates."""
    if _has_both_mates(table):
        return Source(table.path, "BEDPE", (_mates(rows, rules) for rows in table.batches()))
    if table.width < 6:
        return Source(table.path, "BEDPE", map(_spans, table.batches()))
    if not _is_stranded(table):
        raise at_line(table.path, table.first_line, "reads need their strand, + or -, in column 6")
    return Source(table.path, "reads as BED", (_single_reads(rows, rules) for rows in table.batches()))


def _has_both_mates(table: Table) -> bool:
    if not all(table.every(column, is_number) for column in (1, 2, 4, 5)):
        return False
    return sum(row[0] == row[3] for row in table.sample) * 2 > len(table.sample)


def _is_stranded(table: Table) -> bool:
    return table.every(5, lambda field: field in "+-")


def _spans(rows: Rows) -> pl.DataFrame:
    frame = rows.batch(**rows.span(0, 1, 2))
    length = frame["end"] - frame["start"]
    message = "{:,} bp is too long for a read or a fragment; are these peaks?"
    rows.refuse(length > 500 * LONGEST_FRAGMENT, message, length)
    return frame


def _single_reads(rows: Rows, rules: ReadRules) -> pl.DataFrame:
    return extended(_spans(rows), (rows.strand(5, required=True) == "-").to_numpy(), rules.fragment_length)


def _mates(rows: Rows, rules: ReadRules) -> pl.DataFrame:
    """As in a BAM, a pair whose mates lie far apart counts as its first read."""
    rows = rows.where(rows.text(0, "chromosome") != ".")
    first = _spans(rows)
    low = np.minimum(first["start"].to_numpy(), rows.integer(4, "mate's start", -1).to_numpy())
    high = np.maximum(first["end"].to_numpy(), rows.integer(5, "mate's end", -1).to_numpy())
    proper = (rows.text(3, "mate's chromosome") == first["chrom"]) & pl.Series(high - low <= LONGEST_FRAGMENT)
    single = extended(first, (rows.text(8) == "-").fill_null(False).to_numpy(), rules.fragment_length)
    return single.with_columns(
        start=pl.Series(low).zip_with(proper, single["start"]), end=pl.Series(high).zip_with(proper, single["end"])
    )


def extended(reads: pl.DataFrame, reverse: np.ndarray, length: np.ndarray | int) -> pl.DataFrame:
    """Each read as a fragment from its 5' end. A length of 0 leaves it as it is."""
    start, end = reads["start"].to_numpy(), reads["end"].to_numpy()
    length = np.where(np.equal(length, 0), end - start, length)
    start = np.where(reverse, end - length, start)
    return reads.with_columns(start=pl.Series(np.maximum(start, 0)), end=pl.Series(start + length))
