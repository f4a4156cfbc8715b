"""Loss against latency on the job titles, for hitopk's three models and their peers."""

import time

import numpy as np
import pytest
from matplotlib.figure import Figure

import hitopk
from benches import fine_tuned
from benches.data import labelled_texts
from benches.encoder import encoder, fit_three
from benches.harness import SMOKE, best, kept
from benches.text_models import K, loss, peer_scores, plain
from benches.text_peers import napkin_tree, omikuji_forest
from hitopk._training.features import TableFeatures
from hitopk._training.table import check_inputs

pytestmark = pytest.mark.skipif(SMOKE, reason="it needs the real encoder")
NAME = "job-titles"


def sibling(folder, name):
    """Return another benchmark's folder, whose fits are reused under --keep."""
    (folder.parent / name).mkdir(exist_ok=True)
    return folder.parent / name


def measure(race, folder):
    """Return each contender's loss, seconds for one text, and size.

    The label trees are timed at their default strength, and are given their features.
    """
    train, y_train, test, y = labelled_texts(NAME)
    texts, calls, losses, sizes = test[:300].tolist(), {}, {}, {}
    for title, fitted in fit_three(sibling(folder, "encoder"), NAME).items():
        title, decoder = f"hitopk, {title}", fitted.decoder_
        losses[title] = loss(y, fitted.predict_topk(test, K), decoder)
        hitopk.compile(fitted).save(folder / "model")
        model, sizes[title] = (
            hitopk.load(folder / "model", encoder()),
            (folder / "model").stat().st_size,
        )
        few = texts[: 40 if model.encoder_name else None]
        calls[title] = (lambda text, model=model: model.predict_topk(text, K), few)

    features = TableFeatures(check_inputs(None), list(train))
    X, rows = features.transform(list(train)), features.transform(texts)
    codes = np.unique(y_train, return_inverse=True)[1][:, None].tolist()
    for title, fit in {"napkinXC": napkin_tree, "Omikuji": omikuji_forest}.items():
        scores = peer_scores(sibling(folder, "text_models"), NAME, title, decoder)[2]
        losses[title], (pick, sizes[title]) = (
            loss(y, plain(scores, decoder), decoder),
            fit(X, codes, folder),
        )
        calls[title] = (
            lambda row, pick=pick: pick(row, K),
            [rows[[at]] for at in range(len(texts))],
        )
    calls["fine-tuned MiniLM"] = (
        fine_tuned.fine_tune(train[:400], np.arange(400), 1),
        [[x] for x in texts[:40]],
    )
    calls["encode"] = (encoder().encode, texts[:40])

    seconds = {title: best(times) for title, times in race(calls, turns=5).items()}
    return losses, seconds, sizes


def bench_one_text(report, race, folder):
    losses, seconds, sizes = kept(folder / "figures", lambda: measure(race, folder))
    losses["fine-tuned MiniLM"] = fine_tuned.trial(sibling(folder, "fine_tuned"), NAME)[0]
    for title in losses:
        report(
            {"job titles": title, "loss": f"{losses[title]:.4f}"}
            | {"one text, µs": f"{seconds[title] * 1e6:,.0f}"}
            | {"file, MB": f"{sizes[title] / 1e6:.0f}" if title in sizes else ""}
        )
    times = seconds["encode"] / seconds["hitopk, distilled"]
    report(f"The distilled model is {times:.0f} times as fast as `SentenceTransformer.encode`.")
    draw(losses, seconds).savefig(folder / "loss-and-latency.png", dpi=130)


def bench_fit(report):
    train, y, _, _ = labelled_texts(NAME)
    for jobs in (1, 2):
        start = time.perf_counter()
        hitopk.TextClassifier(n_jobs=jobs).fit(train, y)
        report(f"With n_jobs={jobs}, the default fit takes {time.perf_counter() - start:.1f} s.")


def draw(losses, seconds):
    figure = Figure((7, 3.8), layout="constrained")
    ax = figure.subplots()
    for title, value in losses.items():
        colour, place = "#0072b2" if "hitopk" in title else "#6b7280", (seconds[title] * 1e6, value)
        ax.scatter(*place, s=45, color=colour)
        ax.annotate(title, place, (0, 8), textcoords="offset points", ha="center", color=colour)
    ax.set(xscale="log", xlabel="Microseconds for one job title", ylabel="Top-5 hierarchical loss")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.margins(0.16)
    ax.set_title("Lower and further left is better", loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    return figure
