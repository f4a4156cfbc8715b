"""Reads from a saved model the parameters with which it can be fitted again."""

import json
import os
from typing import Any

from hitopk._training.static import PieceTable
from hitopk._utils.errors import HitopkError, Remedy
from hitopk.serving._format import unpack
from hitopk.serving._model import CompiledModel


def parameters_of(model: CompiledModel, changes: dict[str, Any]) -> dict[str, Any]:
    """Return `TextClassifier`'s parameters for `model`, with these `changes`."""
    if not isinstance(model, CompiledModel):
        raise TypeError(f"model must come from hitopk.load, and not be a {type(model).__name__}")
    if model._score_kind:
        raise ValueError("this model is a calibrator of scores, and no classifier can be like it")
    record, decoder, graph = model._fit, model.decoder, model.decoder._graph
    # A file that 0.1 or `compile` wrote says less.
    is_given = record.get("taxonomy", "labels" if graph.labels_are_paths else "given") == "given"
    is_given |= "code_levels" in record  # Only the command builds a taxonomy from codes.
    found: dict[str, Any] = {name: record.get(name) for name in ("precision", "min_depth")}
    found |= {
        "sep": record.get("sep") or graph.sep or ">",
        "taxonomy": model.taxonomy if is_given else None,
    }
    found["inputs"] = None if model._inputs.width is None else model.inputs
    if "costs" not in changes and "weights" not in changes:
        costs, weights = decoder._weighting
        if record.get("loss") == "height":
            found["weights"] = "height"
        elif weights is not None:
            found["weights"] = dict(zip(decoder.nodes, weights[1:], strict=True))
        elif record.get("loss", "costs") == "costs":
            found["costs"] = costs
    taxonomy = changes.get("taxonomy") or model.taxonomy
    described = {graph.key(node): texts for node, texts in record.get("descriptions", ())}
    found["descriptions"] = {key: x for key, x in described.items() if key in taxonomy} or None
    if changes.get("encoder") is not None:
        found["distill"] = record.get("distill", False)
    if "encoder" not in changes and (record.get("encoder") or model.encoder_name):
        found |= _encoder_of(model)
    return found | changes


def _encoder_of(model: CompiledModel) -> dict[str, Any]:
    """A file cannot choose a folder, so only a name on the hub, or its own table, will do."""
    record, (keys, tensors, _) = model._fit, unpack(model._contents)
    known = keys.get("encoder") or {"name": record["encoder"], **record.get("encoder_origin", {})}
    options = {"distill": record.get("distill", False), "encoder_prompt": known.get("prompt")}
    if "pieces" in keys and known.get("source") == "static":
        scales = tensors["pieces.vectors.scales"]
        vectors = tensors["pieces.vectors"].reshape(len(scales), -1) * scales[:, None]
        tokenizer = json.loads(tensors["pieces.tokenizer"].tobytes())
        return {
            "encoder": PieceTable(known["name"], tokenizer, vectors, keys["pieces"]["max_length"])
        }
    if model._inputs.encoder is not None:
        return options | {"encoder": model._inputs.encoder}
    if known.get("source") == "hub" and not os.path.exists(known["name"]):
        return options | {"encoder": known["name"]}
    raise HitopkError(
        f"the model was fitted with the encoder {known['name']!r}, which its file cannot supply. "
        "Pass it as ",
        Remedy({"encoder": None}),
        kind="missing_encoder",
    )
