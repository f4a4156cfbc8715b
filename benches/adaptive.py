"""Adaptive K beside fixed K, and its guarantee, on the job titles: python -m benches.adaptive"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from benches.data import job_titles
from hitopk import HierarchicalClassifier, Taxonomy
from hitopk.metrics import calibrate_min_reward, topk_hierarchical_loss

MOST = 10
SPLITS = 200


def main():
    train, y_train, test, y = job_titles()
    taxonomy = Taxonomy.from_paths([*y_train, *y])
    model = make_pipeline(TfidfVectorizer(), HierarchicalClassifier(taxonomy=taxonomy))
    proba = model.fit(train, y_train).predict_proba(test).astype(np.float32)
    decoder = model[-1].decoder_

    def loss(truths, top):
        return topk_hierarchical_loss(truths, top, taxonomy=taxonomy)

    print(
        "| mean suggestions | fixed K | adaptive K | change | `min_reward` |\n|--:|--:|--:|--:|--:|"
    )
    rewards = np.sort(decoder.topk(proba, MOST).rewards, axis=None)[::-1]
    for k in (1, 2, 3, 5):
        price = rewards[k * len(y) - 1]  # Set by the rewards alone, with no labels.
        top = decoder.topk(proba, MOST, min_reward=price)
        fixed, adaptive = loss(y, decoder.topk(proba, k)), loss(y, top)
        print(
            f"| {top.counts.mean():.2f} | {fixed:.4f} | {adaptive:.4f} | "
            f"{adaptive / fixed - 1:+.1%} | {price:.4f} |"
        )

    print("\n| target | mean test loss | standard error | mean suggestions |\n|--:|--:|--:|--:|")
    rng = np.random.default_rng(0)
    for target in (0.18, 0.25, 0.35):
        losses, counts = [], []
        for _ in range(SPLITS):
            old, new = np.split(rng.permutation(len(y)), [2000])
            top = decoder.topk(proba[old], MOST)
            price = calibrate_min_reward(y[old], top, target=target, taxonomy=taxonomy)
            top = decoder.topk(proba[new], MOST, min_reward=price)
            losses.append(loss(y[new], top))
            counts.append(top.counts.mean())
        error = np.std(losses, ddof=1) / SPLITS**0.5
        print(f"| {target} | {np.mean(losses):.4f} | {error:.4f} | {np.mean(counts):.2f} |")


if __name__ == "__main__":
    main()
