"""The record that makes a folder of files a dataset."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from enhdb.errors import UserError
from enhdb.store import names
from enhdb.version import VERSION

# Results of an analysis: rewritten by each run of it, and dropped with their inputs.
ANALYSIS_KINDS = ("validation", "genes", "enrichment", "comparison")


@dataclass
class Manifest:
    dataset: str
    id: str
    sample: str | None = None
    source_file: str | None = None
    checksum: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)  # what was asked for
    details: dict[str, Any] = field(default_factory=dict)  # what was found or decided
    inputs: dict[str, str] = field(default_factory=dict)  # dataset -> the id that it had
    files: dict[str, str] = field(default_factory=dict)  # file name -> SHA-256
    row_count: int = 0
    enhdb_version: str = VERSION
    created: str = ""

    @property
    def kind(self) -> str:
        return self.dataset.split("/")[0]

    @property
    def name(self) -> str:
        """The last part of the dataset's path: the mark, target, model or run."""
        return self.dataset.split("/")[-1]

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1, allow_nan=False)


def read_manifest(path: Path) -> Manifest:
    try:
        manifest = Manifest(**json.loads(path.read_bytes()))
        # These become paths, and the store may be someone else's.
        if not all(re.fullmatch(r"\w[\w.]*", part) for part in (manifest.id, *manifest.files)):
            raise ValueError("it names a file outside its dataset")
    except (ValueError, TypeError) as error:
        raise UserError(f"the manifest {path} is damaged ({error}); restore it from a copy, or delete it") from None
    return manifest


def file_stem(dataset: str) -> str:
    """A name that is safe on any file system, and the same in any letter case."""
    key = names.key(dataset)
    return re.sub(r"[^a-z0-9]+", "_", key)[:60] + "_" + hashlib.sha256(key.encode()).hexdigest()[:12]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
