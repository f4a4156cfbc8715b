"""A sample of each of the Calibrator's formats. They are never written again."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal

SAMPLES = pickle.loads((Path(__file__).parent / "calibrator-format-1.pickle").read_bytes())


@pytest.mark.parametrize("name", ["probabilities", "margins", "sharpened", "plain"])
def test_a_stored_calibrator_gives_the_answers_that_it_gave(name):
    calibrator, scores, then = SAMPLES[name]

    top = calibrator.predict_topk(scores, 3)

    assert_array_equal(top.indices, then["indices"])
    assert_allclose(top.expected_loss, then["expected_loss"], rtol=1e-4)
    assert_allclose(calibrator.predict_proba(scores), then["proba"], rtol=1e-4)
    assert calibrator.comparison_["calibrated"].saving == then["saving"]
