"""`hitopk demo`: the paper's example by hand, then suggestions for real diagnoses."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from hitopk import Decoder, Taxonomy, reference
from hitopk.cli._icd import icd_phrases
from hitopk.metrics._evaluator import Evaluator

K = 5
METHODS: dict[Any, str] = {"kh": "K-H", "k_only": f"plain top-{K}", "h_only": "H-only"}
TABLE_1 = {
    "Research Scientist > Computer Science": 0.25,
    "Research Scientist > Electrical Engineering": 0.15,
    "Research Scientist > Math Science": 0.25,
    "Project Manager > Analytics Service": 0.30,
    "Project Manager > Server Service": 0.05,
}


def run() -> None:
    """Print the demo."""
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
        own = specialty_cost * p
        role = f"{role_cost - specialty_cost} × {mass[taxonomy.path(label)[0]]:.2f}"
        leads = not np.isclose(reward, own)
        table.add_row(label, f"{p:.2f}", f"{own:.0f}", role if leads else "", f"{reward:.0f}")
    console.print(table)
    table = _table("one pick", "expected loss")
    for method, name in [("kh", "K-H"), ("k_only", "the likeliest")]:
        top = decoder.topk(proba, 1, method=method)  # type: ignore[arg-type]
        table.add_row(f"{name}: {top.labels[0]}", f"{top.expected_loss:.0f}")
    console.print(table)


def _suggest_diagnoses(console: Console) -> None:
    console.rule(f"2. {K} ICD-10-CM categories for a diagnosis")
    with console.status("Reading ICD-10-CM"):
        phrases = icd_phrases()
        from hitopk._training.holdout import hold_out
        from hitopk.estimators import TextClassifier

    texts, codes = np.array(phrases.texts, dtype=object), np.array(phrases.codes)
    test = hold_out([text.lower() for text in texts], 0.2)
    console.print(
        f"{len(texts):,} phrases in {len(phrases.taxonomy.classes):,} categories "
        f"(chapter > block > category), {test.sum():,} of them held out. A wrong chapter costs 1, "
        "a wrong block 2/3, and a wrong category 1/3."
    )
    with console.status("Training"):
        model = TextClassifier(phrases.taxonomy, n_jobs=-1).fit(texts[~test], codes[~test])
    with console.status("Decoding the held-out phrases"):
        proba = model.predict_proba(texts[test]).astype(np.float32)
        _compare(console, model.decoder_, proba, texts[test], codes[test])
        _race(console, model.decoder_, proba)


def _compare(console: Console, decoder: Decoder, proba: Any, texts: Any, codes: Any) -> None:
    taxonomy, evaluator = decoder.taxonomy, Evaluator(codes.tolist(), decoder)
    tops = {method: decoder.topk(proba, K, method=method) for method in METHODS}
    outcomes = {method: evaluator.score(top.indices) for method, top in tops.items()}
    losses = {method: outcome.losses for method, outcome in outcomes.items()}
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
        for method in ("kh", "k_only"):
            title = f"{METHODS[method]}: loss {losses[method][row]:.2f}"
            table.add_column(title, no_wrap=True, ratio=1)
        for pair in zip(tops["kh"].labels[row], tops["k_only"].labels[row], strict=True):
            table.add_row(*(str(taxonomy.name(code)) for code in pair))
        console.print(table)

    table = _table("held-out phrases", "loss", "against plain", "exact hit", "wrong chapter")
    for method, name in METHODS.items():
        loss, rates = losses[method].mean(), outcomes[method].match_rates
        change = loss / losses["k_only"].mean() - 1
        table.add_row(name, f"{loss:.4f}", f"{change:+.1%}", f"{rates[-1]:.1%}", f"{rates[0]:.1%}")
    console.print(table)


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
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
