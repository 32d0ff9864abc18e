"""Tests of significance."""

import math


def two_proportion_test(hits: int, total: int, other_hits: int, other_total: int) -> tuple[float | None, float | None]:
    """The pooled z and its two-sided p; None where the test has nothing to go on."""
    if not (total and other_total) or hits + other_hits in (0, total + other_total):
        return None, None
    pooled = (hits + other_hits) / (total + other_total)
    z = (hits / total - other_hits / other_total) / math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / other_total))
    return z, math.erfc(abs(z) / math.sqrt(2))
