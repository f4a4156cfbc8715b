"""Puts a model's stages together as the contents of its file."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk.calibration._calibrator import Calibrator
from hitopk.calibration._parameters import group_levels
from hitopk.serving._encoder import Fingerprint, Vectors
from hitopk.serving._format import KINDS, Tensors, f32, f64, pack, starts, strings, u8, u32, values
from hitopk.serving._inputs import Inputs
from hitopk.serving._linear import LinearModel, linear_tensors


class Stage(NamedTuple):
    """What a stage of a model adds to its file: keys of the header, and tensors."""

    keys: dict[str, Any]
    tensors: Tensors

    def join(self, *others: "Stage") -> Self:
        """Return this stage and the `others` as one."""
        keys, tensors = dict(self.keys), dict(self.tensors)
        for other in others:
            keys |= other.keys
            tensors |= other.tensors
        return type(self)(keys, tensors)

    def pack(self) -> bytes:
        """Return the contents of a file."""
        return pack(self.keys, self.tensors)


def inputs_stage(inputs: Inputs) -> Stage:
    """Describe the columns that a model reads."""
    tensors: Tensors = {
        "inputs.positions": u32(inputs.positions),
        "inputs.kinds": u8(list(map(KINDS.index, inputs.kinds))),
    }
    if inputs.names is not None:
        tensors |= values("inputs.names", inputs.names)
    return Stage({"width": inputs.width, "clean": inputs.clean}, tensors)


def numbers_tensors(name: str, inputs: Any, **fields: Any) -> Tensors:
    """Return the tensors of a part of numbers. By default, each feature is its input as it is."""
    fields = {"missing": np.nan, "fill": np.nan, "scale": 1, "shift": 0} | fields
    tensors = {f"{name}.{key}": np.broadcast_to(f64(x), len(inputs)) for key, x in fields.items()}
    return {f"{name}.inputs": u32(inputs), **tensors}


def encoder_stage(fingerprint: Fingerprint, mean: Vectors) -> Stage:
    """Describe an encoder, whose vector less `mean` follows the other features."""
    tensors = {"encoder.vectors": f32(fingerprint.vectors.ravel()), "encoder.mean": f32(mean)}
    keys = {key: x for key, x in fingerprint._asdict().items() if isinstance(x, str | int)}
    return Stage({"encoder": keys}, strings("encoder.texts", fingerprint.texts) | tensors)


def linear_stage(
    models: Sequence[LinearModel],
    nodes: Sequence[Any] | None,
    feature_count: int,
    vector_size: int = 0,
    *,
    single: bool = False,
) -> Stage:
    """Describe a model for each of `nodes`, which are `NodeModel`s, or else one flat model."""
    tensors = linear_tensors(models, feature_count, vector_size, single=single)
    if nodes is None:
        return Stage({"structure": "flat" if models else "scores"}, tensors)
    tensors["gates.nodes"] = u32([node.node for node in nodes])
    tensors["outputs.nodes"] = u32(np.concatenate([node.outputs for node in nodes]))
    return Stage({"structure": "per_parent"}, tensors)


def calibrator_stage(calibrator: Calibrator) -> Stage:
    """Describe what a calibrator has learned."""
    fitted = calibrator._require_fitted()
    keys, levels = fitted.model._asdict(), group_levels(calibrator.decoder, fitted.depths)
    tensors: Tensors = {f"calibrator.{x}": f64(keys.pop(x)) for x in ("centres", "coefficients")}
    tensors["calibrator.groups"] = u32([group for level in levels for group in level])
    tensors["calibrator.levels"] = starts(list(map(len, levels)))
    return Stage({"calibrator": keys}, tensors)


def decoder_stage(decoder: Decoder, dtype: np.dtype[Any]) -> Stage:
    """Describe the taxonomy, the loss, and the classes, whose labels have the type `dtype`."""
    graph, (costs, weights) = decoder._graph, decoder._weighting
    parents, children = zip(*graph.edges, strict=True)
    tensors = {
        **values("taxonomy.names", graph.names),
        **values("taxonomy.labels", graph.labels),
        "taxonomy.parents": u32(parents),
        "taxonomy.children": u32(children),
        "taxonomy.classes": u32(graph.classes),
        **values("classes.labels", decoder.classes),
        "classes.nodes": u32(decoder._class_nodes),
        **({"loss.costs": f64(costs or ())} if weights is None else {"loss.weights": f64(weights)}),
    }
    label_dtype = dtype.name if dtype.kind in "biuf" else None
    return Stage({"sep": graph.sep, "label_dtype": label_dtype, "metadata": {}}, tensors)


def write_calibrator(calibrator: Calibrator) -> bytes:
    """Return the file of a model whose rows are the scores that `calibrator` takes."""
    decoder, width = calibrator.decoder, len(calibrator.decoder.classes)
    inputs = inputs_stage(Inputs(width, list(range(width)), decoder.classes, ["number"] * width))
    stages = [inputs, Stage({"parts": []}, {}), linear_stage([], None, 0)]
    return (
        decoder_stage(decoder, decoder._table.full.dtype)
        .join(*stages, calibrator_stage(calibrator))
        .pack()
    )
