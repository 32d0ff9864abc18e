"""Loops compiled by numba."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` that releases the GIL, and caches the machine code."""
    _provide_cache()
    return cast(Callable[[Function], Function], numba.njit(cache=True, nogil=True, **options))


def load_figwig() -> ModuleType:
    """The bigWig library. Its own loops need a cache as it is imported."""
    _provide_cache()
    import figwig

    return figwig


@cache
def _provide_cache() -> None:
    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:  # a container with a read-only install and no home
        numba.config.CACHE_DIR = tempfile.mkdtemp(prefix="enhdb-")  # type: ignore[attr-defined]
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)  # type: ignore[attr-defined]
