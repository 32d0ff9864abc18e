"""Tracks into bins, and profiles out of them."""

import gzip
import struct
import zlib

import numpy as np
import pyBigWig
import pytest
from helpers import DATA, ROOT, SIZES, files_in, needs_data, one, rows, write, write_bigwig
from hypothesis import given, settings
from hypothesis import strategies as st

import enhdb
from enhdb.formats import bigwig, text
from enhdb.regions.scope import Scope
from enhdb.signal.spans import joined_runs
from enhdb.store.genome import Genome
from enhdb.store.store import Store


@pytest.fixture(params=["as intervals", "base by base"])
def either_way(request, monkeypatch):
    """A bigWig is read in one of two ways, by its size."""
    monkeypatch.setattr("enhdb.ingest.bins.is_dense", lambda *_: request.param == "base by base")
    monkeypatch.setattr("enhdb.ingest.dense_bigwig.WINDOW_BP", 1234)


def stored(db, mark):
    values = np.zeros(-(-SIZES["chr2"] // 100))
    for start, value in rows(db, f"SELECT start, value FROM signal WHERE mark = '{mark}' AND chrom = 'chr2'"):
        values[start // 100] = value
    return values


@settings(max_examples=10)
@given(
    st.lists(
        st.tuples(st.integers(0, 3000), st.integers(1, 1500), st.integers(-8, 40).filter(bool)), min_size=1, max_size=10
    )
)
def test_every_track_format_gives_the_mean_over_each_bin(db, tmp_path, either_way, steps):
    bases, intervals, position = np.zeros(SIZES["chr2"]), [], 0
    for gap, width, value in steps:
        intervals.append(("chr2", position + gap, position := position + gap + width, value / 4))
    intervals.append(("chr2", 50_020, 50_050, 5.0))  # the last bin is short
    for _, start, end, value in intervals:
        bases[start:end] = value
    variable = "".join(
        f"variableStep chrom=2 span={end - start}\n{start + 1} {value}\n" for _, start, end, value in intervals
    )
    fixed = "".join(
        f"fixedStep chrom=chr2 start={start + 1} step=1\n" + f"{value}\n" * (end - start)
        for _, start, end, value in intervals
    )
    files = [
        write(tmp_path / "a.bedGraph.gz", intervals[::-1]),
        write_bigwig(tmp_path / "a.bw", intervals),
        write(tmp_path / "v.wig", variable),
        write(tmp_path / "f.wig", "track type=wiggle_0\n" + fixed),
    ]
    for file in files:
        db.ingest_signal(file, sample="s", mark="m", replace=True)
        assert stored(db, "m") == pytest.approx(
            [bases[start : start + 100].mean() for start in range(0, len(bases), 100)], abs=1e-5
        )


def test_a_bigwig_is_the_same_across_pieces_and_gaps(db, tmp_path, monkeypatch, either_way):
    monkeypatch.setattr(bigwig, "ROWS_AT_ONCE", 2)
    edges = np.sort(np.random.default_rng(0).choice(SIZES["chr2"], (12, 2), replace=False).ravel()).reshape(-1, 2)
    intervals = [
        ("chr2", int(start), int(min(end, start + 3 ** (n % 9))), n + 1) for n, (start, end) in enumerate(edges)
    ]
    bases = np.zeros(SIZES["chr2"])
    for _, start, end, value in intervals:
        bases[start:end] = value
    db.ingest_signal(write_bigwig(tmp_path / "a.bw", intervals), sample="s", mark="m")
    assert stored(db, "m") == pytest.approx([bases[start : start + 100].mean() for start in range(0, len(bases), 100)])


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_a_bigwig_s_values_that_are_not_finite_are_left_out_and_counted(db, tmp_path, either_way, odd):
    file = write_bigwig(tmp_path / "a.bw", [("chr1", 0, 100, 1), ("chr1", 100, 200, odd), ("chr1", 200, 300, 2)])
    assert db.ingest_signal(file, sample="s", mark="m")["left_out"].item() == 100
    assert rows(db, "SELECT start, value FROM signal") == [(0, 1), (200, 2)]


def test_a_bigwig_s_bases_that_the_store_lacks_are_counted(db, tmp_path, either_way):
    intervals = [("chr1", 0, 30, 3), ("chr1", 30, 40, np.nan), ("MT", 16_561, 16_580, 2), ("chrUn", 5, 12, 1)]
    file = write_bigwig(tmp_path / "a.bw", intervals, {"chr1": 100_000, "MT": 16_600, "chrUn": 2000})
    assert set(db.ingest_conservation(file)["left_out_why"].item().split("; ")) == {
        "10 bases with no finite value",
        "9 bases past a chromosome's end",
        "7 bases on unknown chromosomes",
    }
    assert rows(db, "SELECT chrom, start, value FROM conservation") == [("chr1", 0, 3), ("chrM", 16_500, 2)]


def test_a_bigwig_of_read_starts_gives_their_count(db, tmp_path, either_way):
    starts = np.sort(np.random.default_rng(0).choice(100_000, 3000, replace=False)).tolist()
    file = write_bigwig(tmp_path / "a.bw", [("chr1", start, start + 1, 2) for start in starts])
    assert db.ingest_signal(file, sample="s", mark="m").select("unit", "fragments").row(0) == ("fragments", 6000)


def test_the_short_last_rows_of_small_contigs_do_not_set_the_width_of_a_count_s_bin(tmp_path, either_way):
    sizes = {"chr1": 1_000_000} | {f"contig{number}": 1003 for number in range(100)}
    intervals = [(chrom, at, min(at + 10, size), 2) for chrom, size in sizes.items() for at in range(0, size, 10)]
    db = enhdb.init(tmp_path / "s", write(tmp_path / "sizes", sizes.items()))
    loaded = db.ingest_signal(write_bigwig(tmp_path / "a.bw", intervals, sizes), sample="s", mark="m", unit="fragments")
    assert loaded["fragments"].item() == pytest.approx(2 * len(intervals), rel=0.001)


def test_a_wig_block_carries_across_chunks(db, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 16)
    wig = "fixedStep chrom=chr2 start=101 step=200 span=100\n" + "".join(f"{n}\n" for n in range(1, 41))
    db.ingest_signal(write(tmp_path / "a.wig", wig), sample="s", mark="m")
    assert stored(db, "m")[1:80:2].tolist() == list(range(1, 41))


def test_a_gap_is_zero_for_signal_and_unknown_for_conservation(db, tmp_path):
    file = write_bigwig(tmp_path / "a.bw", [("chr1", 0, 20, 0.5), ("chr1", 300, 400, 0)])
    db.ingest_signal(file, sample="s", mark="m")
    db.ingest_conservation(file)
    assert rows(db, "SELECT start, round(value::DOUBLE, 5) FROM signal") == [(0, 0.1)]
    assert rows(db, "SELECT start, value FROM conservation") == [(0, 0.5), (300, 0.0)]


def test_replicate_tracks_are_averaged_where_each_has_data(db, tmp_path):
    first = write(tmp_path / "1.bg", [("chr1", 0, 200, 2), ("chr2", 0, 100, 8)])
    db.ingest_signal(first, write(tmp_path / "2.bg", [("chr1", 0, 200, 4)]), sample="s", mark="m")
    assert rows(db, "SELECT chrom, value FROM signal WHERE start = 0") == [("chr1", 3), ("chr2", 12)]


def test_infinities_and_unknown_chromosomes_are_counted(cli, db, tmp_path):
    file = write(
        tmp_path / "a.bg", [("1", 0, 100, 1), ("1", 100, 200, "inf"), ("1", 200, 300, "NaN"), ("chrUn", 0, 100, 1)]
    )
    assert cli("ingest", "signal", db.path, file, "--sample", "s", "--mark", "m")["left_out"] == 3
    assert "chrUn" in cli.notes
    assert rows(db, "SELECT chrom, value FROM signal") == [("chr1", 1)]


def test_a_control_at_zero_gives_a_finite_enrichment(db, tmp_path):
    treated, control = (
        write(tmp_path / "t.bg", [("chr1", 0, 50_000, 1), ("chr1", 50_000, 100_000, 3)]),
        write(tmp_path / "c.bg", [("chr1", 0, 50_000, 6), ("chr1", 50_000, 100_000, 0)]),
    )
    db.ingest_signal(treated, control=control, sample="s", mark="m")
    assert rows(db, "SELECT value FROM signal WHERE start IN (10000, 90000)") == [(0.25,), (1.5,)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("chr1\t0\t100\t1\nchr1\t100\t200\tabc\n", ["line 2", "'abc'", "not a number"]),
        ("chr1\t0\t100\t1\n\n# note\nchr1\t100\n", ["line 4", "missing"]),
        ("chr1\tx\t100\t1\nchr1\t100\t200\t1\n", ["line 1", "'x'"]),
        ("chr1\t0\t100\t1\nchr1\t300\t200\t1\n", ["line 2", "before the start"]),
        ("chr1\t0\t100\t1\nchr1\t-5\t200\t1\n", ["line 2", "out of range"]),
        ("chr1\t0\t100\t1\nchr1\t50\t60\t1\n", ["line 2", "overlaps"]),
        ("chr1\t0\t100\t1\nchr1\t150000\t150100\t1\n", ["line 2", "another assembly"]),
        ("chr1\t0\t100\t0,5\n", ["line 1", "decimal point"]),
        ("chr1,0,100,1\nchr1,100,200,1\nchr1,200,300,0,5\n", ["line 3", "too many"]),
        ("scaffold_9\t0\t100\t1\n", ["no chromosome matches", "scaffold_9", "chr1"]),
        ("chr1\t0\t100\t0\n", ["no signal"]),
        ("", ["no data rows"]),
    ],
)
def test_a_bad_track_is_explained_and_changes_nothing(cli, db, tmp_path, content, expected):
    before = files_in(db.path)
    message = cli.fails(
        "ingest", "signal", db.path, write(tmp_path / "bad.bedGraph", content), "--sample", "s", "--mark", "m"
    )
    assert all(part in message for part in ["bad.bedGraph", *expected]), message
    assert files_in(db.path) == before


def test_cut_off_and_corrupt_files_are_refused(cli, db, tmp_path, either_way):
    intervals = [("chr1", start, start + 5, start % 97 + 1) for start in range(0, 100_000, 5)]
    packed = gzip.compress(write(tmp_path / "a.bg", intervals).read_bytes())
    big = write_bigwig(tmp_path / "a.bw", intervals).read_bytes()
    damaged = {
        "cut.bg.gz": packed[:-200],
        "bad.bg.gz": packed[:5000] + bytes(100) + packed[5100:],
        "cut.bw": big[: len(big) // 2],
        "bad.bw": big[:3000] + bytes(500) + big[3500:],
    }
    for name, content in damaged.items():
        (tmp_path / name).write_bytes(content)
        assert "cut off or damaged" in cli.fails(
            "ingest", "signal", db.path, tmp_path / name, "--sample", "s", "--mark", "m"
        )
    assert db.ls().is_empty()


def test_a_bigwig_header_gives_away_another_assembly_but_for_chrm(cli, db, tmp_path, either_way):
    other = write_bigwig(tmp_path / "a.bw", [("chr1", 0, 100, 1)], {"chr1": 248_956_422})
    assert "probably hg38" in cli.fails("ingest", "signal", db.path, other, "--sample", "s", "--mark", "m")
    db.ingest_signal(
        write_bigwig(tmp_path / "b.bw", [("1", 0, 100, 1), ("MT", 0, 100, 2)], {"1": 100_000, "MT": 16_569}),
        sample="s",
        mark="m",
    )
    assert rows(db, "SELECT chrom, value FROM signal") == [("chr1", 1), ("chrM", 2)]


def test_a_bigwig_in_lexicographic_order_is_read_whole(tmp_path, either_way):
    sizes = {f"chr{number}": 1000 for number in range(1, 13)}
    db = enhdb.init(tmp_path / "s", write(tmp_path / "sizes", sizes.items()))
    intervals = [(chrom, 0, 100, int(chrom[3:])) for chrom in sorted(sizes)]
    db.ingest_signal(write_bigwig(tmp_path / "a.bw", intervals, dict(sorted(sizes.items()))), sample="s", mark="m")
    assert rows(db, "SELECT chrom, value FROM signal") == [(chrom, int(chrom[3:])) for chrom in sizes]


def test_the_assayed_region_ends_at_gaps_of_500_kb(tmp_path):
    db = enhdb.init(tmp_path / "s", write(tmp_path / "sizes", [("chr1", 5_000_000), ("chr2", 3_000_000)]))
    sparse = [("chr1", 400_000, 400_200, 1), ("chr1", 2_000_025, 2_000_975, 0), ("chr1", 4_600_000, 4_600_200, 1)]
    db.ingest_signal(write(tmp_path / "a.bg", sparse), sample="s", mark="a")
    db.ingest_signal(
        write(tmp_path / "b.bg", [("chr1", 900_100, 900_300, 1), ("chr1", 1_400_300, 1_400_500, 1)]),
        sample="s",
        mark="b",
    )
    db.ingest_annotation(write(tmp_path / "bl.bed", [("chr1", 10, 20)]), kind="blacklist")
    spans = [(0, 10), (20, 900_300), (1_400_300, 1_400_500), (2_000_025, 2_000_975), (4_600_000, 5_000_000)]
    assert Scope(Store(db.path), "s").assayed().rows() == [("chr1", *span) for span in spans]
    db.ingest_annotation(write(tmp_path / "as.bed", [("chr2", 5, 50)]), kind="assayed", sample="s")
    assert Scope(Store(db.path), "s").assayed().rows() == [("chr2", 5, 50)]


def test_profiles_fill_zeros_centre_on_the_summit_and_stay_on_the_chromosome(db, tmp_path):
    db.ingest_signal(
        write(tmp_path / "a.bg", [("chr1", 99_900, 100_000, 9), ("chr2", 0, 100, 1), ("chr2", 500, 600, 2)]),
        sample="S",
        mark="m",
    )
    locus = (
        """WITH loci AS (SELECT 'chr2' AS chrom, 0 AS start, 1000 AS "end" {}) SELECT offset_bp, value """
        """FROM profiles('loci', 's', 300) ORDER BY 1"""
    )
    assert rows(db, locus.format("")) == [(-100, 0), (0, 2), (100, 0)]
    assert rows(db, locus.format(", 50 AS summit")) == [(-100, None), (0, 1), (100, 0)]
    assert one(db, "SELECT count(*) FROM profiles('peaks', 'S', 300)") == 0


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=20), min_size=1, max_size=4), st.integers(0, 5))
def test_runs_join_across_short_gaps_and_never_across_chromosomes(masks, gap):
    genome = Genome({f"chr{number}": 100 * len(mask) for number, mask in enumerate(masks)}, 100)
    expected = []
    for first, mask in zip(genome.first_bins, masks, strict=False):
        bins = first + np.flatnonzero(mask)
        runs = np.split(bins, np.flatnonzero(np.diff(bins) > gap + 1) + 1)
        expected += [(run[0], run[-1] + 1) for run in runs if len(run)]
    assert list(zip(*joined_runs(genome, np.concatenate(masks), gap), strict=True)) == expected


def test_each_kind_of_bigwig_section_is_read(db, tmp_path, either_way):
    with pyBigWig.open(str(tmp_path / "a.bw"), "w") as out:
        out.addHeader(list(SIZES.items()))
        out.addEntries("chr2", [0, 200], values=[2.0, 4.0], span=50)
        out.addEntries("chr2", 400, values=[10.0, 20.0], span=10, step=100)
    db.ingest_signal(tmp_path / "a.bw", sample="s", mark="m")
    assert rows(db, "SELECT start, value FROM signal") == [(0, 1), (200, 2), (400, 1), (500, 2)]


def test_a_bigwig_s_overlapping_intervals_are_averaged(db, tmp_path, either_way):
    """No writer at hand makes these, so the file's first block is edited and put at its end."""
    file = write_bigwig(tmp_path / "a.bw", [("chr1", 0, 100, 2), ("chr1", 100, 200, 4), ("chr2", 0, 25, 4)])
    data = bytearray(file.read_bytes())
    leaf = struct.unpack_from("<Q", data, 24)[0] + 48 + 4 + 16
    offset, size = struct.unpack_from("<QQ", data, leaf)
    block = bytearray(zlib.decompress(data[offset : offset + size]))
    struct.pack_into("<I", block, 24 + 12, 50)
    packed = zlib.compress(block)
    struct.pack_into("<QQ", data, leaf, len(data), len(packed))
    file.write_bytes(data + packed)
    db.ingest_signal(file, sample="s", mark="m")
    assert rows(db, "SELECT start, value FROM signal") == [(0, 2.5), (100, 4), (0, 1)]


@needs_data
def test_a_real_bigwig_whose_header_overstates_its_bases_loads(tmp_path, either_way):
    file = DATA / "tracks/mESC/methylation.fraction.bw"
    db = enhdb.init(tmp_path / "s", file)
    db.ingest_conservation(file)
    expected = {start: value for start, _, value in pyBigWig.open(str(file)).intervals("chr19")}
    found = dict(rows(db, "SELECT start, value FROM conservation"))
    assert found.keys() == expected.keys()
    assert np.allclose(list(found.values()), [expected[start] for start in found])


def test_genrich_s_pileup_loads_its_experimental_column(tmp_path):
    db = enhdb.init(tmp_path / "s", write(tmp_path / "sizes", [("chr21", 48_129_895)]))
    db.ingest_signal(ROOT / "tests/cases/genrich.k.txt", sample="s", mark="m")
    assert rows(db, "SELECT value FROM signal") == [(4,), (6,), (8,)]


def test_columns_name_a_track_s_layout(db, tmp_path):
    file = write(tmp_path / "a.txt", [("x", 7, "chr1", 0, 100, 3), ("y", 7, "chr1", 100, 200, 5)])
    db.ingest_signal(file, sample="s", mark="m", columns="-,-,chrom,start,end,value")
    db.ingest_conservation(file, columns="-,value,chrom,start,end")
    assert rows(db, "SELECT value FROM signal UNION ALL SELECT value FROM conservation") == [(3,), (5,), (7,), (7,)]


@pytest.mark.parametrize(
    "content",
    [
        "My track\r\nValue;Chr;Start;End\r\n1,5;1;0;100\r\n;;;\r\n2;1;100;200\r\n",
        "\ufefftrack type=bedGraph\n\nchr1 100  200 2 \n#bedGraph section\nCHR1 0 1e+02 1.5",
        '"","chrom","start","end","score"\n"1","chr1",0,100,1.5\n"2","chr1",100,200,2\n',
    ],
)
def test_a_messy_bedgraph_equals_a_clean_one(db, tmp_path, content):
    db.ingest_signal(write(tmp_path / "a.bedGraph", content), sample="s", mark="m")
    assert rows(db, "SELECT start, value FROM signal") == [(0, 1.5), (100, 2)]


def test_scored_peaks_do_not_load_as_a_track_unremarked(cli, db, tmp_path):
    peaks = [("chr1", n * 2000 + n, n * 2000 + 300 + 17 * n, 5 + n / 7) for n in range(40)]
    assert "peaks" in cli.fails(
        "ingest", "signal", db.path, write(tmp_path / "a.bed", peaks), "--sample", "s", "--mark", "m"
    )
    cli("ingest", "signal", db.path, write(tmp_path / "a.txt", peaks), "--sample", "s", "--mark", "m")
    assert "as peaks do" in cli.notes
