"""Compiled models: text in, the best K out, in microseconds.

Only compiling an estimator imports scikit-learn. Loading and serving need numpy alone.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from hitopk._utils.dependencies import needing_dependencies as _needing_dependencies
from hitopk.serving._decisions import Decisions
from hitopk.serving._explanation import Explanation
from hitopk.serving._model import CompiledModel, load

__all__ = ["CompiledModel", "Decisions", "Explanation", "compile", "load"]


def compile(
    fitted: Any,
    *,
    columns: Sequence[str] | None = None,
    metadata: Mapping[str, str] | None = None,
    X: Any = None,
) -> CompiledModel:
    """Turn a fitted classifier, pipeline or calibrator into one Rust object with the same answers.

    Parameters
    ----------
    fitted : classifier, Pipeline or Calibrator
        A `TextClassifier` gives the model that it already predicts with. A `Calibrator`
        gives a model whose rows are scores. A `HierarchicalClassifier` or a
        `FlatClassifier` must have linear models, and the steps before it may be
        `TfidfVectorizer`, `CountVectorizer`, `TfidfTransformer`, `OneHotEncoder`,
        `StandardScaler`, `SimpleImputer` and feature selectors, in any nesting of
        `Pipeline`, `FeatureUnion` and `ColumnTransformer`. A search gives its best estimator.
    columns : sequence of str, optional
        A name for each column of an X that was not a data frame, so that the
        model takes dicts.
    metadata : mapping from str to str, optional
        Notes to keep in the model's file, such as a version or a date.
    X : rows as `fitted` takes them, optional
        Real rows on which the result must give the probabilities of `fitted`. They can show
        what made-up rows miss.

    Raises
    ------
    TypeError
        If a step cannot be compiled. The message names it, and the way round. Or if
        the result's probabilities are not the estimator's, on made-up rows or on `X`.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> import hitopk
    >>> pipeline = make_pipeline(TfidfVectorizer(), hitopk.HierarchicalClassifier()).fit(
    ...     ["red apple", "ripe pear", "pecan"], ["Fruit > Apple", "Fruit > Pear", "Nut"]
    ... )
    >>> hitopk.compile(pipeline).predict_topk("a pear", k=1).labels
    array(['Fruit > Pear'], dtype=object)
    """
    from hitopk.calibration import Calibrator
    from hitopk.serving._writer import write_calibrator

    notes = dict(metadata or {})
    if not all(isinstance(item, str) for pair in notes.items() for item in pair):
        raise TypeError("metadata must map each str to a str")
    if isinstance(fitted, Calibrator):
        if columns is not None:
            raise ValueError("a Calibrator's columns are its decoder's classes, so pass no columns")
        model = CompiledModel(write_calibrator(fitted))  # The same code runs both.
    else:
        with _needing_dependencies("hitopk.compile"):
            from hitopk.serving.from_sklearn._compile import compile_estimator
        model = compile_estimator(fitted, columns, X)
    return model._amended({"metadata": dict(sorted(notes.items()))}) if notes else model
