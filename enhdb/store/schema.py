"""The SQL files that ship with the package."""

import re
from functools import cache
from importlib.resources import files

MACRO_FILES = ("intervals.sql", "profiles.sql", "views.sql")


def schema_text(file: str) -> str:
    return (files("enhdb.schema") / file).read_text(encoding="utf-8")


@cache
def table_columns() -> dict[str, dict[str, str]]:
    """Each stored table's columns and their SQL types."""
    tables = re.findall(r"CREATE TABLE (\w+) \((.*?)\);", schema_text("tables.sql"), re.DOTALL)
    return {table: dict(re.findall(r'"?(\w+)"? ([A-Z]+)', body)) for table, body in tables}


@cache
def named_queries() -> dict[str, str]:
    """The examples by their names, and the steps of the analyses as `steps/NAME`."""
    root = files("enhdb.queries")
    return {
        prefix + file.name.removesuffix(".sql"): file.read_text(encoding="utf-8")
        for prefix, folder in (("", root), ("steps/", root / "steps"))
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".sql")
    }
