"""Looking inside scikit-learn's wrappers, without importing it."""

from typing import Any


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers that features pass through, and the estimator that they reach."""
    transformers: list[Any] = []
    while True:
        if type(model).__name__ == "FrozenEstimator":
            model = model.estimator
        elif hasattr(model, "predict_topk"):
            return transformers, model
        elif hasattr(model, "steps"):
            *before, model = (step for _, step in model.steps)
            transformers += [step for step in before if step not in (None, "passthrough")]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "refit") and hasattr(model, "cv"):
            raise ValueError(
                f"this {type(model).__name__} has no best_estimator_. Fit it, with refit=True."
            )
        else:
            return transformers, model
