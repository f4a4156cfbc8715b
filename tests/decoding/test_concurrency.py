import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benches.data import columns, draw_rows, tree
from hitopk import Decoder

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
