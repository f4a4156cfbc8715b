"""Deciding, refitting, comparing and auditing, through the commands."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from safetensors.numpy import load_file

import hitopk
from tests.tables import INPUTS, shop, write_csv

FLAGS = " ".join(f"--{kind} {name}" for name, kind in INPUTS.items())
FIT = f"fit train.csv {FLAGS} --label label --holdout 0"
NEW, NEW_Y = shop(400, seed=1)


@pytest.fixture(autouse=True)
def _tables(run):
    write_csv("train.csv", *shop(1200))
    write_csv("new.csv", [*NEW, NEW[0] | {"title": "WALKIES"}], [*NEW_Y, "Pets > Leash"])
    Path("index.csv").write_text("title,label\nwalkies,Pets > Leash\n", "utf-8")


def test_predict_evaluate_and_the_library_decide_alike(run):
    assert "0.95 is proved" in run(f"{FIT} --precision 0.95 --index index.csv -o model").out
    rows, expected = run("predict model new.csv --decide").rows, hitopk.load("model").decide(NEW)
    assert [row["status"] for row in rows] == [*expected.status, "index"]
    assert "an index\n           a proved precision of 0.95\n" in run("info model").out
    assert [row["decision"] or None for row in rows] == [*expected.labels, "Pets > Leash"]

    auto = [row["decision"] == row["label"] for row in rows if row["status"] == "auto"]
    figures = json.loads(run("evaluate model new.csv --json --new-rows --report r.html").out)
    (rate,) = [x for x in figures["decisions"] if x["status"] == "auto"]
    assert (rate["rows"], rate["precision"]) == (len(auto), pytest.approx(sum(auto) / len(auto)))
    page = Path("r.html").read_text("utf-8").partition("<body")[2].lower()
    assert page.index("automatic") < page.index("plain top")


def test_like_reuses_a_model_s_options_and_asks_for_its_index(run):
    run(f"{FIT} --precision 0.9 --costs 7,2 --index index.csv -o model")
    again = "fit train.csv --like model --holdout 0 -o again"
    assert "Pass --index again, or --no-index" in run(again).err
    run(f"{again} --index index.csv")
    assert Path("again").read_bytes() == Path("model").read_bytes()
    assert "1,601 rows" in run(f"{again} new.csv --no-index --costs 5,1").out
    assert hitopk.load("again").decoder.costs == (5, 1)


def test_a_worse_model_fails_the_gate(run):
    rows, labels = shop(1200)
    write_csv("bad.csv", rows, [{"Café > Mug": "Pets > Bowl"}.get(x, x) for x in labels])
    run(f"{FIT} -o good")
    run("fit bad.csv --like good --holdout 0 -o bad")
    gate = "new.csv -k 1 --fail-if-worse --new-rows"
    result = run(f"compare good bad {gate}")
    assert (result.status, "Café > Mug" in result.out) == (1, True)
    assert run(f"compare bad good {gate}").status == 0
    assert "trained on about 100%" in run("compare bad good train.csv --fail-if-worse").err


def test_an_audit_gives_the_table_back_with_the_wrong_label_first(run):
    rows, labels = shop(200)
    rows[7], labels[7] = (
        {"title": "mug", "note": "nice mug", "brand": "7", "price": 4},
        "Pets > Leash",
    )
    write_csv("train.csv", rows, labels)
    found = run(f"audit train.csv {FLAGS} --label label").rows
    assert [found[0][key] for key in ("line", "title", "suggestion")] == ["9", "mug", "Café > Mug"]
    assert len(found) == 200


def test_several_labels_in_a_cell_need_their_separator(run):
    Path("t.csv").write_text("text,label\nsaw,A > x | B > y\nawl,A > z\n")
    fit = "fit t.csv --text text --label label --holdout 0 -o model"
    assert "line 2, 'A > x | B > y'. Pass --label-sep" in run(fit).err
    assert not Path("model").exists()
    run(f"{fit} --label-sep | --costs 8,2")
    assert hitopk.load("model").classes == ("A > x", "A > z", "B > y")
    figures = json.loads(run("evaluate model t.csv -k 1 --json --new-rows").out)
    assert figures["methods"]["kh"]["loss"]["mean"] == pytest.approx((8 / 2 + 0) / 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title,label\n,Pets > Bowl\n", "index.csv, line 2"),
        ("name,label\na,b\n", "no column 'title'"),
    ],
)
def test_a_faulty_index_is_named_and_leaves_no_model(run, text, message):
    Path("index.csv").write_text(text)
    assert message in run(f"{FIT} --index index.csv -o model").err
    assert not Path("model").exists()


def test_exported_picks_are_all_learned_and_read_as_they_were_written(run):
    table = Path("train.csv").read_text("utf-8")
    Path("train.csv").write_text(table.replace(",", ";").replace(".", ","), "utf-8")
    words = [f"{letter}ug{letter}a" for letter in "bcdfghjklmnprstv"]
    rows = "".join(f"{word} {word},,,1.234,Odd > A | B,,,\n" for word in words)
    Path("picks.csv").write_text(f"{','.join(INPUTS)},label,picked_by,picked_at,model\n{rows}")
    assert run(f"{FIT} picks.csv --delimiter ; --decimal , --precision 0.9 -o model").status == 0
    rows = [dict.fromkeys(INPUTS) | {"title": word} for word in words]
    model = hitopk.load("model")
    assert set(model.predict_topk(rows, 1).labels.ravel()) == {"Odd > A | B"}
    assert max(load_file("model")["parts.5.high"]) < 100


def test_each_option_beside_like_overrides_only_its_own(run):
    run(f"{FIT} --precision 0.9 --sep / -o model")
    run("fit train.csv --like model --holdout 0 --text note --sep > --precision 0 -o again")
    model = hitopk.load("again")
    assert model.inputs == {"note": "text", "brand": "category", "price": "number"}
    assert (model.taxonomy.depth, "auto" in model.decide(NEW).status) == (2, False)


def test_models_that_share_no_label_are_not_compared(run):
    write_csv("other.csv", NEW, [f"{label}s" for label in NEW_Y])
    run(f"{FIT} -o new")
    run("fit other.csv --like new --holdout 0 -o old")
    assert "none of the labels" in run("compare old new new.csv --new-rows --fail-if-worse").err


def test_the_case_of_a_label_changes_no_comparison(run):
    rows, labels = shop(1200)
    run(f"{FIT} -o old")
    results = []
    for spell in (str, str.upper):
        write_csv("few.csv", rows[:30], list(map(spell, labels[:30])))
        run("fit few.csv --like old --holdout 0 -o new")
        results.append(json.loads(run("compare old new new.csv -k 1 --new-rows --json").out)["old"])
    assert results[0] == results[1]


def test_a_code_that_was_retired_is_still_compared(run):
    Path("t.csv").write_text("text,label\nsaw,11\nawl,12\nmug,21\n")
    Path("less.csv").write_text("text,label\nsaw,11\nmug,21\n")
    for name, more in (("t", "12,1\n"), ("less", "")):
        Path("ids.csv").write_text(f"id,parent\n1,\n2,\n11,1\n21,2\n{more}")
        run(f"fit {name}.csv --taxonomy ids.csv --text text --label label --holdout 0 -o {name}")
    found = json.loads(run("compare t less t.csv -k 2 --new-rows --json").out)
    assert (found["old"]["loss"], found["new"]["loss"]) == (0, pytest.approx(0.5 / 3))


def test_like_keeps_the_levels_of_codes(run):
    Path("t.csv").write_text("text,label\nsaw,11\nawl,12\nmug,21\n")
    run("fit t.csv --code-levels 1,2 --text text --label label --holdout 0 -o model")
    fitted = hitopk.TextClassifier.like(hitopk.load("model")).fit([{"text": "saw"}], ["11"])
    assert fitted.taxonomy_.path("11") == ("1", "11")
    Path("t.csv").write_text("text,label\nsaw,11\ncup,31\n")
    run("fit t.csv --like model --holdout 0 -o again")
    assert hitopk.load("again").taxonomy.path("31") == ("3", "31")


def test_a_missing_label_among_several_is_no_class(run):
    Path("t.csv").write_text("text,label\nsaw,A > x | NA\nawl,|\nmug,B > y |\n")
    fit = "fit t.csv --text text --label label --label-sep | --holdout 0 -o model"
    assert "line 2: the label 'NA' may be a class" in run(fit).err
    assert "no label, on lines 3." in run(f"{fit} --na missing").err
    assert hitopk.load("model").classes == ("A > x", "B > y")


def test_the_index_has_its_own_encoding_and_sheet(run):
    def status(text):
        return hitopk.load("model").decide(dict.fromkeys(INPUTS) | {"title": text}).status

    Path("index.csv").write_text("title,label\nmąka,Pets > Bowl\n", "iso-8859-2")
    run(f"{FIT} --index index.csv --index-encoding iso-8859-2 -o model")
    assert status("mąka") == "index"
    book = openpyxl.Workbook()
    for name in ("ewer", "jug"):
        sheet = book.create_sheet(name)
        sheet.append(["title", "label"])
        sheet.append([name, "Pets > Bowl"])
    book.save("index.xlsx")
    assert "--index-sheet" in run(f"{FIT} --index index.xlsx -o model").err
    run(f"{FIT} --index index.xlsx --index-sheet jug -o model")
    assert (status("jug"), status("ewer") == "index") == ("index", False)


def test_like_keeps_labels_that_are_integers(run):
    hitopk.compile(hitopk.TextClassifier().fit(["saw", "mug"], [11, 21])).save("old")
    Path("t.csv").write_text("text,label\nsaw,11\nawl,9\nmug,21\n")
    run("fit t.csv --like old --holdout 0 -o new")
    assert hitopk.load("new").classes == (9, 11, 21)


def test_an_export_is_known_where_an_input_is_called_model(run):
    Path("t.csv").write_text("model;price;label\nsaw;1,5;A > x\nmug;2,5;B > y\n")
    header = "model,price,label,hitopk_picked_by,hitopk_picked_at,hitopk_model"
    Path("picks.csv").write_text(f"{header}\nawl,1.234,A > x,,,\n")
    run("fit t.csv picks.csv --text model --number price --label label --decimal , -o model")
    assert max(load_file("model")["parts.2.high"]) == 2.5


def test_an_audit_keeps_the_types_of_parquet(run):
    rows, labels = shop(60)
    frame = pd.DataFrame({"title": [x["title"] for x in rows], "label": labels, "n": range(60)})
    frame.to_parquet("in.parquet")
    run("audit in.parquet --text title --label label -o out.parquet")
    found = pd.read_parquet("out.parquet")
    assert found["label_score"].is_monotonic_increasing
    expected = frame.iloc[found["line"] - 1].reset_index(drop=True)
    pd.testing.assert_frame_equal(found[frame.columns], expected)


def test_a_new_class_is_compared_though_the_old_model_has_a_branch_as_a_class(run):
    start = "text,label\napple,Fruit > Apple\npecan,Nut > Pecan\n"
    for name, more in {"a": "fruit,Fruit", "b": "pear,Fruit > Pear"}.items():
        Path("t.csv").write_text(start + more)
        run(f"fit t.csv --text text --label label --holdout 0 -o {name}")
    Path("t.csv").write_text("text,label\nplum,Fruit > Plum\napples,Fruit > Apple\n")
    assert run("compare a b t.csv -k 1").status == 0


def test_compare_says_when_a_file_cannot_tell_its_training_rows(run):
    run(f"{FIT} -o new")
    hitopk.load("new")._amended({}, {"fit.seen": None}).save("old")
    assert "old cannot tell which rows" in run("compare old new new.csv").err
    assert run("compare old new new.csv --new-rows").err == ""
