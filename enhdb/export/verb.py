"""The `export` command: which rows, in which format, and where to."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from enhdb.errors import UserError, choose, listing, require_range
from enhdb.export import bigfiles, bigwig, text
from enhdb.export.rows import Relation
from enhdb.records import Summary
from enhdb.store.outfile import replacing
from enhdb.store.query import explained_errors, sql
from enhdb.store.store import Store

STDOUT = Path("-")


@dataclass(frozen=True)
class Format:
    endings: tuple[str, ...]
    of_run: str  # the step that gives a run in this format
    write: Callable[[Relation, Path, Store], int]
    is_text: bool = True
    takes_queries: bool = True
    needs: str | None = None  # a table in which the run must have rows


FORMATS = {
    "bed": Format((".bed",), "run_as_bed", text.write_bed),
    "narrowPeak": Format((".narrowpeak",), "run_as_narrowpeak", text.write_fields, takes_queries=False),
    "tsv": Format((".tsv",), "run_calls", text.write_tsv),
    "csv": Format((".csv",), "run_calls", text.write_csv),
    "fasta": Format((".fa", ".fasta"), "run_as_bed", text.write_fasta),
    "bedpe": Format((".bedpe",), "links_as_bedpe", text.write_fields, takes_queries=False, needs="links"),
    "interact": Format((".interact",), "links_as_interact", text.write_interact, takes_queries=False, needs="links"),
    "bigInteract": Format((".interact.bb",), "links_as_interact", bigfiles.write_interact, False, False, "links"),
    "bigBed": Format((".bb", ".bigbed"), "run_as_bed", bigfiles.write_bigbed, is_text=False, takes_queries=False),
    "bigWig": Format((".bw", ".bigwig"), "run_as_track", bigwig.write_bigwig, is_text=False, needs="scores"),
    "parquet": Format((".parquet",), "run_calls", bigfiles.write_parquet, is_text=False),
}


def export(
    store: Store,
    out: Path,
    *,
    run: str | None = None,
    query: str | None = None,
    params: Sequence[str] = (),
    format: str | None = None,
    width: int | None = None,
    replace: bool = False,
) -> Summary:
    """Write a run's calls or links, or a query's result, to a file.

    Args:
        out: ends in .bed, .narrowPeak, .tsv, .csv, .fa, .bedpe or .interact (each may add .gz, which tabix reads), or
            in .parquet, .bw, .bb or .interact.bb; `-` is stdout
        run: the run to write; as BEDPE or interact, its links; as a bigWig, the scores of its windows
        query: SQL text, a .sql file, or the name of an example
        params: values for the query's $parameters, as name=value,name=value
        format: bed, narrowPeak, tsv, csv, fasta, bedpe or interact, for stdout; bed if left out
        width: write so many bp around each summit, in place of the call; for BED and FASTA
        replace: overwrite the file if it exists and holds something else
    """
    if (run is None) == (query is None):
        raise UserError("give either --run or --query")
    if run and params:
        raise UserError("--params is for --query")
    require_range(width, "--width", 1, 1_000_000)
    name = choose(format or "bed", FORMATS, "--format") if format or out == STDOUT else _format_of(out)
    chosen = FORMATS[name]
    if width and (run is None or chosen.of_run != "run_as_bed"):
        raise UserError("--width is for a --run written as BED or FASTA")
    if run is not None:
        query, params = _run_query(store, run, name, width)
    elif not chosen.takes_queries:
        raise UserError(f"{name} is written from a --run; a query can be written as .bed, .tsv, .csv or .parquet")
    with explained_errors():
        if out != STDOUT:
            with replacing(out, replace) as temporary:
                rows = chosen.write(sql(store, query, params=params), temporary, store)
            return {"file": str(out), "rows": rows}
        if not chosen.is_text:
            raise UserError(f"{name} is not text, and cannot go to stdout; name a file")
        with tempfile.NamedTemporaryFile("r", encoding="utf-8") as whole:  # so that a failure prints no part of it
            chosen.write(sql(store, query, params=params), Path(whole.name), store)
            shutil.copyfileobj(whole, sys.stdout)
        return {}


def _format_of(out: Path) -> str:
    name = out.name.lower()
    for format, each in FORMATS.items():
        if (name.removesuffix(".gz") if each.is_text else name).endswith(each.endings):
            return format
    endings = listing((each.endings[0] for each in FORMATS.values()), 20)
    raise UserError(f"cannot tell the format of {out}: end it in one of {endings}")


def _run_query(store: Store, run: str, format: str, width: int | None) -> tuple[str, list[str]]:
    manifest, chosen = store.named("run", run), FORMATS[format]
    if chosen.needs == "links":
        if not (links := store.find(f"links/{manifest.name}")):
            raise UserError(f"{manifest.dataset} has no links to write as {format}; run `enhdb links` first")
        store.say_if_stale(links)
    elif chosen.needs and not store.table_files(chosen.needs, manifest):
        raise UserError(f"{manifest.dataset} has calls and no window scores; export it as .bed")
    more = f", {width or 'NULL'}" if chosen.of_run == "run_as_bed" else ""
    return f"FROM {chosen.of_run}($run{more})", [f"run={manifest.name}"]
