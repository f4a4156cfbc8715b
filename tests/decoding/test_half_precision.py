"""16-bit scores give just what their values give as float32, and are not copied."""

import tracemalloc

import numpy as np
import pytest
from oracles import random_paths

from hitopk import Decoder, Taxonomy


def case(seed, rows):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, rng.integers(3, 300))
    decoder = Decoder(Taxonomy.from_paths(paths), classes=paths)
    return decoder, 4 * rng.standard_normal((rows, len(paths)))


def assert_same(top, expected):
    for name in ("indices", "rewards", "expected_loss"):
        np.testing.assert_array_equal(getattr(top, name), getattr(expected, name))


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_float16_in_any_layout(seed, logits):
    decoder, scores = case(seed, 21)
    half = (scores if logits else np.exp(scores - scores.max())).astype(np.float16)
    half[:, 0] = 0.5  # So that no row is all zeros. Many other values are subnormal.
    for view in (half, np.asfortranarray(half), half[::2], half[:, ::-1], half[3]):
        options = {"k": 4, "logits": logits}
        assert_same(decoder.topk(view, **options), decoder.topk(view.astype("f4"), **options))


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_a_tensor(kind):
    torch, (decoder, scores) = pytest.importorskip("torch"), case(0, 21)
    half = torch.from_numpy(scores).to(getattr(torch, kind))
    assert_same(decoder.topk(half, 4, logits=True), decoder.topk(half.float(), 4, logits=True))


def test_a_bad_value_is_named():
    decoder, scores = case(0, 21)
    scores[17, 2] = np.nan
    with pytest.raises(ValueError, match=r"\[17, 2\]"):
        decoder.topk(scores.astype(np.float16), 3, logits=True)


def test_the_scores_are_read_in_place():
    decoder, scores = case(0, 4000)
    half = scores.astype(np.float16)
    tracemalloc.start()
    decoder.topk(half, 1, logits=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < half.nbytes / 2
