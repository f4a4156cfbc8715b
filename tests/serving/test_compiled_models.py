"""The linear models, the lazy search, and what cannot be compiled."""

import pickle

import numpy as np
import pytest
from serving_cases import PATHS, assert_parity, labels, numbers, per_parent, requests
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import (
    RFE,
    SelectFromModel,
    SelectKBest,
    SelectPercentile,
    VarianceThreshold,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import hitopk
from hitopk import FlatClassifier, HierarchicalClassifier, Taxonomy

X, Y = numbers(), labels(90)


@pytest.mark.parametrize("wrapper", [HierarchicalClassifier, FlatClassifier])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(fit_intercept=False),
        LogisticRegression(l1_ratio=1, solver="saga", C=0.5, max_iter=5000, random_state=0),
        SGDClassifier("log_loss", alpha=0.1, random_state=0),
        OneVsRestClassifier(LogisticRegression(solver="liblinear")),
        LinearDiscriminantAnalysis(),
        LogisticRegressionCV(
            Cs=2, cv=2, l1_ratios=[0], scoring="neg_log_loss", use_legacy_attributes=False
        ),
        CalibratedClassifierCV(RidgeClassifier(), ensemble=False, cv=2),
        MultinomialNB(),
        ComplementNB(),
        CalibratedClassifierCV(LinearSVC(), ensemble=False, cv=2),
        make_pipeline(StandardScaler(), SelectKBest(k=3), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_linear_models(wrapper, estimator):
    assert_parity(wrapper(estimator, calibrate=False).fit(abs(X), Y), abs(numbers(seed=1)))


@pytest.mark.parametrize("estimator", [None, SGDClassifier("log_loss", alpha=0.1, random_state=0)])
def test_calibration_is_kept(estimator):
    classifier = HierarchicalClassifier(estimator, calibrate=True).fit(numbers(450), labels(450))
    assert {node.temperature for node in classifier.nodes_} != {1.0}
    assert_parity(classifier, X)


@pytest.mark.parametrize(
    "selector",
    [
        RFE(LogisticRegression()),
        SelectFromModel(LinearSVC()),
        SelectPercentile(percentile=50),
        VarianceThreshold(1),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_feature_selectors(selector):
    pipeline = make_pipeline(selector, per_parent()).fit(X, Y)
    assert not selector.get_support().all()
    assert_parity(pipeline, X)


def random_paths(rng):
    paths = {tuple(rng.integers(3, size=rng.integers(1, 6))) for _ in range(rng.integers(2, 30))}
    return sorted(" > ".join(map(str, path)) for path in paths)


@pytest.mark.parametrize("seed", range(24))
def test_lazy_search_on_random_trees_and_losses(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng)
    taxonomy = Taxonomy.from_paths([*paths, "0 > unseen > class"])
    nodes = hitopk.Decoder(taxonomy, classes=paths).nodes
    loss = [
        {"costs": np.sort(rng.random(5))[::-1]},
        {"costs": [1, 1, 0.5, 0, 0]},
        {"weights": dict(zip(nodes, rng.choice([0, 0.1, 1, 3], len(nodes)), strict=True))},
        {"weights": "height"},
    ][seed % 4]
    classifier = per_parent(taxonomy=taxonomy, **loss).fit(X, labels(90, paths))
    for k in (1, 3, len(paths) + 1):
        assert_parity(classifier, 2 * numbers(40, seed=seed), k, scale=10)


@pytest.mark.parametrize("costs", [[4, 2, 1], [1, 0, 0], [0, 0, 0]])
def test_exact_ties_go_to_the_likelier_class_and_then_the_lower_column(costs):
    paths = {7: "a>a>a", 2: "a>a>b", 5: "a>b", 1: "b>a", 6: "b>b>a", 0: "b>b>b"}
    estimator = LogisticRegression(fit_intercept=False)
    options = {"taxonomy": Taxonomy.from_paths(paths), "costs": costs}
    classifier = HierarchicalClassifier(estimator, **options).fit(X, labels(90, list(paths)))
    # Every node splits a row of zeros in half, so the probabilities are dyadic.
    expected = classifier.decoder_.topk([1 / 8, 1 / 4, 1 / 8, 1 / 4, 1 / 8, 1 / 8], 6)
    top = hitopk.compile(classifier).predict_topk(np.zeros(6), 6)
    assert top.labels.tolist() == expected.labels.tolist()
    assert top.rewards.tolist() == expected.rewards.tolist()


def test_a_confident_row_opens_only_its_own_path():
    paths = [f"{a} > {b} > {c}" for a in range(3) for b in range(3) for c in range(3)]
    rows = np.eye(27) * 10
    model = hitopk.compile(per_parent().fit(rows, paths))
    assert model._core.linear_model_count() == 13
    assert model._core.models_opened(rows, 1).tolist() == [3] * 27


@pytest.mark.parametrize("method", ["kh", "h_only", "k_only"])
@pytest.mark.parametrize("min_reward", [None, 0.08])
def test_methods_and_min_reward(method, min_reward):
    model = assert_parity(per_parent().fit(X, Y), X, method=method, min_reward=min_reward)
    top = model.predict_topk(X, 4, method=method, min_reward=min_reward)
    assert (top.counts < 4).any() == (min_reward is not None)
    assert all(label is None for label in top.labels[top.indices < 0])


def test_a_deferred_loss_is_that_of_the_rows_as_they_were():
    weights = dict.fromkeys(per_parent().fit(X, Y).decoder_.nodes, 1)
    classifier = per_parent(weights=weights).fit(X, Y)
    rows = X.copy()
    top = hitopk.compile(classifier).predict_topk(rows, 2)
    rows[:] = 0
    expected = classifier.predict_topk(X, 2).expected_loss
    np.testing.assert_allclose(pickle.loads(pickle.dumps(top)).expected_loss, expected)


def test_a_flat_model_over_a_dag():
    edges = [("r", "a"), ("r", "b"), ("a", "x"), ("a", "y"), ("b", "y"), ("b", "z"), ("r", "w")]
    classifier = FlatClassifier(LogisticRegression(), taxonomy=Taxonomy.from_edges(edges, dag=True))
    model = assert_parity(classifier.fit(X, labels(90, "wxyz")), X, 2)
    assert model.decoder == classifier.decoder_
    expected = classifier.predict_topk(X, 2).gap
    np.testing.assert_allclose(model.predict_topk(X, 2).gap, expected, atol=1e-9)


def test_rows_do_not_depend_on_their_batch_or_on_threads():
    model, rows = hitopk.compile(per_parent().fit(X, Y)), numbers(3000)
    for method in ("kh", "k_only"):
        one, many = (model.predict_topk(rows, 3, method=method, threads=n) for n in (1, 4))
        np.testing.assert_array_equal(one.rewards, many.rewards)
        alone = model.predict_topk(rows[2999], 3, method=method)
        np.testing.assert_array_equal(alone.rewards, many.rewards[2999])
    rows[[1500, 2900], 2] = np.nan
    with pytest.raises(ValueError, match="row 1500, column 2 is missing"):
        model.predict_topk(rows, 3, threads=4)


@pytest.mark.parametrize(
    "classes", [["only > one"], [3, 1, 2], [True, False], [1.0, 2.0], ["1", "2"]]
)
def test_labels_keep_their_types(classes):
    classifier = per_parent().fit(X, labels(90, classes))
    top = assert_parity(classifier, X).predict_topk(X[0], 9)
    assert sorted(top.labels.tolist()) == sorted(classes)
    assert type(top.labels.tolist()[0]) is type(classes[0])


def test_wrappers_are_looked_through():
    texts = requests()["text"].tolist()
    inner = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, Y)
    assert_parity(FlatClassifier(FrozenEstimator(inner)).fit(texts, Y), texts)
    steps = [("skip", "passthrough"), ("words", TfidfVectorizer()), ("model", per_parent())]
    search = GridSearchCV(Pipeline(steps), {"words__binary": [True, False]}, cv=2).fit(texts, Y)
    assert assert_parity(search, texts).classes == tuple(PATHS)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            [make_union(TfidfVectorizer(tokenizer=str.split, token_pattern=None)), per_parent()],
            r"'featureunion__tfidfvectorizer' .*tokenizer is a Python function.*pass arrays",
        ),
        ([TfidfVectorizer(token_pattern=r"\w+|!"), per_parent()], "token_pattern"),
        ([TfidfVectorizer(token_pattern=r"\b[\w-]+\b"), per_parent()], "token_pattern"),
        ([TfidfVectorizer(), TruncatedSVD(2), per_parent()], "'truncatedsvd'.*pass arrays"),
        (
            [TfidfVectorizer(), HierarchicalClassifier(RandomForestClassifier(2))],
            r"'hierarchicalclassifier__estimator' \(RandomForestClassifier\).*hitopk.Decoder",
        ),
        ([TfidfVectorizer(), FlatClassifier(SGDClassifier("modified_huber"))], "not a softmax"),
        ([TfidfVectorizer(), LogisticRegression()], "'logisticregression'.*FlatClassifier"),
        (
            [HierarchicalClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression()))],
            "estimator__tfidfvectorizer.*in front of",
        ),
        ([type("Mine", (TfidfVectorizer,), {})(), per_parent()], r"'mine' \(Mine\)"),
    ],
)
def test_refusals_name_the_step_and_the_way_round(steps, message):
    pipeline = make_pipeline(*steps).fit(requests()["text"].tolist(), Y)
    with pytest.raises(TypeError, match=message):
        hitopk.compile(pipeline)


def test_an_unfitted_pipeline_is_refused():
    search = GridSearchCV(per_parent(), {"calibrate": [True]})
    for unfitted in (make_pipeline(TfidfVectorizer(), per_parent()), search):
        with pytest.raises(NotFittedError):
            hitopk.compile(unfitted)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"k": 0}, ValueError),
        ({"k": 1.5}, TypeError),
        ({"k": 1, "method": "best"}, ValueError),
        ({"k": 1, "threads": 0}, ValueError),
        ({"k": 1, "min_reward": -1}, ValueError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=list(options)[-1]):
        hitopk.compile(per_parent().fit(X, Y)).predict_topk(X, **options)


def test_many_nodes_over_a_large_vocabulary():
    # So sparse that the weights are found by searching. The root spans many chunks.
    paths = [f"{parent} > {child}" for parent in range(400) for child in "ab"]
    texts = [f"all p{row // 2} " + " ".join(f"w{row}x{i}" for i in range(5)) for row in range(800)]
    estimator = SGDClassifier("log_loss", max_iter=2, tol=None, random_state=0)
    pipeline = make_pipeline(TfidfVectorizer(), HierarchicalClassifier(estimator)).fit(texts, paths)
    for k in (5, 300):
        assert_parity(pipeline, texts[::20], k)
