"""The deepest sure node, and the confidence that reaches a precision."""

import pickle

import numpy as np
import pytest
from oracles import random_paths
from scipy import sparse

from hitopk import Decoder, Taxonomy
from hitopk.metrics import calibrate_confidence


@pytest.mark.parametrize("seed", range(40))
def test_it_is_the_deepest_and_then_the_likeliest_sure_node(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, rng.choice([3, 12, 200]))
    taxonomy = Taxonomy.from_paths(paths)
    paths = [path for path in paths if path == paths[0] or rng.random() < 0.8]
    decoder = Decoder(taxonomy, classes=paths)
    nodes = [taxonomy.path(node) for node in decoder.nodes]
    under = np.array([[path[: len(node)] == node for node in nodes] for path in paths])
    rows = rng.multinomial(64, rng.dirichlet(np.full(len(paths), 0.2), 19)) / 64
    confidence = rng.choice([1 / 64, 0.25, 0.5, 0.75, 1])

    expected = []
    for masses in rows @ under:
        sure = [
            (len(x), p, -i)
            for i, (x, p) in enumerate(zip(nodes, masses, strict=True))
            if p >= confidence
        ]
        depth, p, place = max(sure, default=(0, 1, 0))
        expected.append((decoder.nodes[-place] if depth else None, p, depth))
    for form in (rows, rows.astype(np.float32), sparse.csr_array(rows), rows * 8):
        sure = decoder.deepest(form, confidence)
        assert list(zip(sure.labels, sure.probabilities, sure.depths, strict=True)) == expected
    one = decoder.deepest(rows[0], confidence)
    assert (one.labels, one.probabilities, one.depths) == expected[0]


def test_logits_partial_rows_and_scopes(decoder):
    row = np.array([0.25, 0.15, 0.25, 0.30, 0.05])
    assert decoder.deepest(np.log(row) + 7, 0.6, logits=True).probabilities == pytest.approx(0.65)
    assert decoder.deepest({"RS > CS": 0.5}, 0.6).labels is None
    assert decoder.deepest({"RS > CS": 0.5, "RS > EE": 0.25}, 0.6).labels == "RS"
    assert decoder.deepest(row, 0.8, within="PM").labels == "PM > Analytics"
    assert decoder.deepest([1, 0, 0, 0, 0], 0.1, within="PM").depths == 0


def test_the_result_has_plain_columns_and_pickles_alone(decoder):
    sure = decoder.deepest([[0.75, 0.25, 0, 0, 0], [0.5, 0, 0, 0.5, 0]], 0.7)
    columns = {
        "label": ["RS > CS", None],
        "name": ["CS", None],
        "probability": [0.75, None],
        "depth": [2, 0],
    }
    assert sure.to_dict() == pickle.loads(pickle.dumps(sure)).to_dict() == columns
    assert b"Server" not in pickle.dumps(sure)


@pytest.mark.parametrize("confidence", [0, 90, -0.5, np.nan])
def test_a_confidence_is_a_probability(decoder, confidence):
    with pytest.raises(ValueError, match="confidence is"):
        decoder.deepest([0.2] * 5, confidence)


def test_a_dag_is_refused_by_name():
    taxonomy = Taxonomy.from_edges([(None, "A"), (None, "B"), ("A", "x"), ("B", "x")], dag=True)
    with pytest.raises(ValueError, match=r"deepest needs a tree.*'x' has several parents"):
        Decoder(taxonomy, classes=["x"]).deepest([1.0], 0.5)


def test_the_precision_holds_for_a_model_that_is_too_sure(decoder):
    """The rows are a whole population, so each threshold's true precision is known."""
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.full(5, 0.15), 3000)
    proba = truth**2 / (truth**2).sum(axis=1, keepdims=True)
    precisions, shares = [], []
    for _ in range(60):
        rows = rng.integers(len(truth), size=600)
        y = np.array(decoder.classes)[rng.multinomial(1, truth[rows]).argmax(axis=1)]
        sure = decoder.deepest(proba, calibrate_confidence(y, proba[rows], decoder=decoder))
        right = [
            [label.startswith(node or "?") for label in decoder.classes] for node in sure.labels
        ]
        precisions.append((truth * right).sum() / (sure.depths > 0).sum())
        shares.append((sure.depths > 0).mean())
    assert np.mean(np.less(precisions, 0.9)) <= 0.05
    assert np.median(precisions) < 0.96
    assert np.median(shares) > 0.5


def test_too_few_rows_prove_nothing_and_a_true_label_may_be_any_node(decoder):
    row = [0.55, 0.44, 0, 0.01, 0]
    # Were the precision 0.9, all of 50 rows would be right with a chance just above 0.05 / 10.
    with pytest.raises(ValueError, match=r"these 50 rows prove at most 0\.899"):
        calibrate_confidence(["RS"] * 50, [row] * 50, decoder=decoder)
    confidence = calibrate_confidence(["RS"] * 51, [row] * 51, decoder=decoder)
    assert 0.55 < confidence < 0.58
    with pytest.raises(ValueError, match="y has 2 rows, and proba has 1"):
        calibrate_confidence(["RS"] * 2, [row], decoder=decoder)
    with pytest.raises(ValueError, match="'RS/CS', and no label is in the taxonomy"):
        calibrate_confidence(["RS/CS"], [row], decoder=decoder)
    with pytest.raises(ValueError, match="precision is 90"):
        calibrate_confidence(["RS"], [row], decoder=decoder, precision=90)


def test_a_node_with_all_of_the_probability_is_certain_despite_rounding(decoder):
    rows = np.random.default_rng(0).dirichlet(np.ones(5), 100)
    assert set(decoder.deepest(rows, 1, within="RS").labels) == {"RS"}
    assert decoder.deepest([0.6, 0.3, 0.1, 0, 0], 1).labels == "RS"


def test_a_column_s_type_does_not_depend_on_the_batch():
    decoder = Decoder(Taxonomy.from_paths({7: "A > x", 8: "A > y"}), classes=[7, 8])
    assert decoder.deepest([1, 0], 0.9).to_dict()["label"] == ["7"]
    numbered = Decoder(Taxonomy.from_edges([(None, 1), (1, 7), (1, 8)]), classes=[7, 8])
    assert numbered.deepest([1, 0], 0.9).to_dict()["label"] == [7]


def test_the_guarantee_is_for_the_rows_and_the_scope_that_will_be_answered(decoder):
    proba = [[0.97, 0.01, 0.01, 0.01, 0]] * 500 + [[0.45, 0.02, 0, 0.28, 0.25]] * 500
    y = ["RS > CS"] * 750 + ["RS > EE"] * 250
    # In the scope, the second kind of row gives CS 0.45 / 0.47, and is right half of the time.
    assert calibrate_confidence(y, proba, decoder=decoder) < 0.6
    assert calibrate_confidence(y, proba, decoder=decoder, within="RS") > 0.45 / 0.47
    with pytest.raises(ValueError, match="no confidence reaches"):
        calibrate_confidence(y, proba, decoder=decoder, no_features=np.arange(1000) < 500)
