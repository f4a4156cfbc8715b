"""The paper's Tables 3 and 4, on job titles as minor group > occupation.

The paper's own expertise data is private.
"""

from collections import Counter
from functools import partial
from itertools import product

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from benches.data import labelled_texts
from benches.harness import sized
from hitopk import HierarchicalClassifier, Taxonomy
from hitopk.estimators import ConditionalLogitClassifier
from hitopk.metrics import compare_methods

# Rows on each side for the conditional logit, whose X is rows × classes × 2.
SAMPLE = sized(3000, 30)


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
    "per-parent": per_parent,
    "logit": conditional_logit,
    "log-demand": partial(conditional_logit, log_demand=True),
}


@pytest.mark.parametrize("model", MODELS)
def bench_sweep(report, model):
    data = labelled_texts("job-titles", levels=slice(1, None, 2))
    taxonomy = Taxonomy.from_paths([*data.y_train, *data.y_test])
    y_true, proba, classes = MODELS[model](*data, taxonomy)
    report(f"{model}:")
    for k, c2 in product((3, 5, 7), range(100, -1, -20)):
        setting = {"classes": classes, "taxonomy": taxonomy, "costs": [100, c2]}
        scores = compare_methods(y_true, proba, k, **setting).values()
        figures = {
            "loss": [score.loss for score in scores],
            "group only, %": [100 * score.match_rates[1] for score in scores],
            "exact, %": [100 * score.match_rates[2] for score in scores],
        }
        cells = {key: " / ".join(f"{x:.1f}" for x in three) for key, three in figures.items()}
        report({"K": k, "c₂": c2, **cells})
