"""One version of the model, taking and giving what JSON can hold."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from hitopk._utils.checks import abridge
from hitopk.server._catalog import Catalog
from hitopk.server._messages import MAX_TEXT, Refusal
from hitopk.serving import CompiledModel

Record: TypeAlias = dict[str, str | float | None]
"""A row's value for each of the model's inputs, by name."""

_KINDS = {
    "text": ((str,), "a string"),
    "number": ((int, float), "a number, such as 1234.5"),
    "category": ((str, int, float, bool), "a string or a number"),
}


class Suggester:
    """A model with its id, which is the start of its file's SHA-256."""

    def __init__(self, model: CompiledModel) -> None:
        self.model, self.catalog = model, Catalog(model)
        self.id = hashlib.sha256(model._contents).hexdigest()[:16]
        self.reads_one_text = list(model.inputs.values()) == ["text"]
        self._keys = list(model.inputs)
        self.inputs = {str(key): kind for key, kind in model._typed_inputs.items()}
        if self.reads_one_text and model._inputs.names is None:
            self.inputs = {"text": "text"}
        self.former_names: set[str] = set()
        """What earlier models called the one text, which their clients may still send."""
        self.encoder = model._inputs.encoder
        self._encoder_lock = threading.Lock()

    def read(self, row: Any, where: str) -> Record:
        """Check a request's row, and return the model's inputs in it."""
        if isinstance(row, str) and self.reads_one_text:
            row = dict.fromkeys(self.inputs, row)
        elif not isinstance(row, dict):
            form = f"an object with the keys {abridge(list(self.inputs), 12)}"
            raise Refusal(422, f"{where} must be {'a text, or ' * self.reads_one_text}{form}")
        elif former := self.former_names.intersection(row):
            row = dict.fromkeys(self.inputs, row[min(former)]) | row
        record = {}
        for name, kind in self.inputs.items():
            if name not in row:
                raise Refusal(422, f"{where} has no key {name!r}. Give null for a missing value.")
            value = record[name] = row[name]
            if value is not None and (fault := _fault(value, kind)):
                raise Refusal(422, f"{where}: {name!r} {fault}")
        return record

    def suggest(
        self, records: list[Record], k: int, within: Any, exclude: Any
    ) -> list[dict[str, Any]]:
        """Return each row's decision and picks."""
        X = self._batch(records)
        if self.encoder is None:
            return self._results(X, k, within, exclude)
        with self._embedding_once():
            return self._results(X, k, within, exclude)

    def suggest_for_text(self, text: str, k: int, within: Any, exclude: Any) -> dict[str, Any]:
        """Return one text's picks, as columns."""
        if not self.reads_one_text:
            inputs = abridge(list(self.inputs), 12)
            raise Refusal(422, f"this model reads {inputs}, so send them to POST /suggest")
        with self._embedding_once():
            try:
                top = self.model.predict_topk(text, k, within=within, exclude=exclude)
            except ValueError as error:
                raise Refusal(422, str(error)) from None
        used, catalog = top.indices >= 0, self.catalog  # A scope may leave fewer than k.
        return {
            "labels": top.labels[used].tolist(),
            "rewards": top.rewards[used].tolist(),
            "probabilities": top.probabilities[used].tolist(),
            "paths": [catalog.entry(catalog.class_nodes[at])["path"] for at in top.indices[used]],
            "no_features": bool(top.no_features),
        }

    def decide(self, records: list[Record]) -> list[tuple[str, Any, Any]]:
        """Return each row's status, label and name."""
        columns = self.model.decide(self._batch(records)).to_dict()
        return list(zip(columns["status"], columns["label"], columns["name"], strict=True))

    def _results(self, X: Any, k: int, within: Any, exclude: Any) -> list[dict[str, Any]]:
        try:
            top = self.model.predict_topk(X, k, within=within, exclude=exclude)
            decisions = self.model.decide(X, within=within, exclude=exclude)
        except (ValueError, TypeError) as error:
            raise Refusal(422, str(error)) from None
        entry, nodes = self.catalog.entry, self.catalog.class_nodes
        # A model's probabilities are never all zeros, so skip `expected_loss`'s check for that.
        rows = zip(
            decisions.status.tolist(),
            decisions._nodes.tolist(),
            top._losses().tolist(),
            top.indices.tolist(),
            top.probabilities.tolist(),
            top.rewards.tolist(),
            strict=True,
        )
        return [
            {
                "status": status,
                "decision": self.catalog.label(node) if node else None,
                "expected_loss": loss,
                "picks": [
                    {**entry(nodes[column]), "probability": probability, "reward": reward}
                    for column, probability, reward in zip(*picks, strict=True)
                    if column >= 0
                ],
            }
            for status, node, loss, *picks in rows
        ]

    def _batch(self, records: list[Record]) -> list[Any]:
        """Return rows in the form that this model was fitted on."""
        if self.reads_one_text:
            return [text or "" for record in records for text in record.values()]
        rows = [dict(zip(self._keys, record.values(), strict=True)) for record in records]
        if self.model._score_kind:  # A missing score leaves its class out.
            return [{label: x for label, x in row.items() if x is not None} for row in rows]
        if self.model._inputs.names is None:
            return [list(map(row.get, range(self.model._inputs.width or 1))) for row in rows]
        return rows

    @contextmanager
    def _embedding_once(self) -> Iterator[None]:
        """Let a block's calls share their embeddings, and keep other threads off the encoder."""
        if self.encoder is None:
            yield
            return
        with self._encoder_lock:
            self.encoder.memory = {}
            try:
                yield
            finally:
                self.encoder.memory = None


def _fault(value: Any, kind: str) -> str | None:
    types, wanted = _KINDS[kind]
    if type(value) not in types:
        return f"must be {wanted}, or null"
    if isinstance(value, str):
        return f"must have at most {MAX_TEXT} characters" if len(value) > MAX_TEXT else None
    return None if abs(value) < 1e38 else "must be a finite number, below 1e38"
