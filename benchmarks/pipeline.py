"""`enhdb pipeline` beside the usual tools, from reads to changed enhancers: python benchmarks/pipeline.py

Two samples, each with two H3K27ac libraries and an input, of 20 M simulated reads apiece. It needs the environment
of `make peers`, and Debian's bedtools, subread and r-bioc-edger.
"""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import ENHDB, WORK, print_table, timed
from simulated_reads import experiment

from enhdb.resources import cpu_budget

PEERS = WORK / "peers-pipeline/bin"
CORES = cpu_budget()
SAMPLES, REPLICATES = ("A", "B"), (1, 2)
EDGER = """
suppressMessages(library(edgeR))
table <- read.delim(commandArgs(TRUE)[1], comment.char = "#")
design <- model.matrix(~ factor(c(1, 1, 2, 2)))
counts <- estimateDisp(calcNormFactors(DGEList(table[, 7:10])), design)
tests <- topTags(glmQLFTest(glmQLFit(counts, design)), Inf, sort.by = "none")$table
write.table(cbind(table[, 2:4], tests), commandArgs(TRUE)[2], sep = "\\t", quote = FALSE, row.names = FALSE)
cat(sum(tests$FDR < 0.05))
"""


def chips(data: Path, sample: str) -> list[Path]:
    return [data / f"{sample}.H3K27ac.{replicate}.bam" for replicate in REPLICATES]


def usual_tools(data: Path, out: Path) -> tuple[dict[str, float], str]:
    seconds, bams = {}, [bam for sample in SAMPLES for bam in chips(data, sample)]
    options = [
        "--binSize",
        100,
        "--extendReads",
        200,
        "--minMappingQuality",
        10,
        "--normalizeUsing",
        "CPM",
        "-p",
        CORES,
    ]
    coverage = (timed(PEERS / "bamCoverage", "-b", bam, "-o", out / f"{bam.stem}.bw", *options) for bam in bams)
    seconds["bamCoverage"] = sum(each.seconds for each in coverage)

    def call_peaks(sample: str) -> None:
        reads = ["-t", *chips(data, sample), "-c", data / f"{sample}.input.bam"]
        timed(PEERS / "macs3", "callpeak", *reads, "--nomodel", "--extsize", 200, "-n", sample, "--outdir", out)

    start = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:  # MACS3 uses one core, so the samples run side by side
        list(pool.map(call_peaks, SAMPLES))
    seconds["MACS3"] = time.perf_counter() - start
    merge = """sort -k1,1 -k2,2n "$0"/*.narrowPeak | bedtools merge | awk -v OFS='\t' '{print NR,$1,$2+1,$3,"."}'"""
    merged = timed("bash", "-c", merge, out)
    (out / "peaks.saf").write_text(merged.output)
    counting = ["-F", "SAF", "-a", out / "peaks.saf", "-Q", 10, "--ignoreDup", "-T", CORES, "-o", out / "counts.tsv"]
    seconds["bedtools and featureCounts"] = merged.seconds + timed("featureCounts", *counting, *bams).seconds
    (out / "test.R").write_text(EDGER)
    tested = timed("Rscript", out / "test.R", out / "counts.tsv", out / "changes.tsv")
    return seconds | {"edgeR": tested.seconds}, tested.output


def warm_cache(data: Path) -> None:
    """So that neither side waits for the disk."""
    subprocess.run(["cat", *data.glob("*.bam")], stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    data, out = WORK / "bams", WORK / "pipeline"
    if not (data / "sheet.tsv").exists():
        experiment(data)
    shutil.rmtree(out, ignore_errors=True)
    (out / "peers").mkdir(parents=True)
    for bam in data.glob("*.bam"):
        bam.touch()  # so that no checksum is remembered
    warm_cache(data)
    command = [ENHDB, "pipeline", data / "sheet.tsv", out / "enhdb", "--genome", data / "genome.sizes"]
    ours, again = timed(*command, summed=True), timed(*command)
    print(ours.output, f"enhdb took {ours.seconds:.0f} s and {ours.peak_gb:.1f} GB", flush=True)
    warm_cache(data)
    theirs, changed = usual_tools(data, out / "peers")
    total = sum(theirs.values())
    table = [
        *([tool, f"{seconds:.0f}"] for tool, seconds in theirs.items()),
        [f"Those together ({changed} regions change)", f"{total:.0f}"],
        [f"enhdb pipeline ({ours.peak_gb:.1f} GB, all processes summed)", f"{ours.seconds:.0f}"],
        ["Ratio", f"{total / ours.seconds:.1f}x"],
        ["enhdb pipeline again", f"{again.seconds:.1f}"],
    ]
    print_table(f"From reads to changed enhancers, on {CORES} cores", ["", "Seconds"], table)


if __name__ == "__main__":
    main()
