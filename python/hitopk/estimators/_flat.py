"""One model for all the classes."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags

from hitopk._decoding.topk import TopK
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._taxonomy.weights import NodeWeights
from hitopk._training.flat_calibration import check_scoring, fit_calibrator, scores_of
from hitopk._training.rows import as_rows, one_per_row
from hitopk._training.steps import own_steps, weight_arguments
from hitopk._training.targets import check_targets
from hitopk._utils.frames import refuse_lazy
from hitopk._utils.pipelines import transform
from hitopk.calibration import Calibrator
from hitopk.calibration._likelihood import AS_GIVEN
from hitopk.estimators._base import (
    TopKClassifier,
    check_probabilistic,
    inherit_input_tags,
)
from hitopk.metrics._classes import check_loss


class FlatClassifier(MetaEstimatorMixin, TopKClassifier):
    """Top-K hierarchical picks from any classifier that knows nothing of the taxonomy.

    Parameters
    ----------
    estimator : classifier with `predict_proba` or, unless `calibrate` is off, `decision_function`
        A clone of it is fitted. Wrap one that is already fitted in
        `sklearn.frozen.FrozenEstimator`, and `fit` leaves it as it is.
    taxonomy : Taxonomy, optional
        A tree or a DAG that holds every label. By default the labels are path
        strings, and the taxonomy is theirs.
    costs : sequence of float, optional
        The loss for leaving the true path at each depth, as in `Decoder`.
    weights : mapping from node to float, or "height", optional
        Each node's weight, in place of `costs`, as in `Decoder`.
    sep : str, default=">"
        What separates the names in a label, where no taxonomy is given.
    calibrate : bool, default=True
        Whether to pass the model's scores through a `Calibrator`. Without one, K-H
        usually loses to the plain top-K. It learns from a held-out fifth of the
        rows, at the cost of a second fit, or from more fifths until it has 1,000
        rows. With a frozen model it learns from all of them, so give rows that the
        model never saw. Where the rows show no gain, the picks are the plain top-K.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model.
    classes_ : ndarray of shape (C,)
        The model's classes, sorted.
    taxonomy_ : Taxonomy
    decoder_ : Decoder
        Decodes the output of `predict_proba`.
    calibrator_ : Calibrator or None
    n_features_in_, feature_names_in_
        The model's own, where it has them.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X = [[0.0], [1.0], [2.0], [3.0], [8.0], [9.0]]
    >>> y = ["Fruit > Apple"] * 2 + ["Fruit > Pear"] * 2 + ["Nut"] * 2
    >>> FlatClassifier(GaussianNB()).fit(X, y).predict_topk([[2.0]], 2).labels
    array([['Fruit > Pear', 'Fruit > Apple']], dtype=object)
    """

    calibrator_: Calibrator | None = None  # An early pickle has none.

    def __init__(
        self,
        estimator: Any,
        *,
        taxonomy: Taxonomy | None = None,
        costs: Any = None,
        weights: NodeWeights | None = None,
        sep: str = ">",
        calibrate: bool = True,
    ) -> None:
        self.estimator = estimator
        self.taxonomy = taxonomy
        self.costs = costs
        self.weights = weights
        self.sep = sep
        self.calibrate = calibrate

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : features of n rows, in any form that `estimator` takes
        y : array-like of shape (n,)
            Labels of `taxonomy`, or path strings.
        sample_weight : array-like of shape (n,), optional
        """
        self._forget()
        if not isinstance(self.calibrate, bool | np.bool_):
            raise TypeError(f"calibrate must be True or False, not {self.calibrate!r}")
        (check_scoring if self.calibrate else check_probabilistic)(self.estimator)
        check_loss(self.taxonomy, self.costs, self.weights)
        refuse_lazy(X, "X")
        y = check_targets(y, self.taxonomy, sep=self.sep)
        model = clone(self.estimator).fit(X, y, **weight_arguments(self.estimator, sample_weight))
        classes = np.asarray(model.classes_)
        if len(y) and isinstance(y[0], str) != isinstance(classes[0], str):
            raise ValueError(
                f"y[0] is {y.item(0)!r}, and the model's classes are such as {classes.item(0)!r}. "
                "If those are codes, pass them as y, with "
                "taxonomy=Taxonomy.from_paths({code: path, ...})."
            )
        self._order = np.argsort(classes)
        classes = classes[self._order]
        decoder, self.estimator_, self.calibrator_ = self._make_decoder(classes), model, None
        if self.calibrate:
            self.calibrator_ = fit_calibrator(self.estimator, as_rows(X), y, sample_weight, decoder)
        self._set_classes(classes, decoder)
        return self

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        return self.estimator_.feature_names_in_

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"calibrate": False} | state)

    def __sklearn_tags__(self) -> Any:
        tags = inherit_input_tags(super().__sklearn_tags__(), self.estimator)
        tags.input_tags.pairwise = get_tags(self.estimator).input_tags.pairwise
        return tags

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        return as_rows(X)

    def _transform(self, X: Any) -> Any:
        features = transform(own_steps(self.estimator_)[:-1], X)
        return X if features is X else one_per_row(as_rows(features), X)

    def _proba(self, X: Any) -> NDArray[Any]:
        scores = self._scores(X)
        if (
            not self.calibrator_
            or self.calibrator_._require_fitted().model.coefficients == AS_GIVEN
        ):
            return scores
        return self.calibrator_.predict_proba(scores)

    def _topk(self, X: Any, k: int, **options: Any) -> TopK:
        topk = self.calibrator_.predict_topk if self.calibrator_ else self.decoder_.topk
        return topk(self._scores(X), k, **options)

    def _scores(self, X: Any) -> NDArray[Any]:
        return np.take(scores_of(own_steps(self.estimator_)[-1][1], X), self._order, axis=1)
