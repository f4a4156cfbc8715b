"""What the commands show of a file, and what their output must not destroy."""

import shlex
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import hitopk

DECODE = "decode scores.csv --taxonomy codes.csv --costs 10,2 -k 1"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


@pytest.fixture(autouse=True)
def _files(run):
    Path("codes.csv").write_text("code,title\n01,Fruit\n011,Apple\n012,Pear\n02,Nut\n021,=1+1\n")
    Path("scores.csv").write_text("note,011,012,021\n007,1,0,0\n=A1\x07,0,0,1\n")


@pytest.fixture
def model():
    pipeline = make_pipeline(TfidfVectorizer(), hitopk.HierarchicalClassifier(costs=[7, 2]))
    hitopk.compile(pipeline.fit(["apple", "pear", "pecan"], ["F > A", "F > P", "N"])).save("model")


def shell(command):
    command = f"{shlex.quote(sys.executable)} -m hitopk {command}"
    return subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)


def test_info_shows_a_taxonomys_layout_levels_and_paths(run):
    assert run("info codes.csv").out.splitlines() == [
        "Layout     --layout codes --layout-column code --layout-column title",
        "Taxonomy   3 classes in a tree of 2 > 3 nodes",
        "Paths      Fruit > Apple [011]",
        "           Fruit > Pear [012]",
        "           Nut > =1+1 [021]",
    ]


def test_info_shows_a_models_inputs_classes_and_costs(run, model):
    assert run("info model").out.startswith("Inputs     a text\nClasses    3\nCosts      7, 2\n")
    assert "is a model" in run("info model --layout codes").err


def test_a_terminal_is_told_what_was_read(run, monkeypatch):
    assert run(DECODE).err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "codes.csv: 3 classes in a tree of 2 > 3 nodes, such as Fruit > Pear" in run(DECODE).err


def test_advice_is_given_as_flags_that_work(run):
    Path("two.csv").write_text(
        "id,Farbe,Form\na1,red,round\na2,red,flat\na3,blue,round\na4,blue,flat\n"
    )
    offers = [line.split("' with ") for line in run("info two.csv").err.splitlines()[1:]]
    assert len(offers) == 2
    for path, flags in offers:
        assert path.strip(" '") in run(f"info two.csv {flags}").out


def test_picks_are_written_to_a_workbook_as_text_and_numbers(run):
    assert run(f"{DECODE} -o out.xlsx") == (0, "", "")
    page = openpyxl.load_workbook("out.xlsx").active
    assert list(page.values)[1:] == [
        ("007", "011", "Apple", 1, 10, 0),
        ("=A1_x0007_", "021", "=1+1", 1, 10, 0),
    ]
    assert "f" not in {cell.data_type for row in page for cell in row}


def test_parquet_columns_are_written_back_in_their_types(run):
    table = pyarrow.table(
        {"x": pyarrow.array([0.1, None], "float32"), "ok": [True, False], "n": [2**60 + 1, 2]}
        | {"at": pyarrow.array([1, 0], pyarrow.timestamp("ns")), "011": [1.0, 0], "021": [0, 1.0]}
    )
    pyarrow.parquet.write_table(table, "scores.csv")
    assert run(f"{DECODE} -o out.parquet").status == 0
    written = pyarrow.parquet.read_table("out.parquet")
    assert written.select(range(4)).equals(table.select(range(4)))
    assert written.select(["pick_1", "reward_1"]).to_pylist()[1] == {
        "pick_1": "021",
        "reward_1": 10,
    }
    assert run(f"{DECODE} --format jsonl").records[0]["x"] == 0.1


def test_a_read_only_file_is_not_replaced(run, model):
    Path("out.csv").write_text("earlier")
    Path("out.csv").chmod(0o444)
    assert "read-only" in run(f"{DECODE} -o out.csv").err
    with pytest.raises(PermissionError):
        hitopk.load("model").save("out.csv")
    assert Path("out.csv").read_text() == "earlier"


@posix
@pytest.mark.parametrize("output", ["-o /dev/stdout >>", "-o /dev/fd/5 5>>"])
def test_a_descriptor_is_added_to(output):
    Path("log").write_text("earlier\n")
    assert shell(f"{DECODE} {output} log").returncode == 0
    assert Path("log").read_text().startswith("earlier\nnote,pick_1")


@posix
@pytest.mark.parametrize("ends", ["in.csv >> in.csv", "< in.csv >> in.csv", "-o in.csv < in.csv"])
def test_an_input_is_never_the_output(model, ends):
    Path("in.csv").write_text("text\napple\n")
    assert "one of the inputs" in shell(f"predict model {ends}").stderr
    assert Path("in.csv").read_text() == "text\napple\n"


@pytest.mark.parametrize(
    ("text", "rows", "warned"),
    [
        ("apple, red\npear, ripe\nlogo, text\npecan, raw\n", 4, True),
        ('id,body\n1,"apple, red"\n', 2, True),
        ("apple, red\npear\npecan\n", 3, False),
    ],
)
def test_piped_lines_without_the_column_are_all_scored(run, model, text, rows, warned):
    result = run("predict model", text)
    assert (len(result.rows), "looks like a table" in result.err) == (rows, warned)


@pytest.mark.parametrize("cell", ["A > b; C > d", "A > b, C > d", "A > b|E > f", "['A > b', 'x']"])
def test_a_cell_with_two_labels_is_refused(run, cell):
    Path("rows.csv").write_text(f't,y\nsaw,"{cell}"\nfile,A > b\npot,C > d\npan,"C > e, f > g"\n')
    err = run("fit rows.csv --text t --label y -o out --holdout 0").err
    assert f"two labels or more: line 2, {cell!r}. Pass --label-sep" in err


def test_a_name_with_a_semicolon_is_one_label(run):
    name = "Care > Aides; and Nurses, Orderlies"
    rows = f'aide,"{name} > Aides"\nnurse,"{name} > Nurses"\npot,C > d\n'
    Path("rows.csv").write_text("t,y\n" + rows)
    assert "two labels" not in run("fit rows.csv --text t --label y -o out --holdout 0").err


def test_a_wide_parquet_file_keeps_its_rows_and_numbers(run):
    columns = {f"x{i}": pyarrow.array([0.1, i, 2.5], "float32") for i in range(300)}
    table = pyarrow.table(columns | {"011": [1, 0, 1], "021": [0, 1, 0]})
    pyarrow.parquet.write_table(table, "scores.csv", row_group_size=2)
    records = run(f"{DECODE} --format jsonl").records
    assert [(x["x299"], x["picks"][0]["label"]) for x in records] == [
        (0.1, "011"),
        (299, "021"),
        (2.5, "011"),
    ]


def test_predict_loads_neither_scikit_learn_nor_scipy_nor_matplotlib(run, model):
    Path("rows.txt").write_text("apple\n")
    command = [sys.executable, "-X", "importtime", "-m", "hitopk", "predict", "model", "rows.txt"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "apple,F > A" in done.stdout
    assert loaded & {"numpy", "sklearn", "scipy", "matplotlib"} == {"numpy"}
