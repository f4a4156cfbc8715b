"""The default binary tree on whole UCI sets, beside naive Bayes and one-vs-one.

python -m benches.binary_tree accuracy   # 10 folds of every set
python -m benches.binary_tree speed      # Letter; needs an idle machine
python -m benches.binary_tree picture FILE
"""

import argparse
import timeit
from functools import partial

import numpy as np
import pandas as pd
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benches import uci
from hitopk import BinaryTreeClassifier


def accuracy():
    models = {
        "naive Bayes": GaussianNB(),
        "smoothed": make_pipeline(StandardScaler(), GaussianNB(var_smoothing=0.1)),
        "tree": BinaryTreeClassifier(random_state=0),
    }
    records = []
    for name in uci.SETS:
        for X, y, X_test, y_test in uci.folds(name, 10):
            scores = {key: 100 * m.fit(X, y).score(X_test, y_test) for key, m in models.items()}
            records.append({"set": name, **scores, "classifiers": models["tree"].n_classifiers_})
    table = pd.DataFrame(records).groupby("set", sort=False).mean()
    table.insert(3, "gain", table["tree"] - table["naive Bayes"])
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


def best_time(call, *args):
    return min(timeit.repeat(partial(call, *args), number=1, repeat=5))


def speed():
    X, y = uci.load("letter")
    train, tenth, test = slice(16_000), slice(1_600), slice(16_000, None)
    models = {
        "one-vs-one": OneVsOneClassifier(GaussianNB()),
        "tree": BinaryTreeClassifier(random_state=0),
        "tree, single path": BinaryTreeClassifier(strategy="single", random_state=0),
        "tree, threshold 0": BinaryTreeClassifier(threshold=0, random_state=0),
    }
    table = pd.DataFrame(
        {
            "fit 1,600": best_time(model.fit, X[tenth], y[tenth]),
            "fit 16,000": best_time(model.fit, X[train], y[train]),
            "predict 4,000": best_time(model.predict, X[test]),
            "accuracy": 100 * model.score(X[test], y[test]),
        }
        for model in models.values()
    ).set_axis(list(models))
    table["fit growth"] = table["fit 16,000"] / table["fit 1,600"]
    table["predict speed-up"] = table.loc["one-vs-one", "predict 4,000"] / table["predict 4,000"]
    print(table.round(3).to_string())


def picture(path):
    X, y = np.arange(14.0)[:, None], np.repeat(list("abcdefg"), 2)
    BinaryTreeClassifier(split="balanced").fit(X, y).plot().figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["accuracy", "speed", "picture"])
    parser.add_argument("file", nargs="?", default="binary-tree.png")
    args = parser.parse_args()
    with threadpool_limits(1):
        {"accuracy": accuracy, "speed": speed, "picture": partial(picture, args.file)}[
            args.action
        ]()


if __name__ == "__main__":
    main()
