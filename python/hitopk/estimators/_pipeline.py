"""Reaching `predict_topk` through scikit-learn's wrappers, which forward no custom method."""

from typing import Any

from hitopk._pipelines import has_topk, transform, unwrap
from hitopk._request import Method
from hitopk._topk import TopK


def predict_topk(
    model: Any,
    X: Any,
    k: int,
    *,
    method: Method | None = None,
    min_reward: float | None = None,
) -> TopK:
    """Return the best `k` classes for each row, through a pipeline or a search.

    Parameters
    ----------
    model : fitted estimator
        One that has `predict_topk`, or any nesting of `Pipeline`,
        `FrozenEstimator` and searches such as `GridSearchCV` that ends in one.
    X : features of n rows, as `model.predict` takes them
    k, method, min_reward
        As in `HierarchicalClassifier.predict_topk`. Without a `method`, the
        estimator uses its own default.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> from hitopk import HierarchicalClassifier
    >>> model = make_pipeline(TfidfVectorizer(), HierarchicalClassifier()).fit(
    ...     ["red apple", "ripe pear", "pecan"], ["Fruit > Apple", "Fruit > Pear", "Nut"]
    ... )
    >>> predict_topk(model, ["a pear"], 1).labels
    array([['Fruit > Pear']], dtype=object)
    """
    *transformers, (_, final) = unwrap(model, has_topk)
    if not hasattr(final, "predict_topk"):
        raise TypeError(
            f"the final estimator is a {type(final).__name__}, which has no predict_topk. Wrap "
            "it in hitopk.FlatClassifier."
        )
    X = transform(transformers, X)
    # Only what was asked for is passed on, so a plainer predict_topk(X, k) will do.
    options: dict[str, Any] = {} if method is None else {"method": method}
    if min_reward is not None:
        options["min_reward"] = min_reward
    return final.predict_topk(X, k, **options)
