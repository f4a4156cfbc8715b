"""Texts that outgrow the tokenizer's window, and the limit on their length."""

import platform
import subprocess
import sys

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hitopk

LIMIT = 16 * 2**20


@pytest.mark.parametrize("ngrams", [(1, 1), (1, 3), (3, 3)])
@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
def test_a_long_text_has_scikit_learn_s_features(analyzer, ngrams):
    rng = np.random.default_rng(0)
    words = ["ab", "béc", "ca", "abc", "dé"]
    texts = [" ".join(rng.choice(words, 30)) for _ in range(12)]
    vectorizer = TfidfVectorizer(analyzer=analyzer, ngram_range=ngrams)
    classifier = hitopk.FlatClassifier(LogisticRegression(C=100))
    pipeline = make_pipeline(vectorizer, classifier).fit(texts, list("xyz") * 4)
    # One n-gram more or less in thousands moves a probability by far more than the tolerance.
    long = [gap.join(rng.choice(words, count)) for gap in (" ", "") for count in (4098, 9000)]
    long += ["a" * length + " ca" for length in range(4094, 4102)]

    np.testing.assert_allclose(
        hitopk.compile(pipeline).predict_proba(long), pipeline.predict_proba(long), atol=3e-7
    )


@pytest.mark.parametrize(
    "text", ["a" * (LIMIT + 1), "é" * (LIMIT // 2 + 1)], ids=["ascii", "other"]
)
def test_a_text_past_the_limit_is_refused_by_its_place(text):
    fitted = hitopk.TextClassifier().fit(["pear", "pecan"], ["Fruit", "Nut"])
    with pytest.raises(ValueError, match=r"row 1 is longer than a text may be.*16 MiB"):
        hitopk.compile(fitted).predict_topk(["pear", text], 1)
    with pytest.raises(ValueError, match=r"X\[1\] is longer than a text may be"):
        fitted.predict_topk(["pear", text], 1)
    with pytest.raises(ValueError, match=r"X\[1\] is longer than a text may be"):
        fitted.fit(["pear", text], ["Fruit", "Nut"])
    with pytest.raises(ValueError, match=r"descriptions\['Nut'\] is longer than a text may be"):
        fitted.set_params(descriptions={"Nut": text}).fit(["pear", "pecan"], ["Fruit", "Nut"])


def test_a_text_far_past_the_limit_is_refused_without_a_copy_in_utf8():
    model = hitopk.compile(hitopk.TextClassifier().fit(["pear", "pecan"], ["Fruit", "Nut"]))
    text = "é" * (LIMIT + 1)
    size = sys.getsizeof(text)  # It would count the copy, which a str keeps.
    for rows in (text, [text], (text,)):
        with pytest.raises(ValueError, match="row 0 is longer than a text may be"):
            model.predict_topk(rows, 1)
    assert sys.getsizeof(text) == size


def test_a_text_at_the_limit_is_read_to_its_end():
    model = hitopk.compile(hitopk.TextClassifier().fit(["pear", "pecan"], ["Fruit", "Nut"]))
    texts = ["pear".rjust(LIMIT), "pecan".rjust(LIMIT)]
    assert model.predict_topk(texts, 1).labels.tolist() == [["Fruit"], ["Nut"]]


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="it needs a real RLIMIT_AS"
)
def test_terms_that_do_not_fit_in_memory_raise():
    program = """
import resource, numpy as np, hitopk
codes = np.random.default_rng(0).integers(0x4E00, 0x9FFF, 3_000_000, dtype="u4")
text, model = codes.tobytes().decode("utf-32-le"), hitopk.TextClassifier()
model.fit(["pear", "pecan"], ["Fruit", "Nut"])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27, -1))
try:
    model.fit([text, "a"], ["Fruit", "Nut"])
except MemoryError as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "the texts' terms do not fit in memory\n")
