"""A compiled model as it grows and as it ages: python -m benches.serving_scale [classes|memory]"""

import copy
import resource
import sys

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hitopk
from benches.data import SHARPNESS, job_titles, tree
from benches.serving import TIMED_ROWS, K, latencies

FEATURES = 16
TREES = ["10x10x10", "10x10x10x10", "10x10x10x10x10", "50x50x40"]


def synthetic(name):
    """Return a per-parent model that gives each node a standard normal logit, over √D."""
    rng, taxonomy = np.random.default_rng(0), tree(name)
    blank = LogisticRegression().fit(np.eye(2, FEATURES), [0, 1])
    classifier = hitopk.HierarchicalClassifier(FrozenEstimator(blank), taxonomy=taxonomy)
    classifier.fit(np.zeros((len(taxonomy.classes), FEATURES)), list(taxonomy.classes))
    for node in classifier.nodes_:
        model = node.estimator = copy.copy(blank)
        model.classes_, model.intercept_ = np.arange(len(node.outputs)), np.zeros(len(node.outputs))
        model.coef_ = rng.standard_normal((len(node.outputs), FEATURES)) / taxonomy.depth**0.5
    return hitopk.compile(classifier)


def classes():
    rows = np.random.default_rng(1).standard_normal((TIMED_ROWS, FEATURES))
    rows *= SHARPNESS["peaked"] / np.linalg.norm(rows, axis=1, keepdims=True)
    models = {name: synthetic(name) for name in TREES}
    times = latencies(
        {
            name: (lambda row, model=model: model.predict_topk(row, K).labels, list(rows))
            for name, model in models.items()
        }
    )
    print("| tree | classes | median, µs | 99th, µs | ratio | node models opened |")
    print("|---|---|---|---|---|---|")
    for name, model in models.items():
        median, tail = np.percentile(times[name], [50, 99])
        opened = model._core.gates_opened(rows, None, K).mean()
        print(
            f"| {name} | {len(model.classes):,} | {median:.1f} | {tail:.1f} | "
            f"{median / np.median(times[TREES[0]]):.1f} | "
            f"{opened:.1f} of {model._core.gate_count():,} |"
        )


def resident_megabytes():
    """Return the memory in use now, on Linux. The peak would hide a leak below that of fitting."""
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * resource.getpagesize() / 1e6


def memory(calls=10_000_000):
    train, paths, test, _ = job_titles()
    classifier = hitopk.HierarchicalClassifier(LogisticRegression(C=10, max_iter=500))
    pipeline = make_pipeline(TfidfVectorizer(), classifier).fit(train[::10], paths[::10])
    model, texts = hitopk.compile(pipeline), test[:10_000].tolist()
    for done in range(len(texts), calls + 1, len(texts)):
        for text in texts:
            # A new string each time, so that a reference kept to it would show.
            assert len(model.predict_topk(text + " ", K).labels) == K
        if done == len(texts) or done % (calls // 5) == 0:
            print(f"After {done:>10,} calls: {resident_megabytes():.2f} MB", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["classes", "memory"]:
        {"classes": classes, "memory": memory}[part]()
