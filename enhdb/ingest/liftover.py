"""Intervals from one assembly to another."""

from pathlib import Path

import numpy as np
import polars as pl

from enhdb.errors import UserError
from enhdb.formats.chain import read_chain
from enhdb.store.assemblies import recognise
from enhdb.store.genome import Genome

LEAST_MATCH = 0.95


class Chain:
    def __init__(self, path: Path) -> None:
        blocks, old_sizes, self.new_sizes = read_chain(path)
        self.old_genome = Genome(old_sizes, 1)
        self.old_assembly = recognise(old_sizes)
        self.blocks = self.old_genome.sort(blocks)
        self.starts, self.ends = (self.old_genome.on_axis(self.blocks, column) for column in ("start", "end"))
        if (self.starts[1:] < self.ends[:-1]).any():
            raise UserError(f"{path} maps some bases to two places; use a liftOver chain (.over.chain), not all chains")
        self.aligned_before = np.concatenate([[0], np.cumsum(self.ends - self.starts)])

    def lift(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The rows whose ends lie on one chain, that align over 95% of their bases, and that no more than double."""
        start, end = (self.old_genome.on_axis(batch, column) for column in ("start", "end"))
        first = self._block_from(start)
        last = np.maximum(np.searchsorted(self.starts, end) - 1, 0)
        low = np.maximum(start, self.starts[first])
        high = np.minimum(end, self.ends[last])
        aligned = self._aligned_up_to(high, last) - self._aligned_up_to(low, first)
        chains = self.blocks["chain"].to_numpy()
        one_end = self._moved(low, first)
        other_end = self._moved(high - 1, last)
        new_start = np.minimum(one_end, other_end)
        new_end = np.maximum(one_end, other_end) + 1
        columns = {
            "chrom": self.blocks["new_chrom"].gather(first),
            "start": pl.Series(new_start),
            "end": pl.Series(new_end),
        }
        if "summit" in batch.columns:
            summit = self.old_genome.on_axis(batch, "summit")
            block = self._block_from(summit)
            moved = self._moved(np.maximum(summit, self.starts[block]), block)
            columns["summit"] = pl.Series(np.clip(moved, new_start, new_end - 1))
        if "strand" in batch.columns:
            opposite = batch["strand"].replace({"+": "-", "-": "+"})
            columns["strand"] = opposite.zip_with(self.blocks["flipped"].gather(first), batch["strand"])
        whole = (first <= last) & (chains[first] == chains[last]) & (aligned >= LEAST_MATCH * (end - start))
        return batch.with_columns(**columns).filter(whole & (new_end - new_start <= 2 * (end - start)))

    def _aligned_up_to(self, positions: np.ndarray, block: np.ndarray) -> np.ndarray:
        return self.aligned_before[block] + positions - self.starts[block]

    def _block_from(self, positions: np.ndarray) -> np.ndarray:
        """The block that holds each position, or else the next."""
        return np.minimum(np.searchsorted(self.ends, positions, "right"), len(self.ends) - 1)

    def _moved(self, positions: np.ndarray, block: np.ndarray) -> np.ndarray:
        new_start, flipped, new_length = (
            self.blocks[name].to_numpy()[block] for name in ("new_start", "flipped", "new_length")
        )
        along = new_start + positions - self.starts[block]
        return np.where(flipped, new_length - 1 - along, along)
