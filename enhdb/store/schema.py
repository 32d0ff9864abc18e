"""The SQL files that ship with the package: tables, macros, views, steps and examples."""

import re
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files

import duckdb

# Rules that SQL and Python share. Each is also a macro of its name in lower case.
NO_DATA_GAP_BP = 500_000
SCAFFOLD_SHARE = 0.002


@dataclass(frozen=True)
class Definition:
    """One macro or view."""

    text: str
    calls: set[str]  # the functions and macros that it calls
    tables: set[str]  # the words that may be tables that it reads
    is_view: bool


def _sql_files(package: str, *folder: str) -> dict[str, str]:
    listed = sorted(files(package).joinpath(*folder or ".").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".sql"): file.read_text(encoding="utf-8")
        for file in listed
        if file.name.endswith(".sql") and not file.name.startswith(".")
    }


@cache
def table_columns() -> dict[str, dict[str, str]]:
    """Each stored table's columns and their SQL types."""
    tables: dict[str, dict[str, str]] = {}
    for table, column, sql_type, _ in _declared_columns():
        tables.setdefault(table, {})[column] = sql_type
    return tables


@cache
def required_columns(table: str) -> set[str]:
    """Those declared NOT NULL, which Parquet writes and reads faster."""
    return {column for own, column, _, nullable in _declared_columns() if own == table and not nullable}


@cache
def _declared_columns() -> list[tuple[str, str, str, bool]]:
    """As DuckDB reads schema/tables and the methods' own files."""
    own_files = sorted((folder / "tables.sql" for folder in (files("enhdb") / "models").iterdir()), key=str)
    of_methods = [file.read_text(encoding="utf-8") for file in own_files if file.is_file()]
    with duckdb.connect(config={"threads": 1}) as scratch:
        scratch.execute("\n".join([*_sql_files("enhdb.schema", "tables").values(), *of_methods]))
        listed = "SELECT table_name, column_name, data_type, is_nullable FROM duckdb_columns() WHERE NOT internal"
        return scratch.execute(f"{listed} ORDER BY table_name, column_index").fetchall()


@cache
def definitions() -> dict[str, Definition]:
    """The macros, the steps and the computed views, each after those that it uses."""
    groups = (("enhdb.schema", "macros"), ("enhdb.queries", "steps"), ("enhdb.schema", "views"))
    texts = (text for group in groups for text in _sql_files(*group).values())
    found = {}
    for statement in (each.query for text in texts for each in duckdb.extract_statements(text)):
        code = re.sub(r"(?m)^\s*--.*", "", statement)
        if head := re.match(r"\s*CREATE OR REPLACE (?:MACRO|VIEW) (\w+)", code):
            if head[1] in found:
                raise ValueError(f"{head[1]} is defined twice")
            own = {head[1], *re.findall(r"(\w+) AS (?:(?:NOT )?MATERIALIZED )?\(", code)}
            used = re.findall(r"(\w+)\(|'(\w+)'|(?:FROM|JOIN|,)\s+(\w+)\b(?![.(])", code)
            calls, tables = ({groups[number] for groups in used for number in numbers} for numbers in ((0,), (1, 2)))
            found[head[1]] = Definition(statement, calls - {head[1]}, tables - own, "VIEW" in head[0])
    needs = {
        name: {other for other in found if other in (each.tables if found[other].is_view else each.calls)}
        for name, each in found.items()
    }
    return {name: found[name] for name in TopologicalSorter(needs).static_order()}


def names_needed(text: str) -> set[str]:
    """The tables, views and macros that some SQL may use, at any remove."""
    known = definitions()
    tables = {"datasets", *table_columns(), *(name for name, each in known.items() if each.is_view)}
    needed = waiting = set(re.findall(r"\w+", text.lower()))
    while waiting:
        used = [known[name] for name in waiting & known.keys()]
        waiting = {name for each in used for name in each.calls | (each.tables & tables)} - needed
        needed = needed | waiting
    return needed


@cache
def named_queries() -> dict[str, str]:
    """The examples by their names, and the steps of the analyses as `steps/NAME`."""
    steps = _sql_files("enhdb.queries", "steps")
    return _sql_files("enhdb.queries") | {f"steps/{name}": text for name, text in steps.items()}
