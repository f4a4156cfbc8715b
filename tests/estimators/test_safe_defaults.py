"""What once gave a wrong result, in silence, under the default settings."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hitopk
from hitopk import FlatClassifier, HierarchicalClassifier, Taxonomy, TextClassifier
from hitopk._utils.folds import row_keys
from hitopk.ensembles import RootedDAGClassifier
from hitopk.metrics import topk_hierarchical_loss
from tests.texts import noisy_texts
from tests.toy_encoder import Topics, examples

PATHS = np.array(["A > x", "A > y", "B > w", "B > z"])
CODES = np.arange(800) % 4
X = np.random.default_rng(0).normal(size=(800, 4)) + np.eye(4)[CODES]


@pytest.mark.parametrize("suffix", ["", " order {}", ", id {:x}0."])
def test_copies_of_rows_change_neither_the_loss_nor_the_expected_loss(suffix):
    (texts, y), (new, truths) = noisy_texts(600), noisy_texts(3000, seed=1)
    numbers, results = iter(np.random.default_rng(0).integers(10**6, size=10**4)), []
    new = [text + suffix.format(next(numbers)) for text in new]
    for copies in (1, 10):
        rows = [text + suffix.format(next(numbers)) for text in texts * copies]
        top = TextClassifier().fit(rows, y * copies).predict_topk(new, 3)
        results.append([topk_hierarchical_loss(truths, top), top.expected_loss.mean()])
    assert results[1][0] == pytest.approx(results[0][0], rel=0.03)
    assert results[1][1] == pytest.approx(results[0][1], rel=0.1)


def test_a_flat_classifier_does_not_lose_to_its_own_plain_top_k():
    (texts, y), (new, truths) = noisy_texts(3000), noisy_texts(3000, seed=1)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=0.1))
    ours, raw = (FlatClassifier(model, **x).fit(texts, y) for x in ({}, {"calibrate": False}))
    plain = topk_hierarchical_loss(truths, raw.predict_topk(new, 4, method="k_only"))
    assert topk_hierarchical_loss(truths, ours.predict_topk(new, 4)) <= plain


@pytest.mark.parametrize("rows", [4, 30, "its own"])
def test_where_rows_cannot_show_a_gain_a_flat_model_keeps_its_order_and_probabilities(rows):
    inner, taught = LogisticRegression(), slice(rows)
    if rows == "its own":
        inner, taught = (
            FrozenEstimator(inner.fit(X + 9 * np.eye(4)[CODES], PATHS[CODES])),
            slice(None),
        )
    model = FlatClassifier(inner).fit((X + 9 * np.eye(4)[CODES])[taught], PATHS[CODES][taught])
    proba = model.estimator_.predict_proba(X)
    assert_array_equal(model.predict_proba(X), proba)
    for each in (model, hitopk.compile(model)):
        top = each.predict_topk(X, 2)
        assert_array_equal(top.indices, np.argsort(-proba)[:, :2])
        assert_allclose(top.probabilities, -np.sort(-proba)[:, :2], atol=1e-5)


@pytest.mark.parametrize(
    "fit",
    [
        lambda model, y: cross_val_predict(model, X, y, method="predict_proba"),
        lambda model, y: cross_val_predict(model, X, y, method="predict_proba", n_jobs=2),
        lambda model, y: VotingClassifier([("ours", model)], voting="soft").fit(X, y),
        lambda model, y: StackingClassifier([("ours", model)], cv=2).fit(X, y),
        lambda model, y: BaggingClassifier(model, 2).fit(X, y),
    ],
)
def test_labels_that_scikit_learn_renumbers_are_refused_with_a_way_round(fit):
    ids = Taxonomy.from_edges([(None, 0), (None, 1), (0, 2), (0, 3), (1, 4), (1, 5)])
    for taxonomy, y in [(None, PATHS[CODES]), (ids, CODES + 2)]:
        with pytest.raises(ValueError, match=r"hides their taxonomy.*dict\(enumerate\(paths"):
            fit(HierarchicalClassifier(taxonomy=taxonomy), y)
    fit(HierarchicalClassifier(taxonomy=Taxonomy.from_paths(dict(enumerate(PATHS)))), CODES)


def test_the_way_round_gives_what_a_loop_over_the_folds_does():
    model = HierarchicalClassifier(taxonomy=Taxonomy.from_paths(dict(enumerate(PATHS))))
    proba = cross_val_predict(model, X, CODES, cv=KFold(2), method="predict_proba")
    by_hand = HierarchicalClassifier().fit(X[400:], PATHS[CODES][400:])
    assert_allclose(proba[:400], by_hand.predict_proba(X[:400]))
    # Labels with no hierarchy lose nothing, and `predict` renumbers none.
    cross_val_predict(HierarchicalClassifier(), X, CODES + 7, cv=2, method="predict_proba")
    assert set(cross_val_predict(HierarchicalClassifier(), X, PATHS[CODES], cv=2)) == set(PATHS)


class RefusesTheLastClass(QuadraticDiscriminantAnalysis):
    def fit(self, X, y):
        if any(np.ptp(X[y == target], axis=0).min() == 0 for target in set(y)):
            raise ValueError("a column is constant in one class")
        return super().fit(X, y)


@pytest.mark.parametrize("wrapper", [HierarchicalClassifier, RootedDAGClassifier])
def test_a_large_node_does_not_fall_back_to_frequencies(wrapper):
    rows = np.column_stack([X, np.where(CODES == 3, 0, X[::-1, 0])])
    with pytest.raises(ValueError, match="constant in one class"):
        wrapper(RefusesTheLastClass()).fit(rows, PATHS[CODES])


def test_a_small_node_still_does():
    rows = np.flatnonzero((CODES < 2) | (np.arange(800) < 48))
    with pytest.warns(UserWarning, match="1 fell back"):
        HierarchicalClassifier(KNeighborsClassifier(30)).fit(X[rows], PATHS[CODES][rows])


@pytest.mark.parametrize("wrapper", [HierarchicalClassifier, FlatClassifier])
@pytest.mark.parametrize("piped", [False, True])
def test_an_inner_model_can_decline_sample_weights(wrapper, piped):
    options = {"calibrate": False}
    with sklearn.config_context(enable_metadata_routing=True):
        inner = LogisticRegression().set_fit_request(sample_weight=False)
        if piped:
            inner = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), inner)
        weighted = wrapper(inner, **options).fit(X, PATHS[CODES], sample_weight=1 + 9 * CODES)
        plain = wrapper(inner, **options).fit(X, PATHS[CODES])
    assert_array_equal(weighted.predict_proba(X), plain.predict_proba(X))


def test_an_encoder_works_while_transformers_give_pandas_frames():
    texts, y = examples()
    expected = TextClassifier(encoder=Topics()).fit(texts, y).predict_proba(texts)
    with sklearn.config_context(transform_output="pandas"):
        assert_array_equal(
            TextClassifier(encoder=Topics()).fit(texts, y).predict_proba(texts), expected
        )
        HierarchicalClassifier().fit(X, PATHS[CODES])


def test_compile_checks_itself_on_real_rows(monkeypatch):
    texts, y = examples()
    pipeline = make_pipeline(TfidfVectorizer(), HierarchicalClassifier()).fit(texts, y)
    hitopk.compile(pipeline, X=[*texts, "NURSE!"])
    own = TfidfVectorizer.transform
    shouts = lambda self, rows: own(self, ["" if "!" in row else row for row in rows])  # noqa: E731
    monkeypatch.setattr(TfidfVectorizer, "transform", shouts)
    hitopk.compile(pipeline)
    with pytest.raises(TypeError, match="on 1 of 61 rows of X"):
        hitopk.compile(pipeline, X=[*texts, "NURSE!"])


def test_a_flat_model_that_cannot_be_fitted_on_fewer_rows_keeps_its_plain_order():
    with pytest.warns(UserWarning, match="cannot be calibrated.*n_neighbors"):
        model = FlatClassifier(KNeighborsClassifier(55)).fit(X[:60], PATHS[CODES][:60])
    assert model.calibrator_.temperature_ == 0


def test_rows_that_share_a_few_texts_are_not_copies():
    prices = np.random.default_rng(0).random(1500)
    rows = [{"memo": ["card", "cash"][at % 2], "price": x} for at, x in enumerate(prices)]
    y = PATHS[(prices > 0.5) + 2 * (np.arange(1500) % 2)]
    model = TextClassifier(inputs={"memo": "text", "price": "number"}).fit(rows[:1000], y[:1000])
    assert model.predict_topk(rows[1000:], 1).expected_loss.mean() < 0.03


@pytest.mark.parametrize("seed", range(12))
def test_rows_that_predict_nothing_of_each_other_still_get_their_own_labels(seed):
    rng = np.random.default_rng(seed)
    y = [f"g{code % 3} > c{code}" for code in range(rng.integers(2, 14))] * rng.integers(1, 3)
    texts = ["thing " + "".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in y]
    model = TextClassifier().fit(texts, y)
    assert model.classes_[model.predict_proba(texts).argmax(axis=1)].tolist() == y


def test_a_missing_number_adds_nothing():
    rows = [{"title": "thing", "price": price} for price in [1, 2, 3, 50, 900, 1000] * 5]
    inputs, y = {"title": "text", "price": "number"}, list("aaabcc") * 5
    model = hitopk.compile(hitopk.TextClassifier(inputs=inputs).fit(rows, y))
    known, missing = (model.explain({"title": "thing", "price": x}, "b") for x in (50, None))
    assert "price" in str(known)
    assert "price" not in str(missing)


def test_a_column_of_ids_beside_a_text_hides_no_copies():
    rows = [(at, text, "x") for at, text in enumerate(["red apple", "ripe pear"] * 3)]
    keys = row_keys(rows, np.array([0, 1] * 3))
    assert keys.tolist() == keys[:2].tolist() * 3
    assert keys[0] != keys[1]


def test_a_vectoriser_hides_no_copies_behind_order_numbers():
    texts, y = noisy_texts(300)
    texts = [f"{text} {1000 + at}" for at, text in enumerate(texts * 5)]
    model = make_pipeline(TfidfVectorizer(), HierarchicalClassifier()).fit(texts, y * 5)
    new, new_y = noisy_texts(1000, seed=1)
    top = hitopk.predict_topk(model, new, 3)
    assert top.expected_loss.mean() == pytest.approx(topk_hierarchical_loss(new_y, top), rel=0.25)
