"""Users' names for samples, marks, models and runs."""

from collections.abc import Iterable

from enhdb.errors import UserError

LONGEST_NAME = 100


def checked(name: str, what: str) -> str:
    name = name.strip()
    if not name or len(name) > LONGEST_NAME or not name.isprintable() or "/" in name or "," in name:
        raise UserError(
            f"{what} {name[:LONGEST_NAME]!r} cannot be used: "
            f"a name has 1 to {LONGEST_NAME} printable characters, and no slash or comma"
        )
    return name


def key(name: str) -> str:
    """What two names share if they are the same name."""
    return name.strip().lower()


def as_first_spelt(name: str, known: Iterable[str], what: str) -> str:
    name = checked(name, what)
    return next((other for other in known if key(other) == key(name)), name)
