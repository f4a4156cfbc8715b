"""The columns that `predict` and `decode` write."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.deepest import Deepest
from hitopk._decoding.topk import TopK

_SHOWN_WORDS = 3


class PickTable:
    """Lays out the cells that are added to each row. An unused slot is empty."""

    def __init__(
        self,
        decoder: Decoder,
        k: int,
        *,
        nested: bool,
        names: Mapping[Any, str] | None = None,
        gap: bool = False,
        sure: bool = False,
        flag: bool = False,
        why: bool = False,
        decided: bool = False,
    ) -> None:
        self._nested, self._labels, self._given, self._flag = nested, decoder.classes, names, flag
        self._names = _display_names(decoder, names or {})
        label = int if all(isinstance(x, int) for x in self._labels) else str
        self._slot: dict[str, type] = {"label" if nested else "pick": label}
        self._slot |= {"name": str} if self._names else {}
        self._slot |= {"probability": float, "reward": float} | ({"why": str} if why else {})
        self._totals = ["expected_loss", "gap"] if gap else ["expected_loss"]

        ranks = range(1, min(k, len(self._labels)) + 1)
        added = {f"{field}_{rank}": kind for rank in ranks for field, kind in self._slot.items()}
        added = ({"picks": list} if nested else added) | dict.fromkeys(self._totals, float)
        if sure:
            added |= {"sure": int if decoder._graph.is_numbered else str} | (
                {"sure_name": str} if self._names else {}
            )
            added |= {"sure_probability": float, "sure_depth": int}
        if decided:
            added |= {"status": str, "decision": int if decoder._graph.is_numbered else str}
            added |= {"decision_name": str} if self._names else {}
        added |= {"no_features": int} if flag else {}
        self.columns = added

    def rows(
        self,
        top: TopK,
        sure: Deepest | None,
        reasons: list[Any] | None,
        decisions: Any,
    ) -> list[list[Any]]:
        """Return each row's picks, and then what is one per row."""
        arrays = (top.indices, top.probabilities, top.rewards)
        slots = zip(*(x.tolist() for x in arrays), strict=True)
        last = [list(map(_round, getattr(top, name).tolist())) for name in self._totals]
        last += self._sure(sure) if sure else []
        if decisions:
            columns = decisions.to_dict()
            last += [columns[key] for key in ("status", "label", "name")[: 3 if self._names else 2]]
        last += [top.no_features.astype(int).tolist()] if self._flag else []
        return [
            [*self._picks(zip(*slot, strict=True), why), *rest]
            for slot, why, *rest in zip(
                slots, reasons or [[]] * len(top.indices), *last, strict=True
            )
        ]

    def _picks(self, slots: Iterable[tuple[int, float, float]], reasons: list[Any]) -> list[Any]:
        picks = [
            [self._labels[i], *self._names[i : i + 1], _round(p), _round(reward)] if i >= 0 else []
            for i, p, reward in slots
        ]
        for pick, reason in zip(picks, reasons, strict=False):
            pick.append(" > ".join(map(_describe, reason.levels)))
        if self._nested:
            return [[dict(zip(self._slot, pick, strict=True)) for pick in picks if pick]]
        return [cell for pick in picks for cell in pick or [None] * len(self._slot)]

    def _sure(self, sure: Deepest) -> list[list[Any]]:
        labels, given = sure.to_dict()["label"], self._given or {}
        names = [
            None if name is None else given.get(x, str(name)) if str(name) == str(x) else str(name)
            for x, name in zip(sure.labels, sure.names, strict=True)
        ]
        probabilities = np.where(sure.depths > 0, sure.probabilities, np.nan).tolist()
        numbers = [list(map(_round, probabilities)), sure.depths.tolist()]
        return [labels, names, *numbers] if self._names else [labels, *numbers]


def _describe(level: Any) -> str:
    """Put a level of an explanation in a few words."""
    words = [word for word, weight in level.words.items() if weight > 0][:_SHOWN_WORDS]
    reward = f"reward {level.reward:.3g}" if level.covered_by is None else "covered"
    return f"{level.name} ({', '.join([f'{level.probability:.0%}', reward, *map(repr, words)])})"


def _round(value: float) -> float | None:
    """Keep six digits. A baseline has no gap, and JSON no NaN."""
    return float(f"{value:.6g}") if math.isfinite(value) else None


def _display_names(decoder: Decoder, given: Mapping[Any, str]) -> list[str]:
    """Return each class's name, or nothing where the labels already say them."""
    taxonomy, classes = decoder.taxonomy, decoder.classes
    in_taxonomy = [str(taxonomy.name(label)) for label in classes]
    names = [
        given.get(label, name) if name == str(label) else name
        for label, name in zip(classes, in_taxonomy, strict=True)
    ]
    said = all(str(x).rstrip().endswith(name) for x, name in zip(classes, names, strict=True))
    return [] if said else names
