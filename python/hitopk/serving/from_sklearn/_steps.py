"""The named steps of a fitted pipeline, and refusing one."""

from typing import Any, NamedTuple, NoReturn

from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from hitopk._utils.pipelines import is_frozen, unwrap

USE_ARRAYS = (
    "Run that step in Python, compile the steps after it, and pass arrays; or give the "
    "pipeline's predict_proba to hitopk.Decoder."
)
USE_DECODER = "Use a linear model, or give this one's predict_proba to hitopk.Decoder."


class Step(NamedTuple):
    """An estimator, and its name as `set_params` would spell it."""

    name: str
    estimator: Any

    def inner(self, name: str, estimator: Any) -> "Step":
        """Return a step within this one."""
        return Step(f"{self.name}__{name}" if self.name else name, estimator)

    def unwrap(self) -> list["Step"]:
        """Return the steps that do this one's work, in order, without their wrappers."""
        *before, (name, model) = unwrap(self.estimator, _is_custom_pipeline, self.name)
        steps = [step for pair in before for step in Step(*pair).unwrap()]
        idle = type(model) is FunctionTransformer and model.func is None
        idle |= model is None or (isinstance(model, str) and model == "passthrough")
        return steps if idle else [*steps, Step(name, model)]

    def fitted_columns(self) -> tuple[int | None, list[Any] | None]:
        """Return the number and the names of the columns that this step was fitted on."""
        model = self.estimator
        if type(model) is FeatureUnion:
            firsts = [
                first for pair in model.transformer_list for first in Step(*pair).unwrap()[:1]
            ]
            found = [columns for first in firsts if (columns := first.fitted_columns())[0]]
            return found[0] if found else (None, None)
        names = getattr(model, "feature_names_in_", None)
        return getattr(model, "n_features_in_", None), None if names is None else names.tolist()

    def refuse(self, reason: str, way_round: str = USE_ARRAYS) -> NoReturn:
        """Raise the error for a step that cannot be compiled."""
        what = type(self.estimator).__name__
        what = f"step {self.name!r} ({what})" if self.name else f"a {what}"
        raise TypeError(f"cannot compile {what}: {reason}. {way_round}")


def _is_custom_pipeline(model: Any) -> bool:
    """Whether this has steps, but may do anything with them."""
    return hasattr(model, "steps") and type(model) is not Pipeline and not is_frozen(model)
