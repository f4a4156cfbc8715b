"""Sizes, tables, kept results and memory, for every benchmark."""

import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

SMOKE = "HITOPK_SMOKE" in os.environ


def sized(full, smoke):
    """Return `full`, or `smoke` in a smoke run."""
    return smoke if SMOKE else full


def markdown(rows):
    """Return a table of dicts that share their keys. Columns of numbers go to the right."""
    numeric = [all(re.match(r"[-+]?\d|$", str(row[key])) for row in rows) for key in rows[0]]
    header, *body = (
        f"| {' | '.join(map(str, cells))} |" for cells in [rows[0], *(row.values() for row in rows)]
    )
    rule = "|" + "".join("--:|" if right else "---|" for right in numeric)
    return "\n".join([header, rule, *body])


def best(seconds):
    """Return the median call of a contender's best turn, from `race`'s times."""
    return np.median(seconds, axis=1).min()


def kept(path, make):
    """Return what `make()` returns, from `path` if an earlier piece left it there."""
    if not path.exists():
        joblib.dump(make(), path)
    return joblib.load(path)


def megabytes(field="VmRSS"):
    """Return this process's memory in use, or with "VmHWM" its peak. It needs Linux."""
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(call):
    """Return a call's result, its seconds, and the most megabytes that it added."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    with threadpool_limits(1):
        before, start = megabytes(), time.perf_counter()
        result = call()
        return result, time.perf_counter() - start, megabytes("VmHWM") - before


def in_fresh_process(function, *args):
    """Call a module's function where no memory that was freed earlier can hide its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
