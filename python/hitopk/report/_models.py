"""Is a new model better than the old one, on the same rows?"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hitopk._taxonomy.graph import JOINER, Path
from hitopk._utils.checks import as_count
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._decisions import coded_share, decision_rates
from hitopk.metrics._evaluator import Evaluator
from hitopk.metrics._truths import as_pairs, as_truths
from hitopk.report._both import Both
from hitopk.report._evaluation import Estimate, bootstrap, group_keys
from hitopk.serving import CompiledModel, compile
from hitopk.serving._inputs import Cells
from hitopk.serving._seen import table_keys

_LISTED = 10


class ModelScore(NamedTuple):
    """One model's mean loss, the share of rows that it codes itself, and their precision."""

    loss: float
    automatic: float
    precision: float | None


class Branch(NamedTuple):
    """The mean loss of the rows whose true class is under one node, before and after."""

    name: str
    rows: int
    old: float
    new: float


class ModelComparison(NamedTuple):
    """Two models on the same rows.

    Attributes
    ----------
    old, new : ModelScore
        Each one's `loss`, `automatic` share of the rows, and `precision` on those.
    difference : Estimate
        The new loss less the old, paired by row: its `mean`, and the `low` and `high` ends of
        its 95% interval.
    worse : list of Branch
        The branches, at the top two levels, whose loss rose significantly. The worst come first.
    """

    old: ModelScore
    new: ModelScore
    difference: Estimate
    worse: list[Branch]

    @property
    def is_worse(self) -> bool:
        """Whether the new model's loss is significantly higher."""
        return bool(self.difference.low > 0)


def compare_models(
    old: Any, new: Any, X: Any, y: Any, k: int = 5, *, groups: Any = None
) -> ModelComparison:
    """Score two models' picks and decisions on rows that neither was trained on.

    Both are scored under the new model's loss. Where their taxonomies differ, the new one is
    extended with the nodes that only the old one has.

    Parameters
    ----------
    old, new : CompiledModel, or what `hitopk.compile` takes
    X : n rows, with the inputs of both models
    y : sequence of length n
        The true labels. A row with several has a `set` of them.
    k : int, default=5
        The number of picks.
    groups : sequence of length n, optional
        Equal for rows that are copies of each other. Intervals resample these.
    """
    old, new = (x if isinstance(x, CompiledModel) else compile(x) for x in (old, new))
    found = compare_on(old, new, (X, X), y, k, groups)
    for name, model in (("old", old), ("new", new)):
        if isinstance(cells := model._inputs.read(X), Cells) and model._inputs.clean:
            keys = table_keys(model._inputs, cells.values, as_truths(y, "y", sets=True))
            if (overlap := model._overlap(keys.rows)) and overlap.flatters:
                warnings.warn(f"these figures flatter the {name} model: {overlap}", stacklevel=2)
    return found


def compare_on(
    old: CompiledModel, new: CompiledModel, inputs: Sequence[Any], y: Any, k: int, groups: Any
) -> ModelComparison:
    """`compare_models`, where each model has its own form of the rows."""
    truths = as_truths(y, "y", sets=True)
    pairs = as_pairs(truths, "y")
    if not truths:
        raise ValueError("y is empty, so there is nothing to compare")
    both = Both(old.decoder, new.decoder)
    placed: list[set[Any]] = [set() for _ in truths]
    for row, label in zip(pairs.rows.tolist(), plain_labels(pairs.labels), strict=True):
        placed[row].add(both.key(label))
    evaluator = Evaluator(list(map(frozenset, placed)), both.decoder, name="y")
    graph, of_new = evaluator.graph, np.arange(len(new.decoder._graph))

    losses, scores = [], []
    for model, X, places in zip((old, new), inputs, (both.of_old, of_new), strict=True):
        top, decisions = model.predict_topk(X, as_count(k, "k")), model.decide(X)
        columns = np.searchsorted(both.decoder._class_nodes, places[model.decoder._class_nodes])
        losses.append(evaluator.score(columns[top.indices], name="X").losses)
        # A broad code is right if the model's own taxonomy has a true class under it.
        nodes, own = places[decisions._nodes], model.decoder._graph
        own_nodes = {place: node for node, place in enumerate(places.tolist())}
        for row in np.flatnonzero(nodes).tolist():
            for true in graph.find_all(list(placed[row])).tolist():
                node = own_nodes.get(true, 0)
                while node and node != decisions._nodes[row]:
                    node = own.parents[node]
                nodes[row] = true if node else nodes[row]
        rates = decision_rates(evaluator, decisions.status, nodes)
        scores.append(ModelScore(float(losses[-1].mean()), *coded_share(rates)))

    keys, rise = group_keys(groups, truths), losses[1] - losses[0]
    under: dict[Path, list[int]] = {}
    for row, node in enumerate(evaluator.nodes.tolist()):
        for depth in range(1, min(graph.depths[node], 2) + 1):
            under.setdefault(graph.path(node)[:depth], []).append(row)
    worse = [
        Branch(JOINER.join(map(str, path)), len(rows), *(float(x[rows].mean()) for x in losses))
        for path, rows in sorted(under.items(), key=lambda item: -rise[item[1]].sum())
        if rise[rows].sum()
        > 2 * np.linalg.norm(np.bincount(np.unique(keys[rows], return_inverse=True)[1], rise[rows]))
    ]
    return ModelComparison(
        scores[0], scores[1], Estimate(*map(float, bootstrap(rise, keys))), worse[:_LISTED]
    )
