"""Segment a methylome as MethylSeekR does."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from enhdb.arrays import range_mask
from enhdb.errors import UserError, choose, listing, require_range
from enhdb.methylome import pmds as domains
from enhdb.methylome.cpgs import Cpgs
from enhdb.methylome.fdr import ISLAND_BP, MOST_CPGS, fdr_table
from enhdb.methylome.hmm import Hmm
from enhdb.methylome.regions import described, low_regions, typed
from enhdb.methylome.windows import SMOOTHING_CPGS
from enhdb.parallel import Workers
from enhdb.progress import note
from enhdb.store.connection import Session
from enhdb.store.genome import plain_name
from enhdb.store.manifest import Manifest
from enhdb.store.publish import drafting
from enhdb.store.sequence import Sequence
from enhdb.store.store import Store

Spans = tuple[np.ndarray, np.ndarray]
NO_SPANS = (np.zeros(0, np.int64), np.zeros(0, np.int64))
# MethylSeekR's authors train on chr22, which has about this many.
TRAINING_CPGS = 500_000
LOW_MEAN_COVERAGE = 10


def segment(
    store: Store,
    *,
    sample: str,
    pmds: str = "auto",
    max_level: float = 0.5,
    min_cpgs: int | None = None,
    fdr: float = 0.05,
    min_coverage: int = 5,
    seed: int = 0,
    workers: int | None = None,
    replace: bool = False,
) -> dict[str, Any]:
    """Find a methylome's partially methylated domains, and its unmethylated and low-methylated regions.

    It uses the sequence, and the `cpg_island` and `snp` annotations, where they are loaded.

    Args:
        sample: the sample whose methylome to segment
        pmds: auto, yes or no: whether the methylome has PMDs
        max_level: a CpG is low when its smoothed level is below this (MethylSeekR's m)
        min_cpgs: the fewest low CpGs in a segment (MethylSeekR's n); the smallest that meets --fdr if left out
        fdr: the false discovery rate that chooses --min-cpgs
        min_coverage: ignore CpGs with fewer reads, except when finding PMDs
        seed: for the permutations that estimate the FDR
        workers: how many cores to use; all if left out
        replace: overwrite the sample's segments if it has some
    """
    pmds = choose({"true": "yes", "false": "no"}.get(pmds.lower(), pmds), ("auto", "yes", "no"), "--pmds")
    for flag, value, low, high in (
        ("--max-level", max_level, 0, 1),
        ("--fdr", fdr, 0, 1),
        ("--min-cpgs", min_cpgs, 1, 1000),
        ("--min-coverage", min_coverage, 1, 1000),
        ("--seed", seed, 0, 2**31),
    ):
        require_range(value, flag, low, high)
    methylome = store.require(f"methylation/{sample}")
    sequence = Sequence.if_loaded(store)
    pool = Workers(workers)
    if not methylome.details["has_counts"]:
        raise UserError(
            f"{methylome.dataset} has levels and no read counts, which segmentation needs; ingest a file with counts"
        )
    sample = methylome.name
    inputs = [methylome, *store.annotations(sample, "snp", "cpg_island"), *([sequence.manifest] if sequence else [])]
    parameters = {
        "pmds": pmds,
        "max_level": max_level,
        "min_cpgs": min_cpgs,
        "fdr": fdr,
        "min_coverage": min_coverage,
        "seed": seed,
    }
    with drafting(
        store, f"segments/{sample}", "segments", replace=replace, inputs=inputs, sample=sample, parameters=parameters
    ) as draft:
        session = Session(store, sample=sample)
        chromosomes, snp_cpgs = _without_snps(store, session, methylome)
        found, decision = _find_pmds(store, chromosomes, pmds, pool)
        parts = [
            _on(each, described(each, *spans).with_columns(type=pl.lit("PMD"), cpgs="covered_cpgs"))
            for each, spans in zip(chromosomes, found, strict=True)
        ]
        chromosomes = [each.where(each.coverage >= min_coverage) for each in chromosomes]
        table = _fdr(store, session, chromosomes, found, max_level, seed, pool)
        min_cpgs = min_cpgs or _smallest_run(table, max_level, fdr)
        parts += _umrs_and_lmrs(store, sequence, chromosomes, found, max_level, min_cpgs)
        segments = pl.concat(parts, how="diagonal_relaxed")
        draft.constants["sample"] = sample
        draft.write(
            "segments", store.genome.sort(segments.with_columns(chrom=store.genome.named(segments["chrom"].to_numpy())))
        )
        draft.write("segment_fdr", table)
        reached = table.filter(max_level=max_level, min_cpgs=min_cpgs)["fdr_percent"]
        draft.manifest.details = {
            "snp_cpgs_removed": snp_cpgs,
            **decision,
            "max_level": max_level,
            "min_cpgs": min_cpgs,
            "fdr_percent": reached[0] if len(reached) else None,
            **{f"{type.lower()}s": int((segments["type"] == type).sum()) for type in ("PMD", "UMR", "LMR")},
        }
    return {"dataset": draft.manifest.dataset, **draft.manifest.details}


def _on(cpgs: Cpgs, segments: pl.DataFrame) -> pl.DataFrame:
    return segments.with_columns(chrom=cpgs.chrom)


def _without_snps(store: Store, session: Session, methylome: Manifest) -> tuple[list[Cpgs], int]:
    genome, columns = store.genome, []
    snps = np.zeros(0, np.int64)
    if store.annotations(methylome.sample, "snp"):
        snps = genome.on_axis(session.step("snp_cpgs"), "start")
    for file in store.table_files("methylation", methylome):
        rows = (
            pl.scan_parquet(file, glob=False, hive_partitioning=False)
            .select(pl.col("chrom").cast(genome.dtype), "start", "methylated", "coverage")
            .collect()
        )
        rows = rows.filter(~np.isin(genome.on_axis(rows, "start"), snps)) if len(snps) else rows
        columns.append(
            (
                genome.numbers(rows["chrom"]),
                rows["start"].to_numpy() + 1,
                rows["methylated"].to_numpy(),
                rows["coverage"].to_numpy(),
            )
        )
    chroms, positions, methylated, coverage = map(np.concatenate, zip(*columns, strict=True))
    if not len(chroms):
        raise UserError(f"every CpG of {methylome.dataset} lies on a SNP; check the `snp` annotation")
    if coverage.mean() < LOW_MEAN_COVERAGE:
        note(f"the mean coverage is {coverage.mean():.1f}; under {LOW_MEAN_COVERAGE}, the segments are unreliable")
    edges = np.flatnonzero(np.diff(chroms, prepend=-1, append=-1))
    return [Cpgs(int(chroms[a]), positions[a:b], methylated[a:b], coverage[a:b]) for a, b in pairwise(edges)], len(snps)


def _find_pmds(store: Store, chromosomes: list[Cpgs], wanted: str, pool: Workers) -> tuple[list[Spans], dict[str, Any]]:
    genome, none = store.genome, [NO_SPANS] * len(chromosomes)
    usable = [each for each in chromosomes if len(each) >= domains.WINDOW_CPGS]
    if wanted == "no" or not usable:
        return none, {"has_pmds": False}
    # An inactive X is disordered in cells that have no PMDs.
    training = min(
        usable,
        key=lambda each: (
            plain_name(genome.names[each.chrom]) in ("x", "y", "m"),
            abs(np.log(len(each) / TRAINING_CPGS)),
        ),
    )
    alphas = domains.alpha_scores(training)
    share = domains.disordered_share(alphas)
    has_pmds = wanted == "yes" or share >= domains.DISORDERED_SHARE
    if wanted == "auto":
        note(
            f"{share:.0%} of {genome.names[training.chrom]} is disordered, "
            f"and {domains.DISORDERED_SHARE:.0%} marks a methylome with PMDs, so this one "
            + ("has them; --pmds no overrides that" if has_pmds else "has none; --pmds yes overrides that")
        )
    decision = {"has_pmds": has_pmds, "disordered_share": share, "training_chrom": genome.names[training.chrom]}
    if not has_pmds:
        return none, decision
    decode = partial(_decoded, domains.STARTING_MODEL.fitted(alphas), genome.lengths, training, alphas)
    return list(pool.map(decode, chromosomes, "Finding PMDs")), decision


def _decoded(model: Hmm, lengths: np.ndarray, training: Cpgs, training_alphas: np.ndarray, cpgs: Cpgs) -> Spans:
    if len(cpgs) < domains.WINDOW_CPGS:
        return NO_SPANS
    return domains.find_pmds(
        cpgs, training_alphas if cpgs is training else domains.alpha_scores(cpgs), model, lengths[cpgs.chrom]
    )


def _fdr(
    store: Store,
    session: Session,
    chromosomes: list[Cpgs],
    pmds: list[Spans],
    max_level: float,
    seed: int,
    pool: Workers,
) -> pl.DataFrame:
    islands = session.sql(
        """SELECT chrom, start + ("end" - start - $width) // 2 AS start FROM annotated('cpg_island', $sample)""",
        width=ISLAND_BP,
    )
    if islands.is_empty():
        note(
            "no `cpg_island` annotation is loaded, so the FDR is overestimated and fewer LMRs may be found; "
            "`enhdb fetch` loads one"
        )
    by_chrom = {chrom: rows["start"].to_numpy() for (chrom,), rows in islands.group_by("chrom")}
    observed, off_islands = [], []
    for cpgs, spans in zip(chromosomes, pmds, strict=True):
        starts = by_chrom.get(store.genome.names[cpgs.chrom], NO_SPANS[0])
        outside_pmds = ~range_mask(len(cpgs), *cpgs.index_range(*spans))
        levels = cpgs.levels()
        observed.append(levels[outside_pmds])
        off_islands.append(levels[outside_pmds & ~range_mask(len(cpgs), *cpgs.index_range(starts, starts + ISLAND_BP))])
    return fdr_table(np.concatenate(observed), np.concatenate(off_islands), max_level, seed, pool)


def _smallest_run(table: pl.DataFrame, max_level: float, fdr: float) -> int:
    good = table.filter(pl.col("max_level") == max_level, pl.col("fdr_percent") < 100 * fdr)["min_cpgs"]
    if good.is_empty():
        raise UserError(
            f"no run of up to {MOST_CPGS} low CpGs has an FDR under {fdr:.0%}. "
            "Load the CpG islands and check the coverage, "
            "or set --min-cpgs, --max-level or --pmds yourself"
        )
    return good[0]


def _umrs_and_lmrs(
    store: Store, sequence: Sequence | None, chromosomes: list[Cpgs], pmds: list[Spans], max_level: float, min_cpgs: int
) -> list[pl.DataFrame]:
    parts, lacking = [], []
    for cpgs, (pmd_starts, pmd_ends) in zip(chromosomes, pmds, strict=True):
        if not sequence or not sequence.covers(np.array(cpgs.chrom)):
            lacking.append(store.genome.names[cpgs.chrom])
        elif len(cpgs) >= SMOOTHING_CPGS:
            starts, ends = low_regions(cpgs, max_level, min_cpgs)
            wholly_in_pmd = ends <= np.append(0, pmd_ends)[np.searchsorted(pmd_starts, starts, "right")]
            parts.append(
                _on(
                    cpgs,
                    typed(described(cpgs, starts[~wholly_in_pmd], ends[~wholly_in_pmd]), sequence.codes(cpgs.chrom)),
                )
            )
    if lacking:
        note(
            f"wrote no UMRs or LMRs on {listing(lacking)}: telling them apart needs the sequence. "
            "Load it with `enhdb ingest sequence`"
        )
    return parts
