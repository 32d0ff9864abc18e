"""Validation and comparison on real data, against counts made without enhdb."""

from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from helpers import DATA, hg19, load_cell, needs_data, one, read, rows, write, yardstick
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

from enhdb.errors import UserError

pytestmark = needs_data
MATCHED = DATA / "peers/matchedfilter.GM12878.bed.gz"


class Brute:
    """Every question is a comparison with each interval of the chromosome."""

    def __init__(self, *tables):
        by_chrom = defaultdict(list)
        for row in (row for table in tables for row in table):
            by_chrom[row[0]].append((int(row[1]), int(row[2])))
        self.spans = defaultdict(
            lambda: np.zeros((2, 0)), {chrom: np.array(spans).T for chrom, spans in by_chrom.items()}
        )
        self.chroms = set(by_chrom)

    def __call__(self, chrom, start, end):
        starts, ends = self.spans[chrom]
        return bool(((starts < end) & (ends > start)).any())


def reference(name):
    return read(DATA / f"reference/{name}.bed.gz")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("validation")
    db = hg19(
        folder,
        tss="tss.bed.gz",
        blacklist="blacklist.bed.gz",
        fantom="fantom5.bed.gz",
        exon="exons.bed.gz",
        vista="vista.fa.gz",
    )
    load_cell(db, "GM12878")
    # Real intervals stand in for the kinds that the data has none of.
    for kind, file in (
        ("conserved", "reference/cpg-islands"),
        ("super_enhancer", "peers/dbsuper.IMR90"),
        ("tfbs_cluster", "peers/matchedfilter.H1"),
    ):
        db.ingest_annotation(DATA / f"{file}.bed.gz", kind=kind)
    db.ingest_predictions(MATCHED, sample="GM12878", name="mf")
    db.ingest_predictions(DATA / "peers/chromhmm.GM12878.segments.bed.gz", sample="GM12878", name="hmm", states="8")
    db.validate("mf")
    return db


@pytest.fixture(scope="module")
def summary(real):
    summary = rows(real, "SELECT measure, evidence, hits, total FROM validation_summary WHERE run = 'mf'")
    return {(measure, evidence): counts for measure, evidence, *counts in summary}


@pytest.fixture(scope="module")
def calls():
    return [(row[0], int(row[1]), int(row[2]), (int(row[1]) + int(row[2])) // 2) for row in read(MATCHED)]


@pytest.fixture(scope="module")
def peaks():
    return {file.name.split(".")[0]: read(file) for file in (DATA / "peaks/GM12878").iterdir()}


def counted(hits):
    hits = list(hits)
    return [sum(hits), len(hits)]


def test_support_counts_only_the_chromosomes_that_a_set_covers(summary, calls, peaks):
    sets = {name: Brute(table) for name, table in peaks.items()} | {
        "open or p300": Brute(peaks["DHS"], peaks["p300"]),
        "any peak set": Brute(*peaks.values()),
    }
    for name, hit in sets.items():
        for measure, reach in (("support", 500), ("within 2.5 kb", 2500)):
            assert summary[measure, name] == counted(
                hit(chrom, at - reach, at + reach) for chrom, _, _, at in calls if chrom in hit.chroms
            )
    assert summary["support", "p300"][1] < summary["support", "DHS"][1]


def test_status_category_and_tss_distance(real, summary, calls, peaks):
    tss = Brute(reference("tss"))
    roles = {"p300": ["p300"], "dhs": ["DHS"], "tf": ["BATF", "PU1"]}
    markers = {
        role: Brute([r for name in names for r in peaks[name] if not tss(r[0], int(r[1]) - 1000, int(r[2]) + 1000)])
        for role, names in roles.items()
    }
    categories = {
        "p300": "p300+/-DHS",
        "p300 dhs": "p300+/-DHS",
        "dhs": "DHS only",
        "dhs tf": "TF+DHS",
        "tf": "TF only",
        "p300 tf": "TF+p300",
        "p300 dhs tf": "p300+DHS+TF",
    }
    expected = Counter()
    for chrom, _, _, at in calls:
        near = " ".join(role for role, hit in markers.items() if hit(chrom, at - 2000, at + 2000))
        status = "validated" if near else "misclassified" if tss(chrom, at - 3500, at + 3500) else "unknown"
        expected[chrom, at, status, categories.get(near), np.abs(tss.spans[chrom][0] - at).min()] += 1
    assert (
        Counter(rows(real, "SELECT chrom, summit, status, category, tss_distance FROM validation WHERE run = 'mf'"))
        == expected
    )
    assert summary["status", "validated"] == counted(key[2] == "validated" for key in expected.elements())
    assert summary["category", "TF+DHS"] == counted(key[3] == "TF+DHS" for key in expected.elements())
    assert summary["distance to TSS", "2.5-10 kb"] == counted(2500 < key[4] <= 10_000 for key in expected.elements())


def test_annotation_counts(summary, calls):
    fantom, conserved, exons = (Brute(reference(name)) for name in ("fantom5", "cpg-islands", "exons"))
    supers, clusters = read(DATA / "peers/dbsuper.IMR90.bed.gz"), Brute(read(DATA / "peers/matchedfilter.H1.bed.gz"))
    assert summary["FANTOM5", "fantom"] == counted(fantom(*call[:3]) for call in calls if call[0] in fantom.chroms)
    assert summary["conserved", "conserved"] == counted(conserved(chrom, at, at + 1) for chrom, _, _, at in calls)
    assert summary["conserved", "among summits outside exons"] == counted(
        conserved(chrom, at, at + 1) for chrom, _, _, at in calls if not exons(chrom, at, at + 1)
    )
    assert summary["TFBS cluster", "tfbs_cluster"] == counted(
        clusters(chrom, at - 500, at + 500) for chrom, _, _, at in calls if chrom in clusters.chroms
    )
    inside, called = Brute(supers), Brute(calls)
    assert summary["in super-enhancer", "super_enhancer"] == counted(inside(*call[:3]) for call in calls)
    assert summary["super-enhancers hit", "super_enhancer"][0] == sum(
        called(r[0], int(r[1]), int(r[2])) for r in supers
    )


def test_recovery(summary, calls, peaks):
    tss, blacklist, summits = (
        Brute(reference("tss")),
        Brute(reference("blacklist")),
        Brute([(chrom, at, at + 1) for chrom, _, _, at in calls]),
    )
    sites = {(r[0], int(r[1]) + int(r[9])) for r in peaks["p300"] if r[0] in summits.chroms}
    distal = [
        (chrom, at) for chrom, at in sites if not tss(chrom, at - 2500, at + 2501) and not blacklist(chrom, at, at + 1)
    ]
    assert summary["recovery", "p300"] == counted(summits(chrom, at - 2500, at + 2501) for chrom, at in distal)


def test_the_z_test_and_the_curve(real):
    query = """SELECT hits, total, random_hits, random_total, z FROM validation_summary
        WHERE run = 'mf' AND evidence = 'open or p300' AND measure = 'support'"""
    ((hits, total, random_hits, random_total, z),) = rows(real, query)
    assert z**2 == pytest.approx(
        chi2_contingency([[hits, total - hits], [random_hits, random_total - random_hits]], correction=False).statistic
    )
    assert rows(
        real, "SELECT calls, supported, random_supported FROM validation_curve WHERE run = 'mf' ORDER BY 1 DESC LIMIT 1"
    ) == [(total, hits, random_hits)]


def test_auroc_on_tested_elements(real, tmp_path):
    starr = [row for row in read(DATA / "peaks/HeLa-S3/STARR.tsv.gz") if row[0] == "chr20"]
    scored = [(*row[:3], ".", row[6]) for row in read(DATA / "peaks/HeLa-S3/DHS.narrowPeak.gz") if row[0] == "chr20"]
    real.ingest_annotation(DATA / "peaks/HeLa-S3/STARR.tsv.gz", kind="reporter", sample="HeLa")
    real.ingest_predictions(write(tmp_path / "a.bed", scored), sample="HeLa", name="dhs")
    result = real.validate("dhs")
    blacklist, (starts, ends, scores) = (
        Brute(reference("blacklist")),
        np.array([(row[1], row[2], row[4]) for row in scored], float).T,
    )
    tested = [(int(r[1]), r[4] == "activating") for r in starr if not blacklist(r[0], int(r[1]), int(r[2]))]
    best = [scores[(starts < at + 501) & (ends > at - 500)].max(initial=-1) for at, _ in tested]
    assert result.filter(measure="AUROC", evidence="reporter")["rate"].item() == pytest.approx(
        roc_auc_score([label for _, label in tested], best)
    )
    missing = result.filter(measure="support")
    assert missing["rate"].item() is None and missing["note"].item().startswith("missing")


def test_compare_agrees_with_the_yardstick(real):
    table = real.compare("hmm", "mf", top=1500)
    for run, supported, on_p300 in table.select("run", "supported", "on_p300").rows():
        held_out = f"run = '{run}' AND chrom IN ('chr2', 'chr11', 'chr20')"
        calls = rows(real, f"SELECT chrom, summit, score FROM predictions WHERE {held_out}")
        theirs = yardstick().score(calls, DATA / "peaks/GM12878", 1500)
        assert (supported, on_p300) == pytest.approx((theirs["supported"], theirs["p300"]), abs=1e-4)
    assert (table["shared"] + table["unique"] == 1500).all()
    assert (
        one(real, "SELECT shared FROM run_overlaps WHERE run = 'mf' AND other_run = 'hmm'")
        == table.filter(pl.col("run") == "mf")["shared"].item()
    )


def test_a_segmentation_needs_its_states_named(real):
    with pytest.raises(UserError, match=r"--states, from E1, E10"):
        real.ingest_predictions(DATA / "peers/chromhmm.GM12878.segments.bed.gz", sample="GM12878", name="all")


def test_a_b_cell_s_enhancers_are_near_immune_genes(real):
    real.ingest_annotation(DATA / "reference/genes.bed.gz", kind="gene")
    result = real.genes("mf", gene_sets=DATA / "reference/go-bp.gmt.gz").row(0, named=True)
    assert result["gene_sets_significant_for_random_loci"] == 0
    immune = ("immune", "lymphocyte", "leukocyte", "B cell", "T cell", "antigen")
    assert sum(any(word in term for word in immune) for term in result["gene_sets_top"]) >= 3
