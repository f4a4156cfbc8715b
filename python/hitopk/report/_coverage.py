"""Counts how often the deepest sure node is given, and how often it is right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._decoding.decoder import Decoder
from hitopk.metrics._evaluator import Evaluator

CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, 0.999)


class Coverage:
    """Totals for `Decoder.deepest` at several confidences, taken a batch at a time."""

    def __init__(self, decoder: Decoder, confidences: Sequence[float] = CONFIDENCES) -> None:
        self._decoder, self._confidences, self._rows = decoder, confidences, 0
        self._totals = np.zeros((len(confidences), 3), np.int64)

    def add(self, proba: Any, truths: list[Any], no_features: NDArray[np.bool_]) -> None:
        """Count a batch. As in `predict_deepest`, a row with no known feature is not answered."""
        self._rows += len(truths)
        evaluator = Evaluator(truths, self._decoder)
        for totals, confidence in zip(self._totals, self._confidences, strict=True):
            nodes, _, depths = self._decoder.deepest(proba, confidence)._fields
            scores = (depths > 0, evaluator.is_right(nodes), depths)
            totals += [values[~no_features].sum() for values in scores]

    def points(self) -> list[dict[str, Any]]:
        """Return the figures at each confidence. Those over no answered row are None."""
        return [
            {
                "confidence": confidence,
                "answered": answered,
                "coverage": answered / self._rows,
                "precision": right / answered if answered else None,
                "mean_depth": depths / answered if answered else None,
            }
            for confidence, (answered, right, depths) in zip(
                self._confidences, self._totals.tolist(), strict=True
            )
        ]
