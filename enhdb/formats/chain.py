"""UCSC chain files."""

from pathlib import Path

import polars as pl

from enhdb.errors import UserError, at_line
from enhdb.formats.text import lines

BLOCK_COLUMNS = ("chain", "chrom", "start", "end", "new_chrom", "new_start", "flipped", "new_length")


def read_chain(path: Path) -> tuple[pl.DataFrame, dict[str, int], dict[str, int]]:
    """The aligned blocks, and both assemblies' sizes. A flipped block's `new_start` is on the minus strand."""
    blocks, old_sizes, new_sizes, chain = [], {}, {}, None
    for number, line in lines(path):
        fields = line.split()
        try:
            if fields[0] == "chain" and chain is None:
                chain, chrom, new_chrom, flipped = number, fields[2], fields[7], fields[9] == "-"
                old_sizes[chrom], start, new_sizes[new_chrom], new_start = (int(fields[i]) for i in (3, 5, 8, 10))
            elif chain is not None:
                size, old_gap, new_gap = map(int, fields if len(fields) > 1 else [*fields, "0", "0"])
                blocks.append((chain, chrom, start, start + size, new_chrom, new_start, flipped, new_sizes[new_chrom]))
                start, new_start = start + size + old_gap, new_start + size + new_gap
                chain = chain if len(fields) > 1 else None
            elif not line.startswith("#"):
                raise ValueError
        except (ValueError, IndexError):
            raise at_line(path, number, f"{line[:60]!r} is not a line of a chain file") from None
    if chain is not None or not blocks:
        raise UserError(f"{path} is empty or cut off; download the chain file again")
    return pl.DataFrame(blocks, BLOCK_COLUMNS, orient="row"), old_sizes, new_sizes
