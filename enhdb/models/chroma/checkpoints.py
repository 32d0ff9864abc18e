"""The finished runs of a long search, kept so that it can resume."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from enhdb.progress import note
from enhdb.store.outfile import replacing


class Checkpoints:
    """With no folder, nothing is kept. `identity` is all that the runs depend on."""

    def __init__(self, folder: Path | None, identity: bytes = b"") -> None:
        self.folder = folder
        self.prefix = hashlib.sha256(identity).hexdigest()[:16]

    def load(self) -> dict[int, list[dict[str, Any]]]:
        files = self.folder.glob(f"{self.prefix}.*.json") if self.folder else []
        runs = {int(file.suffixes[0][1:]): json.loads(file.read_bytes()) for file in files}
        if runs:
            note(f"resuming the search: {len(runs)} runs are already done")
        return runs

    def save(self, restart: int, rows: list[dict[str, Any]]) -> None:
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(self.folder / f"{self.prefix}.{restart}.json", replace=True) as temporary:
                temporary.write_text(json.dumps(rows))


def discard(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
