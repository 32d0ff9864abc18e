"""The methods by name."""

from importlib import import_module
from typing import Any

from enhdb.errors import choose

SCANS = {"boost": "BoostScan", "chroma": "ChromaScan", "lmethyr": "LmethyrScan"}


def scan_class(method: str) -> Any:
    method = choose(method, SCANS, "the model's method")
    return getattr(import_module(f"enhdb.models.{method}.scan"), SCANS[method])
