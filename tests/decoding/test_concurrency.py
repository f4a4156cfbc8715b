import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benches.data import columns, draw_rows, tree
from hitopk import Decoder, Taxonomy
from tests.oracles import random_paths

TAXONOMY = tree("4x9x21")
DECODER = Decoder(TAXONOMY, classes=columns(TAXONOMY, "sorted"))
ROWS = draw_rows(TAXONOMY, DECODER.classes, 4003, "flat")


def fields(proba, **options):
    top = DECODER.topk(proba, 5, **options)
    return np.hstack([top.indices, top.rewards, top.expected_loss[..., None]])


@pytest.mark.parametrize("logits", [False, True])
def test_a_row_does_not_depend_on_its_batch_or_the_threads(logits):
    alone = [fields(row, logits=logits) for row in ROWS]
    for threads in (1, 2, 7, None):
        assert_array_equal(fields(ROWS, logits=logits, threads=threads), alone)
    for call in (DECODER.rewards, DECODER.node_proba):
        assert_array_equal(call(ROWS[:900], threads=3), [call(row) for row in ROWS[:900]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(20))
def test_a_batch_of_narrow_rows_equals_its_rows_alone(seed, dtype):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, rng.integers(12, 60))
    decoder = Decoder(Taxonomy.from_paths(paths), classes=paths)
    proba = rng.dirichlet(np.ones(len(paths)), 21).astype(dtype)
    proba[::5] = proba[::5].round(1)  # Rows with ties, among rows with none.
    for k in (1, 5, 16):
        batch, alone = decoder.topk(proba, k), [decoder.topk(row, k) for row in proba]
        for field in ("indices", "rewards", "expected_loss"):
            assert_array_equal(getattr(batch, field), [getattr(top, field) for top in alone])


def test_threads_share_one_decoder():
    parts = np.array_split(ROWS, 200)
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(np.vstack(list(pool.map(fields, parts))), fields(ROWS))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the platform cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_after_use_decodes_on_threads():
    expected = fields(ROWS, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fields, (ROWS,), {"threads": 2}).get(60), expected)
