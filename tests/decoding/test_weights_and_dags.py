import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from hitopk import Decoder, Taxonomy
from hitopk.metrics import topk_hierarchical_loss
from tests.oracles import cover_losses, dyadic_rows, least_loss


class Case:
    """A random tree or DAG under the root 0, with whole weights and classes at any node."""

    def __init__(self, seed, nodes, parents):
        self.rng = rng = np.random.default_rng(seed)
        above, edges = {0: set()}, []
        for node in range(1, nodes):
            chosen = set(rng.integers(node, size=rng.integers(1, parents + 1)).tolist())
            edges += [(parent, node) for parent in chosen]
            above[node] = {node}.union(*(above[parent] for parent in chosen))
        given = {node: int(rng.integers(5)) for node in range(1, nodes)}
        below = dict.fromkeys(above, 0)
        for parent, child in reversed(edges):
            below[parent] = max(below[parent], given[child] + below[child])

        self.classes = rng.permutation(np.arange(1, nodes))[: max(1, 2 * nodes // 3)].tolist()
        self.ancestors = [above[node] | {("own", node)} for node in self.classes]
        self.weights = given | {("own", node): below[node] for node in self.classes}
        self.losses = cover_losses(self.ancestors, self.weights)
        self.options = {"taxonomy": Taxonomy.from_edges(edges, dag=parents > 1), "weights": given}
        self.decoder = Decoder(classes=self.classes, **self.options)

    def rows(self, count):
        return self.rng.dirichlet(np.full(len(self.classes), 0.7), count)


@pytest.mark.parametrize("seed", range(40))
def test_weights_per_node_equal_brute_force(seed):
    case = Case(seed, 13, parents=1)
    for row, k in zip(case.rows(4), (1, 2, 3, 4), strict=True):
        top, best = case.decoder.topk(row, k), least_loss(case.losses, row, k)
        assert row @ case.losses(top.indices) == pytest.approx(best)
        assert top.expected_loss == pytest.approx(best)
        assert case.decoder.topk(sparse.csr_array(row), k).expected_loss == top.expected_loss


@pytest.mark.parametrize("seed", range(30))
def test_min_reward_minimises_the_loss_plus_a_price_per_slot(seed):
    case = Case(seed, 11, parents=1)
    for row, price in zip(case.rows(3), (0.2, 1.0, 3.0), strict=True):
        top = case.decoder.topk(row, 4, min_reward=price)
        best = min(least_loss(case.losses, row, k) + price * k for k in range(5))
        picks = top.indices[: top.counts]
        assert row @ case.losses(picks) == pytest.approx(top.expected_loss)
        assert top.expected_loss + price * top.counts == pytest.approx(best)


def test_unused_slots_name_no_class():
    taxonomy = Taxonomy.from_paths({1: "A > x", 2: "A > y", 3: "B"})
    decoder = Decoder(taxonomy, classes=[1, 2, 3], costs=[8, 4])
    top = decoder.topk([[0.75, 0, 0.25], [0.125, 0, 0.125]], 3, min_reward=2)
    assert top.indices.tolist() == [[0, 2, -1], [-1, -1, -1]]
    assert top.labels.tolist() == [[1, 3, None], [None, None, None]]
    assert top.rewards.tolist() == [[6, 2, 0], [0, 0, 0]]
    assert (top.counts.tolist(), top.expected_loss.tolist()) == ([2, 0], [0, 2])
    assert topk_hierarchical_loss([3, 3], top, taxonomy=taxonomy, costs=[8, 4]) == 4


def test_height_weights_give_the_height_of_the_lowest_common_ancestor():
    taxonomy = Taxonomy.from_paths(["A > B > x", "A > B > y", "A > z", "A", "C"])
    truths = ["A > B > x", "A > B > y", "A > z", "A", "C"]
    losses = topk_hierarchical_loss(
        truths, ["A > B > x"] * 5, taxonomy=taxonomy, weights="height", per_row=True
    )
    assert losses.tolist() == [0, 1, 2, 2, 3]


@pytest.mark.parametrize("seed", range(80))
def test_on_a_dag_the_loss_is_exact_and_the_gap_holds(seed):
    case = Case(seed, 15, parents=3)
    for row, k in zip(case.rows(6), (1, 2, 2, 3, 3, 4), strict=True):
        top = case.decoder.topk(row, k)
        assert top.expected_loss == pytest.approx(row @ case.losses(top.indices))
        assert top.expected_loss - top.gap <= least_loss(case.losses, row, k) + 1e-12
        actual = topk_hierarchical_loss(
            case.classes, [top.labels] * len(row), per_row=True, **case.options
        )
        assert_array_equal(actual, case.losses(top.indices))


@pytest.mark.parametrize("min_reward", [None, 1.5])
@pytest.mark.parametrize("seed", range(5))
def test_on_a_dag_a_row_does_not_depend_on_its_batch(seed, min_reward):
    case = Case(seed, 80, parents=3)
    proba = case.rows(21).astype(np.float32)
    batch = case.decoder.topk(proba, 6, min_reward=min_reward)
    alone = [case.decoder.topk(row, 6, min_reward=min_reward) for row in proba]
    for field in ("indices", "rewards", "expected_loss", "gap"):
        assert_array_equal(getattr(batch, field), [getattr(top, field) for top in alone])


def test_the_gap_is_the_true_excess_where_greedy_is_lured_away():
    # "both" looks best alone, but "left" and "right" together cover more.
    edges = [(None, v) for v in "abcd"] + [("a", "left"), ("b", "left"), ("c", "right")]
    edges += [("d", "right"), ("b", "both"), ("c", "both")]
    weights = {"a": 2, "b": 3, "c": 3, "d": 2, "left": 0, "right": 0, "both": 0}
    taxonomy = Taxonomy.from_edges(edges, dag=True)
    top = Decoder(taxonomy, classes=["left", "right", "both"], weights=weights).topk([1, 1, 1], 2)
    assert (list(top.labels), top.expected_loss, top.gap) == (["both", "left"], 2, 2)


@pytest.mark.parametrize("seed", range(25))
def test_on_a_dag_each_method_follows_its_definition_ties_included(seed):
    case = Case(seed, 40, parents=2)
    proba, every = dyadic_rows(case.rng, 4, len(case.classes)), len(case.classes)
    for method, form in itertools.product(
        ["kh", "h_only", "k_only"], [np.float32, sparse.csr_array]
    ):
        top = case.decoder.topk(form(proba), every, method=method)
        for row, picks, rewards in zip(proba, top.indices.tolist(), top.rewards, strict=True):
            losses = [row @ case.losses(picks[:count]) for count in range(every + 1)]
            assert_array_equal(rewards, -np.diff(losses))
            for slot in (0, 1, 2, 5, every - 3):
                before = picks[:slot] if method == "kh" else []
                weight = method != "k_only"
                keys = [
                    (weight * row @ case.losses([*before, y]), -row[y], y) for y in range(every)
                ]
                assert picks[slot] == min(key for key in keys if key[2] not in picks[:slot])[2]
        assert np.isnan(top.gap).all() == (method != "kh")

    top = case.decoder.topk(proba, every)
    assert_array_equal(np.take_along_axis(case.decoder.rewards(proba), top.indices, 1), top.rewards)
    under = [[node in above for node in case.decoder.nodes] for above in case.ancestors]
    assert_array_equal(case.decoder.node_proba(proba), proba @ under)


def test_costs_on_a_dag_go_by_the_longest_path():
    edges = [("root", "a"), ("root", "b"), ("a", "c"), ("c", "x"), ("b", "x"), ("root", "y")]
    taxonomy = Taxonomy.from_edges(edges, dag=True)
    assert (taxonomy.is_tree, taxonomy.depth, taxonomy.path("x")) == (False, 3, ("a", "c", "x"))
    # Missing x leaves a and b (6 each), c (3) and x (1) uncovered: more than the first cost.
    assert topk_hierarchical_loss("x", ["y"], taxonomy=taxonomy, costs=[10, 4, 1]) == 16
    decoder = pickle.loads(pickle.dumps(Decoder(taxonomy, classes=["x", "y"], costs=[10, 4, 1])))
    assert_allclose(decoder.rewards([0.5, 0.5]), [8, 5])
    with pytest.raises(ValueError, match=r"needs a tree.*'x' has several parents"):
        Decoder(taxonomy, classes=["x"], weights="height")
    with pytest.raises(ValueError, match="cycle"):
        Taxonomy.from_edges([*edges, ("x", "a")], dag=True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weights": {"A": 1}}, ValueError, "lacks 1 .* 'A > x'"),
        ({"weights": {"A": 1, "A > x": -1}}, ValueError, r"weights\['A > x'\] is -1"),
        ({"weights": {"A": np.inf, "A > x": 1}}, ValueError, r"weights\['A'\] is inf"),
        ({"weights": {"A": 1, "A > x": 1, "B": 1}}, ValueError, "'B', which is not in"),
        ({"weights": {"A": 1, "A > x": 1, "A>x": 2}}, ValueError, "twice"),
        ({"weights": [2, 1]}, TypeError, "pass costs"),
        ({"weights": "depth"}, ValueError, "'height'"),
        ({"weights": "height", "costs": [2, 1]}, ValueError, "only one"),
    ],
)
def test_bad_weights_are_named(options, error, message):
    with pytest.raises(error, match=message):
        Decoder(Taxonomy.from_paths(["A > x"]), classes=["A > x"], **options)
