"""`hitopk demo`: the paper's example by hand, then suggestions for real diagnoses."""

import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from hitopk import Decoder, Taxonomy, reference
from hitopk._utils.folds import hold_out, text_keys
from hitopk.cli._command import Option
from hitopk.cli._comparison import print_comparison
from hitopk.cli._demo_data import icd_phrases, write_files
from hitopk.report._evaluation import Evaluation

K = 5
TABLE_1 = {
    "Research Scientist > Computer Science": 0.25,
    "Research Scientist > Electrical Engineering": 0.15,
    "Research Scientist > Math Science": 0.25,
    "Project Manager > Analytics Service": 0.30,
    "Project Manager > Server Service": 0.05,
}


def demo(
    data: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write the tutorial's files there, and do nothing else."),
    ] = None,
) -> None:
    """Train on a real taxonomy and show what K-H does."""
    if data is not None:
        return write_files(data)
    console = Console(highlight=False, markup=False)
    _work_table_1(console)
    _suggest_diagnoses(console)


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for place, header in enumerate(headers):
        table.add_column(header, justify="right" if place else "left")
    return table


def _work_table_1(console: Console) -> None:
    classes, proba = list(TABLE_1), np.array(list(TABLE_1.values()))
    role_cost, specialty_cost = 100, 20
    taxonomy = Taxonomy.from_paths(classes)
    decoder = Decoder(taxonomy, classes=classes, costs=[role_cost, specialty_cost])
    mass = dict(zip(decoder.nodes, decoder.node_proba(proba), strict=True))

    console.rule("1. The paper's Table 1")
    console.print(
        f"A wrong job role costs {role_cost}, and a wrong specialty {specialty_cost}. So a pick "
        f"saves {specialty_cost} × its own probability, and the best pick in each role also "
        f"saves {role_cost - specialty_cost} × the role's."
    )
    table = _table("class", "p", "own", "role", "reward")
    for label, p, reward in zip(classes, proba, decoder.rewards(proba), strict=True):
        alone = specialty_cost * p
        role = f"{role_cost - specialty_cost} × {mass[taxonomy.path(label)[0]]:.2f}"
        leads = not np.isclose(reward, alone)
        table.add_row(label, f"{p:.2f}", f"{alone:.0f}", role if leads else "", f"{reward:.0f}")
    console.print(table)
    table = _table("one pick", "expected loss")
    for method, name in [("kh", "K-H"), ("k_only", "the likeliest")]:
        top = decoder.topk(proba, 1, method=method)  # type: ignore[arg-type]
        table.add_row(f"{name}: {top.labels[0]}", f"{top.expected_loss:.0f}")
    console.print(table)


def _suggest_diagnoses(console: Console) -> None:
    console.rule(f"2. {K} ICD-10-CM categories for a diagnosis")
    with console.status("Reading ICD-10-CM"):
        texts, codes, taxonomy = icd_phrases()
        from hitopk.estimators import TextClassifier

    test = hold_out(text_keys(texts, codes), 0.2)
    console.print(
        f"{len(texts):,} phrases in {len(taxonomy.classes):,} categories "
        f"(chapter > block > category), {test.sum():,} of them held out. A wrong chapter costs 1, "
        "a wrong block 2/3, and a wrong category 1/3."
    )
    with console.status("Training"):
        model = TextClassifier(taxonomy, n_jobs=-1).fit(texts[~test], codes[~test])
    proba = model.predict_proba(texts[test]).astype(np.float32)
    _compare(console, model.decoder_, proba, texts[test], codes[test])
    with console.status("Timing the decoders"):
        _race(console, model.decoder_, proba)


def _compare(console: Console, decoder: Decoder, proba: Any, texts: Any, codes: Any) -> None:
    taxonomy, evaluation = decoder.taxonomy, Evaluation(codes, proba, K, decoder=decoder)
    losses, picks = evaluation.losses, evaluation._scored.picks
    better = np.flatnonzero(losses["kh"] < losses["k_only"])
    worse = np.flatnonzero(losses["kh"] > losses["k_only"])
    console.print(
        f"\nK-H does better on {len(better)} phrases and worse on {len(worse)}. Here are two of "
        "the first kind and one of the second:"
    )
    rng = np.random.default_rng(0)
    for row in [*rng.permutation(better)[:2], *rng.permutation(worse)[:1]]:
        console.print(f'\n"{texts[row]}"', style="bold")
        console.print(f"is {taxonomy.name(codes[row])}")
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, expand=True)
        for method, name in [("kh", "K-H"), ("k_only", f"plain top-{K}")]:
            table.add_column(f"{name}: loss {losses[method][row]:.2f}", no_wrap=True, ratio=1)
        for pair in zip(picks["kh"][row], picks["k_only"][row], strict=True):
            table.add_row(*(str(taxonomy.name(decoder.classes[column])) for column in pair))
        console.print(table)
    print_comparison(f"On all {len(codes):,} held-out phrases:", evaluation)


def _race(console: Console, decoder: Decoder, proba: Any) -> None:
    paths = [decoder.taxonomy.path(label) for label in decoder.classes]
    few, costs = proba[:50].tolist(), decoder.costs or ()
    times = {
        "K-H in Rust": _seconds(lambda: decoder.topk(proba, K, threads=1)) / len(proba),
        f"plain top-{K} by np.argpartition": (
            _seconds(lambda: np.argpartition(proba, -K, axis=1)) / len(proba)
        ),
        "K-H in pure Python": (
            _seconds(lambda: [reference.kh(paths, row, K, costs=costs) for row in few]) / len(few)
        ),
    }
    table = _table("decoding, on one thread", "µs a row", "times as long")
    for name, seconds in times.items():
        table.add_row(name, f"{seconds * 1e6:,.1f}", f"{seconds / times['K-H in Rust']:,.0f}")
    console.print(table)


def _seconds(work: Callable[[], object]) -> float:
    """Return the best of three timings."""
    return min(timeit.repeat(work, number=1, repeat=3))
