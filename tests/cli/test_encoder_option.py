import csv
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import hitopk
from tests.toy_encoder import WORDS, examples

FIT = "fit train.csv --text title --label label -o model --encoder toy/topics"


@pytest.fixture(autouse=True)
def table(library):
    texts, labels = examples(100)
    rows = zip(texts, ["new", "", "old", "new"] * 25, range(100), labels, strict=True)
    with open("train.csv", "w", newline="") as file:
        csv.writer(file).writerows([("title", "note", "size", "label"), *rows])


def test_fit_embeds_each_text_once_and_says_its_weight(run, library):
    result = run(FIT)
    assert "The embedding of toy/topics weighs" in result.out
    assert "held-out rows" in result.out
    assert set(Counter(library.hub["toy/topics"].seen).values()) == {1}
    assert run("predict model -k 1", "nashi\n").rows[0]["pick_1"] == "Fruit > Pear"
    assert run("evaluate model train.csv").status == 0


def test_predict_embeds_a_row_once_for_all_that_it_adds(run, library):
    run(FIT)
    result = run("predict model --explain --confidence 0.5 --flag --format jsonl", "护士\n")
    assert library.hub["toy/topics"].seen.count("护士") == 1
    assert "(embedding)" in result.out


def test_names_alone(run):
    Path("taxonomy.txt").write_text("\n".join(WORDS))
    assert run("fit --taxonomy taxonomy.txt -o model --encoder toy/topics").status == 0
    assert run("predict model -k 1", "gp\n").rows[0]["pick_1"] == "Health > Doctor"


def test_several_texts_are_embedded_as_one_beside_other_columns(run, library):
    assert run(f"{FIT} --text note --number size").status == 0
    title = examples(100)[0][0]
    assert f"{title}\nnew" in library.hub["toy/topics"].seen
    rows = [{"title": "", "note": "nashi", "size": 3}, {"title": "md", "note": "old", "size": None}]
    model = hitopk.load("model")
    assert model.predict_topk(rows, 1).names.ravel().tolist() == ["Pear", "Doctor"]
    assert library.hub["toy/topics"].seen[-2:] == ["md\nold", "nashi"]
    np.testing.assert_array_equal(model.predict_proba(rows[1]), model.predict_proba(rows)[1])


@pytest.mark.parametrize("command", ["predict model train.csv", "evaluate model train.csv"])
def test_a_missing_or_different_encoder_is_named_with_the_option(run, library, command):
    run(FIT)
    shutil.rmtree(library.cache)
    assert "pass --encoder toy/topics" in run(command).err
    assert "Encoder    toy/topics\n" in run("info model").out
    assert "a different one" in run(f"{command} --encoder toy/other").err
    assert run(f"{command} --encoder toy/topics").status == 0


def test_mistakes_leave_no_model(run):
    assert "--encoder needs --text" in run(FIT.replace("--text title", "--number size")).err
    assert "cannot load the encoder 'toy/topicsx'" in run(f"{FIT}x").err
    assert not Path("model").exists()
