"""The figures that the report leads with, against counts made by hand or row by row."""

import json
import weakref
from collections import Counter

import numpy as np
import pytest
from matplotlib.figure import Figure

from hitopk import Decoder, Taxonomy, report
from hitopk.metrics import compare_methods
from hitopk.report import Evaluation
from hitopk.report._diagnosis import diagnose
from hitopk.report._figures import figures

CLASSES = ["A", "A > x", "A > y > Other", "A > y > 2", "B > z > Other", "C", "D > p", "D > q"]
DECODER = Decoder(Taxonomy.from_paths(CLASSES), classes=CLASSES)
RNG = np.random.default_rng(0)
PROBA = RNG.dirichlet(np.full(len(CLASSES), 0.3), 300)
Y = [CLASSES[RNG.choice(len(CLASSES), p=row)] for row in PROBA]
Y[:6] = ["D", "D > new", "D > new", "D > new", "E", "C > below"]
BLIND = RNG.random(300) < 0.1


@pytest.fixture(scope="module")
def evaluation():
    batches = iter(np.array_split(PROBA, 7))
    return Evaluation(Y, batches, 3, decoder=DECODER, no_features=BLIND)


def under(label, node):
    return f"{label} > ".startswith(f"{node} > ")


def deepest(row, confidence):
    mass = {
        node: sum(p for label, p in zip(CLASSES, row, strict=True) if under(label, node))
        for node in DECODER.nodes
    }
    sure = [node for node in mass if mass[node] >= confidence]
    return max(sure, key=lambda node: (node.count(">"), mass[node]), default=None)


@pytest.mark.parametrize("method", ["kh", "h_only", "k_only"])
def test_hits_count_the_true_class_itself(evaluation, method):
    hits = DECODER.topk(PROBA, 3, method=method).labels == np.array(Y)[:, None]
    found = figures(evaluation)["methods"][method]
    assert found["top_1_hits"] == pytest.approx(hits[:, 0].mean())
    assert found["top_k_hits"] == pytest.approx(hits.any(axis=1).mean())


def test_new_paths_and_branches_are_out_of_reach(evaluation):
    found = figures(evaluation)["unreachable"]
    assert (found["rows"], found["share"]) == (6, 0.02)
    assert diagnose(evaluation).unreachable.rows == [
        ("D > new", "3"),
        ("D", "1"),
        ("E", "1"),
        ("C > below", "1"),
    ]


def test_confused_pairs_are_the_commonest_wrong_first_picks(evaluation):
    rows = zip(Y, DECODER.topk(PROBA, 1).labels[:, 0], BLIND, strict=True)
    kept = [(true, pick) for true, pick, blind in rows if true in CLASSES and not blind]
    wrong = Counter(pair for pair in kept if pair[0] != pair[1])

    found = figures(evaluation)["confused"]

    assert [pair["rows"] for pair in found] == [count for _, count in wrong.most_common(10)]
    for pair in found:
        assert pair["rows"] == wrong[pair["true"]["label"], pair["picked"]["label"]]
        assert pair["of"] == sum(true == pair["true"]["label"] for true, _ in kept)


def test_a_name_that_classes_share_is_shown_with_its_parent():
    evaluation = Evaluation(["A > y > Other"], np.eye(8)[[6]], 1, decoder=DECODER)
    assert diagnose(evaluation).confused.rows == [("y > Other", "p", "1 of 1")]


def test_precision_and_coverage_equal_brute_force(evaluation):
    points, drawn = figures(evaluation)["precision_coverage"], []
    for point in points:
        nodes = [deepest(row, point["confidence"]) for row in PROBA]
        answers = [(y, v) for y, v, blind in zip(Y, nodes, BLIND, strict=True) if v and not blind]
        assert point["coverage"] == len(answers) / len(Y)
        if answers:
            drawn.append([len(answers) / len(Y), np.mean([under(*pair) for pair in answers])])
            assert point["precision"] == pytest.approx(drawn[-1][1])
            depth = np.mean([node.count(">") + 1 for _, node in answers])
            assert point["mean_depth"] == pytest.approx(depth)

    ax = report.plot_precision_coverage(evaluation, ax=Figure().subplots())
    assert len(drawn) > 10
    assert ax.lines[0].get_xydata() == pytest.approx(np.array(drawn))


def test_the_curves_in_the_figures_are_the_metrics_values(evaluation):
    found = figures(evaluation)
    at_2 = compare_methods(Y, PROBA, 2, classes=CLASSES)
    swept = compare_methods(Y, PROBA, 3, classes=CLASSES, costs=[1, 0.6, 0.36])
    assert (found["loss_by_k"][1]["k"], found["cost_sweep"][2]["ratio"]) == (2, 0.6)
    for method in ("kh", "h_only", "k_only"):
        assert found["loss_by_k"][1][method]["mean"] == pytest.approx(at_2[method].loss)
        assert found["cost_sweep"][2][method]["mean"] == pytest.approx(swept[method].loss)


def test_where_nothing_is_picked_or_answered_the_figures_are_null(tmp_path):
    with pytest.warns(UserWarning, match="all zeros"):
        evaluation = Evaluation(["C"], np.zeros((1, 8)), 2, decoder=DECODER, min_reward=0.1)
    found = json.loads(json.dumps(figures(evaluation), allow_nan=False))
    assert (found["expected_loss"], found["confused"]) == (None, [])
    assert {point["precision"] for point in found["precision_coverage"]} == {None}
    report.write_report(evaluation, tmp_path / "report.html")
    assert "There are none." in (tmp_path / "report.html").read_text("utf-8")


def test_batches_are_not_kept():
    seen = []

    def batches():
        for rows in np.array_split(PROBA, 6):
            assert sum(batch() is not None for batch in seen) <= 1
            seen.append(weakref.ref(batch := rows.copy()))
            yield batch

    evaluation = Evaluation(Y, batches(), 3, decoder=DECODER)
    assert [batch() for batch in seen] == [None] * 6, evaluation
