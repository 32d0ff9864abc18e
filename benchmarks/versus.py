"""enhdb beside its peers, on the same work and cores: python benchmarks/versus.py [SECTION ...]

Needs bedtools and ChromHMM on the PATH, and the peers' environment that `make peers` builds.
All input is simulated, except in `segment` and `chromhmm`.
"""

import json
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyBigWig
import pysam
from common import (
    DATA,
    ENHDB,
    WORK,
    Comparison,
    annotation,
    enhdb,
    files_of,
    flags,
    human_sizes,
    new_store,
    real_store,
    run_sections,
    timed,
)
from peer_tasks import best_of_three
from versus_models import chroma_scan, chroma_search, kmer_scan

from enhdb import open as open_store
from enhdb.arrays import range_mask
from enhdb.formats.genomes import read_sizes
from enhdb.resources import cpu_budget

PEERS = WORK / "peers/bin"
THREADS = cpu_budget()


def peer_task(*words: object) -> tuple[float, object]:
    result = timed(PEERS / "python", Path(__file__).with_name("peer_tasks.py"), *words)
    return result.seconds, json.loads(result.output.splitlines()[-1])


def random_intervals(widths: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    names, lengths = pl.Series(list(human_sizes())), np.array(list(human_sizes().values()))
    chroms = rng.choice(len(lengths), len(widths), p=lengths / lengths.sum())
    starts = rng.integers(0, lengths[chroms] - widths)
    return pl.DataFrame({"chrom": names.gather(chroms), "start": starts, "end": starts + widths}).sort(pl.all())


def mixed_widths(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.minimum(rng.lognormal(5.5, 1.5, count), 2e6).astype(int) + 1


def intervals() -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    cases = {
        "200 k x 5 M": (rng.integers(150, 2000, 200_000), rng.integers(10, 300, 5_000_000)),
        "1 M x 10 M, mixed lengths": (mixed_widths(10**6, rng), mixed_widths(10**7, rng)),
    }
    ours = {
        "overlap": ("count(*)", "intersect -sorted -wo", "END {print NR}"),
        "count_overlaps": ("sum(overlap_count)", "intersect -sorted -c", "{n += $NF} END {print n}"),
        "nearest": (
            "sum(greatest(distance - 1, 0))",
            "closest -d -t first",
            '$NF > 0 {n += $NF - 1} END {printf "%.0f", n}',
        ),
    }
    for size, widths in cases.items():
        store = new_store("intervals", human_sizes())
        for name, each in zip("ab", widths, strict=True):
            frame = random_intervals(each, rng)
            frame.write_parquet(WORK / f"{name}.parquet", compression="snappy")
            frame.write_csv(WORK / f"{name}.bed", separator="\t", include_header=False)
        enhdb("ingest", "peaks", store, WORK / "a.bed", "--sample", "s", "--target", "t")
        enhdb("ingest", "annotation", store, WORK / "b.bed", "--kind", "conserved")
        db, (_, peers) = open_store(store), peer_task("intervals", WORK / "a.parquet", WORK / "b.parquet", THREADS)
        for work, (total, bedtools, awk) in ours.items():
            query = f"""WITH a AS NOT MATERIALIZED (SELECT chrom, start, "end" FROM peaks),
                b AS NOT MATERIALIZED (SELECT chrom, start, "end" FROM annotations)
                SELECT {total} FROM {work}('a', 'b')"""
            seconds, [(result,)] = best_of_three(db.sql(query).fetchall)
            command = f"bedtools {bedtools} -a {WORK / 'a.bed'} -b {WORK / 'b.bed'} > {WORK / 'out.bed'}"
            shell = timed("sh", "-c", command)
            theirs = peers[work] | {"bedtools": (shell.seconds, int(timed("awk", awk, WORK / "out.bed").output))}
            assert {answer for _, answer in theirs.values()} == {result}, (result, theirs)
            for peer in dict.fromkeys([min(theirs, key=lambda peer: theirs[peer][0]), "bedtools"]):
                yield Comparison(f"{work}, {size}", peer, theirs[peer][0], seconds)


def bigwig() -> Iterator[Comparison]:
    """A whole genome of 50 bp steps, six in ten of them non-zero, as bamCoverage writes by default."""
    rng, sizes, file = np.random.default_rng(0), human_sizes(), WORK / "genome.bw"
    with pyBigWig.open(str(file), "w") as out:
        out.addHeader(list(sizes.items()), maxZooms=2)
        for chrom, length in sizes.items():
            starts = np.flatnonzero(rng.random(length // 100 * 2) < 0.6) * 50
            out.addEntries(chrom, starts, values=(1 + rng.poisson(1, len(starts))) * 0.37, span=50)
    warm, store = new_store("warm", sizes), new_store("bigwig", sizes)
    timed(ENHDB, "ingest", "signal", warm, file, "--sample", "s", "--mark", "m")
    ours = timed(ENHDB, "ingest", "signal", store, file, "--sample", "s", "--mark", "m").seconds
    seconds, total = peer_task("binned_read", file)
    assert np.isclose(enhdb("sql", store, "SELECT sum(value) AS total FROM signal")[0]["total"], total, rtol=1e-5)
    yield Comparison("bigWig to stored bins, 3.1 Gb", "pybigtools' binned read alone", seconds, ours)
    options = flags(bwfiles=file, outFileName=WORK / "out.npz", binSize=100, numberOfProcessors=THREADS)
    command = [PEERS / "multiBigwigSummary", "bins", *options]
    small, large = (timed(*command, "--region", f"chr1:0:{bases}").seconds for bases in (100_000, 10_100_000))
    scaled_up = small + (large - small) * sum(sizes.values()) / 1e7
    yield Comparison("bigWig to stored bins, 3.1 Gb", "multiBigwigSummary (scaled up from 10 Mb)", scaled_up, ours)


def bam() -> Iterator[Comparison]:
    rng, sizes, file = np.random.default_rng(0), human_sizes(), WORK / "reads.bam"
    reads = random_intervals(np.full(10_000_000, 50), rng).with_row_index()
    stock = pl.Series(rng.choice(list("ACGT"), (5000, 50)).view("U50").ravel())
    bases = stock.gather(rng.integers(0, 5000, reads.height))
    with (WORK / "reads.sam").open("wb") as sam:
        sam.write("".join(f"@SQ\tSN:{chrom}\tLN:{sizes[chrom]}\n" for chrom in sorted(sizes)).encode())
        strands = pl.Series(16 * rng.integers(0, 2, reads.height))
        rest = pl.lit("30\t50M\t*\t0\t0\t") + bases + "\t*"
        rows = reads.select("index", strands, "chrom", pl.col("start") + 1, rest=rest)
        rows.write_csv(sam, separator="\t", include_header=False, quote_style="never")
    pysam.view("-1", "-@", str(THREADS), "-o", str(file), str(WORK / "reads.sam"), catch_stdout=False)
    pysam.index(str(file))
    (WORK / "reads.sam").unlink()
    ours = timed(ENHDB, "ingest", "signal", new_store("bam", sizes), file, "--sample", "s", "--mark", "m").seconds
    options = flags(binSize=100, extendReads=200, minMappingQuality=10, normalizeUsing="CPM")
    theirs = timed(PEERS / "bamCoverage", "-b", file, "-o", WORK / "out.bw", "-p", THREADS, *options).seconds
    yield Comparison("BAM to stored bins, 10 M reads", "bamCoverage", theirs, ours)


def segment() -> Iterator[Comparison]:
    rows = [
        ("sequence", DATA / "reference/chr20-chr21.fa.gz"),
        ("methylation", DATA / "methylomes/IMR90.chr21.tab.gz", "IMR90"),
    ]
    store = real_store("segment", [*rows, annotation("cpg-islands.bed.gz", "cpg_island")])
    ours = min(
        timed(ENHDB, "segment", store, "--sample", "IMR90", "--workers", 1, "--replace").seconds for _ in range(3)
    )
    yield Comparison("segment, IMR90 chr21", "MethylSeekR (its recorded time, on another machine)", 52, ours)


def startup() -> Iterator[Comparison]:
    store = new_store("startup", {"chr1": 1000})
    (WORK / "one.bed").write_text("chr1\t1\t9\t1\n")
    for number in range(100):
        open_store(store).ingest_signal(WORK / "one.bed", sample=number, mark="m")
        open_store(store).ingest_peaks(WORK / "one.bed", sample=number, target="t")
    theirs, ours = (
        min(timed(*command).seconds for _ in range(7))
        for command in ([sys.executable, "-c", "import duckdb"], [ENHDB, "sql", store, "select 1"])
    )
    yield Comparison("`sql 'select 1'`, 200 datasets", "`import duckdb`", theirs, ours)


def chromhmm() -> Iterator[Comparison]:
    """On all 23 chromosomes. Each tool starts from its own form of the data, ready made."""
    folder, rows = WORK / "chromhmm", files_of("signal", "genome-wide", "GM12878")
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "binary").mkdir(parents=True)
    tracks = {mark: pl.read_csv(str(file), separator="\t", has_header=False) for _, file, _, mark in rows}
    lengths = read_sizes(DATA / "reference/hg19.chrom.sizes")
    for chrom in tracks["H3K4me1"].to_series().unique():
        spans = {mark: track.filter(pl.nth(0) == chrom)[:, 1:3].to_numpy().T // 200 for mark, track in tracks.items()}
        calls = pl.DataFrame({mark: range_mask(lengths[chrom] // 200, *each) for mark, each in spans.items()})
        text = f"GM12878\t{chrom}\n" + calls.cast(pl.Int8).write_csv(separator="\t")
        (folder / f"binary/GM12878_{chrom}_binary.txt").write_text(text)
    store, start = real_store("chromhmm-store", rows + files_of("peaks", "peaks", "GM12878")), time.perf_counter()
    enhdb("train", "boost", store, "--sample", "GM12878", "--name", "m")
    enhdb("predict", store, "m", "--name", "r")
    ours = time.perf_counter() - start
    options = ["-p", THREADS, "-noenrich", "-nobrowser", "-noimage", "-noautoopen"]
    theirs = timed("ChromHMM", "LearnModel", *options, folder / "binary", folder / "out", 15, "hg19").seconds
    yield Comparison("train boost and predict, GM12878 genome-wide", "ChromHMM LearnModel, 15 states", theirs, ours)


if __name__ == "__main__":
    print("| Work | Peer | Peer, s | enhdb, s | Ratio |\n| --- | --- | --- | --- | --- |")
    for section in run_sections(
        intervals, bigwig, bam, chroma_scan, chroma_search, kmer_scan, segment, startup, chromhmm
    ):
        for row in section:
            print(
                f"| {row.work} | {row.peer} | {row.theirs:.3g} | {row.ours:.3g} | {row.theirs / row.ours:.3g}x |",
                flush=True,
            )
