"""Write the results and the report: only those that are out of date, and never over a file that was edited."""

import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from enhdb.errors import listing
from enhdb.parallel import Workers
from enhdb.progress import note
from enhdb.store.checksums import checksum
from enhdb.store.outfile import replacing
from enhdb.store.store import Store
from enhdb.workflow.browsers import browser_files
from enhdb.workflow.ledger import STORE_FOLDER, Ledger, digest
from enhdb.workflow.plan import Plan
from enhdb.workflow.results import RESULTS, Results
from enhdb.workflow.run import Request
from enhdb.workflow.steps import Step

REPORT = "report.html"
LOCUS_REACH_BP = 50_000
MOST_WRITERS = 3  # each runs a query of its own, in memory of its own


class Writer:
    def __init__(self, request: Request, ledger: Ledger) -> None:
        self.request, self.ledger, self.out = request, ledger, request.out
        self._recording = threading.Lock()
        self._workers = Workers(request.workers)

    @contextmanager
    def in_background(self, runs: dict[str, str]) -> Iterator[Callable[[set[str]], None]]:
        """Yield a function that is told which datasets are final. It starts on the files that need only those."""
        (self.out / RESULTS / "tracks").mkdir(parents=True, exist_ok=True)
        for folder in (self.out, self.out / RESULTS, self.out / RESULTS / "tracks"):
            for left_by_a_kill in folder.glob(".enhdb-*"):
                shutil.rmtree(left_by_a_kill)
        pool, started = ThreadPoolExecutor(1), set()

        def start(final: set[str]) -> None:
            if final and self._workers.local_count > 1:
                store = Store(self.out / STORE_FOLDER)
                for step in Results(store, self.out, runs, []).steps:
                    if step.reads and final.issuperset(step.reads) and step.file not in started:
                        started.add(step.file)
                        pool.submit(self._run, store, step)  # `write` does again, and reports, any that fails

        try:
            yield start
        finally:
            pool.shutdown(cancel_futures=True)

    def write(
        self, store: Store, plan: Plan, runs: dict[str, str], contrasts: list[str], left_out: Sequence[str]
    ) -> bool:
        """Returns whether there was any run to report on."""
        results = Results(store, self.out, runs, contrasts)
        steps, texts = results.steps, {}
        if shown := [*runs.values(), *(str(row.options["name"]) for row in plan.experiment.of_type("counts"))]:
            asked = {"locus": self.request.locus, "skipped": left_out}
            arguments = [plan.store, ",".join(shown), self.out / REPORT]
            steps.insert(0, Step("write the report", "report", arguments, asked, file=REPORT))  # it takes longest
            texts = browser_files(store, results.tracks, _best_locus(store, shown[0]))
        list(Workers(min(self._workers.local_count, MOST_WRITERS)).map(partial(self._run, store), steps))
        for file, text in texts.items():
            with replacing(self.out / RESULTS / file, self._may_overwrite(f"{RESULTS}/{file}")) as temporary:
                temporary.write_text(text, encoding="utf-8")
            self._record(f"{RESULTS}/{file}", "")
        self._remove_all_but({str(step.file) for step in steps} | {f"{RESULTS}/{file}" for file in texts})
        return bool(shown)

    def _run(self, store: Store, step: Step) -> None:
        name, read = str(step.file), store.datasets() if step.reads is None else map(store.require, step.reads)
        key = digest(step.options, step.arguments[1:-1], [each.id for each in read])
        if key != self.ledger.keys.get(name) or not self.ledger.is_as_written(self.out, name):
            step.run(self.request, replace=self._may_overwrite(name))
            self._record(name, key)

    def _may_overwrite(self, name: str) -> bool:
        return self.request.replace or self.ledger.is_as_written(self.out, name)

    def _record(self, name: str, key: str) -> None:
        with self._recording:
            self.ledger.checksums[name], self.ledger.keys[name] = checksum(self.out / name), key
            self.ledger.save(self.out)

    def _remove_all_but(self, current: set[str]) -> None:
        old = self.ledger.checksums.keys() - current
        if edited := [name for name in old if (self.out / name).exists() and not self._may_overwrite(name)]:
            note(f"keeping {listing(edited)}: no longer among the results, but edited since it was written")
        for name in old:
            if name not in edited:
                (self.out / name).unlink(missing_ok=True)
            del self.ledger.checksums[name], self.ledger.keys[name]
        self.ledger.save(self.out)


def _best_locus(store: Store, run: str) -> str:
    calls = store.read("predictions", store.require(f"run/{run}"))
    if calls.is_empty():
        return store.genome.names[0]
    chrom, summit = calls.select("chrom", "summit").row(calls["score"].arg_max() or 0)
    return f"{chrom}:{max(summit - LOCUS_REACH_BP, 1)}-{min(summit + LOCUS_REACH_BP, store.sizes()[chrom])}"
