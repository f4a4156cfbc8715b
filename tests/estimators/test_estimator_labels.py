import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import DataConversionWarning

from hitopk import FlatClassifier, HierarchicalClassifier, Taxonomy, join_levels

SHAPES = {
    "a depth-1 leaf beside depth-2 leaves": ["A", "B > x", "B > y", "B > y", "A"],
    "a class at an inner node": ["A", "A > B", "A > C", "A > C", "D"],
    "one name under two parents": ["A > Other", "B > Other", "B > x", "A > y", "A > y"],
    "a class with one row": ["A > x"] * 4 + ["A > y"] * 4 + ["B > z"],
    "a single top node": ["A > x", "A > y", "A > y > deep", "A > x"],
    "a chain of only children": ["A > b > c > d", "A > b > c > e", "F > g > h"],
    "a single class": ["A > x"] * 3,
}
both = pytest.mark.parametrize("wrapper", [HierarchicalClassifier, FlatClassifier])
shapes = pytest.mark.parametrize("y", SHAPES.values(), ids=SHAPES)


def blank(y):
    return np.zeros((len(y), 1))


@shapes
def test_with_no_features_the_path_product_is_each_class_share(y):
    model = HierarchicalClassifier(DummyClassifier()).fit(blank(y), y)

    assert model.classes_.tolist() == sorted(set(y))
    assert_allclose(model.predict_proba([[0]])[0], [y.count(c) / len(y) for c in model.classes_])


@shapes
@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.filterwarnings("error")
def test_the_default_learns_each_shape(y, calibrate):
    X = pd.get_dummies(y).to_numpy(float)

    model = HierarchicalClassifier(calibrate=calibrate).fit(X, y)

    assert model.predict(X).tolist() == y
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_sample_weight_on_five_ragged_rows():
    y = ["A", "A > B", "A > C", "D > e > f", "G"]

    model = HierarchicalClassifier(DummyClassifier()).fit(blank(y), y, [1, 2, 3, 4, 0])

    assert model.classes_.tolist() == y[:4]
    assert_allclose(model.predict_proba([[0]])[0], [0.1, 0.2, 0.3, 0.4])


@both
def test_a_node_with_no_rows_is_never_picked(wrapper):
    taxonomy = Taxonomy.from_paths({1: "A > x", 2: "A > y", 3: "B > z", 4: "C > w"})

    model = wrapper(DummyClassifier(), taxonomy=taxonomy).fit(blank([0] * 4), [4, 1, 4, 4])

    assert model.taxonomy_ is taxonomy
    assert model.predict_topk([[0]], 4).labels.tolist() == [[4, 1]]


@both
@pytest.mark.parametrize("labels", [["b", "a", "b"], [10, 9, 10], [True, False, True]])
@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pd.Categorical, pd.array])
def test_labels_come_back_as_they_were_given(wrapper, labels, hold):
    model = wrapper(DummyClassifier()).fit(blank(labels), hold(labels))

    assert model.classes_.tolist() == [labels[1], labels[0]]
    assert repr(model.predict([[0]]).tolist()) == repr(labels[:1])
    assert repr(model.predict_topk([[0]], 2).labels.tolist()) == repr([labels[:2]])


@both
@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([["A", "x"], ["A", "y"]], {}, r"hitopk.join_levels\(y\)"),
        ([("A",), ("A", "y")], {}, "join_levels"),
        (["A", None], {}, r"y\[1\] is None"),
        (["A", np.nan], {}, r"y\[1\] is nan"),
        ([1, np.nan], {}, r"y\[1\] is nan"),
        (pd.array(["A", None]), {}, r"y\[1\] is <NA>"),
        (["A", " "], {}, r"y\[1\] is ' '"),
        (["A", 2], {}, "all strings or all integers"),
        (["A > x", "A >  > y"], {}, r"y\[1\]"),
        (["A/x", "A/y"], {"costs": [2, 1]}, "sep='>'"),
        (["A", "Z"], {"taxonomy": Taxonomy.from_paths(["A", "B"])}, r"y\[1\] is 'Z'"),
    ],
)
def test_bad_labels_are_named(wrapper, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        wrapper(DummyClassifier(), **options).fit(blank(y), y)


def test_one_column_is_flattened_with_a_warning():
    with pytest.warns(DataConversionWarning):
        model = HierarchicalClassifier().fit([[0], [1]], pd.DataFrame({"y": ["A", "B"]}))
    assert model.classes_.tolist() == ["A", "B"]


def test_costs_may_outrun_the_depth_of_a_fold():
    model = HierarchicalClassifier(DummyClassifier(), costs=[8, 4, 2], sep="/")
    model.fit(blank("abcd"), ["A/x", "A/x", "A/y", "B/z"])

    assert model.predict_topk([[0]], 1).expected_loss == pytest.approx([4 / 4 + 8 / 4])


@pytest.mark.parametrize("gap", [None, np.nan, "", " ", pd.NA])
@pytest.mark.parametrize("hold", [list, pd.DataFrame])
def test_a_blank_ends_a_path(gap, hold):
    table = hold([["A", "b", "c"], ["A", "b", gap], ["D", gap, gap]])

    assert join_levels(table).tolist() == ["A > b > c", "A > b", "D"]


def test_integer_codes_survive_a_column_with_blanks():
    table = pd.DataFrame({"top": [2**60 + 1, 2], "below": [11, None]})

    assert join_levels(table, sep="/").tolist() == [f"{2**60 + 1}/11", "2"]


def test_rows_may_be_short():
    assert join_levels([["A", "b"], ["C"]]).tolist() == ["A > b", "C"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["A", None, "c"], "row 1 is blank in column 1, above 'c'"),
        (["A", "age > 5", None], "row 1 has 'age > 5' in column 1"),
        ([None, "", None], "row 1 is blank at every level"),
    ],
)
def test_a_bad_path_names_its_row(row, message):
    with pytest.raises(ValueError, match=message):
        join_levels([["A", "b", "c"], row])
