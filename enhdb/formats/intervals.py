"""BED and its relatives: narrowPeak, broadPeak, gappedPeak, MACS xls, bigBed, UCSC tables, VCF and SNP lists."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from enhdb.errors import at_line, choose
from enhdb.formats import bigfiles
from enhdb.formats.rows import Rows, Source
from enhdb.formats.table import Table, column_keys, is_number, is_number_or_missing
from enhdb.formats.text import binary_format

CHROM_NAMES = column_keys("chrom, chr, chromosome, seqnames, seqname, contig, genoName, chr_name")
START_NAMES = column_keys("chromStart, start, txStart, genoStart, begin, start_position, from")
END_NAMES = column_keys("chromEnd, end, txEnd, genoEnd, stop, end_position, to")
# BioMart's.
CHROM_NAMES += column_keys("Chromosome/scaffold name")
START_NAMES += column_keys("Transcript start (bp), Gene start (bp)")
END_NAMES += column_keys("Transcript end (bp), Gene end (bp)")
STATUS_NAMES = ("status", "curationstatus", "label", "activity", "values", "class", "result")
STATUSES = {
    **dict.fromkeys(("positive", "pos", "active", "activating", "true", "yes", "1", "+"), "positive"),
    **dict.fromkeys(("negative", "neg", "inactive", "neutral", "false", "no", "0", "-"), "negative"),
}
VISTA_POSITIVE_COLOUR = "34,96,242"
# The columns after BED6 that hold the signal, p, q and the summit's offset.
PEAK_COLUMNS = {"narrowPeak": (6, 7, 8, 9), "broadPeak": (6, 7, 8), "gappedPeak": (12, 13, 14), "bed": ()}


@dataclass
class Layout:
    """Which column holds what."""

    format: str
    chrom: int
    start: int
    end: int
    one_based: bool = False
    name: int | None = None
    score: int | None = None
    strand: int | None = None
    signal_value: int | None = None
    p_value: int | None = None
    q_value: int | None = None
    summit_offset: int | None = None
    summit: int | None = None
    thick: int | None = None
    colour: int | None = None
    status: int | None = None
    tissues: int | None = None


def open_table(path: Path) -> tuple[Table, dict[str, int]]:
    """A text or bigBed file as a table, with the chromosome sizes if it states them."""
    if binary_format(path) == "bigbed":
        return Table(path, bigfiles.bigbed_as_text, ("\t",)), bigfiles.header_sizes(path)
    return Table(path), {}


def stated_assembly(head: Iterable[str]) -> str | None:
    found = re.search(r"""(?im)^track\b.*\bdb=["']?(\w+)""", "\n".join(head))
    return found[1] if found else None


def read_intervals(table: Table, sizes: dict[str, int], format: str | None = None, one_based: bool = False) -> Source:
    """Batches of chrom, start, end, name, score, strand, summit, the peak statistics, status and tissues."""
    format = format and choose(format, PEAK_COLUMNS, "--format")
    layout = (format in (None, "bed") and _named_layout(table)) or _positional_layout(table, format)
    if format == "bed":
        layout.summit = layout.summit_offset = None
    layout.one_based |= one_based
    if layout.status is None:
        words = (column for column in range(3, table.width) if table.every(column, _is_status_word))
        layout.status = next(words, None)
    batches = (_intervals(rows, layout, table.width) for rows in table.batches())
    return Source(table.path, "bigBed" if sizes else layout.format, batches, sizes, stated_assembly(table.preamble))


def is_strand(field: str) -> bool:
    return field in ("+", "-", ".", "*", "")


def _is_status_word(field: str) -> bool:
    return field.lower() in STATUSES and field.isalpha()


def _named_layout(table: Table) -> Layout | None:
    chrom, start, end = (table.column(*names) for names in (CHROM_NAMES, START_NAMES, END_NAMES))
    position = table.column("pos", "position")
    if chrom is not None and end is None and position is not None:
        name = table.column("id", "name", "rsid", "snp")
        return Layout("positions", chrom, position, position, one_based=True, name=name)
    if chrom is None or start is None or end is None:
        return None
    macs = "pileup" in table.header
    return Layout(
        "MACS xls" if macs else "table",
        chrom,
        start,
        end,
        one_based=macs or _counts_both_ends(table, start, end),
        name=table.column("name", "name2", "genename", "gene", "symbol", "id", "peakid", "regionid", "genestableid"),
        score=table.column("score", "peakscore", "pileup", "value"),
        strand=table.column("strand"),
        signal_value=table.column("signalvalue", "foldenrichment"),
        p_value=table.column("log10pvalue", "pvalue"),
        q_value=table.column("log10qvalue", "qvalue"),
        summit_offset=table.column("peak") if table.every(table.column("peak") or 0, is_number) else None,
        summit=table.column("abssummit", "summit"),
        thick=table.column("thickstart"),
        colour=table.column("itemrgb", "reserved"),
        status=table.column(*STATUS_NAMES),
        tissues=table.column("tissues", "tissue"),
    )


def _counts_both_ends(table: Table, start: int, end: int) -> bool:
    """HOMER and BioMart have telling names. MACS and R have a length column, which gives them away."""
    if "peakid" in table.header or table.header[start].endswith("startbp"):
        return True
    if (length := table.column("length", "width")) is None:
        return False

    def is_closed(*fields: str) -> bool:
        if not all(is_number(field) and "," not in field for field in fields):
            return False
        first, last, bases = map(float, fields)
        return bases == last - first + 1

    return all(is_closed(row[start], row[end], row[length]) for row in table.sample[:3] if length < len(row))


def _positional_layout(table: Table, format: str | None) -> Layout:
    if table.width == 2 or (table.width == 3 and table.every(2, lambda field: re.match(r"(?i)rs\d|[ACGT]$", field))):
        return Layout("positions", 0, 1, 1, one_based=True, name=2)
    # A UCSC dump starts with an integer; so may an Ensembl BED, but there a number follows.
    first = int(table.every(0, str.isdigit) and not table.every(1, is_number) and table.every(3, is_number))
    if not (table.every(first + 1, is_number) or table.every(first + 2, is_number)):
        message = f"expected chromosome, start and end, and found {' '.join(table.sample[0][:3])[:80]!r}"
        raise at_line(table.path, table.first_line, f"{message}; put those three first, or name them in a header")
    width = table.width - first
    layout = Layout("UCSC table" if first else "bed", first, first + 1, first + 2, name=first + 3)
    if table.every(first + 4, is_number_or_missing):
        layout.score = first + 4
    as_numbers = width > 5 and {row[first + 5] for row in table.sample} in ({"-1"}, {"1", "-1"}, {"+1", "-1"})
    if as_numbers or table.every(first + 5, is_strand):
        layout.strand = first + 5
        thick = width > 7 and all(_has_thick_part(row[first:]) for row in table.sample)
        layout.thick = first + 6 if thick else None
        layout.colour = first + 8 if thick and width > 8 else None
        statistics = all(table.every(first + column, _is_statistic) for column in (6, 7, 8))
        by_width = {15: "gappedPeak"} if thick else {9: "broadPeak", 10: "narrowPeak"} if statistics else {}
        if width > 10 and statistics and not thick and all(_has_summit(row[first:]) for row in table.sample):
            by_width[width] = "narrowPeak"  # with more columns, as IDR writes
        format = format or by_width.get(width)
    if format:
        fields = ("signal_value", "p_value", "q_value", "summit_offset")
        vars(layout).update(zip(fields, (first + column for column in PEAK_COLUMNS[format]), strict=False))
        layout.format = format
    return layout


def _is_statistic(field: str) -> bool:
    return is_number_or_missing(field) or field.lower() == "inf"


def _has_summit(row: list[str]) -> bool:
    whole = all(row[column].isdecimal() and len(row[column]) < 18 for column in (1, 2, 9))
    return row[9] == "-1" or (whole and int(row[9]) <= int(row[2]) - int(row[1]))


def _has_thick_part(row: list[str]) -> bool:
    if not all(row[column].isdecimal() for column in (1, 2, 6, 7)):
        return False
    start, end, thick_start, thick_end = (int(row[column][:18]) for column in (1, 2, 6, 7))
    return (thick_start == thick_end == 0 and len(row) != 10) or start <= thick_start <= thick_end <= end


def _intervals(rows: Rows, layout: Layout, width: int) -> pl.DataFrame:
    if width == 3:
        joined = rows.text(3).str.contains(r"^\d+$")
        rows.refuse(joined, "the row has more numbers than the others; is a line break missing?")
    span = rows.span(layout.chrom, layout.start, layout.end, one_based=layout.one_based)
    status = rows.label(layout.status).str.to_lowercase().replace(STATUSES)
    statistics = {
        field: rows.number(getattr(layout, field), field.replace("_", " ")).replace(-1, None)
        for field in ("signal_value", "p_value", "q_value")
    }
    return rows.batch(
        **span,
        name=rows.label(layout.name),
        score=rows.number(layout.score, "score"),
        strand=rows.strand(layout.strand),
        summit=_summits(rows, layout, span["start"], span["end"]),
        status=status,
        tissues=rows.label(layout.tissues),
        vista_coloured=rows.text(layout.colour) == VISTA_POSITIVE_COLOUR,
        **statistics,
    )


def _summits(rows: Rows, layout: Layout, start: pl.Series, end: pl.Series) -> pl.Series:
    """The stated summit, or else the midpoint."""
    middle = (start + end) // 2
    if layout.summit_offset is not None:
        stated = rows.integer(layout.summit_offset, "summit offset", -1)
        summit = start + stated.replace(-1, None)
    elif layout.summit is not None:
        stated = rows.integer(layout.summit, "summit", -1)
        summit = stated.replace(-1, None) - int(layout.one_based)
        if not summit.is_between(start, end, closed="left").all() and (summit < end - start).all():
            summit += start  # MACS 1 and hand-made tables give an offset
    elif layout.thick is not None:
        thick_start, thick_end = (rows.integer(layout.thick + i, "thick start or end") for i in (0, 1))
        one_base = (thick_end - thick_start == 1) & thick_start.is_between(start, end, closed="left")
        return thick_start.zip_with(one_base, middle)
    else:
        return middle
    outside = (summit < start) | (summit > end)
    rows.refuse(outside, "the summit {} lies outside its peak; correct the row, or give --format bed", stated)
    return pl.select(pl.min_horizontal(summit.fill_null(middle), end - 1)).to_series()
