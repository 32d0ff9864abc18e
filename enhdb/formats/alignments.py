"""SAM, BAM and CRAM as fragments. A proper pair counts once, over its whole length; a single read is extended."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from enhdb.compiled import compiled
from enhdb.errors import UserError
from enhdb.formats.bam import FIELDS, PAIRED, UNMAPPED, bam_records, has_strict_header
from enhdb.formats.bigfiles import damaged
from enhdb.formats.reads import DUPLICATE, LONGEST_FRAGMENT, REVERSE_TAG, SECOND_MATE_TAG, ReadRules, Reads, extended

if TYPE_CHECKING:
    import pysam

PROPER, MATE_UNMAPPED, REVERSE, SECOND_MATE = 0x2, 0x8, 0x10, 0x80
READS_AT_ONCE = 200_000
LONGEST_CLIP = 100
# htslib's bits for FLAG, RNAME, POS, MAPQ, CIGAR, RNEXT, PNEXT and TLEN. Without the bases, a CRAM needs no reference,
# so none is looked for at the address in its header.
CRAM_OPTIONS = [b"required_fields=0x1fe", b"decode_md=0"]


def alignment_sizes(path: Path) -> dict[str, int]:
    with _opened(path) as file:
        return dict(zip(file.references, file.lengths, strict=True))


def read_alignments(path: Path, kind: str, rules: ReadRules) -> Reads:
    reads = Reads(path, kind.upper(), (), alignment_sizes(path))
    reads.batches = _fragment_batches(reads, rules)
    return reads


@contextmanager
def _opened(path: Path) -> Iterator["pysam.AlignmentFile"]:
    import pysam

    pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(str(path.absolute()), format_options=CRAM_OPTIONS) as file:  # type: ignore[arg-type]
            yield file
    except (OSError, ValueError) as error:
        cause = error.__context__ or error  # after a failed read, closing fails too
        raise UserError(f"{path} cannot be read ({cause}); copy it again if it is cut off or damaged") from None


def _records(path: Path, rules: ReadRules) -> Iterator[np.ndarray]:
    with _opened(path) as file:
        if file.is_bam and file.compression == "BGZF" and has_strict_header(path):
            yield from bam_records(path, file.references, exact_above=rules.fragment_length)
            return
        rows = map(_fields, file)
        while len(batch := np.fromiter(islice(rows, READS_AT_ONCE), (np.int32, len(FIELDS)))):
            yield batch


def _fields(read: "pysam.AlignedSegment") -> tuple[int, ...]:
    start = read.reference_start
    end = read.reference_end or start
    skipped = sum(length for code, length in read.cigartuples or () if code == 3)
    place = (read.reference_id, start, end, end - start - skipped)
    return read.flag, read.mapping_quality, *place, read.next_reference_start, read.template_length


def _gathered(pieces: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    for piece in pieces:
        waiting.append(piece)
        if sum(map(len, waiting)) >= READS_AT_ONCE:
            yield np.concatenate(waiting)
            waiting = []
    if waiting:
        yield np.concatenate(waiting)


def _fragment_batches(reads: Reads, rules: ReadRules) -> Iterator[pl.DataFrame]:
    names, tally = pl.Series(list(reads.sizes), dtype=pl.Enum(list(reads.sizes))), np.zeros(2, np.int64)
    discordant: list[np.ndarray] = []

    def fragments(records: np.ndarray) -> pl.DataFrame:
        chrom, start, end, tag = _fragments(records, rules.fragment_length, rules.cut_sites)
        if len(chrom) and chrom.max() >= len(names):
            raise damaged(reads.path)
        named = names.gather(pl.Series(chrom))
        return pl.DataFrame({"chrom": named, "start": start, "end": end, "tag": tag, "line": None})

    def wanted(records: np.ndarray) -> np.ndarray:
        concordant, others = _filter(records, rules.exclude_flags | UNMAPPED, rules.min_mapq, tally)
        discordant.append(others)
        return concordant

    yield from map(fragments, _gathered(map(wanted, _records(reads.path, rules))))
    yield from map(fragments, _gathered([_one_mate_each(np.concatenate(discordant))] if discordant else []))
    reads.left_out = Counter({f"reads under MAPQ {rules.min_mapq}": int(tally[0])})
    reads.flagged_duplicates = int(tally[1])


def _one_mate_each(records: np.ndarray) -> np.ndarray:
    """Of pairs that are not proper: the first mates, and the second mates whose first was dropped."""
    flag, start, mate_start = (records[:, FIELDS.index(name)] for name in ("flag", "start", "mate_start"))
    second = flag & SECOND_MATE > 0
    pair = np.where(second, mate_start, start).astype(np.int64) << 32 | np.where(second, start, mate_start)
    return records[~second | ~np.isin(pair, pair[~second])]


@compiled(inline="always")
def _is_proper(flag: int, template: int) -> bool:
    return flag & (PAIRED | PROPER) == PAIRED | PROPER and 0 < abs(template) <= LONGEST_FRAGMENT


@compiled()
def _filter(records: np.ndarray, exclude_flags: int, min_mapq: int, tally: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The good records: single or properly paired, and discordant. Tallies low qualities and flagged duplicates."""
    kept, discordant = np.empty_like(records), np.empty_like(records)
    kept_count = discordant_count = 0
    for row in range(len(records)):
        flag = records[row, 0]
        if flag & exclude_flags & ~DUPLICATE or records[row, 2] < 0 or records[row, 3] < 0 or records[row, 5] <= 0:
            continue
        if records[row, 1] < min_mapq:
            tally[0] += 1
        elif flag & exclude_flags:
            tally[1] += not flag & SECOND_MATE
        elif flag & (PAIRED | MATE_UNMAPPED) != PAIRED or _is_proper(flag, records[row, 7]):
            for field in range(len(FIELDS)):
                kept[kept_count, field] = records[row, field]
            kept_count += 1
        else:
            for field in range(len(FIELDS)):
                discordant[discordant_count, field] = records[row, field]
            discordant_count += 1
    return kept[:kept_count], discordant[:discordant_count].copy()


@compiled()
def _fragments(
    records: np.ndarray, fragment_length: int, cut_sites: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    starts, ends = np.empty(len(records), np.int64), np.empty(len(records), np.int64)
    tags = np.empty(len(records), np.uint8)
    for row in range(len(records)):
        flag, start, end, length = records[row, 0], records[row, 3], records[row, 4], abs(records[row, 7])
        reverse = flag & REVERSE > 0
        if _is_proper(flag, length):
            # The forward mate's start, as clipping may leave the reverse mate's end short of the fragment's.
            forward_start = records[row, 6] if abs(records[row, 6] + length - end) <= LONGEST_CLIP else end - length
            starts[row] = max(forward_start, 0) if reverse else start
            ends[row], tags[row] = starts[row] + length, SECOND_MATE_TAG * (flag & SECOND_MATE > 0)
        else:
            starts[row], ends[row] = extended(
                end if reverse else start, records[row, 5], reverse, fragment_length, cut_sites
            )
            tags[row] = REVERSE_TAG * reverse
    return records[:, 2].astype(np.uint32), starts, ends, tags
