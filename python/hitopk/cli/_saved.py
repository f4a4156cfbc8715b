"""A saved model, as the commands use it."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.topk import TopK, flagged_like
from hitopk.cli._features import FeatureReader
from hitopk.cli._picking import Picker
from hitopk.io._records import Row
from hitopk.io._table import Reading, Table
from hitopk.serving import load
from hitopk.serving._model import start_batch

_PREFIX = "fit."


class Notes(NamedTuple):
    """What `fit` keeps in a model's metadata for the other commands."""

    labels: list[str]
    sep: str | None
    categories: dict[str, list[str]]

    def as_metadata(self) -> dict[str, str]:
        """Return the notes as `hitopk.compile` takes them."""
        return {_PREFIX + name: json.dumps(value) for name, value in self._asdict().items()}

    @classmethod
    def of(cls, metadata: Mapping[str, str]) -> "Notes":
        """Read the notes back. A model that was made in Python has none."""
        blanks = zip(cls._fields, ("[]", "null", "{}"), strict=True)
        return cls(*(json.loads(metadata.get(_PREFIX + name, blank)) for name, blank in blanks))


class SavedModel:
    """A compiled model that reads a table's rows, under its own costs or others."""

    def __init__(self, path: Path, costs: list[float] | None, encoder: str | None) -> None:
        self._model = model = load(path, encoder)
        self.notes = Notes.of(model.metadata)
        self.kinds = {str(name): kind for name, kind in model.inputs.items()}
        self._bare = model.inputs == {0: "text"}
        if self._bare:
            self.kinds = {"text": "text"}
        elif not all(isinstance(key, str) for key in model.inputs):
            raise ValueError(
                f"{path} has no names for its columns, so they cannot be found in a table. Save "
                "it again from hitopk.compile(pipeline, columns=[...])."
            )
        self.decoder = model.decoder
        if costs is not None:
            self.decoder = Decoder(model.taxonomy, classes=model.classes, costs=costs)

    def reader(self, table: Table, reading: Reading) -> FeatureReader:
        """Find the model's columns in a table."""
        return FeatureReader(table, self.kinds, reading.decimal, self.notes.categories)

    def proba(self, features: FeatureReader, rows: Sequence[Row]) -> Any:
        """Return every class's probability for some rows."""
        return self._model.predict_proba(self.inputs(features, rows))

    def picker(self) -> Picker:
        """Return what answers for `inputs`. Under its own costs, the model evaluates few nodes."""
        model = self._model
        if self.decoder is model.decoder:
            return Picker(self.decoder, model.predict_topk, model.predict_deepest, model.explain)

        def topk(inputs: list[Any], k: int, **options: Any) -> TopK:
            top = self.decoder.topk(model.predict_proba(inputs), k, **options)
            return flagged_like(top, model.predict_topk(inputs, 1))

        return Picker(self.decoder, topk, model.predict_deepest)

    def inputs(self, features: FeatureReader, rows: Sequence[Row]) -> list[Any]:
        """Return some rows as the model takes them."""
        start_batch(self._model)
        columns = features.columns(rows)
        if self._bare:
            return columns["text"]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
