"""`hitopk evaluate`, checked against what `hitopk predict` gives for the same rows."""

import csv
import json
import re
from functools import partialmethod
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hitopk
from hitopk.metrics import calibrate_confidence

CLASSES = ["Fruit > Apple", "Fruit > [red]Pear:smile:", "Nut > Pecan", "Nut > Walnut"]
WORDS = ["apple", "pear", "pecan", "walnut"]
EVALUATE = "evaluate model test.csv --label label -k 2"


def draw(count, seed):
    """Each of a text's three words is its own class's, more often than not."""
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=count)
    words = np.where(rng.random((count, 3)) < 0.6, y[:, None], rng.integers(4, size=(count, 3)))
    return [" ".join(WORDS[i] for i in row) for row in words], [CLASSES[i] for i in y]


def save(classifier):
    model = hitopk.compile(make_pipeline(TfidfVectorizer(), classifier).fit(*draw(300, 0)))
    model.save("model")
    return model


def write(texts, labels):
    with open("test.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])


def parse(result):
    assert result.status == 0, result.err
    return json.loads(result.out, parse_constant=pytest.fail)


KNOWN = draw(900, 1)
TEXTS, LABELS = [*KNOWN[0], *["zzz"] * 100], [*KNOWN[1], *["Toy > Ball"] * 100]


@pytest.fixture
def model(run):
    write(TEXTS, LABELS)
    return save(hitopk.HierarchicalClassifier(LogisticRegression()))


@pytest.mark.parametrize("options", ["", "--costs 9,1", "--min-reward 0.2"])
def test_json_is_all_that_is_printed_and_counts_predict_s_picks(run, model, options):
    found = parse(run(f"{EVALUATE} --json --report report.html {options}"))

    records = run(f"predict model test.csv -k 2 --format jsonl {options}").records
    picks = [[pick["label"] for pick in record["picks"]] for record in records]
    for key, k in [("top_1_hits", 1), ("top_k_hits", 2)]:
        hits = [label in row[:k] for label, row in zip(LABELS, picks, strict=True)]
        assert found["methods"]["kh"][key] == pytest.approx(np.mean(hits))
        assert f"<b>{np.mean(hits):.1%}</b>" in Path("report.html").read_text("utf-8")
    assert (found["rows"], found["no_features"], found["threshold"]) == (1000, 100, None)
    assert found["unreachable"]["commonest"] == [{"path": ["Toy", "Ball"], "rows": 100}]
    assert found["precision_coverage"][0]["coverage"] == 0.9


def test_the_picks_are_the_models_even_where_its_probabilities_give_others(run, model, monkeypatch):
    predict_topk = type(model).predict_topk
    monkeypatch.setattr(type(model), "predict_topk", partialmethod(predict_topk, method="k_only"))

    methods = parse(run(f"{EVALUATE} --json"))["methods"]

    assert methods["kh"] == methods["k_only"]
    monkeypatch.setattr(type(model), "predict_topk", predict_topk)
    assert parse(run(f"{EVALUATE} --json"))["methods"]["kh"] != methods["k_only"]


def test_the_diagnosis_leads_and_names_are_not_markup(run, model):
    out = run(EVALUATE).out
    order = ["Top-1 hits", "Top-2 hits", "Out of reach   10.0%", "Blind guesses  10.0%"]
    order += ["Most confused", "[red]Pear:smile:", "Toy > Ball", "Precision against", "H-only"]
    assert sorted(order, key=out.index) == order


def test_the_threshold_does_in_predict_what_evaluate_says(run, model):
    confidence = re.search(r"--confidence (\S+)", run(f"{EVALUATE} --precision 0.9").out)[1]
    found = parse(run(f"{EVALUATE} --precision 0.9 --json"))["threshold"]

    expected = calibrate_confidence(KNOWN[1], model.predict_proba(KNOWN[0]), decoder=model.decoder)
    assert float(confidence) == found["confidence"] == expected
    rows = run(f"predict model test.csv --confidence {confidence}").rows
    right = [row["label"].startswith(row["sure"]) for row in rows if row["sure"]]
    assert (found["rows"], found["answered"]) == (900, len(right))
    assert found["precision"] == pytest.approx(np.mean(right))
    assert found["precision"] > 0.9


def test_a_table_too_large_to_hold_is_sampled(run, model, monkeypatch):
    monkeypatch.setattr("hitopk.cli._evaluate.MOST_CELLS", 4 * 600)
    monkeypatch.setattr("hitopk.cli._evaluate.batch_size", lambda _: 64)
    found = parse(run(f"{EVALUATE} --precision 0.85 --json"))["threshold"]
    assert found["rows"] == 600
    assert found["answered"] == (model.predict_deepest(TEXTS, found["confidence"]).depths > 0).sum()
    assert found["precision"] > 0.85


@pytest.mark.parametrize(
    ("texts", "reason"), [(KNOWN[0][:9], "9 rows prove at most"), (["zzz"] * 9, "knows nothing")]
)
def test_it_says_why_no_threshold_can_be_proved(run, model, texts, reason):
    write(texts, LABELS[:9])
    assert re.search(f"no threshold .*{reason}", run(f"{EVALUATE} --precision 0.9").out)
    found = parse(run(f"{EVALUATE} --precision 0.9 --json"))["threshold"]
    assert found["confidence"] is None
    assert reason in found["reason"]


@pytest.mark.parametrize("precision", ["0", "1", "90", "nan"])
def test_a_precision_out_of_range_is_refused_before_any_work(run, precision):
    result = run(f"{EVALUATE} --json --precision {precision}")
    assert (result.status, result.out) == (1, "")
    assert f"--precision is {precision}, and it must be above 0 and below 1" in result.err


def test_a_dag_is_scored_without_what_needs_a_tree(run):
    edges = [(None, "Fruit"), (None, "Nut"), ("Fruit", CLASSES[2])]
    edges += [(label.split(" > ")[0], label) for label in CLASSES]
    dag = hitopk.Taxonomy.from_edges(edges, dag=True)
    model = save(hitopk.FlatClassifier(LogisticRegression(), taxonomy=dag))
    write(*KNOWN)

    found = parse(run(f"{EVALUATE} --json --precision 0.9 --report report.html"))

    top = model.predict_topk(KNOWN[0], 2)
    loss = hitopk.metrics.topk_hierarchical_loss(KNOWN[1], top)
    assert found["methods"]["kh"]["loss"]["mean"] == pytest.approx(loss)
    assert found["methods"]["kh"]["top_1_hits"] == np.mean(top.labels[:, 0] == KNOWN[1])
    assert found["skipped"] == ["precision_coverage", "costliest_branches"]
    assert [found[key] for key in found["skipped"]] == [None, None]
    assert "needs a tree" in found["threshold"]["reason"]
    assert Path("report.html").read_text("utf-8").count("Skipped: it needs a tree") == 2
    assert "Precision against coverage. Skipped: it needs a tree" in run(EVALUATE).out


def test_help_says_what_k_h_is(run):
    assert "Algorithm K-H picks the K classes" in run("evaluate --help").out
