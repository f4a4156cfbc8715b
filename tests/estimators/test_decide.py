"""Which rows are coded without a person, and rows with several true classes."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import hitopk
from hitopk import TextClassifier, metrics
from hitopk.report import audit_labels, compare_models
from tests.tables import INPUTS, shop
from tests.texts import CLASSES, noisy_texts
from tests.toy_encoder import Topics, examples

TEXTS, Y = noisy_texts(4000)
NEW, NEW_Y = (np.array(each, object) for each in noisy_texts(4000, seed=1))
INDEX = {"Staff  Nurse": "a > au", TEXTS[0]: "d > dz", "either": {"b > bu", "c > cw"}}


@pytest.fixture(scope="module")
def model():
    return TextClassifier(precision=0.6).fit(TEXTS, Y, index=INDEX)


def is_right(decisions, rows):
    return [
        f"{y} >".startswith(f"{x} >")
        for x, y in zip(decisions.labels[rows], NEW_Y[rows], strict=True)
    ]


def test_automatic_rows_are_classes_and_reach_the_precision_on_new_rows(model):
    decisions = model.decide(NEW)
    auto = decisions.status == "auto"
    assert auto.mean() > 0.05
    assert set(decisions.depths[auto]) == {2}
    assert np.mean(is_right(decisions, auto)) >= 0.6
    np.testing.assert_allclose(
        decisions.probabilities[auto], model.predict_proba(NEW[auto]).max(axis=1)
    )
    assert set(decisions.labels[~auto]) == {None}
    assert hitopk.compile(model).decide(NEW).status.tolist() == decisions.status.tolist()


def test_min_depth_lets_broader_nodes_be_automatic():
    fitted = TextClassifier(precision=0.8, min_depth=1).fit(TEXTS, Y)
    decisions = fitted.decide(NEW)
    auto = decisions.status == "auto"
    assert set(decisions.depths[auto]) == {1, 2}
    assert np.mean(is_right(decisions, auto)) >= 0.8
    assert {rate.depth for rate in fitted.proof_ if rate.status == "auto"} == {1, 2}


def test_the_proof_rests_on_rows_that_the_model_never_saw():
    shuffled = np.random.default_rng(0).permutation(Y[:1000])  # It can only learn them by heart.
    with pytest.warns(UserWarning, match="no row will be automatic"):
        fitted = TextClassifier(precision=0.8).fit(TEXTS[:1000], shuffled)
    assert "auto" not in fitted.decide(TEXTS[:1000]).status


def test_too_few_rows_make_nothing_automatic_and_are_told_how_many_would():
    with pytest.warns(UserWarning, match="takes 104 held-out rows or more, so about 520"):
        fitted = TextClassifier(precision=0.95).fit(TEXTS[:100], Y[:100])
    assert 0.95**104 < 0.005 < 0.95**103
    assert (fitted.proof_, "auto" in fitted.decide(NEW).status) == ([], False)


def test_a_scope_makes_no_row_automatic_and_sends_one_that_it_rules_out_to_review(model):
    plain, scoped = model.decide(NEW), model.decide(NEW, within="a")
    kept = np.array([bool(label) and label.startswith("a") for label in plain.labels])
    assert scoped.labels.tolist() == np.where(kept, plain.labels, None).tolist()
    assert model.decide(["staff nurse"], exclude=["a > au"]).status.tolist() == ["review"]
    assert "a > au" not in model.predict_topk(["staff nurse"], 3, exclude=["a > au"]).labels


def test_an_entry_gets_its_code_whatever_the_rows_say(model):
    texts = [" staff nurse ", TEXTS[0].upper(), "either", "staff nurses"]
    decisions, top = model.decide(texts), model.predict_topk(texts, 3)
    assert decisions.status.tolist()[:3] == ["index", "index", "review"]
    assert decisions.status[3] != "index"
    assert decisions.labels[:2].tolist() == top.labels[:2, 0].tolist() == ["a > au", "d > dz"]
    assert set(top.labels[2, :2]) == INDEX["either"]
    assert top.labels[3, 0] == "a > au"  # An entry is training text too.
    assert all(len(set(row)) == 3 for row in top.labels)
    assert b"nurse" not in hitopk.compile(model)._contents.lower()


def test_gibberish_is_unknown_and_real_rows_are_not(model):
    rng = np.random.default_rng(0)
    junk = ["".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz  "), 20)) for _ in range(300)]
    assert np.mean(model.decide(junk).status == "unknown") >= 0.95
    assert np.mean(model.decide(NEW).status == "unknown") <= 0.03


@pytest.mark.parametrize(
    ("options", "index", "error", "message"),
    [
        ({"precision": 1}, None, ValueError, "above 0 and below 1"),
        ({"min_depth": 1}, None, ValueError, "needs precision"),
        ({}, ["a"], TypeError, "must map each text"),
        ({}, pd.DataFrame({"text": ["a"], "label": ["a > au"]}), TypeError, "must map each text"),
        ({}, {" ": "a > au"}, ValueError, "blank"),
        ({}, {"a": ["a > au", "b > bu"]}, TypeError, "several labels as a set"),
        ({}, {"a": set()}, ValueError, "empty set"),
    ],
)
def test_a_wrong_rule_is_refused(options, index, error, message):
    with pytest.raises(error, match=message):
        TextClassifier(**options).fit(TEXTS[:20], Y[:20], index=index)


def test_a_row_with_several_labels_loses_the_mean_of_theirs():
    truths, picks = [{"a > x", "a > y", "b > z"}, "b > z"], [["a > x"], ["a > x"]]
    losses = metrics.topk_hierarchical_loss(truths, picks, costs=[9, 3], per_row=True)
    assert losses.tolist() == [(0 + 3 + 9) / 3, 9]


def test_labels_share_their_row_in_a_fit():
    texts = [f"{word} {filler}" for word in ("both", "one") for filler in TEXTS[:60]]
    fitted = TextClassifier().fit(texts, [{"a > x", "b > y"}] * 60 + ["c > z"] * 60)
    np.testing.assert_allclose(fitted.predict_proba(["both"]), [[0.5, 0.5, 0]], atol=0.1)


def test_like_gives_the_same_model_from_the_same_rows():
    rows, labels = shop(600)
    first = TextClassifier(inputs=INPUTS, costs=[7, 2], precision=0.8).fit(rows, labels)
    again = TextClassifier.like(hitopk.compile(first)).fit(rows, labels)
    assert hitopk.compile(again)._contents == hitopk.compile(first)._contents
    changed = TextClassifier.like(hitopk.compile(first), precision=None)
    assert "Toys > Ball" in changed.fit(rows, ["Toys > Ball", *labels[1:]]).classes_


def test_like_asks_for_the_index_again(model):
    with pytest.raises(ValueError, match="has an index"):
        clone(TextClassifier.like(hitopk.compile(model))).fit(TEXTS, Y)


def test_a_comparison_gives_the_paired_difference_and_the_branch_that_got_worse(model):
    spoilt = ["a > au" if label.startswith("b") and at % 9 else label for at, label in enumerate(Y)]
    old, new = hitopk.compile(model), hitopk.compile(TextClassifier().fit(TEXTS, spoilt))
    found = compare_models(old, new, NEW, NEW_Y, 2)
    before, after = (
        metrics.topk_hierarchical_loss(NEW_Y, each.predict_topk(NEW, 2).labels)
        for each in (old, new)
    )
    assert found.difference.mean == pytest.approx(after - before)
    assert (found.is_worse, found.worse[0].name) == (True, "b")
    assert (found.old.automatic, found.new.automatic) == (
        np.mean(old.decide(NEW).status == "auto"),
        0,
    )
    assert not compare_models(new, old, NEW, NEW_Y, 2).is_worse


def test_an_audit_puts_planted_labels_first_and_suggests_the_true_ones():
    truths = CLASSES * 12
    texts = [f"{label[-2:] * 3} {filler}" for label, filler in zip(truths, TEXTS, strict=False)]
    planted, y = range(0, 288, 29), list(truths)
    for row in planted:
        y[row] = truths[row + 7]
    suspects = audit_labels(texts, y)
    assert set(suspects.rows[:10]) == set(planted)
    assert suspects.suggestions[:10].tolist() == [truths[row] for row in suspects.rows[:10]]


def test_a_parent_with_very_many_children_is_split_inside_the_model():
    rng = np.random.default_rng(0)
    words = ["".join(x) for x in rng.choice(list("abcdefghiklmnop"), (300, 7))]
    y = [f"class {at}" for at in range(300)] * 2
    texts = [f"{word} {rng.choice(['red', 'big', 'old'])}" for word in words * 2]
    fitted = TextClassifier().fit(texts, y)
    model, proba = hitopk.compile(fitted), fitted.predict_proba(words)
    assert (model.taxonomy.depth, model._core.linear_model_count() > 1) == (1, True)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert fitted.predict(words).tolist() == y[:300]
    for scope in ({}, {"exclude": y[:150]}):
        expected = fitted.decoder_.topk(proba, 4, **scope)
        assert model.predict_topk(words, 4, **scope).labels.tolist() == expected.labels.tolist()
    assert [level.name for level in model.explain(words[0], y[0]).levels] == [y[0]]


@pytest.mark.parametrize("kind", ["number", "category", "text"])
def test_a_text_with_other_cells_beside_it_is_still_a_copy(kind):
    labels = np.random.default_rng(0).permutation(Y[:150]).tolist() * 5  # Only learnt by heart.
    others = range(750) if kind == "number" else TEXTS[150:900]
    rows = [{"a": text, "b": other} for text, other in zip(TEXTS[:150] * 5, others, strict=True)]
    fitted = TextClassifier(inputs={"a": "text", "b": kind}, precision=0.8)
    with pytest.warns(UserWarning, match="no row will be automatic"):
        fitted.fit(rows, labels)
    assert np.median(audit_labels(rows, labels, fitted).scores) < 0.9


def test_copies_prove_nothing_in_a_table_with_no_text():
    rows = [{"sku": text, "price": at} for at, text in enumerate(TEXTS[:100])] * 10
    fitted = TextClassifier(inputs={"sku": "category", "price": "number"}, precision=0.8)
    with pytest.warns(UserWarning, match="no row will be automatic"):
        fitted.fit(rows, Y[:100] * 10)
    assert np.median(audit_labels(rows, Y[:100] * 10, fitted).scores) < 0.9


def test_copies_make_no_more_rows_unknown():
    once, often = (TextClassifier().fit(TEXTS[:1000] * n, Y[:1000] * n) for n in (1, 4))
    shares = [np.mean(each.decide(NEW).status == "unknown") for each in (once, often)]
    assert shares[1] == pytest.approx(shares[0], abs=0.002)


@pytest.mark.parametrize("blanks", [0, 200])
def test_a_row_with_no_text_is_unknown_unless_training_had_such_rows(blanks):
    texts = [None] * blanks + TEXTS[blanks:800]
    rows = [{"text": text, "price": at} for at, text in enumerate(texts)]
    fitted = TextClassifier(inputs={"text": "text", "price": "number"}).fit(rows, Y[:800])
    status = fitted.decide([{"text": None, "price": 5}, {"text": " ", "price": None}]).status
    assert status.tolist() == ["review" if blanks else "unknown"] * 2


def test_a_label_that_lists_several_is_refused_unless_a_taxonomy_has_it():
    y = ["a > x", "a > x | b > y", "b > y"]
    with pytest.raises(ValueError, match=r"'a > x \| b > y' seems to be several.*set"):
        TextClassifier().fit(TEXTS[:3], y)
    assert TextClassifier(hitopk.Taxonomy.from_paths(y)).fit(TEXTS[:3], y).classes_.tolist() == y


def test_score_counts_any_of_a_row_s_labels():
    fitted = TextClassifier().fit(["saw", "mug"], ["a > x", "b > y"])
    assert fitted.score(["saw", "mug", "mug"], [{"b > y", "a > x"}, {"a > x"}, "b > y"]) == 2 / 3


def test_like_takes_a_new_prompt():
    encoder, (texts, labels) = Topics(), examples()
    old = TextClassifier(encoder=encoder, encoder_prompt="query: ").fit(texts, labels)
    encoder.seen.clear()
    TextClassifier.like(hitopk.compile(old), encoder_prompt="passage: ").fit(texts, labels)
    assert {text.split()[0] for text in encoder.seen} == {"passage:"}


@pytest.mark.parametrize(
    ("loss", "far"), [({"costs": [9, 3]}, 9), ({"weights": {"a": 4, "a > x": 1, "a > y": 2}}, 5.5)]
)
def test_a_class_that_the_new_model_lacks_is_scored_under_the_new_loss(loss, far):
    texts = ["saw", "mug", "yak"]
    old = TextClassifier().fit(texts, ["A > X", "a > y", "b > z"])
    new = TextClassifier(**loss).fit(texts[:2], ["a > x", "a > y"])
    found = compare_models(old, new, texts, ["a > x", "a > y", "b > z"], 1)
    assert (found.old.loss, found.new.loss) == (0, pytest.approx(far / 3))


@pytest.mark.parametrize("text", ["usual", "the usual", "as before", "same again"])
def test_a_common_text_gets_the_class_that_most_gave_it(text):
    texts, y = noisy_texts(800)
    fitted = TextClassifier().fit(
        [*texts, *[text] * 300], [*y, *["a > au"] * 285, *["b > bu"] * 15]
    )
    assert fitted.predict_proba([text])[0, fitted.classes_.tolist().index("a > au")] > 0.8


@pytest.mark.parametrize("text", ["usual", "the usual", "as before", "same again"])
def test_a_common_text_is_learned_and_is_not_automatic_if_people_disagree(text):
    words = np.random.default_rng(0).choice(list("abcdefgh"), (1200, 6))
    texts = [f"{['left', 'right'][at % 2]} {''.join(x)}" for at, x in enumerate(words)]
    y = ["a > au", "b > bu"] * 600 + ["c > cw"] * 600 + ["d > dz"] * 200
    fitted = TextClassifier(precision=0.95).fit([*texts, *[text] * 800], y)
    assert fitted.decide([text, "left"]).status.tolist() == ["review", "auto"]
    assert fitted.predict([text]) == ["c > cw"]
    assert sum(rate.rows for rate in fitted.proof_) == pytest.approx(400, abs=10)


def test_a_class_whose_rows_are_all_held_out_is_still_a_class():
    y = [f"{CLASSES.index(x) % 2} > {CLASSES.index(x) + 10}" for x in Y[:2000]]
    y[:30] = [f"1 > {100 + at}" for at in range(30)]
    fitted = TextClassifier(precision=0.5).fit(TEXTS[:2000], y)
    assert fitted.proof_
    assert fitted.classes_.tolist() == sorted(set(y))


def test_a_broad_code_stays_right_where_the_new_taxonomy_drops_its_level():
    old = TextClassifier(precision=0.8, min_depth=1).fit(TEXTS, Y)
    links = [(None, "top"), *(("top", x) for x in CLASSES)]
    new = TextClassifier(hitopk.Taxonomy.from_edges(links)).fit(TEXTS[:200], Y[:200])
    decisions = old.decide(NEW)
    expected = np.mean(is_right(decisions, decisions.status == "auto"))
    assert compare_models(old, new, NEW, NEW_Y).old.precision == pytest.approx(expected)


def test_comparing_on_training_rows_is_warned_of(model):
    with pytest.warns(UserWarning, match="flatter the (old|new) model: it was trained on about"):
        compare_models(model, model, TEXTS[:300], Y[:300])


def test_decisions_pickle_and_the_first_format_opens(model):
    for rows in ("staff nurse", list(NEW[:50])):
        decisions = hitopk.compile(model).decide(rows)
        assert pickle.loads(pickle.dumps(decisions)).to_dict() == decisions.to_dict()
    stored = Path(__file__).parents[1] / "pickles" / "decisions-format-1.pickle"
    assert pickle.loads(stored.read_bytes()).labels.tolist() == ["Health > Nurse", None]


def test_order_numbers_in_the_first_column_hide_no_copies():
    shuffled = np.random.default_rng(0).permutation(Y[:700]).tolist()
    rows = [{"ref": f"Order {at}", "title": text} for at, text in enumerate(TEXTS[:700] * 4)]
    classifier = TextClassifier(inputs={"ref": "text", "title": "text"}, precision=0.8)
    with pytest.warns(UserWarning, match="no row will be automatic"):
        classifier.fit(rows, shuffled * 4)


def test_copies_of_a_new_text_are_one_trial():
    words = ["".join(x) for x in np.random.default_rng(0).choice(list("abcdefgh"), (250, 6))]
    rows = [(f"{'left' if at % 2 else 'right'} {x}", "ab"[at % 2]) for at, x in enumerate(words)]
    with pytest.warns(UserWarning, match="takes 104 held-out rows.*not counting copies"):
        TextClassifier(precision=0.95).fit(*zip(*rows[:75], *rows[75:] * 5, strict=True))


def test_only_rows_that_prove_nothing_may_weigh_more():
    weights = np.repeat([5, 1], [100, 1900])
    with pytest.raises(ValueError, match="cannot differ in sample_weight"):
        TextClassifier(precision=0.5).fit(TEXTS[:2000], Y[:2000], weights)
    fitted = TextClassifier(precision=0.5).fit(
        TEXTS[:2000], Y[:2000], weights, train_only=weights > 1
    )
    assert fitted.proof_
