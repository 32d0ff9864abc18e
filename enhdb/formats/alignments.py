"""SAM, BAM and CRAM as fragments. A proper pair counts once, over its whole length; a single read is extended."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from struct import Struct
from typing import Any

import numpy as np
import polars as pl

from enhdb.errors import UserError
from enhdb.formats.reads import LONGEST_FRAGMENT, ReadRules, extended
from enhdb.formats.rows import Source
from enhdb.parallel import Workers

PAIRED, PROPER, REVERSE, SECOND_MATE = 0x1, 0x2, 0x10, 0x80
READS_PER_STEP = 200
READS_AT_ONCE = 100_000
PIECE_BYTES, LARGEST_PIECE_BYTES = 12 << 20, 400 << 20
PIECES_WORTH_PROCESSES = 5
OFFSET_BITS = 16  # an offset's lowest bits count within a compressed block

Piece = tuple[int | None, int | None]  # file offsets; the last piece runs to the end


def alignment_sizes(path: Path) -> dict[str, int]:
    with _opened(path) as file:
        return dict(zip(file.references, file.lengths, strict=True))


def read_alignments(path: Path, kind: str, rules: ReadRules) -> Source:
    sizes = alignment_sizes(path)
    names = pl.Series(list(sizes))
    batches = (_fragments(reads, names, rules) for reads in _all_reads(path, kind, rules))
    return Source(path, kind.upper(), batches, sizes)


def _all_reads(path: Path, kind: str, rules: ReadRules) -> Iterator[np.ndarray]:
    pool = Workers.readers()
    pieces = _pieces(path) if kind == "bam" and pool.local_count > 1 else []
    if pieces:
        yield from chain.from_iterable(pool.map(partial(_read_piece, path), pieces, holds_gil=True))
    else:
        with _opened(path, rules.reference, threads=2) as file:
            yield from _as_arrays(file)


@contextmanager
def _opened(path: Path, reference: Path | None = None, threads: int = 1, also: str = "") -> Iterator[Any]:
    import pysam

    # With this unset, htslib would look for a CRAM's reference on the network.
    os.environ.setdefault("REF_PATH", os.devnull)
    pysam.set_verbosity(0)
    try:
        fasta = str(reference.absolute()) if reference else None
        with pysam.AlignmentFile(str(path.absolute()), threads=threads, reference_filename=fasta) as file:
            yield file
    except (OSError, ValueError) as error:
        hint = "give its FASTA as --reference, or " if path.suffix.lower() == ".cram" else also
        cause = error.__context__ or error  # after a failed read, closing fails too
        raise UserError(f"{path} cannot be read ({cause}); {hint}copy it again if it is cut off or damaged") from None


def _pieces(path: Path) -> list[Piece]:
    """File offsets that share the reads out, or none. The index only suggests them: every read is still read."""
    size = path.stat().st_size
    if size < PIECES_WORTH_PROCESSES * PIECE_BYTES:
        return []
    try:
        with _opened(path) as file:
            cuts = [file.tell()]
            for offset in sorted(_offsets_along_genome(file, 4 * size // PIECE_BYTES)):
                if offset - cuts[-1] >= PIECE_BYTES << OFFSET_BITS:
                    cuts.append(offset)
    except UserError:  # there is no index, or it is another file's
        return []
    # A piece is held in memory, so a file with most of its reads in one place is streamed instead.
    largest = np.diff([*(cut >> OFFSET_BITS for cut in cuts), size]).max()
    return list(pairwise([*cuts, None])) if len(cuts) > 1 and largest < LARGEST_PIECE_BYTES else []


def _offsets_along_genome(file: Any, count: int) -> Iterator[int]:
    # The index's own read counts would share better, but pysam crashes on those of an index that is out of date.
    firsts = np.cumsum([0, *file.lengths])
    for place in np.linspace(0, firsts[-1], count, endpoint=False, dtype=int):
        number = int(np.searchsorted(firsts, place, "right")) - 1
        if next(file.fetch(tid=number, start=int(place - firsts[number])), None):
            yield file.tell()


def _read_piece(path: Path, piece: Piece) -> list[np.ndarray]:
    first, stop = piece
    with _opened(path, also="index it again, or ") as file:
        file.seek(first)
        return list(_as_arrays(file if stop is None else chain.from_iterable(_reads_up_to(file, stop))))


def _reads_up_to(file: Any, stop: int) -> Iterator[list[Any]]:
    """Asking for the offset is slow, so only the last few reads go one by one."""
    for count in (READS_PER_STEP, 1):
        offset = file.tell()
        while (reads := list(islice(file, count))) and file.tell() <= stop:
            offset = file.tell()
            yield reads
        file.seek(offset)
    if offset != stop:
        raise ValueError("its index does not match it")


def _as_arrays(reads: Iterable[Any]) -> Iterator[np.ndarray]:
    """A row of six integers for each read that is aligned."""
    pack = Struct("6i").pack
    packed = (
        pack(read.flag, read.mapping_quality, read.reference_id, read.reference_start, end, read.template_length)
        for read in reads
        if (end := read.reference_end)
    )
    while batch := b"".join(islice(packed, READS_AT_ONCE)):
        yield np.frombuffer(batch, np.int32).reshape(-1, 6)


def _fragments(reads: np.ndarray, chroms: pl.Series, rules: ReadRules) -> pl.DataFrame:
    flag, quality = reads.T[:2]
    wanted = (flag & (rules.exclude_flags | SECOND_MATE) == 0) & (quality >= rules.min_mapq)
    flag, _, chrom, start, end, template = np.ascontiguousarray(reads.compress(wanted, axis=0).T, np.int64)
    length = np.abs(template)
    paired = (flag & (PAIRED | PROPER) == PAIRED | PROPER) & (length > 0) & (length <= LONGEST_FRAGMENT)
    frame = pl.DataFrame({"chrom": chroms.gather(chrom), "start": start, "end": end, "line": None})
    return extended(frame, flag & REVERSE > 0, np.where(paired, length, rules.fragment_length))
