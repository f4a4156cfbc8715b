import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hitopk
from hitopk import Calibrator, FlatClassifier
from hitopk.metrics import topk_hierarchical_loss, topk_scorer

CLASSES = np.array([f"t{i // 6} > c{i:02}" for i in range(24)])
rng = np.random.default_rng(0)
CENTRES = rng.normal(size=(24, 8)) * 0.6 + rng.normal(size=(4, 8)).repeat(6, axis=0) * 0.4
CODES = rng.integers(24, size=3000)
X, Y = CENTRES[CODES] + rng.normal(size=(3000, 8)), CLASSES[CODES]


@pytest.mark.parametrize("estimator", [RidgeClassifier(), KNeighborsClassifier(3)])
def test_the_expected_loss_holds_on_new_rows(estimator):
    model = make_pipeline(StandardScaler(), FlatClassifier(estimator, calibrate=True))

    top = hitopk.predict_topk(model.fit(X[:1000], Y[:1000]), X[1000:], 5)

    loss = topk_hierarchical_loss(Y[1000:], top)
    assert top.expected_loss.mean() == pytest.approx(loss, rel=0.15)
    assert topk_scorer(5)(model, X[1000:], Y[1000:]) == pytest.approx(-loss)
    assert_allclose(model.predict_proba(X[:5]).sum(axis=1), 1)


def test_a_frozen_model_is_calibrated_on_every_row_given():
    inner = RidgeClassifier().fit(X[:500], Y[:500])

    model = FlatClassifier(FrozenEstimator(inner), calibrate=True).fit(X[500:520], Y[500:520])

    losses = model.calibrator_.comparison_["plain"].loss
    own = Calibrator(model.decoder_).fit(inner.decision_function(X[500:520]), Y[500:520])
    assert losses == own.comparison_["plain"].loss
    top = own.predict_topk(inner.decision_function(X), 5)
    assert_array_equal(model.predict_topk(X, 5).labels, top.labels)
    assert topk_scorer(5)(model, X, Y) == pytest.approx(-topk_hierarchical_loss(Y, top))


def test_two_classes_lone_rows_and_weights():
    two = np.where(X[:200, 0] > 0, "A > x", "A > y")
    model = FlatClassifier(RidgeClassifier(), calibrate=True)

    assert model.fit(X[:200], two, np.arange(200) % 3).score(X[:200], two) > 0.9
    assert len(model.fit(X[:40], Y[:40]).classes_) == len(set(Y[:40]))


def test_rows_are_held_out_of_a_precomputed_kernel():
    rows, new = X[:300], X[300:400]
    linear = FlatClassifier(SVC(kernel="linear")).fit(rows, Y[:300]).predict_topk(new, 3)
    kernel = FlatClassifier(SVC(kernel="precomputed")).fit(rows @ rows.T, Y[:300])
    loss = kernel.predict_topk(new @ rows.T, 3).expected_loss.mean()
    assert loss == pytest.approx(linear.expected_loss.mean(), rel=0.15)


def test_what_cannot_be_done_is_refused():
    with pytest.raises(TypeError, match=r"calibrate=True"):
        FlatClassifier(RidgeClassifier(), calibrate=False).fit(X, Y)
    with pytest.raises(ValueError, match="no row to hold out"):
        FlatClassifier(RidgeClassifier(), calibrate=True).fit(X[:3], CLASSES[:3])


def test_margins_between_pairs_of_classes_are_refused():
    svm = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))

    with pytest.raises(ValueError, match="pairs of classes"):
        FlatClassifier(svm, calibrate=True).fit(X[CODES < 3], Y[CODES < 3])
