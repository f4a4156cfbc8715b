"""The default node model: its trainer, its search and its correction."""

import _thread
import signal
import threading
import warnings

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import hitopk
from hitopk import HierarchicalClassifier
from hitopk._training import correction, trainer
from hitopk._training.problem import FeatureRows, Problem
from hitopk.metrics import topk_hierarchical_loss


def skewed_words(rows, classes=60, seed=0):
    """Return unit-length bags of words whose classes have very unequal sizes, and their paths."""
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(1, classes + 1) ** 1.2
    codes = rng.choice(classes, rows, p=shares / shares.sum())
    own = 200 + 8 * codes[:, None] + rng.integers(8, size=(rows, 2))
    words = np.hstack([rng.integers(200, size=(rows, 8)), own])
    X = sparse.csr_array(
        (np.ones(words.size), (np.arange(rows).repeat(10), words.ravel())),
        (rows, 200 + 8 * classes),
    )
    return normalize(X), np.array([f"g{code % 6} > c{code}" for code in codes])


@pytest.fixture
def uncorrected(monkeypatch):
    monkeypatch.setattr(correction, "_SHARES", (0.0,))


@pytest.mark.parametrize("dense", [False, True])
def test_each_node_is_scikit_learns_solution_of_the_same_objective(uncorrected, dense):
    X, y = skewed_words(500, classes=14)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    if dense:
        X = X @ np.random.default_rng(2).normal(size=(X.shape[1], 30))
        X -= np.average(X, axis=0, weights=weights)
        X /= np.average(X**2, axis=0, weights=weights) ** 0.5
    model = HierarchicalClassifier().fit(X, y, weights)

    # The intercepts are the weights of a constant feature, so they are penalised too.
    constant = max(3 if dense else 0.1, 1 / (model.C_ * weights.mean())) ** 0.5
    extended = sparse.hstack([sparse.csr_array(X), np.full((len(y), 1), constant)]).tocsr()
    assert {len(node.outputs) for node in model.nodes_} == {2, 3, 6}
    for node in model.nodes_:
        steps = [label.split(" > ") for label in y]
        rows = np.flatnonzero([tuple(path[: len(node.path)]) == node.path for path in steps])
        children = [steps[row][len(node.path)] for row in rows]
        oracle = LogisticRegression(fit_intercept=False, tol=1e-8, max_iter=2000)
        oracle.fit(extended[rows], children, sample_weight=model.C_ * weights[rows])
        errors = np.abs(node.proba(X[rows]) - oracle.predict_proba(extended[rows]))
        assert errors.mean() < 0.01
        assert (
            errors.max() < 0.15
        )  # The solver stops early, and held-out rows choose a C over 1,000.


def test_the_correction_lifts_rare_classes(monkeypatch):
    X, y = skewed_words(3000)

    def loss():
        model = HierarchicalClassifier().fit(X[:700], y[:700])
        return topk_hierarchical_loss(y[700:], model.predict_topk(X[700:], 5), costs=[2, 1])

    corrected = loss()
    monkeypatch.setattr(correction, "_SHARES", (0.0,))
    assert corrected < 0.9 * loss()


def test_a_correction_that_harms_the_held_out_picks_is_dropped(monkeypatch):
    X, y = skewed_words(700)
    with monkeypatch.context() as patch:
        patch.setattr(correction, "_SHARES", (0.0,))
        expected = HierarchicalClassifier().fit(X, y).predict_proba(X)
    monkeypatch.setattr(correction, "_fit_depth", lambda *_: [-1.0, 0, 0, 3, 0])
    assert_array_equal(HierarchicalClassifier().fit(X, y).predict_proba(X), expected)


def test_threads_processes_and_row_order_change_no_bit():
    X, y = skewed_words(600)
    expected = hitopk.compile(HierarchicalClassifier().fit(X, y)).predict_proba(X)
    with joblib.parallel_config("loky"):
        apart = HierarchicalClassifier(n_jobs=2).fit(X, y)
    for model in (apart, HierarchicalClassifier(n_jobs=3).fit(X[::-1], y[::-1])):
        assert_array_equal(hitopk.compile(model).predict_proba(X), expected)


def test_a_few_distinct_rows_get_their_own_frequencies():
    rng = np.random.default_rng(0)
    truth, kinds = rng.dirichlet(np.ones(4), 5), rng.integers(5, size=20_000)
    y = (rng.random((20_000, 1)) > truth[kinds].cumsum(axis=1)).sum(axis=1)
    model = HierarchicalClassifier().fit(np.eye(5)[kinds], y)
    assert_allclose(model.predict_proba(np.eye(5)), truth, atol=0.03)
    again = HierarchicalClassifier().fit(np.eye(5)[kinds[::-1]], y[::-1])
    assert_array_equal(again.predict_proba(np.eye(5)), model.predict_proba(np.eye(5)))


def test_correlated_features_that_need_a_high_strength_are_fitted():
    rng = np.random.default_rng(0)
    apart = rng.normal(size=(900, 20))
    X, y = rng.normal(size=(900, 1)) + 0.02 * apart, apart[:, :5].argmax(axis=1)
    assert HierarchicalClassifier().fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.85


def test_tiny_sparse_values_fit_as_well_as_any():
    X, y = skewed_words(400, classes=8)
    assert HierarchicalClassifier().fit(X * 1e-25, y).score(X * 1e-25, y) > 0.98


def test_the_compiled_model_keeps_the_rounded_weights_exactly():
    X, y = skewed_words(600)
    model = HierarchicalClassifier(calibrate=True).fit(X, y)
    assert_allclose(hitopk.compile(model).predict_proba(X), model.predict_proba(X), atol=1e-13)


def test_a_wide_parent_says_what_it_needs_and_reads_its_commonest_features(monkeypatch):
    monkeypatch.setattr(trainer, "_MOST_WEIGHTS", 800)
    X, y = skewed_words(600, classes=6)
    with pytest.warns(UserWarning, match="root' has 6 children.* commonest 100 of its 248 .*Group"):
        root = HierarchicalClassifier().fit(X, y).nodes_[0]
    counts = np.bincount(X.indices)
    assert len(root.columns) == 100
    assert counts[root.columns].min() >= np.delete(counts, root.columns).max()


def test_ctrl_c_ends_a_fit_inside_the_trainer(request):
    # A shell starts a background job with Ctrl-C ignored, and this fit would never end.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    X, rows = sparse.csr_array(np.random.default_rng(0).random((50, 9))), np.arange(50, dtype="u4")
    endless = Problem(rows, rows % 3, np.ones(50), 1.0, 3, 1.0, 9, -1.0, 2**62)
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        hitopk._core.NodeFit(FeatureRows.of(X), endless, np.zeros((50, 8), "f4"), tuple)


def test_verbose_shows_each_strength(capsys):
    model = HierarchicalClassifier(verbose=True).fit(*skewed_words(200))
    shown = capsys.readouterr().err
    assert "Trying C = " in shown
    assert f"Fitting C = {model.C_:.3g}" in shown


@pytest.fixture
def small_parent():
    y = np.array(["A > a", "A > b", "B > c", "B > d", "S > x", "S > y"]).repeat([30] * 4 + [3, 1])
    codes = np.unique(y, return_inverse=True)[1]
    return np.eye(6)[codes] + np.random.default_rng(0).normal(0, 0.1, (len(y), 6)), y


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), CalibratedClassifierCV(LinearSVC())])
def test_a_parent_too_small_for_its_model_gets_its_frequencies(small_parent, estimator, calibrate):
    X, y = small_parent
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = HierarchicalClassifier(estimator, calibrate=calibrate).fit(X, y)
    (warning,) = [item for item in caught if "least populated" not in str(item.message)]
    assert "'S'" in str(warning.message)
    assert "1 fell back to their children's frequencies" in str(warning.message)
    assert warning.filename == __file__
    assert model.score(X[:120], y[:120]) == 1
    if not calibrate:
        x, other = model.predict_proba(X[-1:])[0, -2:]
        assert x / other == pytest.approx(3)


def test_a_lone_parent_with_a_rare_child_repeats_its_rows(small_parent):
    X, y = (part[:31] for part in small_parent)
    with pytest.warns(UserWarning, match="1 repeated their rarest"):
        model = HierarchicalClassifier(CalibratedClassifierCV(LinearSVC())).fit(X, y)
    assert model.score(X, y) == 1


def test_a_parent_that_fell_back_compiles(small_parent):
    X, y = small_parent
    with pytest.warns(UserWarning, match="failed on the rows of"):
        model = HierarchicalClassifier(CalibratedClassifierCV(LinearSVC(), ensemble=False)).fit(
            X, y
        )
    assert_allclose(hitopk.compile(model).predict_proba(X), model.predict_proba(X), atol=1e-6)


def test_a_model_that_fails_everywhere_or_on_bad_values_is_an_error(small_parent):
    X, y = small_parent
    with pytest.raises(ValueError, match="n_neighbors"):
        HierarchicalClassifier(KNeighborsClassifier(500)).fit(X, y)
    X[0, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        HierarchicalClassifier(KNeighborsClassifier()).fit(X, y)
