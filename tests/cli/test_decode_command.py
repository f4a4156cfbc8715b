import gzip
import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from hitopk import Decoder, read_taxonomy
from hitopk.cli import main

# With costs 10 and 2, Pear is likelier than Pecan but saves 0.75 against 1.25.
PROBA = np.array([[0.5, 0.375, 0.125], [0.0, 0.25, 0.75]])
PICKS = [("011", "021", "0.75"), ("021", "012", "0.0")]
DECODE = "decode {} --taxonomy codes.csv --costs 10,2 -k 2"
LISTED = DECODE + " --classes classes.txt"


@pytest.fixture(autouse=True)
def _files(run):
    Path("codes.csv").write_text("code,title\n01,Fruit\n011,Apple\n012,Pear\n02,Nut\n021,=1+1\n")
    Path("classes.txt").write_text("011\n012\n021\n")
    np.save("scores.npy", PROBA)


def picks(result):
    return [(row["pick_1"], row["pick_2"], row["expected_loss"]) for row in result.rows]


def test_picks_are_written_with_their_names_and_a_formula_stays_text(run):
    result = run(LISTED.format("scores.npy"))

    assert result.out.splitlines() == [
        "pick_1,name_1,probability_1,reward_1,pick_2,name_2,probability_2,reward_2,expected_loss",
        "011,Apple,0.5,8.0,021,'=1+1,0.125,1.25,0.75",
        "021,'=1+1,0.75,7.5,012,Pear,0.25,2.5,0.0",
    ]
    assert result.err == ""


@pytest.mark.parametrize(
    "text",
    [
        "0.5,0.375,0.125\n0,0.25,0.75\n",
        "0,5;0,375;0,125\r\n0;0,25;0,75\r\n",
        "0,1,2\n0.5,0.375,0.125\n0,0.25,0.75\n",
        ",0,1,2\n0,0.5,0.375,0.125\n1,0,0.25,0.75\n",
        "5.0e-01 3.75e-01 1.25e-01\n0.0e+00 2.5e-01 7.5e-01\n",
        "# 021 011 012\n0.125 0.5 0.375\n0.75 0 0.25\n",
        "Scores\n\np,q,r\n0.5,0.375,0.125\n0,0.25,0.75\n",
        "021,011,012\n0.125,0.5,0.375\n0.75,0,0.25\n",
        '{"021": 0.125, "011": 0.5, "012": 0.375}\n{"011": 0, "012": 0.25, "021": 0.75}\n',
    ],
)
def test_scores_in_a_table(run, text):
    Path("scores.csv").write_text(text)
    assert picks(run(LISTED.format("scores.csv"))) == PICKS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("50%,25%,25%\n1,0,0\n", "line 1, column '011': '50%' is not a number"),
        ("p=0.5,p=0.25,p=0.25\n" * 2, "no row of numbers"),
    ],
)
def test_unreadable_scores_are_not_skipped_as_titles(run, text, message):
    status, out, err = run(LISTED.format("-"), text)
    assert (status, out) == (1, "")
    assert message in err


def test_a_header_of_names_is_matched_or_refused_and_never_read_by_position(run):
    command = LISTED.format("-")
    assert picks(run(command, "Pear,=1+1,apple\n0.375,0.125,0.5\n")) == PICKS[:1]
    assert "none is the class '021'" in run(command, "Pear,Apple,Pecan\n0.5,0.375,0.125\n").err
    for header in ("p_Pear,p_x,p_y", "F...Pear,a,b", "X021,X012,X011", "LABEL_2,LABEL_1,LABEL_0"):
        assert "seem to name classes" in run(command, f"{header}\n1,0,0\n").err
    assert "are no labels of the taxonomy" in run(command, "V1,V2,V3\n1,0,0\n").err


def test_column_numbers_are_not_taken_for_small_ids(run):
    Path("codes.csv").write_text("1 - A > b\n2 - A > c\n7 - D > e\n")
    Path("classes.txt").write_text("7\n2\n1\n")
    scores = "0,1,2\n0.5,0.375,0.125\n"

    assert run(LISTED.format("-"), scores).rows[0]["pick_1"] == "7"
    assert "no header of classes" in run(DECODE.format("-"), scores).err

    Path("codes.csv").write_text("1 - A > b\n2 - A > c\n0 - D > e\n")
    Path("classes.txt").write_text("2\n0\n1\n")
    assert "could be ids or column numbers" in run(LISTED.format("-"), scores).err
    assert run(DECODE.format("-"), scores).rows[0]["pick_1"] == "0"


@pytest.mark.parametrize("row", [[0, 0, 0], [0.75, 0.75, 0.5], [50, 25, 25]])
@pytest.mark.parametrize("name", ["scores.npy", "scores.npz"])
def test_scores_that_do_not_sum_to_one_are_reported(run, row, name):
    scores = np.array([[0.33, 0.33, 0.33], row, row])
    np.save("scores.npy", scores)
    sparse.save_npz("scores.npz", sparse.csr_array(scores))

    result = run(LISTED.format(name))

    assert f"row 2: the scores sum to {sum(row):g}, not 1" in result.err
    assert (len(result.rows), result.err.count("\n")) == (3, 1)


def test_closed_standard_input_is_one_message(run, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(SystemExit):
        main(LISTED.format("-").split())
    assert "standard input is closed" in capsys.readouterr().err


def test_a_first_row_of_nan_is_no_header(run):
    result = run(LISTED.format("-"), "nan,nan,nan\n0.5,0.25,0.25\n")
    assert "line 1: the score (class '011') is nan" in result.err


def test_scores_in_numpy_files(run):
    np.save("fortran.npy", np.asfortranarray(PROBA, ">f4"))
    np.savez_compressed("one.npz", PROBA)
    sparse.save_npz("sparse.npz", sparse.coo_array(PROBA))
    Path("scores.npy.gz").write_bytes(gzip.compress(Path("scores.npy").read_bytes()))
    for name in ("fortran.npy", "one.npz", "sparse.npz", "scores.npy.gz"):
        assert picks(run(LISTED.format(name))) == PICKS


def test_a_header_of_classes_needs_no_list_and_other_columns_are_kept(run):
    result = run(DECODE.format("-"), "pick_1,021,012,011\n007,0.125,0.375,0.5\n")
    assert [(row["pick_1"], row["hitopk_pick_2"]) for row in result.rows] == [("007", "021")]


def test_a_mistyped_class_is_refused_and_another_column_of_numbers_is_copied(run):
    result = run(DECODE.format("-"), "011,012,O21\n0.5,0.5,0\n0.5,0.49,0.01\n")
    assert (result.status, "Did you mean '021'?" in result.err) == (1, True)
    assert run(DECODE.format("-"), "011,012,price\n0.5,0.5,0.25\n").rows[0]["price"] == "0.25"


@pytest.mark.parametrize(
    "text",
    [
        '["011", "012", "021"]',
        '{"2": ["021", "c"], "0": ["011", "a"], "1": ["012", "b"]}',
        "011 apple, red\n012 pear\n021 pecan\n",
        "index,code\n2,021\n0,011\n1,012\n",
        "Fruit > Apple\nFruit > Pear\nNut > =1+1\n",
    ],
)
def test_forms_of_the_class_list(run, text):
    Path("classes.txt").write_text(text)
    assert picks(run(LISTED.format("scores.npy"))) == PICKS


def test_min_reward_leaves_slots_empty(run):
    command = LISTED.format("scores.npy") + " --min-reward 7.75"

    assert picks(run(command)) == [("011", "", "2.0"), ("", "", "10.0")]
    assert [record["picks"] for record in run(command + " --format jsonl").records] == [
        [{"label": "011", "name": "Apple", "probability": 0.5, "reward": 8.0}],
        [],
    ]


def test_a_dag_needs_the_flag_and_gets_a_gap(run):
    Path("dag.txt").write_text("r a\nr b\na 011\na 012\nb 012\nb 021\n")
    command = "decode scores.npy --taxonomy dag.txt --classes classes.txt -k 2"
    top = Decoder(read_taxonomy("dag.txt", dag=True), classes=["011", "012", "021"]).topk(PROBA, 2)

    assert "'012' has two parents" in run(command).err
    assert run(command + " --dag -o -") == run(command + " --dag")
    rows = run(command + " --dag").rows
    assert [row["pick_1"] for row in rows] == top.labels[:, 0].tolist()
    assert [float(row["gap"]) for row in rows] == pytest.approx(top.gap)
    assert run(command + " --dag --method k_only --format jsonl").records[0]["gap"] is None


def test_a_late_fault_names_its_row_and_leaves_the_earlier_output(run):
    scores = np.full((3000, 3), 0.25)
    scores[2500, 1] = -2
    np.save("scores.npy", scores)
    Path("out.csv").write_text("earlier")
    before = set(Path().iterdir())

    result = run(LISTED.format("scores.npy") + " -o out.csv")

    assert result.status == 1
    assert "scores.npy, row 2501: the score (class '012') is -2" in result.err
    assert "--logits" in result.err
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("earlier", before)
    assert len(run(LISTED.format("scores.npy") + " --logits").rows) == 3000


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupted_run_leaves_the_earlier_output(stop):
    stop = signal.Signals[stop]
    Path("out.csv").write_text("earlier")
    before = set(Path().iterdir())
    command = [sys.executable, "-m", "hitopk", *LISTED.format("-").split(), "-o", "out.csv"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"0.5,0.25,0.25\n" * 3000)
        process.stdin.flush()
        while not any(file.stat().st_size for file in set(Path().iterdir()) - before):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(stop)
        assert process.wait(60) == 128 + stop
        assert b"Traceback" not in process.stderr.read()
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("earlier", before)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_signal_that_lands_in_a_finaliser_still_stops_the_run(stop):
    program = f"""
import signal, time
from hitopk.cli import _app

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.{stop})

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, signal.SIG_DFL)
_app.app.invoke = lambda _: Garbage() is None or time.sleep(30)
_app.run(["info"])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (result.returncode, result.stderr.strip()) == (128 + signal.Signals[stop], b"")


def test_the_outputs_name_gives_its_format(run):
    assert run(LISTED.format("scores.npy") + " -o out.jsonl.gz") == (0, "", "")
    with gzip.open("out.jsonl.gz") as file:
        assert json.loads(next(file))["picks"][1]["name"] == "=1+1"


@pytest.mark.parametrize(
    ("command", "classes", "message"),
    [
        (DECODE.format("scores.npy"), "", "--classes"),
        (LISTED.format("absent.npy"), "011\n", "absent.npy: No such file"),
        (LISTED.format("scores.npy"), "011\n012\n", "has 3 columns, and --classes lists 2"),
        (LISTED.format("scores.npy"), "011\n12\n021\n", "line 2: '12' is not in the taxonomy. Has"),
        (LISTED.format("scores.npy"), "011\n012\n011\n", "lines 1 and 3: '011' is listed twice"),
        (LISTED.format("scores.npy"), "011\nPear\n021\n", "It is the name of '012'"),
        (LISTED.format("scores.npy") + " -o out.zip", "", "not .zip"),
        (LISTED.format("scores.npy") + " -o codes.csv", "", "is one of the inputs"),
        (LISTED.format("scores.npy") + " -o no/out.csv", "", "there is no folder"),
        (LISTED.format("scores.npy") + " -o out.xlsx --format csv", "", "no name for"),
        (LISTED.format("scores.npy") + " --taxonomy-encoding hex", "", "is not an encoding"),
        (LISTED.format("scores.npy") + " --costs a", "011\n", "numbers such as 100,20"),
    ],
)
def test_a_fault_is_one_message(run, command, classes, message):
    Path("classes.txt").write_text(classes)
    status, out, err = run(command)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_imagenet_columns_get_their_names(run, data):
    folder = data / "taxonomies"
    for name in ("imagenet1k-tree.txt", "imagenet_class_index.json"):
        Path(name).write_bytes((folder / name).read_bytes())
    np.save("scores.npy", np.eye(1000)[[10]])
    (row,) = run(
        "decode scores.npy --taxonomy imagenet1k-tree.txt --classes imagenet_class_index.json"
    ).rows
    assert (row["pick_1"], row["name_1"]) == ("n01530575", "brambling")


def test_help_loads_no_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "hitopk", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in io.StringIO(done.stderr)}
    assert "click" in loaded
    assert not loaded & {"sklearn", "scipy", "matplotlib", "pandas"}


@pytest.mark.parametrize(
    ("scores", "outcome"),
    [
        ('"Nut > Pecan" "Fruit > Apple" "Fruit > Pear"\n0.9 0.06 0.04\n', None),
        ("# Nut > Pecan,Fruit > Apple,Fruit > Pear\n0.9,0.06,0.04\n", None),
        ("# Pecan Apple Pear\n0.9 0.06 0.04\n", None),
        ('"Nut > Pecan"\t"Fruit > Apple"\t"Fruit > Pear"\n"1"\t0.9\t0.06\t0.04\n', "row names"),
        ("Nut > Pecan,Fruit > Apple,Fruit > Pear\n0.9,0.1\n", "Error: scores.txt, line 2"),
        ("Pecan,Fruit > Apple,Fruit > Pear\n0.9,0.06,0.04\n", "'Pecan' holds numbers"),
    ],
)
def test_a_header_of_classes_is_obeyed_or_the_file_is_refused(run, scores, outcome):
    Path("paths.txt").write_text("Fruit > Apple\nFruit > Pear\nNut > Pecan\n")
    Path("scores.txt").write_text(scores)
    result = run("decode scores.txt --taxonomy paths.txt -k 1")
    if outcome:
        assert (result.status, outcome in result.err) == (1, True), result.err
    else:
        assert result.rows[0]["pick_1"] == "Nut > Pecan"
