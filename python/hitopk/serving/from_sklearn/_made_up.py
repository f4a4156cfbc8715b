"""Rows that exercise a pipeline, made up from its own terms, categories and weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._utils.checks import is_missing
from hitopk.serving._inputs import Inputs
from hitopk.serving._linear import LinearModel
from hitopk.serving.from_sklearn._transformers import Features

_MOST_ROWS, _FEWEST_ROWS, _CELLS = 64, 8, 2**19
# The numbers' centre is solved for over this many outputs of the top model.
_OUTPUTS = 16


class MadeUpRows:
    """Seeded rows for the linear `models` of these `features`."""

    def __init__(self, inputs: Inputs, features: Features, models: Sequence[LinearModel]) -> None:
        self._inputs, self._features, self.models = inputs, features, models
        self._rng, self._width = np.random.default_rng(0), inputs.width or 1
        largest = max(self._width, sum(len(linear.intercepts) for linear in models))
        self._rows = min(max(_CELLS // largest, _FEWEST_ROWS), _MOST_ROWS)

    def table(self, *, odd: bool) -> NDArray[Any]:
        """Return the rows: floats, or objects if some column is not a number.

        `odd` rows have missing values and unknown categories, wherever the model allows them.
        """
        # A column that the model does not read varies too, in case the estimator reads it.
        table = self._rng.standard_normal((self._rows, self._width))
        (_, positions, _, kinds, *_), parts = self._inputs, self._features.parts
        readers: dict[tuple[int, str], list[tuple[Any, list[Any]]]] = {}
        read, first = np.unique(np.concatenate([linear.features for linear in self.models])), 0
        for number, (part, known) in enumerate(zip(parts, self._features.known, strict=True)):
            size = part.get("size", len(known))
            if part["kind"] == "text":  # A selector may have kept few of the terms.
                known = [
                    known[at] for at in read[(read >= first) & (read < first + size)] - first
                ] or known
            first += size
            if part["kind"] == "numbers":
                places = self._features.tensors[f"parts.{number}.inputs"]
                table[:, np.take(positions, places)] = self._numbers(f"parts.{number}", odd)
            else:
                readers.setdefault((part["input"], part["kind"]), []).append((part, known))
        others = [place for place, kind in enumerate(kinds) if kind != "number"]
        cells = table.astype(object) if others else table
        for place in others:
            known = _categories(readers.get((place, "category"), []), odd)
            if kinds[place] == "text":
                known = [value for value in known if isinstance(value, str)]
                known = known or self._texts([terms for _, terms in readers[place, "text"]])
            order = self._rng.permutation(self._rows) % len(known)
            cells[:, positions[place]] = np.array(known, object)[order]
        return cells

    def _texts(self, vocabularies: Sequence[list[str]]) -> list[str]:
        """Return texts of known terms, some repeated and some in capitals."""
        sample = [x[at] for x in vocabularies for at in self._rng.integers(len(x), size=256)]
        words, texts = ["café", *filter(_is_faithful, sample)], []
        for row in range(self._rows):
            chosen = [words[at] for at in self._rng.integers(len(words), size=1 + row % 8)]
            text = " ".join(chosen + chosen[: row % 3])
            texts.append(text.title() if row % 8 == 7 else text)
        return texts

    def _numbers(self, name: str, odd: bool) -> NDArray[np.float64]:
        """Return numbers that move the scores by about 1, around where they balance.

        The weights alone tell the scale of a column that no scaler has seen.
        """
        fields = ("missing", "fill", "scale", "shift")
        missing, fill, scale, shift = (self._features.tensors[f"{name}.{x}"] for x in fields)
        first = self._features.count - len(scale)  # The numbers are the last features.
        largest, centre = np.zeros((2, len(scale)))
        for linear in self.models:
            read = linear.features >= first
            columns, weights = linear.features[read] - first, linear.weights[read]
            if len(columns) and not largest.any():
                centre[columns] = _balance(weights, linear.intercepts)
            largest[columns] = np.maximum(largest[columns], np.abs(weights).max(axis=1))

        values, weighted = self._rng.standard_normal((self._rows, len(scale))), largest > 0
        gains = np.geomspace(1, 16, self._rows)[:, None] / np.sqrt(max(weighted.sum(), 1))
        values[:, weighted] *= gains / largest[weighted].clip(1e-12)
        values = (values + centre - shift) / np.where(scale == 0, 1, scale)
        if odd and len(filled := np.flatnonzero(~np.isnan(fill))):
            for row in range(0, self._rows, 4):
                gaps = self._rng.choice(filled, 1 + len(filled) // 4)
                values[row, gaps] = missing[gaps]
        return values


def _categories(encoders: Sequence[tuple[Any, list[Any]]], odd: bool) -> list[Any]:
    """Return values that all of a column's encoders take."""
    if not encoders:
        return []
    # An encoder that refuses unknown values has the last word.
    part, values = max(encoders, key=lambda pair: (pair[0]["unknown"] is None, pair[0]["size"]))
    # The last missing value is the twin of another, and the estimator may not know it.
    gaps = list(filter(is_missing, values))
    known = [x for x in values if not is_missing(x) and _is_faithful(x)]
    known = known[:: len(known) * 2 // _MOST_ROWS + 1]
    extra = gaps[:-1]
    if part["unknown"] is not None and known and isinstance(known[0], str):
        extra.append("a value never seen")
    return (known + extra if odd else known) or gaps[:1] or [0.0]


def _balance(weights: NDArray[Any], intercepts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the values of some features that make a model's scores level."""
    live = np.flatnonzero(np.isfinite(intercepts))[:_OUTPUTS]
    units = 1 / np.abs(weights).max(axis=1).astype(float).clip(1e-12)
    slopes, levels = weights[:, live].T * units, intercepts[live].mean() - intercepts[live]
    return np.linalg.lstsq(slopes - slopes.mean(axis=0), levels, rcond=1e-3)[0] * units


def _is_faithful(value: object) -> bool:
    """Whether the model spells this as the estimator does, which it cannot for a lone surrogate."""
    return not (isinstance(value, str) and "\uffff" in value)
