"""A fitted tree as text, as a picture and as a taxonomy."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hitopk._taxonomy.taxonomy import Taxonomy, tree_lines
from hitopk._utils.checks import Label, import_extra
from hitopk.ensembles._tree import Node

_MOST_NAMES = 8
_FONT_SIZE = 9
_INCHES_PER_CHARACTER = 0.08
_MAX_INCHES = 60


@dataclass
class Shape:
    """What is shown of a node: a title, and the groups of classes that it tells apart."""

    title: str
    groups: list[str]
    n_rows: int
    children: list["Shape"] = field(default_factory=list)


def _group(names: Sequence[object], classes: Any) -> str:
    shown = [str(names[place]) for place in classes[:_MOST_NAMES]]
    if len(classes) > _MOST_NAMES:
        shown[-1] = f"and {len(classes) - _MOST_NAMES + 1} more"
    return f"({', '.join(shown)})"


def sketch(nodes: list[Node], names: Sequence[object], max_depth: int | None) -> Shape:
    """Return the root's shape. A classifier of two classes gets them as its children."""
    root = Shape("", [], nodes[0].n_rows)
    queue = [(nodes[0], root, 0)]
    for node, shape, depth in queue:
        members, counts = len(node.committee.members), node.committee.counts
        if len(node.classes) == 1:
            shape.title = str(names[node.classes[0]])
            continue
        shape.title = {0: "Frequencies", 1: "Classifier"}.get(members, f"{members} classifiers")
        below = [nodes[child] for child in node.children]
        if not members:
            shape.groups = [_group(names, node.classes[np.argsort(-counts, kind="stable")])]
            continue
        if len(node.classes) == 2:
            pairs = zip(node.classes[:, None], counts.tolist(), strict=True)
            below = [Node(classes, count, node.committee) for classes, count in pairs]
        shape.groups = [_group(names, part.classes) for part in below or [node]]
        if below and depth == max_depth:
            shape.title += " ..."
        else:
            shape.children = [Shape("", [], child.n_rows) for child in below]
            queue += [(*pair, depth + 1) for pair in zip(below, shape.children, strict=True)]
    return root


def as_text(root: Shape) -> str:
    """Return one line for each shape, indented under its parent."""
    lines = []
    for branch, shape in tree_lines(root, lambda shape: shape.children):
        rows = f"[{shape.n_rows:,} row{'s' * (shape.n_rows != 1)}]"
        lines.append(branch + " ".join([shape.title, *shape.groups, rows]))
    return "\n".join(lines)


def draw(root: Shape, ax: Any) -> Any:
    """Draw boxes for the classifiers and rounded labels for the classes. Return the axes."""
    printed = tree_lines(root, lambda shape: shape.children)
    order = [(shape, len(branch) // len("└── ")) for branch, shape in printed]

    # Widths are in characters. A subtree gets a span as wide as its box or its children.
    texts = {id(shape): _box_text(shape) for shape, _ in order}
    spans: dict[int, float] = {}
    for shape, _ in reversed(order):
        box = max(map(len, texts[id(shape)].split("\n"))) + 4
        spans[id(shape)] = max(box, sum(spans[id(child)] for child in shape.children))
    width, levels = spans[id(root)], 1 + max(depth for _, depth in order)
    lines = max(text.count("\n") + 1 for text in texts.values())
    wanted = np.array([width * _INCHES_PER_CHARACTER, levels * (0.5 + 0.15 * lines)])
    if ax is None:
        pyplot = import_extra(
            "matplotlib.pyplot", package="matplotlib", extra="plot", purpose="Drawing a tree"
        )
        ax = pyplot.figure(figsize=np.minimum(wanted, _MAX_INCHES)).add_axes((0, 0, 1, 1))
    scale = min(1, *(ax.get_window_extent().size / ax.figure.dpi / wanted))

    centres = {id(root): width / 2}
    for shape, depth in order:
        x = centres[id(shape)]
        left = x - sum(spans[id(child)] for child in shape.children) / 2
        for child in shape.children:
            centres[id(child)] = left + spans[id(child)] / 2
            left += spans[id(child)]
            ax.plot([x, centres[id(child)]], [depth, depth + 1], color="0.4", linewidth=scale)
        style, fill = (
            ("square", "#e4edf7") if shape.groups else ("round,rounding_size=0.6", "#fdf0d5")
        )
        ax.text(
            x,
            depth,
            texts[id(shape)],
            ha="center",
            va="center",
            fontsize=_FONT_SIZE * scale,
            parse_math=False,
            bbox={"boxstyle": f"{style},pad=0.6", "fc": fill, "ec": "0.25", "lw": 0.8 * scale},
        )
    ax.set(xlim=(0, width), ylim=(levels - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def _box_text(shape: Shape) -> str:
    groups = "  ".join(shape.groups)
    if len(groups) > 26:
        groups = "\n".join(textwrap.fill(group, 26) for group in shape.groups)
    return f"{shape.title}\n{groups}".strip()


def as_taxonomy(nodes: list[Node], labels: list[Label]) -> Taxonomy | None:
    """Return the tree's groups as a taxonomy, or None if a class is at several leaves."""
    if sum(len(node.classes) for node in nodes if not node.children) > len(labels):
        return None
    paths: dict[Label, tuple[Label, ...]] = {}
    stack: list[tuple[Node, tuple[Label, ...]]] = [(nodes[0], ())]
    while stack:
        node, path = stack.pop()
        for child in (nodes[place] for place in node.children):
            group = (_group(labels, child.classes),) if len(child.classes) > 1 else ()
            stack.append((child, path + group))
        if not node.children:
            paths.update({labels[place]: (*path, _name(labels[place])) for place in node.classes})
    return Taxonomy.from_paths({label: paths[label] for label in labels})


def _name(label: Label) -> Label:
    """Quote a label with space around it, which a path would drop."""
    return repr(label) if isinstance(label, str) and label != label.strip() else label
