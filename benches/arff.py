"""Reads the yeast gene sets, whose ARFF files end in an attribute of type "hierarchical".

SciPy's and the other ARFF readers refuse that type.
"""

import lzma
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benches.data import DATA


class Genes(NamedTuple):
    """A column per attribute, each gene's labels, and the declared hierarchy.

    The hierarchy lists paths ("01/01/03") in FunCat, and "parent/child" edges in GO.
    """

    features: pd.DataFrame
    labels: list[list[str]]
    hierarchy: list[str]


def read_arff(*paths):
    """Return the rows of one or more .arff.xz files that share a header."""
    rows = []
    for path in paths:
        with lzma.open(path, "rt", encoding="utf-8") as file:
            lines = [line.strip() for line in file if line.strip() and line[0] != "%"]
        start = [line.lower() for line in lines].index("@data")
        kinds = [line.split(None, 2)[2] for line in lines[:start] if line[:2].lower() == "@a"]
        rows += [[cell.strip() for cell in line.split(",")] for line in lines[start + 1 :]]
    *columns, labels = zip(*rows, strict=True)
    features = {
        f"x{place}": pd.Categorical(cells)
        if kind.startswith("{")
        else np.array(["nan" if cell == "?" else cell for cell in cells], float)
        for place, (kind, cells) in enumerate(zip(kinds[:-1], columns, strict=True))
    }
    hierarchy = kinds[-1].split(None, 1)[1].split(",")
    return Genes(pd.DataFrame(features), [cell.split("@") for cell in labels], hierarchy)


def genes(stem):
    """Return (train and validation rows, test rows) of a set such as "go/eisen_GO"."""
    train, valid, test = (DATA / f"{stem}.{part}.arff.xz" for part in ("train", "valid", "test"))
    return read_arff(train, valid), read_arff(test)


def preprocessor():
    """Return a transformer that imputes means, one-hot encodes and standardises."""
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")), remainder=SimpleImputer()
    )
    return make_pipeline(columns, StandardScaler())
