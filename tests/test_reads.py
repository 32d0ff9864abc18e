"""Signal and peaks from reads."""

import gzip
import re
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pysam
import pytest
from helpers import DATA, ROOT, SIZES, needs_data, one, rows, write
from hypothesis import given, settings
from hypothesis import strategies as st

import enhdb
from enhdb.errors import UserError
from enhdb.formats.bam import _pieces as bam_pieces

WRITE_MODES = {".bam": "wb", ".cram": "wc", ".sam": "w"}
HEADER = {"SQ": [{"SN": chrom, "LN": length} for chrom, length in SIZES.items()]}


def write_alignments(path, reads, **options):
    """Each read is a flag, start, MAPQ and template length; all are 50 bp on chr1."""
    with pysam.AlignmentFile(path, WRITE_MODES[path.suffix], header=HEADER, **options) as out:
        for number, (flag, start, mapq, template) in enumerate(reads):
            mate = ("=", start + 1, template) if template else ("*", 0, 0)
            fields = [f"r{number}", flag, "chr1", start + 1, mapq, "50M", *mate, "A" * 50, "*"]
            out.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), out.header))
    return path


def coverage(db, fragments):
    return {start: round(value * fragments / 1e6, 4) for start, value in rows(db, "SELECT start, value FROM signal")}


READS = [
    (0, 1000, 30, 0),
    (16, 2150, 30, 0),
    (99, 3000, 30, 300),
    (147, 3250, 30, -300),
    (0, 5000, 3, 0),
    (1024, 6000, 30, 0),
    (256, 7000, 30, 0),
]
EXPECTED = dict.fromkeys((1000, 1100, 2000, 2100, 3000, 3100, 3200), 1)


@pytest.mark.parametrize("name", ["a.bam", "a.sam"])
def test_pairs_count_once_singles_extend_and_filters_apply(db, tmp_path, name):
    bam = write_alignments(tmp_path / name, READS[::-1])
    assert db.ingest_signal(bam, sample="s", mark="m")["fragments"].item() == 3
    assert coverage(db, 3) == EXPECTED
    assert (
        db.ingest_signal(bam, sample="s", mark="m", min_mapq=0, exclude_flags=2820, replace=True)["fragments"].item()
        == 5
    )


def test_cram(db, tmp_path):
    fasta = write(tmp_path / "g.fa", "".join(f">{chrom}\n{'A' * length}\n" for chrom, length in SIZES.items()))
    cram = write_alignments(tmp_path / "a.cram", READS, reference_filename=str(fasta))
    fasta.unlink()
    db.ingest_signal(cram, sample="s", mark="m")
    assert coverage(db, 3) == EXPECTED


def test_text_reads_pool_as_replicates(db, tmp_path):
    tags = write(
        tmp_path / "a.tagAlign.gz", [("chr1", 1000, 1050, "N", 1000, "+"), ("chr1", 2150, 2200, "N", 1000, "-")]
    )
    db.ingest_signal(
        tags,
        write(tmp_path / "b.txt", [("chr1", 3000, 3050, "chr1", 3250, 3300, "r", ".", "+", "-")]),
        sample="s",
        mark="m",
    )
    assert coverage(db, 3) == EXPECTED


def test_a_cut_off_bam_is_refused(db, tmp_path):
    bam = write_alignments(tmp_path / "a.bam", [(0, start, 30, 0) for start in range(20_000)])
    bam.write_bytes(bam.read_bytes()[:-2000])
    with pytest.raises(UserError, match="cut off"):
        db.ingest_signal(bam, sample="s", mark="m")


@pytest.fixture
def libraries(tmp_path):
    """Uniform noise; a true site at 20 kb; and an artefact at 60 kb that the control has too."""
    rng = np.random.default_rng(0)

    def library(name, *sites):
        middles = np.concatenate(
            [rng.integers(200, 99_000, 1000), *(rng.normal(site, 60, 80).astype(int) for site in sites)]
        )
        return write(tmp_path / name, [("chr1", middle - 100, middle + 100) for middle in middles])

    return library("chip.bedpe", 20_050, 60_050), library("input.bedpe", 60_050)


def test_peaks_are_called_from_a_library_against_its_control(db, libraries):
    db.ingest_peaks(libraries[0], sample="s", target="p300")
    assert rows(db, "SELECT summit FROM peaks") == [(20_050,), (60_050,)]
    db.ingest_peaks(libraries[0], control=libraries[1], sample="s", target="p300", replace=True)
    assert rows(db, """SELECT summit, "end" - start < 1000 FROM peaks""") == [(20_050, True)]


def test_the_island_filter_keeps_only_enriched_signal(db, libraries):
    db.ingest_signal(libraries[0], control=libraries[1], islands=True, sample="s", mark="m")
    assert one(db, "SELECT max(abs(start - 20000)) FROM signal") < 1000
    assert one(db, "SELECT max(value) FROM signal") > 5


def write_sam(path, reads):
    """Each read is a name, flag, start, MAPQ, CIGAR, mate's start and template length, on chr1."""
    with pysam.AlignmentFile(path, WRITE_MODES[path.suffix], header=HEADER) as out:
        for name, flag, start, mapq, cigar, mate, template in reads:
            fields = [name, flag, "chr1", start + 1, mapq, cigar, "=", mate + 1, template, "*", "*"]
            out.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), out.header))
    return path


def loaded(db, file, mark="m", **options):
    """The number of fragments, and the depth in each bin."""
    fragments = db.ingest_signal(file, sample="s", mark=mark, replace=True, **options)["fragments"].item()
    found = rows(db, f"SELECT start, value FROM signal WHERE mark = '{mark}'")
    return fragments, {start: round(value * fragments / 1e6, 3) for start, value in found}


def depth_of(*spans):
    bases = Counter(base // 100 * 100 for start, end in spans for base in range(start, end))
    return len(spans), {start: count / 100 for start, count in bases.items()}


CIGARS = st.lists(st.tuples(st.integers(1, 150), st.sampled_from("MIDN=X")), max_size=4)


@settings(max_examples=10)
@given(st.dictionaries(st.integers(1, 90), st.tuples(st.booleans(), CIGARS), min_size=1, max_size=30))
def test_a_bam_s_single_reads_cover_what_their_cigars_say(db, tmp_path, placed):
    reads, spans = [], []
    for kb, (reverse, operations) in placed.items():
        operations = [(30, "M"), *operations, (5, "M")]
        span = sum(length for length, code in operations if code != "I")
        length = max(200, span - sum(length for length, code in operations if code == "N"))
        cigar = "3S" + "".join(f"{length}{code}" for length, code in operations)
        reads.append(("r" * kb, 16 * reverse, kb * 1000, 30, cigar, 0, 0))
        spans.append((kb * 1000 + span - length, kb * 1000 + span) if reverse else (kb * 1000, kb * 1000 + length))
    for name in ("a.bam", "a.sam"):
        assert loaded(db, write_sam(tmp_path / name, reads)) == depth_of(*spans)


def test_a_bam_whose_records_straddle_blocks_and_pieces_is_read_whole(db, tmp_path, monkeypatch):
    starts = np.random.default_rng(0).choice(99_000, 6000, replace=False).tolist()
    whole = write_alignments(tmp_path / "a.bam", [(0, start, 30, 0) for start in starts])
    data = gzip.decompress(whole.read_bytes())
    with pysam.BGZFile(str(tmp_path / "b.bam"), "wb") as out:
        for first in range(0, len(data), 7001):
            out.write(data[first : first + 7001])
            out.flush()
    monkeypatch.setattr("enhdb.formats.bam.RECORDS_AT_ONCE", 300)
    monkeypatch.setattr("enhdb.formats.alignments.READS_AT_ONCE", 1000)
    assert loaded(db, tmp_path / "b.bam") == depth_of(*((start, start + 200) for start in starts))
    damaged = bytearray(whole.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    whole.write_bytes(damaged)
    with pytest.raises(UserError, match="damaged"):
        loaded(db, whole)


@pytest.mark.parametrize("index", ["its own", "another file's"])
def test_a_bam_read_in_pieces_loses_and_repeats_no_read(db, tmp_path, monkeypatch, index):
    starts = sorted(np.random.default_rng(0).choice(99_000, 20_000, replace=False).tolist())
    bam = write_alignments(tmp_path / "a.bam", [(0, start, 30, 0) for start in starts[:: 1 + (index != "its own")]])
    pysam.index(str(bam))
    write_alignments(bam, [(0, start, 30, 0) for start in starts])
    monkeypatch.setattr("enhdb.formats.bam.PIECE_BYTES", 3000)
    monkeypatch.setattr("enhdb.formats.bam.HEADERS_PER_PIECE", 1)
    assert index != "its own" or len(bam_pieces(bam)) > 2
    assert loaded(db, bam) == depth_of(*((start, start + 200) for start in starts))


@pytest.mark.parametrize(
    "lines", ["@HD\tSO:coordinate", "@PG\tID:bwa\n@PG\tID:bwa", "@PG\tID:bwa\tCL:bwa mem -R @RG\tID:lane1\tSM:liver"]
)
def test_a_bam_whose_header_bends_the_rules_is_read(db, tmp_path, lines):
    header = pysam.AlignmentHeader.from_text(f"{lines}\n@SQ\tSN:chr1\tLN:100000\n")
    with pysam.AlignmentFile(tmp_path / "a.bam", "wb", header=header) as out:
        out.write(pysam.AlignedSegment.fromstring("r\t0\tchr1\t1001\t30\t50M\t*\t0\t0\t*\t*", out.header))
    assert loaded(db, tmp_path / "a.bam") == depth_of((1000, 1200))


def write_two_chromosomes(path, reads):
    """Each read is a chromosome, start, flag, CIGAR and template length. Stored raw, so that order moves no block."""
    with pysam.AlignmentFile(path, "wb0" if path.suffix == ".bam" else "w", header=HEADER) as out:
        for chrom, start, flag, cigar, template in reads:
            fields = ["r", flag, chrom, start + 1, 30, cigar, "=", start + 1, template, "A" * 50, "*"]
            read = pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), out.header)
            read.flag = flag  # htslib marks a read with no CIGAR as unmapped
            out.write(read)
    return path


@pytest.mark.parametrize(
    ("chrom", "flag", "cigar", "template"),
    [
        ("chr1", 0, "50M", 0),
        ("chr1", 16, "25M900N25M", 0),
        ("chr1", 0, "25M300D25M", 0),
        ("chr1", 99, "50M", 700),
        ("chr1", 4, "*", 0),
        ("chr1", 0, "*", 0),
        ("chr2", 0, "50M", 0),
    ],
)
def test_one_odd_read_among_plain_ones_is_placed_as_in_a_sam(db, tmp_path, monkeypatch, chrom, flag, cigar, template):
    """The fields that the plain reads can do without are not parsed at first. The last case is out of order."""
    reads = [(name, start, 0, "50M", 0) for name in ("chr1", "chr2") for start in range(0, 49_000, 5)]
    bam = write_two_chromosomes(tmp_path / "a.bam", reads)
    pysam.index(str(bam))
    reads[5000] = (chrom, 25_000 if chrom == "chr1" else 49_503, flag, cigar, template)
    write_two_chromosomes(bam, reads)
    if chrom == "chr1":
        pysam.index(str(bam))
    monkeypatch.setattr("enhdb.formats.bam.PIECE_BYTES", 100_000)
    assert {piece.chrom for piece in bam_pieces(bam)} == {-1, 0, 1}
    for mark, file in (("bam", bam), ("sam", write_two_chromosomes(tmp_path / "a.sam", reads))):
        db.ingest_signal(file, sample="s", mark=mark)
    query = "SELECT chrom, start, value, count FROM signal WHERE mark = '{}' ORDER BY bin"
    assert rows(db, query.format("bam")) == rows(db, query.format("sam"))


@pytest.mark.parametrize("name", ["a.bam", "a.sam"])
def test_a_pair_counts_once_whichever_mates_are_good(db, tmp_path, name):
    reads = [
        *[("both", 99, 1000, 30, "50M", 1250, 300), ("both", 147, 1250, 30, "45M5S", 1000, -300)],
        *[("second", 99, 3000, 2, "50M", 3350, 400), ("second", 147, 3350, 30, "50M", 3000, -400)],
        *[("first", 83, 5250, 30, "50M", 5000, -300), ("first", 163, 5000, 2, "50M", 5250, 300)],
        *[("unmapped", 69, 7000, 0, "*", 7000, 0), ("unmapped", 137, 7000, 30, "50M", 7000, 0)],
        *[("far", 97, 9000, 30, "50M", 30_000, 21_050), ("far", 145, 30_000, 30, "50M", 9000, -21_050)],
        *[("far2", 97, 11_000, 2, "50M", 40_150, 29_200), ("far2", 145, 40_150, 30, "50M", 11_000, -29_200)],
    ]
    expected = depth_of((1000, 1300), (3000, 3400), (5000, 5300), (7000, 7200), (9000, 9200), (40_000, 40_200))
    assert loaded(db, write_sam(tmp_path / name, reads)) == expected
    assert "3 reads under MAPQ 10" in one(db, "SELECT details FROM datasets")


def test_mapping_quality_filters_bed_and_bedpe_unless_it_is_a_placeholder(db, tmp_path):
    def reads(*scores):
        return [("chr1", n * 1000, n * 1000 + 50, "r", score, "+") for n, score in enumerate(scores)]

    bed = write(tmp_path / "a.bed", reads(3, 20, 42))
    assert loaded(db, bed) == depth_of((1000, 1200), (2000, 2200))
    assert loaded(db, bed, min_mapq=30) == depth_of((2000, 2200))
    assert loaded(db, write(tmp_path / "b.bed", reads(0, 0, 0)))[0] == 3
    pairs = [
        ("chr1", 0, 50, "chr1", 250, 300, "a", 3, "+", "-"),
        ("chr1", 1000, 1050, "chr1", 1250, 1300, "b", 42, "+", "-"),
        (".", -1, -1, "chr1", 5150, 5200, "c", 42, ".", "-"),
    ]
    assert loaded(db, write(tmp_path / "a.bedpe", pairs)) == depth_of((1000, 1300), (5000, 5200))


@pytest.mark.parametrize("extra", [(), ("ACGTACGTACGTACGT-1", 3), ("ACGTACGTACGTACGT-1", 3, "-")])
def test_fragments_keep_their_length(db, tmp_path, extra):
    spans = [(1000 * n, 1000 * n + 60 + 11 * n) for n in range(1, 50)]
    assert loaded(db, write(tmp_path / "fragments.tsv.gz", [("chr1", *span, *extra) for span in spans])) == depth_of(
        *spans
    )


def test_stranded_fragments_in_a_bed_keep_their_length(db, tmp_path):
    spans = [(150 * n, 150 * n + 60 + 11 * n) for n in range(1, 50)]
    bed = write(tmp_path / "a.bed", [("chr1", *span, ".", ".", "+-"[n % 2]) for n, span in enumerate(spans)])
    assert loaded(db, bed) == depth_of(*spans)


def test_a_fragments_file_needs_no_flag(tmp_path):
    db = enhdb.init(tmp_path / "s", write(tmp_path / "sizes", [("chr21", 48_129_895)]))
    assert loaded(db, ROOT / "tests/cases/fragments.tsv", "ATAC")[0] == 40


def test_atac_reads_are_centred_on_their_cut_sites(db, tmp_path):
    bam = write_alignments(tmp_path / "a.bam", [(0, 1000, 30, 0), (16, 2950, 30, 0)])
    bed = write(tmp_path / "a.tagAlign", [("chr1", 1000, 1050, "N", 1000, "+"), ("chr1", 2950, 3000, "N", 1000, "-")])
    for file in (bam, bed):
        assert loaded(db, file, "ATAC-seq") == depth_of((900, 1100), (2900, 3100))


@pytest.mark.parametrize("depth", [500, 30_000])
def test_copies_are_dropped_and_chance_coincidences_kept(db, tmp_path, depth):
    rng = np.random.default_rng(0)
    places = zip(rng.integers(200, 99_000, depth), rng.choice(["+", "-"], depth), strict=True)
    clean = [("chr1", start, start + 50, "N", 1000, strand) for start, strand in places]
    assert loaded(db, write(tmp_path / "a.tagAlign", clean))[0] > 0.99 * depth
    copied = write(tmp_path / "b.tagAlign", clean + clean[: depth // 2] + clean[:1] * 500)
    kept = loaded(db, copied)[0]
    assert 0.99 * depth < kept < 1.1 * depth
    assert one(db, "SELECT fragments + duplicates FROM libraries") == depth + depth // 2 + 500
    assert loaded(db, copied, exclude_flags=2820)[0] == depth + depth // 2 + 500


@needs_data
def test_unflagged_duplicates_make_no_peaks_in_a_real_control(tmp_path):
    db = enhdb.init(tmp_path / "s", write(tmp_path / "sizes", [("chr22", 51_304_566)]))
    lines = gzip.decompress((DATA / "formats/CTCF_SE_CTRL_chr22_50k.bed.gz").read_bytes()).decode().splitlines(True)
    clean, copied = (
        db.ingest_peaks(write(tmp_path / f"{name}.bed", "".join(text)), sample="s", target=name, format="reads")["rows"]
        for name, text in (("clean", lines), ("copied", lines + lines[::5]))
    )
    assert copied.item() == pytest.approx(clean.item(), rel=0.05)


@pytest.mark.parametrize("where", [("chrM", 100, 16_000), ("chr2", 20_000, 21_000)])
def test_neither_chrm_nor_a_pile_up_raises_the_background(db, tmp_path, where):
    rng = np.random.default_rng(0)
    sites = [rng.integers(site, site + 200, 40) for site in range(5000, 95_000, 10_000)]
    reads = [("chr1", start - 100, start + 100) for start in np.concatenate([rng.integers(200, 99_000, 1000), *sites])]
    extra = zip(rng.integers(*where[1:], 30_000), rng.integers(100, 400, 30_000), strict=True)
    reads += [(where[0], start, start + length) for start, length in extra]
    db.ingest_peaks(write(tmp_path / "a.bedpe", reads), sample="s", target="p300")
    assert one(db, "SELECT count(*) FROM peaks WHERE chrom = 'chr1'") == len(sites)
    assert one(db, "SELECT count(*) FROM peaks WHERE chrom = 'chrM'") == 0


def test_chrm_does_not_set_the_scale_of_reads(db, tmp_path):
    reads = [("chr1", 1000, 1200)] + [("chrM", start, start + 200) for start in range(0, 9000, 1000)]
    db.ingest_signal(write(tmp_path / "a.bedpe", reads), sample="s", mark="m")
    assert rows(db, "SELECT value FROM signal WHERE chrom = 'chr1'") == [(1e6,), (1e6,)]


def test_the_address_in_a_cram_s_header_is_not_followed(db, tmp_path):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    fasta = write(tmp_path / "g.fa", "".join(f">{chrom}\n{'A' * length}\n" for chrom, length in SIZES.items()))
    cram = write_alignments(tmp_path / "a.cram", READS, reference_filename=str(fasta))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"UR:http://127.0.0.1:{server.server_port}/g.fa"
        header = write(tmp_path / "header.sam", re.sub(r"UR:\S+", address, pysam.view("-H", "--no-PG", str(cram))))
        pysam.reheader("--no-PG", "--in-place", str(header), str(cram))
        assert address in pysam.view("-H", str(cram))
        fasta.unlink()
        assert loaded(db, cram) == (3, EXPECTED)
        server.shutdown()
    assert not requests


@pytest.mark.parametrize("strands", ["+", "+-"])
def test_stranded_peaks_are_not_taken_for_reads(db, tmp_path, strands):
    peaks = [("chr1", n * 2000, n * 2000 + 300 + 17 * n, f"p{n}", 50, strands[n % len(strands)]) for n in range(40)]
    with pytest.raises(UserError, match="ingest peaks"):
        loaded(db, write(tmp_path / "a.bed", peaks))
