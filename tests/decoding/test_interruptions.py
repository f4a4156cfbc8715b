"""Signals during a long call, and arrays that change under one."""

import signal
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import hitopk
from hitopk import Calibrator, Decoder, Taxonomy
from hitopk._training.features import TableFeatures
from hitopk._training.table import check_inputs

CLASSES = [f"a{i % 7} > b{i % 90} > c{i}" for i in range(3000)]
DECODER = Decoder(Taxonomy.from_paths(CLASSES), classes=CLASSES)


@contextmanager
def alarms(handler):
    previous = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def long_calls():
    """Each is one native call that would take a second or many. Their rows share their memory."""
    rng = np.random.default_rng(0)
    rows = np.broadcast_to(rng.random(3000), (10**7, 3000))
    calibrator = Calibrator(DECODER).fit(rng.random((20, 3000)), CLASSES[:20])
    fitted = hitopk.TextClassifier().fit(["pear", "pecan"], ["Fruit", "Nut"])
    model, features = hitopk.compile(fitted), TableFeatures(check_inputs(None), ["pear", "pecan"])
    texts = ["pear"] * 10_000 + ["a ripe pear " * 100_000] * 1000
    longest = "blackberries " * 1_290_000
    parts = make_union(*[CountVectorizer() for _ in range(10)])
    words = make_pipeline(parts, hitopk.FlatClassifier(LogisticRegression()))
    words, signs = hitopk.compile(words.fit(["pear", "pecan"], ["Fruit", "Nut"])), "§" * 8_000_000
    edges = [
        (f"p{parent}", f"c{i}") for i in range(15_000) for parent in rng.choice(3000, 3, False)
    ]
    taxonomy = Taxonomy.from_edges(edges, dag=True)
    dag, wide = Decoder(taxonomy, classes=taxonomy.classes), rng.random((16, 15_000))
    return {
        "one row of a DAG": lambda: dag.rewards(wide[0]),
        "a block of a DAG for each thread": lambda: dag.rewards(wide, threads=2),
        "topk": lambda: DECODER.topk(rows, 1),
        "one thread": lambda: DECODER.topk(rows, 1, threads=1),
        "scoped": lambda: DECODER.topk(rows, 1, within="a0"),
        "deepest": lambda: DECODER.deepest(rows, 0.5),
        "calibrated": lambda: calibrator.predict_topk(rows, 1),
        "texts": lambda: model.predict_topk(texts, 1),
        "one text": lambda: model.predict_topk(longest, 1),
        "one text with no terms": lambda: words.predict_topk(signs, 1),
        "one text's features": lambda: features.transform([longest]),
        "features": lambda: features.transform(texts[-250:]),
    }, model


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="it needs POSIX's timers")
def test_a_handler_runs_during_a_long_call_and_may_end_it():
    """Signals that wait for a call's end run their handler once, so three show that it polled."""
    calls, model = long_calls()
    for name, call in calls.items():
        heard = []

        def handler(*_, heard=heard):
            heard.append(
                (
                    DECODER.topk(np.arange(3000) == 5, 1).indices,
                    model.predict_topk("pear", 1).indices,
                )
            )
            if len(heard) == 3:
                raise KeyboardInterrupt
            signal.setitimer(signal.ITIMER_REAL, 0.02)

        with pytest.raises(KeyboardInterrupt), alarms(handler):
            call()
        assert heard[:3] == [(5, 0)] * 3, name


def test_writing_to_an_array_meanwhile_gives_an_answer_or_an_ordinary_error(capfd):
    rng = np.random.default_rng(0)
    clean = rng.random((64, 3000)).astype(np.float32)
    rows, done = clean.copy(), threading.Event()
    csr = sparse.csr_array(clean * (clean > 0.9))
    stored = csr.copy()
    edges = [*DECODER.taxonomy.edges, *(("a0", label) for label in CLASSES[1:700:7])]
    dag = Decoder(Taxonomy.from_edges(edges, dag=True), classes=CLASSES)
    calibrator = Calibrator(DECODER).fit(clean[:20], CLASSES[:20])
    calls = [
        lambda x: DECODER.topk(x, 5),
        lambda x: DECODER.topk(x[0], 50),
        lambda x: DECODER.topk(x, 5, method="h_only"),
        lambda x: DECODER.topk(x, 5, exclude=CLASSES[:5]),
        lambda x: DECODER.topk(csr if x is rows else stored, 5),
        lambda x: dag.topk(x[:2], 5),
        lambda x: calibrator.predict_topk(x, 5),
    ]
    before = [call(clean).rewards.tolist() for call in calls]

    def scribble():
        while not done.is_set():
            for value in (0, clean, np.nan, 1, clean, -1, np.inf, clean):
                rows[:] = value
                csr.data[:] = np.mean(value)

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        for call in calls * 150:
            with suppress(ValueError, RuntimeError):
                call(rows)
    finally:
        done.set()
        writer.join()

    assert [call(clean).rewards.tolist() for call in calls] == before
    assert capfd.readouterr().err == ""
