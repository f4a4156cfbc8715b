"""The fixtures that benchmarks take, and the printing of their figures."""

import operator
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from benches import beside
from benches.harness import markdown, sized

FIGURES = defaultdict(list)


def pytest_addoption(parser):
    parser.addoption("--keep", type=Path, help="keep fitted models and other files in this folder")
    parser.addoption("--no-peers", action="store_true", help="time hitopk alone")


def pytest_collection_finish():
    beside.wait()


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def folder(request, tmp_path_factory):
    """Where a module's pieces leave files for one another, and under --keep for later runs."""
    root = request.config.getoption("keep") or tmp_path_factory.getbasetemp()
    path = root.resolve() / request.path.stem
    path.mkdir(parents=True, exist_ok=True)
    return path


@pytest.fixture
def report(request):
    """File a sentence, or a dict as a row. Successive rows with the same keys form a table."""
    return FIGURES[request.path.stem].append


@pytest.fixture
def race(benchmark, request):
    """Time contenders, once per piece. Return each one's seconds, of shape (turns, calls).

    A contender is a function to call once a turn, or (function, rows) to call on each row.
    They take turns, so that a slow spell of the machine does not fall on one alone, and a
    first turn warms them up. `peers()` gives more, whose times are NaN under --no-peers.
    """

    def run(contenders, *, peers=dict, turns=9):
        alone, turns = (
            request.config.getoption("no_peers"),
            sized(max(turns, beside.LEAST_TURNS), 1),
        )
        calls = {
            name: [(each,)] if callable(each) else [(each[0], row) for row in each[1]]
            for name, each in (contenders if alone else contenders | peers()).items()
        }

        def schedule():
            for each in [*calls.values()] * (turns + 1):
                beside.hand_over()
                yield from ((call, {}) for call in each)

        ends = np.cumsum([len(each) for each in calls.values()]).tolist()
        benchmark.pedantic(operator.call, setup=schedule().__next__, rounds=ends[-1] * (turns + 1))
        seconds = np.reshape(benchmark.stats["data"], (turns + 1, -1))[1:]
        times = dict(zip(calls, np.split(seconds, ends[:-1], axis=1), strict=True))
        benchmark.extra_info.update({name: each.tolist() for name, each in times.items()})
        return defaultdict(lambda: np.full((1, 1), np.nan), times) if alone else times

    return run


def pytest_terminal_summary(terminalreporter):
    for module, figures in FIGURES.items():
        terminalreporter.write_line(f"\n## {module}")
        for keys, items in groupby(figures, lambda item: isinstance(item, dict) and list(item)):
            terminalreporter.write_line("\n" + (markdown if keys else "\n".join)(list(items)))
