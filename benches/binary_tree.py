"""The default binary tree on whole UCI sets, beside naive Bayes and one-vs-one."""

from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benches import uci
from benches.harness import best, sized
from hitopk import BinaryTreeClassifier


@pytest.mark.parametrize("name", uci.SETS)
def bench_accuracy(report, name):
    models = {
        "naive Bayes": GaussianNB(),
        "smoothed": make_pipeline(StandardScaler(), GaussianNB(var_smoothing=0.1)),
        "tree": BinaryTreeClassifier(random_state=0),
    }
    scores = [
        [100 * model.fit(X, y).score(X_test, y_test) for model in models.values()]
        for X, y, X_test, y_test in uci.folds(name, sized(10, 2))
    ]
    means = zip(models, np.mean(scores, axis=0), strict=True)
    report({"set": name} | {title: f"{mean:.1f}" for title, mean in means})


def bench_speed(race, report):
    X, y = uci.load("letter")
    train, tenth, test = (
        np.s_[: len(y) * 4 // 5],
        np.s_[: len(y) * 2 // 25],
        np.s_[len(y) * 4 // 5 :],
    )
    models = {
        "one-vs-one": OneVsOneClassifier(GaussianNB()),
        "default tree": BinaryTreeClassifier(random_state=0),
        '`strategy="single"`': BinaryTreeClassifier(strategy="single", random_state=0),
        "`threshold=0`": BinaryTreeClassifier(threshold=0, random_state=0),
    }
    steps = {
        name: {
            f"fit {len(y[tenth]):,} rows, s": partial(clone(model).fit, X[tenth], y[tenth]),
            f"fit {len(y[train]):,}, s": partial(model.fit, X[train], y[train]),
            f"predict {len(y[test]):,}, s": partial(model.predict, X[test]),
        }
        for name, model in models.items()
    }
    calls = {f"{name}: {step}": call for name in steps for step, call in steps[name].items()}
    times = race(calls, turns=4)
    for name, model in models.items():
        seconds = {step: f"{best(times[f'{name}: {step}']):.3f}" for step in steps[name]}
        accuracy = 100 * model.score(X[test], y[test])
        report({"on Letter": name, **seconds, "accuracy": f"{accuracy:.1f}"})
