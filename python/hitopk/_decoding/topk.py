"""The result of decoding."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk._decoding.scores import Csr
from hitopk._taxonomy.weights import resolve_weights
from hitopk._utils.checks import Label
from hitopk._utils.display import as_html, look_up_each, plain


class ZeroRowWarning(UserWarning):
    """A row's probabilities are all zeros."""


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

    def for_request(self, min_reward: Any, within: Any, exclude: Any) -> NDArray[Any]:
        """Return the table for picks that these options may leave with unused slots."""
        return self.full if min_reward is within is exclude is None else self.padded

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelTable, (self.full,)  # skops cannot store slots.


class TopK:
    """The picks for a batch of rows, best first.

    The arrays have shape (n, k). For a single row they have shape (k,), and
    what is one per row is a scalar.
    """

    __module__ = "hitopk"
    __slots__ = ("_fields", "_labels", "_source", "_table")

    def __init__(self, fields: tuple[Any, ...], table: Any, source: Any = None) -> None:
        # The first four properties' arrays, and perhaps the gaps and the featureless rows.
        self._fields = fields
        # The decoder, a model whose `decoder` is made on first use, or what a pickle kept.
        self._source = source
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
    def names(self) -> NDArray[Any]:
        """Each pick's own name, the last in its path, or None in an unused slot."""
        if isinstance(self._source, _Kept):
            return self._source.names
        decoder = self._decoder
        if decoder is None:  # An early pickle knows only labels.
            return self.labels
        name, classes = decoder.taxonomy.name, decoder.classes
        return look_up_each(self.indices, lambda at: name(classes[at]) if at >= 0 else None)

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
        # Any probability would be left as a loss, or be the first pick's own or in its reward.
        empty = (losses == 0) & (self.probabilities[..., 0] == 0) & (self.rewards[..., 0] == 0)
        picked = self.indices[..., 0] >= 0
        if (empty & ~picked).any() and _has_free_class(self._decoder):
            empty &= picked  # A row with no picks may have had its probability on that class.
        if empty.any():
            message = (
                f"row {empty.argmax()} of the probabilities is all zeros, so its picks are "
                "arbitrary and its expected loss is NaN. Drop such rows, or give them the "
                "classes' shares of the training rows."
            )
            warnings.warn(message, ZeroRowWarning, stacklevel=2)
            losses = np.where(empty, np.nan, losses)
            self._fields = (*self._fields[:3], losses, *self._fields[4:])
        return np.asarray(losses)[()]

    @property
    def gap(self) -> Any:
        """A proven bound on how far each row's expected loss is above the best possible.

        It is 0 on a tree, where K-H is optimal, and NaN where nothing is proven:
        under the baseline methods, and from a `Calibrator` at a temperature below 1.
        """
        gaps = (*self._fields, None)[4]
        return (np.zeros(self.indices.shape[:-1]) if gaps is None else np.asarray(gaps))[()]

    @property
    def counts(self) -> Any:
        """The number of picks in each row: k, unless `min_reward` or a scope stopped it."""
        return (self.indices >= 0).sum(axis=-1)

    @property
    def no_features(self) -> Any:
        """Whether the model knew nothing in each row, so that its picks are a blind guess.

        That is a text with no known word or piece of one, or a sparse row with no entry.
        A decoder sees only probabilities, and always says False.
        """
        flags = np.zeros(self.indices.shape[:-1], bool)
        flags.reshape(-1)[(*self._fields, [], [])[5]] = True
        return flags[()]

    def to_dict(self) -> dict[str, list[Any]]:
        """Return columns of plain values, as pandas, Polars and `json.dumps` take them.

        There is an entry for each slot of each row, with None in an unused one. The columns
        are "row" from 0, "rank" from 1, "label", "name", "probability" and "reward", and the
        row's "expected_loss" and "no_features".
        """
        indices = np.atleast_2d(self.indices)
        (rows, places), used = np.indices(indices.shape).reshape(2, -1), self.indices >= 0
        columns = {
            "row": rows,
            "rank": places + 1,
            "label": self.labels,
            "name": self.names,
            "probability": np.where(used, self.probabilities, np.nan),
            "reward": np.where(used, self.rewards, np.nan),
            "expected_loss": np.atleast_1d(self.expected_loss)[rows],
            "no_features": np.atleast_1d(self.no_features)[rows],
        }
        return {name: plain(values) for name, values in columns.items()}

    def _repr_html_(self) -> str:
        return as_html(self.to_dict())

    @property
    def _decoder(self) -> Any:
        """The `Decoder` whose loss the picks were made for. After a pickle, it may be None."""
        return getattr(self._source, "decoder", self._source)

    @property
    def _costs(self) -> tuple[float, ...] | None:
        """The costs that the picks were made for: () under weights, and None by default."""
        if isinstance(self._source, _Kept):
            return self._source.costs
        decoder = self._decoder
        if decoder is None or decoder.costs == resolve_weights(decoder.taxonomy, None, None).costs:
            return None
        return decoder.costs or ()

    def _take(self, rows: NDArray[np.intp]) -> "TopK":
        """Return these rows' picks, with no more than scoring them needs."""
        top = TopK((np.atleast_2d(self.indices)[rows],), self._table, self._source)
        top._labels = np.atleast_2d(self.labels)[rows]
        return top

    def _losses(self) -> Any:
        if callable(self._fields[3]):  # It needs work that the picks did not.
            self._fields = (*self._fields[:3], self._fields[3](), *self._fields[4:])
        return self._fields[3]

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (*self._fields[:3], self._losses(), *self._fields[4:])
        decoder, costs = self._decoder, self._costs
        if decoder is not None and decoder.costs and decoder._graph.labels_are_paths:
            costs, decoder = decoder.costs, None  # The labels tell their own taxonomy.
        return _unpickle, (fields, self.labels, self.names, costs, decoder)

    def __repr__(self) -> str:
        lines = []
        for name in ("labels", "probabilities", "rewards", "expected_loss"):
            start = f"    {name}="
            values = np.asarray(getattr(self, name))
            text = np.array2string(values, precision=4, separator=", ", prefix=start, threshold=60)
            lines.append(f"{start}{text},")
        return "\n".join(["TopK(", *lines, ")"])


class _Kept(NamedTuple):
    """What a pickle keeps of the decoder, which is far larger than the picks."""

    names: NDArray[Any]
    costs: tuple[float, ...] | None
    decoder: Any
    """Kept only where the picks could not be scored without it: under weights, or for ids."""


def _unpickle(
    fields: tuple[Any, ...], labels: Any, names: Any, costs: Any, decoder: Any = None
) -> TopK:
    """Pickles name this function, so its arguments are a format. Early ones call `TopK`."""
    top = TopK(fields, None, _Kept(names, costs, decoder))
    top._labels = labels
    return top


def _has_free_class(decoder: Any) -> bool:
    """Whether some class is worth nothing as a pick, even in a row that is sure of it."""
    if decoder is None:
        return False
    width = len(decoder.classes)
    sure = Csr(np.ones(width), np.arange(width), np.arange(width + 1), width)
    return not decoder.topk(sure, 1).rewards.all()
