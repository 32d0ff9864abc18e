"""The weighted linear SVM, and the cross-validated choice of its sets, weights and C."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.svm import LinearSVC

from enhdb.models.metrics import harmonic_mean

FOLDS = 5
DELTAS = (0.05, 0.1, 0.2, 0.4)
# Of RP, LP, LN and RN.
WEIGHTS = ((1, 1, 1, 1), (2, 1, 1, 2), (4, 1, 1, 4), (4, 1, 2, 8))
C_VALUES = (1e-4, 1e-3, 1e-2)
SETS = np.array(["RP", "LP", "LN", "RN"])
RP, LP, LN, RN = range(4)


@dataclass(frozen=True)
class Choice:
    delta: float
    weights: tuple[int, ...]
    c: float


# With equal weights the line between RP and LP does not matter.
CHOICES = [
    Choice(delta, weights, c)
    for delta, weights, c in product(DELTAS, WEIGHTS, C_VALUES)
    if weights[RP] > weights[LP] or delta == DELTAS[0]
]


@dataclass
class Examples:
    frequencies: np.ndarray
    quantiles: np.ndarray  # of the LMRs' density ranks, 0 at the top; NaN for random loci
    folds: np.ndarray
    likely_negatives: float

    def sets(self, delta: float) -> np.ndarray:
        is_random, is_unlikely = np.isnan(self.quantiles), self.quantiles >= 1 - self.likely_negatives
        return np.select([is_random, is_unlikely, self.quantiles < delta], [RN, LN, RP], LP)

    @property
    def labels(self) -> np.ndarray:
        return self.sets(0) <= LP

    def rows(self, rows: np.ndarray) -> "Examples":
        return Examples(self.frequencies[rows], self.quantiles[rows], self.folds[rows], self.likely_negatives)

    def fit(self, choice: Choice) -> tuple[np.ndarray, float]:
        """The weight of each 5-mer's frequency, and the bias."""
        mean = self.frequencies.mean(axis=0, dtype=float)
        spread = np.maximum(self.frequencies.std(axis=0, dtype=float), 1e-6)
        svm = LinearSVC(C=choice.c, dual=False, tol=1e-3, intercept_scaling=10)
        svm.fit((self.frequencies - mean) / spread, self.labels, np.take(choice.weights, self.sets(choice.delta)))
        weights = svm.coef_[0] / spread
        return weights, float(svm.intercept_[0] - weights @ mean)

    def held_out_values(self, choice: Choice) -> np.ndarray:
        values = np.zeros(len(self.folds))
        for fold in np.unique(self.folds):
            weights, bias = self.rows(self.folds != fold).fit(choice)
            values[self.folds == fold] = self.frequencies[self.folds == fold] @ weights + bias
        return values

    def f_and_precision(self, choice: Choice) -> tuple[float, float]:
        """Recall is over RP and LP, and precision over the LMRs that are called positive."""
        called = (self.held_out_values(choice) >= 0) & ~np.isnan(self.quantiles)
        hits = int(np.sum(called & self.labels))
        precision = hits / max(int(called.sum()), 1)
        return float(harmonic_mean(np.array(precision), hits / self.labels.sum())), precision
