"""An evaluation's figures, as plain values. The words, the plots and the JSON all read these."""

from collections import Counter
from typing import Any

import numpy as np

from hitopk._taxonomy.graph import Path
from hitopk._taxonomy.taxonomy import require_tree
from hitopk.report._evaluation import RATIOS, TITLES, Estimate, Evaluation, bootstrap

Record = dict[str, Any]
_LISTED = 10


def figures(evaluation: Evaluation) -> Record:
    """Return everything, for `json.dumps`. What needs a tree is None on a DAG."""
    return {
        "rows": len(evaluation._no_features),
        "k": evaluation.k,
        "classes": len(evaluation._decoder.classes),
        "costs": evaluation._decoder.costs,
        "min_reward": evaluation._min_reward,
        "no_features": int(evaluation._no_features.sum()),
        "decisions": [rate._asdict() for rate in evaluation.decision_rates],
        "methods": methods(evaluation),
        "saving": saving(evaluation),
        "expected_loss": expected_loss(evaluation),
        "unreachable": unreachable(evaluation),
        "confused": confused(evaluation),
        "precision_coverage": evaluation._coverage and evaluation._coverage.points(),
        "loss_by_k": _curves("k", range(1, evaluation._by_k.mean.shape[1] + 1), evaluation._by_k),
        "cost_sweep": _curves("ratio", RATIOS, evaluation._by_ratio),
        "loss_by_expected": loss_by_expected(evaluation),
        "costliest_branches": evaluation._coverage and costliest_branches(evaluation),
        "skipped": [] if evaluation._coverage else ["precision_coverage", "costliest_branches"],
    }


def methods(evaluation: Evaluation) -> dict[str, Record]:
    """Return each method's loss, and the shares of rows that its picks hit and miss."""
    found = {}
    for place, (method, picks) in enumerate(evaluation._scored.picks.items()):
        rates = evaluation._scored.outcomes[method].match_rates.tolist()
        found[method] = {
            "top_1_hits": evaluation._evaluator.score(picks[:, :1]).match_rates[-1].item(),
            "top_k_hits": rates[-1],
            "complete_misses": rates[0],
            "match_rates": rates,
            "loss": _interval(evaluation._means, place),
            "mean_picks": (picks >= 0).sum(axis=1).mean().item(),
        }
    return found


def saving(evaluation: Evaluation) -> Record:
    """Return the plain top-K's loss less K-H's, paired by row."""
    return _interval(evaluation._means, len(TITLES))


def expected_loss(evaluation: Evaluation) -> float | None:
    """Return the mean loss that the model expected for K-H. A row of zeros expects nothing."""
    expected = evaluation._expected
    known = expected[~np.isnan(expected)]
    return round(known.mean().item(), 12) if len(known) else None  # Rounding leaves 1e-17 for 0.


def unreachable(evaluation: Evaluation) -> Record:
    """Count the rows whose true class is not one of the model's, and list the commonest."""
    rows = np.flatnonzero(~evaluation._reachable).tolist()
    counts = Counter(map(evaluation._true_path, rows))
    return {
        "rows": len(rows),
        "share": len(rows) / len(evaluation._reachable),
        "commonest": [{"path": path, "rows": n} for path, n in counts.most_common(_LISTED)],
    }


def confused(evaluation: Evaluation) -> list[Record]:
    """Return the commonest pairs of a true class and a wrong first pick of K-H's.

    Rows are left out if the model cannot reach their class, or knows no feature in them.
    """
    truths, graph = evaluation._evaluator.nodes, evaluation._evaluator.graph
    firsts = evaluation._evaluator.picked_nodes(evaluation._scored.picks["kh"][:, 0])
    counted = evaluation._reachable & ~evaluation._no_features
    wrong = counted & (firsts >= 0) & (firsts != truths)
    if evaluation._evaluator._several:
        wrong &= ~evaluation._evaluator.is_right(np.maximum(firsts, 0))
    pairs, counts = np.unique([truths[wrong], firsts[wrong]], axis=1, return_counts=True)
    sizes = Counter(truths[counted].tolist())
    worst = np.argsort(-counts, kind="stable")[:_LISTED]

    def named(node: int) -> Record:
        return {"label": graph.key(node), "path": graph.path(node)}

    return [
        {"true": named(true), "picked": named(picked), "rows": rows, "of": sizes[true]}
        for (true, picked), rows in zip(
            pairs.T[worst].tolist(), counts[worst].tolist(), strict=True
        )
    ]


def loss_by_expected(evaluation: Evaluation) -> list[Record]:
    """Return K-H's actual loss in up to ten groups of rows, by their expected loss."""
    promised = evaluation._expected
    known = ~np.isnan(promised)
    promised, actual = promised[known], evaluation.losses["kh"][known]
    groups = evaluation._groups[known]
    if not known.any():
        return []
    # Equal rows stay in one group. Split by their order, a table sorted by class would mislead.
    parts = np.array_split(np.sort(promised), np.clip(len(promised) // 20, 1, 10))
    places = np.searchsorted([part[-1] for part in parts], promised)
    return [
        {
            "expected": promised[rows].mean().item(),
            "actual": _interval(bootstrap(actual[rows], groups[rows]), ()),
        }
        for rows in (places == place for place in np.unique(places))
    ]


def costliest_branches(evaluation: Evaluation) -> list[Record]:
    """Return the top branches whose rows add most to K-H's mean loss, with their parts of it."""
    require_tree(evaluation._decoder.taxonomy, "plot_costliest_branches")
    evaluator = evaluation._evaluator
    graph, node, depth = evaluator.graph, 0, 1
    # Levels with a single node tell no rows apart, so the branches begin below them.
    while len(below := graph.children[node]) == 1 and graph.children[below[0]]:
        node, depth = below[0], depth + 1
    tops = list(range(len(graph)))
    for node in graph.top_down:
        if graph.depths[node] > depth:
            tops[node] = tops[graph.parents[node]]
    truths, new = np.array(tops)[evaluator.nodes], dict[Path, int]()
    for row, path in evaluator.unseen.items():
        if (known := graph.depths[truths[row]]) < depth:
            truths[row] = new.setdefault(path[: known + 1], len(graph) + len(new))
    titles = [*graph.names, *(path[-1] for path in new)]
    branches, places, sizes = np.unique(truths, return_inverse=True, return_counts=True)
    parts = {m: np.bincount(places, loss) / len(places) for m, loss in evaluation.losses.items()}
    return [
        {"name": titles[branches[i]], "rows": sizes[i].item()}
        | {method: part[i].item() for method, part in parts.items()}
        for i in np.argsort(-parts["kh"], kind="stable")[:_LISTED]
    ]


def _interval(estimate: Estimate, place: Any) -> Record:
    return {name: values[place].item() for name, values in estimate._asdict().items()}


def _curves(name: str, steps: Any, estimate: Estimate) -> list[Record]:
    return [
        {name: step} | {method: _interval(estimate, (i, j)) for i, method in enumerate(TITLES)}
        for j, step in enumerate(steps)
    ]
