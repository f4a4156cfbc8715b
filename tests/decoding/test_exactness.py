import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from hitopk import Decoder, Taxonomy, reference
from tests.oracles import dyadic_rows, least_loss, pair_losses, random_costs, random_paths

TABLE_1 = [0.25, 0.15, 0.25, 0.30, 0.05]
METHODS = ["kh", "h_only", "k_only"]


def build(paths, costs):
    return Decoder(Taxonomy.from_paths(paths), classes=paths, costs=costs)


def test_table_1_by_hand(decoder):
    # CS: 20 * 0.25 + 80 * 0.65. Analytics: 20 * 0.3 + 80 * 0.35. The rest: 20 * p.
    assert_allclose(decoder.rewards(TABLE_1), [57, 3, 5, 34, 1])
    top = decoder.topk(TABLE_1, k=2)
    assert list(top.labels) == ["RS > CS", "PM > Analytics"]
    assert_allclose(top.probabilities, [0.25, 0.30])
    assert top.expected_loss == pytest.approx(9)
    assert top.gap == 0
    by_node = dict(zip(decoder.nodes, decoder.node_proba(TABLE_1), strict=True))
    assert [by_node[v] for v in ("RS", "PM", "RS > EE")] == pytest.approx([0.65, 0.35, 0.15])


@pytest.mark.parametrize(
    ("method", "indices", "rewards"), [("h_only", [0, 2], [57, 5]), ("k_only", [3, 0], [34, 57])]
)
def test_table_1_baselines_by_hand(decoder, method, indices, rewards):
    top = decoder.topk(TABLE_1, k=2, method=method)
    assert list(top.indices) == indices
    assert_allclose(top.rewards, rewards)


def test_a_free_last_level_still_picks_each_groups_likeliest_class():
    paths = [("A", "x"), ("A", "y"), ("B", "x"), ("B", "y")]
    top = build(paths, [1, 0]).topk([0.125, 0.5, 0.125, 0.25], k=4)
    assert list(top.indices) == [1, 3, 0, 2]


@pytest.mark.parametrize("seed", range(60))
def test_no_subset_has_a_lower_expected_loss(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, rng.integers(1, 14))
    costs = np.sort(rng.random(max(map(len, paths))))[::-1]
    table = pair_losses(paths, costs)
    proba = rng.dirichlet(np.full(len(paths), 0.5), 3) * [[1], [1], [7]]
    for k in (1, 2, 3, 5):
        top = build(paths, costs).topk(proba, k)
        for row, picks, claimed in zip(proba, top.indices, top.expected_loss, strict=True):
            best = least_loss(lambda picks: table[:, picks].min(axis=1), row, k)
            assert row @ table[:, picks].min(axis=1) == pytest.approx(best, abs=1e-12)
            assert claimed == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("seed", range(60))
def test_every_kernel_agrees_with_the_reference_ties_included(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, rng.integers(1, 250))
    costs, proba = random_costs(rng, paths), dyadic_rows(rng, 9, len(paths))
    decoder, rows, every = build(paths, costs), proba.tolist(), len(paths)
    expected = {
        "kh": [reference.kh(paths, row, every, costs=costs) for row in rows],
        "h_only": [reference.h_only(paths, row, every, costs=costs) for row in rows],
        "k_only": [reference.k_only(row, every) for row in rows],
    }
    for form in (proba, proba.astype(np.float32), sparse.csr_array(proba)):
        assert decoder.rewards(form).tolist() == [
            reference.rewards(paths, row, costs=costs) for row in rows
        ]
        for method, ranking in expected.items():
            for k in (1, 5, 32, every):  # Prefixes of one ranking: it is nested.
                top = decoder.topk(form, k, method=method)
                assert_array_equal(top.indices, np.array(ranking)[:, :k])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(10))
def test_a_reward_is_the_fall_in_expected_loss(seed, method):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, 80)
    costs, proba = random_costs(rng, paths), rng.dirichlet(np.ones(len(paths)), 4)
    table, top = pair_losses(paths, costs), build(paths, costs).topk(proba, 8, method=method)
    for row, picks, rewards in zip(proba, top.indices, top.rewards, strict=True):
        losses = row @ np.minimum.accumulate(table[:, picks], axis=1)
        assert_allclose(rewards, -np.diff([costs[0], *losses]), atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_equal_costs_give_the_plain_top_k(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, 200)
    proba = rng.dirichlet(np.ones(len(paths)), 20).astype(np.float32)
    top = build(paths, [0.3] * max(map(len, paths))).topk(proba, 7)
    assert_array_equal(top.indices, np.argsort(-proba, axis=1, kind="stable")[:, :7])


@pytest.mark.parametrize("seed", range(10))
def test_any_subset_of_nodes_in_any_order_can_be_the_columns(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, 60, inner_share=0)
    nodes = sorted({path[:depth] for path in paths for depth in range(1, len(path) + 1)})
    chosen = [nodes[i] for i in rng.permutation(len(nodes))[:25]]
    costs, row = random_costs(rng, paths), dyadic_rows(rng, 1, 25)[0]
    decoder = Decoder(Taxonomy.from_paths(paths), classes=chosen, costs=costs)
    assert list(decoder.topk(row, 6).indices) == reference.kh(chosen, list(row), 6, costs=costs)
    for node, mass in zip(decoder.nodes, decoder.node_proba(row), strict=True):
        path = decoder.taxonomy.path(node)
        assert mass == row[[other[: len(path)] == path for other in chosen]].sum()


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_logits_are_decoded_as_their_softmax(dtype, tolerance):
    rng = np.random.default_rng(0)
    paths = random_paths(rng, 150)
    decoder = build(paths, None)
    logits = (rng.normal(0, 4, (11, len(paths))) + 500).astype(dtype)
    logits[:, 1] = -np.inf
    ours = decoder.topk(logits, 5, logits=True)
    theirs = decoder.topk(special.softmax(logits.astype(float), axis=1), 5)
    assert_array_equal(ours.indices, theirs.indices)
    assert_allclose(ours.probabilities, theirs.probabilities, rtol=tolerance)
    assert_allclose(ours.expected_loss, theirs.expected_loss, atol=tolerance)


@pytest.mark.parametrize("dag", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_every_output_from_logits_is_that_of_their_softmax(dag, order):
    rng = np.random.default_rng(1)
    edges = {(rng.integers(child).item(), child) for child in range(1, 90) for _ in range(1 + dag)}
    taxonomy = Taxonomy.from_edges(sorted(edges), dag=dag)
    weights = dict(zip(range(1, 90), rng.random(89), strict=True))
    decoder = Decoder(taxonomy, classes=range(1, 90), weights=weights)
    logits = np.asarray(rng.normal(0, 1, (10, 89)), order=order)
    proba = special.softmax(logits, axis=1)
    for call in (decoder.rewards, decoder.node_proba):
        assert_allclose(call(logits, logits=True), call(proba), atol=1e-13)
    for method in METHODS:
        ours = decoder.topk(logits, 4, method=method, logits=True, min_reward=0.1)
        theirs = decoder.topk(proba, 4, method=method, min_reward=0.1)
        for field in ("indices", "probabilities", "rewards", "expected_loss", "gap"):
            assert_allclose(getattr(ours, field), getattr(theirs, field), atol=1e-12)
    alone = [decoder.topk(row, 4, logits=True).expected_loss for row in logits]
    assert_array_equal(decoder.topk(logits, 4, logits=True).expected_loss, alone)


@pytest.mark.parametrize("k", [2, 100])
def test_equal_logits_go_to_the_lower_column(k):
    rng = np.random.default_rng(0)
    paths = random_paths(rng, 300)
    logits = rng.integers(-4, 1, (9, len(paths))).astype(np.float32)
    top = build(paths, [1] * max(map(len, paths))).topk(logits, k, logits=True)
    assert_array_equal(top.indices, np.argsort(-logits, axis=1, kind="stable")[:, :k])


def test_confident_float32_rows_have_no_negative_loss():
    rng = np.random.default_rng(0)
    paths = random_paths(rng, 100)
    proba = special.softmax(rng.normal(0, 40, (500, len(paths))), axis=1).astype(np.float32)
    assert build(paths, None).topk(proba, 5).expected_loss.min() >= 0


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_costs_beyond_float32_work_on_float32_rows(decoder, scale):
    scaled = Decoder(decoder.taxonomy, classes=decoder.classes, costs=[100 * scale, 20 * scale])
    assert_allclose(scaled.topk(np.float32(TABLE_1), 2).rewards / scale, [57, 34], rtol=1e-6)


def test_a_chain_100_000_deep():
    depth = 100_000
    taxonomy = Taxonomy.from_edges([(node, node + 1) for node in range(depth)])
    decoder = Decoder(taxonomy, classes=range(1, depth + 1))
    row = np.zeros(depth)
    row[[0, -1]] = 0.25, 0.75
    assert len(taxonomy.path(depth)) == taxonomy.depth == depth
    assert list(decoder.topk(row, 3).labels) == [depth, 1, 2]
    assert decoder.node_proba(row)[[0, 1, -1]].tolist() == [1, 0.75, 0.75]
    assert decoder.rewards(np.full(depth, 1 / depth)).sum() == pytest.approx(1)


def test_a_parent_with_a_million_children():
    width = 1_000_000
    taxonomy = Taxonomy.from_edges((None, child) for child in range(width))
    row = np.full(width, 1e-6, np.float32)
    row[777_777] = 2e-6
    top = Decoder(taxonomy, classes=taxonomy.classes).topk(row, 3)
    assert list(top.labels) == [777_777, 0, 1]
    assert top.expected_loss == pytest.approx(1 - 3e-6, abs=1e-6)
