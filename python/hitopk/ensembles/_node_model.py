"""Which classifiers can stand at a node, which sees some of the rows and targets of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils import get_tags

_PER_CLASS = ("class_weight", "class_prior", "priors")


def check_node_model(estimator: Any) -> None:
    """Refuse what is no classifier, or would misread a node's rows or targets."""
    if isinstance(estimator, type) or not (
        hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
    ):
        raise TypeError(f"estimator must be a scikit-learn classifier, not {estimator!r}")
    if isinstance(estimator, FrozenEstimator):
        raise TypeError("estimator is frozen, and each node must fit a copy of its own")
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "estimator takes precomputed kernels or distances, and a node sees only some of the "
            "rows. Pass the features, and let the estimator compute them."
        )
    for name, value in estimator.get_params().items():
        if name.rpartition("__")[2] in _PER_CLASS and not isinstance(value, str | None):
            raise ValueError(
                f"estimator__{name} has a value for each class, and a node's targets are groups "
                "of classes. Leave it unset, or use class_weight='balanced'."
            )


def prepare(estimator: Any, X: Any, rng: RandomState) -> Any:
    """Return a seeded copy of `estimator`, for the nodes to clone."""
    model = clone(estimator)
    unseeded = [
        name
        for name, value in sorted(model.get_params().items())
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    model.set_params(**{name: rng.randint(2**31 - 1) for name in unseeded})
    if isinstance(model, CategoricalNB) and model.min_categories is None:
        # It fails on a category above those that it saw, and a node sees only some.
        model.set_params(min_categories=np.asarray(X, dtype=int).max(axis=0) + 1)
    return model


@contextmanager
def explain_failure(n_rows: int) -> Iterator[None]:
    """Say why a model that works on all the rows can fail to predict at a node."""
    try:
        yield
    except (ValueError, IndexError) as error:
        error.add_note(
            f"This came from the model of a node with {n_rows:,} training rows. A node sees only "
            "some of the rows, so its model must accept values that it has not seen, as "
            "OneHotEncoder(handle_unknown='ignore') does."
        )
        raise
