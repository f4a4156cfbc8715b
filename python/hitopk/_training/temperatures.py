"""One temperature per depth, fitted on held-out rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from hitopk._training.nodes import NodeModel, Task, fit_tasks
from hitopk._training.rows import take_rows
from hitopk._utils.folds import Folds

# Further folds are held out until they hold this many rows. Each costs one more fit.
_ENOUGH_ROWS = 2000
_LIMIT = math.log(20)


class HeldOut(NamedTuple):
    """A node model's probabilities for held-out rows, with their targets and weights."""

    model: NodeModel
    proba: NDArray[Any]
    targets: NDArray[np.intp]
    weights: NDArray[np.float64]


def fit_temperatures(
    estimator: Any, tasks: Sequence[Task], X: Any, sample_weight: Any, folds: Folds, n_jobs: Any
) -> dict[int, float]:
    """Return the temperature for the parents at each depth that has held-out rows."""
    trains, tests = [], []
    for task in tasks:
        for held in folds.masks(_ENOUGH_ROWS):
            train, test = task.subset(~held[task.rows]), task.scorable(held)
            if len(seen := np.unique(train.targets)) > 1 and len(test.rows):
                trains.append(train._replace(targets=np.searchsorted(seen, train.targets)))
                tests.append(test._replace(targets=np.searchsorted(seen, test.targets)))
    parts, fits = [], fit_tasks(estimator, trains, X, sample_weight, n_jobs=n_jobs)
    for (model, rows, targets), fit in zip(tests, fits, strict=True):
        model = replace(model, estimator=fit.estimator, columns=fit.columns)
        parts.append(HeldOut(model, model.proba(take_rows(X, rows)), targets, folds.evidence[rows]))
    return best_temperatures(parts)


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
        true = part.proba[np.arange(len(part.targets)), part.targets]
        possible = true > 0  # No temperature lifts a probability of zero.
        top = part.proba.max(axis=1).astype(np.float64)
        ratios = (part.proba / top[:, None])[possible]
        rows.append((ratios, np.log((true / top)[possible]), part.weights[possible]))

    def loss(log_temperature: float) -> float:
        power = math.exp(-log_temperature)
        return log_temperature**2 / 2 + sum(
            weights @ (np.log((ratios**power).sum(axis=1)) - power * true)
            for ratios, true, weights in rows
        )

    return math.exp(minimize_scalar(loss, bounds=(-_LIMIT, _LIMIT)).x)
