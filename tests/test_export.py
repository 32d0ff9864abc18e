"""Exports, read back by other libraries."""

import polars as pl
import pyBigWig
import pysam
import pytest
from helpers import SIZES, read, rows, write

from enhdb.errors import UserError

CALLS = """SELECT chrom, start, "end", summit FROM predictions WHERE run = 'boost' ORDER BY ALL"""
LINKS = """SELECT chrom, start, "end", tss, gene FROM links WHERE run = 'boost' AND linked ORDER BY ALL"""


def test_exports_hold_the_calls_and_overwrite_nothing(demo, tmp_path):
    calls = rows(demo, CALLS)
    for name in ("a.bed", "a.bed.gz", "a.tsv", "a.parquet", "a.narrowPeak", "a.bb"):
        demo.export(tmp_path / name, run="BOOST")
    assert [(r[0], int(r[1]), int(r[2]), int(r[6])) for r in read(tmp_path / "a.bed.gz")] == calls
    assert [(r[0], int(r[1]), int(r[2]), int(r[1]) + int(r[9])) for r in read(tmp_path / "a.narrowPeak")] == calls
    assert pl.read_parquet(tmp_path / "a.parquet")[:, :4].rows() == calls
    assert pl.read_csv(tmp_path / "a.tsv", separator="\t")[:, :4].rows() == calls
    big = pyBigWig.open(str(tmp_path / "a.bb")).entries("chr2", 0, 4_000_000)
    assert [("chr2", a, b, int(rest.split("\t")[3])) for a, b, rest in big] == [c for c in calls if c[0] == "chr2"]
    with pytest.raises(UserError, match="--replace"):
        demo.export(tmp_path / "a.bed", query="FROM peaks")
    with pytest.raises(UserError, match="lacks start"):
        demo.export(tmp_path / "a.bed", query="FROM chroms", replace=True)
    demo.ingest_predictions(tmp_path / "a.bed", sample="liver", name="again")
    assert rows(demo, CALLS.replace("boost", "again")) == calls


@pytest.mark.parametrize("name", ["a.bed.gz", "A.BED.GZ"])
def test_tabix_reads_a_compressed_bed_whatever_the_query_s_order(db, tmp_path, name):
    query = """FROM (VALUES ('chr2', 5, 9), ('chr1', 70, 90), ('chr2', 1, 2), ('chr1', 0, 9)) t(chrom, start, "end")"""
    db.export(tmp_path / name, query=query)
    pysam.tabix_index(str(tmp_path / name), preset="bed", keep_original=True, force=True)
    assert (tmp_path / name).read_bytes()[12:14] == b"BC"
    assert list(pysam.TabixFile(str(tmp_path / name)).fetch("chr1", 50, 100)) == ["chr1\t70\t90"]


def test_text_never_lands_in_a_bed_s_score_or_strand(db, tmp_path):
    query = """SELECT 'r' AS run, 'liver' AS specific_to, 'chr1' AS chrom, 1 AS start, 5 AS "end", 0.5 AS score"""
    db.export(tmp_path / "a.bed", query=query)
    assert read(tmp_path / "a.bed") == [["chr1", "1", "5", "r", "0.5", ".", "liver"]]


def test_stdout_holds_the_file_and_nothing_else(cli, demo, tmp_path):
    demo.export(tmp_path / "a.narrowPeak", run="boost")
    printed = cli.text("export", demo.path, "-", "--run", "boost", "--format", "narrowpeak")
    assert printed == (tmp_path / "a.narrowPeak").read_text()
    assert "cannot go to stdout" in cli.fails("export", demo.path, "-", "--run", "boost", "--format", "bigWig")


def test_fasta_has_the_genome_s_bases(demo, demo_folder, tmp_path):
    demo.export(tmp_path / "a.fa", run="boost", width=200)
    genome = {record.name: record.sequence for record in pysam.FastxFile(str(demo_folder / "data/genome.fa"))}
    expected = [genome[chrom][summit - 100 : summit + 100] for chrom, _, _, summit in rows(demo, CALLS)]
    assert [record.sequence for record in pysam.FastxFile(str(tmp_path / "a.fa"))] == expected


def test_links_as_bedpe_and_interact(demo, tmp_path):
    links = rows(demo, LINKS)
    for name in ("a.bedpe", "a.interact", "a.interact.bb"):
        demo.export(tmp_path / name, run="boost")
    assert links and sorted((r[0], int(r[1]), int(r[2]), int(r[4]), r[6]) for r in read(tmp_path / "a.bedpe")) == links
    track, *lines = read(tmp_path / "a.interact")
    assert track[0].startswith("track type=interact") and {len(r) for r in lines} == {18}
    assert sorted((r[8], int(r[9]), int(r[10]), int(r[14]), r[16]) for r in lines) == links
    assert all((int(r[1]), int(r[2])) == (min(int(r[9]), int(r[14])), max(int(r[10]), int(r[15]))) for r in lines)
    assert pyBigWig.open(str(tmp_path / "a.interact.bb")).SQL().startswith(b"table interact")
    with pytest.raises(UserError, match="enhdb links"):
        demo.export(tmp_path / "b.bedpe", run="chroma")


@pytest.mark.parametrize("run", ["boost", "chroma", "lmethyr"])
def test_a_run_as_bigwig_has_its_scores_and_zoom_levels(demo, tmp_path, run):
    demo.export(tmp_path / "a.bw", run=run)
    written = pyBigWig.open(str(tmp_path / "a.bw"))
    assert written.header()["nLevels"] > 0
    for chrom, at, score in rows(demo, f"SELECT chrom, summit, score FROM predictions WHERE run = '{run}' LIMIT 20"):
        assert written.values(chrom, at, at + 1)[0] == pytest.approx(score, abs=1e-6)


def test_a_bigwig_of_integers_in_any_order_but_not_of_overlaps(db, tmp_path):
    query = """FROM (VALUES ('chr2', 5, 9, 1), ('chr1', 0, 9, 2), ('{}', 8, 10, 3)) t(chrom, start, "end", value)"""
    db.export(tmp_path / "a.bw", query=query.format("chrM"))
    written = pyBigWig.open(str(tmp_path / "a.bw"))
    assert written.chroms() == SIZES
    assert [written.intervals(chrom) for chrom in SIZES] == [((0, 9, 2),), ((5, 9, 1),), ((8, 10, 3),)]
    with pytest.raises(UserError, match="overlap"):
        db.export(tmp_path / "b.bw", query=query.format("chr1"))
    assert not (tmp_path / "b.bw").exists()


@pytest.mark.parametrize("order", ["n", "n DESC", "n % 2, n"])
def test_a_bigwig_keeps_zeros_and_drops_what_is_no_number_across_batches(db, tmp_path, monkeypatch, order):
    monkeypatch.setattr("enhdb.export.bigwig.BATCH_ROWS", 4)
    values = "CASE n WHEN 3 THEN NULL WHEN 4 THEN 'nan'::DOUBLE WHEN 5 THEN 1e300 ELSE n - 1 END"
    query = f"""SELECT 'chr1' AS chrom, n * 10 AS start, start + 5 AS "end", {values} AS value FROM range(16) t(n)"""
    assert db.export(tmp_path / "a.bw", query=f"{query} ORDER BY {order}")["rows"].item() == 13
    expected = tuple((n * 10, n * 10 + 5, n - 1) for n in range(16) if n not in (3, 4, 5))
    assert pyBigWig.open(str(tmp_path / "a.bw")).intervals("chr1") == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [("'chr9', 0, 5", "only the store's"), ("'chrM', 5, 20000", "leave their"), ("'chr1', 5, 5", "empty")],
)
def test_a_bigwig_holds_no_row_off_the_genome(db, tmp_path, row, message):
    with pytest.raises(UserError, match=message):
        db.export(tmp_path / "a.bw", query=f"""FROM (VALUES ({row}, 1)) t(chrom, start, "end", value)""")


def test_the_enhancers_view_has_one_row_for_each_call_and_all_that_is_known(db, tmp_path):
    calls = [("chr1", at, at + 250, ".", score) for at, score in ((1050, 9), (30_000, 5), (60_000, 2), (90_000, 1))]
    db.ingest_predictions(write(tmp_path / "r.bed", calls), sample="s", name="r")
    track = [("chr1", 1000, 1200, 40), ("chr1", 30_000, 30_100, 5), ("chr1", 99_000, 100_000, 1)]
    db.ingest_signal(write(tmp_path / "a.bg", track), sample="s", mark="H3K27ac")
    db.ingest_peaks(write(tmp_path / "p.bed", [("chr1", 30_000, 30_100)]), sample="s", target="DHS")
    db.validate("r")
    db.stitch("r", name="super")
    assert rows(db, "SELECT rank, signal, supported, super_enhancer FROM enhancers WHERE run = 'r' ORDER BY 1") == [
        (1, 24, False, True),
        (2, 2, True, False),
        (3, 0, False, False),
        (4, 0, False, False),
    ]
