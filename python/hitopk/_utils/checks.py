"""Checks of the small arguments that many functions share."""

import importlib
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitopk._core import MOST_TEXT_BYTES
from hitopk._utils.frames import column_names, column_values, refuse_lazy

Label: TypeAlias = str | int

_SURROGATES = re.compile("[\ud800-\udfff]")


def without_surrogates(text: str) -> str:
    """Swap lone surrogates, which UTF-8 lacks, for a code point that is no character either."""
    return text if text.isascii() else _SURROGATES.sub("\uffff", text)


def is_too_long(text: str) -> bool:
    """Whether the core would refuse `text`, found with no copy of one that is far too long."""
    most = MOST_TEXT_BYTES
    return len(text) > most // 4 and (len(text) > most or len(text.encode(errors="replace")) > most)


def text_too_long(where: str) -> ValueError:
    """Return the error for a text that `is_too_long`."""
    return ValueError(f"{where} is longer than a text may be, which is 16 MiB of UTF-8")


def as_label(value: object, where: str) -> Label:
    """Return `value` as a plain `str` or `int`. `where` names it in an error."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    raise TypeError(f"{where} is {quote(value)}, and a label must be a str or an int")


def is_missing(value: Any) -> bool:
    """Whether `value` is None, or one of the markers of numpy and pandas for no value."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pd.NA has no truth value.
        return True


def as_list(values: Any, name: str) -> list[Any]:
    """Return the items of a sequence.

    Strings, sets, mappings and frames iterate too, but not over what the user means.
    """
    kind = type(values)
    if kind is not tuple and kind is not list:
        refuse_lazy(values, name)
        if column_names(values) is not None:
            raise TypeError(f"{name} is a data frame. Pass one column, or its rows by .to_numpy().")
        misleading = isinstance(values, str | bytes | set | frozenset | Mapping)
        if misleading or not isinstance(values, Iterable):
            raise TypeError(f"{name} must be an ordered sequence, not {kind.__name__}")
    return column_values(values)


def as_cells(values: Any, name: str) -> NDArray[np.object_]:
    """Return an array of objects, in which ragged rows are cells."""
    refuse_lazy(values, name)
    try:
        return np.asarray(values, dtype=object)
    except ValueError:  # Arrays that differ past their first axis.
        return np.fromiter(values, object)


def refuse_nested(cells: NDArray[Any], name: str) -> None:
    """Refuse a cell that holds a list, an array or the like in place of one label."""
    try:
        set(cells.ravel().tolist())
    except TypeError:
        for place, cell in np.ndenumerate(cells):
            try:
                hash(cell)
            except TypeError:
                raise TypeError(
                    f"{name}{list(place) or ''} is {quote(cell)}, where one label belongs: a str "
                    "or an int. Join a path's names into one string, as hitopk.join_levels does."
                ) from None


def as_count(value: Any, name: str) -> int:
    """Return `value` as an `int` of at least 1."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return operator.index(value)


def as_number(value: object, name: str) -> float:
    """Return `value` as a `float` that is not NaN or negative."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not float(value) >= 0:
        raise ValueError(f"{name} is {value}, and it cannot be negative or NaN")
    return float(value)


def as_fraction(value: object, name: str) -> float:
    """Return `value` as a `float` from 0 to 1."""
    number = as_number(value, name)
    if number > 1:
        raise ValueError(f"{name} is {value}, and it must be between 0 and 1")
    return number


def check_choice(value: object, name: str, choices: tuple[object, ...]) -> None:
    """Refuse a `value` that is not one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")


def quote(value: object) -> str:
    """Return the `repr` of a value, without its middle if it is longer than any real label."""
    text = repr(value)
    return text if len(text) <= 1000 else f"{text[:100]}...{text[-100:]}"


def abridge(items: Sequence[object], most: int = 4) -> str:
    """Show the first few items as a list."""
    shown = [quote(item) for item in items[:most]]
    return f"[{', '.join(shown + ['...'] * (len(items) > most))}]"


def import_extra(module: str, *, package: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which package to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs the {package} package. Run `pip install {package}`, or install "
            f"hitopk with its '{extra}' extra.",
            name=error.name,
        ) from error
