"""From `y` to checked labels and sorted classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from hitopk._taxonomy.numbering import split_path
from hitopk._taxonomy.taxonomy import Taxonomy, check_taxonomy
from hitopk._training.renumbering import refuse_renumbered
from hitopk._utils.checks import Label, as_cells, as_label, is_missing, refuse_nested
from hitopk._utils.frames import refuse_lazy
from hitopk.metrics._classes import plain_labels


def check_targets(
    y: Any, taxonomy: Taxonomy | None, *, sep: str | None = None, name: str = "y"
) -> NDArray[Any]:
    """Return `y` as a 1-D array of labels of one type, all in `taxonomy` if there is one.

    Without a taxonomy but with `sep`, each string must be a path.
    """
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        raise ValueError(f"{name} is a sparse matrix, and it must hold one label per row")
    refuse_lazy(y, name)
    # Objects keep a NaN among strings from turning into "nan", and long paths from being padded.
    cells = as_cells(y, name) if isinstance(y, list | tuple) else np.asarray(y)
    if (cells.ndim == 2 and cells.shape[1] > 1) or (
        cells.ndim == 1 and cells.size and isinstance(cells[0], list | tuple | np.ndarray)
    ):
        raise ValueError(
            f"{name} has several columns, and it must hold one label per row. For one column "
            f"per level, pass hitopk.join_levels({name}). TextClassifier takes a row's several "
            "true classes as a set."
        )
    labels = column_or_1d(cells, warn=True)
    if labels.size and isinstance(labels[0], bytes | set | dict):
        as_label(labels.item(0), f"{name}[0]")
    if labels.dtype.kind in "OUT":
        refuse_nested(labels, name)
        labels = _from_objects(labels, name)
    if labels.dtype.kind == "f":
        for row in np.flatnonzero(np.isnan(labels)).tolist():
            raise ValueError(f"{name}[{row}] is NaN, and every row needs a label")
        assert_all_finite(labels, input_name=name)
        check_classification_targets(labels[labels != labels.round()][:1])
    if labels.dtype.kind in "iu" and (sep or taxonomy is not None):
        refuse_renumbered(None if taxonomy is None else check_taxonomy(taxonomy), sep)
    if taxonomy is not None:
        graph, rows = check_taxonomy(taxonomy)._graph, _first_rows(labels)
        for label, row in zip(plain_labels(list(rows)), rows.values(), strict=True):
            graph.node(label, f"{name}[{row}]")
    elif sep and isinstance(sep, str) and labels.dtype.kind in "OUT":
        for label, row in _first_rows(labels).items():
            split_path(label, sep, f"{name}[{row}]")
    return labels


def encode(y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the sorted classes and each row's place among them, sorting no more than those."""
    labels = y.tolist()
    places = {label: place for place, label in enumerate(sorted(set(labels)))}
    codes = np.fromiter(map(places.__getitem__, labels), np.intp, len(labels))
    return np.array(list(places), dtype=y.dtype), codes


def _first_rows(labels: NDArray[Any]) -> dict[Label, int]:
    rows: dict[Label, int] = {}
    for row, label in enumerate(labels.tolist()):
        rows.setdefault(label, row)
    return rows


def _from_objects(labels: NDArray[Any], name: str) -> NDArray[Any]:
    """Return strings as they are, and numbers in an array of numbers."""
    texts = labels.size and isinstance(labels[0], str)
    for label, row in _first_rows(labels).items():
        if is_missing(label) or (isinstance(label, str) and not label.strip()):
            raise ValueError(f"{name}[{row}] is {label!r}, and every row needs a label")
        if isinstance(label, str) != texts:
            raise TypeError(
                f"{name}[0] is {labels[0]!r} and {name}[{row}] is {label!r}, and labels must be "
                "all strings or all integers"
            )
    return labels if texts else np.array(labels.tolist())
