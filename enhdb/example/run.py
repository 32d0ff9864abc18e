"""The real commands, run on a simulated experiment."""

import shlex
import shutil
from pathlib import Path
from typing import Any

from enhdb import options, verbs
from enhdb.errors import UserError
from enhdb.example.simulation import Simulation
from enhdb.progress import note

SIZES = {"chr1": 5_000_000, "chr2": 4_000_000, "chr3": 3_000_000}
MARKER = "SIMULATED.txt"
MARKER_TEXT = "Everything in this folder is simulated by `enhdb demo`. It says nothing of real accuracy.\n"


def demo(dir: Path = Path("enhdb-demo"), *, replace: bool = False) -> dict[str, Any]:
    """Simulate a small genome with planted enhancers, write it as ordinary files, and run every method on them.

    Args:
        dir: a new or empty folder for the files, the store and the report
        replace: start again in a folder that an earlier demo made
    """
    data, store = dir / "data", dir / "store"
    if (dir / MARKER).exists():
        if not replace:
            raise UserError(f"{dir} holds an earlier demo; add --replace to start again, which deletes its store")
        shutil.rmtree(store, ignore_errors=True)
    elif dir.exists() and any(dir.iterdir()):
        raise UserError(f"{dir} holds other files; name a new or empty folder")
    dir.mkdir(parents=True, exist_ok=True)
    (dir / MARKER).write_text(MARKER_TEXT)
    note(f"simulating a {sum(SIZES.values()) // 10**6} Mb genome in {data}")
    Simulation(SIZES).write(data)
    _run("init", store, data / "genome.sizes", assembly="simulated")
    _run("ingest sheet", store, data / "sheet.tsv")
    small_search = {"restarts": 2, "population": 12, "generations": 5}
    for method, settings in (("boost", {}), ("chroma", small_search), ("lmethyr", {})):
        _run(f"train {method}", store, sample="liver", name=method, holdout="chr3", **settings)
        _run("predict", store, method, name=method)
    _run("validate", store, "boost")
    compared = _run("compare", store, "boost", "chroma", "lmethyr")
    _run("genes", store, "boost", gene_sets=data / "gene_sets.gmt.gz")
    _run("export", store, dir / "enhancers.bed", run="boost", replace=True)
    _run("report", store, "boost", dir / "report.html", replace=True)
    supported = [f"{run} {share:.0%}" for run, share in compared.select("run", "supported").iter_rows()]
    return {
        "data": f"simulated, in {data}",
        "store": str(store),
        "supported_on_held_out_chr3": supported,
        "enhancers": str(dir / "enhancers.bed"),
        "report": str(dir / "report.html"),
    }


def _run(command: str, *positional: Any, **named: Any) -> Any:
    flags = [word for name, value in named.items() for word in (options.flag(name), value) if word is not True]
    note(f"$ enhdb {command} {shlex.join(map(str, [*positional, *flags]))}")
    return options.call(verbs.load(command), positional, named)
