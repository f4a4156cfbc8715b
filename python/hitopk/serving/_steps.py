"""The named steps of a fitted pipeline, and refusing one."""

from typing import Any, NamedTuple, NoReturn

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

USE_ARRAYS = (
    "Run that step in Python, compile the steps after it, and pass arrays; or give the "
    "pipeline's predict_proba to hitopk.Decoder."
)
USE_DECODER = "Use a linear model, or give this one's predict_proba to hitopk.Decoder."
_NO_BEST = "this %(name)s has no best_estimator_. Fit it, with refit=True."


class Step(NamedTuple):
    """An estimator, and its name as `set_params` would spell it."""

    name: str
    estimator: Any

    def inner(self, name: str, estimator: Any) -> "Step":
        """Return a step within this one."""
        return Step(f"{self.name}__{name}" if self.name else name, estimator)

    def unwrap(self) -> list["Step"]:
        """Return the steps that do this one's work, in order, without their wrappers."""
        model = self.estimator
        if type(model) is Pipeline:
            return [step for pair in model.steps for step in self.inner(*pair).unwrap()]
        if type(model) is FrozenEstimator:
            return Step(self.name, model.estimator).unwrap()
        if isinstance(model, BaseSearchCV) or hasattr(model, "best_estimator_"):
            check_is_fitted(model, "best_estimator_", msg=_NO_BEST)
            return Step(self.name, model.best_estimator_).unwrap()
        idle = type(model) is FunctionTransformer and model.func is None
        idle |= model is None or (isinstance(model, str) and model == "passthrough")
        return [] if idle else [self]

    def refuse(self, reason: str, way_round: str = USE_ARRAYS) -> NoReturn:
        """Raise the error for a step that cannot be compiled."""
        what = type(self.estimator).__name__
        what = f"step {self.name!r} ({what})" if self.name else f"a {what}"
        raise TypeError(f"cannot compile {what}: {reason}. {way_round}")
