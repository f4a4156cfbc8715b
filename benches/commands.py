"""The four commands on O*NET's job titles, and `predict`'s memory on ten times the rows.

    python -m benches.commands FOLDER [STEP ...]

The steps are fit, evaluate, decode and memory. By default all run, in that order.
"""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import hitopk
from benches.data import job_titles


def run(command):
    """Run a command, and print its processor time and peak memory."""
    print(f"$ hitopk {command}", flush=True)
    # A fresh parent, since a child's peak memory starts from that of the process that forks it.
    code = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(f'[{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MiB]')"
    )
    program = [sys.executable, "-m", "hitopk", *command.split()]
    subprocess.run([sys.executable, "-c", code, *program], check=True)


def write(name, texts, paths):
    with open(name, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("title", "category"), *zip(texts, paths, strict=True)])


def main(folder, *steps):
    train_texts, train_paths, texts, paths = job_titles()
    Path(folder).mkdir(exist_ok=True)
    os.chdir(folder)
    write("train.csv", train_texts, train_paths)
    write("test.csv", texts, paths)
    steps = steps or ("fit", "evaluate", "decode", "memory")
    if "fit" in steps:
        run("fit train.csv --text title --label category -o jobs.hitopk")
    if "evaluate" in steps:
        run("evaluate jobs.hitopk test.csv -k 5 --report report.html")
    if "decode" in steps:
        model = hitopk.load("jobs.hitopk")
        np.save("scores.npy", model.predict_proba(list(texts)))
        Path("classes.txt").write_text("\n".join(model.classes), "utf-8")
        run("decode scores.npy --taxonomy classes.txt --classes classes.txt -k 5 -o decoded.csv")
    if "memory" in steps:
        write("tenfold.csv", np.tile(texts, 10), np.tile(paths, 10))
        for name in ("test.csv", "tenfold.csv"):
            run(f"predict jobs.hitopk {name} -k 5 -o picks.csv")


if __name__ == "__main__":
    main(*sys.argv[1:])
