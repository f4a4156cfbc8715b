"""Adaptive K beside fixed K, and its guarantee, on the job titles."""

from functools import partial

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from benches.data import labelled_texts
from benches.harness import sized
from hitopk import HierarchicalClassifier, Taxonomy
from hitopk.metrics import calibrate_min_reward, topk_hierarchical_loss

MOST = 10
SPLITS = sized(200, 3)
HELD_OUT = sized(2000, 25)


@pytest.fixture(scope="module")
def case():
    """The default model's decoder, its probabilities of the test rows, and their labels."""
    train, y_train, test, y = labelled_texts("job-titles")
    taxonomy = Taxonomy.from_paths([*y_train, *y])
    model = make_pipeline(TfidfVectorizer(), HierarchicalClassifier(taxonomy=taxonomy))
    proba = model.fit(train, y_train).predict_proba(test).astype(np.float32)
    return model[-1].decoder_, proba, y


def bench_beside_fixed_k(report, case):
    decoder, proba, y = case
    loss = partial(topk_hierarchical_loss, y, taxonomy=decoder.taxonomy)
    rewards = np.sort(decoder.topk(proba, MOST).rewards, axis=None)[::-1]
    for k in sized([1, 2, 3, 5], [1]):
        price = rewards[k * len(y) - 1]  # Set by the rewards alone, with no labels.
        top = decoder.topk(proba, MOST, min_reward=price)
        fixed, adaptive = loss(decoder.topk(proba, k)), loss(top)
        report(
            {
                "mean suggestions": f"{top.counts.mean():.2f}",
                "fixed K": f"{fixed:.4f}",
                "adaptive K": f"{adaptive:.4f}",
                "change": f"{adaptive / fixed - 1:+.1%}",
            }
        )


def bench_guarantee(report, case):
    decoder, proba, y = case
    rng, taxonomy = np.random.default_rng(0), decoder.taxonomy
    for target in (0.18, 0.25, 0.35):
        losses, counts = [], []
        for _ in range(SPLITS):
            old, new = np.split(rng.permutation(len(y)), [HELD_OUT])
            top = decoder.topk(proba[old], MOST)
            price = calibrate_min_reward(y[old], top, target=target, taxonomy=taxonomy)
            top = decoder.topk(proba[new], MOST, min_reward=price)
            losses.append(topk_hierarchical_loss(y[new], top, taxonomy=taxonomy))
            counts.append(top.counts.mean())
        error = np.std(losses, ddof=1) / SPLITS**0.5
        report(
            {"target": target, "mean test loss": f"{np.mean(losses):.4f} ± {error:.4f}"}
            | {"mean suggestions": f"{np.mean(counts):.2f}"}
        )
