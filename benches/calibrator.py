"""K-H after other models: their scores as they are, and through a `Calibrator`."""

import time
from functools import partial

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benches.data import columns, draw_rows, labelled_texts, tree
from benches.harness import best, kept, sized
from hitopk import Calibrator, Decoder, Taxonomy
from hitopk._utils.folds import hold_out, text_keys
from hitopk.metrics._compare import mean_and_error
from hitopk.metrics._evaluator import Evaluator

K = 5
MOST_TRAINING_ROWS = 12_000
MODELS = {
    "logistic-1": LogisticRegression(C=1, solver="newton-cg"),
    "logistic-10": LogisticRegression(C=10, solver="newton-cg"),
    "svm": LinearSVC(random_state=0),
    "cosine": None,
}


def score(name, model):
    """Return the classes, and then scores and labels for the held-out and for the test rows."""
    data = labelled_texts(name)
    order = np.random.default_rng(0).permutation(len(data.train))
    held = hold_out(text_keys(data.train[order], data.y_train[order]), 0.2)
    train, held = order[~held][:MOST_TRAINING_ROWS], order[held]
    train = train[np.argsort(data.y_train[train], kind="stable")]
    words = TfidfVectorizer(dtype=np.float32).fit(data.train[train])
    X, y = words.transform(data.train[train]), data.y_train[train]
    classes, starts = np.unique(y, return_index=True)
    fitted = None if model == "cosine" else MODELS[model].fit(X, y)

    def scores(texts):
        rows = words.transform(texts)
        if fitted is None:
            return np.maximum.reduceat((rows @ X.T).toarray(), starts, axis=1)
        return getattr(fitted, "predict_proba", fitted.decision_function)(rows).astype(np.float32)

    return classes, scores(data.train[held]), data.y_train[held], scores(data.test), data.y_test


def cases(folder):
    """Yield each set's and each model's name, with what `score` returns."""
    for name in sized(["job-titles", "naics", "products", "customs", "clinc150"], ["products"]):
        for model in MODELS:
            found = kept(folder / f"{name}-{model}", partial(score, name, model))
            yield name, model, found
        classes, held, y_held, test, y_test = found
        yield name, "cosine, top 20", (classes, top_20(held), y_held, top_20(test), y_test)


def top_20(scores):
    rest = np.argsort(-scores, axis=1, kind="stable")[:, 20:]
    scores = scores.copy()
    np.put_along_axis(scores, rest, -np.inf, axis=1)
    return scores


@pytest.mark.parametrize("rows", sized([2000, 300], [300]))
def bench_loss(report, folder, rows):
    """Each change is against the plain top-5 of the same scores, on the test rows."""
    figures = []
    for name, model, (classes, held, y_held, test, y_test) in cases(folder):
        decoder = Decoder(Taxonomy.from_paths(classes), classes=classes)
        calibrator = Calibrator(decoder, K).fit(held[:rows], y_held[:rows])
        top, evaluator = calibrator.predict_topk(test, K), Evaluator(y_test.tolist(), decoder)
        plain, raw, ranked, ours = (
            evaluator.score(picks).losses
            for picks in [
                np.argsort(-test, axis=1, kind="stable")[:, :K],
                decoder.topk(test, K, logits="logistic" not in model).indices,
                calibrator.predict_topk(test, K, method="k_only").indices,
                top.indices,
            ]
        )
        change, error = mean_and_error(
            (ours - plain) / plain.mean(), np.ones(len(test)) / len(test)
        )
        promised = top.expected_loss.mean() / ours.mean() - 1
        figures.append([change, error, promised, ranked.mean() / plain.mean() - 1])
        report(
            {f"data, at most {rows:,} rows": name, "scores": model, "plain": f"{plain.mean():.4f}"}
            | {"raw K-H": f"{raw.mean() / plain.mean() - 1:+.0%}"}
            | {"calibrated top-5": f"{figures[-1][3]:+.1%}"}
            | {"calibrated K-H": f"{change:+.1%} ± {error:.1%}", "expected": f"{promised:+.0%}"}
            | {"held out": f"{calibrator.comparison_['calibrated'].loss / ours.mean() - 1:+.0%}"}
            | {"temperature": f"{calibrator.temperature_:g}"}
        )
    change, error, promised, ranked = np.transpose(figures)
    report(
        f"On at most {rows:,} rows, calibrated K-H changes the loss by {change.mean():+.1%} on "
        f"average (median {np.median(change):+.1%}, worst {change.max():+.1%}), and the calibrated "
        f"top-5 by {ranked.mean():+.1%} (median {np.median(ranked):+.1%}). Of {len(change)} cases, "
        f"{(change > np.maximum(0.02, error)).sum()} lose more than both 2% and a standard error, "
        f"and in {(abs(promised) <= 0.15).sum()} the expected loss is within 15% of the actual one."
    )


@pytest.mark.parametrize("logits", [False, True], ids=["probabilities", "logits"])
@pytest.mark.parametrize("name", sized(["10x10x10", "imagenet"], ["10x10x10"]))
def bench_speed(race, report, name, logits):
    taxonomy = tree(name)
    classes = columns(taxonomy, "sorted")
    proba = draw_rows(taxonomy, classes, sized(10_000, 40), "peaked")
    drawn = np.log(proba[:2000]) + np.random.default_rng(0).gumbel(size=proba[:2000].shape)
    scores, y = np.log(proba) if logits else proba, np.take(classes, drawn.argmax(axis=1))
    start = time.perf_counter()
    calibrator = Calibrator(Decoder(taxonomy, classes=classes), K).fit(scores[:2000], y)
    seconds = time.perf_counter() - start

    def peers():
        import torch

        torch.set_num_threads(1)
        return {
            "numpy": partial(np.argpartition, scores, -K, axis=1),
            "torch": partial(torch.topk, torch.from_numpy(scores), K),
        }

    times = race({"hitopk": partial(calibrator.predict_topk, scores, K, threads=1)}, peers=peers)
    ours, plain = best(times["hitopk"]), min(best(times["numpy"]), best(times["torch"]))
    report(
        {"tree": name, "scores": "logits" if logits else "probabilities"}
        | {"fit, s": f"{seconds:.1f}", "ns per class": f"{ours / scores.size * 1e9:.1f}"}
        | {"times a plain top-5": f"{ours / plain:.1f}×"}
    )
