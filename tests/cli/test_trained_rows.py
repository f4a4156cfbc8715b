"""`evaluate` gives no proof, and no narrow interval, that the rows do not support."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hitopk
from hitopk.serving._seen import _places, estimate_overlap, make_filter
from tests.tables import shop, write_csv
from tests.texts import noisy_texts

TRAIN, NEW = noisy_texts(600), noisy_texts(600, seed=1)


def write(name, texts, labels):
    write_csv(name, [{"text": text} for text in texts], labels)


@pytest.fixture
def fitted(run):
    write("train.csv", *TRAIN)
    assert run("fit train.csv --text text --label label --holdout 0 -o model").status == 0


def evaluate(run, options=""):
    return json.loads(run(f"evaluate model test.csv --json {options}").out)


@pytest.mark.usefixtures("fitted")
def test_the_training_table_gets_no_proof_unless_the_user_vouches(run):
    write("test.csv", [f" {text.upper()}" for text in TRAIN[0]], TRAIN[1])

    out = run("evaluate model test.csv --precision 0.95 --report report.html").out

    assert out.startswith("These figures flatter the model: it was trained on about 100%")
    assert "proved" not in out
    assert "These figures flatter" in Path("report.html").read_text("utf-8")
    assert evaluate(run, "--precision 0.95")["threshold"]["confidence"] is None
    vouched = run("evaluate model test.csv --precision 0.95 --new-rows").out
    assert "proved" in vouched
    assert "flatter" not in vouched


@pytest.mark.usefixtures("fitted")
@pytest.mark.parametrize("seen", [0, 60, 300])
def test_the_share_of_trained_rows_is_estimated(run, seen):
    write("test.csv", *(old[:seen] + new[seen:] for old, new in zip(TRAIN, NEW, strict=True)))
    found = evaluate(run)["trained_on"]
    assert found == {"share": pytest.approx(seen / 600, abs=0.08), "flatters": seen > 120}


def test_rows_with_no_text_are_known_again(run):
    write_csv("test.csv", *shop())
    run("fit test.csv --category brand --number price --label label --holdout 0 -o model")
    assert evaluate(run)["trained_on"] == {"share": 1, "flatters": True}


def test_an_older_file_says_what_its_proof_assumes(run):
    shutil.copy(Path(__file__).parents[1] / "serving/v2/command.safetensors", "model")
    rows = shop(400)[0]
    write_csv("test.csv", rows, hitopk.load("model").predict_topk(rows, 1).labels[:, 0])
    assert "The proof assumes new rows" in run("evaluate model test.csv --precision 0.8").out


@pytest.mark.parametrize("count", [0, 3, 100, 50_000])
def test_the_filter_cannot_confirm_one_row(count):
    trained, others = np.split(
        np.random.default_rng(0).integers(2**63, size=count + 5000, dtype=np.uint64), [count]
    )
    seen = make_filter(trained)
    claimed = np.unpackbits(seen)[_places(others, 8 * len(seen))].all(axis=0)
    assert 0.2 < claimed.mean() < 0.4
    assert not estimate_overlap(seen, others).flatters


@pytest.mark.usefixtures("fitted")
def test_copies_narrow_no_interval_and_prove_nothing_more(run):
    results = []
    for copies in (1, 10):
        texts = [f"{text} no. {copy}" for copy in range(copies) for text in NEW[0][:200]]
        write("test.csv", texts, NEW[1][:200] * copies)
        found = evaluate(run, "--precision 0.5")
        loss = found["methods"]["kh"]["loss"]
        results.append((loss["high"] - loss["low"], found["threshold"]["rows"]))
    assert results[1] == (pytest.approx(results[0][0], rel=0.2), 200)


@pytest.mark.usefixtures("fitted")
def test_the_report_quotes_rows_only_on_request(run):
    write("test.csv", *NEW)
    for option in ("", "--quote-rows"):
        assert run(f"evaluate model test.csv --report report.html {option}").status == 0
        page = Path("report.html").read_text("utf-8")
        assert any(text in page for text in NEW[0]) == bool(option)
        assert ("<td>Line " in page) != bool(option)


@pytest.mark.usefixtures("fitted")
def test_an_unanswered_row_has_no_sure_probability(run):
    (row,) = run("predict model --confidence 0.99", "something\n").rows
    assert (row["sure"], row["sure_probability"], row["sure_depth"]) == ("", "", "0")
    sure = hitopk.load("model").predict_deepest("something", 0.99)
    assert sure.to_dict()["probability"] == [None]


def test_a_column_of_emoji_is_text(run):
    write("train.csv", ["🍎", "🍏 🍎", "🥜", "🌰🥜"], ["Fruit > Apple"] * 2 + ["Nut > Any"] * 2)
    assert run("fit train.csv --text text --label label --holdout 0 -o model").status == 0
    assert [row["pick_1"] for row in run("predict model", "🥜\n🍏\n").rows] == [
        "Nut > Any",
        "Fruit > Apple",
    ]


@pytest.mark.parametrize("recurring", [False, True])
def test_a_training_text_is_known_beside_another_number_unless_it_recurs(run, recurring):
    texts = ["card", "cash"] * 300 if recurring else TRAIN[0]
    for name, start in (("train.csv", 0), ("test.csv", 0.5)):
        write_csv(name, [{"text": x, "price": at + start} for at, x in enumerate(texts)], TRAIN[1])
    run("fit train.csv --text text --number price --label label --holdout 0 -o model")
    assert evaluate(run)["trained_on"]["flatters"] != recurring
    assert "trained on about 100%" in run("evaluate model train.csv").out
