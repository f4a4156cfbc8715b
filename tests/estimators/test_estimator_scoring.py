import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import sem
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hitopk
from hitopk import HierarchicalClassifier, Taxonomy
from hitopk.metrics import compare_methods, topk_scorer

CLASSES = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
Y = [CLASSES[0]] * 4 + [CLASSES[1]] * 3 + [CLASSES[2]]
PROBA = [[0.5, 0.375, 0.125]] * 8
WEIGHTS = {"Fruit": 8, "Nut": 8, **dict.fromkeys(CLASSES, 2)}


@pytest.mark.parametrize("loss", [{"costs": [10, 2]}, {"weights": WEIGHTS}])
def test_the_comparison_matches_a_hand_calculation(loss):
    scores = compare_methods(Y, PROBA, 2, classes=CLASSES, **loss)

    # K-H picks Apple and Pecan, and the plain top-2 picks Apple and Pear.
    kh, plain = np.array([0, 0, 0, 0, 2, 2, 2, 0]), np.array([0, 0, 0, 0, 0, 0, 0, 10])
    assert list(scores) == ["kh", "h_only", "k_only"]
    assert (scores["kh"].loss, scores["k_only"].loss, scores["kh"].saving) == (0.75, 1.25, 0.5)
    assert scores["kh"].standard_error == pytest.approx(sem(kh))
    assert scores["kh"].saving_error == pytest.approx(sem(plain - kh))
    assert (scores["kh"].exact_hits, scores["kh"].hits_given_up) == (5 / 8, 2 / 8)
    assert scores["kh"].match_rates == (0, 3 / 8, 5 / 8)


def test_the_comparison_weighs_rows_and_takes_logits():
    scores = compare_methods(
        CLASSES,
        np.log(PROBA[:3]),
        2,
        classes=CLASSES,
        costs=[10, 2],
        logits=True,
        sample_weight=[4, 3, 1],
    )

    assert (scores["kh"].loss, scores["kh"].expected_loss) == pytest.approx((0.75, 0.75))


def test_the_comparison_names_a_mismatch_of_rows():
    with pytest.raises(ValueError, match="y_true has 3 rows, and proba has 8"):
        compare_methods(CLASSES, PROBA, 2, classes=CLASSES)


def test_a_label_that_training_never_saw_is_scored_by_its_place():
    X = np.zeros((8, 1))
    model = HierarchicalClassifier(DummyClassifier()).fit(X, Y)
    scorer = topk_scorer(1, costs=[10, 2, 1])

    unseen = {"Fruit > Fig": -2, "Seed > Flax": -10, "Fruit > Apple > Gala": -1, "Fruit": -2}
    assert {label: scorer(model, X[:1], [label]) for label in unseen} == unseen
    assert compare_methods(["Fruit > Fig"], PROBA[:1], 1, classes=CLASSES)["kh"].loss == 0.5


def test_the_scorer_borrows_what_it_is_not_given_from_the_classifier():
    taxonomy = Taxonomy.from_paths(dict(enumerate(CLASSES)))
    X, y = np.zeros((8, 1)), [CLASSES.index(label) for label in Y]
    final = HierarchicalClassifier(DummyClassifier(), taxonomy=taxonomy, costs=[10, 2])
    model = make_pipeline(StandardScaler(), final).fit(X, y)

    assert topk_scorer(2)(model, X, y) == -0.75
    assert topk_scorer(2, method="k_only")(model, X, y) == -1.25
    assert topk_scorer(2, weights="height")(model, X, y) == -0.25
    assert topk_scorer(2)(model, X, y, sample_weight=[0] * 4 + [1] * 4) == -1.5


@pytest.mark.parametrize("loss", [{"costs": [10, 2]}, {"weights": WEIGHTS}])
def test_cross_validation_survives_folds_that_miss_a_class(loss):
    model = HierarchicalClassifier(DummyClassifier(), **loss)

    scores = cross_val_score(model, np.zeros((8, 1)), Y, cv=KFold(2), scoring=topk_scorer(1))

    # The first fold never sees Apple and picks Pear. The second knows Apple alone.
    assert_allclose(scores, [-2, -(2 + 2 + 2 + 10) / 4])


def test_picks_reach_through_a_search_over_nested_pipelines():
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=90)
    X, y = np.eye(3)[codes] * 300 + rng.normal(500, 100, (90, 3)), np.array(CLASSES)[codes]
    inner = make_pipeline("passthrough", HierarchicalClassifier(LogisticRegression()))
    name = "pipeline__hierarchicalclassifier__estimator__C"
    search = GridSearchCV(
        make_pipeline(StandardScaler(), inner), {name: [1e-6, 1]}, scoring=topk_scorer(1), cv=2
    )
    with pytest.raises(ValueError, match="Fit it"):
        hitopk.predict_topk(search, X, 2)

    search = pickle.loads(pickle.dumps(search.fit(X, y)))

    assert search.best_params_ == {name: 1}
    options = {"method": "k_only", "min_reward": 0.01}
    direct = search.best_estimator_[-1][-1].decoder_.topk(search.predict_proba(X), 2, **options)
    top = hitopk.predict_topk(FrozenEstimator(search), X, 2, **options)
    assert_array_equal(top.labels, direct.labels)


def test_any_final_estimator_with_predict_topk_will_do():
    class Own(DummyClassifier):
        def predict_topk(self, X, k):
            return X.tolist(), k

    X, y = [[0], [2]], ["A", "B"]

    assert hitopk.predict_topk(make_pipeline(StandardScaler(), Own()).fit(X, y), X, 3) == (
        [[-1], [1]],
        3,
    )
    with pytest.raises(TypeError, match="FlatClassifier"):
        hitopk.predict_topk(DummyClassifier().fit(X, y), X, 3)


def test_the_metrics_do_not_import_scikit_learn():
    code = "import sys, hitopk.metrics; sys.exit('sklearn' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
