"""What a `TopK` offers besides its arrays."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hitopk import Decoder, Taxonomy
from hitopk.metrics import topk_hierarchical_loss


@pytest.fixture
def top():
    taxonomy = Taxonomy.from_paths({7: "Fruit > <b Apple", "x": "Fruit > Pear", 9: "Nut > Pecan"})
    decoder = Decoder(taxonomy, classes=[7, "x", 9], costs=[10, 2])
    return decoder.topk([[0.25, 0.75, 0], [0, 0, 1]], 3, within="Fruit")


COLUMNS = {
    "row": [0, 0, 0, 1, 1, 1],
    "rank": [1, 2, 3, 1, 2, 3],
    "label": ["x", "7", *[None] * 4],
    "name": ["Pear", "<b Apple", *[None] * 4],
    "probability": [0.75, 0.25, *[None] * 4],
    "reward": [9.5, 0.5, *[None] * 4],
    "expected_loss": [0, 0, 0, None, None, None],
    "no_features": [False] * 6,
}


def test_plain_columns_go_to_json_pandas_and_polars(top):
    assert json.loads(json.dumps(top.to_dict(), allow_nan=False)) == COLUMNS
    assert (
        pytest.importorskip("polars").DataFrame(top.to_dict()).to_dict(as_series=False) == COLUMNS
    )
    assert pytest.importorskip("pandas").DataFrame(top.to_dict())["reward"].sum() == 10


def test_one_row_has_names_and_columns_too(decoder):
    top = decoder.topk([0.25, 0.15, 0.25, 0.30, 0.05], 2)
    assert top.names.tolist() == top.to_dict()["name"] == ["CS", "Analytics"]
    assert decoder.topk(np.empty((0, 5)), 2).to_dict()["name"] == []


def test_a_notebook_gets_a_short_table_in_which_text_stays_text(top, decoder):
    assert "<td>&lt;b Apple</td><td>0.25</td>" in top._repr_html_()
    assert decoder.topk(np.ones((100, 5)), 2)._repr_html_().endswith("<p>and 170 more</p>")


def test_a_pickle_holds_only_its_own_labels():
    classes = [f"group {i // 50} > class {i}" for i in range(2000)]
    decoder = Decoder(Taxonomy.from_paths(classes), classes=classes, costs=[10, 2])
    stored = pickle.dumps(decoder.topk(np.eye(2000)[77], 1))
    top = pickle.loads(pickle.dumps(pickle.loads(stored)))

    assert stored.count(b"group") == 1
    assert (top.indices, top.labels, top.names) == (77, "group 1 > class 77", "class 77")
    assert topk_hierarchical_loss(["group 1 > class 78"], top) == 2


@pytest.mark.parametrize(
    ("paths", "loss", "truth", "expected"),
    [
        (["A > x", "A > y"], {"weights": {"A": 1, "A > x": 1, "A > y": 40}}, "A > y", 40),
        ({1: "A > x", 2: "A > y"}, {"costs": [9, 2]}, 2, 2),
        (["A > x", "A > y", "B > z > deep"], {}, "A > y", 2 / 3),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_pickle_scores_under_the_loss_that_it_was_picked_for(paths, loss, truth, expected):
    taxonomy = Taxonomy.from_paths(paths)
    top = Decoder(taxonomy, classes=taxonomy.classes[:2], **loss).topk([[1, 0]], 1)
    for _ in range(2):
        top = pickle.loads(pickle.dumps(top))
        assert topk_hierarchical_loss([truth], top) == pytest.approx(expected)


def test_a_first_pick_of_no_probability_is_not_taken_for_a_row_of_zeros():
    edges = [("a", "x"), ("b", "x"), ("a", "y"), ("b", "z")]
    weights = {"a": 1, "b": 1, "x": 0, "y": 0, "z": 0}
    decoder = Decoder(Taxonomy.from_edges(edges, dag=True), classes=list("xyz"), weights=weights)
    assert decoder.topk([0, 0.5, 0.5], 1).expected_loss == 0


def test_a_stored_pickle_opens():
    path = Path(__file__).parents[1] / "pickles" / "topk-format-2.pickle"
    top, sure = pickle.loads(path.read_bytes())
    assert top.to_dict() == COLUMNS
    assert (sure.labels, sure.names, sure.probabilities, sure.depths) == ("x", "Pear", 0.75, 2)


def test_ordinary_use_passes_mypy(tmp_path):
    pytest.importorskip("mypy")
    program = """
import json
import hitopk

paths: dict[str, list[str]] = {"1": ["A", "x"]}
tax = hitopk.Taxonomy.from_paths(paths)
edges: list[tuple[str, str]] = list(hitopk.Taxonomy.from_edges([("A", "x")]).edges)
crumbs: list[str] = [" > ".join(tax.path(x)) for x in tax.classes]
shown: str = ", ".join(tax.children()) + tax.name(tax.parent("1")).upper() + tax.leaves()[0]
decoder = hitopk.Decoder(tax, classes=tax.classes, costs=[2, 1])
top = decoder.topk([1.0], 1, within=crumbs, exclude=decoder.topk([1.0], 1).labels)
json.dumps([top.to_dict(), ", ".join(top.names), ", ".join(decoder.nodes + decoder.classes)])
depth: int = decoder.deepest([1.0], 0.9).depths
model = hitopk.load("model")
words: list[str] = list(model.explain("x", model.classes[0]).levels[0].words)
wrong: str = tax.depth
"""
    command = [sys.executable, "-m", "mypy", "--strict", "--ignore-missing-imports", "-c", program]
    found = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = [line.split(":")[1] for line in found.splitlines() if line.startswith("<string>")]
    assert errors == [str(program.count("\n"))], found
