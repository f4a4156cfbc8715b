"""The commands, `TextClassifier` and `hitopk.load` are one model."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file

import hitopk
from tests.tables import INPUTS, shop, write_csv

SAMPLE = Path(__file__).parents[1] / "serving/v2/command"


def picks(run, command):
    return [
        [pick["label"] for pick in row["picks"]] for row in run(f"{command} --format jsonl").records
    ]


def assert_one_model(run, inputs, new):
    flags = " ".join(f"--{kind} {name}" for name, kind in inputs.items())
    assert run(f"fit train.csv {flags} --label label --holdout 0 -o command").status == 0
    train = pd.read_csv("train.csv")
    classifier = hitopk.TextClassifier(inputs=inputs).fit(train, train["label"])
    hitopk.compile(classifier).save("python")
    new.to_csv("new.csv", index=False)

    expected = classifier.predict_topk(new, 3).labels.tolist()
    assert hitopk.load("command").predict_topk(new, 3).labels.tolist() == expected
    assert picks(run, "predict command new.csv -k 3") == expected
    assert picks(run, "predict python new.csv -k 3") == expected
    ours, theirs = load_file("python"), load_file("command")
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert_array_equal(ours[name], theirs[name], name)


def test_on_a_table_with_a_category_and_a_number(run):
    write_csv("train.csv", *shop())
    new = pd.DataFrame(shop(40, seed=1)[0])
    assert_one_model(run, INPUTS, new.assign(brand=new["brand"].str.swapcase()))


@pytest.mark.slow
def test_on_real_offers(run, data):
    offers = pd.read_csv(data / "text/shop-offers.csv.gz").sample(4000, random_state=0)
    offers[:3000].to_csv("train.csv", index=False)
    inputs = dict.fromkeys(["title", "description", "shop_category"], "text")
    assert_one_model(run, inputs, offers[3000:])


def test_a_file_of_the_last_releases_command_keeps_its_answers_everywhere(run):
    expected = json.loads(SAMPLE.with_suffix(".json").read_text("utf-8"))
    shutil.copy(SAMPLE.with_suffix(".safetensors"), "model")
    write_csv("new.csv", expected["rows"])
    top = hitopk.load("model").predict_topk(expected["rows"], 3)
    assert top.labels.tolist() == picks(run, "predict model new.csv -k 3") == expected["labels"]
    assert top.expected_loss == pytest.approx(expected["expected_loss"], abs=1e-5)
