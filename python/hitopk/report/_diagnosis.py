"""What is right and wrong with the model, in words, for the terminal and for the page."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hitopk._taxonomy.graph import JOINER, Path
from hitopk.metrics._decisions import DecisionRate, coded_share
from hitopk.report import _figures
from hitopk.report._evaluation import Evaluation

_TABULATED = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


class Headline(NamedTuple):
    """A figure, what it is, and a remark."""

    value: str
    title: str
    remark: str


class Listing(NamedTuple):
    """A table whose first `names` columns hold names, and the rest numbers."""

    title: str
    caption: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    names: int


class Diagnosis(NamedTuple):
    """The headlines and the tables. A table with no rows has only its caption to show."""

    headlines: list[Headline]
    decisions: Listing
    confused: Listing
    unreachable: Listing
    coverage: Listing


def diagnose(evaluation: Evaluation) -> Diagnosis:
    """Say how often the model is right, what it gets wrong, and when it can be trusted."""
    k = evaluation.k
    methods, lost = _figures.methods(evaluation), _figures.unreachable(evaluation)
    kh, plain, rows = methods["kh"], methods["k_only"], len(evaluation._reachable)
    hits = {k: ("top_k_hits", f"the true class is among the {k} picks")}
    hits[1] = ("top_1_hits", "the first pick is the true class")
    headlines = _coded(evaluation.decision_rates) + [
        Headline(f"{kh[key]:.1%}", f"Top-{n} hits", f"{what} (plain top-{n}: {plain[key]:.1%})")
        for n, (key, what) in sorted(hits.items())
    ]
    remark = f"the model lacks the true class of {lost['rows']:,} of {rows:,} rows"
    headlines.append(Headline(f"{lost['share']:.1%}", "Out of reach", remark))
    if blind := evaluation._no_features.sum():
        remark = f"the model knows nothing in {blind:,} of {rows:,} rows"
        headlines.append(Headline(f"{blind / rows:.1%}", "Blind guesses", remark))

    missing = [(JOINER.join(map(str, x["path"])), f"{x['rows']:,}") for x in lost["commonest"]]
    caption = "The model has no such class, so no pick can be right. Train it on rows of these."
    unreachable = Listing("Classes out of reach", caption, ("True class", "Rows"), missing, 1)
    return Diagnosis(
        headlines,
        list_decisions(evaluation.decision_rates),
        _confused(evaluation),
        unreachable,
        _coverage(evaluation),
    )


def _coded(rates: list[DecisionRate]) -> list[Headline]:
    share, precision = coded_share(rates)
    if precision is None:
        return []
    return [
        Headline(f"{share:.1%}", "Automatic", "of the rows get a code from the index or the model"),
        Headline(f"{precision:.1%}", "Precision", "of those codes are right"),
    ]


def list_decisions(rates: list[DecisionRate]) -> Listing:
    """Tabulate the share of rows, and their precision, for each status and depth."""
    rows = [
        (
            status,
            f"{depth or '-'}",
            f"{count:,}",
            f"{share:.1%}",
            "-" if right is None else f"{right:.1%}",
        )
        for status, depth, count, share, right in rates
    ]
    caption = "A code is right if it is the true class or one of its ancestors."
    if not any(rate.status == "auto" for rate in rates):
        caption = "No row is automatic. To code rows automatically, fit with a precision."
    return Listing("Decisions", caption, ("Status", "Depth", "Rows", "Share", "Precision"), rows, 0)


def with_code(name: str, label: Any) -> str:
    """Put a class's code beside its name, unless its label is that name or ends in it."""
    return (
        name
        if label is None or str(label).rstrip().endswith(name.rpartition(JOINER)[2])
        else f"{name} [{label}]"
    )


def _confused(evaluation: Evaluation) -> Listing:
    decoder = evaluation._decoder
    paths = list(map(decoder._graph.path, decoder._class_nodes.tolist()))
    rows = [
        (
            *(
                with_code(_shortest_name(pair[side]["path"], paths), pair[side]["label"])
                for side in ("true", "picked")
            ),
            f"{pair['rows']:,} of {pair['of']:,}",
        )
        for pair in _figures.confused(evaluation)
    ]
    caption = "How many of a class's rows got this wrong first pick." if rows else "There are none."
    return Listing("Most confused pairs", caption, ("True class", "First pick", "Rows"), rows, 2)


def _shortest_name(path: Path, paths: list[Path]) -> str:
    """Name a class by the end of its path that no other shares: many may be called "Other"."""
    length = 1
    while length < len(path) and sum(other[-length:] == path[-length:] for other in paths) > 1:
        length += 1
    return JOINER.join(map(str, path[-length:]))


def _coverage(evaluation: Evaluation) -> Listing:
    coverage = evaluation._coverage
    rows = [
        (
            f"{point['confidence']:g}",
            f"{point['coverage']:.1%}",
            f"{point['precision']:.1%}" if point["answered"] else "-",
            f"{point['mean_depth']:.2f}" if point["answered"] else "-",
        )
        for point in (coverage.points() if coverage else ())
        if point["confidence"] in _TABULATED
    ]
    caption = (
        "A row is answered with the deepest node that reaches the confidence, if there is one. "
        "Coverage is the share of rows answered, and precision the share of those whose true "
        "class is at or under their node."
        if coverage
        else "Skipped: it needs a tree, and this taxonomy is a DAG."
    )
    header = ("Confidence", "Coverage", "Precision", "Mean depth")
    return Listing("Precision against coverage", caption, header, rows, 0)
