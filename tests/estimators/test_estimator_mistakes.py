"""Slips that would otherwise give a wrong answer, or an error about something else."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from hitopk import FlatClassifier, HierarchicalClassifier, Taxonomy, join_levels
from hitopk.estimators import ConditionalLogitClassifier
from hitopk.metrics import compare_methods, topk_scorer

X, Y = np.eye(3), ["A > x", "A > y", "B > z"]
FROZEN = FrozenEstimator(DummyClassifier().fit(X, [0, 1, 1]))
both = pytest.mark.parametrize("wrapper", [HierarchicalClassifier, FlatClassifier])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": FROZEN}, "use FlatClassifier"),
        ({"estimator": make_pipeline("passthrough", FROZEN)}, "use FlatClassifier"),
        ({"estimator": LogisticRegression(class_weight={0: 9})}, "pass sample_weight"),
        ({"estimator": GaussianNB(priors=[0.9, 0.1])}, "estimator__priors"),
        ({"estimator": KNeighborsClassifier(metric="precomputed")}, "precomputed distances"),
        ({"estimator": make_pipeline(LogisticRegression(class_weight={0: 9}))}, "__class_weight"),
        ({"calibrate": "isotonic"}, "True or False"),
    ],
)
def test_settings_that_cannot_apply_to_a_node_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        HierarchicalClassifier(**options).fit(X, Y)


def test_texts_given_to_the_default_point_to_a_vectoriser():
    with pytest.raises(ValueError, match="TfidfVectorizer"):
        HierarchicalClassifier().fit(["apple", "pear", "pecan"], Y)


@both
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame({"text": ["pear", "pecan"]}), "gave 1 rows for 2 rows"),
        ({"text": ["pear", "pecan"]}, "one item per row"),
        ([], "no rows"),
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_a_column_name_is_not_taken_for_the_texts(wrapper, rows, message):
    node = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = wrapper(node).fit(["apple", "pear", "pecan"], Y)

    with pytest.raises((TypeError, ValueError), match=message):
        model.predict_topk(rows, 2)


@both
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.array([b"a", b"b", b"c"]), r"y\[0\] is b'a'"),
        ([{"a"}, {"b"}, {"c"}], r"y\[0\] is \{'a'\}"),
        (pd.Series([np.array(["a", "b"]), np.array(["a"]), np.array(["c"])]), "join_levels"),
        (sparse.csr_array(X), "y is a sparse matrix"),
    ],
)
def test_what_is_not_a_label_is_named(wrapper, y, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wrapper(DummyClassifier()).fit(X, y)


@both
def test_weights_are_not_lost_to_the_wrong_sep(wrapper):
    weights = {"A": 5, "A/x": 1, "A/y": 1, "B": 2}

    with pytest.raises(ValueError, match="weights names 'A', but no label holds sep='>'"):
        wrapper(DummyClassifier(), weights=weights).fit(X, ["A/x", "A/y", "B"])


def test_a_series_of_weights_may_cover_more_than_a_flat_fold():
    weights = pd.Series({"A": 5, "Ab": 4, "B": 2, "C": 1, "C > z": 1})

    model = HierarchicalClassifier(DummyClassifier(), weights=weights).fit(X, ["Ab", "Ab", "B"])

    assert model.predict_topk(X[:1], 1).expected_loss == pytest.approx([2 / 3])


def test_codes_and_paths_are_not_scored_against_each_other():
    with pytest.raises(ValueError, match="y_true holds 0, and the classes are such as 'A > x'"):
        compare_methods([0, 1, 2], X, 1, classes=Y)
    with pytest.raises(ValueError, match=r"y\[0\] is 'A > x', and the model's classes .* 0\."):
        FlatClassifier(FROZEN).fit(X, Y)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ({"costs": [1, 2]}, "cannot rise"),
        ({"taxonomy": Y}, "must be a Taxonomy"),
        ({"taxonomy": Taxonomy.from_paths(Y), "weights": {"A": 1}}, "weights lacks"),
    ],
)
def test_a_bad_loss_is_refused_before_any_fit(loss, message):
    with pytest.raises((TypeError, ValueError), match=message):
        topk_scorer(2, **loss)
    with pytest.raises((TypeError, ValueError), match=message):
        FlatClassifier(LogisticRegression(), **loss).fit("features that no fit could read", Y)


@both
def test_routed_weights_reach_the_model_and_the_scorer(wrapper):
    rows = np.arange(3)
    with config_context(enable_metadata_routing=True):
        node = make_pipeline(DummyClassifier().set_fit_request(sample_weight=True))
        model = wrapper(node, costs=[10, 2]).set_fit_request(sample_weight=True)
        options = {"cv": [(rows, rows)], "params": {"sample_weight": np.array([1, 2, 7])}}

        scores = cross_val_score(model, X, Y, scoring=topk_scorer(1), **options)

    assert_allclose(scores, [-3])  # It picks "B > z", and the rest weigh 3 in 10.


def test_precomputed_distances_are_split_both_ways():
    places = np.arange(12) % 3
    model = FlatClassifier(KNeighborsClassifier(1, metric="precomputed"))

    scores = cross_val_score(model, abs(places - places[:, None]), Y * 4, cv=2)

    assert scores.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"top": "A", "below": "x"}, "row 0 of the table .* not dict"),
        (["A", b"x"], "row 0 has b'x' in column 1"),
        (["A:", "x"], "row 0 has a name that runs into sep='::'"),
    ],
)
def test_levels_that_would_join_into_another_path_are_refused(row, message):
    with pytest.raises((TypeError, ValueError), match=message):
        join_levels([row], sep="::")


def test_the_conditional_logit_needs_ordered_classes_and_some_scores():
    with pytest.raises(TypeError, match="classes must be an ordered"):
        ConditionalLogitClassifier(set(Y)).fit(np.ones((3, 3, 1)), Y)
    with pytest.raises(ValueError, match="holds no scores"):
        ConditionalLogitClassifier(Y).fit(np.ones((3, 3, 0)), Y)
