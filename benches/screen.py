"""Scopes and sure nodes: what they cost a compiled call, and what the guarantee is worth."""

from functools import partial

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import hitopk
from benches.data import labelled_texts, tree
from benches.harness import best, sized
from benches.serving import TIMED_ROWS, K, compiled
from hitopk.metrics import calibrate_confidence

SPLITS = sized(200, 2)


def from_names(features):
    """Return a model of the Shopify taxonomy that has seen its names alone."""
    taxonomy = tree("shopify")
    if features == "TextClassifier":
        return hitopk.TextClassifier(taxonomy).fit([], [])
    texts = [*map(taxonomy.name, taxonomy.classes), *taxonomy.classes]
    classifier = hitopk.HierarchicalClassifier(taxonomy=taxonomy)
    return make_pipeline(TfidfVectorizer(), classifier).fit(texts, taxonomy.classes * 2)


@pytest.mark.parametrize("features", ["words", "TextClassifier"])
def bench_scopes(race, report, folder, features):
    model = compiled(folder / f"{features}.hitopk", partial(from_names, features))
    rng, taxonomy, topk = np.random.default_rng(0), model.taxonomy, model.predict_topk
    texts = [taxonomy.name(label) for label in rng.choice(model.classes, TIMED_ROWS).tolist()]
    branches = [node for node in model.classes if taxonomy.children(node)]

    def draw(nodes, count):
        return [(text, rng.choice(nodes, count, replace=False).tolist()) for text in texts]

    def within(row):
        return topk(row[0], K, within=row[1]).labels

    def exclude(row):
        return topk(row[0], K, exclude=row[1]).labels

    times = race(
        {
            "no scope": (lambda row: topk(row[0], K).labels, draw(branches, 1)),
            "3 departments": (within, draw(taxonomy.children(), 3)),
            "3 branches": (within, draw(branches, 3)),
            "not the first 5": (exclude, [(x, topk(x, K).labels.tolist()) for x in texts]),
            "not any 5": (exclude, draw(model.classes, 5)),
            "deepest": (lambda row: model.predict_deepest(row[0], 0.8).labels, draw(branches, 1)),
        }
    )
    plain = best(times.pop("no scope"))
    ratios = {name: f"{best(seconds) / plain:.2f}" for name, seconds in times.items()}
    report({"features": features, "no scope, µs": f"{plain * 1e6:.1f}"} | ratios)


def bench_precision(report, folder):
    """The model never saw the test rows. Half of them choose the confidence, and half judge it."""
    train, y, test, truths = labelled_texts("job-titles")
    model = compiled(folder / "jobs.hitopk", lambda: hitopk.TextClassifier().fit(train, y))
    known = ~model.predict_topk(test, 1).no_features
    proba, truths = model.predict_proba(test[known]).astype(np.float32), truths[known]
    rng, decoder = np.random.default_rng(0), model.decoder
    halves = [np.array_split(rng.permutation(len(truths)), 2) for _ in range(SPLITS)]
    for precision in (0.8, 0.9, 0.95):
        found = []
        for held, new in halves:
            try:
                confidence = calibrate_confidence(
                    truths[held], proba[held], decoder=decoder, precision=precision
                )
            except ValueError:
                continue
            sure = decoder.deepest(proba[new], confidence)
            answered = sure.depths > 0
            pairs = zip(truths[new][answered], sure.labels[answered], strict=True)
            right = np.mean([f"{truth} >".startswith(f"{node} >") for truth, node in pairs])
            found.append((right, answered.mean(), sure.depths[answered].mean()))
        reached, coverage, depth = np.reshape(found, (-1, 3)).T
        means = [
            f"{x.mean():{form}}" if found else ""
            for x, form in [(reached, ".1%"), (coverage, ".1%"), (depth, ".2f")]
        ]
        report(
            {"asked": f"{precision:.0%}", "refused": SPLITS - len(found)}
            | {"missed": (reached < precision).sum()}
            | dict(zip(("mean precision", "coverage", "mean depth"), means, strict=True))
        )
