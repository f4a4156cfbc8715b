"""From a fitted pipeline to the contents of a model's file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import FeatureUnion
from sklearn.utils.validation import check_is_fitted

from hitopk._decoding.decoder import Decoder
from hitopk._utils.checks import as_label, as_list
from hitopk.estimators import FlatClassifier, HierarchicalClassifier, TextClassifier
from hitopk.serving._encoder import Encoder
from hitopk.serving._format import Tensors, f32, f64, pack, strings, u32, values
from hitopk.serving.from_sklearn._classifiers import (
    CERTAIN,
    LinearModel,
    linear_tensors,
    read_linear,
    split_embedding,
)
from hitopk.serving.from_sklearn._steps import USE_DECODER, Step
from hitopk.serving.from_sklearn._transformers import FOLDED, Features, Table, table_of


def compile_to_bytes(
    fitted: Any, columns: Any, metadata: Mapping[str, str] | None
) -> tuple[bytes, Encoder | None]:
    """Return the file of `hitopk.compile(fitted)`, and the encoder that it needs."""
    notes = dict(metadata or {})
    if not all(isinstance(item, str) for pair in notes.items() for item in pair):
        raise TypeError("metadata must map each str to a str")
    *steps, last = Step("", fitted).unwrap() or [Step("", fitted)]
    if type(last.estimator) is TextClassifier:
        check_is_fitted(last.estimator)
        *inner, last = last.inner("pipeline_", last.estimator.pipeline_).unwrap()
        steps += inner
    classifier = last.estimator
    if type(classifier) not in (FlatClassifier, HierarchicalClassifier):
        last.refuse(
            "a model must end in a TextClassifier, a HierarchicalClassifier or a FlatClassifier",
            "Wrap a linear model in hitopk.FlatClassifier, or give any model's predict_proba to "
            "hitopk.Decoder.",
        )
    check_is_fitted(classifier)
    flat = type(classifier) is FlatClassifier
    if flat and classifier.calibrator_:
        last.refuse(
            "a model file has no place for the Calibrator of calibrate=True",
            "Keep this model in Python, or compile a HierarchicalClassifier(calibrate=True).",
        )
    if flat:
        *inner, last = last.inner("estimator", classifier.estimator_).unwrap()
        steps += inner

    width, names = fitted_columns([*steps, last][0])
    names = names if columns is None else _check_columns(columns, width, names)
    if names is not None:
        width = len(names)
    features, table = Features(), table_of(np.arange(width or 1), raw=True)
    for step in steps:
        table = features.follow(step, table)
    table, positions = features.finish(table)

    tensors = features.tensors | _decoder_tensors(classifier.decoder_)
    if names is not None:
        tensors |= values("inputs.names", [names[position] for position in positions])
    if flat:
        linear, order = read_linear(last, table), np.argsort(last.estimator.classes_)
        models = [
            linear._replace(weights=linear.weights[:, order], intercepts=linear.intercepts[order])
        ]
    else:
        models = [_node_model(last, node, table) for node in classifier.nodes_]
        tensors["gates.nodes"] = u32([node.node for node in classifier.nodes_])
        tensors["outputs.nodes"] = u32(np.concatenate([node.outputs for node in classifier.nodes_]))
    count, embedding = features.count, features.embedding
    if embedding is not None:
        models, tensors["encoder.weights"] = split_embedding(models, count, len(embedding.mean_))
    tensors |= linear_tensors(models, count, single=features.bounded)

    dtype = classifier.classes_.dtype
    model = {
        "structure": "flat" if flat else "per_parent",
        "sep": classifier.taxonomy_._graph.sep,
        "label_dtype": dtype.name if dtype.kind in "biuf" else None,
        "metadata": dict(sorted(notes.items())),
        "width": width,
        "parts": features.parts,
    }
    if embedding is None:
        return pack(model, tensors), None
    name, source, texts, vectors = embedding.fingerprint_
    tensors |= strings("encoder.texts", texts)
    tensors |= {"encoder.vectors": f32(vectors.ravel()), "encoder.mean": f32(embedding.mean_)}
    return pack(model | {"encoder": {"name": name, "source": source}}, tensors), embedding.encoder


def fitted_columns(step: Step) -> tuple[int | None, list[Any] | None]:
    """Return the number and the names of the columns that a first step was fitted on."""
    model = step.estimator
    if type(model) is FeatureUnion:
        firsts = [first for pair in model.transformer_list for first in Step(*pair).unwrap()[:1]]
        found = [columns for columns in map(fitted_columns, firsts) if columns[0]]
        return found[0] if found else (None, None)
    names = getattr(model, "feature_names_in_", None)
    return getattr(model, "n_features_in_", None), None if names is None else names.tolist()


def _check_columns(columns: Any, width: int | None, fitted: list[Any] | None) -> list[Any]:
    names = [as_label(name, f"columns[{i}]") for i, name in enumerate(as_list(columns, "columns"))]
    if fitted is not None and names != fitted:
        raise ValueError("the model was fitted on a data frame, so its columns have their names")
    if len(names) != (width or 1) or len(set(names)) < len(names):
        raise ValueError(f"columns must be {width or 1} distinct names, one for each column of X")
    return names


def _node_model(classifier: Step, node: Any, table: Table) -> LinearModel:
    if node.estimator is None:
        return CERTAIN
    if type(node.estimator) is DummyClassifier and node.estimator.strategy == "prior":
        logits = np.log(node.estimator.class_prior_) / node.temperature
        return CERTAIN._replace(weights=np.zeros((0, len(logits))), intercepts=logits)
    *steps, last = classifier.inner("estimator", node.estimator).unwrap()
    table = table if node.columns is None else table[node.columns]
    for step in steps:
        if type(step.estimator) not in FOLDED:
            step.refuse(
                "a node's own pipeline may only scale and select features",
                f"Move the step in front of the HierarchicalClassifier. {USE_DECODER}",
            )
        table = FOLDED[type(step.estimator)](step, table)
    return read_linear(last, table)._replace(power=1 / node.temperature)


def _decoder_tensors(decoder: Decoder) -> Tensors:
    graph, class_nodes, (costs, weights) = decoder._graph, decoder._class_nodes, decoder._weighting
    parents, children = zip(*graph.edges, strict=True)
    return {
        **values("taxonomy.names", graph.names),
        **values("taxonomy.labels", graph.labels),
        "taxonomy.parents": u32(parents),
        "taxonomy.children": u32(children),
        "taxonomy.classes": u32(graph.classes),
        **values("classes.labels", decoder.classes),
        "classes.nodes": u32(class_nodes),
        **({"loss.costs": f64(costs or ())} if weights is None else {"loss.weights": f64(weights)}),
    }
