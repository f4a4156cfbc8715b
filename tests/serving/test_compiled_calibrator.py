import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from serving_cases import PATHS
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import hitopk

RNG = np.random.default_rng(0)
CODES = RNG.integers(len(PATHS), size=600)
SCORES = RNG.normal(size=(600, len(PATHS))) + 1.5 * np.eye(len(PATHS))[CODES]
Y = np.array(PATHS)[CODES]
DECODER = hitopk.Decoder(hitopk.Taxonomy.from_paths(PATHS), classes=PATHS)


def saved(fitted, folder):
    hitopk.compile(fitted).save(folder / "model")
    return hitopk.load(folder / "model")


def assert_same_answers(model, fitted, rows, **options):
    ours, theirs = (each.predict_topk(rows, 3, **options) for each in (model, fitted))
    assert_array_equal(ours.labels, theirs.labels)
    assert_allclose(ours.expected_loss, theirs.expected_loss, atol=1e-5)
    assert_array_equal(ours.gap, theirs.gap)
    assert_allclose(model.predict_proba(rows), fitted.predict_proba(rows), atol=1e-5)
    assert_array_equal(*(each.predict_deepest(rows, 0.5).labels for each in (model, fitted)))


@pytest.mark.parametrize("scores", [SCORES, softmax(SCORES, axis=1), SCORES.astype(np.float32)])
def test_a_calibrator_compiles_to_a_model_of_scores(scores, tmp_path):
    calibrator = hitopk.Calibrator(DECODER, k=3).fit(scores, Y)
    model = saved(calibrator, tmp_path)
    short_lists = [dict(zip(PATHS[2:6], row[2:6].tolist(), strict=True)) for row in scores[:20]]
    for rows in (scores[:50], scores[0], short_lists):
        assert_same_answers(model, calibrator, rows)
    assert_same_answers(model, calibrator, scores[:50], exclude=PATHS[:2], min_reward=0.05)
    with pytest.raises(ValueError, match=r"scores\[1\].*finite"):
        model.predict_topk([0, np.nan, *scores[0, 2:]], 1)


@pytest.mark.parametrize("inner", [LogisticRegression(), LinearSVC(random_state=0)])
@pytest.mark.parametrize("classes", [2, len(PATHS)])
def test_a_calibrated_flat_classifier_compiles(inner, classes, tmp_path):
    rows = classes > CODES
    fitted = hitopk.FlatClassifier(inner, calibrate=True).fit(SCORES[rows], Y[rows])
    assert_same_answers(saved(fitted, tmp_path), fitted, SCORES[:50])


def test_a_calibrator_must_be_fitted():
    with pytest.raises(ValueError, match="not fitted"):
        hitopk.compile(hitopk.Calibrator(DECODER))
