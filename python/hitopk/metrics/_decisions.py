"""How many rows a model codes by itself, and how many of those rightly."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk.metrics._evaluator import Evaluator


class DecisionRate(NamedTuple):
    """The rows that got one status and, if it gives a code, a code at one depth."""

    status: str
    depth: int | None
    rows: int
    share: float
    precision: float | None
    """The share of those rows with a true class at or under their code."""


def decision_rates(
    evaluator: Evaluator, statuses: NDArray[Any], nodes: NDArray[np.int64], among: Any = ...
) -> list[DecisionRate]:
    """Count the rows by status, and the coded ones by depth, deepest first.

    `among` is a mask of the rows to count.
    """
    statuses, right, rates = statuses[among], evaluator.is_right(nodes)[among], []
    depths = np.take(evaluator.graph.depths, nodes[among])
    for status in ("index", "auto", "review", "unknown"):
        for depth in np.unique(depths[statuses == status])[::-1].tolist():
            rows = (statuses == status) & (depths == depth)
            precision = float(right[rows].mean()) if depth else None
            rates.append(
                DecisionRate(status, depth or None, int(rows.sum()), float(rows.mean()), precision)
            )
    return rates


def coded_share(rates: list[DecisionRate]) -> tuple[float, float | None]:
    """Return the share of rows that need no person, and the share of those that are right."""
    coded = [rate for rate in rates if rate.precision is not None]
    share = sum(rate.share for rate in coded)
    right = sum(rate.share * (rate.precision or 0) for rate in coded)
    return share, right / share if coded else None
