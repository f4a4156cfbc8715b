"""The Rust vectorizers against scikit-learn's."""

import itertools
import sys
import unicodedata

import numpy as np
import pytest
from serving_cases import assert_parity, assert_same_picks, labels, per_parent
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import hitopk
from benches.data import labelled_texts

PIECES = [
    *"aabbcIiİıßẞΣΣσςΟΔéÉñﬁǅ²½٣_-'.:·ªʰ日本語한글ｱ😀👩किाँั",
    *(
        "e\u0301",
        "\u0307",
        "\u0345",
        "\u200d",
        "\u00ad",
        "\ud83d",
        "\U000e0001",
        "\U0010ffff",
        "\0",
    ),
    *(" ", " ", " ", " ", "  ", "\t", "\n", "\x1c", "\x85", "\xa0", "\u3000", "\u200b"),
    *(" the ", " of ", "data", "DATA ", "42"),
]


def unicode_texts(count, seed):
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(PIECES), size=rng.integers(14)) for _ in range(count))
    return ["".join(PIECES[i] for i in draw) for draw in draws]


def probe(vectorizer, texts):
    """Return a pipeline whose probabilities move with every single feature."""
    pipeline = make_pipeline(vectorizer).fit(texts)
    width = pipeline.transform(texts[:1]).shape[1]
    model = LogisticRegression()
    model.classes_, model.n_features_in_ = np.array(["a", "b", "c"]), width
    model.coef_ = np.random.default_rng(0).normal(0, 0.2, (3, width))
    model.intercept_ = np.zeros(3)
    flat = hitopk.FlatClassifier(FrozenEstimator(model)).fit(np.zeros((3, width)), model.classes_)
    return make_pipeline(vectorizer, flat)


@pytest.mark.parametrize(
    ("analyzer", "ngram_range"),
    [
        ("word", (1, 1)),
        ("word", (2, 3)),
        ("char", (1, 3)),
        ("char_wb", (1, 2)),
        ("char_wb", (4, 5)),
    ],
)
@pytest.mark.parametrize("strip_accents", [None, "ascii", "unicode"])
@pytest.mark.parametrize("lowercase", [True, False])
def test_unicode_text_is_cut_as_python_cuts_it(analyzer, ngram_range, strip_accents, lowercase):
    options = {"ngram_range": ngram_range, "strip_accents": strip_accents, "lowercase": lowercase}
    texts = unicode_texts(400, seed=1)
    pipeline = probe(CountVectorizer(analyzer=analyzer, **options), texts)
    assert_parity(pipeline, [*texts, *unicode_texts(200, seed=2), "", " ", "zzzz qqqq"])


@pytest.mark.parametrize("strip_accents", [None, "ascii", "unicode"])
def test_every_assigned_code_point(strip_accents):
    characters = map(chr, range(sys.maxunicode + 1))
    kept = [c for c in characters if unicodedata.category(c) not in ("Cn", "Co", "Cs", "Lo")]
    kept += [chr(code) for code in range(0, sys.maxunicode, 211)]
    cases = [f"a{c}b A{c}Σ AΣ{c}" for c in kept]
    texts = [" ".join(cases[start : start + 8]) for start in range(0, len(cases), 8)]
    assert_parity(probe(TfidfVectorizer(strip_accents=strip_accents), texts), texts)


@pytest.mark.parametrize(
    ("binary", "sublinear_tf", "use_idf", "smooth_idf", "norm"),
    list(itertools.product(*[[False, True]] * 4, [None, "l1", "l2"])),
)
def test_every_weighting(binary, sublinear_tf, use_idf, smooth_idf, norm):
    options = {"sublinear_tf": sublinear_tf, "use_idf": use_idf, "smooth_idf": smooth_idf}
    texts = ["big big big data", "data data plan", "big plan", "audit"]
    vectorizer = TfidfVectorizer(binary=binary, norm=norm, **options)
    assert_parity(probe(vectorizer, texts), [*texts, "", "unknown"])


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"(?u)\b\w+\b", r"\w{3,}", r"\S+", r"[a-z]+", r"\b[a-z]{2,}\b", r"[^ ,.]+", r"\d+"),
        *(r"(?a)\b\w\w+\b", r"(?u)\b[^\W\d_][^\W\d_]+\b", r"[\w'-][\w'-]*"),
    ],
)
def test_token_patterns(pattern):
    texts = unicode_texts(400, seed=3)
    assert_parity(probe(CountVectorizer(token_pattern=pattern, ngram_range=(1, 2)), texts), texts)


def test_weighting_options_that_were_set_after_fitting_are_ignored_alike():
    pipeline = probe(TfidfVectorizer(), ["big big data", "big plan"])
    pipeline[0].set_params(norm="l1", sublinear_tf=True)
    assert_parity(pipeline, ["big big data"])


def test_a_bigram_spans_a_removed_stop_word():
    vectorizer = CountVectorizer(stop_words="english", ngram_range=(2, 2))
    model = assert_parity(probe(vectorizer, ["head of sales", "big data"]), ["head of the sales"])
    spanning, joined, unknown = model.predict_proba(["head of the sales", "head sales", "head"])
    assert (spanning == joined).all()
    assert (spanning != unknown).all()


def test_a_given_vocabulary_may_hold_a_bigram_without_its_words():
    vectorizer = TfidfVectorizer(vocabulary=["data science", "plan"], ngram_range=(1, 2))
    texts = ["data science", "data plan science", "science data", "data"]
    proba = assert_parity(probe(vectorizer, texts), texts).predict_proba(texts)
    assert (proba[0] != proba[3]).all()


@pytest.mark.parametrize(
    "vectorizer",
    [
        make_pipeline(CountVectorizer(), TfidfTransformer(sublinear_tf=True, norm="l1")),
        make_union(
            TfidfVectorizer(stop_words=["data", "aa"], dtype=np.float32, min_df=2),
            TfidfVectorizer(analyzer="char", ngram_range=(2, 6), max_features=200),
        ).set_params(transformer_weights={"tfidfvectorizer-2": 0.25}),
    ],
)
def test_vectorizers_in_pipelines_and_unions(vectorizer):
    texts = unicode_texts(200, seed=4)
    pipeline = make_pipeline(vectorizer, per_parent()).fit(texts, labels(200))
    assert_parity(pipeline, [*texts, "data " * 14_000, "data"])


def test_every_job_title(data):
    train, paths, test, _ = labelled_texts("job-titles")
    pipeline = make_pipeline(TfidfVectorizer(), per_parent()).fit(train[::20], paths[::20])
    model = hitopk.compile(pipeline)
    for texts in np.array_split(np.concatenate([train, test]), 10):
        proba = pipeline.predict_proba(texts)
        expected = pipeline[-1].decoder_.topk(proba, 5)
        assert_same_picks(model.predict_topk(texts, 5), expected, model.decoder, proba)
