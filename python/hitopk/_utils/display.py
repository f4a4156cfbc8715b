"""Results as plain columns, and as a table in a notebook."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SHOWN_LINES = 30


def look_up_each(numbers: NDArray[Any], look_up: Callable[[int], Any]) -> NDArray[Any]:
    """Return the object that each number stands for, with one call for each distinct number."""
    distinct, places = np.unique(numbers, return_inverse=True)
    values = np.fromiter(map(look_up, distinct.tolist()), object, len(distinct))
    return values[places.reshape(numbers.shape)]


def plain(values: Any, *, text: bool = False) -> list[Any]:
    """Return an array as a flat list of one JSON type, with None for NaN.

    Polars refuses a column of strings and numbers, so a mixed one is all strings, as with `text`.
    """
    cells = [x.item() if isinstance(x, np.generic) else x for x in np.ravel(values).tolist()]
    cells = [None if x != x else " > ".join(map(str, x)) if type(x) is tuple else x for x in cells]
    if text or len(set(map(type, cells)) - {type(None)}) > 1:
        return [None if x is None else str(x) for x in cells]
    return cells


def as_html(columns: Mapping[str, Sequence[Any]]) -> str:
    """Return the first lines of some columns as an HTML table."""

    def line(cells: Any, tag: str) -> str:
        texts = ("" if x is None else f"{x:.4g}" if type(x) is float else str(x) for x in cells)
        return f"<tr>{''.join(f'<{tag}>{escape(text)}</{tag}>' for text in texts)}</tr>"

    body = [
        line(cells, "td") for cells in islice(zip(*columns.values(), strict=True), _SHOWN_LINES)
    ]
    more = max(map(len, columns.values())) - len(body)
    return (
        # Without those classes, a notebook takes what stands between two $ for a formula.
        f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line(columns, "th")}</thead>'
        f"<tbody>{''.join(body)}</tbody></table>{f'<p>and {more:,} more</p>' * (more > 0)}"
    )
