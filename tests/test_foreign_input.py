"""Lazy tables and nested labels get our own errors, wherever they are passed."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import hitopk
from hitopk import Calibrator, FlatClassifier, HierarchicalClassifier, TextClassifier, metrics
from hitopk.ensembles import BinaryTreeClassifier, CARMClassifier, RootedDAGClassifier
from hitopk.estimators import ConditionalLogitClassifier

CLASSES = ["A > x", "A > y", "B"]
Y = CLASSES * 10
X = pd.DataFrame(np.random.default_rng(0).dirichlet([1] * 3, 30), columns=CLASSES)
TAXONOMY = hitopk.Taxonomy.from_paths(CLASSES)
DECODER = hitopk.Decoder(TAXONOMY, classes=CLASSES)
TOP = DECODER.topk(X, 2)
ESTIMATORS = {
    "default": (HierarchicalClassifier(), X),
    "per parent": (HierarchicalClassifier(GaussianNB()), X),
    "flat": (FlatClassifier(LogisticRegression()), X),
    "text": (TextClassifier(), pd.DataFrame({"text": Y})),
    "conditional": (ConditionalLogitClassifier(CLASSES), X.to_numpy()[:, :, None]),
    "tree": (BinaryTreeClassifier(), X),
    "dag": (RootedDAGClassifier(), X),
    "rules": (CARMClassifier(), X),
}
METRICS = [
    metrics.topk_hierarchical_loss,
    metrics.match_rates,
    metrics.mean_lca_height,
    metrics.hierarchical_precision_recall_f1,
]
TAKE_LABELS = [
    *(lambda y, metric=metric: metric(y, TOP) for metric in METRICS),
    *(lambda y, metric=metric: metric(Y, y) for metric in METRICS),
    lambda y: metrics.compare_methods(y, X, 2, classes=CLASSES),
    lambda y: metrics.calibrate_min_reward(y, TOP, target=1, taxonomy=TAXONOMY),
    lambda y: metrics.calibrate_confidence(y, X, decoder=DECODER),
    lambda y: metrics.topk_scorer(2)(GaussianNB().fit(X, Y), X, y),
    lambda y: Calibrator(DECODER).fit(X, y),
]
TAKE_TABLES = [
    lambda table: DECODER.topk(table, 1),
    lambda table: DECODER.deepest(table, 0.5),
    DECODER.class_proba,
    lambda table: Calibrator(DECODER).fit(table, Y),
    lambda table: metrics.compare_methods(Y, table, 2, classes=CLASSES),
    lambda table: metrics.match_rates(Y, TOP, sample_weight=table),
    lambda table: hitopk.compile(HierarchicalClassifier().fit(X, Y)).predict_topk(table, 1),
    hitopk.join_levels,
    hitopk.Taxonomy.from_paths,
    hitopk.Taxonomy.from_edges,
]


@pytest.fixture(params=["df", "collect", "to_table", "read_all"])
def lazy(request):
    """What makes a lazy table of a frame, and the method that fetches its rows."""
    module, make = {
        "df": ("duckdb", lambda duckdb, table: duckdb.from_arrow(table)),
        "collect": ("polars", lambda polars, table: polars.from_arrow(table).lazy()),
        "to_table": ("pyarrow.dataset", lambda datasets, table: datasets.dataset(table)),
        "read_all": ("pyarrow", lambda _, table: table.to_reader()),
    }[request.param]
    library, arrow = pytest.importorskip(module), pytest.importorskip("pyarrow")
    return lambda frame: make(library, arrow.table(frame)), request.param


def test_a_lazy_table_is_refused_with_a_way_to_fetch_it_that_works(lazy):
    make, fetch = lazy
    calls = [*TAKE_LABELS, *TAKE_TABLES]
    for model, rows in ESTIMATORS.values():
        calls += [
            lambda table, model=model: model.fit(table, Y),
            lambda table, model=model, rows=rows: model.fit(rows, table),
            lambda table, model=model, rows=rows: model.fit(rows, Y).predict(table),
            lambda table, model=model, rows=rows: model.score(rows, table),
        ]
    for call in calls:
        with pytest.raises(TypeError, match=rf"not in memory. Pass \w+\.{fetch}\(\)"):
            call(make(X))
    np.testing.assert_array_equal(DECODER.topk(getattr(make(X), fetch)(), 2).labels, TOP.labels)


@pytest.mark.parametrize("name", ["per parent", "flat", "text", "tree"])
def test_a_dask_frame_gives_what_its_rows_give(name):
    model, rows = ESTIMATORS[name]
    frame = pytest.importorskip("dask.dataframe").from_pandas(rows, 2)
    expected = model.fit(rows, Y).predict_proba(rows)
    np.testing.assert_allclose(model.predict_proba(frame), expected)
    if name in ("flat", "text"):
        np.testing.assert_allclose(hitopk.compile(model).predict_proba(frame), expected, atol=1e-5)


@pytest.mark.parametrize("cell", [["A", "x"], np.array(CLASSES), {"B": 1}, ("A", ["x"])])
def test_a_nested_label_is_refused_by_its_row(cell):
    calls = list(TAKE_LABELS)
    for model, rows in ESTIMATORS.values():
        calls += [
            lambda y, model=model, rows=rows: model.fit(rows, y),
            lambda y, model=model, rows=rows: model.score(rows, y),
        ]
    for call in calls:
        with pytest.raises(TypeError, match=re.escape(f"[5] is {cell!r}, where one label belongs")):
            call([*Y[:5], cell, *Y[6:]])


def test_rows_of_picks_may_be_ragged_but_not_nested():
    assert metrics.topk_hierarchical_loss(["B", "B"], [["A > x", "B"], ["A > x"]]) == 0.5
    for picks in ([["B"], ["B", ["B"]]], [["B", "B"], ["B", ["B"]]]):
        with pytest.raises(TypeError, match=r"y_pred\[1, 1\] is \['B'\]"):
            metrics.topk_hierarchical_loss(["B", "B"], picks)
    with pytest.raises(TypeError, match=r"y_true\[0\] is array"):
        metrics.match_rates([np.zeros((2, 2)), np.zeros((2, 3))], ["B", "B"])
    with pytest.raises(ValueError, match="sample_weight must hold one number per row"):
        metrics.match_rates(["B", "B"], ["B", "B"], taxonomy=TAXONOMY, sample_weight=[1, [1, 2]])
