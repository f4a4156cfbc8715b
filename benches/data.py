"""The taxonomies, rows and labelled texts that the benchmarks share."""

import csv
import gzip
import itertools
import os
import zlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from hitopk import Taxonomy

# Public data sets that are not part of the repository; docs/benchmarks.md lists them.
DATA = Path(os.environ.get("HITOPK_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
SHARPNESS = {"peaked": 5.0, "flat": 1.0}
TEXT_SETS = {
    "job-titles": "text/onet-job-titles.csv.gz",
    "naics": "text/naics-index.csv.gz",
    "products": "text/amazon-product-titles.csv.gz",
    "customs": "taxonomies/harmonized-system.csv",
    "clinc150": "text/clinc150.csv.gz",
    "vacancies": "text/vacancy-titles.csv.gz",
    "shop-offers": "text/shop-offers.csv.gz",
}


@cache
def tree(name):
    """Return a real taxonomy by name, or a regular one by its fan-outs, as in "20x5"."""
    folder = DATA / "taxonomies"
    if name == "imagenet":
        lines = (folder / "imagenet1k-tree.txt").read_text().splitlines()
        return Taxonomy.from_edges(map(str.split, lines))
    if name == "google":
        lines = (folder / "google-taxonomy-with-ids.en-US.txt").read_text("utf-8").splitlines()
        pairs = (line.split(" - ", 1) for line in lines[1:])
        return Taxonomy.from_paths({int(code): path for code, path in pairs})
    if name == "shopify":
        lines = (folder / "shopify-categories.txt").read_text("utf-8").splitlines()
        return Taxonomy.from_paths(line.split(" : ", 1)[1] for line in lines[3:])
    if name == "inaturalist":
        lines = (folder / "inat2021-edges.csv").read_text("utf-8").splitlines()
        return Taxonomy.from_edges(csv.reader(lines))
    return Taxonomy.from_paths(itertools.product(*(range(int(n)) for n in name.split("x"))))


def columns(taxonomy, order):
    """Return the classes in "tree" order, "sorted" by label, or "shuffled"."""
    if order == "tree":
        return sorted(taxonomy.classes, key=taxonomy.path)
    if order == "sorted":
        return sorted(taxonomy.classes)
    return np.random.default_rng(0).permutation(np.array(taxonomy.classes, object)).tolist()


def draw_rows(taxonomy, classes, rows, shape, seed=0):
    """Return float32 probabilities in which relatives rise and fall together.

    Each node draws a standard normal per row. A class's logit is the sum along its
    path, over the square root of the depth, times 5 ("peaked") or 1 ("flat").
    """
    rng = np.random.default_rng(seed)
    sums = {(): np.zeros(rows, np.float32)}
    logits = np.empty((len(classes), rows), np.float32)
    for column, path in enumerate(map(taxonomy.path, classes)):
        for depth in range(1, len(path) + 1):
            if path[:depth] not in sums:
                sums[path[:depth]] = sums[path[: depth - 1]] + rng.standard_normal(rows, np.float32)
        logits[column] = sums[path]
    logits *= SHARPNESS[shape] / taxonomy.depth**0.5
    proba = np.exp(logits - logits.max(axis=0))
    return np.ascontiguousarray((proba / proba.sum(axis=0, dtype=float)).T, np.float32)


class Texts(NamedTuple):
    """Arrays of texts, and of their labels as path strings."""

    train: np.ndarray
    y_train: np.ndarray
    test: np.ndarray
    y_test: np.ndarray


def is_test(key):
    """Return whether a row is among the fifth that is held out. Equal keys go together."""
    return zlib.crc32(key.lower().encode()) % 5 == 0


def labelled_texts(name, levels=slice(None)):
    """Return one of `TEXT_SETS`, split as docs/benchmarks.md says, with some of its levels."""
    path = DATA / TEXT_SETS[name]
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8", newline="") as file:
        _, *records = csv.reader(file)
    if name == "customs":  # Descriptions repeat their headings' names, so codes are the labels.
        rows = [
            (text, [section, code[:2], code[:4]], is_test(code))
            for section, code, text, _, digits in records
            if digits == "6"
        ]
    elif name == "clinc150":
        rows = [
            (text, names, split == "test")
            for text, *names, split in records
            if split in ("train", "test")
        ]
    elif name == "shop-offers":  # By their titles alone.
        rows = [(text, label.split(" > "), is_test(text)) for text, *_, label in records]
    else:
        rows = [(text, names, is_test(text)) for text, *names in records]
    texts = np.array([text for text, _, _ in rows], dtype=object)
    paths = np.array([" > ".join(names[levels]) for _, names, _ in rows], dtype=object)
    test = np.array([held_out for _, _, held_out in rows])
    return Texts(texts[~test], paths[~test], texts[test], paths[test])


def word_features(train, y_train, test, y_test):
    """Return the same with each text as word TF-IDF."""
    words = TfidfVectorizer().fit(train)
    return words.transform(train), y_train, words.transform(test), y_test
