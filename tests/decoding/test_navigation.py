import numpy as np
import pytest

from hitopk import Decoder, Taxonomy

SHOP = Taxonomy.from_paths(["Fruit > Apple > Red", "Nut", "Fruit > Pear", "Fruit > Apple"])
FOOD = [("Food", "Fruit"), ("Food", "Veg"), ("Fruit", "Pear"), ("Fruit", "Tomato")]
DAG = Taxonomy.from_edges([*FOOD, ("Veg", "Tomato"), ("Veg", "Kale")], dag=True)
# The inner node "A" has no label, and its path string is another node's.
SHADOWED = Taxonomy.from_paths({"A": "B > x", 7: "A > y"})


def shape(taxonomy, node=None):
    return [shape(taxonomy, child) for child in taxonomy.children(node)]


def test_a_taxonomy_of_paths_is_walked_by_path_strings():
    assert SHOP.children() == SHOP.children(None) == ("Fruit", "Nut")
    assert SHOP.children("Fruit") == SHOP.children(("Fruit",)) == ("Fruit > Apple", "Fruit > Pear")
    assert SHOP.children("Nut") == ()
    assert SHOP.parent("Fruit>Apple>Red") == "Fruit > Apple"
    assert SHOP.parent("Fruit") is None
    assert (SHOP.name("Fruit > Pear"), SHOP.name(None)) == ("Pear", None)


def test_a_class_at_an_inner_node_is_no_leaf():
    assert SHOP.leaves() == ("Fruit > Apple > Red", "Fruit > Pear", "Nut")
    assert SHOP.leaves("Fruit > Apple") == ("Fruit > Apple > Red",)
    assert SHOP.leaves("Nut") == ("Nut",)


def test_a_labelled_root_is_still_none():
    taxonomy = Taxonomy.from_edges(FOOD, names={"Pear": "Pears"})
    assert taxonomy.parent("Fruit") is None
    assert taxonomy.children("Food") == taxonomy.children() == ("Fruit", "Veg")
    assert taxonomy.edges == ((None, "Fruit"), (None, "Veg"), *FOOD[2:])
    assert (taxonomy.name(None), taxonomy.name("Pear")) == ("Food", "Pears")
    for root in (None, "Food"):
        with pytest.raises(ValueError, match="the root has no parent"):
            taxonomy.parent(root)


def test_a_node_that_no_string_names_is_its_path():
    assert SHADOWED.children() == ("B", ("A",))
    assert (SHADOWED.parent(7), SHADOWED.parent("A")) == (("A",), "B")
    assert SHADOWED.leaves(("A",)) == (7,)
    with pytest.raises(TypeError, match=r"a leaf in edges is \('A',\)"):
        Taxonomy.from_edges([(None, ("A",))])


def test_a_dag_lists_a_shared_leaf_once_and_does_not_choose_its_parent():
    assert DAG.leaves() == ("Pear", "Tomato", "Kale")
    assert DAG.children("Veg") == DAG.leaves("Veg") == ("Tomato", "Kale")
    assert DAG.parent("Kale") == "Veg"
    with pytest.raises(ValueError, match=r"'Tomato' has several parents, \['Fruit', 'Veg'\]"):
        DAG.parent("Tomato")


@pytest.mark.parametrize("method", ["parent", "children", "leaves", "name"])
def test_an_unknown_node_is_refused(method):
    with pytest.raises(ValueError, match=r"node is 'Nutt'.*Did you mean 'Nut'"):
        getattr(SHOP, method)("Nutt")
    with pytest.raises(TypeError, match=r"node is 1\.5"):
        getattr(SHOP, method)(1.5)


def awkward(seed):
    """Names that hold the separator, and labels that are other nodes' paths."""
    rng, names = np.random.default_rng(seed), ["a", "b", "a > b", "c"]
    paths = dict.fromkeys(tuple(rng.choice(names, rng.integers(1, 4))) for _ in range(8))
    return Taxonomy.from_paths(dict(zip([*names, *range(4)], paths, strict=False)))


@pytest.mark.parametrize(
    "taxonomy", [SHOP, DAG, SHADOWED, Taxonomy.from_paths(["a > b"]), *map(awkward, range(20))]
)
def test_the_edges_name_the_decoders_nodes_and_rebuild_the_shape(taxonomy):
    nodes = Decoder(taxonomy, classes=taxonomy.classes).nodes
    assert {child for _, child in taxonomy.edges} == set(nodes)
    assert set(taxonomy.edges) == {(v, c) for v in (None, *nodes) for c in taxonomy.children(v)}
    rebuilt = Taxonomy.from_edges(taxonomy.edges, dag=not taxonomy.is_tree)
    assert (shape(rebuilt), rebuilt.leaves()) == (shape(taxonomy), taxonomy.leaves())
