"""Plots of an evaluation. Each draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np

from hitopk._graph import Path
from hitopk.report._evaluation import RATIOS, TITLES, Estimate, Evaluation, bootstrap, results_of
from hitopk.report._style import COLOURS, MARKERS, axes, matplotlib, shorten

_BRANCHES = 10


def plot_loss_by_k(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot each method's loss against K, with 95% bootstrap intervals.

    Parameters
    ----------
    evaluation : Evaluation
    ax : matplotlib Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib Axes
    """
    ax, estimate = axes(ax), results_of(evaluation).by_k
    _curves(ax, np.arange(1, estimate.mean.shape[1] + 1), estimate)
    ax.axvline(evaluation.k, color="0.75", linestyle=":", zorder=0)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="Number of picks, K", ylabel="Mean loss")
    return ax


def plot_cost_sweep(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot each method's loss under other costs, with K-H's change from the plain top-K.

    The cost at depth d is r ** (d - 1). At r = 1 every miss costs the same, and
    K-H is the plain top-K. Arguments are as in `plot_loss_by_k`.
    """
    ax, estimate = axes(ax), bootstrap(results_of(evaluation).sweep)
    _curves(ax, RATIOS, estimate)
    for ratio, (own, _, plain) in zip(RATIOS, estimate.mean.T, strict=True):
        if plain and own != plain:
            # Above the axes, since a low curve leaves no room under it.
            place = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "bottom"}
            ax.text(ratio, 1, f"{own / plain - 1:+.0%}", color=COLOURS["kh"], **place)
    ax.set(xticks=RATIOS, xlim=(1.05, 0.15), ylabel=f"Mean loss at K = {evaluation.k}")
    ax.set_xlabel("Cost of a miss, as a share of one a level higher")
    return ax


def plot_matches_by_depth(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot the share of rows whose nearest pick matches to each depth and no further.

    Arguments are as in `plot_loss_by_k`.
    """
    ax, results = axes(ax), results_of(evaluation)
    depth = results.evaluator.depth
    for place, method in enumerate(TITLES):
        ax.bar(
            np.arange(depth + 1) + 0.27 * (place - 1),
            results.outcomes[method].match_rates,
            width=0.27,
            color=COLOURS[method],
            label=TITLES[method],
        )
    ax.set_xticks(range(depth + 1), ["none", *map(str, range(1, depth)), "exact"])
    ax.yaxis.set_major_formatter(matplotlib("ticker").PercentFormatter(1, decimals=0))
    ax.set(xlabel="Levels of the true path that the nearest pick matches", ylabel="Rows")
    ax.legend(frameon=False)
    return ax


def plot_expected_loss(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot K-H's actual loss against its expected loss, in up to ten groups of rows.

    Points above the diagonal mean that the model is too sure of itself.
    Arguments are as in `plot_loss_by_k`.
    """
    ax, promised = axes(ax), results_of(evaluation).expected
    known = ~np.isnan(promised)  # A row of zeros expects nothing.
    promised, actual = promised[known], evaluation.losses["kh"][known]
    if not known.any():
        return ax
    # Equal rows stay in one group. Split by their order, a table sorted by class would mislead.
    parts = np.array_split(np.sort(promised), np.clip(len(promised) // 20, 1, 10))
    places = np.searchsorted([part[-1] for part in parts], promised)
    groups = [places == place for place in np.unique(places)]
    expected = [promised[rows].mean() for rows in groups]
    mean, low, high = np.array([bootstrap(actual[rows]) for rows in groups]).T
    ax.axline((0, 0), slope=1, color="0.75", linestyle="--", label="As expected")
    ax.vlines(expected, low, high, color=COLOURS["kh"])
    ax.plot(expected, mean, "o", markersize=5, color=COLOURS["kh"], label="K-H")
    end = 1.05 * max(*expected, *high) or 1
    ax.set(xlim=(0, end), ylim=(0, end), xlabel="Expected loss", ylabel="Actual loss")
    ax.legend(frameon=False)
    return ax


def plot_costliest_branches(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot the ten top branches whose rows add most to K-H's mean loss.

    Arguments are as in `plot_loss_by_k`.
    """
    ax, evaluator = axes(ax), results_of(evaluation).evaluator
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
    branches, places = np.unique(truths, return_inverse=True)
    shares = {m: np.bincount(places, evaluation.losses[m]) / len(places) for m in ("kh", "k_only")}
    worst = np.argsort(-shares["kh"], kind="stable")[:_BRANCHES]

    for offset, (method, share) in zip((-0.19, 0.19), shares.items(), strict=True):
        rows = np.arange(len(worst)) + offset
        ax.barh(rows, share[worst], height=0.38, color=COLOURS[method], label=TITLES[method])
    sizes = np.bincount(places)
    names = [f"{shorten(titles[branches[i]], 44)} ({sizes[i]:,})" for i in worst]
    ax.set_yticks(range(len(worst)), names, parse_math=False)
    ax.invert_yaxis()
    ax.set_xlabel("Part of the mean loss")
    ax.legend(frameon=False)
    return ax


def _curves(ax: Any, x: Any, estimate: Estimate) -> None:
    for method, mean, low, high in zip(TITLES, *estimate, strict=True):
        style = {"color": COLOURS[method], "zorder": 3 if method == "kh" else 2}
        ax.plot(x, mean, marker=MARKERS[method], markersize=4, label=TITLES[method], **style)
        ax.fill_between(x, low, high, alpha=0.18, linewidth=0, **style)
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
