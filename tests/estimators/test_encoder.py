import pickle
import sys
import zlib
from collections import Counter
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score

import hitopk
from hitopk import TextClassifier
from hitopk._training.newton import finish_by_newton, logistic
from hitopk._training.problem import FeatureRows, Problem
from tests.toy_encoder import TAXONOMY, WORDS, Topics, examples

UNSEEN = [words[-1] for words in WORDS.values()]


@pytest.mark.parametrize("rows", [0, 60])
def test_a_synonym_that_no_row_has_finds_its_class(rows):
    model = TextClassifier(TAXONOMY, encoder=Topics()).fit(*examples(rows))
    assert model.predict(UNSEEN).tolist() == list(WORDS)
    assert model.encoder_weight_ > 0
    plain = TextClassifier(TAXONOMY).fit(*examples(rows))
    assert plain.predict(UNSEEN).tolist() != list(WORDS)
    assert plain.encoder_weight_ == 0


def test_descriptions_are_embedded_too():
    taxonomy = hitopk.Taxonomy.from_paths([(1, 11), (1, 12)])
    described = dict(zip(taxonomy.classes, ["nurse", "doctor"], strict=True))
    model = TextClassifier(taxonomy, descriptions=described, encoder=Topics()).fit([], [])
    assert model.predict(["midwife", "gp"]).tolist() == list(taxonomy.classes)


def test_each_distinct_text_is_embedded_once_in_batches_with_progress(capsys):
    batches = []
    encoder = SimpleNamespace(encode=lambda texts: batches.append(texts) or Topics().encode(texts))
    texts, y = examples(300)
    TextClassifier(encoder=encoder, verbose=True).fit([*texts * 2, " "], [*y * 2, "Nut"])
    seen = Counter(text for batch in batches for text in batch)
    assert set(seen.values()) == {1}
    assert {*seen} >= {*texts, "Nurse", "Health Nurse"}
    assert " " not in seen
    assert len(batches) == 2
    assert f"Embedding {len(seen)} texts" in capsys.readouterr().err


def test_an_encoder_that_does_not_help_is_left_out_and_a_warning_says_so():
    def noise(texts):
        return [np.random.default_rng(zlib.crc32(t.encode())).normal(size=64) for t in texts]

    model = TextClassifier(encoder=SimpleNamespace(encode=noise))
    with pytest.warns(UserWarning, match="did not help on held-out rows") as caught:
        model.fit(*examples(300))
    assert caught[0].filename == __file__
    assert model.encoder_weight_ == 0
    assert hitopk.compile(model).encoder_name is None
    assert model.predict(["fuji", "gp"]).tolist() == ["Fruit > Apple", "Health > Doctor"]


def test_an_encoder_of_zeros_is_left_out():
    encoder = SimpleNamespace(encode=lambda texts: np.zeros((len(texts), 3)))
    with pytest.warns(UserWarning, match="did not help"):
        model = TextClassifier(encoder=encoder).fit(*examples())
    expected = TextClassifier().fit(*examples()).predict_proba(UNSEEN)
    assert_allclose(model.predict_proba(UNSEEN), expected, atol=0.02)


def test_texts_with_the_same_terms_are_told_apart_by_their_vectors():
    encoder = SimpleNamespace(encode=lambda texts: [[t.isupper(), t.islower()] for t in texts])
    texts = [case(f"word{i}") for i in range(40) for case in (str.upper, str.lower)]
    model = TextClassifier(encoder=encoder).fit(texts, [1, 2] * 40)
    assert model.predict(["WORD7", "word7", "NEW", "new"]).tolist() == [1, 2, 1, 2]


def test_neither_order_nor_workers_nor_the_vectors_scale_change_the_model():
    texts, y = examples()
    expected = TextClassifier(encoder=Topics()).fit(texts, y).predict_proba(UNSEEN)
    large = SimpleNamespace(encode=lambda texts: 2.0**70 * Topics().encode(texts))
    for encoder, way, backend in [(large, 1, "threading"), (Topics(), -1, "loky")]:
        with joblib.parallel_config(backend):
            model = TextClassifier(encoder=encoder, n_jobs=2).fit(texts[::way], y[::way])
        assert_array_equal(model.predict_proba(UNSEEN), expected)


@pytest.mark.parametrize("newton", [False, True])
def test_a_node_is_scikit_learns_fit_on_the_scaled_embedding(newton):
    rng = np.random.default_rng(0)
    X, vectors, y = rng.random((50, 4)), rng.normal(size=(50, 13)), np.arange(50) % 3
    features, rows = FeatureRows.of(sparse.csr_array(X), vectors), np.arange(50, dtype=np.uint32)
    steps = 1 if newton else 10**5
    problem = Problem(rows, rows % 3, np.ones(50), 2.0, 3, 1.0, 4, 1e-9, steps, vector_scale=0.5)
    fit = hitopk._core.NodeFit(features, problem, np.zeros((50, 8), np.float32), tuple)
    if newton:
        finish_by_newton(fit, features, problem)
    whole = np.column_stack([X, vectors / 2, np.ones(50)])
    expected = logistic(2.0, fit_intercept=False, tol=1e-9, max_iter=1000).fit(whole, y).coef_.T
    expected[4:-1] /= 2
    assert_allclose(fit.combine([1, 0, 0]), expected, atol=5e-3)


def test_only_a_blank_text_has_no_features():
    model = TextClassifier(encoder=Topics()).fit(*examples())
    for each in (model, hitopk.compile(model)):
        assert each.predict_topk(["护士", " ", ""], 1).no_features.tolist() == [False, True, True]
        assert each.predict_topk([""], 1).no_features.tolist() == [True]


def test_it_pickles_by_name_and_checks_the_encoder_that_comes_back(library):
    model = TextClassifier(encoder="toy/topics").fit(*examples())
    stored = pickle.dumps(model)
    assert b"Topics" not in stored
    assert_array_equal(pickle.loads(stored).predict_proba(UNSEEN), model.predict_proba(UNSEEN))
    library.hub["toy/topics"] = Topics(noise=1)
    with pytest.raises(ValueError, match="a different one"):
        pickle.loads(stored).predict(UNSEEN)


def test_it_cross_validates():
    assert cross_val_score(TextClassifier(encoder=Topics()), *examples(), cv=3).min() == 1


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (len, "must be a model's name"),
        (Topics, "must be a model's name"),
        ("", "neither a folder nor"),
        ("./absent", "neither a folder nor"),
        ("toy/absent", "cannot load the encoder 'toy/absent': no model"),
        (SimpleNamespace(encode=lambda texts: np.ones(len(texts))), r"shape \(\d+,\)"),
        (SimpleNamespace(encode=lambda texts: np.ones((1, 4))), r"shape \(1, 4\).*each text"),
        (SimpleNamespace(encode=lambda texts: np.ones((len(texts), 0))), "a vector for each"),
        (SimpleNamespace(encode=lambda texts: [[1] * len(t) for t in texts]), "its list is not"),
        (SimpleNamespace(encode=lambda texts: [[np.nan]] * len(texts)), "NaN or inf for '"),
    ],
)
def test_a_faulty_encoder_is_named(library, encoder, message):
    with pytest.raises((TypeError, ValueError), match=message):
        TextClassifier(encoder=encoder).fit(*examples())


def test_a_name_says_which_extra_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModuleNotFoundError, match="'encoder' extra"):
        TextClassifier(encoder="toy/topics").fit(*examples())
