"""The genome's sequence, and other names for its chromosomes."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from enhdb.arrays import true_runs
from enhdb.errors import UserError, listing
from enhdb.formats.genomes import holds_sequence, read_aliases, read_sequences
from enhdb.ingest.job import Job, ingests
from enhdb.ingest.placing import Placer, require_same_sizes
from enhdb.progress import track
from enhdb.store.publish import Draft
from enhdb.store.sequence import DATASET, PACKED_FILE, N, encode, pack
from enhdb.store.store import Store


@ingests
def sequence(store: Store, *files: Path, replace: bool = False) -> Job:
    """Load the reference sequence. It may cover only some chromosomes.

    Args:
        files: FASTA or 2bit; give all of them at once
        replace: overwrite the sequence if there is one
    """
    if others := [file for file in files if not holds_sequence(file)]:
        raise UserError(f"{listing(others)} is neither FASTA, which starts with '>', nor 2bit")
    genome, placer = store.genome, Placer(store)

    def build(draft: Draft) -> dict[str, Any]:
        first_bases: dict[str, int] = {}
        gaps = []
        with (draft.folder / PACKED_FILE).open("wb") as packed:
            for file, chrom, letters in track(
                ((path, *each) for path in files for each in read_sequences(path)), "Packing sequence"
            ):
                require_same_sizes(
                    file, {chrom: len(letters)}, genome, "the store", "Use the store's assembly, and a whole file"
                )
                number = genome.find(chrom)
                if number is None or len(letters) != genome.lengths[number]:
                    placer.left_out["sequences that the store lacks"] += 1
                    placer.unknown_chroms[chrom] = None
                    continue
                if genome.names[number] in first_bases:
                    raise UserError(f"{file} repeats {chrom}; give each chromosome once")
                first_bases[genome.names[number]] = packed.tell() * 4
                codes = encode(letters)
                packed.write(pack(codes))
                starts, ends = true_runs(codes == N)
                gaps.append(np.column_stack([np.full(len(starts), number), starts, ends]))
        if not first_bases:
            raise placer.nothing_placed(files[0], placer.unknown_chroms)
        numbers, starts, ends = np.concatenate(gaps).T
        draft.write(
            "sequence_chroms", pl.DataFrame({"chrom": list(first_bases), "first_base": list(first_bases.values())})
        )
        draft.write("sequence_gaps", pl.DataFrame({"chrom": genome.named(numbers), "start": starts, "end": ends}))
        return placer.report(DATASET) | {"format": "sequence"}

    return Job(store, DATASET, "sequence_chroms", files, build, replace)


@ingests
def aliases(store: Store, file: Path, *, replace: bool = False) -> Job:
    """Load other names for the chromosomes, for the ingests that follow. `1` and `chr1` need none.

    Args:
        file: a UCSC chromAlias file
        replace: overwrite the aliases if there are some
    """
    exact, rows = set(store.genome.names), read_aliases(file)
    pairs: dict[str, str] = {}
    for row in rows:
        numbers = (store.genome.find(name) for name in sorted(row, key=lambda name: name not in exact))
        if (number := next((number for number in numbers if number is not None), None)) is not None:
            pairs |= {name: store.genome.names[number] for name in row if name not in exact}
    if not pairs:
        raise UserError(
            f"{file} gives no other name to any of the store's chromosomes ({listing(store.genome.names, 4)})"
        )

    def build(draft: Draft) -> dict[str, Any]:
        draft.write("aliases", pl.DataFrame({"alias": list(pairs), "chrom": list(pairs.values())}))
        return {"format": "chromAlias"}

    return Job(store, "aliases", "aliases", [file], build, replace)
