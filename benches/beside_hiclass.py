"""HierarchicalClassifier beside HiClass, and on a million rows.

Each library gets a process of its own, one thread, the same word TF-IDF of the job titles and
the same node model, and is timed once. The default model is timed too, with its search.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from benches.data import labelled_texts, word_features
from benches.harness import in_fresh_process, measure, sized
from hitopk import HierarchicalClassifier, join_levels

NODE_MODEL = LogisticRegression(C=10, solver="newton-cg", max_iter=1000)
ROWS = sized(1_000_000, 1000)


def run_hiclass(X, y, X_test, y_test):
    from hiclass import LocalClassifierPerParentNode

    levels = np.array([label.split(" > ") for label in y], dtype=object)
    model, fit, memory = measure(lambda: LocalClassifierPerParentNode(NODE_MODEL).fit(X, levels))
    picks, predict, _ = measure(lambda: model.predict(X_test))
    return fit, memory, predict, 100 * np.mean(join_levels(picks) == y_test)


def run_hitopk(X, y, X_test, y_test, node_model=NODE_MODEL):
    model, fit, memory = measure(lambda: HierarchicalClassifier(node_model).fit(X, y))
    picks, predict, _ = measure(lambda: model.predict_topk(X_test, 5).labels)
    return fit, memory, predict, 100 * np.mean(picks[:, 0] == y_test)


def run_default(X, y, X_test, y_test):
    return run_hitopk(X, y, X_test, y_test, None)


def bench_fit_and_predict(report):
    data = word_features(*labelled_texts("job-titles"))
    runs = {"HiClass": run_hiclass, "hitopk, the same model": run_hitopk, "default": run_default}
    titles = ("fit, s", "memory added by fit, MB", "predict, s", "top-1 accuracy, %")
    for name, run in runs.items():
        figures = zip(titles, in_fresh_process(run, *data), strict=True)
        report({"": name} | {title: f"{figure:.3g}" for title, figure in figures})


def run_many_rows(X, y, X_test, y_test):
    model, rows = (
        HierarchicalClassifier(NODE_MODEL).fit(X, y),
        X_test[np.arange(ROWS) % len(y_test)],
    )
    top, seconds, extra = measure(lambda: model.predict_topk(rows, 5))
    fields = (top.indices, top.probabilities, top.rewards, top.expected_loss, top.gap)
    return (
        f"`predict_topk` on {ROWS:,} rows takes {seconds:.0f} s and adds {extra:.0f} MB, of which "
        f"the result is {sum(field.nbytes for field in fields) / 2**20:.0f} MB. Their "
        f"probabilities would take {8 * ROWS * len(model.classes_) / 2**20:,.0f} MB."
    )


def bench_many_rows(report):
    report(in_fresh_process(run_many_rows, *word_features(*labelled_texts("job-titles"))))
