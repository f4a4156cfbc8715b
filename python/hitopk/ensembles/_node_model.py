"""Which classifiers can stand at a node, which sees some of the rows and targets of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.base import clone, is_classifier
from sklearn.naive_bayes import CategoricalNB

from hitopk._training.nodes import check_node_model


def check_classifier(estimator: Any) -> None:
    """Refuse what is no classifier, or would misread a node's rows or targets."""
    if isinstance(estimator, type) or not (
        hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
    ):
        raise TypeError(f"estimator must be a scikit-learn classifier, not {estimator!r}")
    check_node_model(estimator)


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
