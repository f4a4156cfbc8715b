"""Looking inside scikit-learn's wrappers, without importing it."""

from collections.abc import Callable
from typing import Any, TypeAlias

Named: TypeAlias = tuple[str, Any]


def unwrap(model: Any, stop: Callable[[Any], bool], name: str = "") -> list[Named]:
    """Return the transformers that features pass through, and then the estimator that they reach.

    This opens pipelines, frozen estimators and fitted searches, until it meets what is
    none of those or what `stop` is true of. Each step is named as `set_params` would.
    """
    steps: list[Named] = []
    while not stop(model):
        if is_frozen(model):
            model = model.estimator
        elif hasattr(model, "steps"):
            inner = [(f"{name}__{key}" if name else key, step) for key, step in model.steps]
            steps += inner[:-1]
            name, model = inner[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "refit") and hasattr(model, "estimator"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(
                f"this {type(model).__name__} has no best_estimator_. Fit it, with refit=True."
            )
        else:
            break
    return [*steps, (name, model)]


def transform(steps: list[Named], X: Any) -> Any:
    """Pass `X` through the transformers that `unwrap` found."""
    for _, step in steps:
        if step not in (None, "passthrough"):
            X = step.transform(X)
    return X


def is_frozen(model: Any) -> bool:
    """Whether this is a `FrozenEstimator`, which answers to the attributes of what it holds."""
    return type(model).__name__ == "FrozenEstimator"


def has_topk(model: Any) -> bool:
    """Whether `model` has a `predict_topk` of its own."""
    return hasattr(model, "predict_topk") and not is_frozen(model)
