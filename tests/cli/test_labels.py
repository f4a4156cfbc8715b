"""How a table's labels become classes."""

import json
from pathlib import Path

import pytest

import hitopk
from tests.tables import write_csv

FIT = "fit t.csv --text text --label label --holdout 0 -o model"


def table(*labels, name="t.csv"):
    rows = "".join(f"thing {chr(97 + i) * 4},{label}\n" for i, label in enumerate(labels))
    Path(name).write_text("text,label\n" + rows)


def classes():
    return set(hitopk.load("model").classes)


@pytest.mark.parametrize("word", ["NA", "NaN", "NULL", "N/A", "<NA>", "\\N"])
def test_the_taxonomy_or_an_option_says_whether_na_is_a_class(run, word):
    table("ZA", "FR", word)
    assert f"line 4: the label {word!r} may be a class" in run(FIT).err
    assert "no label, on lines 4" in run(f"{FIT} --na missing").err
    assert classes() == {"ZA", "FR"}
    run(f"{FIT} --na class")
    assert classes() == {"ZA", "FR", word}
    for last, said in ((word, "3 rows"), ("BW", "2 rows")):
        Path("tree.csv").write_text(f"id,parent\nS,\nN,\nZA,S\nFR,N\n{last},S\n")
        assert said in run(f"{FIT} --taxonomy tree.csv").out


def test_short_symbols_that_differ_by_case_need_a_taxonomy(run):
    table("Gas > CO", "Gas > Co", "Pot > Wok", "pot > wok")
    assert "'CO' (line 2) and 'Co' (line 3) differ by case" in run(FIT).err
    Path("tree.txt").write_text("Gas > CO\nGas > Co\nPot > Wok\n")
    run(f"{FIT} --taxonomy tree.txt")
    rows = run("predict model t.csv -k 1").rows
    assert [row["pick_1"] for row in rows] == ["Gas > CO", "Gas > Co", "Pot > Wok", "Pot > Wok"]


def test_code_levels_make_a_tree_of_the_labels_which_new_codes_can_join(run):
    table("5311", "5312", "7100")
    assert "--code-levels 1,2,3,4" in run(FIT).err
    assert run(f"{FIT} --code-levels 1,3,4 --costs 9,3,1").err == ""
    assert hitopk.load("model").taxonomy.path("5312") == ("5", "531", "5312")
    table("5311", "5319", "7100", name="new.csv")
    figures = run("evaluate model new.csv -k 1 --json --new-rows")
    assert loss(figures) == pytest.approx(1 / 3)
    run("fit new.csv --like model --holdout 0 -o model")
    assert hitopk.load("model").taxonomy.path("5319") == ("5", "531", "5319")


def loss(result):
    assert result.status == 0, result.err
    return json.loads(result.out)["methods"]["kh"]["loss"]["mean"]


def test_two_codes_in_a_cell_are_refused_under_code_levels(run):
    table("5311", "5312", "7100", "5311;7100")
    assert "two labels or more: line 5" in run(f"{FIT} --code-levels 1,4").err


def test_every_unknown_label_is_listed_with_its_count(run):
    Path("tree.txt").write_text("Pot > Wok\nPot > Pan\n")
    table("Pot > Wok", "Pot > Wock", "Cup", "Cup")
    assert run(f"{FIT} --taxonomy tree.txt").err.splitlines() == [
        "Error: t.csv has 2 unknown labels, first on",
        "  line 3: 'Pot > Wock' is not in the taxonomy. Did you mean 'Pot > Wok'? (1 row)",
        "  line 4: 'Cup' is not in the taxonomy. (2 rows)",
    ]


def test_skos_labels_match_by_notation_and_in_angle_brackets(run):
    Path("tree.ttl").write_text(
        "@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://x/> .\n"
        ':w s:broader :p ; s:notation "11" . :m s:broader :c ; s:notation "21" .\n'
    )
    table("11", "<http://x/m>")
    assert run(f"{FIT} --taxonomy tree.ttl").status == 0
    assert [x["pick_1"] for x in run("predict model t.csv").rows] == ["http://x/w", "http://x/m"]
    assert loss(run("evaluate model t.csv -k 1 --json --new-rows")) == 0


def test_the_commands_read_their_own_output(run):
    table("=A > b", "-C > d")
    run(FIT)
    run("predict model t.csv -k 1 -o picks.csv")
    assert "'=A > b" in Path("picks.csv").read_text()
    run("fit picks.csv --text text --label pick_1 --holdout 0 -o model")
    assert classes() == {"=A > b", "-C > d"}


@pytest.mark.parametrize(
    "cell", ["['A > x, y', 'B > z']", "['A > x, y'\n 'B > z']", '["A > x, y", "B > z"]']
)
def test_a_list_in_a_cell_gives_its_items(run, cell):
    write_csv("t.csv", [{"text": "saw"}, {"text": "mug"}], [cell, '["B > z"]'])
    assert "Pass --label-sep" in run(FIT).err
    run(f"{FIT} --label-sep ,")
    assert hitopk.load("model").classes == ("A > x, y", "B > z")


def test_a_code_keeps_its_last_zero_beside_other_decimals(run):
    Path("t.csv").write_text("text,label\nsaw,10.0\nawl,10.1\nmug,20.1\n")
    run(f"{FIT} --code-levels 2,3")
    assert hitopk.load("model").classes == ("10.0", "10.1", "20.1")


@pytest.mark.parametrize("header", ["Frage,Thema", "0,1"])
def test_a_first_row_unlike_the_others_is_not_taken_for_data(run, header):
    Path("t.csv").write_text(f"{header}\nsaw,A > x\nawl,A > y\nmug,B > z\n")
    fit = ["fit", "t.csv", "--text", "column 1", "--label", "column 2", "-o", "model"]
    assert "--header 1" in run(fit).err


@pytest.mark.parametrize("error", ["#N/A", "#VALUE!", "#DIV/0!"])
def test_a_spreadsheet_s_error_is_no_class_in_csv_either(run, error):
    table("ZA", "FR", error)
    assert "no label, on lines 4" in run(FIT).err
    assert classes() == {"ZA", "FR"}


def test_an_na_that_pads_a_path_leaves_the_na_that_is_a_class(run):
    Path("tree.txt").write_text("Africa > NA > Windhoek\nAfrica > ZA > Durban\n")
    Path("t.csv").write_text("text,a,b,c\nsand,Africa,NA,NA\nsea,Africa,ZA,Durban\n")
    run("fit t.csv --text text --label a --label b --label c --taxonomy tree.txt -o model")
    assert classes() == {"Africa > NA", "Africa > NA > Windhoek", "Africa > ZA > Durban"}
