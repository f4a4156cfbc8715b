import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from hitopk import Decoder, Taxonomy


def test_a_node_is_its_whole_path():
    taxonomy = Taxonomy.from_paths(["B>Other", "A > Other", ("A",), "B>Other", ("C", 1, "z")])
    assert taxonomy.classes == ("B>Other", "A > Other", "A", "C > 1 > z")
    assert taxonomy.depth == 3
    assert taxonomy.path("B > Other") == taxonomy.path(("B", "Other")) == ("B", "Other")
    assert taxonomy.path("C > 1") == ("C", 1)
    assert "B" in taxonomy
    assert "Other" not in taxonomy


def test_a_mapping_gives_the_labels():
    taxonomy = Taxonomy.from_paths({np.int64(1043): ("PM", "Analytics"), "x": "PM/Server"}, sep="/")
    assert [type(label) for label in taxonomy.classes] == [int, str]
    assert Decoder(taxonomy, classes=["x"]).nodes == ("PM", 1043, "x")


def test_a_label_that_spells_another_nodes_path_keeps_its_own_node():
    taxonomy = Taxonomy.from_paths({"Fruit": "Fruit > Fruit"})
    assert taxonomy.path("Fruit") == ("Fruit", "Fruit")
    assert Decoder(taxonomy, classes=["Fruit"]).nodes == (("Fruit",), "Fruit")


@pytest.mark.parametrize(
    ("edges", "path"),
    [
        ([("A", "b"), ("b", "c"), ("A", "b")], ("b", "c")),
        ([("b", "c"), ("A", "b"), (None, "A")], ("A", "b", "c")),
        ([(np.nan, "A"), ("A", "c")], ("A", "c")),
        ([("A", "c"), ("B", "d")], ("A", "c")),
        ([(None, "A"), ("B", "c")], ("B", "c")),
    ],
)
def test_edges_find_their_root(edges, path):
    assert Taxonomy.from_edges(edges).path("c") == path


def test_leaves_are_the_classes_and_names_are_for_display():
    taxonomy = Taxonomy.from_edges(
        [(0, 1), (1, 5), (0, 2)], names=pd.Series({1: "Fruit", 5: "Pear"})
    )
    assert taxonomy.classes == (5, 2)
    assert taxonomy.path(5) == ("Fruit", "Pear")


@pytest.mark.parametrize(
    ("paths", "error", "message"),
    [
        ([], ValueError, "empty"),
        ("A > B", TypeError, "not str"),
        (pd.DataFrame({"top": ["A"]}), TypeError, "data frame"),
        ([{"top": "A"}], TypeError, "not dict"),
        (["A", "A > > B"], ValueError, r"paths\[1\] is 'A > > B'"),
        (["A", None], TypeError, r"paths\[1\] is None"),
        (["A>B", "A > B"], ValueError, "'A>B' and 'A > B' are two labels"),
        ({1: "A", 2: ("A",)}, ValueError, "1 and 2 are two labels"),
        ([("A > B",), ("A", "B")], ValueError, "another path has its label, 'A > B'"),
        ([("A > B",), "A > B"], ValueError, "another path has its label, 'A > B'"),
    ],
)
def test_bad_paths_are_named(paths, error, message):
    with pytest.raises(error, match=message):
        Taxonomy.from_paths(paths)


@pytest.mark.parametrize(
    ("edges", "error", "message"),
    [
        ([], ValueError, "empty"),
        ([("r", "x"), ("a", "tail"), ("a", "b"), ("b", "a")], ValueError, "cycle: '[ab]'"),
        ([("a", "a")], ValueError, "'a' its own parent"),
        ([("a", "c"), ("b", "c")], ValueError, "'c' has two parents, 'a' and 'b'"),
        ([("a", "b", "c")], ValueError, r"edges\[0\]"),
        ([{"parent": "a", "child": "b"}], TypeError, "not dict"),
        (["ab"], TypeError, r"edges\[0\]"),
        ([("a", 1.5)], TypeError, r"child in edges\[0\] is 1.5"),
    ],
)
def test_bad_edges_are_named(edges, error, message):
    with pytest.raises(error, match=message):
        Taxonomy.from_edges(edges)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"classes": []}, ValueError, "at least one class"),
        ({"classes": ["RS > Maths"]}, ValueError, r"classes\[0\] .* Did you mean 'RS > Math'"),
        ({"classes": ["RS > CS", "PM", "RS>CS"]}, ValueError, r"'RS>CS', which repeats classes\[0"),
        ({"classes": {"RS", "PM"}}, TypeError, "ordered"),
        ({"classes": {"RS": 1, "PM": 0}}, TypeError, "not dict"),
        ({"costs": [1]}, ValueError, "needs 2 costs"),
        ({"costs": [1, 2]}, ValueError, r"costs\[1\] is 2, above"),
        ({"costs": [1, -1]}, ValueError, r"costs\[1\] is -1"),
        ({"costs": [np.inf, 1]}, ValueError, r"costs\[0\] is inf"),
        ({"costs": ["2", "1"]}, TypeError, r"costs\[0\] must be a number"),
    ],
)
def test_bad_decoder_arguments_are_named(decoder, options, error, message):
    with pytest.raises(error, match=message):
        Decoder(decoder.taxonomy, **{"classes": decoder.classes} | options)


def test_default_costs_fall_in_equal_steps():
    decoder = Decoder(Taxonomy.from_paths(["a > b > c > d"]), classes=["a"])
    assert decoder.costs == (1, 0.75, 0.5, 0.25)


def test_objects_are_immutable_values(decoder):
    for value in (decoder, decoder.taxonomy):
        twin = pickle.loads(pickle.dumps(value))
        assert twin == value
        assert hash(twin) == hash(value)
        assert copy.deepcopy(value) is copy.copy(value) is value
        with pytest.raises(AttributeError, match="immutable"):
            value.classes = ()
    assert decoder != Decoder(decoder.taxonomy, classes=decoder.classes, costs=[100, 21])
    assert decoder.taxonomy != Taxonomy.from_paths(decoder.classes[1:])
    assert repr(decoder) == (
        "Decoder(Taxonomy(5 classes, 7 nodes, depth 2), "
        "classes=['RS > CS', 'RS > EE', 'RS > Math', ...], costs=[100.0, 20.0])"
    )


# Users have pickles like this one, so it never changes.
FORMAT_1 = (
    b"chitopk\nDecoder\n)\x81(K\x01chitopk\nTaxonomy\n)\x81(K\x01"
    b"(NVA\nVx\nVB\nt(NNK\x07VB\nt((K\x00K\x01t(K\x01K\x02t(K\x00K\x03tt(K\x02K\x03tV>\ntb"
    b"(VB\nK\x07t(F10.0\nF2.0\ntNtb."
)


def test_a_pickle_of_format_1_opens():
    taxonomy = Taxonomy.from_paths({7: "A > x", "B": "B"})
    decoder = pickle.loads(FORMAT_1)
    assert decoder == Decoder(taxonomy, classes=["B", 7], costs=[10, 2])
    assert list(decoder.topk([0.25, 0.75], 2).labels) == [7, "B"]


def test_a_pickle_from_a_newer_release_is_refused():
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        pickle.loads(FORMAT_1.replace(b"\x81(K\x01", b"\x81(K\x02", 1))
