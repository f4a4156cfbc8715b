"""What the default model and calibration do to the loss at K = 5."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from benches import funcat
from benches.data import labelled_texts, word_features
from benches.harness import sized
from hitopk import HierarchicalClassifier, Taxonomy
from hitopk.metrics import compare_methods

FIXED = LogisticRegression(C=1, solver="newton-cg")
MODELS = {
    "default": {},
    "default, calibrated": {"calibrate": True},
    "C = 1": {"estimator": FIXED},
    "C = 1, calibrated": {"estimator": FIXED, "calibrate": True},
}


def load(name):
    """Return (X, y, test X, test y, taxonomy)."""
    if name == "cellcycle":
        return funcat.load(name)
    data = labelled_texts(name)
    return *word_features(*data), Taxonomy.from_paths([*data.y_train, *data.y_test])


@pytest.mark.parametrize("model", sized(MODELS, ["C = 1, calibrated"]))
@pytest.mark.parametrize("name", ["job-titles", "naics", "cellcycle"])
def bench_loss(report, name, model):
    X, y, X_test, y_test, taxonomy = load(name)
    fitted = HierarchicalClassifier(taxonomy=taxonomy, **MODELS[model]).fit(X, y)
    proba = fitted.predict_proba(X_test)
    scores = compare_methods(y_test, proba, 5, classes=fitted.classes_, taxonomy=taxonomy)
    kh, plain = scores["kh"], scores["k_only"].loss
    with np.errstate(invalid="ignore"):
        saving, error = np.divide([kh.saving, kh.saving_error], plain)
    report(
        {"data": name, "model": model, "K-H": f"{kh.loss:.4f}"}
        | {"expected": f"{kh.expected_loss:.4f}", "saving": f"{saving:.1%} ± {error:.1%}"}
        | {"hits given up": f"{kh.hits_given_up:.1%}"}
    )
