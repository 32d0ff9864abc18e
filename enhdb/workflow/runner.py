"""Carry a plan out."""

from collections.abc import Iterable

import polars as pl
from filelock import FileLock, Timeout

from enhdb import options, verbs
from enhdb.errors import UserError
from enhdb.parallel import Workers
from enhdb.progress import note
from enhdb.records import Summary
from enhdb.regions.algebra import bases_in
from enhdb.store import names
from enhdb.store.checksums import checksum
from enhdb.store.store import SETTINGS_FILE, Store
from enhdb.workflow.ledger import LEDGER_FILE, Ledger, union
from enhdb.workflow.plan import Plan
from enhdb.workflow.results import RESULTS
from enhdb.workflow.run import Request
from enhdb.workflow.steps import Step
from enhdb.workflow.writer import REPORT, Writer

ENOUGH_BP = 1_000_000
LOCK_FILE = "pipeline.lock"
OFFLINE = "\nWith no network, give --genome, and list the genes in the sheet"


class Runner:
    def __init__(self, request: Request, plan: Plan, ledger: Ledger) -> None:
        self.request, self.plan, self.ledger, self.out = request, plan, ledger, request.out
        self.left_out = list(plan.left_out)
        self.failures: list[str] = []
        self.made: set[str] = set()
        self.missing: set[str] = set()  # datasets that were planned and not made
        self.explained: set[str] = set()  # empty runs, of which the reason has been given
        self.may_retry = False

    def run(self) -> Summary:
        self._claim_folder()
        try:
            with FileLock(self.out / LOCK_FILE, timeout=0):
                return self._run()
        except Timeout:
            raise UserError(f"another pipeline is working in {self.out}; wait for it to end") from None

    def _claim_folder(self) -> None:
        ours = {LEDGER_FILE, f"{LEDGER_FILE}.new", LOCK_FILE}
        present = {file.name for file in self.out.glob("*")}
        if present & {"store", RESULTS, REPORT} and not (present & ours or self.request.replace):
            raise UserError(
                f"{self.out} holds a store, results or a report already; name a new folder, or add --replace"
            )
        self.out.mkdir(parents=True, exist_ok=True)

    def _run(self) -> Summary:
        ledger, plan = self.ledger, self.plan
        sources = [self.request.sheet, *filter(None, [self.request.genome]), *plan.experiment.files()]
        present = list(dict.fromkeys(file for file in sources if file.is_file()))
        as_read = list(Workers(self.request.workers).map(checksum, present, "Reading the files' checksums"))
        planned = [dataset for step in plan.steps for dataset in step.makes]
        ledger.finished, ledger.derived = "", union(ledger.derived, planned)
        ledger.save(self.out)
        writer = Writer(self.request, ledger)
        with writer.in_background(plan.runs) as start_writing:
            for number, step in enumerate(plan.steps, 1):
                note(f"[{number}/{len(plan.steps) + 1}] {step.title}")
                self._attempt(step)
                start_writing(self.made)
        ledger.derived = self._remove_all_but(ledger.derived, set(planned) - self.missing)
        store = Store(plan.store)
        runs = {sample: run for sample, run in plan.runs.items() if store.find(f"run/{run}")}
        contrasts = [name for name in plan.contrasts if store.find(f"differential/{name}")]
        note(f"[{len(plan.steps) + 1}/{len(plan.steps) + 1}] write the tables, tracks and report")
        has_report = writer.write(store, plan, runs, contrasts, self.left_out)
        if self.failures:
            done = f"The rest is in {self.out / REPORT}" if has_report else "There is no report"
            raise UserError("\n".join([f"some steps failed. {done}", *self.failures]))
        ledger.summary = {
            "enhancers": [f"{sample} {store.require(f'run/{run}').row_count:,}" for sample, run in runs.items()],
            "changes": [_changes(store, name) for name in contrasts],
            "left_out": " ".join(self.left_out),
        }
        # A file that changed while it was being used, or a download that failed, leaves the next run work to do.
        if as_read == list(map(checksum, present)) and not self.may_retry:
            ledger.sources = [str(file.absolute()) for file in sources]
            ledger.finished = ledger.state(self.out, self.request.deciding_results())
        ledger.save(self.out)
        return {"report": str(self.out / REPORT), "results": str(self.out / RESULTS), **ledger.summary}

    def _attempt(self, step: Step) -> None:
        """A sample that fails does not stop the others."""
        try:
            if why := self._lacking(step):
                if step.fallback:
                    note(f"instead, {step.fallback.title}")
                    self._attempt(step.fallback)
                    return
                self._give_up(step, why, failed=False, tell=not (self.missing | self.explained) & set(step.needs))
                return
            result = step.run(self.request, replace=step.command != "fetch")
        except UserError as error:
            if step.command in ("init", "ingest sheet") or not (self.plan.store / SETTINGS_FILE).exists():
                raise UserError(f"{error}{OFFLINE if step.command == 'fetch' else ''}") from None
            self.may_retry |= step.command == "fetch"
            self._give_up(step, str(error), failed=step.essential, tell=True)
            return
        self.made.update(step.makes)
        if step.command == "ingest sheet" and isinstance(result, pl.DataFrame):
            self.made.update(result["dataset"])
            self._after_loading(result["dataset"].to_list())
        if step.command == "predict":
            self._explain_if_empty(step.makes[0])

    def _explain_if_empty(self, dataset: str) -> None:
        store = Store(self.plan.store)
        if not (run := store.require(dataset)).row_count:
            scanned = bases_in(store.read("scan_regions", run))
            why = (
                "too little to tell peaks from background" if scanned < ENOUGH_BP else "and no place passed the cut-off"
            )
            self.left_out.append(f"{run.name} has no enhancers: its data cover {scanned:,} bp, {why}.")
            self.explained.add(dataset)

    def _lacking(self, step: Step) -> str | None:
        for dataset in step.needs:
            if dataset in self.missing or not (found := Store(self.plan.store).find(dataset)):
                return f"there is no {dataset}"
            if not found.row_count:
                return f"{found.name} has no calls"
        return None

    def _give_up(self, step: Step, why: str, *, failed: bool, tell: bool) -> None:
        self.missing.update(step.makes)
        note(f"left out: {why}")
        if failed:
            self.failures.append(f"{step.title}: {why}")
        if tell:
            # The report may be sent to people who should not see the folders.
            for file in (self.out.absolute(), *{each.parent for each in self.plan.experiment.files()}):
                why = why.replace(f"{file}/", "")
            self.left_out.append(f"Not done ({step.title}): {why.rstrip('.')}.")

    def _after_loading(self, datasets: list[str]) -> None:
        self.ledger.loaded = self._remove_all_but(self.ledger.loaded, datasets)
        self.ledger.save(self.out)
        if self.request.locus:
            from enhdb.report.loci import named_loci

            named_loci(Store(self.plan.store), self.request.locus)  # refuse a misspelt one before the slow steps

    def _remove_all_but(self, earlier: Iterable[str], current: Iterable[str]) -> list[str]:
        """Remove what an earlier run made and this one does not, or it would still count."""
        kept = sorted(current)
        for dataset in earlier:
            if names.key(dataset) not in map(names.key, kept) and Store(self.plan.store).find(dataset):
                note(f"removing {dataset}, which the sheet no longer gives")
                options.call(verbs.load("rm"), [self.plan.store, dataset], {"force": True})
        return kept


def _changes(store: Store, contrast: str) -> str:
    counts = (store.find(f"run/{contrast}-{change}") for change in ("gained", "lost"))
    gained, lost = (each.row_count if each else 0 for each in counts)
    return f"{contrast} {gained:,} gained and {lost:,} lost"
