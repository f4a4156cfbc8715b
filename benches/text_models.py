"""`hitopk fit` beside other text classifiers, on the same features and rows, names included."""

import csv
import os
import subprocess
import sys
import time
from functools import cache

import numpy as np
import pytest

import hitopk
from benches.data import DATA, TEXT_SETS, labelled_texts
from benches.harness import in_fresh_process, kept, measure, sized
from benches.text_peers import PEERS
from hitopk._training.features import TableFeatures
from hitopk._training.names import name_rows
from hitopk._training.table import check_inputs
from hitopk._utils.folds import hold_out, text_keys
from hitopk.metrics._evaluator import Evaluator

K = 5
HITOPK = [sys.executable, "-m", "hitopk"]
FIT = "fit train.csv --text text --label label --holdout 0 -o"


def loss(y, top, decoder):
    return Evaluator(list(y), decoder).score(top.indices).losses.mean()


def plain(scores, decoder):
    return decoder.topk(scores - scores.min(), K, method="k_only")


def command(folder, rows, *arguments):
    """Run `hitopk fit` on some texts and labels, and return the model."""
    with open(folder / "train.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(*rows, strict=True)])
    program = [*HITOPK, *FIT.split(), "model.hitopk", *arguments]
    subprocess.run(program, cwd=folder, check=True, capture_output=True)
    return hitopk.load(folder / "model.hitopk")


def tuned_scores(peer, train, y_train, test, decoder):
    """Return a peer's scores for held-out rows and test rows, and the seconds of its last fit.

    Its strength goes downhill on the held-out rows' loss, by factors of 3 from its default.
    """
    names, labels, _ = name_rows(decoder.taxonomy, y_train, None)
    features = TableFeatures(check_inputs(None), [*train, *names])
    X = features.transform([*train, *names])
    codes = np.searchsorted(np.array(decoder.classes, object), [*y_train, *labels])
    held = np.append(hold_out(text_keys(train, y_train), 0.2), np.zeros(len(names), bool))
    held[np.unique(codes, return_index=True)[1]] &= (
        np.bincount(codes[~held], None, codes.max() + 1) > 0
    )
    y_held = y_train[held[: len(train)]]

    @cache
    def trial(step):
        scores = peer(X[~held], codes[~held], 3.0**step)(X[held])
        return loss(y_held, plain(scores, decoder), decoder), scores

    way, step = 1 if trial(1)[0] < trial(0)[0] else -1, 0
    while abs(step) < sized(3, 1) and trial(step + way)[0] < trial(step)[0]:
        step += way
    start = time.process_time()
    scorer = peer(X, codes, 3.0**step)
    seconds = time.process_time() - start
    return trial(step)[1], y_held, scorer(features.transform(list(test))), seconds


def peer_scores(folder, name, title, decoder):
    rows = labelled_texts(name)[:3]
    return kept(folder / f"{name} {title}", lambda: tuned_scores(PEERS[title], *rows, decoder))


@pytest.mark.parametrize("name", sized(TEXT_SETS, ["products"]))
def bench_loss(report, folder, name):
    train, y_train, test, y = labelled_texts(name)
    model = command(folder, (train, y_train))
    decoder = model.decoder
    tops = {"hitopk fit": [model.predict_topk(test, K, method=m) for m in ("k_only", "kh")]}
    for title in PEERS:
        held, y_held, scores, _ = peer_scores(folder, name, title, decoder)
        calibrator = hitopk.Calibrator(decoder, k=K).fit(held, y_held)
        tops[title] = [plain(scores, decoder), calibrator.predict_topk(scores, K)]
    report(
        {"plain top-5, K-H": name}
        | {
            title: ", ".join(f"{loss(y, top, decoder):.4f}" for top in two)
            for title, two in tops.items()
        }
        | {"expected": f"{tops['hitopk fit'][1].expected_loss.mean():.4f}"}
    )


@pytest.mark.skipif(sized(False, True), reason="the made-up data has no workbook")
def bench_few_rows(report, folder):
    train, y_train, test, y = labelled_texts("job-titles")
    path = DATA / "taxonomies/soc_structure_2018.xlsx"
    taxonomy = hitopk.read_taxonomy(path)
    codes = {taxonomy.name(code): code for code in taxonomy.classes}
    y_train, y = ([codes[label.rpartition(" > ")[2]] for label in each] for each in (y_train, y))
    rows = np.random.default_rng(0).permutation(len(train))[:300]
    subprocess.run([*HITOPK, "fit", "--taxonomy", path, "-o", folder / "names.hitopk"], check=True)
    models = {
        "no rows": hitopk.load(folder / "names.hitopk"),
        "300 rows": command(folder, (train[rows], np.take(y_train, rows)), "--taxonomy", path),
    }
    for title, model in models.items():
        top = model.predict_topk(test, K)
        report(
            {"job titles with the SOC workbook": title, "K-H": f"{loss(y, top, model.decoder):.4f}"}
            | {"expected": f"{top.expected_loss.mean():.4f}"}
        )


def bench_seconds(report, folder):
    """The whole command on one thread, beside the peers' last fits alone."""
    train, y_train, _, _ = labelled_texts("job-titles")
    before = sum(os.times()[2:4])
    model = command(folder, (train, y_train), "--jobs", "1")
    seconds = {"hitopk fit": sum(os.times()[2:4]) - before}
    for title in PEERS:
        seconds[title] = peer_scores(folder, "job-titles", title, model.decoder)[-1]
    report({"job titles": "CPU seconds"} | {title: f"{s:.1f}" for title, s in seconds.items()})
    report(f"The model's file is {(folder / 'model.hitopk').stat().st_size / 1e6:.1f} MB.")


def fit_cost(texts, y):
    hitopk.TextClassifier().fit(["the first fit", "makes the Unicode tables"], ["a", "b"])
    return measure(lambda: hitopk.compile(hitopk.TextClassifier().fit(texts, y)) and None)[1:]


def bench_growth(report):
    train, y_train, _, _ = labelled_texts("job-titles")
    rows = np.random.default_rng(0).permutation(len(train))
    parts = (rows[: len(rows) // 10], rows)
    small, large = (in_fresh_process(fit_cost, train[part], y_train[part]) for part in parts)
    time_ratio, memory_ratio = np.divide(large, np.maximum(small, 1e-9))
    report(
        f"Ten times the rows take {time_ratio:.1f}× the time and {memory_ratio:.1f}× the memory."
    )


def bench_wide_parent(report):
    """Made-up texts in 10,000 classes, a third of them under one parent."""
    rng, classes, wide = np.random.default_rng(0), sized(10_000, 30), sized(3295, 10)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (4 * classes, 6))]
    paths = [f"{0 if code < wide else 1 + code % 200} > {code}" for code in range(classes)]
    codes = np.arange(classes).repeat(3)
    picks = np.hstack(
        [4 * codes[:, None] + rng.integers(4, size=(len(codes), 3)), rng.zipf(1.3, (len(codes), 3))]
    )
    texts = [" ".join(words[pick % len(words)] for pick in row) for row in picks]
    seconds, megabytes = in_fresh_process(fit_cost, texts, np.take(paths, codes))
    report(
        f"{len(texts):,} texts in {classes:,} classes, {wide:,} under one parent, take "
        f"{seconds:.0f} s and {megabytes:,.0f} MB to fit and compile."
    )
