"""`compile` compares its result with the estimator, on rows that it makes up."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.special import softmax
from serving_cases import (
    PATHS,
    assert_parity,
    labels,
    numbers,
    per_parent,
    request_pipeline,
    requests,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import hitopk
from hitopk import FlatClassifier, HierarchicalClassifier, TextClassifier
from hitopk.serving.from_sklearn import _probe

pytestmark = pytest.mark.filterwarnings("error:the compiled model is unchecked")

Y = labels(90)
CODES = np.arange(90) % len(PATHS)
SIGNAL = numbers() + np.eye(9, 6)[CODES] * 2
TEXTS = [f"Kind{code} kind{code} word{row % 7}" for row, code in enumerate(CODES)]


def assert_refused(model):
    with pytest.raises(TypeError, match=r"other probabilities .* on \d+ of \d+ made-up rows"):
        hitopk.compile(model)


def alter(monkeypatch, owner, method, change):
    """Make a method give `change` of its result, as a new scikit-learn might."""
    own = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *args, **kw: change(own(*args, **kw)))


@pytest.mark.parametrize(
    ("owner", "method", "change"),
    [
        (TfidfTransformer, "transform", lambda X: X * 0.95),
        (CountVectorizer, "build_preprocessor", lambda _: str),  # No lower case.
        (CountVectorizer, "_word_ngrams", lambda terms: [x for x in terms if " " not in x]),
        (CountVectorizer, "_word_ngrams", lambda terms: list(set(terms))),  # No repeats.
        (OneHotEncoder, "transform", lambda X: X[:, [1, 0, 2, 3]]),
        (StandardScaler, "transform", lambda X: X * 1.05),
    ],
)
def test_a_step_that_works_another_way_is_caught(monkeypatch, owner, method, change):
    pipeline = request_pipeline()
    hitopk.compile(pipeline)
    alter(monkeypatch, owner, method, change)
    assert_refused(pipeline)


def test_a_difference_in_missing_values_alone_is_caught(monkeypatch):
    pipeline = request_pipeline()
    monkeypatch.setattr(SimpleImputer, "transform", lambda _, X: np.nan_to_num(X, nan=4e4))
    assert_refused(pipeline)


def test_a_difference_in_unknown_categories_alone_is_caught(monkeypatch):
    pipeline = make_pipeline(
        OneHotEncoder(handle_unknown="ignore", sparse_output=False), per_parent()
    )
    pipeline.fit([[f"kind {code}"] for code in CODES], Y)
    alter(
        monkeypatch, OneHotEncoder, "transform", lambda X: X + (X.sum(axis=1) == 0)[:, None] * X[0]
    )
    assert_refused(pipeline)


def test_the_few_terms_that_a_selector_keeps_are_tried(monkeypatch):
    texts = [
        f"{text} " + " ".join(f"w{row}x{i}" for i in range(200)) for row, text in enumerate(TEXTS)
    ]
    pipeline = make_pipeline(CountVectorizer(), SelectKBest(chi2, k=3), per_parent()).fit(texts, Y)
    alter(monkeypatch, SelectKBest, "transform", lambda X: X * 2)
    assert_refused(pipeline)


@pytest.mark.parametrize(("centre", "unit"), [(0, 1), (0, 1e-6), (0, 1e6), (2020, 3), (1e9, 1e4)])
@pytest.mark.parametrize("wrapper", [FlatClassifier, HierarchicalClassifier])
def test_numbers_are_tried_on_their_own_scale(monkeypatch, wrapper, centre, unit):
    model = wrapper(LinearDiscriminantAnalysis()).fit(centre + unit * SIGNAL, Y)
    hitopk.compile(model)
    # This leaves a row that is sure of one class as it was.
    alter(monkeypatch, LinearDiscriminantAnalysis, "decision_function", lambda z: z * 1.05)
    assert_refused(model)


def test_an_estimator_that_gives_even_probabilities_is_caught(monkeypatch):
    model = FlatClassifier(LogisticRegression()).fit(SIGNAL, Y)
    alter(monkeypatch, LogisticRegression, "predict_proba", lambda p: softmax(p * 0, axis=1))
    assert_refused(model)


@pytest.mark.parametrize("classes", [2, 9])
@pytest.mark.parametrize("inner", [LogisticRegression(), LinearDiscriminantAnalysis()])
def test_calibrated_probabilities_compile_rightly_or_are_refused_by_name(
    monkeypatch, inner, classes
):
    model = FlatClassifier(CalibratedClassifierCV(inner, ensemble=False, cv=2))
    model.fit(SIGNAL, labels(90, PATHS[-classes:]))
    if sklearn.__version__.startswith(("1.8.", "1.9.")):
        assert_parity(model, SIGNAL, k=2)
        return
    with pytest.raises(TypeError, match=f"CalibratedClassifierCV.* a {type(inner).__name__}'s"):
        hitopk.compile(model)
    if classes > 2:  # The made-up rows find it unaided.
        monkeypatch.setattr("hitopk.serving.from_sklearn._classifiers._CALIBRATES_PROBA", False)
        assert_refused(model)


@pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::RuntimeWarning"
)
@pytest.mark.parametrize(
    "inner",
    [
        LogisticRegression(max_iter=20),
        MultinomialNB(),
        SGDClassifier("log_loss", max_iter=20, random_state=0),
        OneVsRestClassifier(SGDClassifier("log_loss", max_iter=20, random_state=0)),
        CalibratedClassifierCV(LinearSVC(), ensemble=False, cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.parametrize("wrapper", [FlatClassifier, HierarchicalClassifier])
def test_a_right_model_is_never_refused_however_badly_scaled(wrapper, inner):
    rng = np.random.default_rng(0)
    for dtype in (np.float32, np.float64) * 2:
        X = abs(SIGNAL + rng.choice([0, 100], 6)) * 10.0 ** rng.integers(-3, 5, 6)
        model = wrapper(inner).fit(X.astype(dtype), Y)
        assert hitopk.compile(model).classes == tuple(model.classes_)


def test_gaps_that_only_one_branch_fills_are_left_out(monkeypatch):
    pipeline = make_pipeline(make_union("passthrough", SimpleImputer()), per_parent()).fit(
        SIGNAL, Y
    )
    hitopk.compile(pipeline)
    alter(monkeypatch, SimpleImputer, "transform", lambda X: X * 2)
    assert_refused(pipeline)


def test_a_model_of_polars_frames_is_checked_without_pandas(monkeypatch):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"text": TEXTS, "kind": CODES, "size": SIGNAL[:, 0]})
    columns = make_column_transformer(
        (TfidfVectorizer(), "text"), (OneHotEncoder(), ["kind"]), (StandardScaler(), ["size"])
    )
    pipeline = make_pipeline(columns, per_parent()).fit(frame, Y)
    monkeypatch.setattr(_probe, "find_spec", lambda name: name != "pandas")
    hitopk.compile(pipeline)
    alter(monkeypatch, StandardScaler, "transform", lambda X: -X)
    assert_refused(pipeline)


def test_an_estimator_that_cannot_be_run_is_compiled_with_a_warning(monkeypatch):
    pipeline = request_pipeline()
    monkeypatch.setattr(_probe, "find_spec", lambda name: None)  # Nothing makes a frame.
    with pytest.warns(UserWarning, match="unchecked.*rows of your own") as caught:
        model = hitopk.compile(pipeline)
    assert caught[0].filename == __file__
    np.testing.assert_allclose(
        model.predict_proba(requests()), pipeline.predict_proba(requests()), atol=1e-6
    )


@pytest.mark.filterwarnings("error")
def test_the_check_is_silent_and_leaves_the_estimator_as_it_was():
    frame = pd.DataFrame({"kind": [f"kind {code}" for code in CODES]})
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="warn"), HierarchicalClassifier()).fit(
        frame, Y
    )
    before = pickle.dumps(pipeline)
    hitopk.compile(pipeline)
    assert pickle.dumps(pipeline) == before


def test_a_text_classifier_needs_no_check_as_it_predicts_through_its_compiled_model():
    model = TextClassifier().fit(TEXTS, Y)
    assert hitopk.compile(model) is hitopk.compile(model)
    np.testing.assert_array_equal(
        hitopk.compile(model).predict_proba(TEXTS), model.predict_proba(TEXTS)
    )
