"""Frames into Parquet files with the columns that schema/tables.sql declares."""

from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from enhdb.store.schema import table_columns

POLARS_TYPES = {
    "VARCHAR": pl.String(),
    "BIGINT": pl.Int64(),
    "INTEGER": pl.Int32(),
    "DOUBLE": pl.Float64(),
    "FLOAT": pl.Float32(),
    "BOOLEAN": pl.Boolean(),
}
ROW_GROUP_SIZE = 1 << 18
# These rise steadily along a genome, so their differences pack into a few bits.
DELTA_COLUMNS = ("start", "end", "bin", "summit", "centre")


def polars_schema(table: str) -> dict[str, pl.DataType]:
    return {column: POLARS_TYPES[sql_type] for column, sql_type in table_columns()[table].items()}


def write_table(path: Path, table: str, frame: pl.DataFrame, constants: dict[str, Any]) -> None:
    """Write the table's columns from the frame or the constants; those in neither are NULL."""
    columns = {}
    for column, dtype in polars_schema(table).items():
        if column in constants or column not in frame.columns:
            one = pl.Series([constants.get(column)], dtype=dtype).to_arrow()
            columns[column] = _repeated(one, frame.height)
        elif frame.schema[column] == pl.Enum:
            columns[column] = frame[column].to_arrow()
        else:
            columns[column] = frame[column].cast(dtype).to_arrow()
    delta = [column for column in DELTA_COLUMNS if column in columns]
    pq.write_table(
        pa.table(columns),
        path,
        row_group_size=ROW_GROUP_SIZE,
        write_statistics=[
            column for column in columns if column in ("sample", "mark", "run", "kind", "chrom", *DELTA_COLUMNS)
        ],
        write_batch_size=ROW_GROUP_SIZE // 8,
        compression="snappy",
        use_dictionary=[column for column, values in columns.items() if column not in delta],
        column_encoding=dict.fromkeys(delta, "DELTA_BINARY_PACKED"),
        store_schema=False,
    )


def _repeated(one: pa.Array, count: int) -> pa.Array:
    if one.null_count or not pa.types.is_large_string(one.type):
        return pa.repeat(one[0], count)
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), count), one, safe=False)
