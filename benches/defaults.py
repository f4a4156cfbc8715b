"""What the default model and calibration do to the loss at K = 5.

Run as `python -m benches.defaults [DATA ...]`.
"""

import sys
import zlib

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from benches import funcat
from benches.data import job_titles, labelled_texts
from hitopk import HierarchicalClassifier, Taxonomy
from hitopk.cli._icd import icd_phrases
from hitopk.metrics import compare_methods

FIXED = LogisticRegression(C=1, solver="newton-cg")
MODELS = {
    "default": {},
    "default, calibrated": {"calibrate": True},
    "C = 1": {"estimator": FIXED},
    "C = 1, calibrated": {"estimator": FIXED, "calibrate": True},
}


def word_features(texts, y, test_texts, y_test, taxonomy=None):
    words = TfidfVectorizer().fit(texts)
    taxonomy = taxonomy or Taxonomy.from_paths([*y, *y_test])
    return words.transform(texts), y, words.transform(test_texts), y_test, taxonomy


def diagnoses():
    texts, codes, taxonomy = icd_phrases()
    test = np.array([zlib.crc32(text.lower().encode()) % 5 == 0 for text in texts])
    texts, codes = np.array(texts, dtype=object), np.array(codes)
    return word_features(texts[~test], codes[~test], texts[test], codes[test], taxonomy)


SETS = {
    "job-titles": lambda: word_features(*job_titles()),
    "naics": lambda: word_features(*labelled_texts("naics-index")),
    "icd": diagnoses,
    "cellcycle": lambda: funcat.load("cellcycle"),
}


def main(names):
    print("| data | model | K-H | expected | plain top-5 | saving | exact hits given up |")
    print("|---|---" + "|--:" * 5 + "|")
    for name in names:
        X, y, X_test, y_test, taxonomy = SETS[name]()
        for title, options in MODELS.items():
            model = HierarchicalClassifier(taxonomy=taxonomy, **options).fit(X, y)
            proba = model.predict_proba(X_test)
            scores = compare_methods(y_test, proba, 5, classes=model.classes_, taxonomy=taxonomy)
            kh, plain = scores["kh"], scores["k_only"].loss
            chosen = f" (C = {model.C_:.3g})" if title == "default" else ""
            print(
                f"| {name} | {title}{chosen} | {kh.loss:.4f} | {kh.expected_loss:.4f} "
                f"| {plain:.4f} | {kh.saving / plain:.1%} ± {kh.saving_error / plain:.1%} "
                f"| {kh.hits_given_up:.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SETS):
        sys.exit(f"unknown data {sorted(unknown)}; choose from {list(SETS)}")
    main(sys.argv[1:] or SETS)
