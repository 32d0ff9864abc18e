"""Small tables that are read by their column names: sample sheets, VISTA's table, expression tables."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from enhdb.errors import UserError, at_line, listing
from enhdb.formats.table import SEPARATORS, SPACES, column_key
from enhdb.formats.text import chunks

HEADER_WITHIN_LINES = 100


def read_records(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Numbered rows, keyed as `column_key` makes names. The header is the first line with the required columns."""
    lines = "".join(text for _, text in chunks(path)).split("\n")
    start, separator, header = _header(path, lines, required)
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise at_line(path, start, f"the column {listing(sorted(repeated))} is there twice; keep one")
    for number, fields in _split(path, lines[start:], separator, start):
        if any(fields) and not fields[0].startswith("#") and [column_key(field) for field in fields] != header:
            if any(fields[len(header) :]):
                raise at_line(
                    path, number, f"the row has more fields than the header; quote any that hold {separator!r}"
                )
            yield number, dict(zip(header, fields + [""] * len(header), strict=False))


def _header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:HEADER_WITHIN_LINES], 1):
        for separator in SEPARATORS:
            names = [column_key(name) for name in (line.split() if separator == SPACES else line.split(separator))]
            if set(required) <= set(names):
                return number, separator, names
    raise UserError(f"{path} has no header row with the columns {listing(required)}; add one")


def _split(path: Path, lines: list[str], separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    if separator == SPACES:
        lines = [re.sub(r"\s+", " ", line.strip()) for line in lines]
    reader = csv.reader(
        ("" if line.startswith("#") else line for line in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=False,
    )
    try:
        for fields in reader:
            yield skipped + reader.line_num, [field.strip() for field in fields]
    except csv.Error as error:
        raise at_line(path, skipped + reader.line_num, f"{error}; check the quotation marks") from None
