"""Ctrl-C and SIGTERM stop the command at once and quietly, in a long query too."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

PATIENCE_S = 5

_connections: list[Callable[[], Any]] = []
_received: list[int] = []


def watch(connection: Callable[[], Any]) -> None:
    """Interrupt this weakly referenced DuckDB connection on a signal."""
    _connections[:] = [*(each for each in _connections if each()), connection]


def exit_code() -> int | None:
    """The shell's code for the signal that has arrived, if one has."""
    return 128 + _received[0] if _received else None


def check() -> None:
    """Only the main thread is interrupted by a signal, so the others ask between their steps."""
    if code := exit_code():
        raise SystemExit(code)


def install() -> None:
    """As an exception, a signal lets drafts and temporary files be cleared away."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    threading.Thread(target=_interrupt_queries, args=(reader,), daemon=True).start()


def _stop(number: int, _: object) -> None:
    _received.append(number)
    raise SystemExit(128 + number)


def _interrupt_queries(reader: int) -> None:
    """Python runs a signal's handler only between its own steps, so a thread must break into native code."""
    while (number := os.read(reader, 1)[0]) not in (signal.SIGINT, signal.SIGTERM):
        pass
    _received.append(number)
    for _ in range(10 * PATIENCE_S):
        for connection in list(_connections):
            with suppress(Exception):  # it may be closed, or gone
                connection().interrupt()
        time.sleep(0.1)
    os._exit(128 + number)  # safe, as the store survives a kill at any moment
