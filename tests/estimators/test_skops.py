"""skops is the format in which MLflow stores a scikit-learn model by default."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hitopk
from hitopk import Calibrator, Decoder, FlatClassifier, HierarchicalClassifier, TextClassifier
from hitopk.ensembles import BinaryTreeClassifier, CARMClassifier, RootedDAGClassifier
from hitopk.estimators import ConditionalLogitClassifier
from tests.toy_encoder import examples

skops = pytest.importorskip("skops.io")

PATHS = ["A", "A > x", "A > y > 1", "A > y > 2", "B > z", "C"]
CODES = np.arange(240) % 6
X = np.random.default_rng(0).normal(size=(240, 6)) + 2 * np.eye(6)[CODES]
TEXTS = [f"word{row.argmax()} and café{row.argmin()}" for row in X]
BY_ID = hitopk.Taxonomy.from_paths(dict(enumerate(PATHS)))
WEIGHTS = {BY_ID.path(node): 1 + len(str(node)) for _, node in BY_ID.edges}

MODELS = {
    "default": (HierarchicalClassifier, X),
    "per parent": (lambda **o: HierarchicalClassifier(GaussianNB(), calibrate=True, **o), X),
    "flat": (lambda **o: FlatClassifier(LogisticRegression(), **o), X),
    "calibrated": (lambda **o: FlatClassifier(LogisticRegression(), calibrate=True, **o), X),
    "text": (TextClassifier, TEXTS),
    "tf-idf": (lambda **o: make_pipeline(TfidfVectorizer(), HierarchicalClassifier(**o)), TEXTS),
    "search": (
        lambda **o: GridSearchCV(
            FlatClassifier(LogisticRegression(), **o),
            {"estimator__C": [1, 2]},
            scoring=hitopk.metrics.topk_scorer(2),
            cv=2,
        ),
        X,
    ),
    "binary tree": (lambda **_: BinaryTreeClassifier(random_state=0), X),
    "balanced": (lambda **_: BinaryTreeClassifier(split="balanced", bagging=2, random_state=0), X),
    "dag": (lambda **_: RootedDAGClassifier(random_state=0), X),
    "rules": (lambda **_: CARMClassifier(), X),
    "mixed rules": (
        lambda **_: CARMClassifier(),
        [[t[:5], x] for t, x in zip(TEXTS, X[:, 0], strict=True)],
    ),
}


def stored(thing):
    contents = skops.dumps(thing)
    asked = skops.get_untrusted_types(data=contents)
    assert {name.partition(".")[0] for name in asked} <= {"hitopk", "numpy", "scipy", "sklearn"}
    return skops.loads(contents, trusted=asked)


def assert_same_answers(model, X):
    proba = model.predict_proba(X)  # What a first use caches must not be in the way.
    again = stored(model)
    np.testing.assert_array_equal(again.predict_proba(X), proba, strict=True)
    np.testing.assert_array_equal(again.predict(X), model.predict(X), strict=True)
    if "CARM" not in repr(model):
        for options in ({}, {"min_reward": 0.1}):
            ours, theirs = (hitopk.predict_topk(m, X, 3, **options) for m in (again, model))
            np.testing.assert_array_equal(ours.labels, theirs.labels, strict=True)
            np.testing.assert_array_equal(ours.rewards, theirs.rewards)
    return again


@pytest.mark.parametrize("name", MODELS)
def test_an_estimator_comes_back_with_the_same_answers(name):
    make, X = MODELS[name]
    assert_same_answers(make().fit(X, np.take(PATHS, CODES)), X)


@pytest.mark.parametrize("name", MODELS)
def test_so_does_one_in_a_pipeline_with_ids_and_weights(name):
    make, rows = MODELS[name]
    first = StandardScaler() if rows is X else "passthrough"
    model = make_pipeline(first, make(taxonomy=BY_ID, weights=WEIGHTS))
    again = assert_same_answers(model.fit(rows, CODES), rows)
    assert repr(again) == repr(model)


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_so_does_a_conditional_logit(wrap):
    scores = np.dstack([X, X**2])
    model = wrap(ConditionalLogitClassifier(PATHS)).fit(scores, np.take(PATHS, CODES))
    assert_same_answers(model, scores)


def test_a_text_model_that_came_back_compiles_to_the_same_file():
    model = TextClassifier(BY_ID, descriptions={0: "first", ("A", "y"): ["why"]}).fit(TEXTS, CODES)
    before, after = (hitopk.compile(m).__reduce__()[1] for m in (model, stored(model)))
    assert before == after


def test_a_calibrator_comes_back_with_its_decoder():
    calibrator = Calibrator(Decoder(BY_ID, classes=range(6)), k=2).fit(X, CODES)
    again = stored(calibrator)
    assert again.decoder == calibrator.decoder
    np.testing.assert_array_equal(again.predict_proba(X), calibrator.predict_proba(X))


def test_an_encoder_is_stored_by_its_name(library):
    texts, y = examples()
    assert assert_same_answers(
        TextClassifier(encoder="toy/topics").fit(texts, y), texts
    ).encoder_weight_
