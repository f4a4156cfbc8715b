"""The paper's second model, for classes that arrive with scores of their own."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.utils.validation import check_array, check_consistent_length

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._taxonomy.weights import NodeWeights
from hitopk._training.targets import check_targets, encode
from hitopk._utils.checks import Label, as_list, as_number
from hitopk._utils.frames import refuse_lazy
from hitopk._utils.logit import fit_logit
from hitopk.estimators._base import TopKClassifier
from hitopk.metrics._loss import row_weights


class ConditionalLogitClassifier(TopKClassifier):
    """Turns each class's own scores into probabilities, with one weight per score.

    A class's logit is ``X[row, class] @ coef_``. All classes share the weights,
    so a class with no training rows can be picked.

    Parameters
    ----------
    classes : sequence of labels
        What each place along the second axis of X stands for, in any order.
    C : float, default=1.0
        The inverse strength of an L2 penalty. It applies to scores rescaled to
        unit spread, so their units do not matter. `np.inf` turns it off.
    taxonomy : Taxonomy, optional
        A tree or a DAG that holds every class. By default the classes are path
        strings, and the taxonomy is theirs.
    costs : sequence of float, optional
        The loss for leaving the true path at each depth, as in `Decoder`.
    weights : mapping from node to float, or "height", optional
        Each node's weight, in place of `costs`, as in `Decoder`.
    sep : str, default=">"
        What separates the names in a label, where no taxonomy is given.

    Attributes
    ----------
    coef_ : ndarray of shape (scores,)
    classes_ : ndarray of shape (C,)
        `classes`, sorted. The columns of `predict_proba` are in this order.
    taxonomy_ : Taxonomy
    decoder_ : Decoder

    Examples
    --------
    >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
    >>> similarity = [[[0.9], [0.2], [0.1]], [[0.3], [0.8], [0.0]]]
    >>> model = ConditionalLogitClassifier(classes).fit(similarity, classes[:2])
    >>> model.predict([[[0.1], [0.1], [0.9]]]).tolist()
    ['Nut > Pecan']
    """

    def __init__(
        self,
        classes: Sequence[Label],
        *,
        C: float = 1.0,
        taxonomy: Taxonomy | None = None,
        costs: Any = None,
        weights: NodeWeights | None = None,
        sep: str = ">",
    ) -> None:
        self.classes = classes
        self.C = C
        self.taxonomy = taxonomy
        self.costs = costs
        self.weights = weights
        self.sep = sep

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the weights by penalised maximum likelihood.

        Parameters
        ----------
        X : array-like of shape (n, C, scores)
        y : array-like of shape (n,)
            Each row's true class, one of `classes`.
        sample_weight : array-like of shape (n,), optional
        """
        self._forget()
        if as_number(self.C, "C") == 0:
            raise ValueError("C must be above zero")
        listed = as_list(self.classes, "classes")
        labels = check_targets(listed, self.taxonomy, sep=self.sep, name="classes")
        places: dict[Any, int] = {}
        for place, label in enumerate(labels.tolist()):
            if places.setdefault(label, place) != place:
                raise ValueError(
                    f"classes[{place}] is {label!r}, which repeats classes[{places[label]}]"
                )
        classes, codes = encode(labels)
        decoder = self._make_decoder(classes)
        truths = check_targets(y, None).tolist()
        for row, label in enumerate(truths):
            if label not in places:
                raise ValueError(f"y[{row}] is {label!r}, which is not one of classes")
        scores = self._check_features(X, reset=True)
        check_consistent_length(scores, truths)

        chosen = np.array([places[label] for label in truths])
        self.coef_ = _fit(scores, chosen, row_weights(sample_weight, len(chosen)), self.C)
        self._order = np.argsort(codes)
        self._set_classes(classes, decoder)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        refuse_lazy(X, "X")
        X = check_array(X, allow_nd=True, ensure_2d=False, ensure_all_finite=False, input_name="X")
        wanted = (len(self.classes), "scores" if reset else len(self.coef_))
        if X.ndim != 3 or X.shape[1:] != (wanted[0], X.shape[2] if reset else wanted[1]):
            raise ValueError(
                f"X has shape {X.shape}, and it must be (n, {wanted[0]}, {wanted[1]}): the "
                "scores of every class for each row"
            )
        if not X.size:
            raise ValueError(f"X has shape {X.shape}, so it holds no scores")
        if not np.isfinite([X.min(), X.max()]).all():
            place = np.argwhere(~np.isfinite(X))[0].tolist()
            raise ValueError(f"X{place} is {X[tuple(place)]}, and a score must be finite")
        return X

    def _proba(self, X: Any) -> NDArray[Any]:
        return softmax((X @ self.coef_)[:, self._order], axis=1)


def _fit(
    X: NDArray[Any], chosen: NDArray[np.intp], weights: NDArray[np.float64], C: float
) -> NDArray[np.float64]:
    """Return the coefficients that minimise the penalised log loss."""
    n, count, width = X.shape
    # Against the true class, a score that is equal for all classes is exactly 0.
    gaps = np.subtract(X, X[np.arange(n), chosen][:, None], dtype=np.float64)
    variance = np.average(gaps.var(axis=1), axis=0, weights=weights)
    starts = np.arange(n) * count
    return fit_logit(
        gaps.reshape(-1, width), starts, starts + chosen, weights=weights, strength=variance / C
    )
