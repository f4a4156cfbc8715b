import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure

from benches.data import draw_rows, tree
from hitopk import Decoder, Taxonomy, report
from hitopk.metrics import compare_methods, topk_hierarchical_loss
from hitopk.report import Evaluation
from hitopk.report._evaluation import bootstrap
from hitopk.report._summary import summarize

METHODS = ("kh", "h_only", "k_only")
TAXONOMY = tree("4x3x2")
CLASSES = TAXONOMY.classes
DECODER = Decoder(TAXONOMY, classes=CLASSES)
PROBA = draw_rows(TAXONOMY, CLASSES, 400, "flat")
DRAWN = np.argmax(np.log(PROBA) + np.random.default_rng(0).gumbel(size=PROBA.shape), axis=1)
Y = np.array(CLASSES)[DRAWN]
FRUIT = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]


@pytest.fixture(scope="module")
def evaluation():
    return Evaluation(Y, iter(np.array_split(PROBA, 3)), 3, decoder=DECODER)


@pytest.fixture
def ax():
    return Figure().subplots()


def fruit_decoder(classes=FRUIT):
    return Decoder(Taxonomy.from_paths(classes), classes=classes, costs=[10, 2])


def test_loss_by_k_draws_the_metrics_values(evaluation, ax):
    assert report.plot_loss_by_k(evaluation, ax=ax) is ax
    for method, line in zip(METHODS, ax.lines, strict=False):
        expected = [compare_methods(Y, PROBA, k, classes=CLASSES)[method].loss for k in (1, 3, 10)]
        assert line.get_ydata()[[0, 2, 9]] == pytest.approx(expected)


def test_the_sweep_decodes_again_under_each_cost(evaluation, ax):
    report.plot_cost_sweep(evaluation, ax=ax)
    for method, line in zip(METHODS, ax.lines, strict=True):
        for ratio, loss in line.get_xydata():
            scores = compare_methods(Y, PROBA, 3, classes=CLASSES, costs=[1, ratio, ratio**2])
            assert loss == pytest.approx(scores[method].loss)


def test_the_sweeps_figures_stand_clear_of_the_curves(evaluation, ax):
    report.plot_cost_sweep(evaluation, ax=ax)
    assert min(text.get_window_extent().y0 for text in ax.texts) >= ax.bbox.y1 - 1


def test_matches_by_depth_draws_the_match_rates(evaluation, ax):
    report.plot_matches_by_depth(evaluation, ax=ax)
    scores = compare_methods(Y, PROBA, 3, classes=CLASSES)
    for method, bars in zip(METHODS, ax.containers, strict=True):
        assert bars.datavalues == pytest.approx(scores[method].match_rates)


def test_expected_and_actual_loss_average_to_the_totals(evaluation, ax):
    report.plot_expected_loss(evaluation, ax=ax)
    score = compare_methods(Y, PROBA, 3, classes=CLASSES)["kh"]
    assert ax.lines[-1].get_xydata().mean(axis=0) == pytest.approx(
        [score.expected_loss, score.loss]
    )


def test_rows_with_one_expected_loss_are_one_point_however_they_are_sorted(ax):
    y = np.repeat(FRUIT, [400, 300, 100])
    evaluation = Evaluation(y, [[0.5, 0.375, 0.125]] * 800, 2, decoder=fruit_decoder())
    report.plot_expected_loss(evaluation, ax=ax)
    assert ax.lines[-1].get_xydata().tolist() == [[0.75, 0.75]]


def test_branches_share_out_the_loss_largest_first(evaluation, ax):
    report.plot_costliest_branches(evaluation, ax=ax)
    losses = topk_hierarchical_loss(Y, DECODER.topk(PROBA, 3), taxonomy=TAXONOMY, per_row=True)
    shares = [losses[branch == DRAWN // 6].sum() / len(Y) for branch in range(4)]
    assert ax.containers[0].datavalues == pytest.approx(sorted(shares, reverse=True))


def test_a_bootstrap_interval_is_two_standard_errors_wide():
    values = np.random.default_rng(1).normal(size=2000)
    _, low, high = bootstrap(values.repeat(3), np.arange(2000).repeat(3))
    assert (high - low) / 2 == pytest.approx(1.96 / 2000**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ((400, 300, 100), "40.0% lower"),
        ((400, 380, 20), "280.0% higher"),
        ((4, 3, 1), "no clear difference"),
        ((9, 0, 0), "the same loss"),
    ],
)
def test_the_verdict_follows_the_paired_interval(counts, verdict):
    y = np.repeat(FRUIT, counts)
    evaluation = Evaluation(y, [[0.5, 0.375, 0.125]] * len(y), 2, decoder=fruit_decoder())
    assert verdict in summarize(evaluation).verdict
    lost = evaluation.losses["kh"].mean() > evaluation.losses["k_only"].mean()
    assert ("Calibrator" in " ".join(summarize(evaluation).notes)) == lost


@pytest.mark.parametrize("zeros", [1, 3])
def test_rows_of_zeros_are_left_out_of_what_was_expected(zeros, tmp_path):
    proba = [[0, 0, 0]] * zeros + [[0.5, 0.375, 0.125]] * (3 - zeros)
    with pytest.warns(UserWarning, match="all zeros"):
        evaluation = Evaluation(FRUIT, proba, 2, decoder=fruit_decoder())
    report.write_report(evaluation, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"all zeros in {zeros} of the rows" in page
    assert ("expected a loss of 0.7500" in page) == (zeros == 1)


def test_rounding_is_not_reported_as_an_expected_loss():
    proba = np.random.default_rng(0).dirichlet(np.ones(3), 30)
    evaluation = Evaluation(FRUIT * 10, proba, 3, decoder=fruit_decoder())
    assert "a loss of 0.000 for" in summarize(evaluation).notes[0]


def test_under_min_reward_the_baselines_get_as_many_picks():
    proba = [[0.5, 0.375, 0.125], [0.0, 0.0, 0.125]]
    evaluation = Evaluation(FRUIT[1:], proba, 2, decoder=fruit_decoder(), min_reward=2)
    assert [list(evaluation.losses[method]) for method in METHODS] == [[2, 10]] * 3


def test_a_class_that_the_taxonomy_lacks_is_scored_by_its_known_part():
    y = ["Fruit > Fig", "Toy > Ball", "Fruit > Apple > Red"]
    evaluation = Evaluation(y, [[1, 0, 0]] * 3, 1, decoder=fruit_decoder())
    assert list(evaluation.losses["kh"]) == [2, 10, 2]


def test_plot_picks_marks_both_sets_of_picks(ax):
    report.plot_picks([0.5, 0.375, 0.125], 2, decoder=fruit_decoder(), ax=ax)
    rows = {}
    for text in ax.texts:
        rows.setdefault(text.get_position()[1], []).append(text.get_text())
    assert list(rows.values())[:5] == [
        ["Fruit", "88%"],
        ["Apple", "50%", "1", "1"],
        ["Pear", "38%", "2"],
        ["Nut", "12%"],
        ["Pecan", "12%", "2"],
    ]
    assert list(rows.values())[-1] == ["Expected loss", "0.75", "1.25"]


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    odd = "</td><script>alert(1)</script> $\\x$ \x07 活"
    paths = {"a": (odd, "x"), "b": (odd, odd), "c": ('" onload="x', "y")}
    decoder = Decoder(Taxonomy.from_paths(paths), classes=list(paths), costs=[10, 2])
    evaluation = Evaluation(list(paths), [[0.5, 0.4, 0.1]] * 3, 2, decoder=decoder, texts=[odd] * 3)
    report.write_report(evaluation, tmp_path / "report.html", title=odd)

    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed((tmp_path / "report.html").read_text("utf-8"))

    assert odd in words
    assert not {tag for tag, _ in tags} & {"script", "link", "a", "iframe"}
    assert not any("onload" in attributes for _, attributes in tags)
    sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
    prefix = "data:image/svg+xml;base64,"
    pictures = [ElementTree.fromstring(base64.b64decode(x.removeprefix(prefix))) for x in sources]
    assert len(pictures) == 6
    assert "<script>alert(1)</script> $\\x$" in "".join(pictures[-1].itertext())


def test_what_cannot_be_evaluated_is_refused(ax):
    dag = Taxonomy.from_edges([("r", "a"), ("r", "b"), ("a", "c"), ("b", "c")], dag=True)
    decoder = Decoder(dag, classes=["c"])
    for plot in (report.plot_costliest_branches, report.plot_precision_coverage):
        with pytest.raises(ValueError, match=f"{plot.__name__} needs a tree"):
            plot(Evaluation(["c"], [[1.0]], 1, decoder=decoder), ax=ax)
    with pytest.raises(ValueError, match="needs a tree"):
        report.plot_picks([1.0], 1, decoder=decoder, ax=ax)
    with pytest.raises(ValueError, match="y_true has 400 rows, and proba has 5"):
        Evaluation(Y, PROBA[:5], 1, decoder=DECODER)
    with pytest.raises(ValueError, match="y_true has 5 rows, and proba has 400"):
        Evaluation(Y[:5], iter(np.array_split(PROBA, 100)), 1, decoder=DECODER)
    with pytest.raises(ValueError, match=r"400 rows, and no_features has shape \(1,\)"):
        Evaluation(Y, PROBA, 1, decoder=DECODER, no_features=[True])
    with pytest.raises(TypeError, match="no_features must hold True or False"):
        Evaluation(Y, PROBA, 1, decoder=DECODER, no_features=range(400))


def test_a_models_picks_stand_for_k_h():
    decoder, proba = fruit_decoder(), np.array([[0.5, 0.375, 0.125]] * 3)
    # As a Calibrator at a temperature of 0 does, this model picks in the plain order.
    picks = [decoder.topk(batch, 3, method="k_only") for batch in (proba[:1], proba[1:])]

    evaluation = Evaluation(FRUIT, proba, 2, decoder=decoder, picks=picks)

    assert evaluation.losses["kh"].tolist() == [0, 0, 10]
    assert "expected a loss of 1.250" in summarize(evaluation).notes[0]


@pytest.mark.parametrize(
    ("picks", "error", "message"),
    [
        (fruit_decoder().topk(np.eye(3), 1), ValueError, "needs 2 for each row"),
        (fruit_decoder().topk(np.eye(3)[:2], 2), ValueError, "3 rows, and picks has 2"),
        (fruit_decoder(FRUIT[::-1]).topk(np.eye(3), 2), ValueError, "the decoder's classes"),
        ([FRUIT] * 3, TypeError, "picks must be a TopK"),
    ],
)
def test_picks_that_do_not_fit_are_refused(picks, error, message):
    with pytest.raises(error, match=message):
        Evaluation(FRUIT, np.eye(3), 2, decoder=fruit_decoder(), picks=picks)
