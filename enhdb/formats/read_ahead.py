"""Work on the pieces of one file in threads, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from enhdb.parallel import Workers, in_threads

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def read_ahead(task: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """Unlike `Workers.map`, the threads wait for the consumer, so results do not pile up."""
    np.empty(30 << 20, np.uint8)  # once it has freed a block this large, glibc stops unmapping each piece
    threads = Workers.readers().local_count
    return in_threads(task, pieces, threads, ahead=2 * threads)


def in_background(items: Iterator[Result]) -> Iterator[Result]:
    """Make the next item in a thread while the consumer works on this one."""
    with ThreadPoolExecutor(1) as pool:
        waiting = deque(pool.submit(next, items, None) for _ in range(3))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(pool.submit(next, items, None))
            yield item
