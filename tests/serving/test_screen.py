"""Scopes, sure nodes and explanations of models, against their decoders and brute force."""

from functools import partial

import numpy as np
import pytest
from oracles import random_paths
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hitopk

CLASSES = ["Fruit > Apple", "Fruit > Pear", "Fruit", "Nut > Pecan", "Nut > Almond"]
TEXTS = ["red crisp apple", "ripe green pear", "fruit salad", "pecan pie", "salted almond"]


def random_model(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, rng.choice([2, 8, 40]))
    taxonomy = hitopk.Taxonomy.from_paths(paths)
    seen = [x for i, x in enumerate(taxonomy.classes) if i < 2 or rng.random() < 0.8] * 2
    nodes = hitopk.Decoder(taxonomy, classes=taxonomy.classes).nodes
    weights = {node: rng.random() for node in nodes} if seed % 3 == 0 else None
    kind = (
        partial(hitopk.FlatClassifier, calibrate=False)
        if seed % 4 == 1 and len(seen) > 2
        else hitopk.HierarchicalClassifier
    )
    estimator = kind(LogisticRegression(C=30), taxonomy=taxonomy, weights=weights)
    return rng, estimator.fit(rng.standard_normal((len(seen), 5)), seen), nodes


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("seed", range(24))
def test_a_compiled_model_and_its_estimator_equal_the_decoder(seed):
    rng, estimator, nodes = random_model(seed)
    model, X = hitopk.compile(estimator), rng.standard_normal((12, 5))
    for _ in range(12):
        within = None if rng.random() < 0.3 else list(rng.choice(nodes, rng.integers(4)))
        scope = {"within": within, "exclude": rng.choice(model.taxonomy.classes, rng.integers(5))}
        options = {"k": int(rng.choice([1, 5, 300])), "method": rng.choice(["kh", "kh", "h_only"])}
        confidence = rng.uniform(0.05, 0.99)
        for each in (model, estimator):
            proba = each.predict_proba(X)
            top, expected = (
                each.predict_topk(X, **options, **scope),
                model.decoder.topk(proba, **options, **scope),
            )
            np.testing.assert_array_equal(top.labels, expected.labels)
            for name in ("probabilities", "rewards", "expected_loss"):
                np.testing.assert_allclose(getattr(top, name), getattr(expected, name), atol=1e-12)
            sure, expected = (
                each.predict_deepest(X, confidence, **scope),
                model.decoder.deepest(proba, confidence, **scope),
            )
            assert (sure.labels.tolist(), sure.depths.tolist()) == (
                expected.labels.tolist(),
                expected.depths.tolist(),
            )
            np.testing.assert_allclose(sure.probabilities, expected.probabilities)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("seed", range(8))
def test_an_explanation_adds_up_to_the_pick(seed):
    rng, estimator, _ = random_model(seed)
    model, row = hitopk.compile(estimator), rng.standard_normal(5)
    scope = {"exclude": model.classes[1:2]}
    top = model.predict_topk(row, 6, **scope)
    for rank, label in enumerate(top.labels[: top.counts]):
        why = model.explain(row, label, **scope)
        assert (why.label, why.rank) == (label, rank + 1)
        assert (why.probability, why.reward) == pytest.approx(
            (top.probabilities[rank], top.rewards[rank])
        )
        assert np.prod([x.conditional for x in why.levels]) == pytest.approx(why.probability)
        for depth, level in enumerate(why.levels[: len(model.taxonomy.path(label))], 1):
            path = model.taxonomy.path(label)[:depth]
            earlier = [x for x in top.labels[:rank] if model.taxonomy.path(x)[:depth] == path]
            assert (level.name, level.covered_by) == (path[-1], [*earlier, None][0])


def text_models():
    flat = hitopk.FlatClassifier(
        make_pipeline(TfidfVectorizer(), LogisticRegression()), calibrate=False
    )
    return [
        hitopk.TextClassifier().fit(TEXTS, CLASSES),
        make_pipeline(TfidfVectorizer(), hitopk.HierarchicalClassifier()).fit(
            TEXTS * 2, CLASSES * 2
        ),
        flat.fit(TEXTS * 2, CLASSES * 2),
    ]


def test_a_row_with_no_known_feature_is_flagged_and_gets_no_node():
    texts = ["", "pear", "ωω"]
    for fitted in text_models():
        for model in (fitted, hitopk.compile(fitted)):
            for options in ({}, {"method": "k_only"}, {"within": "Nut"}):
                top = hitopk.predict_topk(model, texts, 1, **options)
                assert top.no_features.tolist() == [True, False, True]
            sure = hitopk.predict_deepest(model, texts, 0.01)
            assert (sure.depths.tolist(), sure.labels[0], sure.probabilities[0]) == (
                [0, 2, 0],
                None,
                1,
            )
        one = model.predict_topk("", 2)
        assert (one.no_features, one.gap, one.counts) == (True, 0, 2)
        assert not model.predict_topk("pear", 2).no_features


def test_a_vectorizer_at_each_node_flags_a_row_too():
    node = make_pipeline(TfidfVectorizer(), LogisticRegression())
    fitted = hitopk.HierarchicalClassifier(node).fit(TEXTS * 2, CLASSES * 2)
    assert fitted.predict_topk(["zzzz", "pear"], 1).no_features.tolist() == [True, False]


def test_a_dense_zero_is_a_value_and_an_empty_sparse_row_is_not():
    fitted = hitopk.HierarchicalClassifier(LogisticRegression()).fit(
        [[0.0], [1.0]] * 2, ["a", "b"] * 2
    )
    for model in (fitted, hitopk.compile(fitted)):
        assert not model.predict_topk(np.zeros((1, 1)), 1).no_features[0]
        assert model.predict_topk(sparse.csr_array([[0.0], [1.0]]), 1).no_features.tolist() == [
            True,
            False,
        ]


def test_a_word_weighs_what_the_log_odds_lose_without_it():
    classifier = hitopk.HierarchicalClassifier(LogisticRegression(), costs=[10, 2])
    pipeline = make_pipeline(CountVectorizer(), classifier).fit(TEXTS * 2, CLASSES * 2)
    # The root has two children, so its model's coefficients are those log odds.
    root = classifier.nodes_[0]
    words = pipeline[0].get_feature_names_out()[root.columns if root.columns is not None else ...]
    for_nut = dict(zip(words, root.estimator.coef_[0], strict=True))

    why = hitopk.compile(pipeline).explain("Pecan, PECAN/apple xyz.", "Nut > Pecan")

    expected = {"pecan": 2 * for_nut["pecan"], "apple": for_nut["apple"]}
    assert why.levels[0].words == pytest.approx(expected, rel=1e-5)
    assert list(why.levels[0].words) == ["pecan", "apple"]
    assert why.levels[0].reward == pytest.approx(8 * why.levels[0].probability)
    assert str(why).splitlines()[2].startswith("Nut")


def test_other_inputs_count_whole_under_their_names():
    pd = pytest.importorskip("pandas")
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = pd.DataFrame({"title": TEXTS, "shop": list("aabbb"), "price": range(5)})
    steps = [
        (TfidfVectorizer(), "title"),
        (OneHotEncoder(), ["shop"]),
        (StandardScaler(), ["price"]),
    ]
    classifier = hitopk.HierarchicalClassifier(LogisticRegression())
    model = hitopk.compile(
        make_pipeline(make_column_transformer(*steps), classifier).fit(table, CLASSES)
    )
    why = model.explain({"title": "salad", "shop": "a", "price": 4}, "Fruit")
    assert [set(level.words) for level in why.levels] == [{"title: salad", "shop", "price"}] * 2
    assert "Fruit itself" in str(why)


@pytest.mark.parametrize(
    ("row", "label", "scope", "message"),
    [
        ("pear", "Nut", {}, "not one of the model's classes"),
        ("pear", "Fruit > Pear", {"within": "Nut"}, "outside the scope"),
        (["pear", "pie"], "Fruit", {}, "of one row, and there are 2"),
        pytest.param("pear " * 5001, "Fruit", {}, "more than 5,000 words", id="long"),
    ],
)
def test_what_cannot_be_explained_is_named(row, label, scope, message):
    model = hitopk.compile(hitopk.TextClassifier().fit(TEXTS, CLASSES))
    with pytest.raises(ValueError, match=message):
        model.explain(row, label, **scope)


def score_partition(frame, model):
    top = model.predict_topk(frame["title"], 2, exclude=["Fruit"])
    return frame.assign(first=top.labels[:, 0], second=top.labels[:, 1], loss=top.expected_loss)


def test_a_dask_cluster_scores_a_partitioned_table_as_one_process_does():
    pd, dd, distributed = map(pytest.importorskip, ["pandas", "dask.dataframe", "distributed"])
    model = hitopk.compile(hitopk.TextClassifier().fit(TEXTS, CLASSES))
    words = np.random.default_rng(0).choice(" ".join(TEXTS).split(), (400, 3))
    table = pd.DataFrame({"title": list(map(" ".join, words))})
    expected = score_partition(table, model)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        parts = dd.from_pandas(table, npartitions=8)
        scored = parts.map_partitions(score_partition, model, meta=expected).compute()
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 8
    assert scored.to_dict("list") == expected.to_dict("list")
