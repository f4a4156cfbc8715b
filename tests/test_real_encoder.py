"""all-MiniLM-L6-v2 itself, downloaded by name. It needs the encoder extra."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import hitopk

NAME = "sentence-transformers/all-MiniLM-L6-v2"
CLASSES = {
    "Health > Nurse": "RN",
    "Health > Dentist": "orthodontics",
    "Law > Lawyer": "attorney",
    "Building > Plumber": "fixes leaking taps and drains",
    "Food > Cook": "sous chef",
}
TEXTS = list(CLASSES.values())

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fitted():
    return hitopk.TextClassifier(hitopk.Taxonomy.from_paths(list(CLASSES)), encoder=NAME).fit(
        [], []
    )


@pytest.fixture(scope="module")
def path(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("encoder") / "model"
    hitopk.compile(fitted).save(path)
    return path


@pytest.fixture
def library():
    import sentence_transformers

    return sentence_transformers


def test_names_alone_find_classes_by_meaning(fitted, path):
    assert fitted.predict(TEXTS).tolist() == list(CLASSES)
    model = hitopk.load(path)
    np.testing.assert_allclose(model.predict_proba(TEXTS), fitted.predict_proba(TEXTS), atol=1e-5)
    assert model.explain("RN", "Health > Nurse").levels[0].words["(embedding)"] > 0
    assert path.stat().st_size < 1_000_000


def test_a_folder_or_half_precision_is_the_same_encoder(library, path, tmp_path):
    encoder = library.SentenceTransformer(NAME)
    encoder.save(str(tmp_path))
    for same in (tmp_path, encoder.bfloat16()):
        assert hitopk.load(path, same).predict_topk("RN", 1).names == ["Nurse"]


def test_the_same_weights_with_a_prompt_are_another_encoder(library, path):
    encoder = library.SentenceTransformer(
        NAME, prompts={"query": "query: "}, default_prompt_name="query"
    )
    with pytest.raises(ValueError, match="a different one"):
        hitopk.load(path, encoder)


@pytest.mark.parametrize("cached", [True, False])
def test_loading_asks_nothing_of_the_hub(path, tmp_path, cached):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        if not cached:
            environment |= dict.fromkeys(["HF_HUB_CACHE", "SENTENCE_TRANSFORMERS_HOME"], tmp_path)
        command = [sys.executable, "-m", "hitopk", "predict", path, "-k", "1"]
        result = subprocess.run(
            command, input="RN\n", env=environment, capture_output=True, text=True
        )
        hub.shutdown()
    assert asked == []
    if cached:
        assert "Health > Nurse" in result.stdout
    else:
        assert f"pass --encoder {NAME}" in result.stderr


def test_the_file_pins_its_revision_and_its_length(fitted, tmp_path):
    from sentence_transformers import SentenceTransformer

    model = hitopk.compile(fitted)
    assert (len(model._fingerprint.revision), model._fingerprint.max_length) == (40, 256)
    model.save(tmp_path / "model")
    assert hitopk.load(tmp_path / "model", NAME).encoder_name == NAME
    cut = SentenceTransformer(NAME)
    cut.max_seq_length = 128
    silent = type("Silent", (), {"encode": staticmethod(cut.encode)})()
    for encoder in (cut, silent):
        with pytest.raises(ValueError, match="a different one"):
            hitopk.load(tmp_path / "model", encoder)


def test_a_distilled_model_knows_synonyms_and_caches_its_pieces(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = hitopk.TextClassifier(hitopk.Taxonomy.from_paths(CLASSES), encoder=NAME, distill=True)
    first = model.fit([], []).predict_proba(TEXTS)
    assert model.predict(TEXTS[1:]).tolist() == list(CLASSES)[1:]
    assert hitopk.compile(model).encoder_name is None
    (cached,) = tmp_path.glob("hitopk/*")
    written = cached.stat().st_mtime_ns
    np.testing.assert_array_equal(model.fit([], []).predict_proba(TEXTS), first)
    assert cached.stat().st_mtime_ns == written


def test_a_folder_that_model2vec_makes_is_cut_and_embedded_as_it_would(tmp_path):
    from model2vec.distill import distill

    from hitopk._training.static import read_static
    from hitopk._training.table import check_inputs

    theirs = distill(NAME, pca_dims=128)
    theirs.save_pretrained(tmp_path)
    texts, table = [*TEXTS, "Crème BRÛLÉE, 3×", "护士 \N{SNOWMAN}"], read_static(tmp_path)
    ours, expected = (
        table.count_pieces(check_inputs(None), texts) @ table.vectors,
        theirs.encode(texts),
    )
    cosines = (
        (ours * expected).sum(axis=1)
        / np.linalg.norm(ours, axis=1)
        / np.linalg.norm(expected, axis=1)
    )
    np.testing.assert_allclose(cosines, 1, atol=1e-3)
    model = hitopk.TextClassifier(hitopk.Taxonomy.from_paths(CLASSES), encoder=tmp_path).fit([], [])
    assert model.predict(TEXTS[1:]).tolist() == list(CLASSES)[1:]
