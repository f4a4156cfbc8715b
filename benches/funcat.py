"""The paper's Table 2, on the nine complete FunCat sets."""

import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from benches.arff import genes, preprocessor
from benches.harness import SMOKE, sized
from hitopk import HierarchicalClassifier, Taxonomy
from hitopk.metrics import compare_methods

COSTS = [100, 60, 30, 10, 20 / 3, 10 / 3]
KS = (1, 5, 10)
# Oh (AAAI 2017), Table 2: (K-H, H-only, K-only) at each K.
PAPER = {
    "cellcycle": [(90.01, 90.01, 90.97), (52.47, 79.11, 61.64), (39.43, 71.99, 48.19)],
    "church": [(89.46, 89.46, 90.75), (52.66, 81.56, 63.39), (38.02, 74.90, 44.58)],
    "derisi": [(89.27, 89.29, 92.78), (54.46, 82.34, 60.99), (38.89, 73.82, 45.12)],
    "eisen": [(89.21, 89.21, 90.06), (49.55, 81.74, 59.99), (38.79, 76.09, 42.02)],
    "gasch1": [(89.30, 89.30, 92.26), (51.32, 84.52, 63.46), (37.24, 76.66, 49.59)],
    "gasch2": [(89.65, 89.65, 90.94), (52.25, 80.84, 63.85), (38.84, 74.25, 51.89)],
    "pheno": [(89.39, 89.39, 90.93), (53.42, 83.47, 66.66), (37.54, 74.32, 49.64)],
    "seq": [(88.93, 88.93, 91.63), (52.64, 71.62, 63.39), (37.13, 63.84, 45.62)],
    "spo": [(89.38, 89.38, 89.46), (53.71, 85.08, 65.38), (40.28, 78.45, 47.35)],
}


def load(name):
    """Return (X, y, test X, test y, taxonomy), with each gene's deepest label."""
    train, test = genes(f"funcat/{name}_FUN")
    y, y_test = (
        [max(labels, key=lambda label: label.count("/")) for labels in part.labels]
        for part in (train, test)
    )
    prepare = preprocessor().fit(train.features)
    taxonomy = Taxonomy.from_paths(train.hierarchy, sep="/")
    return prepare.transform(train.features), y, prepare.transform(test.features), y_test, taxonomy


def rerun(name):
    """Return the three methods' scores at each K: with the lasso, and with no features."""
    X, y, X_test, y_test, taxonomy = load(name)
    lasso = LogisticRegression(
        C=0.1, l1_ratio=1, solver="saga", tol=1e-3, max_iter=2000, random_state=0
    )
    for estimator in (lasso, DummyClassifier()):
        model = HierarchicalClassifier(estimator, taxonomy=taxonomy).fit(X, y)
        proba = model.predict_proba(X_test)
        setting = {"classes": model.classes_, "taxonomy": taxonomy, "costs": COSTS}
        yield [compare_methods(y_test, proba, k, **setting) for k in KS]


@pytest.mark.parametrize("name", sized(PAPER, ["cellcycle"]))
def bench_table_2(report, name):
    for k, paper, scores, blind in zip(KS, PAPER[name], *rerun(name), strict=True):
        kh, h_only, k_only = (score.loss for score in scores.values())
        losses = {"K-H": kh, "H-only": h_only, "K-only": k_only}
        losses |= {f"paper's {method}": loss for method, loss in zip(losses, paper, strict=True)}
        losses["K-H, no features"] = blind["kh"].loss
        report({"set": name, "K": k} | {title: f"{loss:.1f}" for title, loss in losses.items()})
        assert SMOKE or k == 1 or kh < k_only < h_only, "the paper's order does not hold"
