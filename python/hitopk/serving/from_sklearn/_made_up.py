"""Rows that exercise a model, made up from what its file says of its features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk.serving._format import KINDS, read_string, read_value, unpack

_MOST_ROWS, _FEWEST_ROWS, _CELLS = 64, 8, 2**19
# For an encoder, which has no vocabulary.
_WORDS = ("red", "apple", "Nurse", "the", "payment", "café", "42", "engine", "of", "school")
# The numbers' centre is solved for over this many outputs of the top model.
_OUTPUTS = 16


class MadeUpRows:
    """Seeded rows for the model whose file has these contents.

    `odd` rows have missing values and unknown categories, wherever the file allows them.
    """

    def __init__(self, contents: bytes, *, odd: bool) -> None:
        model, self._tensors = unpack(contents)
        self._odd, self._rng = odd, np.random.default_rng(0)
        self._width = model["width"] or 1
        largest = max(self._width, len(self._tensors["classes.nodes"]))
        self._rows = min(max(_CELLS // largest, _FEWEST_ROWS), _MOST_ROWS)
        self._parts: list[dict[str, Any]] = []
        first = 0
        for number, part in enumerate(model["parts"]):
            name = f"parts.{number}"
            sized_by = "idf" if part["kind"] == "text" else "inputs"
            size = part["size"] if "size" in part else len(self._tensors[f"{name}.{sized_by}"])
            self._parts.append(part | {"name": name, "features": slice(first, first + size)})
            first += size

    @property
    def meet_sigmoids(self) -> bool:
        """Whether some linear model has a sigmoid for each output, and not a softmax."""
        return bool(self._tensors["gates.links"].any())

    def table(self) -> NDArray[Any]:
        """Return the rows: floats, or objects if some column is not a number."""
        # A column that the file does not read varies too, in case the estimator reads it.
        table = self._rng.standard_normal((self._rows, self._width))
        positions, kinds = self._tensors["inputs.positions"], self._tensors["inputs.kinds"]
        readers: dict[tuple[int, str], list[dict[str, Any]]] = {}
        for part in self._parts:
            if part["kind"] == "numbers":
                table[:, positions[self._tensors[f"{part['name']}.inputs"]]] = self._numbers(part)
            else:
                readers.setdefault((part["input"], part["kind"]), []).append(part)
        others = np.flatnonzero(kinds != KINDS.index("number")).tolist()
        cells = table.astype(object) if others else table
        for place in others:
            known = self._categories(readers.get((place, "category"), []))
            if KINDS[kinds[place]] == "text":
                known = [value for value in known if isinstance(value, str)]
                known = known or self._texts(readers.get((place, "text"), []))
            order = self._rng.permutation(self._rows) % len(known)
            cells[:, positions[place]] = np.array(known, object)[order]
        return cells

    def _texts(self, parts: Sequence[dict[str, Any]]) -> list[str]:
        """Return texts of the terms that have weights, some repeated and some in capitals."""
        words = list(_WORDS)
        for part in parts:
            weighted = np.flatnonzero(np.diff(self._weight_starts(part)))
            for term in self._rng.choice(weighted, 256 if len(weighted) else 0):
                words.append(read_string(self._tensors, f"{part['name']}.terms", term))
        words = [word for word in words if _is_faithful(word)]
        texts = []
        for row in range(self._rows):
            chosen = [words[at] for at in self._rng.integers(len(words), size=1 + row % 8)]
            text = " ".join(chosen + chosen[: row % 3])
            texts.append(text.title() if row % 8 == 7 else text)
        return texts

    def _categories(self, parts: Sequence[dict[str, Any]]) -> list[Any]:
        """Return values that all of a column's encoders take."""
        if not parts:
            return []
        # An encoder that refuses unknown values has the last word.
        part = max(parts, key=lambda part: (part["unknown"] is None, part["size"]))
        name, count = f"{part['name']}.values", len(self._tensors[f"{part['name']}.slots"])
        # The file may end in the twin of a missing value, which the estimator does not know.
        places = np.union1d(
            np.linspace(0, count - 1, _MOST_ROWS // 2, dtype=int), max(count - 2, 0)
        )
        values = [read_value(self._tensors, name, place) for place in places]
        gaps = [value for value in values if value is None or value != value]
        known = [x for x in values if x is not None and x == x and _is_faithful(x)]
        unknown = part["unknown"] is not None and known and isinstance(known[0], str)
        odd = gaps[: len(gaps) - 1] + ["a value never seen"] * bool(unknown)
        return (known + odd * self._odd) or gaps[:1] or [0.0]

    def _numbers(self, part: dict[str, Any]) -> NDArray[np.float64]:
        """Return numbers that move the scores by about 1, around where they balance.

        The weights alone tell the scale of a column that no scaler has seen.
        """
        missing, fill, scale, shift = (
            self._tensors[f"{part['name']}.{field}"]
            for field in ("missing", "fill", "scale", "shift")
        )
        values = self._rng.standard_normal((self._rows, len(scale)))
        weighted = np.flatnonzero(np.diff(self._weight_starts(part)))
        if len(weighted):
            centre, spread = self._balance(self._weight_starts(part), weighted)
            gains = np.geomspace(1, 16, self._rows)[:, None] / np.sqrt(len(weighted))
            values[:, weighted] = centre + values[:, weighted] * gains * spread
        values = (values - shift) / np.where(scale == 0, 1, scale)
        if self._odd and len(filled := np.flatnonzero(~np.isnan(fill))):
            for row in range(0, self._rows, 4):
                gaps = self._rng.choice(filled, 1 + len(filled) // 4)
                values[row, gaps] = missing[gaps]
        return values

    def _balance(self, starts: NDArray[Any], weighted: NDArray[np.intp]) -> tuple[Any, Any]:
        """Return the last features' values that level the top model's scores, and their units."""
        outputs = np.diff(self._tensors["gates.starts"])
        gates, firsts = self._tensors["weights.gates"][starts[0] :], starts[weighted] - starts[0]
        counts = np.add.reduceat(outputs[gates], firsts, dtype=np.intp)
        weights = self._tensors["weights.values"][-counts.sum() :]
        offsets = np.cumsum(counts) - counts
        ends = [extreme.reduceat(weights, offsets) for extreme in (np.minimum, np.maximum)]
        spread = 1 / np.abs(ends).max(axis=0).astype(float).clip(1e-12)

        top = np.flatnonzero(gates[firsts] == gates[firsts].min())
        gate, centre = gates[firsts[top[0]]], np.zeros(len(weighted))
        intercepts = self._tensors["outputs.intercepts"][self._tensors["gates.starts"][gate] :]
        live = np.flatnonzero(np.isfinite(intercepts[: outputs[gate]]))[:_OUTPUTS]
        slopes = weights[offsets[top] + live[:, None]] * spread[top]
        levels = intercepts[live].mean() - intercepts[live]
        centre[top] = np.linalg.lstsq(slopes - slopes.mean(axis=0), levels, rcond=1e-3)[0]
        return centre * spread, spread

    def _weight_starts(self, part: dict[str, Any]) -> NDArray[Any]:
        return self._tensors["weights.starts"][part["features"].start : part["features"].stop + 1]


def _is_faithful(value: object) -> bool:
    """Whether the file spells this as the estimator does, which it cannot for a lone surrogate."""
    return not (isinstance(value, str) and "\uffff" in value)
