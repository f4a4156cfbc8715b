"""Models with an encoder: their answers, and finding the encoder again."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from scipy.special import logit
from serving_cases import assert_parity

import hitopk
from hitopk.serving import CompiledModel
from hitopk.serving._format import pack
from tests.toy_encoder import TAXONOMY, Topics, examples

SAMPLE = Path(__file__).parent / "v2/encoder.safetensors"
TEXTS = ["RN", "", "a pear for the medic", "护士", "nashi \ud800", "RN", " ", *examples(20, 1)[0]]


def fit(encoder=None, **options):
    return hitopk.TextClassifier(TAXONOMY, encoder=encoder or Topics(), **options).fit(*examples())


def edited(path, tensors=(), **keys):
    with safe_open(path, "numpy") as file:
        model = json.loads(file.metadata()["model"])
        own = {name: file.get_tensor(name) for name in set(file.keys()) - {"checksum"}}
    model["encoder"] |= keys
    return pack(model, own | {name: change(own[name]) for name, change in dict(tensors).items()}, 2)


def test_the_sample_still_answers():
    expected = json.loads(SAMPLE.with_suffix(".json").read_text("utf-8"))
    top = hitopk.load(SAMPLE, Topics()).predict_topk(expected["rows"], 3)
    assert top.labels.tolist() == expected["labels"]
    assert_allclose(top.rewards, expected["rewards"], atol=1e-4)


@pytest.mark.parametrize("loss", [{}, {"weights": "height"}])
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "k_only"}, {"within": ["Fruit", "Nut"]}, {"exclude": ["Health > Nurse"]}],
)
def test_it_answers_as_the_estimator_does(loss, options):
    fitted = fit(**loss)
    model, expected = assert_parity(fitted, TEXTS), fitted.predict_topk(TEXTS, 3, **options)
    assert_array_equal(model.predict_topk(TEXTS, 3, **options).indices, expected.indices)
    assert_allclose(model.predict_topk(TEXTS, 3, **options).rewards, expected.rewards, atol=1e-5)


def test_the_deepest_node_is_the_estimators():
    fitted = fit()
    sure, expected = (each.predict_deepest(TEXTS, 0.8) for each in (hitopk.compile(fitted), fitted))
    assert sure.labels.tolist() == expected.labels.tolist()
    assert sure.labels[1:4:2].tolist() == [None, "Health > Nurse"]


def test_one_row_and_many_in_any_form_give_the_same_bits():
    model = hitopk.compile(fit(), columns=["title"])
    expected = model.predict_proba(TEXTS)
    assert_array_equal([model.predict_proba(text) for text in TEXTS], expected)
    assert_array_equal([model.predict_proba({"title": text}) for text in TEXTS], expected)
    for rows in (
        np.array(TEXTS, object),
        iter(TEXTS),
        pd.DataFrame({"title": TEXTS}, dtype=object),
    ):
        assert_array_equal(model.predict_proba(rows), expected)
    top = model.predict_topk(TEXTS, 2)
    assert_allclose(top.rewards, model.decoder.topk(expected, 2).rewards, rtol=1e-12)
    assert model.predict_topk([], 2).indices.shape == (0, 2)
    with pytest.raises(TypeError, match="row 1, column 'title' is 7"):
        model.predict_topk(["RN", 7], 2)


def test_explain_shows_the_embedding_as_one_term():
    fitted = fit()
    levels = hitopk.compile(fitted).explain("护士 carer", "Health > Nurse").levels
    assert {*levels[0].words} >= {"(embedding)", "carer"}
    encoder = hitopk.compile(fitted)._inputs.encoder
    vectors = encoder.encode(["护士 carer", ""])
    health = [label.startswith("Health") for label in fitted.classes_]
    proba = hitopk.compile(fitted)._core.proba((["护士 carer"] * 2, False, vectors), None)
    whole, without = logit(proba[:, health].sum(axis=1))
    assert levels[0].words["(embedding)"] == pytest.approx(whole - without, rel=1e-3)


def test_a_vector_that_goes_wrong_later_is_refused():
    encoder = Topics()
    model = hitopk.compile(fit(encoder))
    encoder.noise = np.nan
    for rows in ("RN", ["RN", "GP"]):
        with pytest.raises(ValueError, match=r"finite floats|NaN or inf for"):
            model.predict_topk(rows, 1)
    encoder.encode = lambda texts: np.ones((len(texts), 5))
    with pytest.raises(ValueError, match=r"must be \(1, 11\)"):
        model.predict_topk("RN", 1)


def test_load_takes_the_named_encoder_from_the_cache_and_never_downloads(library):
    model = hitopk.compile(fit("toy/topics"))
    model.save("model")
    assert hitopk.load("model").encoder_name == "toy/topics"
    assert_array_equal(hitopk.load("model").predict_proba(TEXTS), model.predict_proba(TEXTS))
    shutil.rmtree(library.cache)
    with pytest.raises(ValueError, match=r"local cache.*pass encoder='toy/topics'"):
        hitopk.load("model")
    assert not library.cache.exists()
    assert hitopk.load("model", encoder="toy/topics").predict_topk("md", 1).names == ["Doctor"]


@pytest.mark.parametrize("source", ["hub", "folder", "object"])
@pytest.mark.parametrize("name", ["own", "./own", "toy/topics", "short", "ABSOLUTE"])
def test_a_file_cannot_choose_a_folder(library, tmp_path, source, name):
    for folder in ("own", "toy/topics", "sentence-transformers/short"):
        Path(folder).mkdir(parents=True)
    name = name.replace("ABSOLUTE", str(tmp_path / "own"))
    with pytest.raises(ValueError, match=r"needs the encoder.* encoder="):
        CompiledModel(edited(SAMPLE, name=name, source=source))
    assert not library.loads


def test_the_file_names_a_folder_without_its_path_and_quotes_no_row(library, tmp_path):
    (tmp_path / "own").mkdir()
    hitopk.compile(fit(tmp_path / "own")).save("model")
    with safe_open("model", "numpy") as file:
        encoder = json.loads(file.metadata()["model"])["encoder"]
        assert file.metadata()["format_version"] == "3"
        probes = file.get_tensor("encoder.texts.text").tobytes().decode()
    assert encoder == {"name": "own", "source": "folder", "max_length": 8}
    assert not any(text in probes for text in examples()[0])
    assert hitopk.load("model", "own").encoder_name == "own"


def test_a_different_encoder_is_refused_and_rounding_is_not():
    half = SimpleNamespace(encode=lambda texts: Topics(0.003).encode(texts).astype(np.float16))
    assert hitopk.load(SAMPLE, half).predict_topk("RN", 1).names == ["Nurse"]
    with pytest.raises(ValueError, match=r"fitted with the encoder 'Topics'.*unit vector for"):
        hitopk.load(SAMPLE, Topics(noise=0.05))
    short = SimpleNamespace(encode=lambda texts: Topics().encode(texts)[:, :8])
    with pytest.raises(ValueError, match="have 8 numbers, not 11"):
        hitopk.load(SAMPLE, short)


@pytest.mark.parametrize("encoder", [Topics(), "toy/topics"])
def test_it_pickles_with_its_encoder(library, encoder):
    model = hitopk.compile(fit(encoder))
    again = pickle.loads(pickle.dumps(model))
    assert_array_equal(again.predict_proba(TEXTS), model.predict_proba(TEXTS))


@pytest.mark.parametrize("name", ["encoder.mean", "encoder.vectors", "encoder.weights"])
@pytest.mark.parametrize("change", [lambda x: x[:-1], lambda x: x[:0], lambda x: x * np.nan])
def test_a_wrong_tensor_is_refused(name, change):
    with pytest.raises(ValueError, match="not a valid model"):
        CompiledModel(edited(SAMPLE, {name: change}), encoder=Topics())


def test_an_object_serves_with_numpy_alone(numpy_alone):
    program = (
        "import sys, hitopk; sys.path.append(sys.argv[2]); from toy_encoder import Topics;"
        "print(hitopk.load(sys.argv[1], Topics()).predict_topk('RN', 1).names[0])"
    )
    command = [sys.executable, "-ES", "-c", program, SAMPLE, SAMPLE.parents[2]]
    assert subprocess.check_output(command, cwd=numpy_alone, text=True) == "Nurse\n"


class Unsteady:
    """Gives vectors that differ a little from call to call, as a service's may."""

    calls = 0

    def encode(self, texts):
        self.calls += 1
        counts = np.array([[text.lower().count(x) + 1 for x in "aeplrnu"] for text in texts])
        return counts * np.random.default_rng(self.calls).normal(1, 0.005, counts.shape)


def test_an_unsteady_encoder_compiles_and_skops_stores_the_result():
    skops = pytest.importorskip("skops.io")
    taxonomy = hitopk.Taxonomy.from_paths(["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"])
    model = hitopk.compile(hitopk.TextClassifier(taxonomy, encoder=Unsteady()).fit([], []))
    stored = skops.dumps(model)
    loaded = skops.loads(stored, trusted=skops.get_untrusted_types(data=stored))
    assert loaded.predict_topk("apple", 1).labels == "Fruit > Apple"


class Cut(Topics):
    """It reads only a text's first words, and does not say so."""

    def encode(self, texts, **options):
        return super().encode([" ".join(text.split()[:16]) for text in texts])


def test_an_encoder_that_reads_less_of_a_text_is_refused(tmp_path):
    hitopk.compile(fit(Topics())).save(tmp_path / "model")
    shorter = Topics()
    shorter.max_seq_length = 4
    for encoder, message in [(Cut(), "unit vector for 'The ferry"), (shorter, "4 tokens, not 8")]:
        with pytest.raises(ValueError, match=message):
            hitopk.load(tmp_path / "model", encoder)


class Prompted(Topics):
    def __init__(self):
        super().__init__()
        self.prompts = {"document": "passage: ", "query": "query: "}

    def encode(self, texts, prompt=""):
        return super().encode([prompt + text for text in texts])


@pytest.mark.parametrize(
    ("kind", "given", "sent"),
    [(Topics, "a: ", "a: RN"), (Prompted, None, "query: RN"), (Prompted, "", "RN")],
)
def test_a_prompt_goes_before_each_text_and_travels_in_the_file(kind, given, sent, tmp_path):
    fitted = hitopk.TextClassifier(encoder=kind(), encoder_prompt=given).fit(*examples())
    hitopk.compile(fitted).save(tmp_path / "model")
    encoder = kind()
    proba = hitopk.load(tmp_path / "model", encoder).predict_proba(["RN"])
    assert encoder.seen[-1] == sent
    assert_array_equal(proba, fitted.predict_proba(["RN"]))
