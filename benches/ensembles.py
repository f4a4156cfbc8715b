"""Compares the learned hierarchies with flat classifiers on the UCI sets.

Each set has at most 3,000 rows, in 3 folds. Times are CPU seconds on one thread.
"""

import time
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from benches import uci
from benches.harness import kept, sized
from hitopk.ensembles import BinaryTreeClassifier, CARMClassifier, RootedDAGClassifier
from hitopk.ensembles._committee import Trainer
from hitopk.ensembles._dag import MAX_CLASSES

NODES = {
    "naive Bayes": GaussianNB,
    "decision tree": lambda: DecisionTreeClassifier(random_state=0),
    "CARM": CARMClassifier,
}
TREES = {
    "k-means": {},
    "divisive": {"split": "divisive"},
    "balanced": {"split": "balanced"},
    "k-means, bagging": {"bagging": 3},
    "k-means, single path": {"strategy": "single"},
    "k-means, unpruned": {"prune": False},
}
METHODS = ["stand-alone", "bagging", "one-vs-one", *TREES]
ALPHA = 0.05


class Bagging:
    """One classifier on each of three disjoint partitions, as at a node, with no hierarchy."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.classes, targets = np.unique(y, return_inverse=True)
        trainer = Trainer(self.estimator, X, 3, np.random.RandomState(0))
        self.committee = trainer.fit(np.arange(len(y)), targets)
        return self

    def predict(self, X):
        return self.classes[self.committee.proba(X).argmax(axis=1)]


def models(n_classes):
    """Yield (node classifier, method, model)."""
    for node, make in NODES.items():
        yield node, "stand-alone", make()
        yield node, "bagging", Bagging(make())
        yield node, "one-vs-one", OneVsOneClassifier(make())
        for method, options in TREES.items():
            yield node, method, BinaryTreeClassifier(make(), random_state=0, **options)
    if n_classes <= MAX_CLASSES:
        yield "naive Bayes", "DAG", RootedDAGClassifier()
        yield "naive Bayes", "DAG, single path", RootedDAGClassifier(strategy="single")


def measure(name):
    """Yield one record for each model and fold of a set."""
    for X, y, X_test, y_test in uci.folds(name, sized(3, 2), 3000):
        for node, method, model in models(len(set(y))):
            start = time.process_time()
            model.fit(X, y)
            fitted = time.process_time()
            predicted = model.predict(X_test)
            yield {
                "set": name,
                "node": node,
                "method": method,
                "generation": fitted - start,
                "classification": time.process_time() - fitted,
                "accuracy": 100 * np.mean(predicted == y_test),
            }


def records(folder, name):
    with warnings.catch_warnings():
        # One-vs-one meets pairs of classes whose rows are all alike, and naive Bayes divides by 0.
        warnings.filterwarnings("ignore", category=RuntimeWarning, module="sklearn")
        return kept(folder / f"{name}.pkl", lambda: pd.DataFrame(measure(name)))


@pytest.mark.parametrize("name", uci.SETS)
def bench_one_set(report, folder, name):
    accuracy = records(folder, name).groupby(["node", "method"], sort=False)["accuracy"].mean()
    for node in NODES:
        cells = {method: f"{accuracy[node, method]:.1f}" for method in METHODS}
        report({"set": name, "node": node, **cells})


def compare(accuracy):
    """Return mean ranks, Friedman's p, and Nemenyi's critical difference.

    `accuracy` has a row for each set and a column for each method.
    """
    sets, methods = accuracy.shape
    q = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf) / np.sqrt(2)
    return (
        accuracy.rank(axis=1, ascending=False).mean(),
        stats.friedmanchisquare(*accuracy.to_numpy().T).pvalue,
        q * np.sqrt(methods * (methods + 1) / (6 * sets)),
    )


def bench_comparison(report, folder):
    """Draws critical-differences.png as well."""
    import scikit_posthocs

    measured = pd.concat(records(folder, name) for name in uci.SETS)
    by_set = measured.groupby(["node", "method", "set"]).mean()
    means = by_set.groupby(["node", "method"]).mean()
    for method in METHODS:
        report({"method": method} | {node: summary(means.loc[node, method]) for node in NODES})

    on_nb = by_set.loc["naive Bayes"]
    small = on_nb[on_nb.index.isin(on_nb.loc["DAG"].index, level="set")].groupby("method").mean()
    for method in ("stand-alone", "k-means", "DAG", "DAG, single path"):
        report({"on the DAG's sets": method, "naive Bayes": summary(small.loc[method])})

    figure = Figure((8, 7.5), layout="constrained")
    for node, ax in zip(NODES, figure.subplots(len(NODES)), strict=True):
        accuracy = by_set.loc[node]["accuracy"].unstack("method")[METHODS]
        accuracy = accuracy.round(9)  # Equal counts of errors must tie.
        ranks, friedman, critical = compare(accuracy)
        scikit_posthocs.critical_difference_diagram(
            ranks,
            scikit_posthocs.posthoc_nemenyi_friedman(accuracy),
            ax=ax,
            label_fmt_left="{label} ({rank:.1f}) ",
            label_fmt_right=" ({rank:.1f}) {label}",
            color_palette=dict.fromkeys(ranks.index, "#33567d"),
        )
        verdict = f"{node}: Friedman p = {friedman:.2g}, critical difference {critical:.2f}"
        ax.set_title(verdict, fontsize=11)
    figure.savefig(folder / "critical-differences.png", dpi=90)


def summary(mean):
    """Return the accuracy, and the CPU milliseconds to fit and to predict."""
    return f"{mean.accuracy:.1f} ({mean.generation * 1e3:.0f}, {mean.classification * 1e3:.1f})"
