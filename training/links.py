"""Fit the enhancer-gene model to the CRISPR screens in K562.

    python training/links.py OUT.npz [--leave-out chr1,chr2] [--each-left-out]

`enhdb links --model OUT.npz` uses the result. With --each-left-out, the file holds a model for each chromosome that
did not learn from it, and `links` scores each chromosome with its own.
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import enhdb
from enhdb.analysis.runs import Run
from enhdb.formats.gene_lists import read_gene_list, read_levels
from enhdb.links.features import FEATURES, Sites, feature_names, is_active, target_genes
from enhdb.links.inputs import MARKS, Evidence, find_sources, gather
from enhdb.links.link import described_genes, placed_loops
from enhdb.links.model import TERMS, Fit, write_fits
from enhdb.store.store import Store

DATA = Path(__file__).resolve().parents[2] / "shared/data"
CELL = "K562"
SLACK_BP = 250  # between a tested element and the DHS peak that stands for it
RIDGE_PENALTY = 15
RECALL = 0.7
ACTIVITIES = (
    ("open", "acetylation"),
    ("open", "acetylation track"),
    ("open",),
    ("acetylation",),
    ("acetylation track",),
    ("calls",),
)


@dataclass
class Examples:
    """The tested pairs, with each DHS peak that overlaps one, measured with one kind of activity."""

    rows: pl.DataFrame  # `pair` numbers the tested pair, and `stands_for` marks its most active peak
    features: np.ndarray  # in the order of FEATURES
    genes: pl.DataFrame
    real_chroms: pl.Series  # of every regulated pair, with a peak or without


def cell_store(path: Path, cell: str, *, marks: bool = True, peaks: bool = True) -> Path:
    """A store of the genes and one cell's files, in which its DHS peaks are the run `dhs`."""
    db = enhdb.init(path, DATA / "reference/hg19.chrom.sizes", bin_size=200)
    db.ingest_annotation(DATA / "reference/genes.bed.gz", kind="gene")
    db.ingest_predictions(DATA / f"peaks/{cell}/DHS.narrowPeak.gz", sample=cell, name="dhs")
    for file in ("DHS.narrowPeak.gz", "H3K27ac.broadPeak.gz") if peaks else ():
        db.ingest_peaks(DATA / "peaks" / cell / file, sample=cell, target=file.split(".")[0])
    for mark in MARKS if marks else ():
        db.ingest_signal(DATA / f"genome-wide/{cell}/{mark}.bedGraph.gz", sample=cell, mark=mark)
    return path


def examples(store: Store, activity: Sequence[str]) -> Examples:
    run = Run(store, "dhs")
    scope, session = run.scope, run.scope.session
    levels = read_levels(DATA / "links/K562.tpm.tsv.gz")
    names = read_gene_list(DATA / "links/housekeeping-genes.txt.gz")
    genes = described_genes(target_genes(scope), levels, names, None, None)
    sites = Sites.measure(scope, _evidence(run, genes, activity), run.calls, genes)
    tested = pl.read_csv(DATA / "links/K562.crispr.tsv.gz", separator="\t", null_values="NA").with_row_index("pair")
    near = session.sql(
        "SELECT pair, chrom, gene, regulated, site_b AS element_site FROM overlap('tested', 'elements')",
        tested=tested.with_columns(pl.col("start") - SLACK_BP, pl.col("end") + SLACK_BP),
        elements=sites.elements,
    )
    near = near.join(sites.genes.select("chrom", "gene", gene_site="site"), ["chrom", "gene"])
    sites.elements = sites.elements.join(near, left_on="site", right_on="element_site", how="semi")
    loops = placed_loops(store, DATA / "links/K562.loops.bedpe.gz")
    rows = near.join(sites.pairs(set(near["chrom"]), loops), ["chrom", "element_site", "gene_site"])
    rows = rows.sort("pair", "activity", "element_site", descending=[False, True, False])
    features = rows.select(**{name: value for name, (value, _) in FEATURES.items()}).to_numpy()
    rows = rows.select("pair", "chrom", "regulated", "gene_site", stands_for=pl.col("pair").is_first_distinct())
    return Examples(rows, features, sites.genes, tested.filter(regulated=1)["chrom"])


def _evidence(run: Run, genes: pl.DataFrame, activity: Sequence[str]) -> Evidence:
    """Every mark, and activity from the named sources alone."""
    sources = find_sources(run.store, [CELL])
    wanted = {("open", "peaks"): "open", ("H3K27ac", "peaks"): "acetylation", ("H3K27ac", "track"): "acetylation track"}
    chosen = [each for each in sources if wanted.get((each.assay, each.form)) in activity]
    evidence = gather(run.scope, chosen, run.calls, genes)
    assert evidence.inputs - set(MARKS) == set(activity)
    marks = gather(run.scope, [each for each in sources if each.form == "track"], run.calls, genes)
    evidence.peaks += [peaks for peaks in marks.peaks if peaks["input"][0] in set(MARKS) - evidence.inputs]
    return evidence


def input_sets(activity: Sequence[str]) -> Iterator[set[str]]:
    """Every set of inputs that `links` can meet with this kind of activity."""
    optional = [*MARKS, "housekeeping", "loops"]
    for count in range(len(optional) + 1):
        for extras in combinations(optional, count):
            if "acetylation track" not in activity or "H3K27ac" in extras:
                yield {*activity, *extras}


def fit(examples: Examples, inputs: set[str], left_out: Sequence[str]) -> Fit:
    """Ridge logistic regression on standardised features, with the scaling folded into the weights."""
    kept = ~examples.rows["chrom"].is_in(list(left_out)).to_numpy()
    columns = [list(FEATURES).index(name) for name in feature_names(inputs)]
    rows, features = examples.rows.filter(kept), examples.features[kept][:, columns]
    taught = rows["stands_for"].to_numpy()
    mean, spread = features[taught].mean(axis=0), features[taught].std(axis=0) + 1e-9
    regression = LogisticRegression(C=1 / RIDGE_PENALTY, solver="newton-cholesky")
    regression.fit((features[taught] - mean) / spread, rows["regulated"].filter(taught))
    slopes = regression.coef_[0] / spread
    weights = np.zeros(len(TERMS))
    weights[0], weights[np.add(columns, 1)] = regression.intercept_[0] - slopes @ mean, slopes
    real = rows.with_columns(score=expit(weights[0] + features @ slopes)).filter(regulated=1)
    needed = int(np.ceil(RECALL * (~examples.real_chroms.is_in(list(left_out))).sum()))
    no_expression = examples.genes.with_columns(level=pl.lit(None, pl.Float64))
    cutoffs = (_cutoff(real, genes.filter(is_active(inputs)), needed) for genes in (no_expression, examples.genes))
    return Fit(frozenset(inputs), tuple(left_out), weights, *cutoffs)


def _cutoff(real: pl.DataFrame, active: pl.DataFrame, needed: int) -> float:
    """The highest score that links so many of the real pairs. A silent gene's are never linked."""
    best = real.filter(pl.col("gene_site").is_in(active["site"].implode())).group_by("pair").agg(pl.max("score"))
    return float(best["score"].top_k(needed).to_numpy().min())


def rebuild(
    out: Path,
    leave_out: Sequence[str] = (),
    *,
    each_left_out: bool = False,
    only: Sequence[set[str]] = (),
    store: Path | None = None,
) -> None:
    """Write a model for every set of inputs, or `only` for some. `store` is one that `cell_store` has made."""
    fits = []
    with tempfile.TemporaryDirectory() as folder:
        opened = Store(store or cell_store(Path(folder) / "store", CELL))
        left_out = opened.genome.resolve(leave_out, "--leave-out")
        for activity in ACTIVITIES:
            if wanted := [inputs for inputs in input_sets(activity) if inputs in only or not only]:
                measured = examples(opened, activity)
                each = sorted(set(measured.rows["chrom"]) - set(left_out)) if each_left_out else []
                folds = [left_out, *([*left_out, chrom] for chrom in each)]
                fits += [fit(measured, inputs, fold) for inputs, fold in product(wanted, folds)]
    write_fits(out, fits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--leave-out", type=lambda text: text.split(","), default=[], metavar="CHROMS")
    parser.add_argument("--each-left-out", action="store_true")
    args = parser.parse_args()
    rebuild(args.out, args.leave_out, each_left_out=args.each_left_out)


if __name__ == "__main__":
    main()
