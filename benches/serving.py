"""Compiled models beside their peers on the job titles: word TF-IDF, K = 5 and one thread."""

import io
import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hitopk
from benches.data import labelled_texts
from benches.harness import best, kept, sized
from hitopk.metrics import topk_hierarchical_loss

K = 5
TIMED_ROWS = sized(2000, 20)


class Contender(NamedTuple):
    answer: Callable
    """From one row to its K labels."""
    rows: list
    size: int


def compiled(path, fit):
    """Return `fit()` compiled, from `path` if it is there. Any release can read that file."""
    if not path.exists():
        hitopk.compile(fit()).save(path)
    return hitopk.load(path)


def models_opened(model, rows):
    """Return how many node models lazy K-H evaluates for a mean row, and how many there are."""
    opened, count = model._core.models_opened(rows, K).mean(), model._core.linear_model_count()
    return f"{opened:.1f} of {count:,}"


def size_of(path):
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files if file.is_file())


def best_labels(scores, classes):
    top = np.argpartition(scores, -K)[-K:]
    return classes[top[np.argsort(-scores[top])]]


class Jobs:
    """The job titles, and each model of them, fitted when it is first needed."""

    def __init__(self, folder):
        self.folder = folder
        self.train, self.y, test, y_test = labelled_texts("job-titles")
        order = np.random.default_rng(0).permutation(len(test))
        self.texts, self.truths = test[order].tolist(), y_test[order]
        self.words = TfidfVectorizer()
        self.X = self.words.fit_transform(self.train)

    @cached_property
    def per_parent(self):
        estimator = hitopk.HierarchicalClassifier()
        fitted = kept(self.folder / "per-parent.pkl", lambda: estimator.fit(self.X, self.y))
        return make_pipeline(self.words, fitted)

    @cached_property
    def flat(self):
        def fit():
            model = LogisticRegression(C=10, solver="saga", tol=1e-2, random_state=0)
            # In this order a sparse product reads the weights in place, and does not copy them.
            model.coef_ = np.asfortranarray(model.fit(self.X, self.y).coef_)
            return model

        return make_pipeline(self.words, kept(self.folder / "flat.pkl", fit))

    @cached_property
    def models(self):
        def flat():
            wrapped = hitopk.FlatClassifier(FrozenEstimator(self.flat[-1]))
            return make_pipeline(self.words, wrapped.fit(self.X, self.y))

        fits = {"flat": flat, "per-parent": lambda: self.per_parent}
        return {name: compiled(self.folder / f"{name}.hitopk", fit) for name, fit in fits.items()}

    def ours(self):
        flat, lazy = self.models.values()
        flat_size, size = (size_of(self.folder / f"{name}.hitopk") for name in self.models)
        decoder, texts = lazy.decoder, self.texts
        return {
            "flat, compiled": Contender(lambda x: flat.predict_topk(x, K).labels, texts, flat_size),
            "per-parent, compiled": Contender(
                lambda x: lazy.predict_topk(x, K).labels, texts, size
            ),
            "per-parent, compiled, every node": Contender(
                lambda x: decoder.topk(lazy.predict_proba(x), K).labels, texts, size
            ),
        }

    def peers(self):
        pipeline, classes = self.flat, self.flat.classes_
        return {
            "flat, numpy by hand": self.by_numpy(),
            "flat, scikit-learn": Contender(
                lambda text: best_labels(pipeline.predict_proba([text])[0], classes),
                self.texts,
                size_of(self.folder / "flat.pkl"),
            ),
            **self.label_trees(),
        }

    def by_numpy(self):
        """Return the flat model in a few lines of numpy."""
        columns, idf, model = self.words.vocabulary_, self.words.idf_.tolist(), self.flat[-1]
        weights = np.ascontiguousarray(model.coef_.T * self.words.idf_[:, None], np.float32)
        intercept, find_words = model.intercept_.astype(np.float32), re.compile(r"\w\w+").findall

        def answer(text):
            found = [columns[word] for word in find_words(text.lower()) if word in columns]
            length = sum(idf[column] ** 2 * found.count(column) for column in found) ** 0.5
            scores = weights[found].sum(axis=0) / (length or 1) + intercept
            return best_labels(scores, model.classes_)

        return Contender(answer, self.texts, weights.nbytes)

    def label_trees(self):
        """Return napkinXC and Omikuji with their defaults, on features that are ready for them."""
        import omikuji
        from napkinxc.models import PLT

        folder, X = self.folder, self.X
        classes, codes = np.unique(self.y, return_inverse=True)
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

        test = self.words.transform(self.texts)
        rows = [test[[row]] for row in range(test.shape[0])]
        pairs = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in rows]
        return {
            "Omikuji, given features": Contender(
                lambda row: [classes[code] for code, _ in trees.predict(row, top_k=K)],
                pairs,
                size_of(folder / "omikuji"),
            ),
            "napkinXC, given features": Contender(
                lambda row: classes[napkin.predict(row, top_k=K)[0]],
                rows,
                size_of(folder / "napkinxc"),
            ),
        }


@pytest.fixture(scope="module")
def jobs(folder):
    return Jobs(folder)


def bench_one_row(race, report, jobs):
    def calls(contenders):
        return {name: (each.answer, each.rows[:TIMED_ROWS]) for name, each in contenders.items()}

    times = race(calls(jobs.ours()), peers=lambda: calls(jobs.peers()), turns=5)
    for name, seconds in times.items():
        median, tail = np.percentile(seconds, [50, 99]) * 1e6
        ratio = np.median(seconds) / np.median(times["flat, compiled"])
        report(
            {"one title": name, "median, µs": f"{median:,.1f}"}
            | {"99th percentile, µs": f"{tail:,.1f}", "ratio": f"{ratio:.1f}"}
        )


def bench_batch(race, report, jobs):
    def by_pipeline():
        proba = jobs.flat.predict_proba(jobs.texts)
        return jobs.flat.classes_[np.argpartition(proba, -K)[:, -K:]]

    ours = {
        f"{name}, compiled": lambda m=model: m.predict_topk(jobs.texts, K, threads=1).labels
        for name, model in jobs.models.items()
    }
    for name, seconds in race(ours, peers=lambda: {"flat, scikit-learn": by_pipeline}).items():
        report({"a batch": name, "titles a second": f"{len(jobs.texts) / best(seconds):,.0f}"})


def bench_quality(report, jobs):
    taxonomy = hitopk.Taxonomy.from_paths([*jobs.y, *jobs.truths])
    for name, (answer, rows, size) in (jobs.ours() | jobs.peers()).items():
        picks = np.array([answer(row) for row in rows], dtype=object)
        loss = topk_hierarchical_loss(jobs.truths, picks, taxonomy=taxonomy)
        hits = picks == jobs.truths[:, None]
        report(
            {"model": name, "loss": f"{loss:.4f}", "top-1": f"{hits[:, 0].mean():.1%}"}
            | {"top-5": f"{hits.any(axis=1).mean():.1%}", "size, MB": f"{size / 1e6:.1f}"}
        )


def bench_lazy_search(report, jobs):
    model, texts = jobs.models["per-parent"], [*jobs.train, *jobs.texts]
    top, expected = model.predict_topk(texts, K), hitopk.predict_topk(jobs.per_parent, texts, K)
    report(
        f"Lazy K-H evaluates {models_opened(model, jobs.texts)} node models on average. "
        f"Of {len(texts):,} titles, {(top.indices != expected.indices).any(axis=1).sum()} get "
        "other picks than the estimator's, and rewards differ by at most "
        f"{abs(top.rewards - expected.rewards).max():.1e}."
    )
