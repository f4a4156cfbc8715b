"""What the classifiers share: everything after the probabilities."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.deepest import Deepest
from hitopk._decoding.request import Method
from hitopk._decoding.scope import Nodes, reusable
from hitopk._decoding.topk import LabelTable, TopK
from hitopk._training.rows import blocks, count_rows
from hitopk.metrics._classes import make_decoder
from hitopk.metrics._truths import as_pairs, as_truths, has_sets
from hitopk.serving._model import CompiledModel


class LabelClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose `score` says what is wrong with its labels."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose label `predict` gives.

        Parameters
        ----------
        X : n rows
            In the form that `fit` takes.
        y : array-like of shape (n,)
            The true labels. A row with several has a `set` of them, and any will do.
        sample_weight : array-like of shape (n,), optional
            Each row's weight.
        """
        truths = as_truths(y, "y", sets=True)
        if has_sets(truths):
            pairs = as_pairs(truths, "y")
            check_consistent_length(predicted := self.predict(X), truths)
            hits = predicted[pairs.rows] == np.array(pairs.labels, object)
            return float(np.average(pairs.mean(hits) > 0, weights=sample_weight))
        return super().score(X, y, sample_weight)


class TopKClassifier(LabelClassifier):
    """A classifier that decodes its own probabilities, or has a compiled model do so.

    A subclass has the parameters `taxonomy`, `costs`, `weights` and `sep`. Its
    `fit` starts with `_forget` and ends with `_set_classes`, and it defines
    `_check_features`, and either `_proba` or `_compiled`.
    """

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's probability, of shape (n, C), in the order of `classes_`.

        Parameters
        ----------
        X : n rows
            In the form that `fit` takes.
        """
        X = self._rows(X)
        if model := self._compiled():
            return model.predict_proba(X)
        proba = np.empty((count_rows(X), len(self.classes_)))
        for rows, block in self._blocks(X):
            proba[rows] = self._proba(self._transform(block))
        return proba

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's first pick, of shape (n,).

        This is the class with the lowest expected loss, which need not be the
        most probable one.

        Parameters
        ----------
        X : n rows
            In the form that `fit` takes.
        """
        first = self.predict_topk(X, 1).indices[:, 0]
        return self.classes_[first]

    def predict_topk(
        self,
        X: Any,
        k: int,
        *,
        method: Method = "kh",
        min_reward: float | None = None,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
    ) -> TopK:
        """Return the best `k` classes for each row, best first.

        Only one block of rows has its probabilities in memory at a time.

        Parameters
        ----------
        X : features of n rows, as in `fit`
        k : int
            The number of picks. Above the number of classes, all are returned.
        method : {"kh", "h_only", "k_only"}, default="kh"
            As in `Decoder.topk`.
        min_reward : float, optional
            End a row before its first pick worth less than this.
        within, exclude : collections of nodes and of classes, optional
            What the true class can be, as in `Decoder.topk`.

        Returns
        -------
        TopK
            Its `indices` are places in `classes_`.
        """
        X, options = self._rows(X), {"method": method, "min_reward": min_reward}
        scope = {"within": reusable(within), "exclude": reusable(exclude)}
        if model := self._compiled():
            return model.predict_topk(X, k, **options, **scope)  # type: ignore[arg-type]

        def decode(block: Any) -> tuple[Any, ...]:
            top = self._topk(block, k, **options, **scope)
            return top.indices, top.probabilities, top.rewards, top.expected_loss, top.gap

        table = self._labels.for_request(min_reward, within, exclude)
        return TopK(self._collect(X, decode), table, self.decoder_)

    def predict_deepest(
        self,
        X: Any,
        confidence: float,
        *,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
    ) -> Deepest:
        """Return each row's deepest node with a probability of at least `confidence`.

        A row in which the model knows no feature gets none: see `TopK.no_features`.

        Parameters
        ----------
        X : n rows
            In the form that `fit` takes.
        confidence : float
            The least probability: above 0, and at most 1.
        within : collection of nodes, optional
            Allow only the classes at or under these.
        exclude : collection of classes, optional
            Rule these out.
        """
        X, within, exclude = self._rows(X), reusable(within), reusable(exclude)
        if model := self._compiled():
            return model.predict_deepest(X, confidence, within=within, exclude=exclude)

        def decode(block: Any) -> tuple[Any, ...]:
            proba = self._proba(block)
            return self.decoder_.deepest(proba, confidence, within=within, exclude=exclude)._fields

        nodes, probabilities, depths, featureless = self._collect(X, decode)
        nodes[featureless], probabilities[featureless], depths[featureless] = 0, 1, 0
        return Deepest((nodes, probabilities, depths), self.decoder_._graph)

    def __getstate__(self) -> dict[str, Any]:
        # skops writes a dict as JSON, where no key can be a path, so such a dict goes as pairs.
        state = super().__getstate__()
        pairs = {
            name: list(value.items())
            for name, value in state.items()
            if type(value) is dict and not all(isinstance(key, str) for key in value)
        }
        return state | pairs | ({"_paired": list(pairs)} if pairs else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        dicts = {name: dict(state[name]) for name in state.get("_paired", ())}
        super().__setstate__({name: state[name] for name in state if name != "_paired"} | dicts)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "decoder_")

    def _forget(self) -> None:
        """Count as unfitted, so that a fit that fails leaves no mix of two models."""
        self.__dict__.pop("decoder_", None)

    def _make_decoder(self, classes: NDArray[Any]) -> Decoder:
        return make_decoder(
            classes, taxonomy=self.taxonomy, costs=self.costs, weights=self.weights, sep=self.sep
        )

    def _set_classes(self, classes: NDArray[Any], decoder: Decoder) -> None:
        self.classes_, self.taxonomy_, self.decoder_ = classes, decoder.taxonomy, decoder
        self._labels = LabelTable(classes)

    def _rows(self, X: Any) -> Any:
        """Return checked rows to predict for."""
        check_is_fitted(self)
        return self._check_features(X, reset=False)

    def _compiled(self) -> CompiledModel | None:
        """Return the compiled model that answers for this classifier, if there is one."""
        return None

    def _collect(self, X: Any, decode: Callable[[Any], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Join the arrays that `decode` gives for each block, and add the featureless rows."""
        total, featureless = count_rows(X), []
        fields: tuple[Any, ...] = ()
        for rows, block in self._blocks(X):
            block = self._transform(block)
            parts = decode(block)
            fields = fields or tuple(np.empty((total, *p.shape[1:]), p.dtype) for p in parts)
            for field, part in zip(fields, parts, strict=True):
                field[rows] = part
            featureless += (
                rows.start + np.flatnonzero(_is_featureless(self._seen(block)))
            ).tolist()
        return (*fields, featureless)

    def _transform(self, X: Any) -> Any:
        """Return the features of a block of checked rows, where the classifier makes them."""
        return X

    def _seen(self, features: Any) -> Any:
        """Return a block of features as the first linear or other model gets to see it."""
        return features

    def _blocks(self, X: Any) -> Iterator[tuple[slice, Any]]:
        return blocks(X, len(self.classes_), self._least_block())

    def _topk(self, X: Any, k: int, **options: Any) -> TopK:
        """Return the picks for a block of features."""
        return self.decoder_.topk(self._proba(X), k, **options)

    def _least_block(self) -> int:
        """Return the fewest rows that are worth a call of `_proba`."""
        return 256

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        """Return `X` as `_proba` reads it. With `reset`, note its columns for later calls."""
        raise NotImplementedError

    def _proba(self, X: Any) -> NDArray[Any]:
        """Return the probabilities of a block of features."""
        raise NotImplementedError


def _is_featureless(X: Any) -> Any:
    """Return which rows are sparse and empty, or blank texts. In a dense row, a zero is a value."""
    if sparse.issparse(X):
        return np.diff(X.tocsr().indptr) == 0
    return (
        [isinstance(row, str) and not row.strip() for row in X]
        if getattr(X, "ndim", 1) == 1
        else []
    )


def check_probabilistic(estimator: Any) -> None:
    """Refuse an estimator that gives no probabilities."""
    if not hasattr(estimator, "predict_proba"):
        raise TypeError(
            f"estimator is {estimator!r}, which has no predict_proba. Wrap it in "
            "sklearn.calibration.CalibratedClassifierCV, or use FlatClassifier(calibrate=True)."
        )


def inherit_input_tags(tags: Any, estimator: Any) -> Any:
    """Return `tags`, accepting the features that `estimator` accepts."""
    for name in ("sparse", "allow_nan", "positive_only", "string"):
        setattr(tags.input_tags, name, getattr(get_tags(estimator).input_tags, name))
    return tags
