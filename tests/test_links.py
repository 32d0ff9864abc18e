import importlib.util
import shutil

import numpy as np
import polars as pl
import pytest
from helpers import ROOT, needs_data, one, rows, write
from scipy.stats import rankdata

import enhdb
from enhdb.errors import UserError
from enhdb.links.features import FEATURES
from enhdb.links.model import SHIPPED, TERMS, Fit, read_fits, write_fits
from enhdb.store.connection import Session
from enhdb.store.store import Store

SIZES = {"chr1": 14_000_000, "chr2": 3_000_000}
SPAN = ["chrom", "start", "end"]


def simulated_peaks(rng, centres, half_widths):
    halves = rng.integers(*half_widths, len(centres))
    strengths = rng.integers(1, 40, len(centres))  # with ties
    return sorted(
        (chrom, int(at - half), int(at + half), ".", 0, ".", int(strength), -1, -1, -1)
        for (chrom, at), half, strength in zip(centres, halves, strengths, strict=True)
    )


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Simulated genes and peaks. Every third gene has a bare promoter."""
    folder, rng = tmp_path_factory.mktemp("links"), np.random.default_rng(0)

    def places(per_mb):
        slots = {chrom: rng.choice(size // 20_000 - 2, size * per_mb // 10**6, False) for chrom, size in SIZES.items()}
        return [(chrom, int(slot + 1) * 20_000) for chrom in SIZES for slot in slots[chrom]]

    starts = places(4)
    genes = [(chrom, at, f"G{n}", "+-"[n % 2]) for n, (chrom, at) in enumerate(starts)]
    distal = [(chrom, at + int(rng.integers(7000, 13_000))) for chrom, at in places(15)]
    on = [place for n, place in enumerate(starts) if n % 3]
    atac, k27 = simulated_peaks(rng, distal + on, (80, 700)), simulated_peaks(rng, distal[::2] + on, (500, 3000))
    gtf = [
        (chrom, "x", "gene", at + 1 - 900 * (strand == "-"), at + 1 + 900 * (strand == "+"), ".", strand, ".", names)
        for n, (chrom, at, gene, strand) in enumerate(genes)
        for names in [f'gene_id "ENSG{n:011}.3"; gene_name "{gene}"; gene_type "protein_coding";']
    ]
    db = enhdb.init(folder / "store", write(folder / "sizes", SIZES.items()))
    db.ingest_annotation(write(folder / "genes.gtf", gtf), kind="gene")
    db.ingest_predictions(write(folder / "atac.narrowPeak", atac), sample="s", name="r")
    write(folder / "k27.narrowPeak", k27)
    return {"folder": folder, "genes": genes, "atac": atac, "k27": k27}


@pytest.fixture
def bare(world, tmp_path):
    return enhdb.open(shutil.copytree(world["folder"] / "store", tmp_path / "copy"))


@pytest.fixture
def both(bare, world):
    bare.ingest_peaks(world["folder"] / "atac.narrowPeak", sample="s", target="ATAC")
    bare.ingest_peaks(world["folder"] / "k27.narrowPeak", sample="s", target="H3K27ac")
    return bare


def summary(db, run, **options):
    return db.links(run, **options).row(0, named=True)


def links_of(db, run="r"):
    return db.sql(f"SELECT * EXCLUDE (run) FROM links WHERE run = '{run}' ORDER BY chrom, summit, gene").pl()


def brute_force_abc(world, inputs):
    """The definition in docs/links.md, base by base."""
    tss = [(chrom, at) for chrom, at, *_ in world["genes"]]
    summits = [(chrom, (start + end) // 2) for chrom, start, end, *_ in world["atac"]]
    activity = np.ones(len(summits + tss))
    for name, reach in inputs.items():
        peaks = world[name]
        weights = ((rankdata([-peak[6] for peak in peaks]) - 0.5) / len(peaks) + 0.01) ** -0.6
        track = {chrom: np.zeros(size, np.float32) for chrom, size in SIZES.items()}
        for (chrom, start, end, *_), weight in zip(peaks, weights, strict=True):
            track[chrom][start:end] += weight
        mass = np.array([track[chrom][at - reach : at + reach].sum(dtype=float) for chrom, at in summits + tss])
        at_promoters = mass[len(summits) :]
        activity *= (mass / at_promoters[at_promoters > 0].mean() + 0.03) ** (1 / len(inputs))
    expected = {}
    for chrom, at, gene, _ in world["genes"]:
        shares = [
            value * (max(abs(place - at), 5000) + 1) ** -1.0242 if other == chrom and abs(place - at) <= 5e6 else 0
            for (other, place), value in zip(summits + tss, activity, strict=True)
        ]
        for (other, place), share in zip(summits, shares, strict=False):
            if other == chrom and abs(place - at) <= 2e6:
                expected[chrom, place, gene] = share / sum(shares)
    return expected


@pytest.mark.parametrize("inputs", [{"atac": 500, "k27": 2500}, {"atac": 500}])
def test_abc_equals_brute_force(bare, world, inputs):
    for name in inputs:
        target = {"atac": "ATAC", "k27": "H3K27ac"}[name]
        bare.ingest_peaks(world["folder"] / f"{name}.narrowPeak", sample="s", target=target)
    assert len(summary(bare, "r")["used"]) == len(inputs)
    expected = brute_force_abc(world, inputs)
    found = {tuple(row[:3]): row[3] for row in rows(bare, "SELECT chrom, summit, gene, abc FROM links")}
    assert {pair for pair, abc in expected.items() if abc >= 0.002} <= found.keys()
    assert found == pytest.approx({pair: expected[pair] for pair in found}, rel=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_what_lies_between_equals_brute_force(bare, seed):
    rng = np.random.default_rng(seed)
    summits, starts, middles = (rng.integers(1, 60, count) * 100_000 for count in (25, 20, 15))  # some coincide
    coding, activity = rng.random(20) < 0.7, starts / 1e6
    anchors = np.column_stack([rng.choice(summits, 8), rng.choice(starts, 8)]) + rng.integers(-15_000, 15_000, (8, 2))
    anchors.sort(axis=1)
    frames = {
        "elements_table": {"site": np.arange(25), "summit": summits},
        "genes_table": {"site": np.arange(25, 45), "tss": starts, "activity": activity, "coding": coding},
        "ctcf_table": {"start": middles - 50, "end": middles + 150, "presence": 1},
        "loops_table": dict(zip(["start", "other_start"], anchors.T, strict=True))
        | dict(zip(["end", "other_end"], anchors.T + 1, strict=True)),
    }
    tables = {name: pl.DataFrame({"chrom": "chr1", **columns}) for name, columns in frames.items()}
    pairs = Session(Store(bare.path)).step("link_pairs", **tables)
    assert pairs.height == (abs(summits[:, None] - starts) <= 2e6).sum()
    assert pairs["looped"].any()
    for pair in pairs.iter_rows(named=True):
        summit, tss = summits[pair["element_site"]], starts[pair["gene_site"] - 25]
        low, high = sorted((summit, tss))
        rivals = [at for at in {*starts[coding], tss} if abs(at - summit) <= 2e6]
        assert pair["genes_between"] == sum(low < at < high for at in rivals)
        assert pair["ctcf_between"] == 200 * sum(low < at + 50 < high for at in middles)
        assert pair["competition"] == pytest.approx(
            sum(at / 1e6 * (max(abs(at - summit), 5000) + 1) ** -1.0242 for at in rivals)
        )
        assert pair["looped"] == any(abs(one - low) <= 10_000 and abs(two - high) <= 10_000 for one, two in anchors)


def test_a_pair_scores_the_same_in_any_run_and_any_unit_of_signal(both, world, tmp_path):
    both.links("r")
    whole = links_of(both)
    both.ingest_predictions(write(tmp_path / "few.narrowPeak", world["atac"][::7]), sample="s", name="few")
    cubed = [(*peak[:6], peak[6] ** 3 / 7, *peak[7:]) for peak in world["k27"]]
    both.ingest_peaks(write(tmp_path / "cubed.narrowPeak", cubed), sample="s", target="H3K27ac", replace=True)
    both.links("few")
    few = links_of(both, "few").join(whole, on=[*SPAN, "gene"])
    assert few.height > 100
    assert few["score"].to_list() == pytest.approx(few["score_right"].to_list())
    assert np.corrcoef(few["abc"], few["abc_right"])[0, 1] > 0.98  # the other peaks still compete


def test_the_links_are_the_same_a_chromosome_at_a_time(both, monkeypatch):
    both.links("r")
    together = links_of(both)
    both.rm("links/r")
    monkeypatch.setattr("enhdb.links.link.ELEMENTS_AT_ONCE", 1)
    both.links("r")
    assert together["chrom"].n_unique() > 1
    assert links_of(both).equals(together)


def test_distance_is_negative_upstream(both):
    both.links("r")
    assert one(both, "SELECT bool_and(distance = (summit - tss) * if(strand = '+', 1, -1)) FROM links")
    assert one(both, "SELECT count(DISTINCT strand) FROM links") == 2


def test_silent_genes_stay_with_a_lower_score_and_are_not_linked(both, world, tmp_path):
    cutoff = summary(both, "r")["cutoff"]
    before = links_of(both)
    assert set(before.filter(~pl.col("active"))["gene"]) == {gene[2] for gene in world["genes"][::3]}
    assert (before["linked"] == (before["score"] >= cutoff)).all()
    assert not before.filter("linked", ~pl.col("active")).height
    best = before.sort("score")["gene"][-1]
    both.links("r", expression=write(tmp_path / "e.tsv", [("gene", "TPM"), (best, 0), ("G0", 30)]))
    after = links_of(both)
    assert after.select(*SPAN, "gene").equals(before.select(*SPAN, "gene"))
    change = after["score"] / before["score"]
    assert (change.filter(after["gene"] == best) < 0.5).all()
    assert (change.filter(after["gene"] == "G0") > 2).all()
    assert not after.filter(gene=best)["linked"].any()


def test_expression_tables_as_saved_give_one_result(both, world, tmp_path):
    levels = [(n, gene[2], 12.5 * (n % 4 > 0)) for n, gene in enumerate(world["genes"])]

    def table(header, row):
        return header + "".join(row.format(id=f"ENSG{n:011}", gene=gene, level=level) for n, gene, level in levels)

    files = [
        (table("", "{gene}\t{level}\n"), {}),
        (
            table("\ufeffMy RNA\r\n\r\nLength;Symbol;tpm\r\n", "900;{gene};{level}\r\n;;\r\n")
            .replace(".", ",")
            .lower(),
            {},
        ),
        (table("Name\tLength\tEffectiveLength\tTPM\tNumReads\n", "{id}.9\t900\t700\t{level}\t{level}\n"), {}),
        (table('"other_1","S_1","S_2"\n', '"{id}",5,{level},{level}\n'), {}),
        (table("gene_id,gene_name,a,b\n", "{id},old{gene},1,{level}\n"), {"column": "B"}),
        (table("", "7 {level} {gene}\n"), {"columns": ["-", "level", "gene"]}),
    ]
    for number, (text, options) in enumerate(files):
        both.links("r", expression=write(tmp_path / f"{number}.txt", text), **options)
        silent = {gene for (gene,) in rows(both, "SELECT gene FROM link_genes WHERE NOT active")}
        assert silent == {gene for _, gene, level in levels if not level}, text[:80]


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("expression", "gene\ta\tb\nG1\t1\t2\n", "--column"),
        ("expression", "G1\t2\nG2\t-1.5\n", "line 2.*not a TPM"),
        ("expression", "Actb\t2\n", "no gene matches"),
        ("housekeeping", "gene\tubiquitous\nG1\tTrue\nG2\tFalse\n", "keep only"),
        ("loops", "chr1\t1\t2\n", "not BEDPE"),
        ("model", "weights", "not a links model"),
    ],
)
def test_a_bad_file_is_refused_and_loses_nothing(both, tmp_path, option, text, message):
    pairs = summary(both, "r")["pairs"]
    with pytest.raises(UserError, match=message):
        both.links("r", **{option: write(tmp_path / "bad.txt", text)})
    assert one(both, "SELECT count(*) FROM links") == pairs


def test_housekeeping_genes_score_lower_and_loops_higher(both, tmp_path):
    both.ingest_housekeeping(write(tmp_path / "hk.csv", "Ensembl;RefSeq\nENSG00000000001.7;NM_1\n"))
    assert "1 housekeeping genes" in summary(both, "r")["used"]
    stored = links_of(both)
    both.links("r", housekeeping=write(tmp_path / "hk.txt", "g2\n"))
    given = links_of(both).join(stored, on=[*SPAN, "gene"]).with_columns(ratio=pl.col("score") / pl.col("score_right"))
    assert (given.filter(gene="G1")["ratio"] > 1).all()
    assert (given.filter(gene="G2")["ratio"] < 1).all()
    far = stored.filter(pl.col("distance").abs() > 100_000).sort("score").row(-1, named=True)
    loop = [("1", far["tss"], far["tss"] + 1, "1", far["start"], far["end"]), ("1", 5, 6, "2", 5, 6)]
    both.links("r", loops=write(tmp_path / "loops.bedpe", loop))
    assert links_of(both).filter(summit=far["summit"], gene=far["gene"])["score"].item() > 1.1 * far["score"]


def test_a_track_alone_gives_like_links_in_any_unit(bare, world, tmp_path):
    rng, found = np.random.default_rng(1), []
    heights = {chrom: rng.random(size // 1000) for chrom, size in SIZES.items()}
    for chrom, start, end, *_, strength, _, _, _ in world["k27"]:
        heights[chrom][start // 1000 : end // 1000 + 1] += 5 + strength
    for scale in (lambda value: value, lambda value: 0.01 * value - 3):
        track = [(c, n * 1000, n * 1000 + 1000, scale(v)) for c in SIZES for n, v in enumerate(heights[c])]
        bare.ingest_signal(write(tmp_path / "k27.bedGraph", track), sample="s", mark="k27ac", replace=True)
        assert summary(bare, "r")["used"] == ["s's k27ac signal"]
        found.append(set(rows(bare, "SELECT chrom, summit, gene FROM links WHERE linked")))
    assert len(found[0] & found[1]) > 0.95 * len(found[0] | found[1]) > 20
    assert not {gene for *_, gene in found[0]} & {gene[2] for gene in world["genes"][::3]}


def test_calls_alone_or_peaks_that_skip_promoters_silence_no_gene(bare, world, tmp_path):
    alone = summary(bare, "r")
    assert (alone["used"], alone["silent_genes"]) == (["the calls' own scores"], 0)
    distal = [peak[:3] for peak in world["atac"] if (peak[1] + peak[2]) // 2 % 20_000]
    bare.ingest_peaks(write(tmp_path / "distal.bed", distal), sample="s", target="ATAC")
    filtered = summary(bare, "r")
    assert (filtered["used"], filtered["silent_genes"]) == (["s's ATAC peaks"], 0)
    assert min(alone["links"], filtered["links"]) > 20


def test_an_input_that_misses_most_calls_is_not_used(bare, world, tmp_path, caplog):
    part = write(tmp_path / "part.narrowPeak", [peak for peak in world["k27"] if peak[0] == "chr2"])
    bare.ingest_peaks(part, sample="s", target="H3K27ac")
    assert summary(bare, "r")["used"] == ["the calls' own scores"]
    assert "not using s's H3K27ac peaks" in caplog.text


def test_a_consensus_uses_the_samples_behind_it(both, world):
    both.ingest_predictions(world["folder"] / "atac.narrowPeak", sample="t", name="rt")
    both.ingest_peaks(world["folder"] / "atac.narrowPeak", sample="t", target="DHS")
    both.consensus("r", "rt", name="c")
    assert set(summary(both, "c")["used"]) == {"s's ATAC peaks", "s's H3K27ac peaks", "t's DHS peaks"}
    assert summary(both, "c", sample="t")["used"] == ["t's DHS peaks"]


def test_a_repeat_writes_nothing_and_new_data_is_used(bare, world):
    first = summary(bare, "r")
    made = Store(bare.path).require("links/r").id
    assert summary(bare, "r") == first
    assert Store(bare.path).require("links/r").id == made
    bare.ingest_peaks(world["folder"] / "k27.narrowPeak", sample="s", target="H3K27ac")
    assert summary(bare, "r")["used"] == ["s's H3K27ac peaks"]


def test_each_chromosome_is_scored_by_the_fit_that_left_it_out(bare, tmp_path):
    def constant(logit, left_out):
        return Fit(frozenset(["calls"]), left_out, np.array([logit] + [0] * len(FEATURES)), 0.6, 0.6)

    write_fits(model := tmp_path / "model", [constant(0, ()), constant(np.log(3), ("chr2",))])
    bare.links("r", model=model)
    found = rows(bare, "SELECT DISTINCT chrom, round(score, 4), linked FROM links ORDER BY 1")
    assert found == [("chr1", 0.5, False), ("chr2", 0.75, True)]


def test_the_gene_queries_prefer_links(cli, both):
    both.genes("r")
    query = ("sql", both.path, "enhancers_of_gene", "--params", "gene=g1")
    assert {row["link_score"] for row in cli(*query)} == {None}
    both.links("r")
    expected = rows(both, "SELECT summit FROM links WHERE linked AND gene = 'G1' ORDER BY score DESC")
    assert [(row["summit"],) for row in cli(*query)] == expected != []


@pytest.fixture(scope="module")
def training():
    spec = importlib.util.spec_from_file_location("train_links", ROOT / "training/links.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_the_shipped_file_has_every_set_of_inputs(training):
    fits = read_fits(SHIPPED)
    every = {frozenset(inputs) for activity in training.ACTIVITIES for inputs in training.input_sets(activity)}
    assert {fit.inputs for fit in fits} == every
    assert all(fit.weights[TERMS.index("distance")] < 0 for fit in fits)


@needs_data
def test_a_left_out_chromosome_does_not_reach_the_fit_and_the_shipped_one_is_current(training, tmp_path):
    store = Store(training.cell_store(tmp_path / "k562", "K562", marks=False))
    inputs = {"open", "acetylation", "housekeeping"}
    examples = training.examples(store, ("open", "acetylation"))
    (shipped,) = (fit for fit in read_fits(SHIPPED) if fit.inputs == inputs)
    assert training.fit(examples, inputs, []).weights == pytest.approx(shipped.weights, abs=1e-3)
    before = training.fit(examples, inputs, ["chr1"])
    flipped = pl.when(chrom="chr1").then(1 - pl.col("regulated")).otherwise("regulated")
    examples.rows = examples.rows.with_columns(regulated=flipped)
    after = training.fit(examples, inputs, ["chr1"])
    assert (after.weights.tolist(), after.cutoff) == (before.weights.tolist(), before.cutoff)
    assert training.fit(examples, inputs, ["chr2"]).weights != pytest.approx(before.weights, abs=0.1)


def test_a_count_table_gives_the_activity_of_its_run(bare, world, tmp_path):
    counted = [(*peak[:3], 10 * peak[6], 20 * peak[6]) for peak in world["k27"]]
    table = write(tmp_path / "counts.tsv", [(*SPAN, "a_1", "b_1"), *counted])
    bare.ingest_counts(table, name="regions", mark="H3K27ac")
    assert summary(bare, "regions")["used"] == ["a's H3K27ac counts in regions", "b's H3K27ac counts in regions"]
    assert set(links_of(bare, "regions").filter(~pl.col("active"))["gene"]) == {gene[2] for gene in world["genes"][::3]}
    assert summary(bare, "regions", sample="b")["used"] == ["b's H3K27ac counts in regions"]
