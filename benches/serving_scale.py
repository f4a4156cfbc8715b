"""A compiled model as it grows and as it ages."""

import copy
from functools import partial

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hitopk
from benches.data import SHARPNESS, labelled_texts, tree
from benches.harness import megabytes, sized
from benches.serving import TIMED_ROWS, K, compiled, models_opened

FEATURES = 16
TREES = sized(["10x10x10", "10x10x10x10", "10x10x10x10x10", "50x50x40"], ["3x3", "3x3x3"])


def synthetic(name):
    """Return a per-parent model that gives each node a standard normal logit, over √D."""
    rng, taxonomy = np.random.default_rng(0), tree(name)
    blank = LogisticRegression().fit(np.eye(2, FEATURES), [0, 1])
    classifier = hitopk.HierarchicalClassifier(DummyClassifier(), taxonomy=taxonomy)
    classifier.fit(np.zeros((len(taxonomy.classes), FEATURES)), list(taxonomy.classes))
    for node in classifier.nodes_:
        model = node.estimator = copy.copy(blank)
        model.classes_, model.intercept_ = np.arange(len(node.outputs)), np.zeros(len(node.outputs))
        model.coef_ = rng.standard_normal((len(node.outputs), FEATURES)) / taxonomy.depth**0.5
    return classifier


def models_and_rows(folder):
    rows = np.random.default_rng(1).standard_normal((TIMED_ROWS, FEATURES))
    rows *= SHARPNESS["peaked"] / np.linalg.norm(rows, axis=1, keepdims=True)
    return {n: compiled(folder / f"{n}.hitopk", partial(synthetic, n)) for n in TREES}, rows


def bench_classes(race, report, folder):
    models, rows = models_and_rows(folder)
    calls = {n: (lambda x, m=m: m.predict_topk(x, K).labels, rows) for n, m in models.items()}
    times = race(calls, turns=5)
    for name, seconds in times.items():
        median, tail = np.percentile(seconds, [50, 99]) * 1e6
        ratio = np.median(seconds) / np.median(times[TREES[0]])
        report(
            {"tree": name, "median, µs": f"{median:.1f}"}
            | {"99th percentile, µs": f"{tail:.1f}", "ratio": f"{ratio:.1f}"}
        )


def bench_models_opened(report, folder):
    models, rows = models_and_rows(folder)
    counts = ", ".join(models_opened(model, rows) for model in models.values())
    report(f"Node models evaluated for a mean row, in that order: {counts}.")


def bench_memory(report):
    """Memory in use, since the peak would hide a leak below that of fitting."""
    train, y, test, _ = labelled_texts("job-titles")
    classifier = hitopk.HierarchicalClassifier(LogisticRegression(C=10, max_iter=500))
    step = sized(10, 1)
    model = hitopk.compile(
        make_pipeline(TfidfVectorizer(), classifier).fit(train[::step], y[::step])
    )
    texts, used = test[:10_000].tolist(), np.zeros(sized(1000, 2))
    for done in range(len(used)):
        for text in texts:
            # A new string each time, so that a reference kept to it would show.
            assert len(model.predict_topk(text + " ", K).labels) == K
        used[done] = megabytes()
    report(
        f"From {len(texts):,} one-row calls to {len(texts) * len(used):,}, resident memory "
        f"grows by {used[-1] - used[0]:.2f} MB."
    )
