"""A model as one file: a zip of JSON, arrays and Parquet tables, with no code in it."""

import json
import re
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

import polars as pl

from enhdb.errors import UserError
from enhdb.models.methods import scan_class
from enhdb.models.saved import ARRAYS_FILE, SETTINGS_FILE, Model, drafting_model
from enhdb.store.outfile import replacing
from enhdb.store.store import Store

ORIGIN_FILE = "origin.json"
TABLES = ("models", "model_curves", "search_history", "mark_importance", "training_regions", "lmr_sets")
LARGEST_MODEL_BYTES = 2 << 30
DAMAGE = (zipfile.BadZipFile, zlib.error, pl.exceptions.PolarsError, ValueError, LookupError, TypeError, AttributeError)


def export_model(store: Store, model: str, out: Path, *, replace: bool = False) -> dict[str, Any]:
    """Write a model to one file, for another store or a colleague.

    Args:
        model: the model's name
        out: the file to write
        replace: overwrite the file if it exists
    """
    manifest = store.named("model", model)
    trained_on = set(store.read("training_regions", manifest)["chrom"])
    origin = {
        "name": manifest.name,
        "sample": manifest.sample,
        "parameters": manifest.parameters,
        "details": manifest.details,
        "sizes": {chrom: length for chrom, length in store.sizes().items() if chrom in trained_on},
    }
    with replacing(out, replace) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(ORIGIN_FILE, json.dumps(origin, indent=1))
        for file in manifest.files:
            archive.write(store.folder(manifest) / file, re.sub(r"\.\d+\.parquet", ".parquet", file))
    return {"model": manifest.name, "file": str(out)}


def load_model(store: Store, file: Path, *, name: str | None = None, replace: bool = False) -> dict[str, Any]:
    """Load a model that `model export` wrote. Then name one of your samples with `predict --sample`.

    Args:
        file: the exported model
        name: its name in this store; the one it had if left out
        replace: overwrite the model if it exists
    """
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_MODEL_BYTES:
                raise ValueError("it unpacks to over 2 GB")
            return _load(store, archive, file, name, replace)
    except DAMAGE as error:
        raise UserError(
            f"{file} is not a whole enhdb model ({error}); write it again with `enhdb model export`"
        ) from None


def _load(store: Store, archive: zipfile.ZipFile, file: Path, name: str | None, replace: bool) -> dict[str, Any]:
    origin = json.loads(archive.read(ORIGIN_FILE))
    with drafting_model(store, name or origin["name"], store.sample_name(origin["sample"]), replace) as draft:
        manifest = draft.manifest
        manifest.source_file = str(file.absolute())
        manifest.parameters = dict(origin["parameters"])
        manifest.details = dict(origin["details"])
        for member in (SETTINGS_FILE, ARRAYS_FILE):
            with archive.open(member) as packed, (draft.folder / member).open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        model = Model.read(draft.folder)
        scan_class(model.method).check(model)
        draft.constants = {"model": manifest.name, "sample": manifest.sample}
        # Regions carry over on the chromosomes that this genome has too, at the same length.
        found = {chrom: store.genome.find(chrom) for chrom in origin["sizes"]}
        own = {
            chrom: store.genome.names[n]
            for chrom, n in found.items()
            if n is not None and store.genome.lengths[n] == origin["sizes"][chrom]
        }
        for table in TABLES:
            if f"{table}.parquet" in archive.namelist() or table == "models":
                rows = pl.read_parquet(archive.read(f"{table}.parquet"))
                if "chrom" in rows.columns:
                    renamed = pl.col("chrom").replace_strict(own, default=None, return_dtype=pl.String)
                    rows = rows.with_columns(renamed).drop_nulls("chrom")
                draft.write(table, rows)
    return {"model": manifest.name, "sample": manifest.sample, **manifest.details}
