"""The rerank, against docs/model-format.md worked out in numpy, and against the decoder."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime

import hitopk
from hitopk._training.rerank import Choices
from hitopk.metrics import topk_hierarchical_loss
from hitopk.serving import CompiledModel
from hitopk.serving._format import pack, unpack
from tests.texts import noisy_texts
from tests.toy_encoder import Topics, examples

NEW = [*noisy_texts(40, seed=1)[0], "", "nothing known"]


def reranked(classifier, texts, y):
    """Return a compiled model that keeps its rerank, whatever that gains."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hitopk._training.rerank._CHANCE_GAIN", -np.inf)
        model = hitopk.compile(classifier.fit(texts, y))
    assert "rerank" in unpack(model._contents)[0]
    return model


def with_weights(model, seed):
    """Return the model with a rerank that changes much."""
    weights = np.random.default_rng(seed).normal(size=16) / 2
    return model._amended({}, {"rerank.weights": weights})


def without_rerank(model):
    keys, tensors, _ = unpack(model._contents)
    return CompiledModel(pack(keys | {"rerank": None}, tensors), model._inputs.encoder)


@pytest.fixture(scope="module")
def model():
    texts, y = noisy_texts(300)
    # Deeper and shallower classes, a class at an inner node, and more classes than candidates.
    y = [
        f"{label} > {row % 3}" if row % 7 and label < "c" else label for row, label in enumerate(y)
    ]
    return reranked(hitopk.TextClassifier(), texts, y)


@pytest.mark.parametrize("seed", range(12))
def test_every_answer_follows_from_the_final_probabilities(model, seed):
    model, rng = with_weights(model, seed), np.random.default_rng(seed)
    proba, decoder = model.predict_proba(NEW), model.decoder
    assert_allclose(proba.sum(axis=1), 1)
    assert abs(proba - without_rerank(model).predict_proba(NEW)).max() > 0.05
    for _ in range(8):
        within = None if rng.random() < 0.3 else list(rng.choice(decoder.nodes, rng.integers(1, 5)))
        scope = {"within": within, "exclude": list(rng.choice(model.classes, rng.integers(5)))}
        options = {"k": int(rng.choice([1, 5, 50])), "min_reward": rng.choice([None, 0.01])}
        ours, theirs = (
            model.predict_topk(NEW, **options, **scope),
            decoder.topk(proba, **options, **scope),
        )
        assert_array_equal(ours.indices[:-2], theirs.indices[:-2])  # Blind rows have ties.
        assert_allclose(ours.rewards, theirs.rewards, atol=1e-12)
        assert_allclose(ours.expected_loss, theirs.expected_loss, atol=1e-12)
        sure = rng.uniform(0.05, 0.9)
        ours, theirs = (
            model.predict_deepest(NEW[:-2], sure, **scope),
            decoder.deepest(proba[:-2], sure, **scope),
        )
        assert_array_equal(ours.labels, theirs.labels)
    assert_array_equal(model.predict_proba(NEW[3]), proba[3])
    assert model.explain(NEW[0], model.classes[-1]).levels[-1].probability == pytest.approx(
        proba[0, -1]
    )


def test_the_search_stays_lazy():
    paths = [f"{a}{a}x > {a}{b}y > {a}{b}{c}z" for a in "abcdefg" for b in "hijklmn" for c in "opq"]
    model = reranked(hitopk.TextClassifier(hitopk.Taxonomy.from_paths(paths)), [], [])
    assert model._core.models_opened(["aax ahy ahoz"], 3) < 57 / 2


@pytest.fixture(scope="module")
def embedded():
    return reranked(hitopk.TextClassifier(encoder=Topics()), *examples(200))


def test_the_probabilities_are_those_of_the_formats_page(embedded):
    model = with_weights(embedded, 0)
    keys, tensors, _ = unpack(model._contents)
    scales, starts, counts = (
        tensors[f"rerank.{x}"] for x in ("examples.scales", "starts", "counts")
    )
    stored = tensors["rerank.examples"].reshape(len(scales), -1) * scales[:, None]
    groups = np.array([label.split(" > ")[0] for label in model.classes])
    for text in examples(10, seed=2)[0]:
        vector = Topics().encode([text])[0]
        vector = vector / np.linalg.norm(vector) - tensors["encoder.mean"]
        cosines = (stored[:, : len(vector)] @ vector / np.linalg.norm(vector)).clip(-1, 1)
        p = without_rerank(model).predict_proba(text)
        listed = np.flatnonzero(p >= keys["rerank"]["floor"] * p.max())
        own = [slice(starts[c] + 1, starts[c + 1]) for c in listed]
        votes = np.array([counts[at] @ np.exp(15 * (cosines[at] - 1)) for at in own])
        best, mean = np.array([cosines[at].max() for at in own]), cosines[starts[listed]]
        top = np.array([p[groups == groups[c]].sum() for c in listed])
        parent = np.where(groups[listed] == "Nut", 1, top)
        lp = np.log(p[listed].clip(1e-6))
        features = [lp, lp**2 / 10, lp * best.max(), np.log(parent), np.log(top)]
        features += [np.log(counts[starts[listed]]), np.log(votes / votes.sum() + 1e-4)]
        features += [x for v in (best, mean) for x in (v, v**2, (v - v.max()) * v.max())]
        weights, rest = tensors["rerank.weights"], np.delete(p, listed).sum()
        odds = np.exp(weights[13:] @ [np.log(max(rest / (1 - rest), 1e-12)), 1, best.max()])
        shares, expected = p[listed] * np.exp(weights[:13] @ features), p * odds
        expected[listed] = (1 - rest) * shares / shares.sum()
        assert_allclose(model.predict_proba(text), expected / expected.sum(), rtol=0.02)


def test_the_gradient_is_the_slope_of_the_loss():
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(5), 30)
    features, agree = rng.normal(size=(13, 30, 4)), rng.random((30, 2, 4)) < 0.4
    choices = Choices(
        p[:, :4],
        features,
        p[:, 4],
        rng.normal(size=(30, 3)),
        1.0 * agree,
        rng.random((30, 2)),
        rng.random(30),
    )
    weights = rng.normal(size=16) / 4
    slope = approx_fprime(weights, lambda x: choices.loss(x)[0], 1e-4)
    assert_allclose(choices.loss(weights)[1], slope, atol=0.02)


def test_it_finds_a_class_whose_examples_have_nothing_in_common():
    """Each class is a few pairs of words, and each word is equally common in every class."""
    rng, words = np.random.default_rng(0), [a * 3 + b * 3 for a in "abcd" for b in "efgh"]
    pairs = [(i, j) for i in range(16) for j in range(i)]
    texts, y = [], []
    for at in rng.integers(len(pairs), size=2400):
        first, second = rng.permutation(pairs[at])
        texts.append(f"{words[first]} {''.join(rng.choice(list('xyzw'), 5))} {words[second]}")
        y.append(f"g{(first + second) % 4} > c{(first + second) % 16}")
    model = hitopk.compile(hitopk.TextClassifier().fit(texts[:2000], y[:2000]))
    losses = [
        topk_hierarchical_loss(y[2000:], x.predict_topk(texts[2000:], 1))
        for x in (model, without_rerank(model))
    ]
    assert losses[0] < 0.7 * losses[1]


def test_it_is_dropped_where_it_gains_nothing():
    rng = np.random.default_rng(0)
    texts = ["".join(letters) for letters in rng.choice(list("abcdefgh "), (2000, 12))]
    model = hitopk.TextClassifier().fit(texts, rng.choice(["A > x", "A > y", "B > z"], 2000))
    assert "rerank" not in unpack(hitopk.compile(model)._contents)[0]


def test_a_class_keeps_its_mean_and_at_most_sixteen_examples(embedded):
    y, tensors = examples(200)[1], unpack(embedded._contents)[1]
    starts, counts = tensors["rerank.starts"], tensors["rerank.counts"]
    assert 8 < np.diff(starts).max() <= 17
    assert_allclose(counts[starts[:-1]], [n + 2 for _, n in sorted(Counter(y).items())], rtol=0.02)
    assert_allclose(np.add.reduceat(counts, starts[:-1]), 2 * counts[starts[:-1]], rtol=1e-6)
