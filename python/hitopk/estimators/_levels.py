"""From one column per level to path strings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk._taxonomy.graph import JOINER
from hitopk._taxonomy.numbering import check_sep
from hitopk._utils.checks import as_cells, as_list, is_missing
from hitopk._utils.frames import is_pandas


def join_levels(table: Any, *, sep: str = ">") -> NDArray[np.object_]:
    """Return each row's path as one string, from one column per level.

    Parameters
    ----------
    table : data frame, array or sequence of rows, of shape (n, depth)
        Names from the top level down. None, NaN or "" ends a path, and so does
        the end of a short row. A whole float, which is what an integer column
        with blanks turns into, is written as an integer.
    sep : str, default=">"
        What goes between the names. No name may hold it.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> join_levels([["Fruit", "Pear"], ["Nut", None]])
    array(['Fruit > Pear', 'Nut'], dtype=object)
    """
    check_sep(sep)
    # Through objects, so that a column of floats does not round its integer neighbours.
    rows = as_cells(table.astype(object) if is_pandas(table) else table, "table")
    if rows.ndim == 0:
        raise TypeError(f"table must hold rows of names, not be a {type(table).__name__}")
    joiner = JOINER if sep == ">" else sep
    paths = [joiner.join(_path(cells, row, sep)) for row, cells in enumerate(rows.tolist())]
    return np.array(paths, dtype=object)


def _path(cells: Any, row: int, sep: str) -> list[str]:
    cells = as_list(cells, f"row {row} of the table")
    for level, cell in enumerate(cells):
        if isinstance(cell, bytes | list | tuple | set | dict):
            raise TypeError(f"row {row} has {cell!r} in column {level}, which is not a name")
    names = [_name(cell) for cell in cells]
    while names and not names[-1]:
        names.pop()
    if not names:
        raise ValueError(f"row {row} is blank at every level, so it names no class")
    for level, name in enumerate(names):
        if not name:
            raise ValueError(
                f"row {row} is blank in column {level}, above {names[-1]!r}. Only the end of a "
                "path can be blank."
            )
        if sep in name:
            raise ValueError(
                f"row {row} has {name!r} in column {level}, which holds sep={sep!r}. Choose a "
                "sep that no name holds, and give the estimator the same one."
            )
    if sep.join(names).split(sep) != names:
        raise ValueError(f"row {row} has a name that runs into sep={sep!r}. Choose another sep.")
    return names


def _name(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if is_missing(cell):
        return ""
    return str(int(cell) if isinstance(cell, float | np.floating) and cell.is_integer() else cell)
