"""A run against the evidence in the store, beside matched random loci."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from enhdb.analysis.runs import Run, drafting_analysis
from enhdb.analysis.statistics import two_proportion_test
from enhdb.errors import UserError, require_range
from enhdb.models.metrics import Curve
from enhdb.store.manifest import Manifest
from enhdb.store.store import Store
from enhdb.store.tables import polars_schema

EVIDENCE_KINDS = ("tss", "gene", "exon", "fantom", "tfbs_cluster", "super_enhancer", "conserved", "vista", "reporter")
# In the order shown, with what each needs.
MEASURES = {
    "support": "open or p300 peaks of the sample",
    "within 2.5 kb": None,
    "recovery": None,
    "status": "a TSS or gene annotation, and open, p300 or TF peaks",
    "category": None,
    "FANTOM5": "a `fantom` annotation",
    "conserved": "a `conserved` annotation or conservation scores",
    "TFBS cluster": "a `tfbs_cluster` annotation",
    "in super-enhancer": "a `super_enhancer` annotation",
    "super-enhancers hit": None,
    "distance to TSS": None,
    "AUROC": "positive and negative `vista` or `reporter` elements in the scanned region",
    "average precision": None,
}
HEADLINE = "open or p300"
STATUSES = ("validated", "misclassified", "unknown")
DISTANCES = ("0-2.5 kb", "2.5-10 kb", "10-100 kb", "over 100 kb")
EVIDENCE_ORDER = (HEADLINE, *STATUSES, *DISTANCES)
CURVE_POINTS = 100

Row = dict[str, Any]


def validate(store: Store, run: str, *, sample: str | None = None, seed: int = 0) -> pl.DataFrame:
    """Check a run's calls against the sample's peaks and the annotations, beside matched random loci.

    A call is supported if a peak lies within 500 bp of its summit. Its status is validated if a distal peak lies
    within 2 kb, else misclassified if a TSS lies within 3.5 kb, else unknown. Recovery is the share of a peak set that
    the calls find. The results take the place of the run's last ones in `validation`, `validation_summary` and
    `validation_curve`.

    Args:
        run: the run's name
        sample: whose peaks are the evidence; the run's own sample if left out
        seed: for the random loci
    """
    require_range(seed, "--seed", 0, 2**31)
    checked = Run(store, run, sample)
    if not checked.sample:
        raise UserError(f"{checked.name} spans several samples; say whose peaks to check it against with --sample")
    inputs = [checked.manifest, *evidence_datasets(store, checked.sample)]
    with drafting_analysis(
        store, f"validation/{checked.name}", "validation", inputs, sample=checked.sample, parameters={"seed": seed}
    ) as draft:
        draft.constants = {"run": checked.name, "sample": checked.sample}
        tables = validation_tables(checked, seed)
        for table, frame in tables.items():
            draft.write(table, frame)
    summary = tables["validation_summary"]
    if summary["part"].n_unique() > 1:
        summary = summary.filter((pl.col("part") != "all") | pl.col("rate").is_null())
    return summary.select("part", "measure", "evidence", "hits", "total", "rate", "random_rate", "p_value", "note")


def evidence_datasets(store: Store, sample: str) -> list[Manifest]:
    return store.datasets("peaks", sample) + store.annotations(sample, *EVIDENCE_KINDS) + store.datasets("conservation")


def judge(run: Run, calls: pl.DataFrame, random: pl.DataFrame) -> pl.DataFrame:
    """The calls, then the random loci, each with its verdicts."""
    session = run.regions.session
    session.add("scaffolds", pl.DataFrame({"chrom": list(run.store.genome.scaffolds)}, {"chrom": pl.String}))
    loci = pl.concat([calls.with_columns(is_random=False), random.with_columns(is_random=True)])
    session.add("loci", loci.with_row_index("locus"))
    session.step("evidence")
    session.step("hits")
    session.connection.unregister("evidence")  # it may be millions of rows, and a comparison has a session for each run
    return session.step("verdicts")


def validation_tables(run: Run, seed: int) -> dict[str, pl.DataFrame]:
    session = run.regions.session
    verdicts = judge(run, run.calls, run.random_loci(seed))
    session.add("region", run.region)
    outcomes = pl.concat([session.step("call_outcomes"), session.step("recovery_outcomes")])
    elements = session.step("tested_elements", run=run.name)
    parts = {"all": pl.lit(True)}
    if run.region["trained"].any():
        parts = {"held out": ~pl.col("trained"), "trained on": pl.col("trained")} | parts
    rows = [
        row | {"part": part}
        for part, chosen in parts.items()
        for row in _summary_rows(run, outcomes.filter(chosen), elements.filter(chosen))
    ]
    present = {row["measure"] for row in rows if row["measure"] != "support" or row["evidence"] == HEADLINE}
    rows += [
        {"part": "all", "measure": measure, "note": f"missing: needs {needs}"}
        for measure, needs in MEASURES.items()
        if needs and measure not in present
    ]
    curves = (_support_curve(verdicts.filter(chosen)).with_columns(part=pl.lit(part)) for part, chosen in parts.items())
    return {
        "validation": run.store.genome.sort(verdicts.filter(~pl.col("is_random"))),
        "validation_summary": pl.DataFrame(rows, polars_schema("validation_summary")),
        "validation_curve": pl.concat(curves),
    }


def _summary_rows(run: Run, outcomes: pl.DataFrame, elements: pl.DataFrame) -> list[Row]:
    rows = [*_rates(outcomes), *_rankings(elements)]
    own = {each.name: each for each in evidence_datasets(run.store, run.sample) if each.dataset in run.trained_on}
    headline = [each.dataset for each in own.values() if each.details.get("role") in ("open", "p300")]
    for row in rows:
        if row["evidence"] == HEADLINE and headline:
            row["note"] = f"the model trained on {', '.join(headline)}"
        elif row["evidence"] in own:
            row["note"] = "the model trained on this"
    return sorted(rows, key=_place_in_summary)


def _rates(outcomes: pl.DataFrame) -> Iterator[Row]:
    random = pl.col("is_random")
    counts = outcomes.group_by("measure", "evidence").agg(
        pl.col("hits", "total").filter(~random).sum(),
        pl.col("hits", "total").filter(random).sum().name.prefix("random_"),
    )
    for row in counts.filter(pl.col("total") > 0).to_dicts():
        z, p_value = two_proportion_test(row["hits"], row["total"], row["random_hits"], row["random_total"])
        random_rate = row["random_hits"] / row["random_total"] if row["random_total"] else None
        yield row | {"rate": row["hits"] / row["total"], "random_rate": random_rate, "z": z, "p_value": p_value}


def _rankings(elements: pl.DataFrame) -> Iterator[Row]:
    """How well the scores rank the elements that tested positive above those that did not."""
    for (annotation,), tested in elements.group_by("annotation"):
        positive = tested["positive"]
        if positive.n_unique() == 2:
            curve = Curve(tested["score"].fill_null(np.finfo(float).min).to_numpy(), positive.to_numpy())
            row = {"evidence": annotation, "hits": positive.sum(), "total": tested.height}
            yield row | {"measure": "AUROC", "rate": curve.auc, "random_rate": 0.5}
            chance = positive.mean()
            yield row | {"measure": "average precision", "rate": curve.average_precision, "random_rate": chance}


def _place_in_summary(row: Row) -> tuple[int, int, bool, str]:
    name = row["evidence"]
    fixed_place = EVIDENCE_ORDER.index(name) if name in EVIDENCE_ORDER else len(EVIDENCE_ORDER)
    return list(MEASURES).index(row["measure"]), fixed_place, name.startswith(("any ", "among ")), name


def _support_curve(verdicts: pl.DataFrame) -> pl.DataFrame:
    judged = verdicts.drop_nulls("supported")
    supported, by_chance = (judged.filter(is_random=is_random)["supported"].cum_sum() for is_random in (False, True))
    ranks = np.unique(np.linspace(0, len(supported), CURVE_POINTS + 1).round().astype(int))[1:]
    return pl.DataFrame(
        {"calls": ranks, "supported": supported.gather(ranks - 1), "random_supported": by_chance.gather(ranks - 1)}
    )
