"""The store's views and macros in a DuckDB file, for other clients."""

import glob
from contextlib import suppress
from pathlib import Path

import duckdb

from enhdb.records import Summary
from enhdb.store.connection import open_duckdb
from enhdb.store.manifest import MANIFEST_NAME
from enhdb.store.outfile import replacing
from enhdb.store.query import explained_errors
from enhdb.store.schema import definitions, table_columns
from enhdb.store.store import Store
from enhdb.store.views import constant_macros, quoted, stored_views, view_query

OLDEST_READER = "v1.0.0"
VIEWS = "SELECT sql FROM duckdb_views() WHERE NOT internal"
MACROS = "SELECT macro_definition FROM duckdb_functions() WHERE NOT internal"
# DuckDB 1.2 and 1.3 may run a MATERIALIZED query twice, so a row's number must not depend on the order of arrival.
SORTED_NUMBERING = """CREATE OR REPLACE MACRO __enhdb_numbered(__enhdb_table) AS TABLE
SELECT *, row_number() OVER (ORDER BY chrom, start, "end") AS __enhdb_row FROM __enhdb_numeric(__enhdb_table)"""
OUT_OF_DATE = "the store has changed or moved since this catalogue was written; run `enhdb catalog --replace`"


def catalog(store: Store, out: Path, *, replace: bool = False) -> Summary:
    """Write the views and macros to a DuckDB file, for R, a notebook or any other DuckDB client.

    It points at the files that the store has now. Once the store changes or moves, its views stop with an error
    until it is written again.

    Args:
        out: the .duckdb file to write
        replace: overwrite the file if it exists
    """
    for table in table_columns():
        store.table_files(table)
    for run in store.datasets("run"):
        store.say_if_stale(run)
    with (
        replacing(out, replace, _same_views) as temporary,
        explained_errors(),
        open_duckdb(str(temporary), storage_compatibility_version=OLDEST_READER) as connection,
    ):
        ((state,),) = connection.sql(_state(store)).fetchall()
        statements = [constant_macros(store), *(_guarded_view(store, view, state) for view in stored_views())]
        connection.execute(
            "\n;\n".join([*statements, *(each.text for each in definitions().values()), SORTED_NUMBERING])
        )
        connection.execute("CHECKPOINT")
    return {"file": str(out), "datasets": len(store.datasets())}


def _state(store: Store) -> str:
    """A query for a digest of the manifests as they are when it runs."""
    # store.json is there even when no manifest is, and some readers refuse a pattern that matches nothing.
    patterns = [f"{glob.escape(str(store.path))}/{each}" for each in ("store.json", "manifests/*.json")]
    found = ", ".join(map(quoted, patterns if store.datasets() else [patterns[0].replace("store.json", "**/*.json")]))
    return f"""SELECT md5(coalesce(string_agg(content, '' ORDER BY content), '')) AS state FROM read_text([{found}])
        WHERE regexp_matches(filename, {quoted(f"/manifests/{MANIFEST_NAME.pattern}$")})"""


def _guarded_view(store: Store, view: str, state: str) -> str:
    """The guard has no rows while the store is unchanged. Its columns are opaque, so that no filter can prune it."""
    stop = f"error({quoted(OUT_OF_DATE)} || left(state, 0))"
    columns = ", ".join(f'({stop})::{sql_type} AS "{column}"' for column, sql_type in stored_views()[view].items())
    guard = f"SELECT {columns} FROM ({_state(store)}) WHERE CASE WHEN state = '{state}' THEN false ELSE {stop} END"
    return f"CREATE VIEW {view} AS {guard} UNION ALL BY NAME FROM ({view_query(store, view)})"


def _same_views(one: Path, other: Path) -> bool:
    def views(path: Path) -> list[tuple[str]]:
        with duckdb.connect(path, read_only=True) as connection:
            return connection.sql(f"{VIEWS} UNION ALL {MACROS} ORDER BY 1").fetchall()

    with suppress(duckdb.Error):
        return views(one) == views(other)
    return False
