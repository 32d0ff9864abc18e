"""An in-memory DuckDB with views over a store's files. No database file is held, so no reader is locked out."""

from __future__ import annotations

import glob
import json
import os
import tempfile
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from enhdb.resources import query_memory
from enhdb.store.schema import MACRO_FILES, named_queries, schema_text, table_columns

if TYPE_CHECKING:
    import polars as pl

    from enhdb.store.store import Store

DATASET_COLUMNS = {
    **dict.fromkeys(("dataset", "kind", "sample", "source_file", "checksum", "parameters"), "VARCHAR"),
    "row_count": "BIGINT",
    **dict.fromkeys(("enhdb_version", "created", "details"), "VARCHAR"),
    "inputs": "VARCHAR[]",
    "stale": "BOOLEAN",
}


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def open_duckdb(database: str = ":memory:") -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {
        "memory_limit": f"{query_memory()}B",
        "temp_directory": os.path.join(tempfile.gettempdir(), f"enhdb-{uuid.uuid4().hex}"),
        "autoinstall_known_extensions": False,
    }
    if threads := os.environ.get("SLURM_CPUS_PER_TASK"):
        config["threads"] = threads
    connection = duckdb.connect(database, config=config)
    connection.execute("SET enable_progress_bar = false")  # it would print among the results
    return connection


def lay_views(connection: duckdb.DuckDBPyConnection, store: Store) -> None:
    statements = [_table_view(table, store.table_files(table)) for table in table_columns()]
    statements += [_datasets_view(store), f"CREATE OR REPLACE MACRO bin_size() AS {store.bin_size:d};"]
    connection.execute("\n".join(statements + [schema_text(file) for file in MACRO_FILES]))


def _table_view(table: str, files: Iterable[Path]) -> str:
    columns = table_columns()[table]
    if paths := ", ".join(quoted(glob.escape(str(file))) for file in files):
        names = ", ".join(f'"{column}"' for column in columns)
        source = f"read_parquet([{paths}], hive_partitioning = false)"
        return f"CREATE OR REPLACE VIEW {table} AS SELECT {names} FROM {source};"
    nulls = ", ".join(f'NULL::{sql_type} AS "{column}"' for column, sql_type in columns.items())
    return f"CREATE OR REPLACE VIEW {table} AS SELECT {nulls} WHERE false;"


def _datasets_view(store: Store) -> str:
    rows = [
        {
            **vars(manifest),
            "files": None,
            "kind": manifest.kind,
            "inputs": list(manifest.inputs),
            "stale": bool(store.lost_inputs(manifest)),
        }
        for manifest in store.datasets()
    ]
    source = f"from_json({quoted(json.dumps(rows))}, {quoted(json.dumps([DATASET_COLUMNS]))})"
    return f"CREATE OR REPLACE VIEW datasets AS SELECT dataset.* FROM (SELECT unnest({source}) AS dataset);"


class Session:
    """A connection for one command: it runs the files in queries/steps, each able to read the results before it."""

    def __init__(self, store: Store, **parameters: Any) -> None:
        self.connection = open_duckdb()
        self.parameters = parameters
        lay_views(self.connection, store)

    def add(self, name: str, frame: pl.DataFrame) -> None:
        import polars as pl

        self.connection.register(name, frame.with_columns(pl.col(pl.Enum).cast(pl.String)).to_arrow())

    def sql(self, text: str, **parameters: Any) -> pl.DataFrame:
        known = self.parameters | parameters
        used = {name: known[name] for name in duckdb.extract_statements(text)[-1].named_parameters}
        return self.connection.sql(text, params=used or None).pl()

    def step(self, name: str, **parameters: Any) -> pl.DataFrame:
        """Run a step, and keep its result as a table of the same name."""
        frame = self.sql(named_queries()[f"steps/{name}"], **parameters)
        self.add(name, frame)
        return frame
