"""The decoder beside a plain top-5, as ratios: python -m benches.decoder [pytest options]

Rows are float32, K is 5, and all contenders run on one thread unless a line says otherwise.
A batch holds 20 million probabilities, so it comes from memory and not from a cache.
"""

import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import pytest
import torch

from benches.data import DATA, SHARPNESS, columns, draw_rows, tree
from hitopk import Decoder, reference

K = 5
VALUES = 20_000_000
# Contenders take turns, so that a slow spell of the machine does not fall on one alone.
TURNS = range(3)
REGULAR = ["20x5", "10x10x10", "50x50x40"]
REAL = ["imagenet", "google", "inaturalist"] if DATA.is_dir() else []
CASES = [
    (name, order, shape)
    for name in REGULAR + REAL
    for order in ["tree", "sorted"] + ["shuffled"] * (name in REGULAR)
    for shape in SHARPNESS
]


@lru_cache(maxsize=1)
def case(name, order="tree", shape="peaked", rows=None):
    taxonomy = tree(name)
    classes = columns(taxonomy, order)
    proba = draw_rows(taxonomy, classes, rows or VALUES // len(classes), shape)
    return Decoder(taxonomy, classes=classes), proba


@pytest.fixture
def record(benchmark, request):
    """Time `work` and file its best round, in nanoseconds per unit, under a line of a table."""
    torch.set_num_threads(1)

    def run(table, line, contender, work, units, rounds=7):
        benchmark.pedantic(work, rounds=rounds, warmup_rounds=1)
        times, took = request.config.times[table][line], benchmark.stats["min"] * 1e9 / units
        times[contender] = min(took, times.get(contender, took))

    return run


@pytest.mark.parametrize("contender", ["hitopk", "argpartition", "torch", "sum", "reference"])
@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize("line", CASES, ids="-".join)
def test_batch(record, line, turn, contender):
    decoder, proba = case(*line)
    if contender == "reference":
        paths = [decoder.taxonomy.path(label) for label in decoder.classes]
        rows = proba[: max(1, 20_000 // len(paths))].tolist()

        def work():
            return [reference.kh(paths, row, K, costs=decoder.costs) for row in rows]

        return record("batch", line, contender, work, len(rows) * len(paths), rounds=1)
    tensor = torch.from_numpy(proba)
    work = {
        "hitopk": lambda: decoder.topk(proba, K, threads=1),
        "argpartition": lambda: np.argpartition(proba, -K, axis=1),
        "torch": lambda: torch.topk(tensor, K),
        "sum": proba.sum,
    }
    return record("batch", line, contender, work[contender], proba.size, rounds=3)


@pytest.mark.parametrize("contender", ["hitopk", "argpartition"])
@pytest.mark.parametrize(
    "line", [line for line in CASES if line[0] in ("10x10x10", "imagenet")], ids="-".join
)
def test_one_row(record, line, contender):
    decoder, proba = case(*line, rows=500)
    rows = list(proba)
    work = {
        "hitopk": lambda: [decoder.topk(row, K) for row in rows],
        "argpartition": lambda: [np.argpartition(row, -K) for row in rows],
    }
    record("row", line, contender, work[contender], len(rows), rounds=20)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize("name", REGULAR + REAL)
def test_threads(record, name, turn, threads):
    decoder, proba = case(name, "sorted")
    line = f"{name}: one thread against two"
    record("ratio", line, threads, lambda: decoder.topk(proba, K, threads=threads), 1, rounds=30)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("turn", TURNS)
def test_threads_reading(record, turn, threads):
    """What a second thread can gain where memory is the limit."""
    parts = np.array_split(case("50x50x40", "sorted")[1], threads)
    line = "np.max over 50x50x40: one thread against two"
    with ThreadPoolExecutor(threads) as pool:
        record("ratio", line, threads, lambda: list(pool.map(np.max, parts)), 1, rounds=30)


@pytest.mark.parametrize(
    ("line", "side", "name", "rows"),
    [
        ("20,000 rows against 2,000", 1, "10x10x10", 20_000),
        ("20,000 rows against 2,000", 2, "10x10x10", 2_000),
        ("10,000 classes against 1,000", 1, "10x10x10x10", 2_000),
        ("10,000 classes against 1,000", 2, "10x10x10", 2_000),
        ("100,000 classes against 10,000", 1, "10x10x10x10x10", 400),
        ("100,000 classes against 10,000", 2, "10x10x10x10", 400),
    ],
)
def test_growth(record, line, side, name, rows):
    decoder, proba = case(name, rows=rows)
    record("ratio", line, side, lambda: decoder.topk(proba, K, threads=1), 1, rounds=15)


def extra_memory(rows):
    """Return the growth of a fresh process's peak memory in one call, less the output, in MB."""
    script = f"""
import re, numpy as np
from benches.data import tree
from hitopk import Decoder
taxonomy = tree("10x10x10")
decoder = Decoder(taxonomy, classes=taxonomy.classes)
proba = np.random.default_rng(0).random(({rows}, 1000), np.float32)
peak = lambda: int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
top = decoder.topk(proba, {K}, threads=1)
print((peak() - before - 3 * top.indices.nbytes - top.expected_loss.nbytes) / 1e6)
"""
    return float(subprocess.check_output([sys.executable, "-c", script]))


class Ratios:
    """A pytest plugin that prints the tables."""

    def pytest_configure(self, config):
        config.times = defaultdict(lambda: defaultdict(dict))

    def pytest_unconfigure(self, config):
        print("\n| tree | columns | rows | ns per class | plain top-5 | one read | pure Python |")
        print("|---|---|---|--:|--:|--:|--:|")
        for line, ns in config.times["batch"].items():
            ours, plain = ns["hitopk"], min(ns["argpartition"], ns["torch"])
            print(
                f"| {' | '.join(line)} | {ours:.2f} | {plain / ours:.1f}× | "
                f"{ns['sum'] / ours:.2f}× | {ns['reference'] / ours:,.0f}× |"
            )
        print("\n| one row of | columns | rows | µs | np.argpartition |\n|---|---|---|--:|--:|")
        for line, ns in config.times["row"].items():
            ours = ns["hitopk"]
            print(f"| {' | '.join(line)} | {ours / 1e3:.1f} | {ns['argpartition'] / ours:.1f}× |")
        print("\n| measure | ratio of times |\n|---|--:|")
        for line, ns in config.times["ratio"].items():
            print(f"| {line} | {ns[1] / ns[2]:.2f} |")
        if sys.platform == "linux":
            for rows in (20_000, 200_000):
                print(f"\nMemory beyond the output, {rows:,} rows: {extra_memory(rows):.1f} MB")


if __name__ == "__main__":
    options = [__file__, "-q", "--benchmark-quiet", "-o", "addopts=", *sys.argv[1:]]
    sys.exit(pytest.main(options, plugins=[Ratios()]))
