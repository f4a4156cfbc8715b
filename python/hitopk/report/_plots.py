"""Plots of an evaluation. Each draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np

from hitopk._taxonomy.taxonomy import require_tree
from hitopk.report._evaluation import RATIOS, TITLES, Estimate, Evaluation
from hitopk.report._figures import costliest_branches, loss_by_expected
from hitopk.report._style import COLOURS, MARKERS, axes, matplotlib, shorten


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
    ax, estimate = axes(ax), evaluation._by_k
    _curves(ax, np.arange(1, estimate.mean.shape[1] + 1), estimate)
    ax.axvline(evaluation.k, color="0.75", linestyle=":", zorder=0)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(xlabel="Number of picks, K", ylabel="Mean loss")
    return ax


def plot_cost_sweep(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot each method's loss under other costs, with K-H's change from the plain top-K.

    The cost at depth d is r ** (d - 1). At r = 1 every miss costs the same, and K-H is the
    plain top-K.

    Parameters
    ----------
    evaluation : Evaluation
        The scored rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    ax, estimate = axes(ax), evaluation._by_ratio
    _curves(ax, RATIOS, estimate)
    for ratio, (kh, _, plain) in zip(RATIOS, estimate.mean.T, strict=True):
        if plain and kh != plain:
            # Above the axes, since a low curve leaves no room under it.
            place = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "bottom"}
            ax.text(ratio, 1, f"{kh / plain - 1:+.0%}", color=COLOURS["kh"], **place)
    ax.set(xticks=RATIOS, xlim=(1.05, 0.15), ylabel=f"Mean loss at K = {evaluation.k}")
    ax.set_xlabel("Cost of a miss, as a share of one a level higher")
    return ax


def plot_matches_by_depth(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot the share of rows whose nearest pick matches to each depth and no further.

    Parameters
    ----------
    evaluation : Evaluation
        The scored rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    ax = axes(ax)
    depth = evaluation._evaluator.depth
    for place, method in enumerate(TITLES):
        ax.bar(
            np.arange(depth + 1) + 0.27 * (place - 1),
            evaluation._scored.outcomes[method].match_rates,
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

    Parameters
    ----------
    evaluation : Evaluation
        The scored rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    ax, groups = axes(ax), loss_by_expected(evaluation)
    if not groups:
        return ax
    expected = [group["expected"] for group in groups]
    mean, low, high = ([group["actual"][end] for group in groups] for end in Estimate._fields)
    ax.axline((0, 0), slope=1, color="0.75", linestyle="--", label="As expected")
    ax.vlines(expected, low, high, color=COLOURS["kh"])
    ax.plot(expected, mean, "o", markersize=5, color=COLOURS["kh"], label="K-H")
    end = 1.05 * max(*expected, *high) or 1
    ax.set(xlim=(0, end), ylim=(0, end), xlabel="Expected loss", ylabel="Actual loss")
    ax.legend(frameon=False)
    return ax


def plot_costliest_branches(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot the ten top branches whose rows add most to K-H's mean loss.

    It needs a tree.

    Parameters
    ----------
    evaluation : Evaluation
        The scored rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    worst = costliest_branches(evaluation)
    ax = axes(ax)
    for offset, method in [(-0.19, "kh"), (0.19, "k_only")]:
        rows, parts = np.arange(len(worst)) + offset, [branch[method] for branch in worst]
        ax.barh(rows, parts, height=0.38, color=COLOURS[method], label=TITLES[method])
    names = [f"{shorten(branch['name'], 44)} ({branch['rows']:,})" for branch in worst]
    ax.set_yticks(range(len(worst)), names, parse_math=False)
    ax.invert_yaxis()
    ax.set_xlabel("Part of the mean loss")
    ax.legend(frameon=False)
    return ax


def plot_precision_coverage(evaluation: Evaluation, *, ax: Any = None) -> Any:
    """Plot the precision of `Decoder.deepest` against its coverage, as the confidence varies.

    It needs a tree.

    Parameters
    ----------
    evaluation : Evaluation
        The scored rows.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    """
    require_tree(evaluation._decoder.taxonomy, "plot_precision_coverage")
    assert evaluation._coverage is not None
    ax, points = axes(ax), [point for point in evaluation._coverage.points() if point["answered"]]
    coverage, precision = ([point[key] for point in points] for key in ("coverage", "precision"))
    ax.plot(coverage, precision, "o-", markersize=4, color=COLOURS["kh"], clip_on=False)
    last = -1.0
    for point, x, y in reversed([*zip(points, coverage, precision, strict=True)]):
        if x - last > 0.09:  # Nearer figures would overlap.
            place = {"xytext": (2, 5), "textcoords": "offset points", "color": "0.35"}
            ax.annotate(f"{point['confidence']:g}", (x, y), fontsize=8.5, **place)
            last = x
    ax.set(xlim=(0, 1), ylim=(max(0, min(precision, default=0) - 0.05), 1))
    ax.set(xlabel="Coverage, with the confidence by each point", ylabel="Precision")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(matplotlib("ticker").PercentFormatter(1, decimals=0))
    return ax


def _curves(ax: Any, x: Any, estimate: Estimate) -> None:
    for method, mean, low, high in zip(TITLES, *estimate, strict=True):
        style = {"color": COLOURS[method], "zorder": 3 if method == "kh" else 2}
        ax.plot(x, mean, marker=MARKERS[method], markersize=4, label=TITLES[method], **style)
        ax.fill_between(x, low, high, alpha=0.18, linewidth=0, **style)
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
