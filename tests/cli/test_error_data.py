"""Errors carry their kind, place and remedy, which Python and the commands each spell."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import hitopk
from hitopk._utils.errors import Cell, HitopkError, HitopkWarning, Line, Remedy, with_prefix
from hitopk.cli._options import with_flags

CLASSES = ["Fruit > Apple", "Fruit > logits=True", "Nut > a Calibrator"]
DECODER = hitopk.Decoder(hitopk.Taxonomy.from_paths(CLASSES), classes=CLASSES)
TWO_WAYS = "id,Farbe,Form\na1,red,round\na2,red,flat\na3,blue,round\na4,blue,flat\n"


def raised(call, *arguments):
    with pytest.raises(HitopkError) as caught:
        call(*arguments)
    return caught.value


@pytest.mark.parametrize(
    ("proba", "row", "start"),
    [([[1, 0, 0], [0, 0, -2]], 1, "proba[1, 2] (class"), ([0, 0, -2], None, "proba[2] (class")],
)
def test_a_bad_score_has_a_kind_a_place_and_remedies(proba, row, start):
    error = raised(DECODER.topk, proba, 1)

    assert (error.kind, error.place) == ("bad_score", Cell("proba", row, 2))
    assert [remedy.options for remedy in error.remedies] == [{"logits": True}, {"calibrator": None}]
    assert str(error).startswith(start)
    assert str(error).endswith("pass logits=True. Margins and similarities need a Calibrator.")


def test_each_remedy_of_an_ambiguous_file_reads_it_another_way(tmp_path):
    (path := tmp_path / "two.csv").write_text(TWO_WAYS)

    error = raised(hitopk.read_taxonomy, path)

    trees = [hitopk.read_taxonomy(path, **remedy.options) for remedy in error.remedies]
    assert error.kind == "ambiguous_layout"
    assert sorted(tree.path(tree.children()[0])[0] for tree in trees) == ["red", "round"]


@pytest.mark.parametrize(
    ("kind", "base"), [(HitopkError, ValueError), (HitopkWarning, UserWarning)]
)
def test_the_data_survives_a_pickle(kind, base):
    remedy = Remedy({"layout": "paths", "columns": ["a b", "c"]})

    copy = pickle.loads(pickle.dumps(kind(Line("t.csv", 3), ": pass ", remedy, kind="layout")))

    assert isinstance(copy, base)
    assert (copy.kind, copy.place, copy.remedies) == ("layout", ("t.csv", 3, "line"), [remedy])
    assert str(copy) == "t.csv, line 3: pass layout='paths', columns=['a b', 'c']"
    flags = "--layout paths --layout-column 'a b' --layout-column c"
    assert with_flags(copy) == f"t.csv, line 3: pass {flags}"


def test_a_prefix_keeps_the_data():
    error = with_prefix(HitopkError("pass ", Remedy({"encoder": None}), kind="missing"), "model: ")

    assert (error.kind, str(error)) == ("missing", "model: pass encoder=")
    assert with_flags(error) == "model: pass --encoder"
    assert str(with_prefix(ValueError("bad"), Line("a.npy", 2, "row"), ": ")) == "a.npy, row 2: bad"


@pytest.mark.parametrize("column", [1, 2])
def test_a_class_that_reads_like_an_option_is_quoted_as_it_is(run, column):
    Path("classes.txt").write_text("\n".join(CLASSES))
    np.save("scores.npy", -np.eye(3)[[column]])

    err = run("decode scores.npy --taxonomy classes.txt --classes classes.txt").err

    assert f"scores.npy, row 1: the score (class {CLASSES[column]!r}) is -1" in err
    assert "pass --logits. Margins and similarities need --held-out." in err


def test_an_id_that_reads_like_an_option_is_quoted_as_it_is(run):
    name = "x sep='/' pass dag=True"
    Path("dag.csv").write_text(f"id,parent\nA,\nB,\n{name},A\n{name},B\n")

    err = run("info dag.csv").err

    assert f"{name!r} has two parents" in err
    assert "To read it as a DAG, pass --dag to `hitopk decode` or `hitopk info`." in err


def test_a_warning_gives_its_remedy_as_flags(run):
    rows = [f"{i},{i // 4},thing {i}" for i in range(1, 40)]
    Path("tree.csv").write_text("\n".join(["id,x,name", *rows]))

    with pytest.warns(HitopkWarning, match="read with layout='parents', columns=") as caught:
        hitopk.read_taxonomy("tree.csv")

    assert caught[0].message.kind == "doubtful_layout"
    assert "read with --layout parents --layout-column id" in run("info tree.csv").err


def test_a_text_too_long_to_explain_is_named_by_its_file_and_line(run):
    pipeline = make_pipeline(TfidfVectorizer(), hitopk.HierarchicalClassifier())
    hitopk.compile(pipeline.fit(["apple", "pear", "pecan"], CLASSES)).save("model")
    Path("rows.csv").write_text("text\napple\n" + "pear " * 6000)

    assert run("predict model rows.csv --explain").err.startswith("Error: rows.csv, line 3: ")
