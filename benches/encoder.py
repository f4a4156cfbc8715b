"""`TextClassifier` with all-MiniLM-L6-v2, beside the usual ways to use the same embeddings."""

import time
import zlib
from functools import cache

import numpy as np
import pytest

import hitopk
from benches.data import labelled_texts
from benches.harness import SMOKE, best, kept, sized
from benches.text_models import K, loss, plain
from hitopk._training.names import name_rows
from hitopk._training.newton import logistic
from hitopk._utils.folds import hold_out, text_keys

NAME = "sentence-transformers/all-MiniLM-L6-v2"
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
    """Return the plain top-5 of both alternatives, which get the names as rows too."""
    names, labels, _ = name_rows(decoder.taxonomy, y_train, None)
    X, test = given.encode([*train, *names]), given.encode(test)
    codes = np.searchsorted(np.array(decoder.classes, object), [*y_train, *labels])
    held = np.zeros(len(X), bool)
    held[: len(train)] = hold_out(text_keys(train, y_train), 0.2)
    held[np.unique(codes, return_index=True)[1]] &= (
        np.bincount(codes[~held], None, codes.max() + 1) > 0
    )
    scores = nearest_row(X, codes, test), flat_logistic(X, codes, held, test, decoder)
    return [plain(each, decoder) for each in scores]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", sized(["job-titles", "naics", "products", "clinc150"], ["naics"]))
def bench_loss(report, folder, name, size):
    (train, y_train, test, y), taxonomy, given = embedded(folder, name)
    rows = np.random.default_rng(0).permutation(len(train))[: SIZES[size]]
    models = [
        hitopk.TextClassifier(taxonomy, encoder=each).fit(train[rows], y_train[rows])
        for each in (given, None)
    ]
    decoder = models[0].decoder_
    tops = [model.predict_topk(test, K) for model in models]
    tops += alternatives(given, train[rows], y_train[rows], test, decoder)
    titles = ["with the encoder", "without", "nearest row", "flat logistic"]
    report(
        {"data": name, "from": size}
        | {title: f"{loss(y, top, decoder):.4f}" for title, top in zip(titles, tops, strict=True)}
        | {"weight": f"{models[0].encoder_weight_:.1f}"}
    )


def bench_our_time(report, race, folder):
    (train, y_train, test, _), taxonomy, given = embedded(folder, "job-titles")
    seconds, calls = {}, {}
    for title, each in {"given the vectors": given, "without an encoder": None}.items():
        start = time.process_time()
        fitted = hitopk.TextClassifier(taxonomy, encoder=each).fit(train, y_train)
        seconds[title], model = time.process_time() - start, hitopk.compile(fitted)
        calls[title] = (lambda text, model=model: model.predict_topk(text, K), test[:2000])
    for title, times in race(calls).items():
        report(
            {"job titles": title, "fit, s": f"{seconds[title]:.1f}"}
            | {"one call, µs": f"{best(times) * 1e6:.0f}"}
        )


def bench_encoders_time(report, race):
    texts, encode = labelled_texts("job-titles").test[:512].tolist(), encoder().encode
    times = race(
        {"alone": (encode, [[text] for text in texts[:50]]), "batch": lambda: encode(texts)},
        turns=2,
    )
    report(
        f"The encoder takes {best(times['alone']) * 1e3:.1f} ms for one job title, and "
        f"{best(times['batch']) / len(texts) * 1e3:.1f} ms each in a batch."
    )
