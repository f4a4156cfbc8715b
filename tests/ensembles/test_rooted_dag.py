from functools import cache

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB

from hitopk.ensembles import RootedDAGClassifier


@pytest.mark.parametrize(
    ("strategy", "threshold"), [("single", 0.1), ("multiple", 0.25), ("multiple", 0)]
)
def test_probabilities_equal_a_walk_down_every_path(strategy, threshold):
    X, y = make_blobs(120, centers=4, cluster_std=3, random_state=0)

    @cache
    def node(group):
        pairs = [(row, out) for row in range(len(y)) for out in group if out != y[row] in group]
        rows, dropped = zip(*pairs, strict=True)
        return GaussianNB().fit(X[list(rows)], dropped).predict_proba(X)

    def walk(row, group):
        if len(group) == 1:
            return np.eye(4)[group[0]]
        proba = node(group)[row]
        return sum(
            p * walk(row, tuple(kept for kept in group if kept != out))
            for out, p in zip(group, proba, strict=True)
            if p == proba.max() or (strategy == "multiple" and p > threshold)
        )

    expected = np.array([walk(row, (0, 1, 2, 3)) for row in range(len(y))])
    dag = RootedDAGClassifier(strategy=strategy, threshold=threshold).fit(X, y)

    np.testing.assert_allclose(dag.predict_proba(X), expected / expected.sum(1, keepdims=True))


@pytest.mark.parametrize(("classes", "classifiers"), [(1, 0), (2, 1), (5, 26), (10, 1013)])
def test_there_is_a_classifier_for_every_group_and_constant_rows_are_sound(classes, classifiers):
    dag = RootedDAGClassifier(threshold=0).fit(np.ones((classes, 1)), range(classes))
    assert dag.n_classifiers_ == classifiers
    np.testing.assert_allclose(dag.predict_proba([[1]]), 1 / classes)


def test_eleven_classes_are_refused():
    with pytest.raises(ValueError, match=r"11 classes.*at most 10.*BinaryTreeClassifier"):
        RootedDAGClassifier().fit(np.eye(11), range(11))
