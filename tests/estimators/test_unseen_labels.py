"""One rule for a true label that the taxonomy lacks, whoever does the scoring."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegressionCV

from hitopk import Decoder, Taxonomy, report
from hitopk.metrics import compare_methods, topk_hierarchical_loss, topk_scorer

CLASSES = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
ROW = [0.5, 0.375, 0.125]  # The first pick is Apple under every loss here.
TAXONOMY = Taxonomy.from_paths(CLASSES)
WEIGHTS = {"Fruit": 8, "Nut": 16, "Fruit > Apple": 2.5, "Fruit > Pear": 3, "Nut > Pecan": 1}
TRUTHS = [
    "Fruit > Fig",
    "Fruit > Apple > Red",
    "Fruit > Pear > Bosc",
    "Nut > Cashew > Raw",
    "Toy > Ball",
    "Fruit > Apple",
    "Fruit > Pear",
]


class Fixed:
    def __init__(self, classes=CLASSES, row=ROW):
        self.classes_, self.row = classes, row

    def predict_proba(self, X):
        return [self.row] * len(X)


def losses(y, classes=CLASSES, row=ROW, **loss):
    """Each row's loss, on which every way to evaluate must agree."""
    taxonomy, proba = Taxonomy.from_paths(classes), [row] * len(y)
    decoder = Decoder(taxonomy, classes=classes, **loss)
    together = report.Evaluation(y, proba, 1, decoder=decoder).losses["kh"].tolist()
    for given in (None, taxonomy):
        score = compare_methods(y, proba, 1, classes=classes, taxonomy=given, **loss)["kh"]
        assert score.loss == pytest.approx(np.mean(together))
        assert score.expected_loss == pytest.approx(decoder.topk(row, 1).expected_loss)
        scorer = topk_scorer(1, taxonomy=given, **loss)
        assert [-scorer(Fixed(classes, row), [0], [label]) for label in y] == together
    return together


def test_a_deeper_test_label_leaves_the_default_costs_alone():
    y = ["Fruit > Fig", "Fruit > Apple > Red", "Fruit > Pear"]
    assert losses(y) == [0.5, 0.5, 0.5]
    # With no taxonomy this knows no model, so its costs are for a depth of 3.
    assert topk_hierarchical_loss(y, [CLASSES[0]] * 3) == pytest.approx(5 / 9)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ({}, [0.5, 0.5, 0.5, 1, 1, 0, 0.5]),
        ({"costs": [10, 2]}, [2, 2, 2, 10, 10, 0, 2]),
        ({"costs": [10, 2, 1]}, [2, 1, 2, 10, 10, 0, 2]),
        ({"weights": "height"}, [1, 1, 1, 2, 2, 0, 1]),
        ({"weights": WEIGHTS}, [3, 2.5, 3, 16 + 1, 16 + 1, 0, 3]),
    ],
)
def test_unseen_labels_match_a_hand_calculation(loss, expected):
    assert losses(TRUTHS, **loss) == expected


def test_below_a_shallow_leaf_the_next_cost_applies():
    y, classes = ["Nut > Pecan", "Nut > Pecan > Raw", "Fruit > Fig"], ["Nut", "Fruit > Apple"]
    assert losses(y, classes, [0.75, 0.25], costs=[10, 2]) == [2, 2, 10]


def test_weights_that_name_an_unseen_path_are_paid_by_that_row_alone():
    new = {"Fruit>Fig": 5, ("Fruit", "Apple", "Red"): 7, "Fruit > Pear > Bosc": 0.5, "Toy": 32}
    scorer = topk_scorer(1, weights=WEIGHTS | new | {"Toy > Ball": 4})
    expected = [5, 7, 3 + 0.5, 16 + 1, 32 + 4, 0, 3]
    assert [-scorer(Fixed(), [0], [label]) for label in TRUTHS] == expected
    assert -scorer(Fixed(), TRUTHS, TRUTHS) == pytest.approx(np.mean(expected))


def test_a_label_below_the_pick_is_no_exact_hit():
    score = compare_methods(TRUTHS, [ROW] * 7, 1, classes=CLASSES)["kh"]
    assert score.match_rates == pytest.approx([2 / 7, 3 / 7, 1 / 7, 1 / 7])


def test_flat_classes_take_deep_costs_where_a_test_label_shows_the_sep():
    scorer = topk_scorer(1, costs=[10, 2])
    assert scorer(Fixed(["Fruit", "Nut"], [1, 0]), [0], ["Fruit > Fig"]) == -2
    with pytest.raises(ValueError, match="no label holds sep='>'"):
        scorer(Fixed(["Fruit", "Nut"], [1, 0]), [0], ["Fruit/Fig"])


@pytest.mark.filterwarnings("ignore:there is no taxonomy")
def test_an_unseen_integer_is_a_miss_and_a_string_among_integers_an_error():
    assert losses([1, 2, 9], [1, 2], [0.75, 0.25]) == [0, 1, 1]
    with pytest.raises(ValueError, match="Both must be strings, or both integers"):
        compare_methods(["Fig"], [[1, 0]], 1, classes=[1, 2])


@pytest.mark.parametrize(
    "taxonomy",
    [
        Taxonomy.from_paths({"a": "Fruit > Apple", "b": "Fruit > Pear"}),
        Taxonomy.from_edges([(None, "x"), (None, "y"), *zip("xyx", "aab", strict=True)], dag=True),
    ],
)
def test_where_labels_are_not_paths_an_unseen_one_is_refused(taxonomy):
    with pytest.raises(ValueError, match=r"y_true\[1\] is 'c', which is not in the taxonomy"):
        compare_methods(["a", "c"], [[1, 0]] * 2, 1, classes=["a", "b"], taxonomy=taxonomy)


def test_a_dag_is_scored_by_every_ancestor_that_is_missed():
    dag = Taxonomy.from_edges([(None, "x"), (None, "y"), *zip("xyx", "aab", strict=True)], dag=True)
    loss = {"taxonomy": dag, "weights": {"x": 8, "y": 4, "a": 2, "b": 1}}
    assert compare_methods(["a"], [[0, 1]], 1, classes=["a", "b"], **loss)["kh"].loss == 4 + 2


def test_the_report_shows_unseen_labels_by_their_own_names(tmp_path):
    decoder = Decoder(TAXONOMY, classes=CLASSES, costs=[10, 2])
    y = ["Toy > Ball", "Toy > Kite", "Fruit > Fig", "Nut > Cashew"]
    evaluation = report.Evaluation(y, [ROW] * 4, 2, decoder=decoder)
    ax = report.plot_costliest_branches(evaluation, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_yticklabels()] == ["Toy (2)", "Fruit (1)", "Nut (1)"]
    assert ax.containers[0].datavalues.tolist() == [20 / 4, 2 / 4, 2 / 4]
    report.write_report(evaluation, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Cashew" in page
    assert "never saw the class of 4 of the rows" in page


@pytest.mark.filterwarnings("ignore")
def test_a_classifier_with_its_own_cross_validation_is_not_taken_for_a_search():
    X, y = np.eye(3).repeat(4, axis=0), np.repeat(CLASSES, 4)
    assert topk_scorer(1)(LogisticRegressionCV(Cs=[10], cv=2).fit(X, y), X, y) == 0
