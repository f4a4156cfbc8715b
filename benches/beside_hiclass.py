"""HierarchicalClassifier beside HiClass, and on a million rows.

Run as `python -m benches.beside_hiclass [SOLVER]`. Each library gets a process of
its own, one thread, the same word TF-IDF of the job titles and the same node model.
Memory is read from /proc, so this needs Linux.
"""

import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from hiclass import LocalClassifierPerParentNode
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benches.data import job_titles
from hitopk import HierarchicalClassifier, join_levels


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(call):
    """Return a call's result, its seconds, and the most megabytes that it added."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    with threadpool_limits(1):
        before, start = megabytes("VmRSS"), time.perf_counter()
        result = call()
        return result, time.perf_counter() - start, megabytes("VmHWM") - before


def features():
    texts, y, test_texts, y_test = job_titles()
    words = TfidfVectorizer()
    return words.fit_transform(texts), y, words.transform(test_texts), y_test


def run_hiclass(node_model):
    X, y, X_test, y_test = features()
    levels = np.array([label.split(" > ") for label in y], dtype=object)
    model, fit, memory = measure(lambda: LocalClassifierPerParentNode(node_model).fit(X, levels))
    picks, predict, _ = measure(lambda: model.predict(X_test))
    return fit, memory, predict, np.mean(join_levels(picks) == y_test)


def run_hitopk(node_model):
    X, y, X_test, y_test = features()
    model, fit, memory = measure(lambda: HierarchicalClassifier(node_model).fit(X, y))
    picks, predict, _ = measure(lambda: model.predict_topk(X_test, 5).labels)
    likeliest = model.predict_topk(X_test, 1, method="k_only").labels[:, 0]
    print(f"The most probable class is right on {np.mean(likeliest == y_test):.2%} of the rows.")

    million = X_test[np.arange(1_000_000) % len(y_test)]
    top, seconds, extra = measure(lambda: model.predict_topk(million, 5))
    fields = (top.indices, top.probabilities, top.rewards, top.expected_loss, top.gap)
    print(
        f"A million rows: {seconds:.1f} s and {extra:.0f} MB, of which the result is "
        f"{sum(field.nbytes for field in fields) / 2**20:.0f} MB. All their probabilities would "
        f"take {8e6 * len(model.classes_) / 2**20:.0f} MB.\n",
        flush=True,
    )
    return fit, memory, predict, np.mean(picks[:, 0] == y_test)


def main(solver="lbfgs"):
    node_model = LogisticRegression(C=10, solver=solver, max_iter=1000)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        ours, theirs = (pool.submit(run, node_model).result() for run in (run_hitopk, run_hiclass))
    print("| | hitopk | HiClass | HiClass / hitopk |\n|---|--:|--:|--:|")
    titles = ("fit, s", "memory added by fit, MB", "predict, s", "top-1 accuracy")
    for title, mine, other in zip(titles, ours, theirs, strict=True):
        print(f"| {title} | {mine:.4g} | {other:.4g} | {other / mine:.3g} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
