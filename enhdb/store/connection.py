"""An in-memory DuckDB with views over a store's files. No database file is held, so no reader is locked out."""

from __future__ import annotations

import os
import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import duckdb

from enhdb import stopping
from enhdb.resources import core_limit, query_memory
from enhdb.store.schema import definitions, names_needed, table_columns
from enhdb.store.store import Store
from enhdb.store.views import constant_macros, quoted, stored_views, view_query

if TYPE_CHECKING:
    import polars as pl


def open_duckdb(database: str = ":memory:", **settings: str) -> duckdb.DuckDBPyConnection:
    spill = os.path.join(tempfile.gettempdir(), f"enhdb-{uuid.uuid4().hex}")
    connection = duckdb.connect(
        database,
        config={
            "memory_limit": f"{query_memory()}B",
            "temp_directory": spill,
            "autoinstall_known_extensions": False,
            **settings,
        },
    )
    # DuckDB's own count of threads knows a container's quota, and not a batch job's.
    connection.execute(f"SET threads = least(current_setting('threads'), {core_limit()}); SET enable_progress_bar = 0")
    stopping.watch(weakref.ref(connection))
    return connection


class Session:
    """A connection for one command. It makes each view and macro when a query first names it, and keeps no results."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.connection = open_duckdb()
        self.connection.execute(constant_macros(store))
        self._made: set[str] = set()
        self._turn = threading.Lock()

    def sql(self, text: str, **inputs: object) -> pl.DataFrame:
        """Run a query. A frame among the inputs is a table of its name for this query; the rest are $parameters."""
        import polars as pl

        with self._turn, ExitStack() as stack:
            self.prepare(text)
            values = {}
            for name, value in inputs.items():
                if not isinstance(value, pl.DataFrame):
                    values[name] = value
                    continue
                if name in stored_views():
                    raise ValueError(f"the input {name} would hide the stored view of that name")
                self.connection.register(name, value.with_columns(pl.col(pl.Enum).cast(pl.String)).to_arrow())
                stack.callback(self.connection.unregister, name)
            return self.connection.sql(text, params=values or None).pl()

    def step(self, name: str, **inputs: object) -> pl.DataFrame:
        """Call a macro of queries/steps by its named inputs: frames for its tables, and values for the rest."""
        import polars as pl

        arguments = (
            f"{key} := " + (quoted(f"input_{key}") if isinstance(value, pl.DataFrame) else f"$input_{key}")
            for key, value in inputs.items()
        )
        return self.sql(f"FROM {name}({', '.join(arguments)})", **{f"input_{key}": inputs[key] for key in inputs})

    def prepare(self, text: str) -> None:
        """Make what some SQL needs, once the files that it may read have passed their checksums."""
        needed = names_needed(text) - self._made
        for table in needed & table_columns().keys():
            self.store.table_files(table)
        self.make(needed)

    def make(self, names: Iterable[str]) -> None:
        new = set(names) - self._made
        views = (view for view in stored_views() if view in new)
        statements = [f"CREATE OR REPLACE VIEW {view} AS {view_query(self.store, view)}" for view in views]
        statements += [each.text for name, each in definitions().items() if name in new]
        self.connection.execute("\n;\n".join(statements))
        self._made |= new
