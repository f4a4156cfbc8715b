"""Times two builds of hitopk against each other.

A shared machine's speed drifts by a fifth within seconds, so one run after the other cannot
show a change of a few percent. Here both processes live at once and pass a token through two
pipes. Only its holder runs, and each contender's turn is paired with the other build's.
"""

import json
import os
import subprocess
from contextlib import suppress

import numpy as np

from benches.harness import best, markdown

PIPES = [int(end) for end in os.environ.get("HITOPK_PIPES", "").split()]
LEAST_TURNS = 30 if PIPES else 1


def wait():
    """Wait for the token, or for the other process to end. Both then start on the same core."""
    if PIPES:
        os.read(PIPES[0], 1)
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        os.sched_setaffinity(0, cores)


def hand_over():
    """Let the other process take a turn, if there is one."""
    if PIPES:
        with suppress(BrokenPipeError):
            os.write(PIPES[1], b".")
        wait()


def compare(command, environment, site, scratch, save):
    """Run pytest's `command` on the hitopk in `site` and on this one. Return an exit status."""
    (other_reads, this_writes), (this_reads, other_writes) = os.pipe(), os.pipe()
    os.write(this_writes, b".")  # The other goes first, so any kept files are in its format.
    sides = {
        "other": ((other_reads, other_writes), {"PYTHONPATH": str(site.resolve())}),
        "this": ((this_reads, this_writes), {}),
    }
    processes = {}
    for side, (pipes, path) in sides.items():
        with open(scratch / f"{side}.log", "wb") as log:
            processes[side] = subprocess.Popen(
                [*command, "--benchmark-only", "--no-peers", f"--benchmark-json={scratch / side}"],
                env=environment | path | {"HITOPK_PIPES": " ".join(map(str, pipes))},
                pass_fds=pipes,
                stdout=log,
            )
        for end in pipes:
            os.close(end)
    if failed := [side for side, process in processes.items() if process.wait()]:
        return (scratch / f"{failed[0]}.log").read_text("utf-8")

    other, this = (json.loads((scratch / side).read_bytes())["benchmarks"] for side in sides)
    times = [
        {"piece": ours["fullname"], "contender": name, "other": theirs["extra_info"][name]}
        | {"this": seconds}
        for theirs, ours in zip(other, this, strict=True)
        for name, seconds in ours["extra_info"].items()
    ]
    if save:
        save.write_text(json.dumps(times), "utf-8")
    print(markdown([summary(**each) for each in times]))
    return 0


def summary(piece, contender, other, this):
    low, middle, high = np.percentile(np.median(this, 1) / np.median(other, 1), [25, 50, 75])
    return {
        "piece": piece,
        "contender": contender,
        "other, µs": f"{best(other) * 1e6:,.2f}",
        "this, µs": f"{best(this) * 1e6:,.2f}",
        "this / other": f"{middle:.3f}",
        "quartiles": f"{low:.2f} to {high:.2f}",
    }
