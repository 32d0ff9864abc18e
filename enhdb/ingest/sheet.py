"""A whole experiment from one TSV or CSV."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from enhdb import options
from enhdb.errors import UserError, at_line, listing
from enhdb.formats.text import binary_format
from enhdb.ingest.job import Job
from enhdb.ingest.sheet_rows import PIPELINE_TYPES, SheetRow, plan_of, refuse_problems, rows_and_problems
from enhdb.parallel import Workers
from enhdb.progress import note
from enhdb.records import Summary
from enhdb.store import names
from enhdb.store.store import Store

# Names are resolved through the aliases, and later files are checked against the sequence and the TSSs.
FIRST_STAGES = ("aliases", "sequence", "annotation")
BYTES_WORTH_PROCESSES = 100 << 20
READ_WITHOUT_THE_GIL = ("bam", "bigwig")
REMARKS = r"(note|comment|description|remark)s?"
CONDITIONS = r".*(condition|treatment|group|time|day|genotype|tissue|cell|dose|stage|drug).*"
LANES = r"(lane|run|flowcell)(id)?"


@dataclass
class Entry:
    """One dataset: a row, with the rows of its replicates."""

    store: Path
    rows: list[SheetRow]
    replace: bool = False

    @property
    def first(self) -> SheetRow:
        return self.rows[0]

    def plan(self, store: Store) -> Job:
        plan = plan_of(self.first.type)
        named: dict[str, object] = {**self.first.options, "replace": self.replace}
        controls = [file for row in self.rows for file in row.controls]
        if controls:
            named["control"] = list(dict.fromkeys(controls))
        for option, column in (("replicates", "replicate"), ("batches", "batch")):
            labels = [getattr(row, column) for row in self.rows]
            if option in options.parameters(plan) and any(labels):
                if not all(labels):
                    raise UserError(f"only some of this dataset's rows have a {column}; fill in the others")
                named[option] = labels if "files" in options.parameters(plan) else labels[0]
        return options.call(plan, [store, *(row.file for row in self.rows)], named)


def sheet(
    store: Store, sheet: Path, *, workers: int | None = None, scheduler: str | None = None, replace: bool = False
) -> pl.DataFrame:
    """Load every file that a sheet lists. All rows are checked first; run it again to resume.

    The column `file` is required; paths are relative to the sheet. `type` names the ingest, such as signal, peaks or
    annotation, and may be left out where the file shows it. Other columns are that ingest's options: sample, mark,
    control, kind, columns and so on. Rows that name one dataset are replicates; `replicate` and `batch` label them.

    Args:
        sheet: a TSV or CSV file
        workers: how many files to load at once; all cores if left out
        scheduler: the address of a Dask scheduler whose workers share the disk
        replace: overwrite datasets whose files or options have changed
    """
    pool = Workers(workers, scheduler)
    entries, loaded = _checked(store, sheet, replace)
    results: list[Summary | UserError] = []
    for stage in (*FIRST_STAGES, None):
        batch = [each for each in entries if (each.first.type if each.first.type in FIRST_STAGES else None) == stage]
        lines = [entry.first.line for entry in batch]
        done: dict[int, Summary | UserError] = {line: loaded[line].run() for line in lines if line in loaded}
        if waiting := [entry for entry in batch if entry.first.line not in done]:
            files = (row.file for entry in waiting for row in entry.rows)
            slow = (file for file in files if binary_format(file) not in READ_WITHOUT_THE_GIL)
            large = sum(file.stat().st_size for file in slow) > BYTES_WORTH_PROCESSES
            outcomes = pool.map(_load, waiting, "Loading the sheet", holds_gil=large)
            done |= {entry.first.line: outcome for entry, outcome in zip(waiting, outcomes, strict=True)}
        results += [done[line] for line in lines]
        if failures := [str(result) for result in results if isinstance(result, UserError)]:
            raise UserError(
                f"{len(failures)} of {len(entries)} datasets failed. Mend them and run it again; the rest are kept\n"
                + "\n".join(failures)
            )
    columns = {"dataset": pl.String, "status": pl.String, "rows": pl.Int64, "format": pl.String, "left_out": pl.Int64}
    summaries = [{"left_out": 0} | result for result in results if isinstance(result, dict)]
    return pl.DataFrame([{column: summary.get(column) for column in columns} for summary in summaries], columns)


def _load(entry: Entry) -> Summary | UserError:
    try:
        return entry.plan(Store(entry.store)).run()
    except UserError as error:
        return UserError(f"sheet line {entry.first.line}: {error}")


def _checked(store: Store, path: Path, replace: bool) -> tuple[list[Entry], dict[int, Job]]:
    """The datasets; and, by their first lines, the jobs of those that the store already has."""
    rows, problems = rows_and_problems(path)
    if passed := [row.line for row in rows if row.type in PIPELINE_TYPES]:
        note(f"{path}: line {listing(passed)} is not loaded into the store; `enhdb pipeline` uses such files directly")
    entries: dict[str, Entry] = {}
    jobs: dict[str, Job] = {}
    for row in rows:
        if row.type not in PIPELINE_TYPES:
            try:
                job = (entry := Entry(store.path, [row])).plan(store)
                jobs.setdefault(key := names.key(job.dataset), job)
                if entries.setdefault(key, entry) is not entry:
                    _require_replicate(entries[key], row)
                    entries[key].rows.append(row)
            except UserError as error:
                problems.append((row.line, at_line(path, row.line, str(error))))
    loaded = {}
    for key, entry in entries.items():
        try:
            job = entry.plan(store) if len(entry.rows) > 1 else jobs[key]
            if (old := store.find(job.dataset)) and not job.replace:
                # An earlier release's readers kept less, so --replace reads its datasets again.
                if job.is_loaded() and not (replace and old.format == 1):
                    loaded[entry.first.line] = job
                elif replace:
                    entry.replace = True
                else:
                    raise UserError(f"{old.dataset} exists, from other files or options; add --replace, or rename it")
        except UserError as error:
            problems.append((entry.first.line, at_line(path, entry.first.line, str(error))))
    refuse_problems(problems)
    return list(entries.values()), loaded


def _require_replicate(entry: Entry, row: SheetRow) -> None:
    first = entry.first
    if row.type != first.type or "files" not in options.parameters(plan_of(first.type)):
        raise UserError(
            f"line {first.line} names the same dataset, and {first.type} files are not pooled; give each its own name"
        )
    same = [
        {name: re.sub(r"\s", "", str(value)).lower() for name, value in each.options.items() if name != "control"}
        for each in (first, row)
    ]
    if same[0] != same[1] or bool(first.controls) != bool(row.controls):
        raise UserError(f"this is a replicate of line {first.line}, with other options; make them agree")
    labelled = bool(row.replicate) and all(row.replicate != each.replicate for each in entry.rows)
    for column, cell in row.others.items():
        excused = re.fullmatch(f"{REMARKS}|{LANES}", column) or (labelled and not re.fullmatch(CONDITIONS, column))
        if names.key(cell) != names.key(first.others[column]) and not excused:
            raise UserError(
                f"this would be pooled with line {first.line}, but its {column} is {cell!r} and that line's "
                f"{first.others[column]!r}. Give each {column} a sample name of its own or, if they are replicates, "
                f"delete the column {column}"
            )
