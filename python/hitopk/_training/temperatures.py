"""One temperature per depth, fitted on held-out rows."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from hitopk._training.holdout import FOLDS, HeldOut, Holdout
from hitopk._training.nodes import Task

# Further folds are held out until they hold this many rows. Each costs one more fit.
_ENOUGH_ROWS = 2000
_LIMIT = math.log(20)


def fit_temperatures(estimator: Any, holdout: Holdout, tasks: Sequence[Task]) -> dict[int, float]:
    """Return the temperature for the parents at each depth that has held-out rows."""
    folds = min(math.ceil(_ENOUGH_ROWS * FOLDS / holdout.evidence.sum()), FOLDS)
    splits = [split for task in tasks for split in holdout.split(task, folds)]
    return best_temperatures(holdout.predict(estimator, splits))


def best_temperatures(parts: Iterable[HeldOut]) -> dict[int, float]:
    """Return the temperature for each depth that is among `parts`."""
    by_depth: dict[int, list[HeldOut]] = {}
    for part in parts:
        by_depth.setdefault(len(part.model.path), []).append(part)
    return {depth: _best_temperature(own) for depth, own in by_depth.items()}


def _best_temperature(parts: Sequence[HeldOut]) -> float:
    """Minimise the log loss. A standard normal prior on log T keeps a few rows from ruling."""
    rows = []
    for part in parts:
        possible = part.of_targets() > 0  # No temperature lifts a probability of zero.
        top = part.proba.max(axis=1).astype(np.float64)
        ratios = (part.proba / top[:, None])[possible]
        rows.append((ratios, np.log((part.of_targets() / top)[possible]), part.weights[possible]))

    def loss(log_temperature: float) -> float:
        power = math.exp(-log_temperature)
        return log_temperature**2 / 2 + sum(
            weights @ (np.log((ratios**power).sum(axis=1)) - power * true)
            for ratios, true, weights in rows
        )

    return math.exp(minimize_scalar(loss, bounds=(-_LIMIT, _LIMIT)).x)
