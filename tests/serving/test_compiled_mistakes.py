"""Pipelines and rows that a compiled model could take for something else."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from serving_cases import labels, numbers
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFpr
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import StandardScaler

import hitopk
from hitopk import FlatClassifier, HierarchicalClassifier

X, Y = numbers(), labels(90)


def flat(*steps, model=None):
    return make_pipeline(*steps, FlatClassifier(model or LogisticRegression()))


def test_saturated_sigmoids_under_a_temperature():
    pixels, digits = load_digits(return_X_y=True)
    model = HierarchicalClassifier(SGDClassifier("log_loss", random_state=0), calibrate=True)
    model.fit(pixels[:400], [f"{digit // 2} > {digit}" for digit in digits[:400]])
    assert_allclose(
        hitopk.compile(model).predict_proba(pixels), model.predict_proba(pixels), atol=1e-9
    )


@pytest.mark.parametrize(
    "pipeline",
    [
        flat(SelectFpr(alpha=0.9)),
        flat(
            FeatureUnion(
                [("a", StandardScaler()), ("b", StandardScaler())], transformer_weights={"a": 0}
            ),
            SimpleImputer(),
        ),
        flat(
            model=OneVsRestClassifier(GridSearchCV(LogisticRegression(), {"C": [1]}, cv=KFold(3)))
        ),
    ],
)
def test_unusual_pipelines_keep_their_probabilities(pipeline):
    assert_allclose(
        hitopk.compile(pipeline.fit(X, Y)).predict_proba(X), pipeline.predict_proba(X), atol=1e-5
    )


def test_named_tuples_and_series_are_read_by_name():
    frame = pd.DataFrame(X[:, :2], columns=["columns", "tocsr"])
    pipeline = flat().fit(frame, Y)
    model, expected = hitopk.compile(pipeline), pipeline.predict_proba(frame)
    rows = list(frame.iloc[:, ::-1].itertuples(index=False))
    assert_allclose(model.predict_proba(rows), expected, atol=1e-9)
    for row in (rows[0], frame.iloc[0, ::-1]):
        assert_allclose(model.predict_proba(row), expected[0], atol=1e-9)


def test_a_missing_value_that_depends_on_the_precision_is_refused():
    pipeline = flat(SimpleImputer(missing_values=-999.9)).fit(X.astype(np.float32), Y)
    with pytest.raises(TypeError, match="another number in float32"):
        hitopk.compile(pipeline)


def test_an_unfitted_step_is_named():
    with pytest.raises(NotFittedError, match="'standardscaler'"):
        hitopk.compile(make_pipeline(StandardScaler(), flat().fit(X, Y)))


def test_a_folders_name_is_not_a_file_to_save_to(tmp_path):
    with pytest.raises(OSError, match="new"):
        hitopk.compile(flat().fit(X, Y)).save(f"{tmp_path}/new/")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("constant", [0.1, 19.99])
def test_a_model_whose_scores_are_rounding_is_refused(constant):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=60)
    X = np.column_stack([rng.standard_normal(60) + y, np.full(60, constant)])
    fitted = hitopk.FlatClassifier(LinearDiscriminantAnalysis()).fit(X, y)
    # What it makes of a constant column depends on the last bit of its means.
    fitted.estimator_.coef_[:, 1], fitted.estimator_.intercept_[:] = 1e15, -1e15 * constant
    with pytest.raises(TypeError, match=r"leaves its scores to rounding.*nearly constant"):
        hitopk.compile(fitted)
