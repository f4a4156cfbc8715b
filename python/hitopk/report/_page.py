"""The report: one HTML file that needs nothing else."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np

from hitopk import __version__
from hitopk._taxonomy.graph import JOINER, Path
from hitopk._utils.checks import import_extra
from hitopk._utils.files import atomic_write
from hitopk.report import _plots
from hitopk.report._diagnosis import diagnose, with_code
from hitopk.report._evaluation import Evaluation
from hitopk.report._style import matplotlib, shorten
from hitopk.report._summary import summarize

_EXAMPLES = 6


def write_report(
    evaluation: Evaluation,
    path: str | os.PathLike[str],
    *,
    title: str = "How good is the model?",
    caution: str | None = None,
) -> None:
    """Write an evaluation as one self-contained HTML page, with no script in it.

    Parameters
    ----------
    evaluation : Evaluation
    path : str or path-like
        A file that is already there is replaced only once the new one is whole.
    title : str, default="How good is the model?"
    caution : str, optional
        What the reader must know before the figures.
    """
    decoder = evaluation._decoder
    tree = decoder.taxonomy.is_tree
    template = files("hitopk.report").joinpath("page.html").read_text("utf-8")
    engine = template_engine().Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = engine.from_string(template).render(
        title=title,
        caution=caution,
        version=__version__,
        rows=len(evaluation.losses["kh"]),
        k=evaluation.k,
        classes=len(decoder.classes),
        costs=[f"{cost:.3g}" for cost in decoder.costs or ()],
        diagnosis=diagnose(evaluation),
        coverage=tree and _picture(_plots.plot_precision_coverage, evaluation),
        summary=summarize(evaluation),
        by_k=_picture(_plots.plot_loss_by_k, evaluation),
        sweep=_picture(_plots.plot_cost_sweep, evaluation),
        depths=_picture(_plots.plot_matches_by_depth, evaluation),
        expected=_picture(_plots.plot_expected_loss, evaluation),
        branches=tree and _picture(_plots.plot_costliest_branches, evaluation, width=10.6),
        **_differences(evaluation),
    )
    with atomic_write(path) as file:
        file.write(page.encode("utf-8", "replace"))


def template_engine() -> Any:
    """Import what a report needs, so that a command can fail before its long work."""
    matplotlib()
    return import_extra("jinja2", package="jinja2", extra="plot", purpose="The report")


def _picture(plot: Callable[..., Any], evaluation: Evaluation, width: float = 5.2) -> str:
    """Return a plot as an SVG data URL. As an image, it can run nothing."""
    svg = io.BytesIO()
    style = {"svg.fonttype": "none", "svg.hashsalt": "hitopk", "font.size": 9.5}
    with matplotlib().rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # The browser has fonts.
        figure = matplotlib("figure").Figure((width, 3.4), layout="constrained")
        plot(evaluation, ax=figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _differences(evaluation: Evaluation) -> dict[str, Any]:
    """Count the rows on which K-H's picks are not the plain top-K, and sample each outcome."""
    evaluator, path = evaluation._evaluator, evaluation._evaluator.graph.path
    kh, plain = (
        evaluator.picked_nodes(evaluation._scored.picks[method]) for method in ("kh", "k_only")
    )
    differ = (np.sort(kh) != np.sort(plain)).any(axis=1)
    saving = evaluation.losses["k_only"] - evaluation.losses["kh"]
    rng = np.random.default_rng(0)

    def named(path: Path, node: int = 0) -> dict[str, str]:
        *above, name = names = list(map(str, path))
        name = with_code(name, evaluator.graph.labels[node] if node else None)
        return {"name": name, "branch": above[0] if above else "", "path": JOINER.join(names)}

    def example(row: int) -> dict[str, Any]:
        return {
            "text": shorten(evaluation._texts[row], 300) if evaluation._texts else f"Row {row + 1}",
            "truth": named(
                evaluation._true_path(row), 0 if row in evaluator.unseen else evaluator.nodes[row]
            ),
            "kh": [named(path(node), node) for node in kh[row] if node not in plain[row]],
            "plain": [named(path(node), node) for node in plain[row] if node not in kh[row]],
            "losses": [f"{evaluation.losses[method][row]:.3g}" for method in ("kh", "k_only")],
        }

    groups = []
    for title, chosen in [
        ("K-H did better", saving > 0),
        ("The plain top-K did better", saving < 0),
        ("The loss was the same", differ & (saving == 0)),
    ]:
        rows = np.flatnonzero(chosen)
        sample = rng.permutation(rows)[: _EXAMPLES if saving[rows].any() else _EXAMPLES // 2]
        examples = list(map(example, sample))
        mean = f"{abs(saving[rows].mean()):.3g}" if saving[rows].any() else None
        groups.append({"title": title, "count": len(rows), "by": mean, "examples": examples})
    return {"differing": int(differ.sum()), "groups": groups}
