"""Writes picks beside the input's columns, as CSV or JSON Lines."""

import bz2
import csv
import gzip
import io
import json
import lzma
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from hitopk._decoder import Decoder
from hitopk._files import atomic_write
from hitopk._topk import TopK
from hitopk.io._names import fold
from hitopk.io._numbers import is_number
from hitopk.io._records import Row, Typed

_COMPRESSIONS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".tsv": "tsv"}


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    if "\r" in cell:
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not is_number(cell) else cell


def output_format(path: Path | None, chosen: str | None) -> str:
    """Return the format that was asked for, or that a file's name implies."""
    suffixes = [x.lower() for x in path.suffixes] if path else []
    suffix = next((x for x in reversed(suffixes) if x not in _COMPRESSIONS), "")
    if suffix in (".xlsx", ".xls", ".parquet", ".zip", ".zst") or (
        suffix == ".json" and not chosen
    ):
        raise ValueError(f"{path}: picks are written as .csv, .tsv or .jsonl, not as {suffix}")
    return chosen or _FORMATS.get(suffix, "csv")


@contextmanager
def open_output(path: Path | None) -> Iterator[Any]:
    """Open standard output, or a file that takes the place of `path` only once it is whole."""
    if path is None:
        yield sys.stdout.buffer
        return
    with ExitStack() as stack:
        stream = stack.enter_context(atomic_write(path))
        if module := _COMPRESSIONS.get(path.suffix.lower()):
            stream = stack.enter_context(module.open(stream, "wb"))
        yield stream


class PickWriter:
    """Writes one output row for each input row. An unused slot is empty."""

    def __init__(
        self,
        stream: Any,
        form: str,
        columns: Sequence[str],
        decoder: Decoder,
        k: int,
        *,
        names: Mapping[Any, str] | None = None,
        gap: bool = False,
    ) -> None:
        self._stream, self._form = stream, form
        self._labels = decoder.classes
        self._names = _display_names(decoder, names or {})
        self._slot = ["pick", *["name"] * bool(self._names), "probability", "reward"]
        self._totals = ["expected_loss", *["gap"] * gap]

        ranks = range(1, min(k, len(self._labels)) + 1)
        added = [f"{field}_{rank}" for rank in ranks for field in self._slot]
        added = [*(["picks"] if form == "jsonl" else added), *self._totals]
        taken, prefix = set(map(fold, columns)), ""
        while any(prefix + name in taken for name in added):
            prefix += "hitopk_"
        self._header = [*_distinct(columns), *(prefix + name for name in added)]
        self._pending = form != "jsonl"

    def write(self, rows: Sequence[Row], top: TopK) -> None:
        """Write the picks for some rows."""
        slots = zip(
            *(x.tolist() for x in (top.indices, top.probabilities, top.rewards)), strict=True
        )
        totals = zip(*(getattr(top, name).tolist() for name in self._totals), strict=True)
        records = [
            (row.cells, [self._pick(*pick) for pick in zip(*slot, strict=True)], map(_round, total))
            for row, slot, total in zip(rows, slots, totals, strict=True)
        ]
        if self._form == "jsonl":
            self._emit("".join(self._json_line(*record) for record in records))
            return
        empty = [""] * len(self._slot)
        self._emit_csv(
            [*cells, *(cell for pick in picks for cell in pick or empty), *total]
            for cells, picks, total in records
        )

    def finish(self) -> None:
        """Write the header, if no row has."""
        if self._pending:
            self._emit_csv(())

    def _pick(self, column: int, probability: float, reward: float) -> list[Any]:
        if column < 0:
            return []
        name = self._names[column : column + 1]
        return [self._labels[column], *name, _round(probability), _round(reward)]

    def _json_line(self, cells: list[str], picks: list[list[Any]], totals: Any) -> str:
        keys = ["label", *self._slot[1:]]
        values = [cell.value if isinstance(cell, Typed) else cell for cell in cells]
        values += [[dict(zip(keys, pick, strict=True)) for pick in picks if pick], *totals]
        record = dict(zip(self._header, values, strict=True))
        return json.dumps(record, ensure_ascii=False, default=str) + "\n"

    def _emit_csv(self, rows: Any) -> None:
        text = io.StringIO()
        writer = csv.writer(
            text, delimiter="\t" if self._form == "tsv" else ",", lineterminator="\n"
        )
        for row in [self._header] * self._pending + list(rows):
            writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in row])
        self._pending = False
        self._emit(text.getvalue())

    def _emit(self, text: str) -> None:
        self._stream.write(text.encode("utf-8", "backslashreplace"))
        self._stream.flush()


def _round(value: float) -> float | None:
    """Keep six digits. A baseline has no gap, and JSON no NaN."""
    return float(f"{value:.6g}") if math.isfinite(value) else None


def _distinct(columns: Sequence[str]) -> list[str]:
    """Number the repeats of a column's name, which as keys of JSON would overwrite each other."""
    names: dict[str, None] = {}
    for place, name in enumerate(columns, 1):
        names[f"{name} ({place})" if name in names else name] = None
    return list(names)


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
