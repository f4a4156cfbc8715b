"""A saved model, as the commands use it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.checks import without_surrogates
from hitopk.cli._columns import LabelledTable, LabelOptions, labels_of, read_labelled
from hitopk.cli._picking import Picker
from hitopk.io._features import FeatureReader
from hitopk.io._labels import NodeFinder
from hitopk.io._records import Row
from hitopk.io._source import warn
from hitopk.io._table import Reading, Table
from hitopk.metrics._truths import as_pairs
from hitopk.serving import load
from hitopk.serving._format import f64
from hitopk.serving._inputs import plain_cell
from hitopk.serving._seen import Overlap, TableKeys, table_keys


class SavedModel:
    """A compiled model that reads a table's rows, under its own costs or others."""

    def __init__(self, path: Path, costs: list[float] | None, encoder: str | None) -> None:
        self.model = model = load(path, encoder)
        self._path = path
        self._is_text = model.inputs == {0: "text"}
        self.kinds = {"text": "text"} if self._is_text else model._typed_inputs
        if not self._is_text and model._inputs.names is None:
            raise ValueError(
                f"{path} has no names for its columns, so they cannot be found in a table. Save "
                "it again from hitopk.compile(pipeline, columns=[...])."
            )
        if costs is not None:
            Decoder(model.taxonomy, classes=model.classes, costs=costs)  # It names a wrong cost.
            self.model = model._amended({}, {"loss.costs": f64(costs), "loss.weights": None})
        self.decoder = self.model.decoder
        self._unreported = {name for name, kind in self.kinds.items() if kind == "category"}

    def reader(self, table: Table, reading: Reading) -> FeatureReader:
        """Find the model's columns in a table."""
        return FeatureReader(table, self.kinds, reading.decimal)

    def proba(self, features: FeatureReader, rows: Sequence[Row]) -> Any:
        """Return every class's probability for some rows."""
        return self.model.predict_proba(self.inputs(features, rows))

    def keys(
        self, features: FeatureReader, rows: Sequence[Row], labels: Sequence[Any]
    ) -> TableKeys:
        """Return the keys by which a row's copies are known."""
        cells = [plain_cell(cell) for record in features.records(rows) for cell in record.values()]
        return table_keys(self.model._inputs, cells, labels)

    def picker(self, *, decides: bool = False) -> Picker:
        """Return what answers for `inputs`."""
        model = self.model
        decide = model.decide if decides else None
        return Picker(
            self.decoder, model.predict_topk, model.predict_deepest, model.explain, decide
        )

    def labelled(
        self, path: Path, given: LabelOptions, reading: Reading, taxonomy: Taxonomy | None = None
    ) -> tuple[LabelledTable, list[Any]]:
        """Return a table's labelled rows, and their labels in this taxonomy or the model's."""
        options, taxonomy = given.or_those_of(self.model._fit), taxonomy or self.decoder.taxonomy
        if not options.label:
            raise ValueError(
                f"{self._path} was not made by `hitopk fit`, so name the labels: --label"
            )
        record = self.model._fit
        finder = NodeFinder(taxonomy, record.get("sep"), record.get("notations"))
        table, levels = (
            read_labelled(path, self.kinds, options, reading, finder, finder.sep),
            record.get("code_levels"),
        )
        grow = bool(levels) or taxonomy._graph.labels_are_paths
        (truths,), _ = labels_of([table], options, finder, None, levels, grow=grow)
        if all(label not in taxonomy for label in as_pairs(truths).labels):
            raise ValueError(
                f"{table.table.file}: no label is in the model's taxonomy, whose classes are like "
                f"{self.decoder.classes[0]!r}. Check --label."
            )
        return table, truths

    @staticmethod
    def caution(overlap: Overlap | None) -> str | None:
        """Return a warning if `overlap` shows that a model was trained on much of a table."""
        if not (overlap and overlap.flatters):
            return None
        return f"{overlap} If these are new rows that repeat old texts, pass --new-rows."

    def inputs(self, features: FeatureReader, rows: Sequence[Row]) -> list[Any]:
        """Return some rows as the model takes them."""
        if (encoder := self.model._inputs.encoder) is not None:
            encoder.memory = {}  # Embed each text of this batch once, however many calls follow.
        records = features.records(rows)
        self._report_new_categories(features.file, rows, records)
        if self.model._score_kind:  # An empty cell leaves its class out.
            return [{label: x for label, x in record.items() if x == x} for record in records]
        return [record["text"] for record in records] if self._is_text else records

    def _report_new_categories(self, file: str, rows: Sequence[Row], records: list[Any]) -> None:
        for place, name in enumerate(self.kinds):
            for row, record in zip(rows, records, strict=True):
                if name not in self._unreported or not self.model._inputs.clean:
                    break
                cell = without_surrogates(record[name])
                if cell and not self.model._core.knows_category(place, cell):
                    self._unreported.remove(name)
                    warn(
                        f"{file}, line {row.line}, column {name!r}: the model never saw {cell!r}, "
                        "and ignores it. Later values like it are not reported."
                    )
