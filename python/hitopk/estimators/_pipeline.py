"""Reaching `predict_topk` and its like through scikit-learn's wrappers, which forward none."""

from typing import Any

from hitopk._decoding.deepest import Deepest
from hitopk._decoding.request import Method
from hitopk._decoding.scope import Nodes
from hitopk._decoding.topk import TopK
from hitopk._utils.pipelines import has_topk, transform, unwrap


def predict_topk(
    model: Any,
    X: Any,
    k: int,
    *,
    method: Method | None = None,
    min_reward: float | None = None,
    within: Nodes | None = None,
    exclude: Nodes | None = None,
) -> TopK:
    """Return the best `k` classes for each row, through a pipeline or a search.

    Parameters
    ----------
    model : fitted estimator
        One that has `predict_topk`, or any nesting of `Pipeline`,
        `FrozenEstimator` and searches such as `GridSearchCV` that ends in one.
    X : features of n rows, as `model.predict` takes them
    k, method, min_reward, within, exclude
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
    options = {"method": method, "min_reward": min_reward, "within": within, "exclude": exclude}
    return _call("predict_topk", model, X, k, options)


def predict_deepest(
    model: Any,
    X: Any,
    confidence: float,
    *,
    within: Nodes | None = None,
    exclude: Nodes | None = None,
) -> Deepest:
    """Return each row's deepest sure node, through a pipeline or a search.

    Parameters
    ----------
    model : estimator
        A fitted hitopk classifier, or a pipeline or search that ends in one.
    X : n rows
        In the form that `fit` takes.
    confidence : float
        The least probability: above 0, and at most 1.
    within : collection of nodes, optional
        Allow only the classes at or under these.
    exclude : collection of classes, optional
        Rule these out.
    """
    return _call("predict_deepest", model, X, confidence, {"within": within, "exclude": exclude})


def _call(name: str, model: Any, X: Any, argument: float, options: dict[str, Any]) -> Any:
    *transformers, (_, final) = unwrap(model, has_topk)
    if not hasattr(final, name):
        raise TypeError(
            f"the final estimator is a {type(final).__name__}, which has no {name}. Wrap "
            "it in hitopk.FlatClassifier."
        )
    # Only what was asked for is passed on, so a plainer predict_topk(X, k) will do.
    asked = {key: value for key, value in options.items() if value is not None}
    return getattr(final, name)(transform(transformers, X), argument, **asked)
