import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.datasets import make_blobs
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from benches import uci
from hitopk import BinaryTreeClassifier, Decoder
from hitopk.ensembles._split import CLUSTERERS, as_points, cluster

SPLITS = ["kmeans", "divisive", "balanced"]
BARE = {"stop": False, "reroute": False, "prune": False}


def blobs(classes=7, rows=700, spread=1.0):
    X, y = make_blobs(rows, 4, centers=classes, cluster_std=spread, random_state=0)
    return X, np.array(list("abcdefghijklm"))[y]


def twin_blobs(rows):
    """Each class is two distant blobs, which one Gaussian cannot fit."""
    X, y = make_blobs(rows, 2, centers=12, cluster_std=0.3, random_state=3)
    return X, y % 6


def noise(rows=600, classes=4):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 3)), rng.integers(classes, size=rows)


def depths(tree):
    found = [0] * len(tree._nodes)
    for place, node in enumerate(tree._nodes):
        for child in node.children:
            found[child] = found[place] + 1
    return found


def assert_sound(model, X):
    proba = model.predict_proba(X)
    assert (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_seven_classes_take_the_six_classifiers_of_the_thesis():
    tree = BinaryTreeClassifier(split="balanced").fit(*blobs())

    assert tree.n_classifiers_ == 6
    assert tree.export_text().startswith("Classifier (a, b, c, d) (e, f, g) [700 rows]\n")
    assert tree.taxonomy_.path("c") == ("(a, b, c, d)", "(c, d)", "c")
    assert tree.taxonomy_.path("g") == ("(e, f, g)", "g")


@pytest.mark.parametrize("classes", [1, 2, 3, 8, 13])
@pytest.mark.parametrize("bagging", [1, 3])
def test_balanced_takes_one_classifier_fewer_than_classes_even_on_noise(classes, bagging):
    tree = BinaryTreeClassifier(split="balanced", bagging=bagging).fit(*noise(90, classes))
    assert tree.n_classifiers_ == (classes - 1) * bagging


def test_threshold_zero_gives_the_product_along_each_path():
    X, y = blobs(3, spread=6)
    top = GaussianNB().fit(X, y == "c").predict_proba(X)
    below = GaussianNB().fit(X[y != "c"], y[y != "c"]).predict_proba(X)

    tree = BinaryTreeClassifier(split="balanced", threshold=0).fit(X, y)

    np.testing.assert_allclose(tree.predict_proba(X), np.c_[top[:, :1] * below, top[:, 1]])


def test_multiple_path_mends_a_wrong_first_turn():
    # "c" lies between "a" and "b", whose group is likelier at 1 but splits its share in two.
    X = np.array([[-3.0], [3.0], [-3.0], [3.0], [-2.0], [2.0]])
    y = list("aabbcc")
    left, right = 4 * norm.pdf(1, 0, 3), 2 * norm.pdf(1, 0, 2)
    assert left / 2 < right < left
    tree = BinaryTreeClassifier(split="balanced").fit(X, y)

    assert tree.predict([[1.0]]) == ["c"]
    expected = np.array([left / 2, left / 2, right]) / (left + right)
    np.testing.assert_allclose(tree.predict_proba([[1.0]])[0], expected)
    for narrow in ({"threshold": 0.45}, {"threshold": 0.1, "strategy": "single"}):
        np.testing.assert_allclose(
            tree.set_params(**narrow).predict_proba([[1.0]]), [[0.5, 0.5, 0]]
        )


@pytest.mark.parametrize("split", ["kmeans", "divisive"])
def test_a_class_in_two_clusters_sums_its_leaves(split):
    X = np.r_[np.linspace(-7, -3, 60), np.linspace(3, 7, 60)][:, None]
    y = np.repeat(list("abbc"), 30)
    tree = BinaryTreeClassifier(split=split, prune=False, threshold=0, random_state=0).fit(X, y)
    at = [[0.02]]
    top = GaussianNB().fit(X, X[:, 0] > 0).predict_proba(at)[0]
    a, b_low = top[0] * GaussianNB().fit(X[:60], y[:60]).predict_proba(at)[0]
    b_high, c = top[1] * GaussianNB().fit(X[60:], y[60:]).predict_proba(at)[0]

    np.testing.assert_allclose(tree.predict_proba(at), [[a, b_low + b_high, c]])
    assert tree.taxonomy_ is None
    with pytest.raises(ValueError, match=r"overlap.*balanced"):
        tree.predict_topk(X, 2, method="kh")


def test_divisive_finds_the_splinter_group_of_a_worked_example():
    # 20 is farthest and leaves. 12 is 8 from it and 11 from the rest, so it follows. 2 stays.
    points = np.array([[0.0], [1.0], [2.0], [12.0], [20.0]])
    assert CLUSTERERS["divisive"](points, np.random.RandomState(0)).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("split", ["kmeans", "divisive"])
def test_the_stopping_rule_bounds_a_tree_that_the_bare_algorithm_grows_out(split):
    X, y = noise(400)
    stopped = BinaryTreeClassifier(split=split, prune=False, random_state=0).fit(X, y)
    bare = BinaryTreeClassifier(split=split, random_state=0, **BARE).fit(X, y)

    assert max(depths(stopped)) <= 4
    assert all(node.n_rows >= (50 if node.children else 5) for node in stopped._nodes)
    assert all(len(node.classes) <= 2 for node in bare._nodes if not node.children)
    assert bare.n_classifiers_ > 5 * stopped.n_classifiers_


def test_rerouted_rows_go_where_the_classifier_sends_them():
    X, y = noise()
    stump = DecisionTreeClassifier(max_depth=1)
    for reroute in (True, False):
        tree = BinaryTreeClassifier(stump, reroute=reroute, prune=False, random_state=0).fit(X, y)
        root, left, right = tree._nodes[:3]
        sent = np.bincount(root.committee.members[0][0].predict(X)).tolist()
        assert ([left.n_rows, right.n_rows] == sent) == reroute


@pytest.mark.parametrize("reroute", [True, False])
def test_pruning_beats_the_whole_tree_and_one_model_on_its_own_measure(reroute):
    X, y = twin_blobs(600)
    options = {"strategy": "single", "reroute": reroute, "random_state": 0}
    pruned = BinaryTreeClassifier(**options).fit(X, y)
    whole = BinaryTreeClassifier(prune=False, **options).fit(X, y)

    def cost(model):
        return (model.predict(X) != y).sum() + getattr(model, "n_classifiers_", 1)

    assert 1 < pruned.n_classifiers_ < whole.n_classifiers_
    assert cost(pruned) < min(cost(whole), cost(GaussianNB().fit(X, y)))


def test_pruning_leaves_one_model_where_it_makes_no_errors():
    assert BinaryTreeClassifier(DecisionTreeClassifier()).fit(*noise()).n_classifiers_ == 1


def test_bagging_trains_on_three_disjoint_partitions():
    X, y = np.arange(31.0)[:, None], np.arange(31) % 2
    tree = BinaryTreeClassifier(KNeighborsClassifier(1), split="balanced", bagging=3).fit(X, y)
    models = [model for model, _ in tree._nodes[0].committee.members]

    assert sorted(model.n_samples_fit_ for model in models) == [10, 10, 11]
    assert (sum(model.kneighbors(X)[0] == 0 for model in models) == 1).all()
    votes = np.mean([model.predict_proba(X) for model in models], axis=0)
    np.testing.assert_allclose(tree.predict_proba(X), votes)


def test_a_partition_with_one_group_votes_for_it():
    X, y = np.array([[0.0], [1], [2], [3], [4], [50]]), list("bbbbba")
    tree = BinaryTreeClassifier(DecisionTreeClassifier(), split="balanced", bagging=3).fit(X, y)
    np.testing.assert_allclose(tree.predict_proba([[50], [0]]), [[1 / 3, 2 / 3], [0, 1]])


def test_topk_is_plain_by_default_and_kh_on_request():
    X, y = blobs(spread=6)
    tree = BinaryTreeClassifier(split="balanced", threshold=0).fit(X, y)
    proba = tree.predict_proba(X)
    plain, kh = tree.predict_topk(X, 3), tree.predict_topk(X, 3, method="kh")

    np.testing.assert_array_equal(plain.labels, tree.classes_[np.argsort(-proba)[:, :3]])
    decoder = Decoder(tree.taxonomy_, classes=tree.classes_)
    np.testing.assert_array_equal(kh.indices, decoder.topk(proba, 3).indices)
    assert kh.expected_loss.mean() < plain.expected_loss.mean()


def test_min_reward_is_a_probability_where_groups_overlap():
    X, y = noise()
    tree = BinaryTreeClassifier(prune=False, random_state=0).fit(X, y)
    counts = tree.predict_topk(X, 4, min_reward=0.2501).counts
    np.testing.assert_array_equal(counts, (tree.predict_proba(X) >= 0.2501).sum(axis=1))


@pytest.mark.parametrize(
    "labels", [["(a, a )", "a", "a ", "a > b"], [1.0, 2.0, 3.0, 4.0], [True, False], [-5, 0, 7]]
)
def test_any_labels_come_back_as_they_were(labels):
    y = np.repeat(labels, 2)
    X = (np.arange(len(y)) // 2 + np.arange(len(y)) % 2 / 10)[:, None]
    tree = BinaryTreeClassifier(split="balanced").fit(X, y)
    assert tree.predict(X).dtype == y.dtype
    assert tree.predict_topk(X, 1, method="kh").labels[:, 0].tolist() == y.tolist()


def test_each_node_predicts_once_for_a_whole_block(monkeypatch):
    X, y = blobs(spread=5)
    tree = BinaryTreeClassifier(prune=False, threshold=0, random_state=0).fit(X, y)
    calls, original = [], GaussianNB.predict_proba
    monkeypatch.setattr(
        GaussianNB, "predict_proba", lambda self, X: calls.append(id(self)) or original(self, X)
    )
    tree.predict(X)
    assert len(calls) == len(set(calls)) == tree.n_classifiers_


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("switches", [{}, BARE, {"stop": False}], ids=["default", "bare", "deep"])
class TestAwkwardData:
    def test_identical_rows_with_different_labels(self, split, switches):
        X = np.repeat([[0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], 60, axis=0)
        y = np.concatenate([np.roll([0, 1, 2], -shift).repeat([50, 5, 5]) for shift in range(3)])
        tree = BinaryTreeClassifier(split=split, random_state=0, **switches).fit(X, y)
        assert_sound(tree, X)
        assert tree.predict(X[::60]).tolist() == [0, 1, 2]

    def test_constant_columns_give_the_class_frequencies(self, split, switches):
        X, y = np.full((100, 3), 0.1), np.repeat([0, 1, 2], [50, 30, 20])
        tree = BinaryTreeClassifier(split=split, **switches).fit(X, y)
        np.testing.assert_allclose(tree.predict_proba([[0, 5, 9]]), [[0.5, 0.3, 0.2]])

    def test_a_column_scaled_by_1000_changes_nothing(self, split, switches):
        X, y = blobs(rows=200, spread=3)
        tree = BinaryTreeClassifier(
            GaussianNB(var_smoothing=1e-15), split=split, random_state=0, **switches
        )
        before, scaled = tree.fit(X, y).predict(X), X * [1, 1000, 1, 1]
        assert (tree.fit(scaled, y).predict(scaled) == before).mean() > 0.98

    def test_a_row_too_far_for_any_density_gets_probabilities(self, split, switches):
        tree = BinaryTreeClassifier(split=split, random_state=0, **switches).fit(*blobs(rows=140))
        assert_sound(tree, np.array([[1e300] * 4, [-1e12] * 4]))


@pytest.mark.parametrize("split", ["kmeans", "divisive"])
@pytest.mark.parametrize("far", [1e3, 1e6, 1e12])
def test_one_far_outlier_does_not_stop_the_root(split, far):
    X, y = twin_blobs(1200)
    X, y, X_test, y_test = X[:600], y[:600], X[600:], y[600:]
    tree = BinaryTreeClassifier(split=split, random_state=0)
    clean = tree.fit(X, y).score(X_test, y_test)
    assert clean > GaussianNB().fit(X, y).score(X_test, y_test) + 0.05

    X[0] = far
    assert tree.fit(X, y).score(X_test, y_test) > clean - 0.02
    assert_sound(tree, X)


@pytest.mark.parametrize("split", ["kmeans", "divisive"])
@pytest.mark.parametrize("offset", [1e12, -1e12])
def test_a_sparse_column_far_from_zero_is_clustered_by_its_spread(split, offset):
    groups = np.arange(40) % 2
    X = sparse.csr_array(offset + groups[:, None])
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    sides = cluster(as_points(X), CLUSTERERS[split], 5, np.random.RandomState(0))
    np.testing.assert_array_equal(sides != sides[0], groups)


def test_numbers_declared_as_categories_are_clustered_one_hot():
    frame = pd.DataFrame({"zip": pd.Categorical([10, 20, 90]), "size": [1, 2, 3]})
    np.testing.assert_array_equal(as_points(frame), np.c_[[1, 2, 3], np.eye(3)])


def test_a_small_far_class_is_not_taken_for_outliers():
    X, y = twin_blobs(600)
    X[:3], y[:3] = [[99, 99], [100, 101], [101, 100]], 6
    tree = BinaryTreeClassifier(prune=False, random_state=0).fit(X, y)
    assert tree.predict([[100, 100]]) == [6]


def test_the_default_beats_naive_bayes_on_pendigits(data):
    X, y, X_test, y_test = next(uci.folds("pendigits", 3, 3000))
    tree = BinaryTreeClassifier(random_state=0).fit(X, y)
    assert tree.score(X_test, y_test) > GaussianNB().fit(X, y).score(X_test, y_test) + 0.05
