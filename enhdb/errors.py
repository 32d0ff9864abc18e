"""The one error that a user's mistake raises."""

from collections.abc import Iterable
from pathlib import Path


class UserError(Exception):
    """A mistake in the input or the request. The message names the cause and the remedy."""


def at_line(path: Path, line: int | None, message: str) -> UserError:
    return UserError(f"{path}, line {line}: {message}" if line else f"{path}: {message}")


def listing(names: Iterable[object], most: int = 6) -> str:
    """The first few names, for a message."""
    shown = [str(name) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more if shown else "none"


def choose(value: str, choices: Iterable[str], what: str) -> str:
    """The choice that `value` spells, in any letter case."""
    by_key = {choice.casefold(): choice for choice in choices}
    if value.casefold() not in by_key:
        raise UserError(f"{what} {value!r} is not known; choose from {listing(by_key.values(), 40)}")
    return by_key[value.casefold()]


def require_range(value: float | None, flag: str, low: float, high: float = float("inf")) -> None:
    if value is not None and not low <= value <= high:
        bounds = f"at least {low:,}" if high == float("inf") else f"between {low:,} and {high:,}"
        raise UserError(f"{flag} is {value}; it must be {bounds}")
