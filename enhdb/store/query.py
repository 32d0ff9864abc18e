"""Users' SQL."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from enhdb.errors import UserError
from enhdb.store.connection import lay_views, open_duckdb
from enhdb.store.outfile import replacing
from enhdb.store.schema import named_queries
from enhdb.store.store import Store

UNQUOTED_END = re.compile(r'(?<![".\w])end(?!["\w])|near "end"', re.IGNORECASE)


def sql(
    store: Store, query: str | None = None, *, params: Sequence[str] = (), tables: dict[str, Any] | None = None
) -> duckdb.DuckDBPyRelation:
    """Run SQL on a store. With no query, list the example queries.

    Args:
        query: SQL text, a .sql file, or the name of an example
        params: values for the query's $parameters, as name=value,name=value
        tables: frames that the query can use, by name
    """
    connection = open_duckdb()
    with explained_errors():
        if query is None:
            return _examples(connection)
        lay_views(connection, store)
        for name, table in (tables or {}).items():
            connection.register(name, table)
        statements = connection.extract_statements(_query_text(query))
        if not statements:
            raise UserError("the query is empty")
        values = dict(_name_and_value(param) for param in params)
        needed = {name for statement in statements for name in statement.named_parameters}
        if needed != set(values):
            wanted = "--params " + ",".join(f"{name}=VALUE" for name in sorted(needed)) if needed else "no --params"
            raise UserError(f"this query takes {wanted}")
        for statement in statements:
            own = {name: values[name] for name in statement.named_parameters}
            relation = connection.sql(statement, params=own or None)
        return relation


def catalog(store: Store, out: Path, *, replace: bool = False) -> dict[str, Any]:
    """Write the views and macros to a DuckDB file, for any DuckDB client.

    It points at the files that the store has now: write it again after the store changes or moves.

    Args:
        out: the .duckdb file to write
        replace: overwrite the file if it exists
    """
    with replacing(out, replace) as temporary, open_duckdb(str(temporary)) as connection:
        lay_views(connection, store)
    return {"file": str(out), "datasets": len(store.datasets())}


@contextmanager
def explained_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = str(error)
        if isinstance(error, duckdb.ParserException) and UNQUOTED_END.search(message):
            message += '\n`end` is a reserved word in SQL: write the column in double quotes, as "end"'
        raise UserError(message) from None


def _query_text(query: str) -> str:
    if query in named_queries():
        return named_queries()[query]
    if query.lower().endswith(".sql") and "\n" not in query:
        from enhdb.formats.text import chunks

        return "".join(text for _, text in chunks(Path(query)))
    if re.fullmatch(r"[\w/-]+", query):
        raise UserError(
            f"there is no example query {query!r}; `enhdb sql STORE` lists them. For a view, write 'FROM {query}'"
        )
    return query


def _name_and_value(param: str) -> tuple[str, str]:
    name, equals, value = param.partition("=")
    if not equals:
        raise UserError(f"--params has {param!r} with no value; write it as {param}=VALUE")
    return name, value


def _examples(connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
    examples = {name: text for name, text in named_queries().items() if "/" not in name}
    questions = [text.splitlines()[0].removeprefix("-- ") for text in examples.values()]
    return connection.sql("SELECT unnest($1) AS query, unnest($2) AS question", params=[list(examples), questions])
