"""From a fitted pipeline, or a calibrator, to a compiled model."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import check_is_fitted

from hitopk._utils.checks import as_label, as_list
from hitopk.estimators import FlatClassifier, HierarchicalClassifier, TextClassifier
from hitopk.serving._inputs import Inputs
from hitopk.serving._linear import LinearModel
from hitopk.serving._model import CompiledModel
from hitopk.serving._writer import (
    Stage,
    calibrator_stage,
    decoder_stage,
    inputs_stage,
    linear_stage,
)
from hitopk.serving.from_sklearn._classifiers import fold_in, read_linear
from hitopk.serving.from_sklearn._made_up import MadeUpRows
from hitopk.serving.from_sklearn._probe import check_against
from hitopk.serving.from_sklearn._steps import USE_DECODER, Step
from hitopk.serving.from_sklearn._transformers import FOLDED, Features, Table, is_plain, table_of


def compile_estimator(fitted: Any, columns: Any, X: Any) -> CompiledModel:
    """Return a model with the answers of `fitted`, whose columns have these names.

    It is checked on made-up rows, and on the rows `X` if there are any.
    """
    *steps, last = Step("", fitted).unwrap() or [Step("", fitted)]
    classifier = last.estimator
    if type(classifier) not in (FlatClassifier, HierarchicalClassifier, TextClassifier):
        last.refuse(
            "a model must end in a TextClassifier, a HierarchicalClassifier or a FlatClassifier",
            "Wrap a linear model in hitopk.FlatClassifier, or give any model's predict_proba to "
            "hitopk.Decoder.",
        )
    check_is_fitted(classifier)
    if type(classifier) is TextClassifier and not steps and columns is None:
        return classifier._model
    if flat := type(classifier) is FlatClassifier:
        *inner, last = last.inner("estimator", classifier.estimator_).unwrap()
        steps += inner

    width, names = [*steps, last][0].fitted_columns()
    if columns is not None:
        names = _check_columns(columns, width, names)
        width = len(names)
    features, table = Features(), table_of(np.arange(width or 1), raw=True)
    for step in steps:
        table = features.follow(step, table)
    if type(classifier) is TextClassifier:
        return _with_columns(last, table, width, names)
    table, kinds = features.finish(table)
    read = None if names is None else tuple(names[position] for position in kinds)
    inputs = Inputs(width, list(kinds), read, list(kinds.values()))

    stages = [inputs_stage(inputs), Stage({"parts": features.parts}, features.tensors)]
    if flat:
        linear = fold_in(last, read_linear(last, margins=bool(classifier.calibrator_)), table)
        order = np.argsort(last.estimator.classes_)
        weights, intercepts = linear.weights[:, order], linear.intercepts[order]
        models, nodes = [linear._replace(weights=weights, intercepts=intercepts)], None
        if classifier.calibrator_:
            stages.append(calibrator_stage(classifier.calibrator_))
    else:
        nodes = classifier.nodes_
        models = [_node_model(last, node, table) for node in nodes]
    stages.append(linear_stage(models, nodes, features.count, single=features.bounded))
    decoder = decoder_stage(classifier.decoder_, classifier.classes_.dtype)
    model = CompiledModel(decoder.join(*stages).pack())
    check_against(fitted, model, MadeUpRows(inputs, features, models), X)
    return model


def _with_columns(last: Step, table: Table, width: int | None, names: Any) -> CompiledModel:
    """Return a `TextClassifier`'s model, reading the columns that `table` chose for it."""
    model, positions = last.estimator._model, table["source"].tolist()
    inputs = model._inputs
    if not is_plain(table) or table["imputed"].any() or len(table) != len(inputs.kinds):
        last.refuse("it does not read raw columns", "Name its columns with inputs=.")
    if inputs.names is not None:
        last.refuse("it chooses its own columns", "Compile it alone.")
    read = None if names is None else tuple(names[position] for position in positions)
    inputs = inputs._replace(width=width, positions=positions, names=read)
    return model._amended(*inputs_stage(inputs))


def _check_columns(columns: Any, width: int | None, fitted: list[Any] | None) -> list[Any]:
    names = [as_label(name, f"columns[{i}]") for i, name in enumerate(as_list(columns, "columns"))]
    if fitted is not None and names != fitted:
        raise ValueError("the model was fitted on a data frame, so its columns have their names")
    if len(names) != (width or 1) or len(set(names)) < len(names):
        raise ValueError(f"columns must be {width or 1} distinct names, one for each column of X")
    return names


def _node_model(classifier: Step, node: Any, table: Table) -> LinearModel:
    if node.estimator is None:
        return LinearModel.constant()
    if type(node.estimator) is DummyClassifier and node.estimator.strategy == "prior":
        return LinearModel.constant(np.log(node.estimator.class_prior_) / node.temperature)
    *steps, last = classifier.inner("estimator", node.estimator).unwrap()
    table = table if node.columns is None else table[node.columns]
    for step in steps:
        if type(step.estimator) not in FOLDED:
            step.refuse(
                "a node's own pipeline may only scale and select features",
                f"Move the step in front of the HierarchicalClassifier. {USE_DECODER}",
            )
        table = FOLDED[type(step.estimator)](step, table)
    return fold_in(last, read_linear(last), table)._replace(power=1 / node.temperature)
