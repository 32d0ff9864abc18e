"""Peak sets, and other tools' enhancer calls."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from enhdb.errors import UserError, choose, listing, require_range
from enhdb.formats.intervals import open_table, read_intervals
from enhdb.formats.reads import UNWANTED_FLAGS, ReadRules, named_as_reads
from enhdb.formats.rows import refuse_rows
from enhdb.formats.text import binary_format
from enhdb.ingest.job import Job, ingests
from enhdb.ingest.libraries import Library, open_reads
from enhdb.ingest.placing import Placer
from enhdb.store import names
from enhdb.store.genome import Genome
from enhdb.store.publish import Draft
from enhdb.store.store import Store

PEAK_GAP_BP = 200
ROWS_PER_FILE = 2_000_000
# Matched against each word of the target, so that `ATAC-seq` and `p300_rep1` are understood.
ROLE_PATTERNS = {
    "p300": r"e?p300|cbp|crebbp",
    "open": r"dhss?|dnase\w*|(sc|sn|omni)?atac\w*|faire\w*|open|accessibility",
    "other": r"h[1-4][ab]?([krst]\d+\w*|z|x|fz|ac)|k\d+(ac|me\d)|h2a|ctcf|cohesin|rad21|smc[13]a?|stag[12]"
    r"|(rna)?pol(r2\w|2\w*|ii)?|rnap(ii|2)|input|igg|h[34]",
    "tf": r".*",
}


@ingests
def peaks(
    store: Store,
    file: Path,
    *,
    sample: str,
    target: str,
    role: str | None = None,
    format: str | None = None,
    one_based: bool = False,
    liftover: Path | None = None,
    control: Sequence[Path] = (),
    fdr: float = 0.01,
    fragment_length: int = 200,
    min_mapq: int = 10,
    exclude_flags: int = UNWANTED_FLAGS,
    reference: Path | None = None,
    replace: bool = False,
) -> Job:
    """Load a peak set, or call one from a library of reads.

    Args:
        file: BED, narrowPeak, broadPeak, gappedPeak, MACS xls or bigBed; or reads as BAM, CRAM, tagAlign or BEDPE
        sample: the cell type or condition
        target: what was assayed, such as p300, DHS, ATAC or NANOG
        role: what it is evidence of: p300, open, tf or other; inferred from the target if left out
        format: bed, narrowPeak, broadPeak, gappedPeak or reads, where the file does not show it
        one_based: the file counts from 1 and includes both ends
        liftover: a chain file from the file's assembly to the store's
        control: for reads, the input library
        fdr: for reads, the peaks' false discovery rate
        fragment_length: extend single reads to this
        min_mapq: skip alignments of lower mapping quality
        exclude_flags: skip alignments with any of these SAM flags
        reference: the FASTA that a CRAM was written against
        replace: overwrite the dataset if it exists
    """
    require_range(fdr, "--fdr", 1e-300, 1)
    sample = store.sample_name(sample)
    target = names.as_first_spelt(target, (each.name for each in store.datasets("peaks")), "the target")
    role = choose(role, ROLE_PATTERNS, "--role") if role else role_of(target)
    from_reads = binary_format(file) in ("bam", "cram") or (
        format.lower() == "reads" if format else named_as_reads(file)
    )
    if (control and not from_reads) or (from_reads and (liftover or one_based)):
        raise UserError("--control is for reads; --liftover and --one-based are for peak files")
    rules = ReadRules(fragment_length, min_mapq, exclude_flags, reference)
    placer = Placer(store, liftover)
    source = placer.check(
        open_reads(file, rules) if from_reads else read_intervals(*open_table(file), format, one_based)
    )
    controls = [placer.check(open_reads(each, rules)) for each in control]

    def build(draft: Draft) -> dict[str, Any]:
        draft.constants |= {"target": target, "role": role}
        if from_reads:
            batches: Iterable[pl.DataFrame] = [
                _call_peaks(Library([source], placer), Library(controls, placer) if controls else None, fdr, file)
            ]
        else:
            batches = placer.place(source)
        write_sorted(draft, "peaks", store.genome, batches)
        return {"role": role} | placer.report(draft.manifest.dataset)

    parameters: dict[str, Any] = {"role": role, "format": format, "one_based": one_based, "liftover": liftover}
    if from_reads:
        parameters |= {"control": list(control), "fdr": fdr, **rules.parameters()}
    return Job(store, f"peaks/{sample}/{target}", "peaks", [file], build, replace, sample, parameters)


@ingests
def predictions(
    store: Store,
    file: Path,
    *,
    sample: str,
    name: str,
    states: Sequence[str] = (),
    one_based: bool = False,
    liftover: Path | None = None,
    replace: bool = False,
) -> Job:
    """Load another tool's enhancer calls as a run. Calls with no score rank by their length.

    Args:
        file: BED or a relative, or a ChromHMM segmentation
        sample: the cell type or condition
        name: the run's name
        states: the states of a segmentation that are enhancers, such as E8 or 4_Strong_Enhancer
        one_based: the file counts from 1 and includes both ends
        liftover: a chain file from the file's assembly to the store's
        replace: overwrite the run if it exists
    """
    sample = store.sample_name(sample)
    name = names.checked(name, "the run name")
    placer = Placer(store, liftover)
    source = placer.check(read_intervals(*open_table(file), None, one_based))

    def build(draft: Draft) -> dict[str, Any]:
        calls, ranked_by = _scored(_of_states(pl.concat(placer.place(source)), states, file), by_name=not states)
        refuse_rows(
            file, calls["line"], calls["score"].cast(float).is_infinite(), "the score is infinite; give it a finite one"
        )
        draft.constants["run"] = name
        write_sorted(draft, "predictions", store.genome, [calls])
        return {"ranked_by": ranked_by} | placer.report(draft.manifest.dataset)

    parameters = {"states": ",".join(states), "one_based": one_based, "liftover": liftover}
    return Job(store, f"run/{name}", "predictions", [file], build, replace, sample, parameters)


def role_of(target: str) -> str:
    words = re.findall(r"[a-z0-9]+", target.lower())
    return next(
        role for role, pattern in ROLE_PATTERNS.items() if any(re.fullmatch(pattern, word) for word in words or [""])
    )


def write_sorted(draft: Draft, table: str, genome: Genome, batches: Iterable[pl.DataFrame]) -> None:
    """Write in sorted files of bounded size."""
    waiting: list[pl.DataFrame] = []
    for batch in batches:
        if sum(map(len, waiting)) >= ROWS_PER_FILE:
            draft.write(table, genome.sort(pl.concat(waiting)), len(draft.rows))
            waiting = []
        waiting.append(batch)
    draft.write(table, genome.sort(pl.concat(waiting)), len(draft.rows))


def _call_peaks(library: Library, control: Library | None, fdr: float, file: Path) -> pl.DataFrame:
    islands = library.islands(control, PEAK_GAP_BP, fdr)
    genome = library.bins.genome
    if islands.is_empty():
        raise UserError(f"{file} has no enriched region at an FDR of {fdr}; check the library, or raise --fdr")
    size = genome.bin_size
    highest = np.array(
        [np.argmax(library.bins.totals[first:end]) for first, end in zip(*genome.bin_ranges(islands), strict=True)]
    )
    summit = (pl.col("start") // size + pl.Series(highest)) * size + size // 2
    return islands.with_columns(summit=summit.clip(pl.col("start"), pl.col("end") - 1))


def _of_states(rows: pl.DataFrame, states: Sequence[str], file: Path) -> pl.DataFrame:
    present = rows["name"].drop_nulls().unique().sort()
    if not states:
        abutting = (rows["start"] == rows["end"].shift()).mean()
        if 1 < len(present) <= 200 and isinstance(abutting, float) and abutting > 0.5:
            raise UserError(
                f"{file} is a segmentation; choose its enhancer states with --states, from {listing(present, 30)}"
            )
        return rows

    def matching(state: str) -> list[str]:
        """`8` also finds E8 and 8_Enhancer, and `Enh` finds 7_Enh."""
        pattern = rf"(?i)[EU]?{re.escape(state)}(_.*)?" if state.isdigit() else rf"(?i)(\d+_)?{re.escape(state)}"
        if not (found := [name for name in present if re.fullmatch(pattern, name)]):
            raise UserError(f"{file} has no state {state!r}; it has {listing(present, 30)}")
        return found

    return rows.filter(pl.col("name").is_in([name for state in states for name in matching(state)]))


def _scored(calls: pl.DataFrame, by_name: bool) -> tuple[pl.DataFrame, str]:
    candidates = {"score": calls["score"], "signal value": calls["signal_value"]}
    if by_name and calls["score"].is_null().all():
        candidates["fourth column"] = calls["name"].cast(pl.Float64, strict=False)
    for description, score in candidates.items():
        if score.drop_nulls().n_unique() > 1:
            return calls.with_columns(score=score), description
    return calls.with_columns(score=pl.col("end") - pl.col("start")), "length"
