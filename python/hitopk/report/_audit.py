"""Finds the rows whose labels are most likely wrong."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.folds import Folds
from hitopk._utils.progress import progress
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._truths import as_pairs, as_truths
from hitopk.serving._seen import table_keys

_BATCH = 1024


class Suspects(NamedTuple):
    """Every row, the most suspect first. `pandas.DataFrame(suspects._asdict())` makes a table.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        Each one's number in X, from 0.
    scores : ndarray of shape (n,)
        The probability of its least likely label, over that of the likeliest class. At 1, the
        model agrees with the label.
    suggestions : ndarray of shape (n,)
        The likeliest class.
    probabilities : ndarray of shape (n,)
        That class's probability.
    """

    rows: NDArray[np.intp]
    scores: NDArray[np.float64]
    suggestions: NDArray[Any]
    probabilities: NDArray[np.float64]


def audit_labels(X: Any, y: Any, classifier: Any = None) -> Suspects:
    """Rank rows by how likely their label is wrong, judged by models that never saw them.

    It fits five models, each without a fifth of the rows. Copies of a row are held out together.

    Parameters
    ----------
    X : n rows, as `classifier` takes them
    y : sequence of length n
        The labels to check. A row with several has a `set` of them.
    classifier : TextClassifier, optional
        Gives the inputs, the taxonomy and any encoder. By default, X is a list of texts and the
        labels are paths.
    """
    from sklearn.base import clone

    from hitopk._training.rows import as_rows, take_rows
    from hitopk._training.table import as_table, check_inputs
    from hitopk.estimators import TextClassifier

    if not isinstance(classifier, TextClassifier | None):
        raise TypeError(f"classifier must be a TextClassifier, not {type(classifier).__name__}")
    model = clone(classifier or TextClassifier()).set_params(precision=None, min_depth=None)
    truths, inputs, X = as_truths(y, "y", sets=True), check_inputs(model.inputs), as_rows(X)
    pairs, cells = as_pairs(truths, "y"), as_table(X, inputs)
    if len(cells) != len(truths) * len(inputs.kinds):
        raise ValueError(f"X has {len(cells) // len(inputs.kinds)} rows, and y has {len(truths)}")
    labels = plain_labels(pairs.labels)
    if model.taxonomy is None:  # So that every fold's model has every class.
        model.set_params(taxonomy=Taxonomy.from_paths(list(dict.fromkeys(labels)), sep=model.sep))
    graph, keys = model.taxonomy._graph, table_keys(inputs, cells, truths).groups
    nodes = graph.nodes(labels, "y")
    folds = Folds(keys).masks()
    if len(folds) < 2:
        raise ValueError("the rows are all copies of one, so no model can judge it by others")

    scores, best, suggestions = (
        np.ones(len(truths)),
        np.zeros(len(truths)),
        np.empty(len(truths), object),
    )
    with progress("Fitting without each fifth of the rows", total=len(truths)) as advance:
        for held in folds:
            taught = np.flatnonzero(~held)
            model.fit(take_rows(X, taught), [truths[row] for row in taught], index={})
            columns = np.full(len(graph), -1)
            columns[model.decoder_._class_nodes] = np.arange(len(model.classes_))
            for rows in np.array_split(np.flatnonzero(held), held.sum() // _BATCH + 1):
                proba = model.predict_proba(take_rows(X, rows))
                best[rows], suggestions[rows] = (
                    proba.max(axis=1),
                    model.classes_[proba.argmax(axis=1)],
                )
                own = np.flatnonzero(np.isin(pairs.rows, rows))
                places, column = np.searchsorted(rows, pairs.rows[own]), columns[nodes[own]]
                ratios = np.where(column >= 0, proba[places, column], 0) / best[rows][places]
                np.minimum.at(scores, pairs.rows[own], ratios)
                advance(len(rows))
    order = np.argsort(scores, kind="stable")
    return Suspects(order, scores[order], suggestions[order], best[order])
