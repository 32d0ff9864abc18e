"""Notes and progress bars, both on stderr."""

import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

from enhdb import stopping

Item = TypeVar("Item")


def note(message: str) -> None:
    # A warning, so that users of the Python API see it without setting up logging.
    logging.getLogger("enhdb").warning(message)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a progress bar if someone is watching."""
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        for item in items:
            stopping.check()
            yield item
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=escape(description))
