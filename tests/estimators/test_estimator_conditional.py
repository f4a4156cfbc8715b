import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from hitopk.estimators import ConditionalLogitClassifier
from hitopk.metrics import topk_scorer

CLASSES = np.array(["B > z", "A > x", "C", "A > y"])


def draw(rows, coef, classes=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, classes, len(coef)))
    return X, CLASSES[(X @ coef + rng.gumbel(size=(rows, classes))).argmax(axis=1)]


def test_it_recovers_the_weights_that_drew_the_labels():
    X, y = draw(5000, [2, -1])

    model = ConditionalLogitClassifier(CLASSES).fit(X * [1, 1e-4], y)

    assert_allclose(model.coef_, [2, -1e4], rtol=0.06)


def test_two_classes_make_a_logistic_regression_on_the_difference():
    X, y = draw(200, [1, 0.5], classes=2)
    weights = np.arange(200) % 3
    peer = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-10)

    model = ConditionalLogitClassifier(CLASSES[:2], C=np.inf).fit(X, y, weights)

    peer.fit(X[:, 0] - X[:, 1], y == CLASSES[0], weights)
    assert_allclose(model.coef_, peer.coef_[0], rtol=1e-4)


def test_a_class_with_no_rows_is_picked_and_columns_follow_sorted_classes():
    X, y = draw(300, [3])
    model = ConditionalLogitClassifier(CLASSES).fit(X[y != "C"], y[y != "C"])
    scores = np.array([[[0.0], [0.5], [2.0], [1.0]]])

    assert model.predict(scores).tolist() == ["C"]
    assert model.classes_.tolist() == ["A > x", "A > y", "B > z", "C"]
    assert_allclose(model.predict_proba(scores)[0], softmax(model.coef_ * [0.5, 1, 0, 2]))


def test_a_score_that_is_equal_for_all_classes_gets_no_weight():
    X, y = draw(100, [1, 0])
    X[:, :, 1] = np.arange(100)[:, None] / 7

    assert ConditionalLogitClassifier(CLASSES).fit(X, y).coef_[1] == 0


def test_it_can_be_cross_validated():
    X, y = draw(200, [20])

    scores = cross_val_score(ConditionalLogitClassifier(CLASSES), X, y, scoring=topk_scorer(2))

    assert scores.mean() > -0.05


@pytest.mark.parametrize(
    ("classes", "X", "y", "message"),
    [
        (["A", "B"], [[1, 2]], ["A"], r"must be \(n, 2, scores\)"),
        (["A", "B"], [[[1], [2], [3]]], ["A"], r"shape \(1, 3, 1\)"),
        (["A", "B"], [[[1], [np.nan]]], ["A"], r"X\[0, 1, 0\] is nan"),
        (["A", "B"], [[[1], [2]]], ["Z"], r"y\[0\] is 'Z'"),
        (["A", "A"], [[[1], [2]]], ["A"], r"repeats classes\[0\]"),
    ],
)
def test_bad_input_is_named(classes, X, y, message):
    with pytest.raises(ValueError, match=message):
        ConditionalLogitClassifier(classes).fit(X, y)
