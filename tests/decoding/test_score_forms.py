"""Scores as people hold them."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import random_paths
from scipy.special import softmax

from hitopk import Calibrator, Decoder, Taxonomy

ROWS = np.array([[0.5, 0, 0.125, 0.25, 0], [0, 0.75, 0, 0, 0.125]])


def dicts(decoder):
    return [{c: p for c, p in zip(decoder.classes, row, strict=True) if p} for row in ROWS]


def entries(decoder):
    return [[{"label": c, "score": p} for c, p in row.items()] for row in dicts(decoder)]


def table(decoder):
    return pa.table(dict(zip(decoder.classes[::-1], ROWS.T[::-1], strict=True)))


class OnDevice:
    """As much of a tensor on a GPU as matters: it has no array until it is moved."""

    def __init__(self, values):
        self.values = values

    def detach(self):
        return self

    def cpu(self):
        return pytest.importorskip("torch").tensor(self.values).bfloat16()


FORMS = {
    "dicts": dicts,
    "a series of dicts": lambda decoder: pd.Series(dicts(decoder)),
    "a pipeline's": entries,
    "zero-shot": lambda decoder: [
        {"sequence": "", "labels": [*row], "scores": [*row.values()]} for row in dicts(decoder)
    ],
    "an Arrow table": table,
    "an Arrow batch": lambda decoder: table(decoder).to_batches()[0],
    "Arrow lists": lambda _: pa.chunked_array([ROWS.tolist()]),
    "Arrow entries": lambda decoder: pa.array(entries(decoder)),
    "a tensor": lambda _: OnDevice(ROWS),
    "tensors": lambda _: list(map(OnDevice, ROWS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_arrays_result(decoder, form):
    assert_array_equal(decoder.rewards(FORMS[form](decoder)), decoder.rewards(ROWS))


@pytest.mark.parametrize("form", [dicts, entries])
def test_one_labelled_row_is_one_row_and_its_missing_logits_are_impossible(decoder, form):
    row = form(decoder)[0]

    assert_array_equal(decoder.topk(row, 2).rewards, decoder.topk(ROWS[0], 2).rewards)
    expected = decoder.rewards(np.where(ROWS[0], ROWS[0], -np.inf), logits=True)
    assert_array_equal(decoder.rewards(row, logits=True), expected)


def test_id2label_gives_the_classes_and_json_may_have_made_its_keys_text():
    taxonomy = Taxonomy.from_paths({7: "A > x", 8: "A > y", 9: "B"})

    decoder = Decoder(taxonomy, classes={"2": 7, "0": 9, "1": 8})

    assert decoder.classes == (9, 8, 7)
    assert decoder.topk({"7": 0.25, "A > y": 0.5}, 2).labels.tolist() == [8, 7]


@pytest.mark.parametrize(
    ("proba", "error", "message"),
    [
        ([{"RS > CS": 1}, {"RS > Art": 1}], ValueError, r"proba\[1\] has a score for 'RS > Art'"),
        ({"RS > CS": "0.5"}, TypeError, "not a number"),
        ({"RS > CS": np.ones(2)}, TypeError, "'RS > CS' the score array"),
        ({"RS > CS": np.nan}, ValueError, "'RS > CS' the score nan"),
        ([{"RS > CS": 1}, {"RS > EE": -1}], ValueError, r"proba\[1, 1\] .* negative"),
        ([{"RS > CS": 1}, [0.2] * 5], TypeError, r"proba\[1\] holds 0.2"),
        ([{"label": "RS > CS", "score": 0.4}] * 2, ValueError, "twice.*top_k=None"),
        ([{"label": c, "score": 0.9} for c in ("RS > CS", "RS > EE")], ValueError, "top_k=None"),
        (pa.table({"RS > CS": [1.0]}), ValueError, "no column named 'RS > EE'"),
    ],
)
def test_bad_scores_are_named(decoder, proba, error, message):
    with pytest.raises(error, match=message):
        decoder.topk(proba, 2)


@pytest.mark.parametrize("options", [{}, {"method": "k_only"}, {"min_reward": 1}])
def test_a_row_of_zeros_has_no_expected_loss(decoder, options):
    top = pickle.loads(pickle.dumps(decoder.topk([[0, 1, 0, 0, 0], [0] * 5], 2, **options)))

    with pytest.warns(UserWarning, match="row 1 of the probabilities is all zeros"):
        assert_array_equal(top.expected_loss, [0, np.nan])
    with pytest.warns(UserWarning, match="all zeros"):
        assert np.isnan(decoder.topk({}, 2, **options).expected_loss)


@pytest.mark.parametrize("seed", range(10))
def test_heads_multiply_back_to_the_classes_probabilities(seed):
    rng = np.random.default_rng(seed)
    paths = random_paths(rng, 25)
    decoder = Decoder(Taxonomy.from_paths(paths), classes=paths)
    proba = rng.dirichlet(np.ones(len(paths)), 3)

    def under(node):
        return proba[:, [path[: len(node)] == node for path in paths]].sum(axis=1)

    nodes = map(decoder.taxonomy.path, decoder.nodes)
    conditional = np.transpose([under(node) / under(node[:-1]) for node in nodes])

    assert_allclose(decoder.class_proba(conditional), proba, atol=1e-12)


def test_heads_may_give_logits_and_classes_may_be_coarse(decoder):
    assert decoder.nodes[:5] == ("RS", "RS > CS", "RS > EE", "RS > Math", "PM")
    logits = np.array([900, 1, 2, -np.inf, 901, 0, 3])
    top = softmax([0, 1])

    expected = [*top[0] * softmax(logits[1:4]), *top[1] * softmax(logits[5:])]
    assert_allclose(decoder.class_proba(logits, logits=True), expected)
    coarse = Decoder(decoder.taxonomy, classes=["PM", "RS"])
    assert_allclose(coarse.class_proba(logits, logits=True), top[::-1])


def test_what_is_no_conditional_probability_is_named(decoder):
    with pytest.raises(ValueError, match=r"children of 'RS' sum to 0\.625"):
        decoder.class_proba(decoder.node_proba([0.5, 0, 0.125, 0.25, 0.125]))
    with pytest.raises(ValueError, match=r"node 'RS > CS'\) is -1.*logits=True"):
        decoder.class_proba([1, -1, 0, 0, 0, 0, 0])
    with pytest.raises(ValueError, match="each of the 7 nodes"):
        decoder.class_proba(ROWS)


@pytest.mark.filterwarnings("error")
def test_a_row_on_a_class_that_costs_nothing_is_no_row_of_zeros():
    weights = {"Other": 0, "Nut": 1}
    decoder = Decoder(Taxonomy.from_paths(list(weights)), classes=list(weights), weights=weights)

    assert decoder.topk([1, 0], 1, min_reward=0.5).expected_loss == 0
    with pytest.warns(UserWarning, match="all zeros"):
        assert np.isnan(decoder.topk([0, 0], 1).expected_loss)


def test_a_search_that_found_nothing_is_a_row_in_any_batch(decoder):
    assert_array_equal(decoder.rewards([[]]), decoder.rewards([[], entries(decoder)[0]])[:1])


def test_a_calibrator_of_probabilities_refuses_the_best_labels_of_several_rows(decoder):
    calibrator = Calibrator(decoder).fit(np.eye(5), decoder.classes)

    with pytest.raises(ValueError, match="top_k=None"):
        calibrator.predict_topk([{"label": c, "score": 0.9} for c in decoder.classes], 2)


@pytest.mark.filterwarnings("error")
def test_votes_that_often_miss_are_not_taken_for_distances(decoder):
    # The one vote is right in 35% of the rows, where chance has 20%.
    truths = np.arange(400) % 5
    votes = np.eye(5)[np.where(np.arange(400) < 140, truths, (truths + 1) % 5)]

    Calibrator(decoder, 2).fit(votes, np.take(decoder.classes, truths))
