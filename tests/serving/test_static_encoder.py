"""A static embedding, which travels in the model's file."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hitopk
from hitopk._training.distill import _RIDGE, _ridge
from tests.toy_encoder import TAXONOMY, Topics, examples, write_static

UNSEEN = {"MD": "Health > Doctor", "two pippins": "Fruit > Apple", "Filbert!": "Nut"}


@pytest.fixture(params=["model2vec", "sentence-transformers"])
def folder(tmp_path, request):
    write_static(tmp_path / "static", request.param)
    return tmp_path / "static"


def test_it_knows_words_that_no_row_has_and_needs_numpy_alone(folder, numpy_alone, tmp_path):
    fitted = hitopk.TextClassifier(encoder=folder).fit(*examples())
    assert fitted.predict(list(UNSEEN)).tolist() == list(UNSEEN.values())
    hitopk.compile(fitted).save(tmp_path / "model")
    assert hitopk.compile(fitted).encoder_name is None
    folder.rename(tmp_path / "gone")
    assert pickle.loads(pickle.dumps(fitted)).predict(["md"]) == ["Health > Doctor"]
    script = "import hitopk; print(hitopk.load('model').predict_topk('MD', 1).labels[0])"
    bare = os.environ | {"PYTHONPATH": str(numpy_alone)}
    assert (
        subprocess.check_output(
            [sys.executable, "-S", "-c", script], cwd=tmp_path, env=bare
        ).strip()
        == b"Health > Doctor"
    )


def test_rust_sums_the_pieces_as_an_encoder_of_the_same_table_would(tmp_path):
    table = write_static(tmp_path / "static")

    class Sums:
        def encode(self, texts):
            words = (text.lower().split() for text in texts)
            return [sum((table.get(word, 0) for word in row), 0 * table["a"]) for row in words]

    taxonomy = hitopk.Taxonomy.from_paths(["nurse", "doctor", "apple", "pear"])
    texts = ["RN gp gp", "bosc", "zzz", "", "nut rn " * 9]
    ours, theirs = (
        hitopk.TextClassifier(taxonomy, encoder=encoder).fit([], []).predict_proba(texts)
        for encoder in (tmp_path / "static", Sums())
    )
    assert_allclose(ours, theirs, atol=0.01)


def test_it_reads_every_text_of_a_table_and_explains_by_words(folder):
    inputs = {"title": "text", "note": "text"}
    model = hitopk.compile(
        hitopk.TextClassifier(TAXONOMY, inputs=inputs, encoder=folder).fit([], [])
    )
    row = {"title": None, "note": "the medic"}
    assert model.predict_topk(row, 1).labels == ["Health > Doctor"]
    assert "medic" in next(iter(model.explain(row, "Health > Doctor").levels[0].words))
    long = [row | {"title": "é" * size} for size in (6143, 6144, 10**6)]
    assert_array_equal(model.predict_topk(long, 1).counts, 1)


def test_a_broken_folder_and_a_wrong_option_are_named(folder):
    for options, message in [
        ({"encoder": folder, "encoder_prompt": "query: "}, "takes no prompt"),
        ({"distill": True}, "need an encoder"),
        ({"encoder": Topics(), "distill": True}, "needs a sentence-transformers model"),
    ]:
        with pytest.raises(ValueError, match=message):
            hitopk.TextClassifier(**options).fit(*examples())
    next(folder.rglob("model.safetensors")).write_bytes(b"version https://git-lfs")
    with pytest.raises(ValueError, match="cannot read the static encoder 'static'"):
        hitopk.TextClassifier(encoder=folder).fit(*examples())


def test_conjugate_gradients_solve_the_ridge_regression():
    rng = np.random.default_rng(0)
    X, Y = rng.random((40, 9)) * (rng.random((40, 9)) < 0.3), rng.normal(size=(40, 3))
    expected = np.linalg.solve(X.T @ X + _RIDGE * np.eye(9), X.T @ Y)
    assert_allclose(_ridge(sparse.csr_array(X), Y), expected, atol=1e-8)
