"""Independent tasks, run on local workers or on a Dask cluster by the same call."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from enhdb.errors import UserError, require_range
from enhdb.progress import track
from enhdb.resources import cpu_budget, memory_budget

Result = TypeVar("Result")
MEMORY_PER_WORKER = 1 << 30
CONNECT_TIMEOUT_S = 10
# Pieces of one file are merged by one process, which keeps up with about this many readers.
MOST_READERS = 4

# The cores left to a running task, so that a pool within a pool does not multiply them.
_task_cores: ContextVar[int | None] = ContextVar("task_cores", default=None)


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        require_range(self.count, "--workers", 1)

    @property
    def local_count(self) -> int:
        return self.count or _task_cores.get() or max(1, min(cpu_budget(), memory_budget() // MEMORY_PER_WORKER))

    @classmethod
    def readers(cls) -> "Workers":
        """For the pieces of one file."""
        return cls(min(cls().local_count, MOST_READERS))

    def map(
        self, task: Callable[[Any], Result], items: Sequence[Any], description: str = "", *, holds_gil: bool = False
    ) -> Iterator[Result]:
        """Yield `task(item)` in order. Each task gets one BLAS thread, so that its sums do not depend on the pool."""
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1, user_api="blas"))
            jobs = max(1, min(self.local_count, len(items)))
            local_task = partial(_with_cores, self.local_count // jobs, task)
            if self.scheduler:
                results = self._on_cluster(task, items, stack)
            elif holds_gil:
                results = Parallel(jobs, "loky", return_as="generator", batch_size=1)(map(delayed(local_task), items))
            else:
                results = stack.enter_context(closing(in_threads(local_task, items, jobs, ahead=len(items))))
            yield from track(results, description, len(items)) if description else results

    def _on_cluster(self, task: Callable[[Any], Result], items: Sequence[Any], stack: ExitStack) -> Iterator[Result]:
        try:
            from distributed import Client
        except ImportError:
            raise UserError("--scheduler needs Dask: install enhdb with its `cluster` extra") from None
        try:
            client = stack.enter_context(Client(self.scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UserError(f"no Dask scheduler answers at {self.scheduler}: {error}") from None
        # Sent once, and as a task, so that the scheduler can make it again if a worker dies.
        shared = client.submit(_unchanged, task, pure=False)
        futures = [client.submit(_on_one_thread, shared, item, pure=False) for item in items]
        # Popping lets the cluster forget each result once it has been used.
        return (futures.pop(0).result() for _ in items)


def in_threads(
    task: Callable[[Any], Result], items: Iterable[Any], threads: int, ahead: int
) -> Generator[Result, None, None]:
    """Yield `task(item)` in order, with at most `ahead` results waiting.

    After an error it waits for the running tasks, as Python aborts if it exits while one is in native code.
    """
    if threads == 1:
        yield from map(task, items)
        return
    pool, waiting = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(task, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _unchanged(value: Result) -> Result:
    return value


def _on_one_thread(task: Callable[[Any], Result], item: Any) -> Result:
    threadpool_limits(1, user_api="blas")
    return _with_cores(1, task, item)


def _with_cores(cores: int, task: Callable[[Any], Result], item: Any) -> Result:
    context = copy_context()
    context.run(_task_cores.set, cores)
    return context.run(task, item)
