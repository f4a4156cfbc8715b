"""Automatic coding, unknown rows and the audit, with the default model."""

import numpy as np
import pytest

import hitopk
from benches.data import labelled_texts
from benches.harness import sized
from benches.serving import compiled
from hitopk.report import audit_labels

SETS = sized(["job-titles", "vacancies", "naics", "products"], ["products"])
PRECISION = 0.95


def fitted(folder, name):
    train, y, _, _ = labelled_texts(name)
    return compiled(folder / name, lambda: hitopk.TextClassifier().fit(train, y))


@pytest.mark.filterwarnings("ignore:no row will be automatic")
@pytest.mark.parametrize("name", SETS)
def bench_automatic(report, name):
    train, y_train, test, y = labelled_texts(name)
    cells = {}
    for title, depth in {"classes": None, "min_depth=1": 1}.items():
        model = hitopk.TextClassifier(precision=PRECISION, min_depth=depth).fit(train, y_train)
        decisions = model.decide(test)
        auto = decisions.status == "auto"
        pairs = zip(y[auto], decisions.labels[auto], strict=True)
        right = [f"{truth} >".startswith(f"{node} >") for truth, node in pairs]
        cells[title] = f"{auto.mean():.0%}, {np.mean(right):.1%} right" if right else "not proved"
    report({f"automatic at {PRECISION}": name} | cells)


def gibberish(rng, count):
    """One to four words of three to nine random letters."""
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = iter(["".join(rng.choice(letters, rng.integers(3, 10))) for _ in range(4 * count)])
    return [" ".join(next(words) for _ in range(rng.integers(1, 5))) for _ in range(count)]


@pytest.mark.parametrize("name", SETS)
def bench_unknown(report, folder, name):
    other = "job-titles" if name == "products" else "products"
    texts = {
        "its test rows": labelled_texts(name).test,
        "gibberish": gibberish(np.random.default_rng(0), 500),
        "another set's": labelled_texts(other).test,
    }
    shares = {x: np.mean(fitted(folder, name).decide(texts[x]).status == "unknown") for x in texts}
    report({"unknown": name} | {title: f"{share:.1%}" for title, share in shares.items()})


def bench_audit(report):
    """Wrong labels are those of other rows, drawn at random."""
    train, y, _, _ = labelled_texts("naics")
    rng, count = np.random.default_rng(0), sized(300, 3)
    half = rng.permutation(len(train))[: len(train) // 2]
    texts, y = train[half], y[half]
    y[:count] = [rng.choice(y[y != label]) for label in y[:count]]
    found = (audit_labels(texts, y).rows[:count] < count).sum()
    report(f"Of {count} wrong labels among {len(y):,} rows, {found} are in the first {count}.")
