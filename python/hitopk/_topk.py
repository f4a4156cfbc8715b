"""The result of decoding."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._checks import Label
from hitopk._scores import Csr


class LabelTable:
    """Looks up the labels of columns.

    `full` serves results with every slot used. `padded` ends in None, which is
    what the index -1 of an unused slot then reads.
    """

    __slots__ = ("full", "padded")

    def __init__(self, labels: Sequence[Label] | NDArray[Any]) -> None:
        self.padded = np.array([*np.asarray(labels, dtype=object), None], dtype=object)
        self.full: NDArray[Any] = self.padded[:-1]
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf":
            self.full = labels
        elif all(type(label) is int and abs(label) < 2**63 for label in self.full):
            self.full = self.full.astype(np.int64)


class TopK:
    """The picks for a batch of rows, best first.

    The arrays have shape (n, k). For a single row they have shape (k,), and
    what is one per row is a scalar.
    """

    __module__ = "hitopk"
    __slots__ = ("_fields", "_labels", "_source", "_table")

    def __init__(self, fields: tuple[Any, ...], table: NDArray[Any], source: Any = None) -> None:
        self._fields = fields
        self._source = source  # The decoder, or a model whose `decoder` is made on first use.
        self._table = table
        self._labels: NDArray[Any] | None = None

    @property
    def indices(self) -> NDArray[np.int64]:
        """Each pick's column, or -1 in an unused slot."""
        return self._fields[0]

    @property
    def labels(self) -> NDArray[Any]:
        """Each pick's label, or None in an unused slot."""
        if self._labels is None:
            self._labels = self._table[self._fields[0]]
        return self._labels

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """Each pick's own probability."""
        return self._fields[1]

    @property
    def rewards(self) -> NDArray[np.float64]:
        """The fall in expected loss that each pick adds to the picks before it."""
        return self._fields[2]

    @property
    def expected_loss(self) -> Any:
        """The loss to expect from each row's picks, if its probabilities are right.

        A row of zeros has none: it gives NaN, and a warning.
        """
        losses = self._losses()
        if isinstance(losses, float) and losses:
            return np.float64(losses)
        # Any probability would be left as a loss, or else make the first pick's positive.
        empty = (losses == 0) & (self.probabilities[..., 0] == 0)
        picked = self.indices[..., 0] >= 0
        if (empty & ~picked).any() and _has_free_class(decoder_of(self)):
            empty &= picked  # A row with no picks may have had its probability on that class.
        if empty.any():
            warnings.warn(
                f"row {empty.argmax()} of the probabilities is all zeros, so its picks are "
                "arbitrary and its expected loss is NaN. Drop such rows, or give them the "
                "classes' shares of the training rows.",
                stacklevel=2,
            )
            losses = np.where(empty, np.nan, losses)
            self._fields = (*self._fields[:3], losses, *self._fields[4:])
        return np.asarray(losses)[()]

    @property
    def gap(self) -> Any:
        """A proven bound on how far each row's expected loss is above the best possible.

        It is 0 on a tree, where K-H is optimal, and NaN where nothing is proven:
        under the baseline methods, and from a `Calibrator` at a temperature below 1.
        """
        known = self._fields[4:]
        return (np.asarray(known[0]) if known else np.zeros(self.indices.shape[:-1]))[()]

    @property
    def counts(self) -> Any:
        """The number of picks in each row: k, unless `min_reward` stopped it."""
        return (self.indices >= 0).sum(axis=-1)

    def _losses(self) -> Any:
        if callable(self._fields[3]):  # It needs work that the picks did not.
            self._fields = (*self._fields[:3], self._fields[3](), *self._fields[4:])
        return self._fields[3]

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (*self._fields[:3], self._losses(), *self._fields[4:])
        return TopK, (fields, self._table, decoder_of(self))

    def __repr__(self) -> str:
        lines = []
        for name in ("labels", "probabilities", "rewards", "expected_loss"):
            start = f"    {name}="
            values = np.asarray(getattr(self, name))
            text = np.array2string(values, precision=4, separator=", ", prefix=start, threshold=60)
            lines.append(f"{start}{text},")
        return "\n".join(["TopK(", *lines, ")"])


def decoder_of(top: TopK) -> Any:
    """Return the `Decoder` whose loss the picks were made for. An early pickle has None."""
    return getattr(top._source, "decoder", top._source)


def _has_free_class(decoder: Any) -> bool:
    """Whether some class is worth nothing as a pick, even in a row that is sure of it."""
    if decoder is None:
        return False
    width = len(decoder.classes)
    sure = Csr(np.ones(width), np.arange(width), np.arange(width + 1), width)
    return not decoder.topk(sure, 1).rewards.all()
