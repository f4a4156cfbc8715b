"""The steps of a user's estimator, and passing sample weights to the last."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from hitopk._utils.pipelines import Named, is_frozen, unwrap


def weight_arguments(estimator: Any, sample_weight: Any) -> dict[str, Any]:
    """Return the arguments that take `sample_weight` to a classifier, even in a pipeline."""
    if sample_weight is None:
        return {}
    name, last = last_step(estimator)
    if not get_config()["enable_metadata_routing"]:
        return {f"{name}__sample_weight" if name else "sample_weight": sample_weight}
    # Each step then says whether it wants the weights, and a pipeline asks its steps.
    request = get_routing_for_object(last)
    if not isinstance(request, MetadataRequest):  # It routes to others, and may consume too.
        request = next((x.router for key, x in request if key == "$self_request"), None)
    declined = request is not None and request.fit.requests.get("sample_weight") is False
    if declined and not get_routing_for_object(estimator).consumes("fit", ["sample_weight"]):
        return {}
    return {"sample_weight": sample_weight}


def last_step(estimator: Any) -> Named:
    """Return what a nest of pipelines ends in, and its name there."""
    return unwrap(estimator, lambda model: not isinstance(model, Pipeline))[-1]


def own_steps(model: Any) -> list[Named]:
    """Return a fitted model's transformers and then its classifier. A subclass is kept whole."""
    return unwrap(model, lambda step: not (type(step) is Pipeline or is_frozen(step)))
