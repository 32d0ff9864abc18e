"""Train boost."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from enhdb.errors import UserError, choose, listing, require_range
from enhdb.models.boost.examples import Examples, Survey, Targets
from enhdb.models.boost.features import stretches_in_bins
from enhdb.models.boost.importance import importance
from enhdb.models.boost.inputs import KINDS, Input, MarkInput, SequenceInput, other_inputs
from enhdb.models.boost.scan import chroms_with_all
from enhdb.models.boost.tiers import FOLDS, FittedTier, fit_tier, kmer_weights
from enhdb.models.labels import Folds, distal_positives, label_sets, require_positives, training_region, with_role
from enhdb.models.marks import base_bin, load_marks
from enhdb.models.metrics import Curve
from enhdb.models.regions import Regions, bases_in, on_chroms
from enhdb.models.saved import Model, drafting_model, save
from enhdb.parallel import Workers
from enhdb.progress import note
from enhdb.store.genome import plain_name
from enhdb.store.store import Store

FEWEST_POSITIVES_FOR_A_TIER = 100
LEAST_USEFUL_RECALL = 0.1


def train(
    store: Store,
    *,
    sample: str,
    name: str,
    positives: Sequence[str] = (),
    holdout: Sequence[str] = (),
    marks: Sequence[str] = (),
    without: Sequence[str] = (),
    precision: float = 0.8,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    replace: bool = False,
) -> dict[str, Any]:
    """Train the recommended model: boosted trees on the sample's marks, methylation, sequence and conservation.

    A call's score is the probability that a peak of the positives lies within 500 bp of its summit.

    Args:
        sample: the sample to learn from
        name: the model's name
        positives: peak sets or annotations; the sample's p300 and DHS or ATAC sets if left out
        holdout: chromosomes, or a BED file of regions, that training may not touch
        marks: the marks to use; all of the sample's if left out
        without: kinds of input to leave out: marks, methylation, sequence, conservation
        precision: the share of the calls at the default cut-off that should be supported
        seed: the same seed gives the same model
        workers: how many cores to use; all if left out
        scheduler: the address of a Dask scheduler whose workers share the disk
        replace: overwrite the model if it exists
    """
    require_range(precision, "--precision", 0.05, 0.99)
    require_range(seed, "--seed", 0, 2**31)
    kinds = set(KINDS) - {choose(kind, KINDS, "--without") for kind in without}
    if marks and "marks" not in kinds:
        raise UserError("give --marks or --without marks, not both")
    sample = store.sample_name(sample, must_exist=True)
    pool = Workers(workers, scheduler)
    asked = {"holdout": list(holdout), "without": sorted(set(KINDS) - kinds), "precision": precision, "seed": seed}
    with drafting_model(store, name, sample, replace, **asked) as draft, threadpool_limits(1, user_api="blas"):
        regions = Regions(store, sample)
        sets = label_sets(store, sample, positives, with_role(store, sample, "p300", "open"))
        assayed = regions.assayed(methylation="methylation" in kinds)
        groups = _by_coverage(_inputs(regions, assayed, kinds, marks, pool), assayed, store.genome.scaffolds)
        region = training_region(regions, on_chroms(assayed, chroms_with_all(groups[0])), sets, holdout)
        summits = distal_positives(regions, region, sets)
        require_positives(summits.height, sets)
        chain = _Chain(
            regions, regions.without(region, regions.promoters()), summits, Targets(regions, sets), seed, pool
        )
        for group in groups:
            chain.add(group)
        number = chain.main_tier()
        main, folds = chain.tiers[number], chain.folds[number]
        cutoffs = [_cutoff(each.curve, precision) for each in chain.tiers]
        cutoff = cutoffs[number]
        weighed = importance(
            chain.examples[number], folds, chain.inputs[: main.tier.input_count], len(chain.stretches), seed, pool
        )
        return save(
            draft,
            chain.model(cutoff, cutoffs),
            inputs=[*(each.manifest for each in chain.inputs), *(each.manifest for each in sets), *regions.annotations],
            trained_on=[each.manifest.dataset for each in sets],
            region=region,
            curve=main.curve,
            evaluation=f"supported against unsupported candidate calls, on {folds.description}",
            figures={
                "expected_precision": float(main.curve.precision[main.curve.cutoffs >= cutoff][-1]),
                "positives": summits.height,
                "inputs": [each.name for each in chain.inputs],
                "minimal_set": weighed.filter("in_minimal_set")["mark"].to_list(),
            },
            tables={"mark_importance": weighed},
        )


def _inputs(
    regions: Regions, assayed: pl.DataFrame, kinds: set[str], marks: Sequence[str], pool: Workers
) -> list[Input]:
    has_marks = "marks" in kinds and (marks or regions.store.datasets("signal", regions.sample))
    inputs: list[Input] = [MarkInput(mark) for mark in load_marks(regions, assayed, marks, pool)] if has_marks else []
    inputs += other_inputs(regions, kinds)
    if not any(each.kind in ("marks", "methylation") for each in inputs):
        raise UserError(f"boost needs signal or methylation of {regions.sample}; ingest some, or shorten --without")
    return inputs


def _by_coverage(inputs: list[Input], assayed: pl.DataFrame, scaffolds: set[str]) -> list[list[Input]]:
    """Inputs grouped by the chromosomes that they cover, the widest first.

    The sample's own data leads. Marks stand apart from the rest, so that a lab with marks alone can use the model.
    """
    telling = {chrom for chrom in assayed["chrom"].unique() if plain_name(chrom) != "y"} - scaffolds
    groups: dict[tuple[bool, frozenset[str]], list[Input]] = {}
    for each in inputs:
        groups.setdefault((each.kind == "marks", frozenset(each.chroms & telling)), []).append(each)
    ordered = sorted(groups.values(), key=lambda group: -bases_in(on_chroms(assayed, group[0].chroms & telling)))
    first = next(group for group in ordered if group[0].kind in ("marks", "methylation"))
    return [first, *(group for group in ordered if group is not first)]


class _Chain:
    """The tiers fitted so far."""

    def __init__(
        self, regions: Regions, region: pl.DataFrame, summits: pl.DataFrame, targets: Targets, seed: int, pool: Workers
    ) -> None:
        self.regions, self.region, self.summits, self.targets, self.seed, self.pool = (
            regions,
            region,
            summits,
            targets,
            seed,
            pool,
        )
        self.bin_bp = base_bin(regions.store)
        self.stretches = stretches_in_bins(self.bin_bp)
        self.arrays = {"stretches": self.stretches}
        self.inputs: list[Input] = []
        self.tiers: list[FittedTier] = []
        self.folds: list[Folds] = []
        self.examples: list[Examples] = []
        self.bases: list[int] = []

    def add(self, group: list[Input]) -> None:
        chroms = chroms_with_all([*self.inputs, *group])
        region = on_chroms(self.region, chroms)
        summits = on_chroms(self.summits, chroms)
        if self.tiers and summits.height < FEWEST_POSITIVES_FOR_A_TIER:
            note(
                f"not using {listing(each.name for each in group)}: "
                f"only {summits.height} training positives lie where it has data"
            )
            return
        folds = Folds.balancing(self.regions.genome, self.regions.genome.on_axis(summits, "summit"), FOLDS)
        for each in group:
            if isinstance(each, SequenceInput):
                weights = kmer_weights(self.regions, region, summits, folds, self.seed)
                each = each.using(weights, folds)
                self.arrays["kmer_weights"] = weights[-1]
            self.inputs.append(each)
        survey = Survey(self.regions, region, list(self.inputs), self.targets, self.stretches, self.bin_bp, self.seed)
        fitted, examples = fit_tier(survey, folds, self.tiers[-1].ensemble if self.tiers else None, self.pool)
        self.tiers.append(fitted)
        self.examples.append(examples)
        self.folds.append(folds)
        self.bases.append(bases_in(region))

    def main_tier(self) -> int:
        """The tier that scores most of the training region."""
        return int(np.argmax(-np.diff(self.bases, append=0)))

    def model(self, cutoff: float, cutoffs: list[float]) -> Model:
        settings = {
            "bin_bp": self.bin_bp,
            "cutoffs": cutoffs,
            "inputs": [(each.kind, each.name) for each in self.inputs],
            "tiers": [each.tier.input_count for each in self.tiers],
        }
        arrays = {
            name: array for number, each in enumerate(self.tiers) for name, array in each.tier.to_arrays(number).items()
        }
        return Model("boost", cutoff, settings, self.arrays | arrays)


def _cutoff(curve: Curve, precision: float) -> float:
    """The lowest that keeps the precision. If that would call almost nothing, the one with the best F1."""
    # A very good model could keep the precision while padding its calls with near-certain misses.
    likely = curve.cutoffs >= min(0.5, precision / 2)
    precise = np.flatnonzero((curve.precision >= precision) & likely & (curve.sensitivity >= LEAST_USEFUL_RECALL))
    if len(precise):
        return float(curve.cutoffs[precise[-1]])
    best = np.argmax(curve.f1_scores)
    note(
        f"few calls reach a precision of {precision:.0%}, so the cut-off is that of the best F1, "
        f"with {curve.precision[best]:.0%}"
    )
    return float(curve.cutoffs[best])
