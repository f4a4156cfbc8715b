"""Is a new model better than the old one, on the same rows?"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.graph import JOINER, Path
from hitopk._taxonomy.numbering import split_path
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.checks import as_count
from hitopk.metrics._classes import plain_labels
from hitopk.metrics._decisions import coded_share, decision_rates
from hitopk.metrics._evaluator import Evaluator
from hitopk.metrics._truths import as_pairs, as_truths
from hitopk.report._evaluation import Estimate, bootstrap, group_keys
from hitopk.serving._model import CompiledModel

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
    old: CompiledModel, new: CompiledModel, X: Any, y: Any, k: int = 5, *, groups: Any = None
) -> ModelComparison:
    """Score two models' picks and decisions on rows that neither was trained on.

    Both are scored under the new model's loss. Where their taxonomies differ, that is on the
    paths of both, and an id has its place in the new one.

    Parameters
    ----------
    old, new : CompiledModel
        From `hitopk.load` or `hitopk.compile`.
    X : n rows, with the inputs of both models
    y : sequence of length n
        The true labels. A row with several has a `set` of them.
    k : int, default=5
        The number of picks.
    groups : sequence of length n, optional
        Equal for rows that are copies of each other. Intervals resample these.
    """
    return compare_on(old, new, (X, X), y, k, groups)


def compare_on(
    old: CompiledModel, new: CompiledModel, inputs: Sequence[Any], y: Any, k: int, groups: Any
) -> ModelComparison:
    """`compare_models`, where each model has its own form of the rows."""
    truths = as_truths(y, "y", sets=True)
    pairs = as_pairs(truths, "y")
    if not truths:
        raise ValueError("y is empty, so there is nothing to compare")
    decoder, place = _shared_loss(old, new, plain_labels(pairs.labels))
    placed: list[set[Any]] = [set() for _ in truths]
    for row, label in zip(pairs.rows.tolist(), plain_labels(pairs.labels), strict=True):
        placed[row].add(place(label))
    evaluator, graph = Evaluator(list(map(frozenset, placed)), decoder, name="y"), decoder._graph
    columns = {node: column for column, node in enumerate(decoder._class_nodes.tolist())}

    def node_of(label: Any) -> int:
        return 0 if label is None else graph.node(place(label), "a label")

    losses, scores = [], []
    for model, X in zip((old, new), inputs, strict=True):
        top, decisions = model.predict_topk(X, as_count(k, "k")), model.decide(X)
        own = np.array([columns[node_of(label)] for label in model.classes])
        losses.append(evaluator.score(own[top.indices], name="X").losses)
        nodes = np.array([node_of(label) for label in decisions.labels], np.int64)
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


def _shared_loss(old: CompiledModel, new: CompiledModel, truths: list[Any]) -> tuple[Decoder, Any]:
    """Return a decoder that has both models' classes, and what gives a label its key there."""
    taxonomy, (costs, weights) = new.taxonomy, new.decoder._weighting
    if all(label in taxonomy for label in old.classes):
        graph = taxonomy._graph
        nodes = sorted(set(graph.nodes([*new.classes, *old.classes], "classes").tolist()))
        by_node = dict(zip(new.decoder.nodes, weights[1:], strict=True)) if weights else None
        decoder = Decoder(
            taxonomy, classes=list(map(graph.key, nodes)), costs=costs, weights=by_node
        )
        return decoder, lambda label: label

    def path(label: Any) -> Path:
        for known in (taxonomy, old.taxonomy):
            if label in known:
                return known.path(label)
        if not taxonomy._graph.labels_are_paths:
            taxonomy._graph.refuse(label, "a label of y")
        return split_path(label, taxonomy._graph.sep or "", "a label of y")

    paths = list(dict.fromkeys(map(path, [*new.classes, *old.classes, *truths])))
    both = Taxonomy.from_paths(dict(enumerate(paths)))
    costs = costs if costs and len(costs) >= both.depth else None
    return Decoder(both, classes=range(len(paths)), costs=costs), path
