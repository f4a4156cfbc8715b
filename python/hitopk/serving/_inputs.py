"""Turns whatever holds a model's input into a form that the core reads."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._decoding.scores import Csr, as_scores, from_tensor
from hitopk._utils.checks import Label, abridge, is_too_long, text_too_long, without_surrogates
from hitopk._utils.frames import column_names, column_values, in_memory, is_pandas
from hitopk.serving._encoder import Encoder, Vectors


class Cells(NamedTuple):
    """The values that the model reads, row after row, and whether they came as one row."""

    values: list[str | int | float | None]
    single: bool
    vectors: Vectors | None = None
    """Each row's embedding, if the model has an encoder."""


Batch: TypeAlias = NDArray[Any] | Csr | Cells


class Inputs(NamedTuple):
    """The columns that a model reads, among the `width` that it was fitted on."""

    width: int | None
    """None where it was fitted on a plain list of texts."""
    positions: list[int]
    names: tuple[Label, ...] | None
    kinds: list[str]
    clean: bool = False
    """Whether the model cleans its cells, as `TextClassifier`'s does."""
    encoder: Encoder | None = None

    def convert(self, X: Any) -> Batch:
        """Return `X` for the core, which checks the values."""
        batch = self.read(X)
        if self.encoder is None or not isinstance(batch, Cells) or batch.vectors is not None:
            return batch
        return batch._replace(vectors=self.encoder.encode(self.texts(batch.values)))

    def texts(self, cells: Sequence[Any]) -> list[str]:
        """Return what an encoder reads of each row: its distinct texts, a line each."""
        width = len(self.kinds)
        columns = [cells[at::width] for at, kind in enumerate(self.kinds) if kind == "text"]
        rows = ((x for x in row if isinstance(x, str)) for row in zip(*columns, strict=True))
        tidied = (map(_core.tidy, row) if self.clean else row for row in rows)
        return ["\n".join(dict.fromkeys(filter(str.strip, row))) for row in tidied]

    def read(self, X: Any) -> Batch:
        """Return the values in `X` that the model reads."""
        if isinstance(X, Cells):
            return X
        if type(X) is str and self._is_text:
            return self._from_cells((X,), single=True)
        if isinstance(X, tuple) and hasattr(X, "_asdict") and self.names:
            X = X._asdict()
        X = from_tensor(in_memory(X, "X"))
        kind = type(X)
        if hasattr(kind, "tocsr"):
            csr = X.tocsr()
            if csr.ndim == 1:
                return self.read(csr.toarray())
            return as_scores(self._real(csr), (), logits=False)
        if (names := column_names(X)) is not None:
            return self._from_frame(X, names)
        if hasattr(kind, "to_pylist"):  # An Arrow array.
            X = X.to_pylist()
        if is_pandas(X) and self.names and (not self._is_text or self.names[0] in X.index):
            X = X.to_dict()  # One row of a frame, rather than a column of texts.
        if isinstance(X, Mapping) or (isinstance(X, str) and self._is_text):
            return self._from_cells(self._read(X, 0), single=True)
        if isinstance(X, str | bytes | set | frozenset) or not isinstance(X, Iterable):
            raise TypeError(f"X has type {type(X).__name__}, and a row must be {self._row()}")

        if hasattr(X, "__array__"):
            X = self._real(np.asanyarray(X))
            if X.ndim not in (1, 2):
                raise ValueError(f"X has shape {X.shape}, and it must have one axis or two")
            # Integers that are categories stay as they are, since a float might round them.
            floats = X.dtype.kind == "f" or (X.dtype.kind in "biu" and self._is_numeric)
            if floats and not self._is_text and not np.ma.isMaskedArray(X):
                return as_scores(X, (), logits=False)
            X = X.tolist()
        rows = list(X)
        if rows and hasattr(type(rows[0]), "detach"):
            rows = [from_tensor(row)[()] if hasattr(row, "detach") else row for row in rows]
        if rows and not self._is_text and not any(map(_is_row, rows)):
            return self._from_cells(self._read(rows, 0), single=True)
        return self._from_cells([cell for i, row in enumerate(rows) for cell in self._read(row, i)])

    @property
    def _is_text(self) -> bool:
        return self.kinds == ["text"]

    @property
    def _is_numeric(self) -> bool:
        return "text" not in self.kinds and "category" not in self.kinds

    def _row(self) -> str:
        """Say what a row may be."""
        forms = ["a str"] * self._is_text
        forms += [f"a dict with the keys {abridge(self.names)}"] if self.names else []
        forms += [f"a sequence of {self.width} values"] if self.width else []
        return " or ".join(forms or ["a sequence of one value"])

    def _read(self, row: Any, number: int) -> Sequence[Any]:
        """Return the cells of one row that the model reads."""
        if self._is_text and not _is_row(row):
            return (row,)
        if isinstance(row, Mapping) and self.names:
            return [row[name] for name in self._require(row, f"row {number} has no key")]
        if isinstance(row, Mapping) or not _is_row(row):
            raise TypeError(
                f"row {number} has type {type(row).__name__}, and a row must be {self._row()}"
            )
        if isinstance(row, tuple) and hasattr(row, "_asdict") and self.names:
            return self._read(row._asdict(), number)
        if is_pandas(row) and self.names:
            return self._read(row.to_dict(), number)
        cells = list(row)
        self._check_width(len(cells), f"row {number}")
        return [cells[position] for position in self.positions]

    def _from_frame(self, frame: Any, present: list[Any]) -> Batch:
        if self.names:
            names = self._require(dict.fromkeys(present), "X has no column")
        else:
            self._check_width(len(present), "X")
            names = [present[position] for position in self.positions]
        if len(set(present)) < len(present):
            for name in filter(lambda name: present.count(name) > 1, names):
                raise ValueError(f"X has two columns named {name!r}")

        if len(names) == self.width and self._is_numeric:
            arrays = [np.asarray(frame[name]) for name in names]
            if all(array.dtype.kind in "biuf" for array in arrays):
                return np.stack(arrays, axis=1, dtype=np.float64)
        cells: list[Any] = [None] * (len(frame) * len(names))
        for place, name in enumerate(names):
            cells[place :: len(names)] = column_values(frame[name])
        return self._from_cells(cells)

    def _from_cells(self, cells: Sequence[Any], *, single: bool = False) -> Cells:
        values: list[Any] = []
        for cell in cells:
            if isinstance(cell, str) and is_too_long(cell):
                raise text_too_long(self._place(len(values)))
            try:
                values.append(plain_cell(cell))
            except TypeError as error:
                raise TypeError(f"{self._place(len(values))} {error}") from None
        return Cells(values, single)

    def _place(self, index: int) -> str:
        """Name a cell in an error."""
        row, column = divmod(index, len(self.positions))
        name = (self.names or self.positions)[column]
        return f"row {row}" if self.width is None else f"row {row}, column {name!r}"

    def _require(self, present: Mapping[Any, Any], lacks: str) -> Sequence[Label]:
        """Return the inputs' names, which must all be present."""
        for name in self.names or ():
            if name not in present:
                raise ValueError(
                    f"{lacks} {name!r}; it has {abridge(list(present), 8)}. Every column that the "
                    "model reads must be there, with None for a missing value."
                )
        return self.names or ()

    def _check_width(self, given: int, what: str) -> None:
        if given != (self.width or 1):
            fitted = self.width or "one column of texts"
            raise ValueError(f"{what} has {given} columns, and the model was fitted on {fitted}")

    @staticmethod
    def _real(array: Any) -> Any:
        if array.dtype.kind not in "biufOUT":
            raise TypeError(f"X must hold text or real numbers, not values of type {array.dtype}")
        return array


def plain_cell(cell: Any) -> str | int | float | None:
    """Return a cell as the core takes it."""
    if isinstance(cell, str):
        return without_surrogates(cell)
    if cell is None or isinstance(cell, float):
        return cell
    if isinstance(cell, int | Integral | np.bool_) and abs(int(cell)) < 2**127:
        return int(cell)
    if isinstance(cell, Real | Decimal):
        with suppress(OverflowError):
            return float(cell)
    if type(cell).__name__ == "NAType":  # pandas, which is not to be imported.
        return np.nan
    hint = ". Decode it first." if isinstance(cell, bytes) else ""
    raise TypeError(
        f"has type {type(cell).__name__}, and a value must be a str, a number that fits a float, "
        f"or None{hint}"
    )


def _is_row(item: object) -> bool:
    return isinstance(item, Iterable) and not isinstance(item, str | bytes | set | frozenset)
