"""ChIP-seq and accessibility signal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace as changed
from pathlib import Path

import polars as pl

from enhdb.errors import UserError, choose, listing, require_range
from enhdb.formats.read_layouts import holds_reads, may_be_reads
from enhdb.formats.reads import UNWANTED_FLAGS, ReadRules, Reads, has_cut_sites
from enhdb.formats.rows import Source
from enhdb.formats.table import Table
from enhdb.formats.text import ALIGNMENT_FORMATS, binary_format
from enhdb.formats.tracks import is_wig
from enhdb.ingest.bin_rows import write_bins
from enhdb.ingest.bins import open_track
from enhdb.ingest.job import Job, ingests
from enhdb.ingest.libraries import Binned, bin_library, open_reads, windows_of
from enhdb.ingest.placing import Placer
from enhdb.ingest.replicates import pool_reads, pool_tracks
from enhdb.records import Json
from enhdb.signal.control import fold_enrichment
from enhdb.signal.islands import find_islands
from enhdb.signal.libraries import keeps_libraries
from enhdb.signal.units import FRAGMENTS, RATIO, UNITS
from enhdb.store import names
from enhdb.store.checksums import checksum
from enhdb.store.publish import Draft
from enhdb.store.store import Store

ISLAND_GAP_BP = 400
TRACK_FORMATS = ("bigWig", "bedGraph", "wig")


@ingests
def signal(
    store: Store,
    *files: Path,
    sample: str,
    mark: str,
    control: Sequence[Path] = (),
    replicates: Sequence[str] = (),
    batches: Sequence[str] = (),
    unit: str | None = None,
    format: str | None = None,
    columns: Sequence[str] = (),
    islands: bool = False,
    fdr: float = 0.01,
    fragment_length: int = 200,
    min_mapq: int = 10,
    exclude_flags: int = UNWANTED_FLAGS,
    reference: Path | None = None,
    replace: bool = False,
) -> Job:
    """Load one mark's signal, from tracks or from reads.

    Each file is kept as a library. Tracks are put on one scale and averaged. Reads lose their duplicates, and are
    pooled as fragment coverage per million fragments.

    Args:
        files: bigWig, bedGraph, wig, BAM, SAM, CRAM, tagAlign, BED, BEDPE or fragments; several are replicates
        sample: the cell type or condition
        mark: such as H3K27ac
        control: the input library or track; the signal becomes the fold enrichment over it
        replicates: a label for each file; 1, 2 and so on if left out
        batches: the batch of each file, which `differential` allows for
        unit: what a track measures: fragments, coverage, ratio, log-ratio or 0/1; inferred if left out
        format: bedGraph, wig or reads, where the file does not show it
        columns: a track's columns in order, such as chrom,start,end,-,value, where no header says
        islands: keep only the signal in enriched islands (reads only)
        fdr: the islands' false discovery rate
        fragment_length: extend single reads to this; 0 leaves them as they are
        min_mapq: skip alignments of lower mapping quality
        exclude_flags: skip alignments with any of these SAM flags; 2820 is the default, but keeps duplicates
        reference: not needed, as a CRAM is read without its FASTA
        replace: overwrite the dataset if it exists
    """
    require_range(fdr, "--fdr", 1e-300, 1)
    sample = store.sample_name(sample)
    mark = names.as_first_spelt(mark, (each.name for each in store.datasets("signal")), "the mark")
    format = format and choose(format, (*TRACK_FORMATS, "reads"), "--format")
    unit = unit and choose(unit.replace("-", " ").replace("_", " "), UNITS, "--unit")
    described = _described(files, control, replicates, batches)
    rules = ReadRules(fragment_length, min_mapq, exclude_flags, reference, has_cut_sites(mark))
    placer, genome = Placer(store), store.genome
    treated, controls = (
        [placer.check(_open_signal(file, format, columns, rules)) for file in group] for group in (files, control)
    )
    from_reads = any(isinstance(source, Reads) for source in treated + controls)
    if from_reads and not all(isinstance(source, Reads) for source in treated + controls):
        raise UserError(f"{listing([*files, *control])} mix reads with tracks; give one kind")
    if islands and not from_reads:
        raise UserError("--islands needs reads, such as a BAM; a track has no counts to test")
    if from_reads and unit not in (None, FRAGMENTS):
        raise UserError(f"--unit {unit} is for tracks; the unit of reads is fragments")
    is_signal = len(files) == 1 and not control and not islands

    def kept_libraries(draft: Draft) -> Iterator[Binned]:
        for number, (source, row) in enumerate(zip(treated, described, strict=True)):
            library = bin_library(source, placer, unit, for_islands=islands)
            if not library.values.any():
                raise UserError(f"{source.path} gave no signal: every value is 0")
            row |= {"unit": library.unit, "fragments": library.fragments, "duplicates": library.duplicates}
            if not is_signal:
                draft.constants["replicate"] = row["replicate"]
                own = {"value": library.values, "count": library.counts}
                write_bins(draft, "stored_library_bins", genome, library.values, own, number)
                del draft.constants["replicate"], own
            yield library
            del library

    def build(draft: Draft) -> Json:
        def pool(libraries: Iterable[Binned], count: int) -> Binned:
            return pool_reads(libraries) if from_reads else pool_tracks(genome, libraries, count, draft.folder)

        draft.constants["mark"] = mark
        pooled = pool(kept_libraries(draft), len(files))
        spans = pooled.spans(genome)
        found: Json = {"libraries": len(files), "unit": RATIO if control else pooled.unit}
        totals = {"fragments": pooled.fragments, "duplicates": pooled.duplicates}
        found |= {name: total for name, total in totals.items() if total is not None}
        in_control = None
        if controls:
            inputs = (bin_library(each, placer, for_islands=islands, is_control=True) for each in controls)
            background = pool(inputs, len(controls))
            control_values, in_control = background.values, background.window_counts
            del background
            fold_enrichment(genome, pooled.values, control_values, genome.bin_mask(spans))
        if pooled.window_counts is not None:
            kept = find_islands(windows_of(genome), pooled.window_counts, in_control, ISLAND_GAP_BP, fdr)
            if kept.is_empty():
                raise UserError(f"{listing(files)} gave no signal: no island is enriched")
            pooled.values *= genome.bin_mask(kept)
            found["islands"] = kept.height
        write_bins(draft, "signal", genome, pooled.values, {"value": pooled.values, "count": pooled.counts})
        draft.write("stored_libraries", pl.DataFrame(described).with_columns(is_signal=is_signal))
        draft.write("covered_spans", spans)
        return found | placer.report(draft.manifest.dataset)

    parameters: Json = {"control": list(control), "format": format, "islands_fdr": fdr if islands else None}
    if from_reads:
        parameters |= rules.parameters()
    job = Job(store, f"signal/{sample}/{mark}", "signal", files, build, replace, sample, parameters)
    added: Json = {"unit": unit, "columns": ",".join(columns) or None, "libraries": len(files)}
    if replicates or batches:
        labelled = (
            f"{checksum(file)[:12]} {row['replicate']} {row['batch']}"
            for file, row in zip(files, described, strict=True)
        )
        added["labels"] = ", ".join(sorted(labelled))
    old = store.find(job.dataset)
    if old and not keeps_libraries(old) and job.is_loaded():
        # Store format 1 holds all of a lone track. Anything else is read again, for what it did not keep.
        if is_signal and not (from_reads or replace or unit or batches):
            return job
        job.replace = True
    return changed(job, parameters=parameters | added)


def _described(
    files: Sequence[Path], control: Sequence[Path], replicates: Sequence[str], batches: Sequence[str]
) -> list[Json]:
    """What is known of each library before it is read."""
    for flag, labels in (("--replicates", replicates), ("--batches", batches)):
        if labels and len(labels) != len(files):
            raise UserError(f"{flag} has {len(labels)} labels for {len(files)} files; give one for each file")
    labels = [names.checked(label, "the replicate") for label in replicates] or [str(n + 1) for n in range(len(files))]
    if len(set(map(names.key, labels))) < len(labels):
        raise UserError(f"two files have the same replicate label, in {listing(labels)}; give each its own")
    controls = ", ".join(_printable(file.name) for file in control) or None
    return [
        {"replicate": label, "batch": batch or None, "control": controls, "file": _printable(str(file.absolute()))}
        for file, label, batch in zip(files, labels, batches or [""] * len(files), strict=True)
    ]


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def _open_signal(path: Path, format: str | None, columns: Sequence[str], rules: ReadRules) -> Source:
    kind = binary_format(path)
    if kind in ALIGNMENT_FORMATS or format == "reads":
        return open_reads(path, rules)
    if not (kind or format or columns or is_wig(path)) and (holds_reads(table := Table(path)) or may_be_reads(table)):
        return open_reads(path, rules)
    return open_track(path, format, columns)
