"""The `qc` command: every measure of a sample's libraries and marks, kept as the dataset qc/SAMPLE."""

from dataclasses import astuple
from functools import cached_property, partial
from operator import call

import numpy as np
import polars as pl

from enhdb.errors import UserError
from enhdb.parallel import Workers
from enhdb.progress import note
from enhdb.qc.agreement import correlations, judge_agreement
from enhdb.qc.libraries import GENOME_SHARES, Measured, measure
from enhdb.qc.shape import mark_shape
from enhdb.qc.signatures import judge_marks
from enhdb.qc.windows import Grid
from enhdb.regions.scope import Scope
from enhdb.signal.libraries import libraries_of
from enhdb.store.connection import Session
from enhdb.store.folders import is_writable
from enhdb.store.publish import drafting, unless_done
from enhdb.store.store import Store
from enhdb.store.tables import polars_schema

WORST_FIRST = pl.Enum(["fail", "warn", "pass"])


def qc(store: Store, *, sample: str | None = None) -> pl.DataFrame:
    """Check that each library is sound, and is the mark that it is called. Failures and warnings are listed first.

    `train` and `predict` refuse a mark that fails. The results are also in the views `qc`, `qc_fingerprints` and
    `qc_correlations`.

    Args:
        sample: check only this sample; all that have signal if left out
    """
    survey = Survey(store)
    samples = [store.sample_name(sample, must_exist=True)] if sample else list(survey.grids)
    if not samples or samples[0] not in survey.grids:
        raise UserError(f"{sample or 'the store'} has no signal to check; load some with `enhdb ingest signal`")
    if not is_writable(store):
        note("the store is read-only, so new results are not kept")
    findings = pl.concat(_findings(store, survey, each) for each in samples)
    return findings.sort(pl.col("verdict").cast(WORST_FIRST), maintain_order=True)


def _findings(store: Store, survey: "Survey", sample: str) -> pl.DataFrame:
    dataset = f"qc/{sample}"
    annotations = (each for grid in survey.grids.values() for each in grid.scope.annotations)
    inputs = [*store.datasets("signal"), *annotations]  # libraries are compared across samples
    if not is_writable(store):
        kept = store.find(dataset)
        if not kept or kept.inputs != {each.dataset: each.id for each in inputs}:
            return survey.tables(sample)["qc"]
    with (
        unless_done(quietly=True),
        drafting(store, dataset, "qc", replace=True, inputs=inputs, sample=sample) as draft,
    ):
        for table, rows in survey.tables(sample).items():
            draft.write(table, rows)
    return store.read("qc", store.require(dataset))


class Survey:
    """All of a store's libraries, each read once, and only if some sample's results are needed."""

    def __init__(self, store: Store) -> None:
        self.store, session = store, Session(store)
        samples = dict.fromkeys(mark.sample for mark in store.datasets("signal") if mark.sample)
        self.grids = {sample: Grid(Scope(store, sample, session)) for sample in samples}

    @cached_property
    def measured(self) -> list[Measured]:
        tasks = [
            partial(measure, grid, mark, library, has_replicates=len(libraries) > 1)
            for sample, grid in self.grids.items()
            for mark in self.store.datasets("signal", sample)
            for libraries in [libraries_of(self.store, mark)]
            for library in libraries
        ]
        return list(Workers.readers().map(call, tasks, "Checking libraries"))

    @cached_property
    def correlations(self) -> np.ndarray:
        found = correlations([each.thinned for each in self.measured])
        np.fill_diagonal(found, np.nan)
        return found

    def tables(self, sample: str) -> dict[str, pl.DataFrame]:
        grid = self.grids[sample]
        shapes = {mark.name: mark_shape(grid, mark) for mark in self.store.datasets("signal", sample)}
        findings, points, pairs = judge_marks(shapes), [], []
        for own, row in zip(self.measured, self.correlations, strict=True):
            if own.library.sample != sample:
                continue
            names = (sample, own.library.mark, own.library.replicate)
            others = [(self.measured[column].library, float(row[column])) for column in np.flatnonzero(~np.isnan(row))]
            findings += [*own.findings, *judge_agreement(own.library, others)]
            pairs += [(*names, other.sample, other.mark, other.replicate, r) for other, r in others]
            if own.fingerprint is not None:
                points += [(*names, *point) for point in zip(GENOME_SHARES, own.fingerprint, strict=True)]
        verdicts = [(sample, *astuple(each)) for each in sorted(findings, key=lambda each: each.mark)]
        return {
            table: pl.DataFrame(rows, polars_schema(table), orient="row")
            for table, rows in (("qc", verdicts), ("qc_fingerprints", points), ("qc_correlations", pairs))
        }
