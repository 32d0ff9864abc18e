"""ChIP-seq signal."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from enhdb.errors import UserError, choose, listing, require_range
from enhdb.formats.reads import UNWANTED_FLAGS, ReadRules, looks_like_reads
from enhdb.formats.rows import Source
from enhdb.formats.table import Table
from enhdb.formats.text import ALIGNMENT_FORMATS, binary_format
from enhdb.formats.tracks import is_wig
from enhdb.ingest.bins import Bins, covered_spans, open_track, write_bins
from enhdb.ingest.job import Job, ingests
from enhdb.ingest.libraries import Library, open_reads
from enhdb.ingest.placing import Placer
from enhdb.store import names
from enhdb.store.genome import Genome
from enhdb.store.publish import Draft
from enhdb.store.store import Store

ISLAND_GAP_BP = 400
CONTROL_SMOOTHING_BP = 1000
TRACK_FORMATS = ("bigWig", "bedGraph", "wig")


@dataclass
class Pooled:
    values: np.ndarray
    covered: np.ndarray
    library: Library | None = None


@ingests
def signal(
    store: Store,
    *files: Path,
    sample: str,
    mark: str,
    control: Sequence[Path] = (),
    format: str | None = None,
    islands: bool = False,
    fdr: float = 0.01,
    fragment_length: int = 200,
    min_mapq: int = 10,
    exclude_flags: int = UNWANTED_FLAGS,
    reference: Path | None = None,
    replace: bool = False,
) -> Job:
    """Load one mark's signal, from tracks or from reads.

    Tracks are averaged. Reads are pooled, and stored as fragment coverage per million fragments.

    Args:
        files: bigWig, bedGraph, wig, BAM, SAM, CRAM, tagAlign, BED or BEDPE; several are replicates
        sample: the cell type or condition
        mark: such as H3K27ac
        control: the input library or track; the signal becomes the fold enrichment over it
        format: bedGraph, wig or reads, where the file does not show it
        islands: keep only the signal in enriched islands (reads only)
        fdr: the islands' false discovery rate
        fragment_length: extend single reads to this; 0 leaves them as they are
        min_mapq: skip alignments of lower mapping quality
        exclude_flags: skip alignments with any of these SAM flags; 2820 is the default, but keeps duplicates
        reference: the FASTA that a CRAM was written against
        replace: overwrite the dataset if it exists
    """
    require_range(fdr, "--fdr", 1e-300, 1)
    sample = store.sample_name(sample)
    mark = names.as_first_spelt(mark, (each.name for each in store.datasets("signal")), "the mark")
    format = format and choose(format, (*TRACK_FORMATS, "reads"), "--format")
    rules = ReadRules(fragment_length, min_mapq, exclude_flags, reference)
    placer = Placer(store)
    treated, controls = (
        [placer.check(_open_signal(file, format, rules)) for file in group] for group in (files, control)
    )
    from_reads = {source.format not in TRACK_FORMATS for source in treated + controls}
    if len(from_reads) > 1:
        raise UserError(f"{listing([*files, *control])} mix reads with tracks; give one kind")
    if islands and from_reads == {False}:
        raise UserError("--islands needs reads, such as a BAM; a track has no counts to test")

    def build(draft: Draft) -> dict[str, Any]:
        pooled = _pool(treated, placer)
        background = _pool(controls, placer) if controls else None
        spans = covered_spans(store.genome, pooled.covered)
        values = pooled.values
        found: dict[str, Any] = {"fragments": pooled.library.fragments} if pooled.library else {}
        if background:
            values = _fold_enrichment(store.genome, values, background.values, store.genome.bin_mask(spans))
        if islands and pooled.library:
            kept = pooled.library.islands(background.library if background else None, ISLAND_GAP_BP, fdr)
            values = values * store.genome.bin_mask(kept)
            found["islands"] = kept.height
        if not values.any():
            reason = "no island is enriched" if islands else "every value is 0"
            raise UserError(f"{listing(files)} gave no signal: {reason}")
        draft.constants["mark"] = mark
        write_bins(draft, "signal", store.genome, values, values != 0)
        draft.write("covered_spans", spans)
        return found | placer.report(draft.manifest.dataset)

    parameters: dict[str, Any] = {"control": list(control), "format": format, "islands_fdr": fdr if islands else None}
    if from_reads == {True}:
        parameters |= rules.parameters()
    return Job(store, f"signal/{sample}/{mark}", "signal", files, build, replace, sample, parameters)


def _open_signal(path: Path, format: str | None, rules: ReadRules) -> Source:
    kind = binary_format(path)
    unknown_text = not (kind or format or is_wig(path))
    if kind in ALIGNMENT_FORMATS or format == "reads" or (unknown_text and looks_like_reads(Table(path))):
        return open_reads(path, rules)
    return open_track(path, format)


def _pool(sources: list[Source], placer: Placer) -> Pooled:
    if sources[0].format not in TRACK_FORMATS:
        library = Library(sources, placer)
        return Pooled(library.bins.into_means(1e6 / library.fragments), library.bins.covered, library)
    tracks = (_read_track(source, placer) for source in sources)
    pooled = next(tracks)
    if len(sources) > 1:
        # A replicate counts where it has data, so one that covers part of the genome does not dilute the rest.
        replicates = placer.genome.bin_mask(covered_spans(placer.genome, pooled.covered)).astype(np.float32)
        for track in tracks:
            pooled.values += track.values
            replicates += placer.genome.bin_mask(covered_spans(placer.genome, track.covered))
            np.maximum(pooled.covered, track.covered, out=pooled.covered)
        pooled.values /= np.maximum(replicates, 1)
    return pooled


def _read_track(source: Source, placer: Placer) -> Pooled:
    bins = Bins(placer.genome)
    bins.add_track(source, placer)
    return Pooled(bins.into_means(), bins.covered)


def _fold_enrichment(genome: Genome, treated: np.ndarray, control: np.ndarray, assayed: np.ndarray) -> np.ndarray:
    """Each over its own mean, with a pseudocount of that mean on both sides."""
    from scipy.ndimage import uniform_filter1d

    if min(treated.min(), control.min()) < 0 or not control[assayed].any():
        raise UserError("--control needs coverage on the same regions on both sides; a log ratio has had its control")
    local = uniform_filter1d(control, CONTROL_SMOOTHING_BP // genome.bin_size | 1)
    return assayed * (treated / treated[assayed].mean() + 1) / (np.maximum(local, 0) / control[assayed].mean() + 1)
