"""The `links` verb."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate, groupby
from pathlib import Path

import polars as pl

from enhdb.analysis.gene_names import matched
from enhdb.analysis.runs import Run
from enhdb.errors import UserError, listing
from enhdb.formats.gene_lists import read_gene_list, read_levels
from enhdb.formats.loops import read_loops
from enhdb.ingest.placing import Placer
from enhdb.links.features import NO_LOOPS, Sites, target_genes
from enhdb.links.inputs import Evidence, Source, find_sources, gather
from enhdb.links.model import SHIPPED, Fit, fits_by_chrom
from enhdb.links.records import LinkDetails
from enhdb.progress import note, track
from enhdb.records import Summary, parse
from enhdb.regions.algebra import on_chroms
from enhdb.store.manifest import Manifest
from enhdb.store.names import key
from enhdb.store.publish import Draft, drafting, unless_done
from enhdb.store.store import Store

# A pair under both floors is not kept.
LEAST_PROBABILITY, LEAST_ABC = 0.002, 0.002
# The screens tested only expressed genes, so the model overrates silent ones.
SILENT_FACTOR = 0.2
MILLION = 1e6
ELEMENTS_AT_ONCE = 15_000


def links(
    store: Store,
    run: str,
    *,
    expression: Path | None = None,
    housekeeping: Path | None = None,
    loops: Path | None = None,
    model: Path | None = None,
    sample: str | None = None,
    column: str | None = None,
    columns: Sequence[str] = (),
) -> Summary:
    """Score each call with each gene within 2 Mb: the ABC score, and the chance that silencing it lowers the gene.

    It uses the sample's open-chromatin and H3K27ac peaks and its marks, whichever it has. The pairs go to `links`.

    Args:
        run: the run's name
        expression: a table of genes and their TPM or counts; a gene that is not expressed is never linked
        housekeeping: a list of housekeeping genes, in place of the store's
        loops: chromatin loops, as BEDPE
        model: a model from training/links.py, in place of the shipped one
        sample: whose peaks and marks to use; by default the run's, or those of all the samples that it came from
        column: the expression table's column of levels, if its name does not show it
        columns: the expression table's columns, such as gene,-,level, if it has no header
    """
    if (column or columns) and not expression:
        raise UserError("--column and --columns describe the table given with --expression")
    behind = _samples_behind(store, store.named("run", run))
    own = [each for each in behind if sample and key(each) == key(sample)]  # a count table's are known only to it
    linked = Run(store, run, None if own else sample)
    annotations = store.annotations(linked.sample, "gene", "tss", "assayed", "blacklist")
    samples = own or ([linked.sample] if sample else behind)
    sources = find_sources(store, samples)
    listed = None if housekeeping else store.find("housekeeping")
    inputs = [linked.manifest, *annotations, *(source.manifest for source in sources), *filter(None, [listed])]
    files = {"expression": expression, "housekeeping": housekeeping, "loops": loops, "model": model or SHIPPED}
    for option, file in files.items():
        if file and not file.is_file():
            raise UserError(f"--{option}: {file} is not a file; check the path")
    asked = files | {"samples": samples, "column": column, "columns": list(columns)}
    dataset = f"links/{linked.name}"
    with unless_done(), drafting(store, dataset, "links", replace=True, inputs=inputs, parameters=asked) as draft:
        levels = read_levels(expression, column, columns, samples) if expression else None
        stored = store.read("housekeeping", listed) if listed else None
        names = read_gene_list(housekeeping) if housekeeping else stored
        genes = described_genes(target_genes(linked.scope), levels, names, expression, housekeeping)
        anchors = placed_loops(store, loops) if loops else NO_LOOPS
        evidence = _evidence(linked, sources, genes, expression, loops)
        draft.manifest.details = asdict(_write(draft, linked, evidence, genes, anchors, model))
    details = parse(LinkDetails, store.require(dataset).details)
    return {"run": linked.name, **asdict(details)}


def _samples_behind(store: Store, run: Manifest) -> list[str]:
    """The run's sample, or the several of a consensus or a count table."""
    found = {run.sample} if run.sample else set(store.scan("counts", run).select("sample").unique().collect()["sample"])
    for source in filter(None, map(store.find, run.inputs if not found else ())):
        if source.kind in ("run", "differential"):
            found |= set(_samples_behind(store, source))
    return sorted(found)


def described_genes(
    genes: pl.DataFrame,
    levels: pl.DataFrame | None,
    names: pl.DataFrame | None,
    expression: Path | None,
    housekeeping: Path | None,
) -> pl.DataFrame:
    """The genes, with `level` (per million, or NULL) and `housekeeping`."""
    symbol = pl.col("gene").str.to_uppercase()
    level = pl.lit(None, pl.Float64)
    if levels is not None:
        found = matched(levels, genes, expression).group_by("gene").agg(pl.col("level").sum())
        per_million = found["level"] / max(1, float(found["level"].sum()) / MILLION)
        level = symbol.replace_strict(found["gene"], per_million, default=None)
    listed = [] if names is None else matched(names, genes, housekeeping)["gene"].to_list()
    return genes.with_columns(level=level, housekeeping=symbol.is_in(pl.Series(listed, dtype=pl.String).implode()))


def placed_loops(store: Store, file: Path) -> pl.DataFrame:
    placer = Placer(store)
    loops = pl.concat(placer.place(read_loops(file)))
    placer.report(str(file))
    return loops.select(NO_LOOPS.columns)


def _evidence(
    run: Run, sources: list[Source], genes: pl.DataFrame, expression: Path | None, loops: Path | None
) -> Evidence:
    evidence = gather(run.scope, sources, run.calls, genes)
    if count := genes.filter("housekeeping")["gene"].n_unique():
        evidence.inputs.add("housekeeping")
        evidence.used.append(f"{count:,} housekeeping genes")
    if expression:
        evidence.used.append(f"the expression of {genes.drop_nulls('level')['gene'].n_unique():,} genes")
    if loops:
        evidence.inputs.add("loops")
        evidence.used.append("loops")
    if "calls" in evidence.inputs and "H3K4me3" not in evidence.inputs and not expression:
        note("nothing shows which genes are active, so all count as active; add --expression, or H3K27ac or ATAC data")
    return evidence


def _write(
    draft: Draft, run: Run, evidence: Evidence, genes: pl.DataFrame, loops: pl.DataFrame, model: Path | None
) -> LinkDetails:
    calls = run.scope.genome.sort(run.calls.unique(["chrom", "start", "end", "summit"], maintain_order=True))
    called = calls["chrom"].cast(pl.String).unique(maintain_order=True)
    if unmeasured := [chrom for chrom in called if chrom not in evidence.chroms]:
        note(f"leaving out the calls on {listing(unmeasured)}, where activity was not measured")
    measured = on_chroms(genes, evidence.chroms)
    if not (chroms := called.filter(called.is_in(measured["chrom"].implode())).to_list()):
        raise UserError(f"the store has no genes on {listing(called)}, where the calls are; check its gene annotation")
    fits = fits_by_chrom(model or SHIPPED, evidence.inputs, chroms)
    with_expression = genes["level"].is_not_null().any()
    cutoff = sum(fit.cutoff_with_expression if with_expression else fit.cutoff for fit in fits.values()) / len(fits)
    sites = Sites.measure(run.scope, evidence, on_chroms(calls, evidence.chroms), measured)
    draft.constants["run"] = run.name
    linked = []
    for part, batch in enumerate(track(_in_batches(chroms, sites.elements), "Linking")):
        draft.write("links", scored := _scored(sites, batch, loops, fits, cutoff), part)
        linked.append(scored.filter("linked")["gene"])
    candidates = run.scope.session.step(
        "link_candidates", genes_table=on_chroms(sites.genes, set(chroms)), sites_table=sites.all
    )
    draft.write("link_genes", candidates)
    return LinkDetails(
        used=evidence.used,
        model=model.name if model else "shipped (CRISPR screens in K562)",
        cutoff=cutoff,
        elements=sites.elements.height,
        pairs=draft.row_count("links"),
        links=sum(map(len, linked)),
        genes_linked=pl.concat(linked).n_unique(),
        silent_genes=candidates.filter(~pl.col("active")).height,
    )


def _in_batches(chroms: list[str], elements: pl.DataFrame) -> list[set[str]]:
    """Whole chromosomes, a few at a time: each query takes time to plan, and each element's pairs take memory."""
    counts = dict(elements["chrom"].value_counts().iter_rows())
    before = accumulate((counts[chrom] for chrom in chroms), initial=0)
    batches = groupby(zip(chroms, before, strict=False), lambda each: each[1] // ELEMENTS_AT_ONCE)
    return [{chrom for chrom, _ in batch} for _, batch in batches]


def _scored(sites: Sites, chroms: set[str], loops: pl.DataFrame, fits: dict[str, Fit], cutoff: float) -> pl.DataFrame:
    genes = on_chroms(sites.genes, chroms)
    totals = sites.scope.session.step(
        "abc_totals", genes_table=genes.select("site", "chrom", "tss"), sites_table=on_chroms(sites.all, chroms)
    )
    genes = genes.join(totals, on="site").select("gene", "tss", "strand", "coding", "abc_total", gene_site="site")
    elements = sites.elements.select("chrom", "start", "end", "summit", element_site="site")
    features = sites.pairs(chroms, loops)
    kept = ("element_site", "gene_site", "offset", "activity", "contact", "active")
    pairs = pl.concat(
        features.filter(chrom=chrom).select(*kept, probability=fits[chrom].probability()) for chrom in chroms
    )
    return (
        pairs.lazy()
        .join(genes.lazy(), on="gene_site")
        .with_columns(abc=pl.col("activity") * pl.col("contact") / pl.col("abc_total"))
        .filter((pl.col("probability") >= LEAST_PROBABILITY) | (pl.col("abc") >= LEAST_ABC))
        # A factor no greater than the cut-off keeps a silent gene's score under it.
        .with_columns(score=pl.col("probability") * pl.when("active").then(1).otherwise(min(SILENT_FACTOR, cutoff)))
        # SQL's sums differ in their last digits with the order of the rows, and a repeat must give the same table.
        .with_columns(pl.col("activity", "abc", "score").round_sig_figs(7))
        .sort("element_site", "score", "gene_site", descending=[False, True, False])
        .unique(["element_site", "gene"], keep="first", maintain_order=True)  # a gene may have several TSSs
        .join(elements.lazy(), on="element_site", maintain_order="left")
        .select(
            *("chrom", "start", "end", "summit", "gene", "tss", "strand", "coding"),
            *("activity", "abc", "score", "active"),
            distance=pl.col("offset") * pl.when(pl.col("strand") == "-").then(-1).otherwise(1),
            linked=pl.col("active") & (pl.col("score") >= cutoff),
        )
        .collect()
    )
