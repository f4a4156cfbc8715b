"""The paper's Tables 3 and 4, on job titles as minor group > occupation.

Run as `python -m benches.expertise`. The paper's own expertise data is private.
"""

from collections import Counter
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from benches.data import job_titles
from hitopk import HierarchicalClassifier, Taxonomy
from hitopk.estimators import ConditionalLogitClassifier
from hitopk.metrics import compare_methods

SAMPLE = 3000  # Rows on each side for the conditional logit, whose X is rows × classes × 2.


def per_parent(texts, y, test_texts, y_test, taxonomy):
    """Return (true labels, probabilities, classes) from the default per-parent model."""
    words = TfidfVectorizer()
    model = HierarchicalClassifier(taxonomy=taxonomy).fit(words.fit_transform(texts), y)
    return y_test, model.predict_proba(words.transform(test_texts)), model.classes_


def conditional_logit(texts, y, test_texts, y_test, taxonomy, log_demand=False):
    """Return the same from two scores: similarity to a class's name, and its demand."""
    classes = taxonomy.classes
    words = TfidfVectorizer().fit(texts)
    names = words.transform([taxonomy.path(label)[-1] for label in classes])
    counts = Counter(y)
    demand = np.array([counts[label] / len(y) for label in classes])
    if log_demand:  # A prior adds its logarithm to a logit. One more row each keeps it finite.
        demand = np.log(demand + 1 / len(y))
    rng = np.random.default_rng(0)

    def sample(texts, labels):
        rows = rng.choice(len(texts), SAMPLE, replace=False)
        similarity = (words.transform(texts[rows]) @ names.T).toarray()
        return np.stack(np.broadcast_arrays(similarity, demand), axis=-1), labels[rows]

    model = ConditionalLogitClassifier(classes, taxonomy=taxonomy).fit(*sample(texts, y))
    X_test, y_test = sample(test_texts, y_test)
    return y_test, model.predict_proba(X_test), model.classes_


MODELS = {
    "One model per parent": per_parent,
    "Conditional logit": conditional_logit,
    "Conditional logit, with the logarithm of demand": partial(conditional_logit, log_demand=True),
}


def sweep(y_true, proba, classes, taxonomy):
    print("| K | c₂ | loss: K-H | H-only | K-only | group only, %: K-H | H-only | K-only ", end="")
    print("| exact, %: K-H | H-only | K-only |\n" + "|--:" * 11 + "|")
    for k in (3, 5, 7):
        for c2 in range(100, -1, -20):
            scores = compare_methods(
                y_true, proba, k, classes=classes, taxonomy=taxonomy, costs=[100, c2]
            ).values()
            cells = [score.loss for score in scores]
            cells += [100 * score.match_rates[depth] for depth in (1, 2) for score in scores]
            print(f"| {k} | {c2} | {' | '.join(f'{cell:.1f}' for cell in cells)} |")


def main():
    texts, y, test_texts, y_test = job_titles(levels=slice(1, None, 2))
    taxonomy = Taxonomy.from_paths([*y, *y_test])
    for title, model in MODELS.items():
        print(f"\n### {title}\n")
        sweep(*model(texts, y, test_texts, y_test, taxonomy), taxonomy)


if __name__ == "__main__":
    main()
