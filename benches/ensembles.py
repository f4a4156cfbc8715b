"""Compares the learned hierarchies with flat classifiers on the UCI sets.

    python -m benches.ensembles run results/ [SET ...]
    python -m benches.ensembles report results/ [--diagram FILE]

Each set has at most 3,000 rows, in 3 folds. Times are CPU seconds on one thread.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scikit_posthocs
from matplotlib.figure import Figure
from scipy import stats
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benches import uci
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
    for X, y, X_test, y_test in uci.folds(name, 3, 3000):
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
                "classifiers": getattr(model, "n_classifiers_", np.nan),
            }


def run(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    # One-vs-one meets pairs of classes whose rows are all alike, and naive Bayes divides by 0.
    warnings.filterwarnings("ignore", category=RuntimeWarning, module="sklearn")
    for name in names:
        start = time.process_time()
        with threadpool_limits(1):
            pd.DataFrame(measure(name)).to_csv(folder / f"{name}.csv", index=False)
        print(f"{name}: {time.process_time() - start:.0f} CPU seconds", flush=True)


def compare(accuracy):
    """Return mean ranks, Friedman's p, Nemenyi's p for each pair, and the critical difference.

    `accuracy` has a row for each set and a column for each method.
    """
    sets, methods = accuracy.shape
    accuracy = accuracy.round(9)  # Equal counts of errors must tie.
    q = stats.studentized_range.ppf(1 - ALPHA, methods, np.inf) / np.sqrt(2)
    return (
        accuracy.rank(axis=1, ascending=False).mean(),
        stats.friedmanchisquare(*accuracy.to_numpy().T).pvalue,
        scikit_posthocs.posthoc_nemenyi_friedman(accuracy),
        q * np.sqrt(methods * (methods + 1) / (6 * sets)),
    )


def report(folder, diagram):
    records = pd.concat(pd.read_csv(folder / f"{name}.csv") for name in uci.SETS)
    means = records.groupby(["node", "method", "set"], sort=False).mean()
    figure = Figure((8, 7.5), layout="constrained")
    for node, ax in zip(NODES, figure.subplots(len(NODES)), strict=True):
        results = means.xs(node)
        accuracy = results["accuracy"].unstack("method")
        accuracy = accuracy.loc[list(uci.SETS), results.index.unique("method")]
        everywhere = accuracy.dropna(axis=1)
        ranks, friedman, nemenyi, critical = compare(everywhere)
        summary = results.groupby("method", sort=False).mean().assign(rank=ranks)
        print(f"\n== {node} ==\n{accuracy.round(1).to_string()}\n")
        print(summary.loc[everywhere.columns].round(3).to_string())
        verdict = f"Friedman p = {friedman:.2g}, critical difference {critical:.2f}"
        print(verdict)
        for better in ranks.sort_values().index:
            beaten = ranks.index[(nemenyi[better] < ALPHA) & (ranks > ranks[better])]
            if len(beaten):
                print(f"  {better} is ahead of: {'; '.join(beaten)}")
        if "DAG" in accuracy:
            small = accuracy.dropna().index
            shared = results[results.index.isin(small, level="set")]
            print(f"\nOn the {len(small)} sets that the DAG takes:")
            print(shared.groupby("method", sort=False).mean().round(3).to_string())
        scikit_posthocs.critical_difference_diagram(
            ranks,
            nemenyi,
            ax=ax,
            label_fmt_left="{label} ({rank:.1f}) ",
            label_fmt_right=" ({rank:.1f}) {label}",
            color_palette=dict.fromkeys(ranks.index, "#33567d"),
        )
        ax.set_title(f"{node}: {verdict}", fontsize=11)
    if diagram:
        figure.savefig(diagram, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["run", "report"])
    parser.add_argument("folder", type=Path, help="holds one file of results for each set")
    parser.add_argument("sets", nargs="*", help="the sets to run; by default, all")
    parser.add_argument("--diagram", type=Path, help="where to draw the critical differences")
    args = parser.parse_args()
    if args.action == "run":
        run(args.folder, args.sets or uci.SETS)
    else:
        report(args.folder, args.diagram)


if __name__ == "__main__":
    main()
