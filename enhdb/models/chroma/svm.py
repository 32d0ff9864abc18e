"""Fitting and cross-validating one ChromaGenSVM model."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from enhdb.models.chroma.kernel import kernel_matrix
from enhdb.models.chroma.settings import Settings
from enhdb.models.metrics import Curve

FOLDS = 3
MARGIN_TOLERANCE = 0.01
ITERATIONS_PER_LOCUS = 20  # the search meets hopeless settings, which need not converge

warnings.filterwarnings("ignore", "Solver terminated early", ConvergenceWarning)


@dataclass
class Loci:
    """Training loci, positives first, and each class in random order."""

    base_profiles: np.ndarray  # (mark, locus, base bin)
    base_bp: int
    labels: np.ndarray
    folds: np.ndarray

    def first(self, positives: int, negatives: int) -> "Loci":
        rows = np.concatenate([np.flatnonzero(self.labels)[:positives], np.flatnonzero(~self.labels)[:negatives]])
        return Loci(self.base_profiles[:, rows], self.base_bp, self.labels[rows], self.folds[rows])


@dataclass
class Fit:
    support: np.ndarray
    weights: np.ndarray
    bias: float
    values: np.ndarray  # the decision value of every locus


class Trainer:
    """Fits on the positives and some negatives, then adds margin violators until there are none.

    That is the SVM of all the loci, and only the kernel rows of those few are ever computed.
    """

    def __init__(self, loci: Loci, settings: Settings) -> None:
        self.labels, self.folds, self.settings = loci.labels, loci.folds, settings
        self.profiles = settings.cut(loci.base_profiles, loci.base_bp)
        self.active = np.arange(min(len(self.labels), 5 * int(self.labels.sum()) // 2))
        # Given the very same array, the kernel makes use of its symmetry.
        all_active = len(self.active) == len(self.labels)
        self.rows = self._kernel_rows(self.profiles if all_active else self.profiles[self.active])

    def fit(self, training: np.ndarray) -> Fit:
        # The classes weigh the same in all, as they do in F.
        class_weight = {1: 1.0, 0: np.count_nonzero(self.labels & training) / np.count_nonzero(~self.labels & training)}
        while True:
            used = np.flatnonzero(training[self.active])
            loci = self.active[used]
            svm = SVC(
                C=self.settings.c,
                kernel="precomputed",
                class_weight=class_weight,
                max_iter=ITERATIONS_PER_LOCUS * len(used),
            )
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                svm.fit(self.rows[used].take(loci, axis=1), self.labels[loci].astype(int))
            weights, bias = svm.dual_coef_[0], float(svm.intercept_[0])
            values = weights.astype(np.float32) @ self.rows[used[svm.support_]] + bias
            violators = np.setdiff1d(np.flatnonzero(training & (values > MARGIN_TOLERANCE - 1)), self.active)
            if not len(violators):
                return Fit(loci[svm.support_], weights, bias, values)
            worst = violators[np.argsort(-values[violators], kind="stable")[: len(self.active)]]
            self.rows = np.vstack([self.rows, self._kernel_rows(self.profiles[worst])])
            self.active = np.append(self.active, worst)

    def held_out_values(self) -> np.ndarray:
        values = np.zeros(len(self.labels))
        for fold in range(FOLDS):
            values[self.folds == fold] = self.fit(self.folds != fold).values[self.folds == fold]
        return values

    def _kernel_rows(self, profiles: np.ndarray) -> np.ndarray:
        return kernel_matrix(profiles, self.profiles, self.settings.shifts, self.settings.gamma)


class Merit(NamedTuple):
    fitness: float  # the best cross-validated F, less the penalty for marks beyond five
    auc: float

    @classmethod
    def of(cls, held_out: np.ndarray, labels: np.ndarray, settings: Settings) -> "Merit":
        curve = Curve(held_out, labels)
        return cls(float(curve.f_scores.max()) - settings.penalty, curve.auc)


def merit(loci: Loci, settings: Settings) -> Merit:
    return Merit.of(Trainer(loci, settings).held_out_values(), loci.labels, settings)
