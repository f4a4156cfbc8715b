"""The UCI multi-class sets, and the folds that the ensemble benchmarks share."""

import warnings

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold

from benches.data import DATA
from benches.harness import sized

CREATORS = {
    "waveform": "Breiman, Friedman, Olshen, Stone",
    "wine": "Forina et al.; Aeberhard",
    "nursery": "Rajkovic et al.; Bohanec, Zupan",
    "heart": "Janosi, Steinbrunn, Pfisterer, Detrano",
    "page-blocks": "Malerba",
    "dermatology": "Ilter, Guvenir",
    "glass": "German; Spiehler",
    "zoo": "Forsyth",
    "ecoli": "Nakai; Horton",
    "led": "Breiman, Friedman, Olshen, Stone",
    "pendigits": "Alpaydin, Alimoglu",
    "soybean": "Michalski, Chilausky",
    "chess-krvk": "Bain, van Hoff",
    "letter": "Slate",
}
SETS = sized(list(CREATORS), ["wine", "glass"])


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
