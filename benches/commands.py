"""The four commands on the job titles, and `predict`'s memory on ten times the rows."""

import csv
import subprocess
import sys

import numpy as np
import pytest

import hitopk
from benches.data import labelled_texts

# A fresh parent, since a child's peak memory starts from that of the process that forks it.
METER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
    "print(f'[{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MiB]')"
)
FIT = "fit train.csv --text title --label category -o jobs.hitopk"


@pytest.fixture
def run(folder, report):
    """Run a command among the tables, and report its output, processor time and peak memory."""
    train, y_train, test, y = labelled_texts("job-titles")
    tables = {"train": (train, y_train), "test": (test, y), "tenfold": np.tile([test, y], 10)}
    for name, columns in tables.items():
        with open(folder / f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("title", "category"), *zip(*columns, strict=True)])

    def call(command):
        program = [sys.executable, "-c", METER, sys.executable, "-m", "hitopk", *command.split()]
        output = subprocess.check_output(program, cwd=folder, encoding="utf-8")
        report(f"```text\n$ hitopk {command}\n{output}```")

    return call


@pytest.fixture
def model(run, folder):
    if not (folder / "jobs.hitopk").exists():
        run(FIT)
    return hitopk.load(folder / "jobs.hitopk")


def bench_fit(run):
    run(FIT)


def bench_evaluate(run, model):
    run("evaluate jobs.hitopk test.csv -k 5 --report report.html")


def bench_decode(run, model, folder):
    np.save(folder / "scores.npy", model.predict_proba(labelled_texts("job-titles").test))
    (folder / "classes.txt").write_text("\n".join(model.classes), "utf-8")
    run("decode scores.npy --taxonomy classes.txt --classes classes.txt -k 5 -o decoded.csv")


@pytest.mark.parametrize("table", ["test", "tenfold"])
def bench_predict(run, model, table):
    run(f"predict jobs.hitopk {table}.csv -k 5 -o picks.csv")
