"""`TextClassifier` with all-MiniLM-L6-v2, beside the usual ways to use the same embeddings."""

import zlib
from functools import cache

import numpy as np
import pytest

import hitopk
from benches.data import labelled_texts
from benches.harness import SMOKE, kept, sized
from benches.text_models import K, loss, plain
from hitopk._training.embedding import load_encoder
from hitopk._training.names import name_rows
from hitopk._training.newton import logistic
from hitopk._utils.folds import hold_out, text_keys

NAME = "sentence-transformers/all-MiniLM-L6-v2"
SETS = sized(["job-titles", "vacancies", "naics", "products", "clinc150"], ["naics"])
SIZES = {"all rows": None, "300 rows": sized(300, 30), "no rows": 0}


class Hashes:
    """The encoder of a smoke run: the sum of a random vector for each word."""

    def encode(self, texts):
        def word(text):
            return np.random.default_rng(zlib.crc32(text.encode())).normal(size=16)

        return np.array([sum(map(word, text.split())) for text in texts], np.float32)


class Given(dict):
    """An encoder whose vectors were made beforehand, so that its time is not in ours."""

    def __missing__(self, text):
        return encoder().encode([text])[0]

    def encode(self, texts):
        return np.array([self[text] for text in texts])


@cache
def encoder():
    if SMOKE:
        return Hashes()
    why = "it needs the encoder extra"
    pytest.importorskip("torch", reason=why).set_num_threads(1)  # It loads after `one_thread`.
    return pytest.importorskip("sentence_transformers", reason=why).SentenceTransformer(NAME)


def embedded(folder, name):
    """Return a set of texts, the taxonomy of its labels, and an encoder that knows them."""
    rows = labelled_texts(name)
    taxonomy = hitopk.Taxonomy.from_paths(sorted({*rows.y_train, *rows.y_test}))
    names = name_rows(taxonomy, rows.y_train, None).texts
    texts = list(dict.fromkeys([*rows.train, *rows.test, *names]))
    texts, vectors = kept(folder / name, lambda: (texts, encoder().encode(texts)))
    return rows, taxonomy, Given(zip(texts, vectors, strict=True))


def fit_three(folder, name, size=None):
    """Return the default, the distilled and the encoder's model, of `size` random rows."""
    (train, y, _, _), taxonomy, given = embedded(folder, name)
    rows, teacher = np.random.default_rng(0).permutation(len(train))[:size], given
    if not SMOKE:
        teacher = load_encoder(NAME, None, distilled=True)
        teacher.encode(["one text, by which it learns its vectors' size"])
        teacher.memory = dict(given)
    options = {
        "default": {},
        "distilled": {"encoder": teacher, "distill": not SMOKE},
        "with the encoder": {"encoder": given},
    }
    return {
        title: hitopk.TextClassifier(taxonomy, **each).fit(train[rows], y[rows])
        for title, each in options.items()
    }


def nearest_row(X, codes, test):
    """Score each class by the cosine to its nearest row."""
    order = np.argsort(codes)
    X, firsts = X[order], np.unique(codes[order], return_index=True)[1]
    parts = np.array_split(test, len(test) // 500 + 1)
    return np.vstack([np.maximum.reduceat(part @ X.T, firsts, axis=1) for part in parts])


def flat_logistic(X, codes, held, test, decoder):
    """One softmax, whose strength goes downhill by factors of 3 on the `held` rows' loss."""

    def scores(step, rows, others):
        model = logistic(30 * 3.0**step, max_iter=300).fit(X[rows], codes[rows])
        return model.predict_proba(others)

    @cache
    def trial(step):
        y = [decoder.classes[code] for code in codes[held]]
        return loss(y, plain(scores(step, ~held, X[held]), decoder), decoder)

    step = 0
    if held.any():
        way = 1 if trial(1) < trial(0) else -1
        while abs(step) < sized(3, 1) and trial(step + way) < trial(step):
            step += way
    return scores(step, slice(None), test)


def alternatives(given, train, y_train, test, decoder):
    """Yield the plain top-5 of each alternative, which gets the names as rows too."""
    names, labels, _ = name_rows(decoder.taxonomy, y_train, None)
    X, test = given.encode([*train, *names]), given.encode(test)
    codes = np.searchsorted(np.array(decoder.classes, object), [*y_train, *labels])
    held = np.zeros(len(X), bool)
    held[: len(train)] = hold_out(text_keys(train, y_train), 0.2)
    held[np.unique(codes, return_index=True)[1]] &= (
        np.bincount(codes[~held], None, codes.max() + 1) > 0
    )
    yield plain(nearest_row(X, codes, test), decoder)
    yield plain(flat_logistic(X, codes, held, test, decoder), decoder)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", SETS)
def bench_loss(report, folder, name, size):
    """Each cell is the loss, and in brackets the expected loss over it."""
    (train, y_train, test, y), _, given = embedded(folder, name)
    rows, cells = np.random.default_rng(0).permutation(len(train))[: SIZES[size]], {}
    for title, model in fit_three(folder, name, SIZES[size]).items():
        top, decoder = model.predict_topk(test, K), model.decoder_
        actual = loss(y, top, decoder)
        cells[title] = f"{actual:.4f} ({top.expected_loss.mean() / (actual or np.nan):.2f})"
    top = next(alternatives(given, train[rows], y_train[rows], test, decoder))
    report({"data": name, "from": size} | cells | {"nearest row": f"{loss(y, top, decoder):.4f}"})


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", SETS)
def bench_flat_logistic(report, folder, name, size):
    (train, y_train, test, y), taxonomy, given = embedded(folder, name)
    rows = np.random.default_rng(0).permutation(len(train))[: SIZES[size]]
    decoder = hitopk.Decoder(taxonomy, classes=taxonomy.classes)
    _, top = alternatives(given, train[rows], y_train[rows], test, decoder)
    report({"data": name, "from": size, "flat logistic": f"{loss(y, top, decoder):.4f}"})
