import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import hitopk
from hitopk.ensembles import BinaryTreeClassifier, CARMClassifier, RootedDAGClassifier

X, y = make_blobs(240, 4, centers=4, cluster_std=2, center_box=(15, 35), random_state=0)
hierarchies = pytest.mark.parametrize(
    "model",
    [
        BinaryTreeClassifier(prune=False, random_state=0),
        BinaryTreeClassifier(split="divisive", prune=False, random_state=0),
        BinaryTreeClassifier(split="balanced", random_state=0),
        RootedDAGClassifier(random_state=0),
    ],
    ids=["kmeans", "divisive", "balanced", "dag"],
)


def using(model, estimator, **options):
    return clone(model).set_params(estimator=estimator, **options)


@parametrize_with_checks(
    [
        BinaryTreeClassifier(),
        BinaryTreeClassifier(split="balanced", bagging=3, strategy="single"),
        BinaryTreeClassifier(DecisionTreeClassifier(), split="divisive", prune=False),
        CARMClassifier(),
        RootedDAGClassifier(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@hierarchies
def test_a_seed_fixes_the_result_and_pickling_keeps_it(model):
    model = using(model, ExtraTreeClassifier(max_depth=2), bagging=3)
    first = model.fit(X, y).predict_proba(X)

    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), first)
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), first)
    assert (model.set_params(random_state=1).fit(X, y).predict_proba(X) != first).any()


@hierarchies
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, pd.DataFrame, list])
@pytest.mark.parametrize("estimator", [MultinomialNB(), CARMClassifier()], ids=["nb", "carm"])
def test_every_form_of_x_gives_the_same_model(model, form, estimator):
    model = using(model, estimator)
    dense = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(form(X), y).predict_proba(form(X)), dense)


@hierarchies
def test_node_models_get_a_frame_with_its_names_text_and_gaps(model):
    frame = pd.DataFrame({"size": X[:, 0], "kind": np.array(list("wxyz"))[y]}, index=y[::-1])
    frame.iloc[::7, 0] = np.nan
    columns = make_column_transformer(
        (SimpleImputer(), ["size"]), (OneHotEncoder(handle_unknown="ignore"), ["kind"])
    )
    for estimator in (make_pipeline(columns, DecisionTreeClassifier()), CARMClassifier()):
        assert using(model, estimator).fit(frame, y).score(frame, y) > 0.95


@hierarchies
@pytest.mark.parametrize(
    "estimator", [RidgeClassifier(class_weight="balanced"), SVC(decision_function_shape="ovo")]
)
def test_a_classifier_without_probabilities_will_do(model, estimator):
    assert using(model, make_pipeline(StandardScaler(), estimator)).fit(X, y).score(X, y) > 0.8


def test_nodes_too_small_for_the_estimator_get_frequencies_and_one_warning():
    tree = BinaryTreeClassifier(KNeighborsClassifier(130), split="balanced")
    with pytest.warns(FitFailedWarning, match="2 node models.*120 rows") as caught:
        tree.fit(X, y)
    assert len(caught) == 1
    proba = tree.predict_proba(X)
    np.testing.assert_allclose(proba[:, 0], proba[:, 1])
    with pytest.raises(ValueError, match="n_neighbors"):
        tree.set_params(estimator__n_neighbors=500).fit(X, y)


@pytest.mark.parametrize("method", [None, "kh"])
def test_topk_reaches_through_a_pipeline(method):
    tree = BinaryTreeClassifier(split="balanced", threshold=0)
    pipeline = make_pipeline(StandardScaler(), tree).fit(X, y)
    expected = tree.decoder_.topk(pipeline.predict_proba(X), 2, method=method or "k_only")
    top = hitopk.predict_topk(pipeline, X, 2, method=method)
    np.testing.assert_array_equal(top.labels, expected.labels)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (BinaryTreeClassifier(split="random"), ValueError, "split must be one of"),
        (BinaryTreeClassifier(prune="no"), ValueError, "prune must be one of"),
        (BinaryTreeClassifier(bagging=0), ValueError, "bagging must be at least 1"),
        (BinaryTreeClassifier(LinearRegression()), TypeError, "must be a scikit-learn classifier"),
        (BinaryTreeClassifier(GaussianNB), TypeError, "must be a scikit-learn classifier"),
        (BinaryTreeClassifier(FrozenEstimator(GaussianNB().fit(X, y))), TypeError, "frozen"),
        (BinaryTreeClassifier(SVC(kernel="precomputed")), ValueError, "Pass the features"),
        (BinaryTreeClassifier(SVC(class_weight={0: 9})), ValueError, "estimator__class_weight"),
        (BinaryTreeClassifier(GaussianNB(priors=[0.9, 0.1])), ValueError, "estimator__priors"),
        (
            RootedDAGClassifier(make_pipeline(MultinomialNB(class_prior=[0.25] * 4))),
            ValueError,
            "estimator__multinomialnb__class_prior",
        ),
        (RootedDAGClassifier(strategy="all"), ValueError, "strategy must be one of"),
        (RootedDAGClassifier(threshold=10), ValueError, "threshold is 10.*between 0 and 1"),
        (CARMClassifier(min_support=5), ValueError, "min_support is 5"),
        (CARMClassifier(n_bins=1), ValueError, "n_bins must be at least 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_options_are_named(model, error, message):
    with pytest.raises(error, match=message):
        model.fit(X, y)


@hierarchies
def test_categorical_naive_bayes_takes_categories_that_a_node_never_saw(model):
    codes = np.digitize(X, [18, 22, 26, 30, 34])
    model = clone(model).set_params(threshold=0)
    expected = using(model, CategoricalNB(min_categories=codes.max(axis=0) + 1)).fit(codes, y)
    found = using(model, CategoricalNB()).fit(codes, y)
    np.testing.assert_array_equal(found.predict_proba(codes), expected.predict_proba(codes))


def test_a_node_that_fails_on_an_unseen_value_says_why():
    strict = make_pipeline(OneHotEncoder(), MultinomialNB())
    tree = BinaryTreeClassifier(strict, split="balanced", threshold=0).fit(y[:, None], y)
    with pytest.raises(ValueError, match=r"(?s)unknown categories.*node with 120 training rows"):
        tree.predict(y[:, None])


def test_carm_nodes_take_text_in_a_column_that_was_all_gaps_for_them():
    frame = pd.DataFrame({"size": [0, 0, 1, 1, 2, 2], "kind": [None] * 4 + ["x"] * 2})
    tree = BinaryTreeClassifier(CARMClassifier(), split="balanced").fit(frame, list("aabbcc"))
    assert tree.predict(pd.DataFrame({"size": [0, 1], "kind": "y"})).tolist() == ["a", "b"]


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_a_pipeline_takes_texts_unless_the_rows_are_clustered(form):
    texts = form(["red apple", "green pear", "ripe plum", "red plum"])
    labels = ["apple", "pear", "plum", "plum"]
    reader = make_pipeline(CountVectorizer(), MultinomialNB(fit_prior=False))
    for model in (BinaryTreeClassifier(split="balanced"), RootedDAGClassifier()):
        model.fit(pd.DataFrame(X, columns=list("abcd")), y).set_params(estimator=reader)
        assert model.fit(texts, labels).predict(texts).tolist() == labels
        assert not hasattr(model, "n_features_in_")
    with pytest.raises(ValueError, match="vectorizer before the tree"):
        BinaryTreeClassifier(reader).fit(texts, labels)


@pytest.mark.parametrize("model", [BinaryTreeClassifier(), RootedDAGClassifier(), CARMClassifier()])
def test_a_failed_fit_leaves_no_mix_of_two_models(model):
    model.fit(X, y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.fit(X, list("wxyz"))
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_labels_of_another_type_are_named():
    with pytest.raises(TypeError, match=r"y\[0\] is .*a str or an int"):
        BinaryTreeClassifier().fit(X, y.astype("datetime64[D]"))


def test_showing_needs_a_fit():
    for model in (BinaryTreeClassifier(), CARMClassifier()):
        with pytest.raises(NotFittedError):
            model.export_text()
