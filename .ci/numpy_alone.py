"""Checks an installed wheel where only numpy can be had: it must decode and serve correctly."""

import json
import sys
from pathlib import Path

import numpy as np

import hitopk
from hitopk import reference

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path.append(str(TESTS))
from oracles import dyadic_rows, random_costs, random_paths  # noqa: E402

TREES = 20
for seed in range(TREES):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, rng.integers(10, 250))
    costs, proba = random_costs(rng, paths), dyadic_rows(rng, 9, len(paths))
    decoder = hitopk.Decoder(hitopk.Taxonomy.from_paths(paths), classes=paths, costs=costs)
    expected = [reference.kh(paths, row, 5, costs=costs) for row in proba.tolist()]
    for dtype in (np.float32, np.float64):
        assert decoder.topk(proba.astype(dtype), 5).indices.tolist() == expected, seed

models = [
    TESTS / f"serving/{name}.safetensors"
    for name in ("v1/flat", "v1/per_parent", "v2/text", "v3/table", "v3/static", "v3/coding")
]
for path in models:
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    top = hitopk.load(path).predict_topk(expected["rows"], 3)
    assert top.labels.tolist() == expected["labels"], path

print(f"{hitopk.__path__[0]} is right on {TREES} taxonomies and {len(models)} stored models.")
