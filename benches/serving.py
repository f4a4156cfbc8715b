"""A compiled model beside its peers on the job titles: python -m benches.serving [FOLDER]

Every contender gets word TF-IDF, K is 5, and all run on one thread. Fitted models are kept
in FOLDER, if one is given, so that a second run only times them.
"""

import contextlib
import io
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import omikuji
from napkinxc.models import PLT
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import hitopk
from benches.data import job_titles
from hitopk.metrics import topk_hierarchical_loss

K = 5
TIMED_ROWS = 2000
ROUNDS = 5


class Contender(NamedTuple):
    answer: Callable
    """From one row to its K labels."""
    rows: list
    size: int


def latencies(contenders, rounds=ROUNDS):
    """Return each contender's microseconds for every call, over rounds taken in turn."""
    clock, times = time.perf_counter_ns, {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (answer, rows, *_) in contenders.items():
            for row in rows[:TIMED_ROWS]:
                start = clock()
                answer(row)
                times[name].append(clock() - start)
    return {name: np.array(values) / 1e3 for name, values in times.items()}


def cached(path, fit):
    if not path.exists():
        joblib.dump(fit(), path)
    return joblib.load(path)


def size_of(path):
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())


def fit_flat(X, y):
    model = LogisticRegression(C=10, solver="saga", tol=1e-2, random_state=0).fit(X, y)
    # In this order a sparse product reads the weights in place, and does not copy them.
    model.coef_ = np.asfortranarray(model.coef_)
    return model


def best_labels(scores, classes):
    top = np.argpartition(scores, -K)[-K:]
    return classes[top[np.argsort(-scores[top])]]


def numpy_server(vectorizer, model):
    """Return the flat model in a few lines of numpy, and its size."""
    columns, idf = vectorizer.vocabulary_, vectorizer.idf_.tolist()
    weights = np.ascontiguousarray(model.coef_.T * vectorizer.idf_[:, None], np.float32)
    intercept, find_words = model.intercept_.astype(np.float32), re.compile(r"\w\w+").findall

    def answer(text):
        found = [columns[word] for word in find_words(text.lower()) if word in columns]
        length = sum(idf[column] ** 2 * found.count(column) for column in found) ** 0.5
        scores = weights[found].sum(axis=0) / (length or 1) + intercept
        return best_labels(scores, model.classes_)

    return answer, weights.nbytes


def label_trees(folder, X, codes, classes, test):
    """Return napkinXC and Omikuji with their defaults, on features that are ready for them."""
    napkin = PLT(str(folder / "napkinxc"), seed=0, threads=1)
    if not (folder / "napkinxc").exists():
        napkin.fit(X, [[code] for code in codes.tolist()])
    napkin.load()
    if not (folder / "omikuji").exists():
        lines = io.BytesIO()
        dump_svmlight_file(X, codes, lines)
        header = f"{X.shape[0]} {X.shape[1]} {len(classes)}\n".encode()
        (folder / "train.txt").write_bytes(header + lines.getvalue())
        trained = omikuji.Model.train_on_data(str(folder / "train.txt"), n_threads=1)
        trained.save(str(folder / "omikuji"))
    trees = omikuji.Model.load(str(folder / "omikuji"))
    trees.init_prediction_thread_pool(1)

    rows = [test[[row]] for row in range(test.shape[0])]
    pairs = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in rows]
    return {
        "napkinXC, given features": Contender(
            lambda row: classes[napkin.predict(row, top_k=K)[0]], rows, size_of(folder / "napkinxc")
        ),
        "Omikuji, given features": Contender(
            lambda row: [classes[code] for code, _ in trees.predict(row, top_k=K)],
            pairs,
            size_of(folder / "omikuji"),
        ),
    }


def rows_per_second(work, rows):
    def once():
        start = time.perf_counter()
        work(rows)
        return time.perf_counter() - start

    return len(rows) / min(once() for _ in range(ROUNDS))


def main(folder):
    train, paths, test, truths = job_titles()
    order = np.random.default_rng(0).permutation(len(test))
    texts, truths = test[order].tolist(), truths[order]
    vectorizer = TfidfVectorizer().fit(train)
    X, (classes, codes) = vectorizer.transform(train), np.unique(paths, return_inverse=True)
    per_parent = cached(folder / "tree.pkl", lambda: hitopk.HierarchicalClassifier().fit(X, paths))
    flat = cached(folder / "flat.pkl", lambda: fit_flat(X, paths))

    pipeline = make_pipeline(vectorizer, flat)
    model = hitopk.compile(make_pipeline(vectorizer, per_parent))
    wrapped = hitopk.FlatClassifier(FrozenEstimator(flat)).fit(X, paths)
    flat_model = hitopk.compile(make_pipeline(vectorizer, wrapped))
    size, flat_size = (len(each._core.contents()) for each in (model, flat_model))
    by_numpy, numpy_size = numpy_server(vectorizer, flat)

    def every_node(text):
        fields = model._core.topk(text, None, None, K, 0, 0.0, True)
        return hitopk.TopK(fields, model._table.full).labels

    contenders = {
        "compiled per-parent model": Contender(
            lambda x: model.predict_topk(x, K).labels, texts, size
        ),
        "the same, every node evaluated": Contender(every_node, texts, size),
        "compiled flat model": Contender(
            lambda text: flat_model.predict_topk(text, K).labels, texts, flat_size
        ),
        "flat model in numpy": Contender(by_numpy, texts, numpy_size),
        **label_trees(folder, X, codes, classes, vectorizer.transform(texts)),
        "flat scikit-learn pipeline": Contender(
            lambda text: best_labels(pipeline.predict_proba([text])[0], classes),
            texts,
            size_of(folder / "flat.pkl"),
        ),
    }
    times = latencies(contenders)
    ours = np.median(times["compiled per-parent model"])
    print("| | median, µs | 99th, µs | ratio | loss | top-1 | top-5 | size, MB |")
    print("|---|---|---|---|---|---|---|---|")
    for name, (answer, rows, bytes_) in contenders.items():
        picks = np.array([answer(row) for row in rows], dtype=object)
        loss = topk_hierarchical_loss(
            truths, picks, taxonomy=hitopk.Taxonomy.from_paths([*paths, *truths])
        )
        hits, (median, tail) = picks == truths[:, None], np.percentile(times[name], [50, 99])
        print(
            f"| {name} | {median:.1f} | {tail:.1f} | {median / ours:.1f} | {loss:.4f} | "
            f"{hits[:, 0].mean():.1%} | {hits.any(axis=1).mean():.1%} | {bytes_ / 1e6:.1f} |"
        )

    opened, gates = model._core.gates_opened(texts, None, K).mean(), model._core.gate_count()
    print(f"\nNode models opened: {opened:.1f} of {gates} ({opened / gates:.1%})")
    fast = rows_per_second(lambda rows: model.predict_topk(rows, K, threads=1).labels, texts)
    slow = rows_per_second(
        lambda rows: classes[np.argpartition(pipeline.predict_proba(rows), -K)[:, -K:]], texts
    )
    print(f"Rows a second in a batch: {fast:,.0f} against {slow:,.0f} ({fast / slow:.1f} times)")

    everything = [*train, *texts]
    top = model.predict_topk(everything, K)
    expected = per_parent.predict_topk(vectorizer.transform(everything), K)
    differing = (top.indices != expected.indices).any(axis=1).sum()
    print(
        f"Of {len(everything):,} titles, {differing} have other picks than the estimator's. "
        f"Rewards differ by at most {abs(top.rewards - expected.rewards).max():.1e}."
    )


if __name__ == "__main__":
    kept = contextlib.nullcontext(sys.argv[1]) if sys.argv[1:] else tempfile.TemporaryDirectory()
    with kept as name, threadpool_limits(1):
        Path(name).mkdir(parents=True, exist_ok=True)
        main(Path(name))
