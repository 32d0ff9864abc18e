"""The binary formats of rows: bigBed and Parquet."""

from pathlib import Path

import polars as pl
import pybigtools

from enhdb.errors import UserError
from enhdb.export.rows import Relation, as_fields
from enhdb.store.store import Store

BED_FIELDS = ("string chrom", "uint chromStart", "uint chromEnd", "string name", "uint score")
CALL_FIELDS = (*BED_FIELDS, "char[1] strand", "uint thickStart", "uint thickEnd")
INTERACT_FIELDS = (
    *(*BED_FIELDS, "double value", "string exp", "string color"),
    *(
        f"{kind} {side}{field}"
        for side in ("source", "target")
        for kind, field in zip(
            ("string", "uint", "uint", "string", "string"), ("Chrom", "Start", "End", "Name", "Strand"), strict=True
        )
    ),
)


def write_parquet(relation: Relation, path: Path, _: Store) -> int:
    relation.write_parquet(str(path))
    return pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()


def write_bigbed(relation: Relation, path: Path, store: Store) -> int:
    return _write_bigbed(relation, path, store, "bed", CALL_FIELDS)


def write_interact(relation: Relation, path: Path, store: Store) -> int:
    return _write_bigbed(relation, path, store, "interact", INTERACT_FIELDS)


def _write_bigbed(relation: Relation, path: Path, store: Store, table: str, fields: tuple[str, ...]) -> int:
    frame = relation.order("#1, #2, #3, #4").pl()
    if frame.is_empty():
        raise UserError("a bigBed needs at least one row")
    described = "".join(f'{field}; "{field.split()[1]}"\n' for field in fields)
    rows = zip(*frame[:, :3], as_fields(frame[:, 3:]).split("\n")[:-1], strict=True)
    writer = pybigtools.open(str(path), "w")
    writer.write(store.sizes(), rows, autosql=f'table {table}\n"{table}"\n(\n{described})')
    return frame.height
