"""The taxonomies and rows that the benchmarks share."""

import csv
import gzip
import itertools
import os
import zlib
from functools import cache
from pathlib import Path

import numpy as np

from hitopk import Taxonomy

# Public data sets that are not part of the repository; docs/benchmarks.md lists them.
DATA = Path(os.environ.get("HITOPK_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
SHARPNESS = {"peaked": 5.0, "flat": 1.0}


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


def labelled_texts(name, levels=slice(None)):
    """Return (train texts, train paths, test texts, test paths) of a file in text/.

    A text can have several classes, so the split goes by a hash of the text.
    """
    with gzip.open(DATA / "text" / f"{name}.csv.gz", "rt", encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    texts = np.array([row[0] for row in rows], dtype=object)
    paths = np.array([" > ".join(row[1:][levels]) for row in rows], dtype=object)
    test = np.array([zlib.crc32(text.lower().encode()) % 5 == 0 for text in texts])
    return texts[~test], paths[~test], texts[test], paths[test]


def job_titles(levels=slice(None)):
    """Return O*NET's job titles with their occupations, split as in `labelled_texts`."""
    return labelled_texts("onet-job-titles", levels)
