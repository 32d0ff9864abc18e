"""The few fields of a BAM's records that place a fragment, read on several cores where it has an index."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from enhdb.formats.bigfiles import arrow_batches
from enhdb.formats.read_ahead import in_background, read_ahead

FIELDS = ("flag", "mapq", "chrom", "start", "end", "aligned_bases", "mate_start", "template")
# The optional SAM fields take a third of the parser's time, and most files can do without them.
NEEDED_FIELDS, OPTIONAL_FIELDS = {"flag", "mapq", "pos", "end"}, {"rname", "cigar", "pnext", "tlen"}
PAIRED, UNMAPPED, UNKNOWN_MAPQ = 0x1, 0x4, 255
NO_CHROM = -1
RECORDS_AT_ONCE = 200_000
PIECE_BYTES, LARGEST_PIECE_BYTES = 4 << 20, 400 << 20
HEADERS_PER_PIECE = 50  # each piece parses the header again, so a long header needs long pieces
OFFSET_BITS = 16  # a virtual offset's lowest bits count within a compressed block


class Piece(NamedTuple):
    offsets: tuple[int, int]
    chrom: int  # that of its last record, if the record before its first is on it too


def has_strict_header(path: Path) -> bool:
    """Whether the parser takes the header. htslib also takes those that bend the SAM specification."""
    from oxbow.oxbow import PyBamScanner

    try:
        PyBamScanner(str(path.absolute()))
    except OSError:
        return False
    return True


def bam_records(path: Path, names: Sequence[str], exact_above: int) -> Iterator[np.ndarray]:
    """A row of `FIELDS` for each record. Introns may count as aligned bases in a span of up to `exact_above`."""
    from oxbow.oxbow import PyBamScanner

    chroms, in_use = pl.Enum(names), set(NEEDED_FIELDS)

    def batches(fields: set[str], piece: Piece | None = None) -> Iterator[pl.DataFrame]:
        def scan() -> object:
            scanner = PyBamScanner(str(path.absolute()), fields=sorted(fields))
            scan = partial(scanner.scan_virtual_ranges, [piece.offsets]) if piece else scanner.scan
            return scan(batch_size=RECORDS_AT_ONCE)

        return arrow_batches(path, scan)

    def records_of(piece: Piece) -> list[np.ndarray]:
        fields = in_use | ({"rname"} if piece.chrom == NO_CHROM else set())
        read = list(batches(fields, piece))
        if read and (lacking := _fields_needed(pl.concat(read), exact_above) - fields):
            in_use.update(lacking)
            return records_of(piece)
        return [_as_records(batch, chroms, piece.chrom) for batch in read]

    if pieces := _pieces(path):
        for records in read_ahead(records_of, pieces):
            yield from records
    else:
        yield from in_background(_as_records(batch, chroms) for batch in batches(NEEDED_FIELDS | OPTIONAL_FIELDS))


def _pieces(path: Path) -> list[Piece]:
    """Pieces that cover the file, or none. The index only suggests them: every record is read."""
    import pysam

    size = path.stat().st_size
    try:
        with pysam.AlignmentFile(str(path.absolute())) as file:
            cuts = [(file.tell(), NO_CHROM)]
            piece_bytes = max(PIECE_BYTES, HEADERS_PER_PIECE * (file.tell() >> OFFSET_BITS))
            firsts = np.cumsum([0, *file.lengths])
            # The index's read counts would share better, but pysam crashes on those of an index that is out of date.
            for place in np.linspace(0, firsts[-1], size // piece_bytes, endpoint=False, dtype=int):
                number = int(np.searchsorted(firsts, place, "right")) - 1
                found = next(file.fetch(tid=number, start=int(place - firsts[number])), None)
                if found and file.tell() - cuts[-1][0] >= piece_bytes // 2 << OFFSET_BITS:
                    cuts.append((file.tell(), found.reference_id))
    except (OSError, ValueError):  # there is no index, or it is another file's
        return []
    cuts.append((size << OFFSET_BITS, NO_CHROM))
    pieces = [
        Piece((start, end), last if before == last else NO_CHROM) for (start, before), (end, last) in pairwise(cuts)
    ]
    # A piece is held in memory, so a file with most of its reads in one place is streamed instead.
    largest = max(end - start for (start, end), _ in pieces) >> OFFSET_BITS
    return pieces if len(pieces) > 1 and largest < LARGEST_PIECE_BYTES else []


def _fields_needed(records: pl.DataFrame, exact_above: int) -> set[str]:
    """The optional fields that these records cannot be placed without."""
    fields = set()
    if (records["flag"].to_numpy() & PAIRED).any():
        fields |= {"pnext", "tlen"}
    spans = records["end"] - records["pos"] + 1  # 1 if there is no CIGAR
    if (spans > exact_above).any() or (records["flag"].filter(spans == 1) & UNMAPPED == 0).any():
        fields.add("cigar")
    if "rname" not in records.columns and (records["pos"].has_nulls() or not records["pos"].is_sorted()):
        fields.add("rname")
    return fields


def _as_records(batch: pl.DataFrame, chroms: pl.Enum, chrom: int = NO_CHROM) -> np.ndarray:
    """From SAM's own fields, which count from 1."""

    def field(name: str, if_missing: int = 0) -> np.ndarray:
        column = batch.get_column(name, default=pl.Series([if_missing]))
        return (column.fill_null(if_missing) if column.has_nulls() else column).to_numpy()

    start, end = field("pos") - 1, field("end")
    aligned = end - start
    if "cigar" in batch.columns:
        aligned *= batch["cigar"].is_not_null().to_numpy()
        if batch["cigar"].str.contains("N", literal=True).any():
            introns = batch["cigar"].str.extract_all(r"\d+N").list.eval(pl.element().str.head(-1).cast(pl.Int32))
            aligned -= introns.list.sum().fill_null(0).to_numpy()
    if "rname" in batch.columns:
        batch = batch.with_columns(pl.col("rname").cast(chroms).to_physical().cast(pl.Int32))
    numbers = field("rname", NO_CHROM if "rname" in batch.columns else chrom)
    columns = (field("flag"), field("mapq", UNKNOWN_MAPQ), numbers, start, end, aligned, field("pnext") - 1)
    records = np.empty((batch.height, len(FIELDS)), np.int32)
    for number, column in enumerate([*columns, field("tlen")]):
        records[:, number] = column
    return records
