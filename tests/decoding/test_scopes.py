"""`within` and `exclude`, against brute force."""

import numpy as np
import pytest
from oracles import least_loss, pair_losses, random_costs, random_paths
from scipy import sparse

from hitopk import Calibrator, Decoder, Taxonomy


def draw(seed, nodes=9):
    """Return a decoder, its paths and costs, a scope, and which columns that allows."""
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, nodes)
    costs, labels = random_costs(rng, paths), [" > ".join(path) for path in paths]
    decoder = Decoder(Taxonomy.from_paths(labels), classes=labels, costs=costs)
    starts = [path[: rng.integers(len(path)) + 1] for path in paths if rng.random() < 0.4]
    exclude = [label for label in labels if rng.random() < 0.2]
    within = None if rng.random() < 0.3 and exclude else starts
    allowed = [
        label not in exclude and (within is None or any(path[: len(x)] == x for x in within))
        for label, path in zip(labels, paths, strict=True)
    ]
    return rng, decoder, paths, costs, {"within": within, "exclude": exclude}, np.array(allowed)


@pytest.mark.parametrize("seed", range(120))
def test_picks_are_the_best_in_the_scope_and_never_outside_it(seed):
    rng, decoder, paths, costs, scope, allowed = draw(seed)
    rows = rng.random((11, len(paths))) * (rng.random((11, len(paths))) < rng.choice([0.3, 1]))
    k, pairs = int(rng.integers(1, 5)), pair_losses(paths, costs)[allowed][:, allowed]
    with np.errstate(divide="ignore"):
        logits = decoder.topk(np.log(rows), k, logits=True, **scope)
    top = decoder.topk(rows, k, **scope)

    np.testing.assert_array_equal(
        decoder.topk(sparse.csr_array(rows), k, **scope).rewards, top.rewards
    )
    np.testing.assert_allclose(logits.expected_loss, top.expected_loss, atol=1e-12)
    for at, row in enumerate(rows):
        picks = top.indices[at][top.indices[at] >= 0]
        assert decoder.topk(row, k, **scope).indices.tolist() == top.indices[at].tolist()
        if not row[allowed].sum():
            assert (len(picks), logits.counts[at]) == (0, 0)
            assert np.isnan(top.expected_loss[at])
            continue
        given = row[allowed] / row[allowed].sum()
        assert len(set(picks)) == logits.counts[at] == min(k, allowed.sum())
        assert allowed[picks].all()
        places = np.searchsorted(np.flatnonzero(allowed), picks)
        best = least_loss(lambda some: pairs[:, some].min(axis=1), given, k)
        assert given @ pairs[:, places].min(axis=1) == pytest.approx(best, abs=1e-12)
        assert top.expected_loss[at] == pytest.approx(best, abs=1e-12)
        np.testing.assert_allclose(top.probabilities[at, : len(picks)], given[places])


@pytest.mark.parametrize("method", ["kh", "h_only", "k_only"])
@pytest.mark.parametrize("seed", range(15))
def test_every_method_ranks_as_a_decoder_of_the_allowed_classes_would(seed, method):
    rng, decoder, paths, costs, scope, allowed = draw(seed, nodes=90)
    # Sixteenths that sum to 1 in the scope make every tie exact.
    rows = rng.integers(0, 9, (20, len(paths))) / 16
    rows[:, allowed] = rng.multinomial(16, np.ones(allowed.sum()) / allowed.sum(), 20) / 16
    classes = np.array(decoder.classes)[allowed]
    narrow = Decoder(decoder.taxonomy, classes=classes, costs=costs)
    expected = narrow.topk(rows[:, allowed], 30, method=method)

    top, count = decoder.topk(rows, 30, method=method, **scope), min(30, len(classes))

    assert top.labels[:, :count].tolist() == expected.labels.tolist()
    assert (top.counts == count).all()
    np.testing.assert_array_equal(top.rewards[:, :count], expected.rewards)


def test_on_a_dag_an_excluded_class_is_not_picked_for_its_parents():
    edges = [(None, "A"), (None, "B"), ("A", "a"), ("B", "b"), ("A", "both"), ("B", "both")]
    taxonomy = Taxonomy.from_edges(edges, dag=True)
    decoder = Decoder(taxonomy, classes=["a", "b", "both"], costs=[10, 1])
    row = [0.5, 0.3, 0.2]

    assert decoder.topk(row, 1).labels.tolist() == ["both"]
    assert decoder.topk(row, 3, exclude=["both"]).labels.tolist() == ["a", "b", None]
    assert decoder.topk(row, 3, within=["B"]).probabilities.tolist() == [0.4, 0.6, 0]


def test_a_far_smaller_scope_keeps_its_digits(decoder):
    top = decoder.topk([0, -900, -901, 0, 0], 2, logits=True, within="RS", exclude="RS > CS")
    assert top.probabilities == pytest.approx([np.e / (1 + np.e), 1 / (1 + np.e)])


def test_a_scope_comes_in_any_collection(decoder):
    row = [0.25, 0.15, 0.25, 0.30, 0.05]
    for within in ("PM", {"PM"}, ("PM",), iter(["PM"]), np.array(["PM"]), [("PM",)]):
        assert decoder.topk(row, 3, within=within).indices.tolist() == [3, 4, -1]
    turned_down = decoder.topk(row, 3, within="PM").labels
    assert decoder.topk(row, 4, exclude=turned_down).indices.tolist() == [0, 2, 1, -1]
    assert decoder.topk(row, 2, within=[None]).indices.tolist() == [0, 3]
    assert decoder.topk(row, 2, within=[]).labels.tolist() == [None, None]


@pytest.mark.parametrize(
    ("scope", "error", "message"),
    [
        ({"within": ["RS", "PN"]}, ValueError, r"within\[1\] is 'PN', which is not in"),
        ({"exclude": ["RS"]}, ValueError, "a branch and not a class"),
        ({"within": ("RS", "CS")}, ValueError, r"is a path.*\[\('RS', 'CS'\)\]"),
        ({"exclude": [["RS > CS"]]}, TypeError, "One scope holds for all the rows"),
        ({"within": 1.5}, TypeError, "collection of nodes"),
    ],
)
def test_a_wrong_scope_is_named(decoder, scope, error, message):
    with pytest.raises(error, match=message):
        decoder.topk([0.2] * 5, 2, **scope)


def test_a_tuple_that_is_both_a_path_and_nodes_is_refused():
    decoder = Decoder(
        Taxonomy.from_edges([(None, "A"), ("A", "x"), ("A", "y")]), classes=["x", "y"]
    )
    with pytest.raises(ValueError, match=r"For 2 nodes, pass \['A', 'x'\]"):
        decoder.topk([0.5, 0.5], 2, within=("A", "x"))


def test_a_bad_score_outside_the_scope_is_still_refused(decoder):
    with pytest.raises(ValueError, match=r"proba\[1, 0\] \(class 'RS > CS'\) is nan"):
        decoder.topk([[0.2] * 5, [np.nan, 0, 0, 0.5, 0.5]], 2, within="PM")
    with pytest.raises(ValueError, match="has 4 columns"):
        decoder.topk([0.25] * 4, 2, within="PM")


@pytest.mark.parametrize("temperature", [0.0, 0.5, 1.0])
def test_a_calibrator_keeps_to_the_scope_at_every_temperature(decoder, temperature, monkeypatch):
    def nearest(tried, _):
        return min(tried, key=lambda each: abs(each - temperature))

    monkeypatch.setattr("hitopk.calibration._calibrator.choose_temperature", nearest)
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((300, 5))
    y = np.array(decoder.classes)[(scores + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    calibrator, allowed = Calibrator(decoder, 2).fit(scores, y), [1, 2, 4]
    proba = calibrator.predict_proba(scores)[:, allowed]
    proba /= proba.sum(axis=1, keepdims=True)
    pairs = pair_losses([label.split(" > ") for label in decoder.classes], [100, 20])[allowed]

    top = calibrator.predict_topk(scores, 2, exclude=["RS > CS", "PM > Analytics"])

    assert np.isin(top.indices, allowed).all()
    losses = [
        row @ pairs[:, picks].min(axis=1) for row, picks in zip(proba, top.indices, strict=True)
    ]
    np.testing.assert_allclose(top.expected_loss, losses, rtol=1e-4)
    if not temperature:
        assert (top.indices == np.take(allowed, np.argsort(-scores[:, allowed])[:, :2])).all()
    assert not calibrator.predict_topk(scores, 2, within=[]).counts.any()


def test_a_mask_is_never_taken_for_labels():
    decoder = Decoder(Taxonomy.from_paths([0, 1, 2]), classes=[0, 1, 2])
    assert decoder.topk([0.5, 0.3, 0.2], 1, exclude=[0, 1]).labels == 2
    with pytest.raises(TypeError, match=r"exclude\[0\] is False"):
        decoder.topk([0.5, 0.3, 0.2], 1, exclude=np.array([False, False, True]))


def test_in_a_scope_a_calibrator_expects_no_class_that_is_not_a_column(decoder):
    partial = Decoder(decoder.taxonomy, classes=decoder.classes[:3])
    calibrator = Calibrator(partial).fit(np.ones((100, 3)), decoder.classes * 20)
    assert calibrator.predict_topk(np.ones(3), 3).expected_loss > 0.3
    top = calibrator.predict_topk(np.ones(3), 1, within="RS > CS")
    assert top.expected_loss == pytest.approx(0, abs=1e-6)
    assert calibrator.predict_deepest(np.ones(3), 0.9).labels == "RS"
