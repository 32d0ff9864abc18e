"""Parquet files with the columns that schema/tables declares."""

from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from enhdb.store.schema import required_columns, table_columns

POLARS_TYPES = {
    "VARCHAR": pl.String(),
    "BIGINT": pl.Int64(),
    "INTEGER": pl.Int32(),
    "DOUBLE": pl.Float64(),
    "FLOAT": pl.Float32(),
    "BOOLEAN": pl.Boolean(),
}
ROW_GROUP_SIZE = 1 << 18
DICTIONARY_BYTES = 1 << 14  # a column of ever new values is smaller, and much faster to write, without one
POSITIONS = ("start", "end", "bin", "summit", "centre")
DELTA_COLUMNS = (*POSITIONS, "count")  # these differ little from one row to the next, so they pack into a few bits
FILTERED_COLUMNS = ("sample", "mark", "run", "kind", "chrom", *POSITIONS)


def polars_schema(table: str) -> dict[str, pl.DataType]:
    return {column: POLARS_TYPES[sql_type] for column, sql_type in table_columns()[table].items()}


def declared(table: str, frame: pl.DataFrame) -> pl.DataFrame:
    """Only the columns that the table has, for a frame that serves several."""
    return frame.select(column for column in table_columns()[table] if column in frame.columns)


def scan_table(table: str, files: list[Path]) -> pl.LazyFrame:
    if not files:
        return pl.LazyFrame(schema=polars_schema(table))
    return pl.scan_parquet(
        files, glob=False, hive_partitioning=False, schema=polars_schema(table), missing_columns="insert"
    )


def write_table(path: Path, table: str, frames: Iterable[pl.DataFrame], constants: Mapping[str, object]) -> int:
    """Write the table's columns from the frames or the constants; those in neither are NULL. Returns the row count."""
    batches = (_as_arrow(table, frame, constants) for frame in frames)
    first, rows = next(batches), 0
    delta = [field.name for field in first.schema if field.name in DELTA_COLUMNS and pa.types.is_integer(field.type)]
    with pq.ParquetWriter(
        path,
        first.schema,
        write_statistics=[column for column in first.column_names if column in FILTERED_COLUMNS],
        write_batch_size=ROW_GROUP_SIZE // 8,
        max_rows_per_page=ROW_GROUP_SIZE,
        compression="snappy",
        use_dictionary=[column for column in first.column_names if column not in delta],
        dictionary_pagesize_limit=DICTIONARY_BYTES,
        column_encoding=dict.fromkeys(delta, "DELTA_BINARY_PACKED"),
        store_schema=False,
        write_page_checksum=True,
    ) as writer:
        for batch in chain([first], batches):
            writer.write_table(batch, ROW_GROUP_SIZE)
            rows += batch.num_rows
    return rows


def _as_arrow(table: str, frame: pl.DataFrame, constants: Mapping[str, object]) -> pa.Table:
    if unknown := set(frame.columns) - set(table_columns()[table]):
        raise ValueError(f"the table {table} has no column {', '.join(sorted(unknown))}")
    columns = {}
    for column, dtype in polars_schema(table).items():
        if column in constants or column not in frame.columns:
            one = pl.Series([constants.get(column)], dtype=dtype).to_arrow()
            columns[column] = _repeated(one, frame.height)
        elif frame.schema[column] == pl.Enum:
            columns[column] = frame[column].to_arrow()
        else:
            columns[column] = frame[column].cast(dtype).to_arrow()
    fields = (pa.field(name, array.type, name not in required_columns(table)) for name, array in columns.items())
    return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields))


def _repeated(one: pa.Array, count: int) -> pa.Array:
    if one.null_count or not pa.types.is_large_string(one.type):
        return pa.repeat(one[0], count)
    return pa.DictionaryArray.from_arrays(pl.Series(np.zeros(count, np.int8)).to_arrow(), one, safe=False)
