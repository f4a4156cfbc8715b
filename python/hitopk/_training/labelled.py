"""Reads what `TextClassifier.fit` is given, as a row for each label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._training.features import TableFeatures
from hitopk._training.rules import read_index
from hitopk._training.table import as_table
from hitopk._training.targets import check_targets
from hitopk._training.text_model import Labelled, text_table
from hitopk.metrics._loss import row_weights
from hitopk.metrics._truths import Pairs, as_pairs, has_sets
from hitopk.serving._inputs import Inputs


def read_labelled(
    inputs: Inputs,
    X: Any,
    y: Any,
    sample_weight: Any,
    index: Any,
    taxonomy: Taxonomy | None,
    sep: str,
) -> tuple[Labelled, NDArray[np.intp], Labelled]:
    """Return the rows that have a weight, the number of each in `X`, and the index's entries.

    A row with several labels comes once for each, and they share its weight.
    """
    cells, pairs = as_table(X, inputs), as_pairs(y, "y") if has_sets(y) else None
    name = "y" if pairs is None else "the labels of y"
    labels = check_targets(y if pairs is None else pairs.labels, taxonomy, sep=sep, name=name)
    pairs = pairs or Pairs([], np.arange(len(labels)))
    table = np.array(cells, object).reshape(-1, len(inputs.kinds))
    if len(table) != (count := len(np.unique(pairs.rows))):
        raise ValueError(f"X has {len(table)} rows, and y has {count}")
    texts, codes = read_index(index)
    if texts and "text" not in inputs.kinds:
        raise ValueError("an index holds texts, and inputs names no text")
    if not count and not texts and (taxonomy is None or "text" not in inputs.kinds):
        raise ValueError("X has no rows. To learn from names alone, pass a taxonomy.")
    weights = (row_weights(sample_weight, count) if count else np.zeros(0))[
        pairs.rows
    ] * pairs.shares
    kept = weights > 0
    if not kept.all() or len(labels) > count:
        TableFeatures(inputs, []).transform(cells)  # So that an error names the given row.

    entries = labels[:0]
    if texts:
        entries = check_targets(codes, taxonomy, sep=sep, name="the labels of index")
        both = check_targets([*labels.tolist(), *entries.tolist()], None, name="y and index")
        labels, entries = np.split(both, [len(labels)])
    rows = Labelled(table[pairs.rows[kept]], labels[kept], weights[kept])
    usual = weights.sum() / len(np.unique(pairs.rows[kept])) if count else 1.0
    return (
        rows,
        pairs.rows[kept],
        Labelled(text_table(inputs, texts), entries, np.full(len(texts), usual)),
    )
