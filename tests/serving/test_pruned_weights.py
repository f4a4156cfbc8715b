"""Pruned weights, which a file lists one by one, against plain matrix products."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax

import hitopk
from hitopk._training.pruning import THRESHOLDS, choose_threshold
from hitopk.serving import CompiledModel
from hitopk.serving._format import unpack
from hitopk.serving._inputs import Inputs
from hitopk.serving._linear import LinearModel
from hitopk.serving._writer import Stage, decoder_stage, inputs_stage, linear_stage, numbers_tensors


def flat_model(weights, intercepts):
    width, classes = len(weights), list(range(len(intercepts)))
    decoder = hitopk.Decoder(hitopk.Taxonomy.from_paths(classes), classes=classes)
    stages = [
        inputs_stage(Inputs(width, list(range(width)), None, ["number"] * width)),
        Stage({"parts": [{"kind": "numbers"}]}, numbers_tensors("parts.0", range(width))),
        linear_stage([LinearModel(np.arange(width), weights, intercepts)], None, width),
    ]
    return decoder_stage(decoder, np.dtype(int)).join(*stages).pack()


@pytest.mark.parametrize("outputs", [3, 8, 301, 70_000])
def test_short_and_long_lists_give_the_matrix_product(outputs):
    rng = np.random.default_rng(outputs)
    kept = rng.random((12, outputs)) < np.linspace(0, 0.9, 12)[:, None] ** 4
    weights = (rng.normal(size=kept.shape) * kept).astype(np.float16)
    intercepts, X = rng.normal(size=outputs), rng.normal(size=(5, 12)) * (rng.random((5, 12)) < 0.7)
    contents = flat_model(weights, intercepts)
    assert len(unpack(contents)[1]["weights.outputs"]) == np.count_nonzero(weights)
    expected = softmax(X @ weights.astype(float) + intercepts, axis=1)
    np.testing.assert_allclose(CompiledModel(contents).predict_proba(X), expected, rtol=1e-5)


def test_the_threshold_is_the_last_before_one_that_does_harm():
    harm = np.zeros(len(THRESHOLDS))
    harm[[0, 4]] = 100, 50
    assert choose_threshold(harm) == THRESHOLDS[3]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_model_too_large_for_memory_raises_memory_error(tmp_path):
    (tmp_path / "model").write_bytes(flat_model(np.zeros((1, 200_000)), np.zeros(200_000)))
    script = """
import resource, hitopk, hitopk.serving
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
for megabytes in range(2, 400, 9):
    resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), resource.RLIM_INFINITY))
    try:
        hitopk.load("model")
    except MemoryError:
        print("refused")
    else:
        print("loaded")
        break
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path)
    assert (run.returncode, run.stderr) == (0, b"")
    assert set(run.stdout.split()) == {b"refused", b"loaded"}
