"""What `predict` and `decode` have in common: from batches of rows to written picks."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.deepest import Deepest
from hitopk._decoding.topk import TopK
from hitopk.cli._console import progress
from hitopk.cli._pick_table import PickTable
from hitopk.cli._scope import RowScopes, ScopeOptions
from hitopk.io._output import open_output
from hitopk.io._records import Row
from hitopk.io._source import warn


class Picker(NamedTuple):
    """What answers for a batch of inputs, in the way of a compiled model's methods."""

    decoder: Decoder
    topk: Callable[..., TopK]
    deepest: Callable[..., Deepest]
    explain: Callable[..., Any] | None = None
    blame: Callable[[ValueError, list[Row]], ValueError] | None = None
    """Restates an error in terms of the rows' file."""


class Picking(NamedTuple):
    """Which picks to make, what to add to them, and where to write them."""

    k: int
    method: Any
    min_reward: float | None
    output: Path | None
    form: str
    scope: ScopeOptions
    confidence: float | None
    flag: bool = False
    explain: bool = False

    def write(
        self,
        batches: Iterable[tuple[Sequence[Row], Any]],
        picker: Picker,
        file: str,
        columns: Sequence[str],
        **extras: Any,
    ) -> None:
        """Write each batch of rows and inputs. Progress would garble rows on the same terminal."""
        shown = self.output is not None or not sys.stdout.isatty()
        scopes = RowScopes(self.scope, picker.decoder, file, columns)
        extras |= {"sure": self.confidence is not None, "flag": self.flag, "why": self.explain}
        table = PickTable(columns, picker.decoder, self.k, nested=self.form == "jsonl", **extras)
        warned = self.flag
        with (
            open_output(self.output, self.form, table.columns) as write,
            progress("Picking", shown=shown) as count,
        ):
            for rows, inputs in batches:
                lines: list[Any] = [None] * len(rows)
                blind = np.zeros(len(rows), bool)
                for places, scope in scopes.groups(rows):
                    some = [rows[at] for at in places]
                    top, *more = self._ask(picker, some, _take(inputs, places, len(rows)), scope)
                    blind[places] = top.no_features
                    for at, cells in zip(places, table.rows(some, top, *more), strict=True):
                        lines[at] = cells
                if blind.any() and not warned:
                    warned, line = True, rows[int(blind.argmax())].line
                    warn(
                        f"{file}, line {line}: the model knows nothing in "
                        "this row, so its picks are a blind guess. --flag marks every row like it."
                    )
                write(lines)
                count(len(rows))
        scopes.report()

    def _ask(
        self, picker: Picker, rows: list[Row], inputs: Any, scope: dict[str, Any]
    ) -> tuple[TopK, Any, Any]:
        """Return the picks and, where they are wanted, the sure nodes and the explanations."""
        try:
            top = picker.topk(
                inputs, self.k, method=self.method, min_reward=self.min_reward, **scope
            )
            sure = self.confidence and picker.deepest(inputs, self.confidence, **scope)
        except ValueError as error:
            raise picker.blame(error, rows) if picker.blame else error from None
        reasons = None
        if self.explain and picker.explain:
            reasons, classes = [], picker.decoder.classes
            for row, one, picks in zip(rows, inputs, top.indices.tolist(), strict=True):
                try:
                    reasons.append(
                        [picker.explain(one, classes[i], **scope) for i in picks if i >= 0]
                    )
                except ValueError as error:
                    raise ValueError(str(error).replace("row 0", f"line {row.line}")) from None
        return top, sure, reasons


def _take(inputs: Any, places: list[int], count: int) -> Any:
    if len(places) == count:
        return inputs
    return [inputs[at] for at in places] if isinstance(inputs, list) else inputs[places]
