"""The field's metrics, and scores that would look right and be wrong."""

import pickle

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import hitopk
from hitopk import Decoder, FlatClassifier, Taxonomy
from hitopk.metrics import (
    compare_methods,
    hierarchical_precision_recall_f1,
    match_rates,
    mean_lca_height,
    topk_hierarchical_loss,
    topk_scorer,
)

pytestmark = pytest.mark.filterwarnings("error")
IDS = Taxonomy.from_paths({1: "A > x", 2: "A > y", 3: "B > z"})
Y_TRUE = ["A > x > p", "A > x > q", "A > y", "B"]
Y_PRED = [["A > x > p", None], ["A > y", "B"], ["A > x > p", "A > x > q"], [None, None]]


def test_precision_and_recall_by_hand():
    # The rows share 3, 1, 1 and 0 nodes, of 3, 3, 4 and 0 predicted, and 3, 3, 2 and 1 true.
    micro = hierarchical_precision_recall_f1(Y_TRUE, Y_PRED)
    samples = hierarchical_precision_recall_f1(Y_TRUE, Y_PRED, average="samples")
    weighted = hierarchical_precision_recall_f1(Y_TRUE, Y_PRED, sample_weight=[0, 2, 1, 0])

    assert micro == pytest.approx((5 / 10, 5 / 9, 10 / 19))
    assert samples == pytest.approx((19 / 48, 11 / 24, 5 / 12))
    assert weighted == pytest.approx((3 / 10, 3 / 8, 1 / 3))


def test_in_a_dag_every_ancestor_counts_once():
    dag = Taxonomy.from_edges(
        [(None, "a"), (None, "b"), ("a", "x"), ("b", "x"), ("b", "y")], dag=True
    )

    assert hierarchical_precision_recall_f1(["x"], ["y"], taxonomy=dag) == (1 / 2, 1 / 3, 2 / 5)


def test_the_height_of_the_common_ancestor_by_hand():
    assert mean_lca_height(Y_TRUE, Y_PRED) == (0 + (2 + 3) / 2 + 2 + 3) / 4
    assert mean_lca_height([1, 1, 1], [1, 2, 3], taxonomy=IDS, sample_weight=[1, 1, 2]) == 5 / 4


def test_picks_are_scored_under_their_decoders_loss(decoder):
    top = pickle.loads(pickle.dumps(decoder.topk([[1, 0, 0, 0, 0]] * 3, 1)))
    y = ["PM > Server", "RS > EE", "RS > Unseen"]
    wider = Taxonomy.from_paths([*decoder.classes, *y])

    for options in ({}, {"taxonomy": wider}):
        assert topk_hierarchical_loss(y, top, per_row=True, **options).tolist() == [100, 20, 20]
    assert topk_hierarchical_loss(y, top, costs=[3, 0]) == 1
    with pytest.raises(ValueError, match="Pass costs or weights"):
        topk_hierarchical_loss(y, top, taxonomy=Taxonomy.from_paths([*y, "RS > CS > AI"]))


def test_picks_of_ids_bring_their_taxonomy_from_every_model():
    model = FlatClassifier(LogisticRegression(), taxonomy=IDS, costs=[100, 20])
    model.fit(np.eye(3), [1, 2, 3])
    decoder = Decoder(IDS, classes=[1, 2, 3], costs=[100, 20])

    for pick in (decoder.topk, model.predict_topk, hitopk.compile(model).predict_topk):
        top = pick(np.eye(3), 1)
        assert topk_hierarchical_loss([2, 2, 2], top) == 40
        assert match_rates([2, 2, 2], top) == pytest.approx([1 / 3] * 3)
        assert mean_lca_height([2, 2, 2], top) == 1


FLAT = FlatClassifier(DummyClassifier()).fit([[0]] * 2, [1, 2])
UNTOLD = {
    "loss": lambda **told: topk_hierarchical_loss([1], [2], **told),
    "rates": lambda **told: match_rates([1], [2], **told),
    "f1": lambda **told: hierarchical_precision_recall_f1([1], [2], **told),
    "comparison": lambda **told: compare_methods([1], [[0, 1]], 1, classes=[1, 2], **told),
    "scorer": lambda **told: topk_scorer(1, **told)(FLAT, [[0]], [1]),
    "a model's picks": lambda **told: topk_hierarchical_loss(
        [2], FLAT.predict_topk([[0]], 1), **told
    ),
}


@pytest.mark.parametrize("metric", UNTOLD)
def test_ids_without_their_taxonomy_get_a_warning(metric):
    with pytest.warns(UserWarning, match="pass their taxonomy="):
        UNTOLD[metric]()
    UNTOLD[metric](taxonomy=IDS)


def test_a_column_per_level_gets_a_warning():
    edges = Taxonomy.from_edges([("A", "x"), ("A", "y"), ("B", "z")])

    with pytest.warns(UserWarning, match="join_levels"):
        topk_hierarchical_loss(["A > x", "B > z"], [["A", "x"], ["A", "y"]])
    with pytest.warns(UserWarning, match="join_levels"):
        mean_lca_height(["x", "z"], [["A", "x"], ["A", "y"]], taxonomy=edges)
    assert topk_hierarchical_loss(["x", "z"], [["A", "x"], ["z", "y"]], taxonomy=edges) == 0
    assert topk_hierarchical_loss(["A > x"], [["A", "A > x"]]) == 0


def test_a_comparison_that_kh_loses_points_to_the_calibrator(decoder):
    def shown(label):
        proba = [[0.4, 0.3, 0, 0.3, 0]] * 2
        return repr(
            compare_methods([label] * 2, proba, 2, classes=dict(enumerate(decoder.classes)))
        )

    assert "Calibrator" in shown("RS > EE")
    assert "Calibrator" not in shown("PM > Server")


def test_a_loss_or_a_sep_that_is_not_for_the_decoders_taxonomy_is_for_the_labels():
    top = Decoder(IDS, classes=[1, 2, 3]).topk(np.eye(3), 1)
    paths = ["a/x", "a/y", "b/z"]
    unsplit = Decoder(Taxonomy.from_paths(paths), classes=paths).topk(np.eye(3), 1)

    assert topk_hierarchical_loss([2] * 3, top, costs=[3]) == 2
    assert topk_hierarchical_loss([2] * 3, top, weights={1: 3, 2: 3, 3: 3}) == 2
    assert topk_hierarchical_loss([2] * 3, top, costs=[5, 1]) == 2
    assert topk_hierarchical_loss(["a/y"] * 3, unsplit, sep="/") == 0.5


@pytest.mark.parametrize("truth", ["A > x", "A > new"])
def test_heights_are_those_of_the_decoders_taxonomy_whatever_was_picked(truth):
    paths = ["A > x", "B > y", "B > z > q"]
    top = Decoder(Taxonomy.from_paths(paths), classes=paths).topk([[0, 1, 0]], 1)

    assert topk_hierarchical_loss([truth], top, weights="height") == 3
    assert mean_lca_height([truth], top) == 3


def test_correct_picks_get_no_warning():
    pets = Decoder(Taxonomy.from_paths(["cat", "dog"]), classes=["cat", "dog"], costs=[5])
    picks = [["Books", "Other"], ["Books > Other", "Other"]]

    assert topk_hierarchical_loss(["cat"], pets.topk([[0, 1]], 1)) == 5
    assert match_rates(["cat"], pets.topk([[0, 1]], 1)).tolist() == [1, 0]
    assert topk_hierarchical_loss(["Books > Other", "Other"], picks) == 0.25


def test_a_row_of_zeros_is_left_out_of_a_comparisons_expected_loss():
    with pytest.warns(UserWarning, match="all zeros"):
        found = compare_methods(
            [1, 1], [[0.75, 0, 0.25], [0] * 3], 1, classes=[1, 2, 3], taxonomy=IDS
        )

    assert found["kh"].expected_loss == 0.25


def test_many_rows_of_one_column_per_level_are_refused():
    taxonomy = Taxonomy.from_edges([(child % 3, child) for child in range(10, 30)])
    levels = [[child % 3, child] for child in range(10, 30)]
    with pytest.raises(ValueError, match="one column per level"):
        topk_hierarchical_loss(range(10, 30), levels, taxonomy=taxonomy)
