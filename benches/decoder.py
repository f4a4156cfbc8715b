"""The decoder beside a plain top-K, on float32 rows and one thread unless a line says otherwise."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from benches.data import SHARPNESS, columns, draw_rows, labelled_texts, tree
from benches.harness import best, in_fresh_process, kept, measure, sized
from hitopk import Decoder, HierarchicalClassifier, reference

K = 5
VALUES = sized(20_000_000, 4000)  # So many that a batch comes from memory, and not from a cache.
REGULAR = sized(["20x5", "10x10x10", "50x50x40"], ["10x10x10"])
PLOTTED = {
    "hitopk": ("hitopk (K-H)", "#0072b2"),
    "numpy": ("np.argpartition", "#b6bec9"),
    "torch": ("torch.topk", "#6b7280"),
}
REAL = ["imagenet", "google", "inaturalist"]
CASES = [
    (name, order)
    for name in REGULAR + REAL
    for order in ["tree", "sorted"] + ["shuffled"] * (name in REGULAR)
]


def case(name, order="tree", shape="peaked", rows=None):
    taxonomy = tree(name)
    classes = columns(taxonomy, order)
    proba = draw_rows(taxonomy, classes, rows or VALUES // len(classes), shape)
    return Decoder(taxonomy, classes=classes), proba


def decoding(decoder, proba, threads=1):
    return partial(decoder.topk, proba, K, threads=threads)


def top_by_numpy(scores, k):
    columns = np.argpartition(scores, -k, axis=1)[:, -k:]
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1)
    return np.take_along_axis(columns, order, axis=1)


def plain(scores, k, tag):
    """Return the peers, which give their `k` in order and take no softmax, and one read."""
    import torch

    torch.set_num_threads(1)
    return {
        f"numpy {tag}": partial(top_by_numpy, scores, k),
        f"torch {tag}": partial(torch.topk, torch.from_numpy(scores), k),
        # numpy's maximum of float16 is far slower than a read.
        f"read {tag}": (scores.view(np.int16) if scores.itemsize == 2 else scores).max,
    }


def against_plain(times, tag):
    """Return how many times as fast as the faster peer hitopk is, and how many reads it takes."""
    ours, by_numpy, by_torch, read = (
        best(times[f"{contender} {tag}"]) for contender in ("hitopk", "numpy", "torch", "read")
    )
    return min(by_numpy, by_torch) / ours, ours / read


def as_logits(proba):
    return np.log(np.maximum(proba, np.finfo(np.float32).tiny))


def job_titles():
    """Return a classifier's decoder, and its probabilities of the test rows."""
    train, y_train, test, _ = labelled_texts("job-titles")
    model = make_pipeline(TfidfVectorizer(), HierarchicalClassifier()).fit(train, y_train)
    return model[-1].decoder_, model.predict_proba(test).astype(np.float32)


@pytest.mark.parametrize(
    "rows",
    [f"{name}-{shape}" for name in ("imagenet", "inaturalist") for shape in SHARPNESS]
    + ["job-titles"],
)
def bench_inputs(race, report, folder, rows):
    if rows == "job-titles":
        decoder, proba = kept(folder / "job-titles.joblib", job_titles)
        proba = np.resize(proba, (VALUES // proba.shape[1], proba.shape[1]))
    else:
        name, shape = rows.split("-")
        decoder, proba = case(name, "sorted", shape)
    inputs = {
        "K = 5": (proba, K),
        "K = 20": (proba, sized(20, 2)),
        "K = 100": (proba, sized(100, 3)),
        "float64": (proba.astype(float), K),
        "logits": (as_logits(proba), K),
        "float64 logits": (as_logits(proba.astype(float)), K),
        "float16": (proba.astype(np.float16), K),
        "float16 logits": (as_logits(proba).astype(np.float16), K),
        "Fortran order": (np.asfortranarray(proba), K),
    }
    times = race(
        {
            f"hitopk {tag}": partial(decoder.topk, *given, logits="logits" in tag, threads=1)
            for tag, given in inputs.items()
        },
        peers=lambda: {
            name: call for tag, given in inputs.items() for name, call in plain(*given, tag).items()
        },
        turns=5,
    )
    cells = {tag: "{:.1f}× ({:.0f})".format(*against_plain(times, tag)) for tag in inputs}
    report({"rows": rows, **cells})
    if rows == "imagenet-peaked":
        speeds = {tag: [best(times[f"{x} {tag}"]) / len(proba) for x in PLOTTED] for tag in inputs}
        draw(speeds).savefig(folder / "decoding-speed.png", dpi=130)


def draw(speeds):
    titles = {"K = 5": "float32", "logits": "float32\nlogits", "float64": "float64"}
    titles |= {
        tag: tag.replace(" ", "\n") for tag in ("float64 logits", "float16", "float16 logits")
    }
    figure = Figure((7, 3.4), layout="constrained")
    ax, places = figure.subplots(), np.arange(len(titles))
    for at, (label, colour) in enumerate(PLOTTED.values()):
        heights = [speeds[tag][at] * 1e6 for tag in titles]
        ax.bar_label(
            ax.bar(places + (at - 1) * 0.28, heights, 0.28, label=label, color=colour),
            fmt="%.1f",
            size=8,
        )
    ax.set_xticks(places, titles.values())
    ax.set_ylabel("Microseconds a row")
    ax.set_title("Five of ImageNet's 1,000 classes, on one thread", loc="left")
    ax.margins(y=0.25)
    ax.legend(frameon=False, ncols=3, loc="upper left")
    ax.spines[["top", "right"]].set_visible(False)
    return figure


@pytest.mark.parametrize(("name", "order"), CASES)
def bench_batch(race, report, name, order):
    cases = {shape: case(name, order, shape) for shape in SHARPNESS}
    decoder, peaked = cases["peaked"]
    few = max(1, VALUES // 1000 // len(decoder.classes))  # The rows that pure Python gets.

    def peers():
        paths = [decoder.taxonomy.path(label) for label in decoder.classes]

        def pure_python(rows):
            return [reference.kh(paths, row, K, costs=decoder.costs) for row in rows]

        found = {}
        for shape, (_, proba) in cases.items():
            found |= plain(proba, K, shape)
            found[f"python {shape}"] = partial(pure_python, proba[:few].tolist())
        return found

    times = race({f"hitopk {shape}": decoding(*cases[shape]) for shape in cases}, peers=peers)
    ours, python = (
        np.array([best(times[f"{contender} {shape}"]) for shape in cases])
        for contender in ("hitopk", "python")
    )
    speed_ups, reads = zip(*(against_plain(times, shape) for shape in cases), strict=True)
    figures = {
        "ns per class": ("{:.2f}", ours * 1e9 / peaked.size),
        "plain top-5": ("{:.1f}×", speed_ups),
        "reads": ("{:.1f}", reads),
        "pure Python": ("{:,.0f}×", python * len(peaked) / few / ours),
    }
    cells = {key: " / ".join(map(form.format, pair)) for key, (form, pair) in figures.items()}
    report({"tree": name, "columns": order, **cells})


@pytest.mark.parametrize("shape", SHARPNESS)
@pytest.mark.parametrize(("name", "order"), [c for c in CASES if c[0] in ("10x10x10", "imagenet")])
def bench_one_row(race, report, name, order, shape):
    decoder, proba = case(name, order, shape, rows=500)
    rows, logits = list(proba), list(as_logits(proba))
    times = race(
        {
            "hitopk": lambda: [decoder.topk(row, K) for row in rows],
            "logits": lambda: [decoder.topk(row, K, logits=True) for row in logits],
        },
        peers=lambda: {"numpy": lambda: [np.argpartition(row, -K) for row in rows]},
        turns=50,
    )
    ours = np.array([best(times["hitopk"]), best(times["logits"])])
    report(
        {"one row of": name, "columns": order, "rows": shape}
        | {"µs / with logits": "{:.1f} / {:.1f}".format(*ours / len(rows) * 1e6)}
        | {"np.argpartition": "{:.1f}× / {:.1f}×".format(*best(times["numpy"]) / ours)}
    )


@pytest.mark.parametrize("name", REGULAR + REAL)
def bench_threads(race, report, name):
    """np.max shows what a second thread can gain where memory is the limit."""
    decoder, proba = case(name, "sorted")
    on_logits = partial(decoder.topk, as_logits(proba), K, logits=True)
    halves = np.array_split(proba, 2)
    with ThreadPoolExecutor(2) as pool:
        times = race(
            {"one": decoding(decoder, proba), "two": decoding(decoder, proba, threads=2)}
            | {f"logits {count}": partial(on_logits, threads=count) for count in (1, 2)},
            peers=lambda: {"max one": proba.max, "max two": lambda: [*pool.map(np.max, halves)]},
            turns=40,
        )
    report(
        {
            "two threads on": name,
            "speed-up": f"{best(times['one']) / best(times['two']):.2f}×",
            "on logits": f"{best(times['logits 1']) / best(times['logits 2']):.2f}×",
            "np.max's": f"{best(times['max one']) / best(times['max two']):.2f}×",
        }
    )


GROWTH = {
    "rows-from-2000": [("10x10x10", 2000), ("10x10x10", 20_000)],
    "classes-from-1000": [("10x10x10", 2000), ("10x10x10x10", 2000)],
    "classes-from-10000": [("10x10x10x10", 400), ("10x10x10x10x10", 400)],
}


@pytest.mark.parametrize("what", sized(GROWTH, ["rows-from-2000"]))
def bench_growth(race, report, what):
    small, large = (decoding(*case(name, rows=sized(rows, 8))) for name, rows in GROWTH[what])
    times = race({"small": small, "large": large}, turns=15)
    ratio = best(times["large"]) / best(times["small"])
    report({"ten times the": what.replace("-", " "), "time": f"{ratio:.1f}×"})


def extra_memory(rows):
    taxonomy = tree("10x10x10")
    proba = np.random.default_rng(0).random((rows, 1000), np.float32)
    top, _, added = measure(decoding(Decoder(taxonomy, classes=taxonomy.classes), proba))
    return added - (3 * top.indices.nbytes + top.expected_loss.nbytes) / 2**20


@pytest.mark.parametrize("rows", sized([20_000, 200_000], [100]))
def bench_memory(report, rows):
    extra = in_fresh_process(extra_memory, rows)
    report({"rows": f"{rows:,}", "memory beyond the output, MB": f"{extra:.1f}"})
