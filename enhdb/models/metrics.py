"""How well held-out scores separate the classes, and their calibration."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from enhdb.errors import UserError

CURVE_POINTS = 200


def harmonic_mean(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return 2 * one * other / np.maximum(one + other, 1e-12)


class Curve:
    """The rates at each distinct cut-off, from the highest down. A score at the cut-off is called."""

    def __init__(self, scores: np.ndarray, labels: np.ndarray) -> None:
        order = np.argsort(-scores, kind="stable")
        lasts = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        hits = np.cumsum(labels[order])[lasts]
        self.cutoffs, self.called = scores[order][lasts], lasts + 1
        self.sensitivity = hits / max(hits[-1], 1)
        self.specificity = 1 - (self.called - hits) / max(len(labels) - hits[-1], 1)
        self.precision = hits / self.called

    @property
    def f_scores(self) -> np.ndarray:
        """ChromaGenSVM's F: the harmonic mean of sensitivity and specificity."""
        return harmonic_mean(self.sensitivity, self.specificity)

    @property
    def f1_scores(self) -> np.ndarray:
        return harmonic_mean(self.sensitivity, self.precision)

    @property
    def auc(self) -> float:
        return float(np.trapezoid(np.append(0, self.sensitivity), np.append(0, 1 - self.specificity)))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.sensitivity, prepend=0) @ self.precision)

    def figures(self) -> dict[str, float]:
        best = {"f_score": float(self.f_scores.max()), "f1": float(self.f1_scores.max())}
        return {"auc": self.auc, **best, "average_precision": self.average_precision}

    def thinned(self, cutoff: float) -> pl.DataFrame:
        """Evenly spaced points, and the one at this cut-off."""
        along = self.sensitivity + 1 - self.specificity
        even = np.searchsorted(along, np.linspace(0, along[-1], CURVE_POINTS))
        rows = np.union1d(even, np.argmin(np.abs(self.cutoffs - cutoff)))
        columns = {
            "cutoff": self.cutoffs,
            "sensitivity": self.sensitivity,
            "specificity": self.specificity,
            "precision": self.precision,
        }
        return pl.DataFrame(columns)[rows]


@dataclass
class Calibration:
    """Raw scores to probabilities: log-odds that are linear between knots and beyond them, and always rising."""

    knots: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def fit(cls, raw: np.ndarray, labels: np.ndarray, pieces: int = 1) -> "Calibration":
        """With one piece this is Platt's scaling. Further knots fall at quantiles of the positives."""
        from scipy.optimize import minimize

        if not np.isfinite(raw).all() or np.ptp(raw) == 0 or (not labels.all() and Curve(raw, labels).auc <= 0.5):
            raise UserError(
                "the model does no better than chance on held-out folds; "
                "check that the inputs and positives are of one sample"
            )
        inner = np.quantile(raw[labels], np.arange(1, pieces) / pieces)
        knots = np.unique([raw.min(), *inner, raw.max()]).astype(float)
        ramps = np.column_stack([np.ones(len(raw)), np.clip((raw[:, None] - knots[:-1]) / np.diff(knots), 0, 1)])
        # Platt's softened targets keep the fit finite when the classes separate.
        targets = np.where(labels, 1 - 1 / (labels.sum() + 2), 1 / ((~labels).sum() + 2))

        def loss(rises: np.ndarray) -> tuple[float, np.ndarray]:
            odds = ramps @ rises
            return np.sum(np.logaddexp(0, odds) - targets * odds), ramps.T @ (_logistic(odds) - targets)

        bounds = [(None, None), *((0.05 * width / np.std(raw), None) for width in np.diff(knots))]
        return cls(knots, np.cumsum(minimize(loss, np.zeros(len(knots)), jac=True, bounds=bounds, method="L-BFGS-B").x))

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        slopes = np.diff(self.log_odds) / np.diff(self.knots)
        beyond = np.minimum(raw - self.knots[0], 0) * slopes[0] + np.maximum(raw - self.knots[-1], 0) * slopes[-1]
        return _logistic(np.interp(raw, self.knots, self.log_odds) + beyond)

    def to_array(self) -> np.ndarray:
        return np.array([self.knots, self.log_odds])


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(log_odds, -700)))
