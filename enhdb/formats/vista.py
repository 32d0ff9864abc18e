"""VISTA's FASTA export and its current table. Both mix species, and positives with negatives."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from enhdb.errors import at_line
from enhdb.formats.records import read_records
from enhdb.formats.rows import Source
from enhdb.formats.table import column_key
from enhdb.formats.text import lines

REGION = re.compile(r"(\S+):([\d,]+)-([\d,]+)")
COLUMNS = {"line": pl.Int64, "chrom": pl.String, "start": pl.Int64, "end": pl.Int64} | dict.fromkeys(
    ("name", "status", "tissues", "sequence", "species", "assembly"), pl.String
)
SPECIES_OF_PREFIX = {"hs": "human", "hg": "human", "mm": "mouse"}


def read_vista(path: Path) -> Source | None:
    """One batch, with `species` and `assembly` where stated; None if the file is in neither form."""
    for _, (_, line) in zip(range(20), lines(path), strict=False):
        if _without_tags(line).startswith(">"):
            return Source(path, "VISTA FASTA", [pl.DataFrame(list(_fasta_elements(path)), COLUMNS)])
        if "vistaid" in column_key(line) and "coord" in column_key(line):
            return Source(path, "VISTA table", [pl.DataFrame(list(_table_elements(path)), COLUMNS)])
    return None


def _without_tags(line: str) -> str:
    return re.sub(r"(?i)</?pre>", "", line).strip()


def _place(path: Path, line: int, text: str) -> dict[str, str | int]:
    region = REGION.fullmatch(text)
    start, end = (int(number.replace(",", "")[:18] or 0) for number in region.groups()[1:]) if region else (0, 0)
    if not region or not 0 < start <= end:
        raise at_line(path, line, f"{text[:60]!r} is not a region of the form chr1:100-200")
    return {"line": line, "chrom": region[1], "start": start - 1, "end": end}


def _fasta_elements(path: Path) -> Iterator[dict[str, str | int | None]]:
    records: list[tuple[int, str, list[str]]] = []
    for number, line in lines(path):
        if (line := _without_tags(line)).startswith(">"):
            records.append((number, line[1:], []))
        elif records:
            records[-1][2].append(line)
    for number, header, letters in records:
        fields = [field.strip() for field in header.split("|")]
        species = None if REGION.fullmatch(fields[0]) else fields.pop(0).lower()
        if len(fields) < 3:
            raise at_line(path, number, "expected a VISTA header: species | region | element | positive or negative")
        yield _place(path, number, fields[0]) | {
            "name": fields[1],
            "status": fields[2].lower(),
            "tissues": ";".join(re.sub(r"\s*\[\d+/\d+\]$", "", tissue) for tissue in fields[3:] if tissue) or None,
            "sequence": "".join(letters).upper() or None,
            "species": species,
        }


def _table_elements(path: Path) -> Iterator[dict[str, str | int | None]]:
    for number, row in read_records(path, ("vistaid", "curationstatus")):
        assembly = row.get("assembly", "").lower()
        yield _place(path, number, row.get("coord") or row.get(f"coordinate{assembly}", "")) | {
            "name": row["vistaid"],
            "status": row["curationstatus"].lower() or None,
            "tissues": row.get("tissue") or None,
            "species": SPECIES_OF_PREFIX.get(row["vistaid"][:2].lower()),
            "assembly": assembly or None,
        }
