"""One chromosome's CpGs."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Cpgs:
    chrom: int
    positions: np.ndarray  # of the C, 1-based: MethylSeekR's midpoints round on these
    methylated: np.ndarray
    coverage: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    def where(self, keep: np.ndarray) -> "Cpgs":
        return Cpgs(self.chrom, self.positions[keep], self.methylated[keep], self.coverage[keep])

    def levels(self) -> np.ndarray:
        return self.methylated / self.coverage

    def index_range(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first CpG whose C is in each 0-based interval, and the one after the last."""
        return np.searchsorted(self.positions, starts, "right"), np.searchsorted(self.positions, ends, "right")
