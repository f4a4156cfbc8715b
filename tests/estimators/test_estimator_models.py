import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from hitopk import Decoder, FlatClassifier, HierarchicalClassifier, Taxonomy, TextClassifier
from hitopk._training import rows as row_blocks
from tests.toy_encoder import examples

CLASSES = np.array(["A", "A > b", "A > c > d", "A > c > e", "F > g", "F > h", "F > i", "J > k"])


@pytest.fixture(scope="module")
def counts():
    """Sparse counts in which each class favours some columns."""
    rng = np.random.default_rng(0)
    codes = rng.integers(len(CLASSES), size=240)
    rates = rng.gamma(0.15, 1, (len(CLASSES), 40))
    return sparse.csr_array(rng.poisson(rates[codes]).astype(float)), CLASSES[codes]


def by_hand(make, X, y):
    """Multiply along each path, with every node fitted on all the columns."""
    paths = [[*label.split(" > "), "."] for label in y]
    proba = np.ones((len(y), len(CLASSES)))
    for column, label in enumerate(CLASSES):
        path = [*label.split(" > "), "."]
        for depth, name in enumerate(path):
            rows = [row for row, other in enumerate(paths) if other[:depth] == path[:depth]]
            targets = [paths[row][depth] for row in rows]
            if len(set(targets)) > 1:
                node = make().fit(X[rows], targets)
                proba[:, column] *= node.predict_proba(X)[:, list(node.classes_).index(name)]
    return proba


@pytest.mark.parametrize("make", [lambda: LogisticRegression(tol=1e-9), MultinomialNB])
@pytest.mark.parametrize("hold", [sparse.csc_matrix, np.asarray, pd.DataFrame])
def test_a_probability_is_the_product_along_its_path(counts, make, hold):
    X, y = hold(counts[0].toarray()), counts[1]

    model = HierarchicalClassifier(make()).fit(X, y)

    assert_allclose(model.predict_proba(X), by_hand(make, *counts), atol=1e-6)


def test_only_a_linear_model_drops_the_columns_that_its_rows_lack(counts):
    X, y = counts
    linear, bayes = (
        {node.path: node for node in HierarchicalClassifier(estimator).fit(X, y).nodes_}
        for estimator in (LogisticRegression(), MultinomialNB())
    )

    used = np.flatnonzero(X[np.char.startswith(y, "A > c")].sum(axis=0))
    assert len(used) < X.shape[1]
    assert_array_equal(linear["A", "c"].columns, used)
    assert bayes["A", "c"].columns is None
    assert linear["J",].estimator is None


def test_a_node_whose_rows_are_empty_falls_back_on_class_shares():
    X = sparse.csr_array([[1.0, 2], [0, 0], [0, 0], [0, 0]])
    model = HierarchicalClassifier(LogisticRegression()).fit(X, ["A", "B > x", "B > y", "B > y"])

    _, x, y = model.predict_proba(X[:1])[0]
    assert y / x == pytest.approx(2, rel=1e-2)


@pytest.mark.parametrize("dense", [False, True])
def test_the_documented_nodes_give_the_probabilities(counts, dense):
    X = counts[0].toarray() * 7 + 100 * dense
    model = HierarchicalClassifier(calibrate=True).fit(X, counts[1])

    reach, own = {0: 1}, {}
    for node in model.nodes_:
        shares = np.ones((len(X), 1))
        if node.estimator is not None:
            seen = X if node.columns is None else X[:, node.columns]
            shares = softmax(node.estimator.predict_log_proba(seen) / node.temperature, axis=1)
        for child, share in zip(node.outputs, shares.T, strict=True):
            (own if child == node.node else reach)[child] = reach[node.node] * share
    nodes = model.decoder_._class_nodes

    assert any(node.temperature != 1 for node in model.nodes_)
    assert_allclose(model.predict_proba(X).T, [own.get(v, reach[v]) for v in nodes], atol=1e-9)


@pytest.mark.parametrize("estimator", [None, MultinomialNB()])
def test_a_row_alone_gets_what_it_gets_in_a_batch(counts, estimator):
    X, y = counts
    model = HierarchicalClassifier(estimator).fit(X, y)

    alone = [model.predict_proba(X[[row]])[0] for row in range(20)]

    assert_allclose(alone, model.predict_proba(X)[:20], rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"method": "h_only"}, {"min_reward": 0.05}])
def test_blocks_give_the_picks_of_the_whole_batch(counts, monkeypatch, options):
    X, y = counts
    model = HierarchicalClassifier(MultinomialNB(), weights="height").fit(X, y)
    decoder = Decoder(Taxonomy.from_paths(y), classes=CLASSES, weights="height")
    whole = decoder.topk(model.predict_proba(X), 3, **options)
    sizes, proba = [], model._proba
    monkeypatch.setattr(row_blocks, "_BLOCK_CELLS", 100 * len(CLASSES))
    monkeypatch.setattr(model, "_least_block", lambda: 1)
    monkeypatch.setattr(model, "_proba", lambda X: sizes.append(X.shape[0]) or proba(X))

    top = model.predict_topk(X, 3, **options)

    assert sizes == [100, 100, 40]
    assert_array_equal(top.labels, whole.labels)
    assert_allclose(top.rewards, whole.rewards)
    assert_allclose(top.expected_loss, whole.expected_loss)


@pytest.mark.parametrize("wrapper", [HierarchicalClassifier, FlatClassifier])
def test_predict_is_the_first_pick_and_not_the_likeliest_class(wrapper):
    y = ["A > x"] * 5 + ["A > y"] * 4 + ["B > z"] * 6
    model = wrapper(DummyClassifier(), costs=[10, 2], calibrate=False).fit(np.zeros((15, 1)), y)

    assert model.predict([[0]]).tolist() == ["A > x"]
    assert model.predict_topk([[0]], 1, method="k_only").labels.tolist() == [["B > z"]]


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("frame", [False, True])
def test_a_whole_pipeline_is_a_node_model(frame, calibrate):
    texts = ["red apple", "green apple", "ripe pear", "soft pear", "pecan nut", "pecan pie"]
    y = ["Fruit > Apple"] * 2 + ["Fruit > Pear"] * 2 + ["Nut"] * 2
    X, words = texts, TfidfVectorizer()
    if frame:
        X = pd.DataFrame({"text": texts}, index=[9, 7, 5, 3, 1, 0])
        words = make_column_transformer((words, "text"))
    node = make_pipeline(words, LogisticRegression(C=100))
    model = HierarchicalClassifier(node, calibrate=calibrate)

    assert model.fit(X, y).predict(X).tolist() == y
    assert model.fit(X, y, [1, 1, 1e-6, 1e-6, 1, 1]).predict(X)[2] != "Fruit > Pear"


def test_many_warnings_become_one(counts):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        HierarchicalClassifier(LogisticRegression(max_iter=1)).fit(*counts)

    assert [item.category for item in caught] == [ConvergenceWarning]
    assert str(caught[0].message).startswith("4 of 4 node models warned, at ['the root', 'A'")
    assert caught[0].filename == __file__


def test_a_failure_names_its_node_and_leaves_no_model(counts):
    X, y = counts
    model = HierarchicalClassifier(MultinomialNB()).fit(X, y)

    with pytest.raises(ValueError, match="model at 'the root', on 240 rows"):
        model.fit(-X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_model_without_probabilities_is_refused(counts):
    with pytest.raises(TypeError, match="no predict_proba"):
        HierarchicalClassifier(LinearSVC()).fit(*counts)


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_parallel_fits_give_the_same_model_under_a_progress_bar(counts, capsys, backend):
    X, y = counts
    plain = HierarchicalClassifier(LogisticRegression()).fit(X, y)
    assert capsys.readouterr().err == ""

    with joblib.parallel_config(backend):
        model = HierarchicalClassifier(LogisticRegression(), n_jobs=2, verbose=True).fit(X, y)

    assert "100%" in capsys.readouterr().err
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X), plain.predict_proba(X))


@pytest.mark.parametrize(
    "given",
    [HierarchicalClassifier(), HierarchicalClassifier(LogisticRegression()), TextClassifier()],
)
def test_a_dask_cluster_fits_the_same_model(counts, given):
    distributed = pytest.importorskip("distributed")
    X, y = examples() if type(given) is TextClassifier else counts
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        model = clone(given).set_params(n_jobs=-1, verbose=True).fit(X, y)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)

    assert sum(executed.values()) > 0
    local = clone(given).fit(X, y)
    assert_allclose(model.predict_proba(X), local.predict_proba(X))


def test_a_frozen_model_is_left_as_it_is(counts):
    X, y = counts
    fitted = LogisticRegression().fit(X, y)

    model = FlatClassifier(FrozenEstimator(fitted)).fit(X[:2], y[:2])

    assert_array_equal(model.classes_, CLASSES)
    assert_array_equal(model.predict_proba(X), fitted.predict_proba(X))


def test_unsorted_classes_are_lined_up():
    fitted = DummyClassifier().fit([[0]] * 4, ["A", "B", "B", "B"])
    fitted.classes_ = np.array(["Z", "B"])

    model = FlatClassifier(FrozenEstimator(fitted)).fit([[0]], ["B"])

    assert model.classes_.tolist() == ["B", "Z"]
    assert model.predict_proba([[0]]).tolist() == [[0.75, 0.25]]


def test_only_the_flat_classifier_takes_a_dag():
    edges = [(None, "P"), (None, "Q"), ("P", "a"), ("P", "b"), ("Q", "b"), ("Q", "c")]
    dag = Taxonomy.from_edges(edges, dag=True)
    X, y = np.zeros((4, 1)), ["a", "b", "b", "c"]

    with pytest.raises(ValueError, match=r"HierarchicalClassifier.* needs a tree"):
        HierarchicalClassifier(taxonomy=dag).fit(X, y)
    model = FlatClassifier(DummyClassifier(), taxonomy=dag).fit(X, y)
    assert model.predict(X).tolist() == ["b"] * 4
    assert np.isnan(model.predict_topk(X, 2, method="h_only").gap).all()


def test_the_default_is_humble_on_noise_and_bold_on_signal():
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=1200)
    y, noise = CLASSES[2:6][codes], rng.normal(size=(1200, 60))
    signal = noise / 10 + np.eye(60)[codes]

    humble = HierarchicalClassifier().fit(noise[:200], y[:200]).predict_proba(noise[200:])
    bold = HierarchicalClassifier().fit(signal[:200], y[:200]).predict_proba(signal[200:])

    assert humble.max(axis=1).mean() < 0.4  # The truth is 0.25, and C = 1 says about 0.7.
    assert bold[np.arange(1000), codes[200:]].mean() > 0.95


def test_the_default_ignores_units_containers_row_order_and_the_scale_of_weights(counts):
    X, y = counts[0].toarray() + np.random.default_rng(0).normal(size=counts[0].shape), counts[1]
    expected = HierarchicalClassifier().fit(X, y).predict_proba(X)
    moved = X * np.logspace(-3, 5, X.shape[1]) + 50

    model = HierarchicalClassifier().fit(sparse.csr_array(moved[::-1]), y[::-1], [1e-3] * len(y))

    assert_allclose(model.predict_proba(moved), expected, atol=1e-3)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("offset", "unit"), [(2020, 1), (48, 0.05), (0, 1e6)])
def test_the_default_reads_a_measurement_among_sparse_columns(hold, offset, unit):
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=400)
    one_hot, measured = np.eye(30)[rng.integers(30, size=400)], rng.normal(codes, 0.1)
    X, y = hold(np.insert(one_hot, 7, offset + unit * measured, axis=1)), CLASSES[2:6][codes]

    assert HierarchicalClassifier().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95


def test_calibration_recovers_a_known_overconfidence():
    # Naive Bayes counts each of three copies of a feature, so its logits are three times too big.
    rng = np.random.default_rng(0)
    top, below = rng.integers(2, size=(2, 10_000))
    y = np.array(["A > x", "A > y", "B > x", "B > y"])[2 * top + below]
    X = np.column_stack([top, below]) + rng.normal(size=(10_000, 2))

    model = HierarchicalClassifier(GaussianNB(), calibrate=True).fit(X[:, [0, 0, 0, 1]], y)

    assert [node.temperature for node in model.nodes_] == pytest.approx([3, 1, 1], rel=0.2)


def test_calibration_leaves_certainty_alone(counts):
    X, y = np.random.default_rng(0).normal(size=(240, 2)), counts[1]
    model = HierarchicalClassifier(DecisionTreeClassifier(random_state=0), calibrate=True)

    assert_allclose(model.fit(X, y).predict_proba(X).sum(axis=1), 1)
    assert [node.temperature for node in model.nodes_] == pytest.approx([1] * 5, abs=1e-3)


def test_a_temperature_reaches_margins_whose_sigmoid_has_rounded_to_one():
    X, y = np.array([[-1.0], [1.0]] * 5), ["a", "b"] * 5
    model = HierarchicalClassifier(make_pipeline(StandardScaler(), LogisticRegression())).fit(X, y)
    (root,) = model.nodes_
    root.temperature = 20.0
    margin = root.estimator.decision_function([[30.0]])[0]
    assert root.estimator.predict_proba([[30.0]])[0, 0] == 0
    proba = model.predict_proba([[30.0]])
    assert proba[0, 0] == pytest.approx(1 / (1 + np.exp(margin / 20)))
