"""What `predict` and `decode` have in common: from batches of rows to written picks."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hitopk._decoder import Decoder
from hitopk._topk import TopK
from hitopk.cli._console import progress
from hitopk.io import Row, fold, open_output


class Picking(NamedTuple):
    """Which picks to make, and where to write them."""

    k: int
    method: Any
    min_reward: float | None
    output: Path | None
    form: str

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `topk`."""
        return {"method": self.method, "min_reward": self.min_reward}

    def write(
        self,
        batches: Iterable[tuple[Sequence[Row], TopK]],
        columns: Sequence[str],
        decoder: Decoder,
        **extras: Any,
    ) -> None:
        """Write every batch. Progress would garble rows that go to the same terminal."""
        shown = self.output is not None or not sys.stdout.isatty()
        table = PickTable(columns, decoder, self.k, nested=self.form == "jsonl", **extras)
        with (
            open_output(self.output, self.form, table.columns) as write,
            progress("Picking", shown=shown) as count,
        ):
            for rows, top in batches:
                write(table.rows(rows, top))
                count(len(rows))


class PickTable:
    """Lays out one output row for each input row. An unused slot is empty."""

    def __init__(
        self,
        columns: Sequence[str],
        decoder: Decoder,
        k: int,
        *,
        nested: bool,
        names: Mapping[Any, str] | None = None,
        gap: bool = False,
    ) -> None:
        self._nested, self._labels = nested, decoder.classes
        self._names = _display_names(decoder, names or {})
        label = int if all(isinstance(x, int) for x in self._labels) else str
        self._slot: dict[str, type] = {"label" if nested else "pick": label}
        self._slot |= {"name": str} if self._names else {}
        self._slot |= {"probability": float, "reward": float}
        self._totals = ["expected_loss", *["gap"] * gap]

        ranks = range(1, min(k, len(self._labels)) + 1)
        added = {f"{field}_{rank}": kind for rank in ranks for field, kind in self._slot.items()}
        added = ({"picks": list} if nested else added) | dict.fromkeys(self._totals, float)
        taken, prefix = set(map(fold, columns)), ""
        while any(prefix + name in taken for name in added):
            prefix += "hitopk_"
        self.columns: dict[str, type] = {}
        for place, name in enumerate(columns, 1):  # As keys of JSON, repeats would overwrite.
            self.columns[f"{name} ({place})" if name in self.columns else name] = str
        self.columns |= {prefix + name: kind for name, kind in added.items()}

    def rows(self, rows: Sequence[Row], top: TopK) -> list[list[Any]]:
        """Return each row's cells, then its picks, then its totals."""
        arrays = (top.indices, top.probabilities, top.rewards)
        slots = zip(*(x.tolist() for x in arrays), strict=True)
        totals = zip(*(getattr(top, name).tolist() for name in self._totals), strict=True)
        return [
            [*row.cells, *self._picks(zip(*slot, strict=True)), *map(_round, total)]
            for row, slot, total in zip(rows, slots, totals, strict=True)
        ]

    def _picks(self, slots: Iterable[tuple[int, float, float]]) -> list[Any]:
        picks = [
            [self._labels[i], *self._names[i : i + 1], _round(p), _round(reward)] if i >= 0 else []
            for i, p, reward in slots
        ]
        if self._nested:
            return [[dict(zip(self._slot, pick, strict=True)) for pick in picks if pick]]
        return [cell for pick in picks for cell in pick or [None] * len(self._slot)]


def _round(value: float) -> float | None:
    """Keep six digits. A baseline has no gap, and JSON no NaN."""
    return float(f"{value:.6g}") if math.isfinite(value) else None


def _display_names(decoder: Decoder, given: Mapping[Any, str]) -> list[str]:
    """Return each class's name, or nothing where the labels already say them."""
    taxonomy, classes = decoder.taxonomy, decoder.classes
    own = [str(taxonomy.name(label)) for label in classes]
    names = [
        given.get(label, name) if name == str(label) else name
        for label, name in zip(classes, own, strict=True)
    ]
    said = all(str(x).rstrip().endswith(name) for x, name in zip(classes, names, strict=True))
    return [] if said else names
