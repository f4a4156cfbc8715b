"""Draws one row's probabilities on the tree."""

from typing import Any

import numpy as np

from hitopk._decoding.decoder import Decoder, check_decoder
from hitopk._taxonomy.graph import Graph
from hitopk._taxonomy.taxonomy import require_tree
from hitopk.report._style import COLOURS, axes, shorten

# Places across the axes, from 0 to 1.
_INDENT, _BAR, _BAR_WIDTH, _MARKS = 0.028, 0.62, 0.19, {"kh": 0.87, "k_only": 0.96}


def plot_picks(
    proba: Any, k: int, *, decoder: Decoder, logits: bool = False, ax: Any = None
) -> Any:
    """Draw one row's probabilities on the tree, with K-H's picks and the plain top-K marked.

    It shows the picks, their top branches, and the nodes at which their paths part.

    Parameters
    ----------
    proba : array-like of shape (C,)
    k : int
        The number of picks.
    decoder : Decoder
        Its taxonomy must be a tree.
    logits : bool, default=False
        Whether to take the row's softmax first.
    ax : matplotlib Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hitopk import Decoder, Taxonomy
    >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
    >>> decoder = Decoder(Taxonomy.from_paths(classes), classes=classes, costs=[10, 2])
    >>> ax = plot_picks([0.5, 0.375, 0.125], 2, decoder=decoder, ax=Figure().subplots())
    """
    graph, class_nodes = check_decoder(decoder)._graph, decoder._class_nodes
    require_tree(decoder.taxonomy, "plot_picks")
    if np.ndim(proba) != 1:
        raise ValueError(f"proba has shape {np.shape(proba)}, and plot_picks draws one row")
    mass = np.array([1.0, *decoder.node_proba(proba, logits=logits)])
    tops = {
        "kh": decoder.topk(proba, k, logits=logits),
        "k_only": decoder.topk(proba, k, method="k_only", logits=logits),
    }
    picks = {m: class_nodes[top.indices].tolist() for m, top in tops.items()}
    lines = _lines(graph, {*picks["kh"], *picks["k_only"]}, mass)

    ax = axes(ax, (7.6, 0.27 * len(lines) + 1.1))
    most = mass[1:].max() or 1
    for row, (node, level, parent_row) in enumerate(lines):
        x, picked = level * _INDENT, node in picks["kh"]
        if level:
            stem = x - 0.7 * _INDENT
            ax.plot([stem, stem, x - 0.006], [parent_row + 0.4, row, row], color="0.75", lw=0.9)
        ax.text(
            x,
            row,
            shorten(graph.names[node], max(12, 54 - 3 * level)),
            va="center",
            fontsize=9,
            parse_math=False,
            color=COLOURS["kh"] if picked else "0.15",
        )
        width = _BAR_WIDTH * mass[node] / most * 0.75
        ax.barh(row, width, left=_BAR, height=0.6, color=COLOURS["kh"] if picked else "0.78")
        share = f"{mass[node]:.0%}" if mass[node] >= 0.0995 else f"{mass[node]:.1%}"
        ax.text(_BAR + width + 0.006, row, share, va="center", fontsize=8, color="0.3")
        for method, place in _MARKS.items():
            if node in picks[method]:
                ax.plot(place, row, "o", markersize=13, color=COLOURS[method])
                rank, ink = picks[method].index(node) + 1, "white" if method == "kh" else "black"
                ax.text(place, row, rank, ha="center", va="center_baseline", size=8, color=ink)

    end = len(lines) + 0.2
    ax.text(_BAR, -1, "Probability", va="center", fontsize=9, color="0.3")
    ax.text(_BAR, end, "Expected loss", va="center", fontsize=9, color="0.3")
    for (method, place), title in zip(_MARKS.items(), ("K-H", f"Top-{k}"), strict=True):
        style = {"ha": "center", "va": "center", "fontsize": 9, "color": "0.15"}
        ax.text(place, -1, title, weight="bold", **style)
        ax.text(place, end, f"{tops[method].expected_loss:.3g}", **style)
    ax.set(xlim=(-0.01, 1), ylim=(end + 0.6, -1.6))
    ax.set_axis_off()
    return ax


def _lines(graph: Graph, picks: set[int], mass: Any) -> list[tuple[int, int, int]]:
    """Return (node, indentation, the row of the node that it hangs from), likeliest first."""
    below: dict[int, set[int]] = {}
    for node in picks:
        while node:
            below.setdefault(graph.parents[node], set()).add(node)
            node = graph.parents[node]
    lines: list[tuple[int, int, int]] = []
    stack = [(0, 0, -1)]
    while stack:
        node, level, parent_row = stack.pop()
        children = sorted(below.get(node, ()), key=lambda child: (mass[child], -child))
        if node and (node in picks or len(children) > 1 or not level):
            lines.append((node, level, parent_row))
            level, parent_row = level + 1, len(lines) - 1
        stack += [(child, level, parent_row) for child in children]
    return lines
