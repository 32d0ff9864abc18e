"""List, remove and check datasets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from enhdb.errors import UserError, listing
from enhdb.progress import track
from enhdb.store.manifest import ANALYSIS_KINDS, sha256
from enhdb.store.publish import damage, locked, sweep, unpublish
from enhdb.store.store import CHROMS_FILE, Store

if TYPE_CHECKING:
    import polars as pl


def ls(store: Store) -> pl.DataFrame:
    """List the datasets in a store. One is stale if something that it was built from is gone."""
    import polars as pl

    rows = [
        (each.dataset, each.row_count, each.source_file, each.created, bool(store.lost_inputs(each)))
        for each in store.datasets()
    ]
    schema = {"dataset": str, "row_count": int, "source_file": str, "created": str, "stale": bool}
    return pl.DataFrame(rows, schema, orient="row")


def rm(store: Store, dataset: str, *, cascade: bool = False, force: bool = False) -> pl.DataFrame:
    """Remove a dataset, and any validation, comparison or gene analysis computed from it.

    Args:
        dataset: its name as `ls` shows it, such as signal/K562/H3K27ac
        cascade: also remove the segments, models and runs that were built from it
        force: keep those, marked as stale
    """
    import polars as pl

    if cascade and force:
        raise UserError("give --cascade or --force, not both")
    with locked(store) as current:
        target = current.require(dataset)
        dependents = current.dependents(target)
        built = [each.dataset for each in dependents if each.kind not in ANALYSIS_KINDS]
        if built and not (cascade or force):
            raise UserError(
                f"{listing(built)} came from {target.dataset}; "
                "add --cascade to remove them too, or --force to keep them, marked as stale"
            )
        if force:
            analyses = (each for each in dependents if each.kind in ANALYSIS_KINDS)
            dependents = [each for each in analyses if target.id in each.inputs.values()]
        unpublish(current, [*dependents, target])
        store.refresh()
        sweep(store)
    return pl.DataFrame({"removed": [each.dataset for each in [*dependents, target]]})


def verify(store: Store) -> pl.DataFrame:
    """Check every file against the checksum in its manifest."""
    import polars as pl

    datasets = store.datasets()
    checked = track(datasets, "Verifying")
    problems = [f"{each.dataset}: {problem}" for each in checked for problem in damage(store, each)]
    if sha256(store.path / CHROMS_FILE) != store.chroms_checksum:
        problems.append(f"{store.path / CHROMS_FILE} has changed")
    if problems:
        raise UserError(
            "the store is damaged. Restore these files from a copy, or `enhdb rm` the datasets and build them again\n"
            + "\n".join(problems)
        )
    lost = [store.lost_inputs(each) for each in datasets]
    status = [f"stale: built from a former {listing(inputs)}" if inputs else "ok" for inputs in lost]
    names = [each.dataset for each in datasets]
    return pl.DataFrame({"dataset": names, "status": status}, {"dataset": str, "status": str})
