"""Datasets are written aside and appear by one atomic rename of their manifest."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from enhdb.errors import UserError, listing
from enhdb.progress import note
from enhdb.store.manifest import ANALYSIS_KINDS, Manifest, file_stem, sha256
from enhdb.store.store import LOCK_FILE, Store

if TYPE_CHECKING:
    import polars as pl

WRITER_LOCK = "writer.lock"


class AlreadyThereError(Exception):
    """The store holds this very dataset, from the same files and parameters."""


class Draft:
    """A dataset being written. `constants` fill the columns of those names in each of its tables."""

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        self.manifest, self.folder = manifest, folder
        self.constants: dict[str, Any] = {}
        self.rows: dict[str, int] = {}

    def write(self, table: str, frame: pl.DataFrame, part: int = 0) -> None:
        self.write_batches(table, [frame], part)

    def write_batches(self, table: str, frames: Iterable[pl.DataFrame], part: int) -> None:
        from enhdb.store.tables import write_table

        file = f"{table}.{part:05d}.parquet"
        self.rows[file] = write_table(self.folder / file, table, frames, self.constants)

    def row_count(self, table: str) -> int:
        return sum(count for file, count in self.rows.items() if file.startswith(table + "."))


@contextmanager
def drafting(
    store: Store, dataset: str, main_table: str, *, replace: bool, inputs: Iterable[Manifest] = (), **provenance: Any
) -> Iterator[Draft]:
    """Publish what the block writes, unless it raises. A taken name is refused before the block runs."""
    manifest = Manifest(dataset, uuid.uuid4().hex, inputs={each.dataset: each.id for each in inputs}, **provenance)
    draft = Draft(manifest, store.folder(manifest))
    writer_lock = FileLock(draft.folder / WRITER_LOCK, thread_local=False)
    with locked(store) as current:
        _displaced(current, manifest, replace)
        draft.folder.mkdir(parents=True)
        writer_lock.acquire()
    try:
        yield draft
        manifest.row_count = draft.row_count(main_table)
        staged = _seal(draft)
        with locked(store) as current:
            if lost := current.lost_inputs(manifest, directly=True):
                raise UserError(f"{listing(lost)} changed while {dataset} was being built; run the command again")
            unpublish(current, _displaced(current, manifest, replace))
            _manifest_path(store, manifest).parent.mkdir(exist_ok=True)
            staged.replace(_manifest_path(store, manifest))
            flush(_manifest_path(store, manifest).parent)
    finally:
        writer_lock.release()
        with suppress(OSError), locked(store):  # sweeps this draft, or the files that it replaced
            store.refresh()


def drafting_run(
    store: Store, name: str, sample: str | None, replace: bool, asked: dict[str, Any], inputs: Iterable[Manifest] = ()
) -> AbstractContextManager[Draft]:
    dataset = f"run/{name}"
    return drafting(store, dataset, "predictions", replace=replace, inputs=inputs, sample=sample, parameters=asked)


@contextmanager
def locked(store: Store) -> Iterator[Store]:
    """The store as it stands now, with other writers held off and leftovers swept."""
    if not os.access(store.path, os.W_OK):
        raise UserError(f"{store.path} is read-only; copy it, or change its permissions, to add or remove data")
    with FileLock(store.path / LOCK_FILE):
        current = Store(store.path)
        sweep(current)
        yield current


def sweep(store: Store) -> None:
    """Delete the folders that no manifest names and no living process is writing. Needs the store's lock."""
    published = {manifest.id for manifest in store.datasets()}
    for folder in (store.path / "data").glob("[0-9a-f]" * 32):
        if folder.name not in published and not folder.is_symlink():
            with suppress(Timeout, PermissionError):
                with FileLock(folder / WRITER_LOCK, timeout=0):
                    pass
                shutil.rmtree(folder, ignore_errors=True)


def unpublish(store: Store, manifests: Iterable[Manifest]) -> None:
    for manifest in manifests:
        _manifest_path(store, manifest).unlink()


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _manifest_path(store: Store, manifest: Manifest) -> Path:
    return store.path / "manifests" / f"{file_stem(manifest.dataset)}.json"


def _seal(draft: Draft) -> Path:
    """Get the files and their manifest onto the disk, ready for the rename."""
    files = sorted(file for file in draft.folder.iterdir() if file.name != WRITER_LOCK)
    draft.manifest.files = {file.name: sha256(file) for file in files}
    draft.manifest.created = datetime.now(UTC).isoformat(timespec="seconds")
    staged = draft.folder / "manifest.json"
    staged.write_text(draft.manifest.to_json())
    for path in (*files, staged, draft.folder, draft.folder.parent):
        flush(path)
    return staged


def _displaced(store: Store, new: Manifest, replace: bool) -> list[Manifest]:
    """The analyses that must go if `new` takes its name. Raises if it may not take it."""
    old = store.find(new.dataset)
    if old is None:
        return []
    if new.checksum and (old.checksum, old.parameters) == (new.checksum, new.parameters):
        if not replace or (store.dependents(old) and not damage(store, old)):
            raise AlreadyThereError
    elif not replace:
        raise UserError(f"{old.dataset} exists; add --replace to overwrite it, or choose another name")
    dependents = store.dependents(old)
    if old.id in new.inputs.values():
        raise UserError(f"{old.dataset} is an input of this command; choose another name")
    if built := [each.dataset for each in dependents if each.kind not in ANALYSIS_KINDS]:
        raise UserError(
            f"{listing(built)} came from {old.dataset}, and would no longer match it. Choose another name, "
            f"or first run `enhdb rm STORE {old.dataset}` with --cascade (removes them too) or --force (keeps them, "
            "marked stale)"
        )
    if dependents and new.files:
        note(f"removed {listing(each.dataset for each in dependents)}, computed from the old {old.dataset}")
    return dependents


def damage(store: Store, manifest: Manifest) -> list[str]:
    """How a dataset's files differ from its manifest."""
    problems = []
    for name, digest in manifest.files.items():
        file = store.folder(manifest) / name
        if not file.is_file():
            problems.append(f"{file} is missing")
        elif sha256(file) != digest:
            problems.append(f"{file} has changed")
    return problems
