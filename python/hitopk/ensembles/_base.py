"""What the learned hierarchies share: their inputs, their strategies and their picks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    check_non_negative,
    validate_data,
)

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.request import Method
from hitopk._decoding.scope import Nodes
from hitopk._decoding.topk import TopK
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._training.rows import as_rows
from hitopk._training.targets import check_targets, encode
from hitopk._utils.checks import as_count, as_fraction, as_label, check_choice
from hitopk._utils.frames import column_names, in_memory
from hitopk.ensembles._columns import is_texts, keep_types
from hitopk.ensembles._committee import Trainer
from hitopk.ensembles._node_model import check_classifier
from hitopk.estimators._base import TopKClassifier, inherit_input_tags
from hitopk.metrics._classes import plain_labels


def follow(proba: NDArray[np.float64], threshold: float) -> NDArray[np.bool_]:
    """Return which branches each row takes: its best, and any above `threshold`."""
    taken = proba > threshold
    taken[np.arange(len(proba)), proba.argmax(axis=1)] = True
    return taken


class LearnedHierarchy(MetaEstimatorMixin, TopKClassifier):
    """A classifier that sends blocks of rows down a hierarchy of its own making.

    A subclass has the parameters `estimator`, `bagging`, `strategy`, `threshold`
    and `random_state`. Its `fit` runs from `_begin_fit` to `_end_fit`, and it
    defines `_reach`.
    """

    taxonomy_: Any

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's most probable class, in shape (n,).

        Parameters
        ----------
        X : n rows
            In the form that `fit` takes.
        """
        return super().predict(X)

    def predict_topk(
        self,
        X: Any,
        k: int,
        *,
        method: Method = "k_only",
        min_reward: float | None = None,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
    ) -> TopK:
        """Return the best `k` classes for each row, best first.

        Classes that a row never reaches tie at probability 0. Set `threshold=0`
        to rank them all.

        Without a `taxonomy_`, a pick's reward is its probability.

        Parameters
        ----------
        X : n rows
            In the form that `fit` takes.
        k : int
            The number of picks.
        method : {"k_only", "kh", "h_only"}, default="k_only"
            By default the plain top-K. The others need a `taxonomy_`.
        min_reward : float, optional
            End a row before its first pick with a lower reward.
        within : collection of nodes, optional
            Allow only the classes at or under these.
        exclude : collection of classes, optional
            Rule these out.
        """
        check_is_fitted(self)
        if method in ("kh", "h_only") and self.taxonomy_ is None:
            raise ValueError(
                f"method={method!r} needs a taxonomy, and this model's groups of classes overlap. "
                "Use method='k_only', or fit BinaryTreeClassifier(split='balanced')."
            )
        return super().predict_topk(
            X, k, method=method, min_reward=min_reward, within=within, exclude=exclude
        )

    def __sklearn_tags__(self) -> Tags:
        return inherit_input_tags(super().__sklearn_tags__(), self._node_estimator())

    def _node_estimator(self) -> Any:
        return GaussianNB() if self.estimator is None else self.estimator

    def _threshold(self) -> float:
        """Return the probability above which a second branch is taken."""
        check_choice(self.strategy, "strategy", ("single", "multiple"))
        threshold = as_fraction(self.threshold, "threshold")
        return 1.0 if self.strategy == "single" else threshold

    def _begin_fit(self, X: Any, y: Any) -> tuple[Trainer, NDArray[Any], NDArray[np.intp]]:
        """Check the inputs. Return a trainer on X, the classes, and each row's place in them."""
        self._forget()
        estimator = self._node_estimator()
        check_classifier(estimator)
        self._threshold()
        bagging = as_count(self.bagging, "bagging")
        X = self._check_features(X, reset=True)
        classes, codes = encode(check_targets(y, None))
        as_label(plain_labels(classes)[codes[0]], "y[0]")
        check_consistent_length(X, codes)
        return Trainer(estimator, X, bagging, check_random_state(self.random_state)), classes, codes

    def _end_fit(self, classes: NDArray[Any], taxonomy: Taxonomy | None) -> None:
        labels = plain_labels(classes)
        flat = Taxonomy.from_edges((None, label) for label in labels)
        self._set_classes(classes, Decoder(taxonomy or flat, classes=labels))
        self.taxonomy_ = taxonomy

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        """Check `X` here as far as the estimator's tags allow, since a row may reach no model."""
        X, estimator = in_memory(X, "X"), self._node_estimator()
        tags = get_tags(estimator).input_tags
        # A pipeline's tags do not say whether it fills gaps or encodes text.
        parts = [estimator, *estimator.get_params().values()]
        piped = any(isinstance(part, Pipeline) for part in parts)
        if piped and is_texts(X) and (reset or not hasattr(self, "n_features_in_")):
            if reset:
                self.__dict__.pop("n_features_in_", None)  # Texts have none to replace it.
            return validate_data(self, np.asarray(X, object), reset=reset, skip_check_array=True)
        if tags.allow_nan or tags.string or piped:
            if column_names(X) is not None and 0 not in X.shape:
                return validate_data(self, X, reset=reset, skip_check_array=True)
            options = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}
            return validate_data(self, keep_types(X), reset=reset, **options)
        from_sklearn = type(estimator).__module__.startswith("sklearn.")
        checked = validate_data(self, X, reset=reset, accept_sparse=not from_sklearn or tags.sparse)
        if tags.positive_only:
            check_non_negative(checked, type(self).__name__)
        if column_names(X) is not None and not from_sklearn:
            return X  # It may read columns by name. scikit-learn's models are faster on an array.
        return as_rows(checked)

    def _least_block(self) -> int:
        return 8192

    def _proba(self, X: Any) -> NDArray[np.float64]:
        weights = self._reach(X, self._threshold())
        return weights / weights.sum(axis=1, keepdims=True)

    def _reach(self, X: Any, threshold: float) -> NDArray[np.float64]:
        """Return for each row and class the sum, over the paths taken to it, of their products."""
        raise NotImplementedError
