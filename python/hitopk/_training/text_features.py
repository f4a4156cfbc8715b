"""The features of a text: its words, and pieces of them."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from hitopk import _core
from hitopk._utils.checks import as_list, is_missing, is_too_long, text_too_long, without_surrogates
from hitopk._utils.frames import in_memory
from hitopk.serving._alphabet import own_alphabet
from hitopk.serving._format import Tensors, f64, pack, starts, strings, u8, u32

_SHARED = {"lowercase": True, "ascii_only": False, "min_length": 1, "tf": "log", "norm": "l2"}
# A word counts both with its accents and without, so "cafe" finds "café" and "dừa" is not "dưa".
_WORDS = _SHARED | {"analyzer": "word", "ngrams": [1, 2], "accented": True}
# Pieces of words are what let a typo or a plural find its class.
_PIECES = _SHARED | {"analyzer": "char_wb", "ngrams": [2, 4]}
# With fewer texts than this, even a piece that is seen once is worth keeping.
_MANY_TEXTS = 1000
_MOST_TERMS = 200_000


class TextFeatures(TransformerMixin, BaseEstimator):
    """TF-IDF of words, pairs of words and pieces of words, by the tokenizer that serves it.

    Attributes
    ----------
    parts_ : list of (dict, dict)
        Each part's keys and tensors, as a model's file has them.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the terms of some texts, and how rare each is."""
        texts = as_texts(X)
        total = sum(map(bool, texts))
        limits = [(1, _MOST_TERMS), (2 if total >= _MANY_TEXTS else 1, _MOST_TERMS)]
        blank = (
            own_alphabet() | strings(".terms", []) | strings(".stop_words", []) | {".idf": f64([])}
        )
        counted = _vectorizer([(_WORDS, blank), (_PIECES, blank)]).count(texts, limits)
        self.parts_ = []
        for keys, (text, lengths, counts) in zip([_WORDS, _PIECES], counted, strict=True):
            idf = 1 + np.log((1 + total) / (1 + counts))
            terms = {".terms.text": text, ".terms.starts": starts(lengths), ".idf": f64(idf)}
            self.parts_.append((keys, blank | terms))
        self._core = _vectorizer(self.parts_)
        return self

    def transform(self, X: Any) -> sparse.csr_array:
        """Return each text's features."""
        values, columns, rows = self._core.transform(as_texts(X))
        width = sum(len(tensors[".idf"]) for _, tensors in self.parts_)
        rows = rows.astype(np.int32) if len(values) < 2**31 else rows
        return sparse.csr_array((values, columns, rows), shape=(len(rows) - 1, width))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_core"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "parts_"):
            self._core = _vectorizer(self.parts_)


def as_texts(X: Any) -> list[str]:
    """Return a sequence of texts, or a table's only column, as a list."""
    if isinstance(X, str):
        raise TypeError("X must hold one text per row. For a single text, pass [text].")
    X = in_memory(X, "X")
    if len(shape := getattr(X, "shape", ())) > 1:
        if shape[1:] != (1,) or sparse.issparse(X):
            raise ValueError(
                f"X has shape {shape}, and it must hold one text per row. Pass one column, or join "
                "several into one text."
            )
        X = np.asarray(X, dtype=object)[:, 0]
    texts = as_list(X.to_pylist() if hasattr(X, "to_pylist") else X, "X")
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            hint = (
                ' Put "" for a missing one.'
                if not hasattr(text, "__len__") and is_missing(text)
                else ""
            )
            raise TypeError(f"X[{row}] is {text!r:.60}, and a text must be a str.{hint}")
        if is_too_long(text):
            raise text_too_long(f"X[{row}]")
    return list(map(without_surrogates, texts))


def _vectorizer(parts: list[tuple[Any, Tensors]]) -> _core.Vectorizer:
    tensors: Tensors = {"inputs.positions": u32([0]), "inputs.kinds": u8([0])}
    for number, (_, own) in enumerate(parts):
        tensors |= {f"parts.{number}{name}": tensor for name, tensor in own.items()}
    return _core.Vectorizer(
        pack([{"kind": "text", "input": 0} | keys for keys, _ in parts], tensors)
    )
