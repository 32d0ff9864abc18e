"""Query results as text."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, TextIO

Row = Sequence[Any]
TEXT_FORMATS = ("table", "tsv", "csv", "json")
ROWS_AT_ONCE = 10_000
# What a spreadsheet would run as a formula. A lone sign, as in a strand, is harmless.
FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]*$)")


def write_rows(out: TextIO, columns: Sequence[str], rows: Iterable[Row], format: str) -> int:
    """Write the rows in one of TEXT_FORMATS, and count them."""
    rows, count, keys = iter(rows), 0, _distinct(columns)
    writer = csv.writer(out, delimiter="," if format == "csv" else "\t", lineterminator="\n")
    while (batch := list(islice(rows, ROWS_AT_ONCE))) or not count:
        if format == "json":
            records = (json_text(dict(zip(keys, row, strict=True))) for row in batch)
            out.write((",\n " if count else "[") + ",\n ".join(records))
        elif format == "table":
            out.write(_aligned(columns, batch))
        else:
            writer.writerows(_spreadsheet_safe(batch if count else [columns, *batch]))
        count += len(batch)
        if not batch:
            break
    if format == "json":
        out.write("]\n")
    return count


def json_text(record: dict[str, Any]) -> str:
    finite = {name: None if isinstance(v, float) and not math.isfinite(v) else v for name, v in record.items()}
    return json.dumps(finite, ensure_ascii=False, default=lambda v: float(v) if isinstance(v, Decimal) else str(v))


def display(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}"
    if isinstance(value, list):
        return ", ".join(map(display, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _distinct(columns: Sequence[str]) -> list[str]:
    """A join may give two columns one name, and a JSON object would keep only the last."""
    names: list[str] = []
    for column in columns:
        numbered = (f"{column}_{number}" for number in range(1, len(columns) + 1))
        names.append(next(name for name in numbered if name not in (*names, *columns)) if column in names else column)
    return names


def _spreadsheet_safe(rows: list[Row]) -> Iterator[Row]:
    columns = zip(*rows, strict=True)
    return zip(*(map(_as_text, each) if {str, bool} & set(map(type, each)) else each for each in columns), strict=True)


def _as_text(value: Any) -> Any:
    if isinstance(value, str):
        return "'" + value if FORMULA.match(value) else value
    return display(value) if isinstance(value, bool) else value


def _aligned(columns: Sequence[str], rows: list[Row]) -> str:
    padded = []
    for index, name in enumerate(columns):
        cells = [display(row[index]) for row in rows]
        width = max(map(len, [name, *cells]))
        pad = str.rjust if any(type(row[index]) in (int, float, Decimal) for row in rows) else str.ljust
        padded.append([pad(cell, width) for cell in (name, "-" * width, *cells)])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*padded, strict=True))
