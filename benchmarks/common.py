"""What the benchmarks share: running commands, and printing tables."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"
WORK = Path(__file__).resolve().parent / "work"
ENHDB = str(Path(sys.executable).with_name("enhdb"))


@dataclass
class Timed:
    seconds: float
    peak_gb: float  # of the largest process
    output: str


def timed(*command: object) -> Timed:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=out, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        out.seek(0)
        errors.seek(0)
        if status:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        return Timed(seconds, usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20), out.read())


def enhdb(*words: object) -> Any:
    return json.loads(timed(ENHDB, *words, "--json").output)


def real_store(name: str, rows: Iterable[Sequence[object]]) -> Path:
    """An hg19 store with the TSSs, the blacklist, and these rows of type, file, sample, mark and kind."""
    store, sheet = WORK / name, WORK / f"{name}.tsv"
    WORK.mkdir(exist_ok=True)
    shutil.rmtree(store, ignore_errors=True)
    lines = [
        ("type", "file", "sample", "mark", "kind"),
        annotation("tss.bed.gz", "tss"),
        annotation("blacklist.bed.gz", "blacklist"),
        *rows,
    ]
    sheet.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    enhdb("init", store, DATA / "reference/hg19.chrom.sizes")
    enhdb("ingest", "sheet", store, sheet)
    return store


def annotation(file: str, kind: str) -> tuple[object, ...]:
    return "annotation", DATA / "reference" / file, "", "", kind


def files_of(type: str, folder: str, cell: str) -> list[tuple[object, ...]]:
    return [
        (type, file, cell, file.name.split(".")[0])
        for file in sorted((DATA / folder / cell).iterdir())
        if "STARR" not in file.name
    ]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
