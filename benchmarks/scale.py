"""Time every command on a simulated genome and on a tenth of it: python benchmarks/scale.py [GIGABASES]

The default is 3.1 Gb, with 38 marks, 28 M CpGs, 5 M conserved elements and 200 k peaks. 0.1 makes a quick run.
"""

import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from common import ENHDB, WORK, human_sizes, print_table, timed

from enhdb.example.simulation import MARKS, Simulation
from enhdb.parallel import Workers

MARK_NAMES = [*MARKS, *(f"mark{number}" for number in range(len(MARKS) + 1, 39))]


def write_mark(simulation: Simulation, folder: Path, number: int) -> None:
    simulation.rng = np.random.default_rng(number)
    simulation.write_signal(folder / f"{MARK_NAMES[number]}.bw", "liver", MARK_NAMES[number])


def simulate(folder: Path, share: float) -> None:
    sizes = human_sizes(share)
    simulation, rng = Simulation(sizes), np.random.default_rng(0)
    folder.mkdir(parents=True)
    (folder / "genome.sizes").write_text("".join(f"{chrom}\t{length}\n" for chrom, length in sizes.items()))
    simulation.write_sequence_and_methylome(folder / "genome.fa", folder / "methylation.tsv", "liver")
    simulation.write_annotations(folder)
    starts = {chrom: np.sort(rng.integers(0, length - 100, length // 620)) for chrom, length in sizes.items()}
    conserved = pl.concat(
        pl.DataFrame({"chrom": chrom, "start": each, "end": each + 40}) for chrom, each in starts.items()
    )
    conserved.write_csv(folder / "conserved.bed", separator="\t", include_header=False)
    sets = {
        "p300": simulation.enhancers("liver"),
        "DHS": simulation.of_type("shared", "liver", "promoter"),
        "TF": simulation.of_type("shared", "poised"),
    }
    for target, elements in sets.items():
        simulation.write_peaks(folder / f"{target}.narrowPeak", elements, 0.9)
    list(Workers().map(partial(write_mark, simulation, folder), range(len(MARK_NAMES)), "Simulating", holds_gil=True))
    rows = ["type,file,sample,mark,kind", *(f"signal,{mark}.bw,liver,{mark}," for mark in MARK_NAMES[1:])]
    rows += [f"peaks,{target}.narrowPeak,liver,{target}," for target in ("p300", "TF")]
    rows += [
        f"annotation,{file}.bed,,,{kind}"
        for file, kind in (("genes", "gene"), ("cpg_islands", "cpg_island"), ("vista", "vista"), ("fantom", "fantom"))
    ]
    (folder / "sheet.csv").write_text("\n".join(rows))


def commands(data: Path, store: Path) -> Iterator[tuple[str, list[object]]]:
    liver = ["--sample", "liver"]
    yield "init", [store, data / "genome.sizes"]
    yield "ingest sequence", [store, data / "genome.fa"]
    yield "ingest signal", [store, data / f"{MARK_NAMES[0]}.bw", *liver, "--mark", MARK_NAMES[0]]
    yield "ingest peaks", [store, data / "DHS.narrowPeak", *liver, "--target", "DHS"]
    yield "ingest annotation", [store, data / "conserved.bed", "--kind", "conserved"]
    yield "ingest methylation", [store, data / "methylation.tsv", *liver]
    yield "ingest sheet", [store, data / "sheet.csv"]
    yield "segment", [store, *liver]
    for method in ("chroma", "lmethyr", "boost"):
        yield f"train {method}", [store, *liver, "--name", method, "--holdout", "chr2"]
        yield f"predict ({method})", [store, method, "--name", method]
    yield "validate", [store, "boost"]
    yield "compare", [store, "boost", "chroma", "lmethyr"]
    yield "genes", [store, "boost", "--gene-sets", data / "gene_sets.gmt.gz"]
    yield "consensus", [store, "boost", "chroma", "--name", "both"]
    yield "stitch", [store, "boost", "--name", "super"]
    yield "report", [store, "boost", store / "report.html"]
    yield "export", [store, store / "scores.bw", "--run", "chroma"]
    yield "sql", [store, "methylation_at_enhancers"]
    yield "verify", [store]


def measure(share: float) -> dict[str, tuple[float, float]]:
    data, store, results = WORK / f"simulated-{share:.3f}", WORK / "scale-store", {}
    if not (data / "sheet.csv").exists():
        shutil.rmtree(data, ignore_errors=True)
        timed(sys.executable, __file__, "simulate", data, share)  # apart, as a child inherits its parent's peak memory
    shutil.rmtree(store, ignore_errors=True)
    for label, words in commands(data, store):
        result = timed(ENHDB, *label.partition(" (")[0].split(), *words)
        results[label] = result.seconds, result.peak_gb
        print(f"{share:.3f} {label}: {result.seconds:.1f} s, {result.peak_gb:.2f} GB", file=sys.stderr)
    return results


if __name__ == "__main__":
    if sys.argv[1:2] == ["simulate"]:
        simulate(Path(sys.argv[2]), float(sys.argv[3]))
        sys.exit()
    gigabases = float(sys.argv[1]) if sys.argv[1:] else 3.1
    small, large = measure(gigabases / 31), measure(gigabases / 3.1)
    rows = (
        [name, f"{small[name][0]:.1f}", f"{seconds:.1f}", f"{seconds / small[name][0]:.1f}x", f"{peak:.1f}"]
        for name, (seconds, peak) in large.items()
    )
    print_table(
        f"Every command on a simulated {gigabases} Gb genome",
        ["Command", "A tenth, s", "Whole, s", "Growth", "Peak memory, GB"],
        rows,
    )
