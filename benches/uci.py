"""The UCI multi-class sets, and the folds that the ensemble benchmarks share."""

import warnings

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold

from benches.data import DATA
from benches.harness import sized

EVERY_SET = (
    "waveform", "wine", "nursery", "heart", "page-blocks", "dermatology", "glass",
    "zoo", "ecoli", "led", "pendigits", "soybean", "chess-krvk", "letter",
)  # fmt: skip
SETS = sized(EVERY_SET, ("wine", "glass"))


def read(name):
    """Return a set's features as a data frame, and its labels as strings."""
    frame = pd.read_csv(DATA / "uci" / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return frame, frame.pop("class").to_numpy(dtype=str)


def load(name, max_rows=None):
    """Return a shuffled set with its text one-hot. Gaps in numeric columns stay NaN."""
    frame, y = read(name)
    rows = np.random.default_rng(0).permutation(len(y))[:max_rows]
    return pd.get_dummies(frame).to_numpy(dtype=float)[rows], y[rows]


def folds(name, count, max_rows=None):
    """Yield (X_train, y_train, X_test, y_test), with gaps at the training rows' median."""
    X, y = load(name, max_rows)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = list(StratifiedKFold(count).split(X, y))
    for train, test in splits:
        fill = SimpleImputer(strategy="median").fit(X[train])
        yield fill.transform(X[train]), y[train], fill.transform(X[test]), y[test]
