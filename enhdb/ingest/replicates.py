"""A mark's libraries pooled into one track, with one of them in memory at a time."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from enhdb.errors import UserError
from enhdb.ingest.libraries import Binned
from enhdb.signal.pooling import average_tracks, occupied_blocks
from enhdb.signal.units import BINARY, COVERAGE, LOG_RATIO
from enhdb.store.genome import Genome


def pool_reads(libraries: Iterable[Binned]) -> Binned:
    """As if all fragments were of one library. Their arrays are overwritten."""
    others = iter(libraries)
    pooled = next(others)
    for library in others:
        own, other = pooled.millions or 1, library.millions or 1
        pooled.values *= np.float32(own / (own + other))
        library.values *= np.float32(other / (own + other))
        pooled.values += library.values
        pooled.millions, pooled.duplicates = own + other, (pooled.duplicates or 0) + (library.duplicates or 0)
        _add_counts(pooled, library)
        del library
    return pooled


def pool_tracks(genome: Genome, libraries: Iterable[Binned], count: int, scratch: Path) -> Binned:
    """The scale of each depends on all the others, so their values wait on disk, under `scratch`."""
    if count == 1:
        return next(iter(libraries))
    pooled, spans, blocks = None, [], []
    units: list[str] = []
    loaders: list[Callable[[], np.ndarray]] = []
    with TemporaryDirectory(dir=scratch) as folder:
        for library in libraries:
            assert library.covered is not None
            np.save(file := Path(folder, f"{len(units)}.npy"), library.values)
            loaders.append(partial(np.load, file))
            units.append(library.unit)
            spans.append(library.spans(genome))
            blocks.append(occupied_blocks(genome, library.covered))
            if pooled:
                assert pooled.covered is not None
                np.maximum(pooled.covered, library.covered, out=pooled.covered)
                _add_counts(pooled, library)
            pooled = pooled or library
        if LOG_RATIO in units and len(set(units)) > 1:
            raise UserError(
                f"the replicates' units are {', '.join(units)}, and a log ratio cannot be averaged with the others. "
                "Give tracks of one kind or, if they are, name it with --unit"
            )
        values = average_tracks(genome, loaders, spans, blocks, rescale=set(units) != {BINARY})
    assert pooled
    return replace(pooled, values=values, unit=units[0] if len(set(units)) == 1 else COVERAGE)


def _add_counts(pooled: Binned, library: Binned) -> None:
    if pooled.counts is None or library.counts is None:
        pooled.counts = None
    else:
        pooled.counts += library.counts
    if pooled.window_counts is not None and library.window_counts is not None:
        pooled.window_counts += library.window_counts
