"""Classification by class association rules."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from hitopk._training.targets import check_targets, encode
from hitopk._utils.checks import as_count, as_fraction
from hitopk._utils.frames import in_memory
from hitopk.ensembles._columns import as_floats, categorical_columns, find_categories, keep_types
from hitopk.ensembles._mining import Items, mine, select
from hitopk.estimators._base import LabelClassifier

_MAX_SPARSE_CELLS = 2**25
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Rule:
    """If a row meets all of `conditions`, its class is `label`. The default rule has none."""

    conditions: tuple[str, ...]
    label: Any
    support: float
    confidence: float

    def __str__(self) -> str:
        start = f"if {' and '.join(self.conditions)} then" if self.conditions else "otherwise"
        return (
            f"{start} {self.label} (support {self.support:.3g}, confidence {self.confidence:.3g})"
        )


class CARMClassifier(LabelClassifier):
    """Classifies by an ordered list of class association rules.

    Rules are ranked by confidence, then support, then brevity, and one is kept
    if it is right about a training row that no earlier rule took. A row gets the
    class of the first rule that it meets, or else that of the default rule.

    Numeric columns are binned. Any other column is read as categories, as is one
    of pandas' "category" type. A missing value or a new category meets no condition.

    Parameters
    ----------
    min_support : float, default=0.01
        The least share of all rows that meet a rule and have its class. A
        class rarer than this gets no rule.
    min_confidence : float, default=0.5
        The least share of the rows that meet a rule that have its class.
    max_length : int, default=3
        The most conditions in a rule.
    n_bins : int, default=4
        The most bins for a numeric column. They hold about equally many rows,
        unless there are enough to give each value its own.
    max_candidates : int, default=1_000_000
        The most candidates to count for rules of one length, from two conditions
        up. Past it, mining warns and keeps the shorter rules.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    rules_ : list of rules
        In order, with the default last. Each has `conditions` (strings),
        `label`, `support` and `confidence`.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Defined where `X` has column names.

    Examples
    --------
    >>> X = [["sun", 30], ["sun", 10], ["rain", 30], ["rain", 10], ["rain", 10]]
    >>> carm = CARMClassifier().fit(X, ["swim", "walk", "read", "read", "read"])
    >>> print(carm.export_text())
    if x0 = rain then read (support 0.6, confidence 1)
    if x0 = sun and x1 <= 20 then walk (support 0.2, confidence 1)
    otherwise swim (support 0.2, confidence 1)
    """

    def __init__(
        self,
        *,
        min_support: float = 0.01,
        min_confidence: float = 0.5,
        max_length: int = 3,
        n_bins: int = 4,
        max_candidates: int = 1_000_000,
    ) -> None:
        self.min_support = min_support
        self.min_confidence = min_confidence
        self.max_length = max_length
        self.n_bins = n_bins
        self.max_candidates = max_candidates

    def fit(self, X: Any, y: Any) -> Self:
        """Mine the rules.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            Numbers or categories.
        y : array-like of shape (n,)
            The true labels.
        """
        self.__dict__.pop("_counts", None)  # A fit that fails must leave no mix of two models.
        min_support = as_fraction(self.min_support, "min_support")
        min_confidence = as_fraction(self.min_confidence, "min_confidence")
        max_length = as_count(self.max_length, "max_length")
        max_candidates = as_count(self.max_candidates, "max_candidates")
        if as_count(self.n_bins, "n_bins") < 2:
            raise ValueError("n_bins must be at least 2, not 1")
        table = self._table(X, reset=True)
        self.classes_, y = encode(check_targets(y, None))
        check_consistent_length(table, y)
        self._categories = find_categories(table, categorical_columns(X))
        values = as_floats(table, self._categories).T
        self._cuts = _find_cuts(values, self.n_bins)

        # Rounding first keeps 0.07 of 100 rows at 7.
        min_rows = max(math.ceil(round(min_support * len(y), 9)), 1)
        items = Items(self._bin(values), y, min_rows)
        ranked = mine(
            items,
            min_confidence=min_confidence,
            max_length=max_length,
            max_candidates=max_candidates,
        )
        itemsets, self._counts = select(items, ranked)
        self._columns, self._values = items.columns[itemsets], items.values[itemsets]
        self._n_rows = len(y)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the class shares of each row's rule, in shape (n, n_classes).

        The rule's own class gets its confidence.

        Parameters
        ----------
        X : n rows
            In the form that `fit` takes.
        """
        check_is_fitted(self)
        table = self._table(X, reset=False)
        codes = self._bin(as_floats(table, self._categories).T)
        first = np.empty(len(table), np.intp)
        step = max(_BLOCK_CELLS // len(self._counts), 1)
        for start in range(0, len(table), step):
            block = codes[:, start : start + step]
            meets = np.ones((len(self._counts), block.shape[1]), bool)
            for columns, values in zip(self._columns.T, self._values.T, strict=True):
                meets[:-1] &= block[columns] == values[:, None].astype(block.dtype)
            first[start : start + step] = meets.argmax(axis=0)
        return (self._counts / self._counts.sum(axis=1, keepdims=True))[first]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row's rule, in shape (n,).

        Parameters
        ----------
        X : n rows
            In the form that `fit` takes.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def rules_(self) -> list[Rule]:
        """The rules in order, with the default last."""
        check_is_fitted(self)
        conditions = [
            tuple(self._condition(*item) for item in dict.fromkeys(zip(*rule, strict=True)))
            for rule in zip(self._columns, self._values, strict=True)
        ]
        labels = self.classes_.tolist()
        return [
            Rule(met, labels[counts.index(max(counts))], hits / self._n_rows, hits / sum(counts))
            for met, counts, hits in zip(
                [*conditions, ()],
                self._counts.tolist(),
                self._counts.max(axis=1).tolist(),
                strict=True,
            )
        ]

    def export_text(self) -> str:
        """Return the rules in order, one a line."""
        return "\n".join(map(str, self.rules_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_counts")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _table(self, X: Any, *, reset: bool) -> NDArray[Any]:
        X = keep_types(in_memory(X, "X"))
        if hasattr(X, "iloc") and any(dtype.kind not in "biuf" for dtype in np.ravel(X.dtypes)):
            X = X.astype(object)
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )
        if not sparse.issparse(X):
            return X
        if math.prod(X.shape) > _MAX_SPARSE_CELLS:
            raise ValueError(
                f"X has shape {X.shape}, and CARMClassifier makes a sparse X dense, up to "
                f"{_MAX_SPARSE_CELLS:,} cells. Select fewer columns first, as with SelectKBest."
            )
        return X.toarray()

    def _bin(self, values: NDArray[np.float64]) -> NDArray[np.int32]:
        """Return the bin or category of each of `values` (n_features, n), or -1 for a gap."""
        values = np.ascontiguousarray(values)
        codes = np.zeros(values.shape, np.int32)
        for cut in self._cuts.T:
            codes += values > cut[:, None]
        text = list(self._categories)
        codes[text] = np.nan_to_num(values[text])
        codes[np.isnan(values)] = -1
        return codes

    def _condition(self, column: int, value: int) -> str:
        name = (
            self.feature_names_in_[column] if hasattr(self, "feature_names_in_") else f"x{column}"
        )
        if column in self._categories:
            return f"{name} = {self._categories[column][value]}"
        low, high = [-np.inf, *self._cuts[column], np.inf][value : value + 2]
        if high == np.inf:
            return f"{name} is present" if low == -np.inf else f"{name} > {_show(low)}"
        return (
            f"{name} <= {_show(high)}"
            if low == -np.inf
            else f"{_show(low)} < {name} <= {_show(high)}"
        )


def _show(cut: float) -> str:
    """Hide the rounding error of a midpoint, but no digit of a number as long as a timestamp."""
    return f"{cut:.12g}" if abs(cut) < 1e6 else repr(float(cut)).removesuffix(".0")


def _find_cuts(values: NDArray[np.float64], n_bins: int) -> NDArray[np.float64]:
    """Return rising cuts for `values` (n_features, n), each midway between two neighbours.

    A cut can repeat, which leaves a bin empty. A column of one value has its cuts at infinity.
    """
    ordered = np.sort(values, axis=1)
    ranks = np.zeros(ordered.shape, np.int32)
    np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1, out=ranks[:, 1:])
    top, present = ranks[:, -1], (~np.isnan(ordered)).sum(axis=1)
    columns = np.arange(len(ordered))
    cuts = np.full((len(ordered), min(n_bins - 1, top.max())), np.inf)
    for cut in range(cuts.shape[1]):
        quantile = ranks[columns, np.maximum(present * (cut + 1) // n_bins - 1, 0)]
        below = np.minimum(np.where(top < n_bins, cut, quantile), top - 1)
        after = (ranks <= below[:, None]).sum(axis=1)
        low, high = ordered[columns, after - 1], ordered[columns, after]
        middle = low / 2 + high / 2
        cuts[top > 0, cut] = np.where(middle < high, middle, low)[top > 0]
    return cuts
