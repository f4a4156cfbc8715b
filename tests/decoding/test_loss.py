import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hitopk import Taxonomy
from hitopk.metrics import match_rates, topk_hierarchical_loss
from tests.oracles import pair_losses, random_costs, random_paths

TAXONOMY = Taxonomy.from_paths(["A", "A > x", "A > y", "B"])
TRUTHS = ["A > x", "A > x", "A", "B", "B"]
PICKS = [["B", "A > x"], ["A", "A > y"], ["A > x", None], ["A", "B"], [None, None]]


def test_losses_and_matches_by_hand():
    options = {"taxonomy": TAXONOMY, "costs": [10, 2]}
    assert list(topk_hierarchical_loss(TRUTHS, PICKS, per_row=True, **options)) == [0, 2, 2, 0, 10]
    assert topk_hierarchical_loss(TRUTHS, PICKS, **options) == pytest.approx(2.8)
    weights = [0, 1, 0, 0, 3]
    assert topk_hierarchical_loss(TRUTHS, PICKS, sample_weight=weights, **options) == 8
    assert_allclose(match_rates(TRUTHS, PICKS, taxonomy=TAXONOMY), [0.2, 0.4, 0.4])
    assert_allclose(match_rates(TRUTHS, PICKS, sample_weight=weights), [0.75, 0.25, 0])


def test_one_row_one_pick_and_short_rows():
    options = {"taxonomy": TAXONOMY, "costs": [10, 2]}
    assert topk_hierarchical_loss("A > x", ["B", "A > y"], **options) == 2
    assert topk_hierarchical_loss(["A > x", "B"], ["A", "A"], **options) == 6
    assert topk_hierarchical_loss(["A > x", "B"], [["B", "A"], []], **options) == 6


def test_unused_slots_survive_pandas():
    for picks in (pd.DataFrame(PICKS), pd.DataFrame(PICKS, dtype="string")):
        assert topk_hierarchical_loss(TRUTHS, picks, costs=[10, 2]) == pytest.approx(2.8)


def test_the_result_for_one_row_is_one_row(decoder):
    top = decoder.topk([0.5, 0, 0, 0.5, 0], 2)
    assert topk_hierarchical_loss(["PM > Server"], top, costs=[10, 2]) == 2
    with pytest.raises(ValueError, match="2 rows, and y_pred has 1"):
        topk_hierarchical_loss(["RS > CS", "PM > Analytics"], top)


def test_ids_with_no_taxonomy_are_not_taken_for_flat_labels():
    with pytest.raises(ValueError, match="no label holds sep='>'"):
        topk_hierarchical_loss([1], [[2]], costs=[10, 2])


@pytest.mark.parametrize("seed", range(20))
def test_the_loss_is_the_papers_equation(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, 30)
    costs, taxonomy = random_costs(rng, paths), Taxonomy.from_paths(paths)
    truths, picks = rng.integers(len(paths), size=50), rng.integers(len(paths), size=(50, 3))
    labels = np.array(taxonomy.classes)
    assert_array_equal(
        topk_hierarchical_loss(
            labels[truths], labels[picks], taxonomy=taxonomy, costs=costs, per_row=True
        ),
        pair_losses(paths, costs)[truths[:, None], picks].min(axis=1),
    )


@pytest.mark.parametrize(
    ("truths", "picks", "options", "message"),
    [
        (["A", "C"], ["A", "A"], {}, r"y_true\[1\] is 'C'"),
        (["A", None], ["A", "A"], {}, r"y_true\[1\] is None"),
        (["A"], [["A", -1]], {}, r"y_pred\[0, 1\] is -1"),
        (["A", "B"], ["A"], {}, "2 rows, and y_pred has 1"),
        ([["A", "x"]], ["A"], {}, "join_levels"),
        ([], [], {}, "empty"),
        (["A"], ["A"], {"sample_weight": [-1]}, r"sample_weight\[0\]"),
        (["A"], ["A"], {"sample_weight": [0]}, "zero"),
    ],
)
def test_bad_input_is_named(truths, picks, options, message):
    with pytest.raises(ValueError, match=message):
        topk_hierarchical_loss(truths, picks, taxonomy=TAXONOMY, **options)
