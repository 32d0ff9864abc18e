"""The shipped models, on simulated samples with planted enhancers and on one real sample that they never saw."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from helpers import DATA, hg19, needs_data, rows, write, write_bigwig, yardstick

import enhdb
from enhdb.errors import UserError
from enhdb.models import gapped_kmers
from enhdb.models.blocks import blocks_of
from enhdb.models.method import method_of
from enhdb.models.pretrained import marks
from enhdb.models.pretrained.method import SHIPPED
from enhdb.models.saved import Model
from enhdb.store.sequence import Sequence
from enhdb.store.store import Store

LENGTH, STEP = 1_500_000, 50
SIZES = {"chr1": LENGTH, "chr2": LENGTH}
ENHANCERS = np.arange(30_050, LENGTH, 100_000)
PROMOTERS = np.arange(80_000, LENGTH, 100_000)
PMD = (600_000, 1_200_000)
HEIGHTS = {"H3K27ac": (25, 40), "H3K4me1": (12, 2), "H3K4me3": (3, 50)}  # at enhancers, and at promoters


def store(folder, bin_size=100):
    db = enhdb.init(folder / "store", write(folder / "genome.sizes", SIZES.items()), bin_size=bin_size)
    starts = [(chrom, at, at + 1) for chrom in SIZES for at in PROMOTERS]
    db.ingest_annotation(write(folder / "tss.bed", starts), kind="tss")
    return db


def simulated(mark, seed=0):
    """Poisson reads on the nucleosomes that flank each site."""
    places, rate = np.arange(0, LENGTH, STEP) + STEP / 2, 1.0
    for sites, height, width in zip((ENHANCERS, PROMOTERS), HEIGHTS[mark], (250, 700), strict=True):
        rate = rate + height * np.exp(-0.5 * ((np.abs(places - sites[:, None]) - 280) / width) ** 2).sum(axis=0)
    return np.random.default_rng(seed).poisson(rate).astype(float)


def load(db, sample, mark, values, chroms=("chr1",)):
    records = [(chrom, at * STEP, (at + 1) * STEP, value) for chrom in chroms for at, value in enumerate(values)]
    db.ingest_signal(write_bigwig(db.path.parent / f"{sample}.{mark}.bw", records, SIZES), sample=sample, mark=mark)


def predict(db, sample, **options):
    summary = db.predict("pretrained", sample=sample, name=sample, replace=True, workers=1, **options)
    found = rows(db, f"SELECT summit FROM predictions WHERE run = '{sample}' ORDER BY chrom, summit")
    return summary.row(0, named=True), np.array(found).ravel()


def test_the_default_calls_are_the_planted_enhancers_whatever_the_units(tmp_path):
    db, values = store(tmp_path), simulated("H3K27ac")
    load(db, "reads", "H3K27ac", values)
    load(db, "z", "H3K27ac", (values - values.mean()) / values.std())
    summary, summits = predict(db, "reads")
    assert len(summits) == len(ENHANCERS) and np.abs(summits - ENHANCERS).max() <= 200
    assert summary["expected_precision"] is None
    assert predict(db, "z")[1].tolist() == summits.tolist()
    scores = dict(rows(db, "SELECT centre, score FROM scores WHERE run = 'reads'"))
    load(db, "log", "H3K27ac", np.log2((values.reshape(-1, 2).mean(axis=1).repeat(2) + 1) / 3))
    predict(db, "log")
    logged = dict(rows(db, "SELECT summit, score FROM predictions WHERE run = 'log'"))
    assert logged == pytest.approx({at: scores[at] for at in summits}, abs=0.01)
    assert all(scores[at - 100] < scores[at] > scores[at + 100] for at in summits)


@pytest.mark.parametrize("bin_size", [30, 250])
def test_any_bin_size_serves(tmp_path, bin_size):
    db = store(tmp_path, bin_size)
    load(db, "a", "H3K27ac", simulated("H3K27ac"), chroms=SIZES)
    assert np.abs(predict(db, "a", top=2 * len(ENHANCERS))[1] - np.tile(ENHANCERS, 2)).max() <= 250


def test_the_marks_choose_the_network_however_they_are_spelt(tmp_path):
    db = store(tmp_path)
    load(db, "a", "h3k4me3", simulated("H3K4me3"))
    with pytest.raises(UserError, match="no shipped model suits"):
        predict(db, "a")
    for typed, mark, variant in (
        ("H3K4Me1", "H3K4me1", "H3K4me1 + H3K4me3"),
        ("K27ac", "H3K27ac", "H3K27ac + H3K4me1 + H3K4me3"),
    ):
        load(db, "a", typed, simulated(mark, seed=len(typed)))
        summary, summits = predict(db, "a", top=len(ENHANCERS))
        assert summary["variant"] == variant and np.abs(summits - ENHANCERS).max() <= 400


def test_a_mark_on_few_chromosomes_does_not_cost_the_others_their_calls(tmp_path):
    db = store(tmp_path)
    load(db, "a", "H3K27ac", simulated("H3K27ac"), chroms=SIZES)
    load(db, "a", "H3K4me1", simulated("H3K4me1"))
    summary, summits = predict(db, "a")
    assert summary["variant"] == "H3K27ac" and len(summits) == 2 * len(ENHANCERS)


def random_bases(length, seed=0):
    return np.random.default_rng(seed).choice(list("ACGT"), length, p=[0.3, 0.2, 0.2, 0.3])


def with_sequence(db, bases):
    db.ingest_sequence(write(db.path.parent / "genome.fa", f">chr1\n{''.join(bases)}\n"))
    return Sequence(Store(db.path))


def test_the_sequence_draws_the_summit_to_binding_sites(tmp_path):
    db, bases, sites = store(tmp_path), random_bases(LENGTH), ENHANCERS + np.resize([-300, 300], len(ENHANCERS))
    motifs = list("ATGACTCATC" + "AAAGAGGAAGTG" + "ATTGCACAAT" + "TGTGGTTT" + "CAGATAAG" + "ATGAGTCATC")
    for site in sites:
        bases[site - 29 : site + 29] = motifs
    load(db, "a", "H3K27ac", simulated("H3K27ac"))
    assert np.median(np.abs(predict(db, "a", top=len(sites))[1] - sites)) >= 200
    with_sequence(db, bases)
    assert np.abs(predict(db, "a", top=len(sites))[1] - sites).max() <= 100


@pytest.mark.parametrize("counts", [True, False])
def test_a_methylome_gives_its_low_regions_and_nothing_in_a_pmd(tmp_path, counts):
    db, random = store(tmp_path), np.random.default_rng(0)
    places = np.unique(random.integers(0, LENGTH // 2, LENGTH // 70)) * 2
    in_pmd = (places >= PMD[0]) & (places < PMD[1])
    levels = np.where(in_pmd, random.beta(2, 2, len(places)), random.beta(14, 1.2, len(places)))
    levels[np.abs(places - ENHANCERS[:, None]).min(axis=0) < 300] = 0.1
    reads = random.binomial(25, levels)
    if counts:
        file = write(
            tmp_path / "a.cov",
            [("chr1", at + 1, at + 1, 4 * n, n, 25 - n) for at, n in zip(places, reads, strict=True)],
        )
    else:
        file = write(
            tmp_path / "a.bedGraph", [("chr1", at, at + 2, n / 25) for at, n in zip(places, reads, strict=True)]
        )
    db.ingest_methylation(file, sample="a", pooled=True)
    outside = ENHANCERS[(PMD[0] > ENHANCERS) | (PMD[1] <= ENHANCERS)]
    summary, summits = predict(db, "a")
    assert summary["variant"] == "methylation"
    assert len(summits) == len(outside) and np.abs(summits - outside).max() <= 300


def test_gapped_kmer_weights_are_those_of_the_kernel_written_out(tmp_path):
    bases = random_bases(LENGTH)
    sequence = with_sequence(store(tmp_path), bases)
    positive, negative = (pl.DataFrame({"chrom": ["chr1"], "summit": [at]}) for at in (1000, 5000))
    table = gapped_kmers.fit(sequence, positive, negative)
    codes, subsets = np.searchsorted(list("ACGT"), bases[:6000]), np.array(list(combinations(range(10), 6)))
    kmers = np.lib.stride_tricks.sliding_window_view(codes, 10)
    taper = np.exp(-0.5 * (np.arange(-130, 130) / 76) ** 2)

    def likeness(kmer, summit):
        site = kmers[summit - 135 : summit + 125]
        return sum(taper @ (strand == kmer)[:, subsets].all(axis=2).sum(axis=1) for strand in (site, 3 - site[:, ::-1]))

    probes = np.vstack([kmers[950:1050:5], kmers[4950:5050:5], kmers[3000:3020]])
    expected = [likeness(kmer, 1000) - likeness(kmer, 5000) for kmer in probes]
    assert np.corrcoef(expected, table[probes @ 4 ** np.arange(10)[::-1]])[0, 1] > 0.99  # 8-bit weights

    (block,) = blocks_of(sequence.genome, pl.DataFrame({"chrom": ["chr1"], "start": [0], "end": [6000]}), 100, 0)
    weights = table[kmers @ 4 ** np.arange(10)[::-1]] * gapped_kmers.WEIGHT_STEP
    assert gapped_kmers.track(sequence, block, table)[1:55] == pytest.approx(weights[95:5495].reshape(-1, 100).mean(1))


def test_the_shipped_files_are_small_and_say_how_they_did_on_left_out_sources():
    assert sum(file.stat().st_size for file in SHIPPED.glob("*.*")) < 4e6
    variants = method_of(Model.read(SHIPPED)).variants
    assert len(variants) == 7 and all(len(each.left_out_support) >= 3 for each in variants)


@pytest.mark.parametrize("array", ["kmer_weights", "H3K27ac.hidden", "openness.limits"])
def test_arrays_of_the_wrong_shape_are_refused(array):
    model = Model.read(SHIPPED)
    with pytest.raises(UserError, match="damaged"):
        method_of(replace(model, arrays=model.arrays | {array: model.arrays[array][:-1]}))


@needs_data
def test_an_unseen_labs_calls_are_on_fantom5_enhancers_as_often_as_cruprs(tmp_path):
    db = hg19(tmp_path, tss="tss.bed.gz", blacklist="blacklist.bed.gz")
    for mark in HEIGHTS:
        db.ingest_signal(DATA / f"tracks/MOLM13/{mark}.bedGraph.gz", sample="MOLM13", mark=mark)
    predict(db, "MOLM13", top=600)
    (tmp_path / "DHS.bed.gz").symlink_to(DATA / "reference/fantom5.bed.gz")
    ours, judge = rows(db, "SELECT chrom, summit, score FROM predictions"), yardstick()
    peer = judge.rows(DATA / "peers/crupr.MOLM13.bed.gz")
    theirs = [(chrom, (int(start) + int(end)) // 2, float(score)) for chrom, start, end, _, score in peer]
    assert judge.score(ours, tmp_path, 400)["supported"] >= judge.score(theirs, tmp_path, 400)["supported"]


def test_a_window_is_compared_with_the_highest_peak_in_each_neighbourhood():
    values, windows = np.random.default_rng(0).gamma(0.1, 1, 3000).astype(np.float32), np.arange(3000)
    track = marks.MarkTrack.fit(values, windows)
    profile = track.profile(windows)
    peaks, first = profile.smoothed[marks.PEAK], 2 * len(marks.SIGMAS) - 1
    for row, reach in zip(profile.features(windows)[first::2], marks.NEIGHBOURHOODS, strict=False):
        highest = np.array([peaks[max(at - reach, 0) : at + reach + 1].max() for at in windows])
        assert row.tolist() == track.percentiles[marks.PEAK](highest).tolist()
