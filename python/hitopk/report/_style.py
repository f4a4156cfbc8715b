"""What the plots have in common."""

from types import ModuleType
from typing import Any

from hitopk._utils.checks import import_extra

# From Okabe and Ito's palette, which people with colour blindness can tell apart.
COLOURS = {"kh": "#0072b2", "h_only": "#8c8c8c", "k_only": "#e69f00"}
MARKERS = {"kh": "o", "h_only": "^", "k_only": "s"}


def matplotlib(module: str = "") -> ModuleType:
    """Import matplotlib, or one of its modules."""
    name = f"matplotlib.{module}" if module else "matplotlib"
    return import_extra(name, package="matplotlib", extra="plot", purpose="Plotting")


def axes(ax: Any, size: tuple[float, float] = (6.0, 3.8)) -> Any:
    """Return `ax`, or the axes of a new figure, without the top and right edges."""
    if ax is None:
        _, ax = matplotlib("pyplot").subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def shorten(name: object, most: int) -> str:
    """Fit a name on one line. Draw it with ``parse_math=False``, since it may hold a "$"."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"
