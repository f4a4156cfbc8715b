import csv
import io
import re
from pathlib import Path

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import hitopk
from hitopk._utils.folds import hold_out, text_keys
from hitopk.metrics import topk_hierarchical_loss

CLASSES = {
    "apple": ("Fruit", "Apple", "011"),
    "pêche": ("Fruit", "Pêche", "012"),
    "walnut": ("Nut", "<script>", "021"),
    "hazelnut": ("Nut", "NA", "022"),
    "voucher": ("=1+1", "", "03"),
}
SIZES = re.findall(r"\w+", "big small ripe dried raw fine cheap local red old sweet bulk")
HEADER = ["title", "price", "state", "group", "item", "code", "path"]
ROWS = [
    [f"{size} {word}", str(10 * i + j + 0.5), ["new", "used"][j % 2], group, item, code, path]
    for i, (word, (group, item, code)) in enumerate(CLASSES.items())
    for path in [f"{group} > {item}" if item else group]
    for j, size in enumerate(SIZES)
]
FIT = "fit train.csv -o model --holdout 0 --text title"


def as_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


def write(name, rows):
    Path(name).write_text(as_csv(rows), "utf-8")


@pytest.fixture(autouse=True)
def _files(run):
    write("train.csv", [HEADER, *ROWS])


def test_fit_ends_with_a_comparison_and_a_typo_finds_its_class(run):
    status, out, err = run("fit train.csv --text title --label path -o model -k 2")

    assert (status, err) == (0, "")
    assert "5 classes" in out
    assert re.search(r"On 12 held-out rows.*K-H +\d.*Plain top-K +\d", out, re.DOTALL)
    rows = run("predict model -k 1", "aples\nPECHES, ripe\n\nvouchers\n").rows
    assert [row["title"] for row in rows] == ["aples", "PECHES, ripe", "vouchers"]
    assert [row["pick_1"] for row in rows] == ["Fruit > Apple", "Fruit > Pêche", "'=1+1"]


def test_levels_give_the_same_picks_as_paths(run):
    outputs = []
    for labels in ("--label path", "--label group --label item --na class"):
        assert run(f"{FIT} {labels}").status == 0
        outputs.append(run("predict model train.csv").rows)
    assert outputs[0] == outputs[1]
    assert list(outputs[0][0].values())[:7] == ROWS[0]


def test_ids_stay_text_and_get_their_names(run):
    write("codes.csv", [["code", "title"], ["01", "Fruit"], ["02", "Nut"]])
    with open("codes.csv", "a", encoding="utf-8") as file:
        file.write(as_csv([code, word] for word, (_, _, code) in CLASSES.items()))
    assert run(f"{FIT} --label code --taxonomy codes.csv").status == 0

    (record,) = run("predict model -k 1 --format jsonl", '{"title": "walnuts", "n": 7}').records
    assert (record["n"], record["picks"][0]["label"]) == (7, "021")
    assert record["picks"][0]["name"] == "walnut"
    assert "100.0%" in run("evaluate model train.csv -k 1").out
    write("test.csv", [["title", "code"], ["apple", "011"], ["apple", "0111"]])
    assert "line 3: '0111' is not in the taxonomy. Did you" in run("evaluate model test.csv").err


def test_a_european_spreadsheet_gives_the_clean_files_result(run):
    rows = [[f" {row[0]}", row[1].replace(".", ","), *row[2:]] for row in ROWS]
    rows = [["Stock list"], [], [name.upper() for name in HEADER], *rows[:9], [""] * 7, *rows[9:]]
    Path("saved.csv").write_bytes(
        as_csv(rows, delimiter=";", lineterminator="\r\n").encode("utf-16")
    )
    results = []
    for name in ("train.csv", "saved.csv"):
        fit = FIT.replace("train.csv", name) + " --number price --category state --label path"
        assert run(fit)[::2] == (0, "")
        results.append([list(row.values())[7:] for row in run(f"predict model {name}").rows])
    assert results[0] == results[1]


def test_numbers_and_categories_alone_are_features(run):
    run("fit train.csv -o model --holdout 0 --number price --category state --label path")

    result = run("predict model -k 1", "state,price\nNEW,2\nnew,2\nusd,49\nused,\n")

    first, second, third, _ = result.rows
    assert (first["pick_1"], third["pick_1"]) == ("Fruit > Apple", "'=1+1")
    assert first["probability_1"] == second["probability_1"]
    assert "line 4, column 'state': the model never saw 'usd'" in result.err


def test_lookalike_labels_and_rows_with_none_are_reported(run):
    odd = [["x", *[""] * 5, label] for label in ("FRUIT > Apple", "Fruit > Pe\u0302che", "")]
    write("train.csv", [HEADER, *ROWS, *odd])

    result = run(f"{FIT} --label path")

    assert len(hitopk.load("model").classes) == 5
    assert "'FRUIT' (line 62) as 'Fruit'" in result.err
    assert r"'Pe\u0302che' (line 63) as 'Pêche'" in result.err
    assert "no label, on lines 64" in result.err


@pytest.mark.parametrize("floor", [None, 0.5])
def test_evaluate_scores_what_predict_picks_even_for_an_unseen_class(run, floor):
    run(f"{FIT} --label group --label item --na class")
    test = [("ripe apple", "Fruit", "Fig"), ("nut", "Nut", "NA"), ("a", "Toy", "Ball")]
    write("test.csv", [["Title", "Group", "Item"], *test])
    options = "-k 2" + f" --min-reward {floor}" * bool(floor)
    records = run(f"predict model test.csv --format jsonl {options}").records
    picks = [
        [pick["label"].replace("<script>", "Walnut") for pick in record["picks"]]
        for record in records
    ]
    loss = topk_hierarchical_loss([" > ".join(row[1:]) for row in test], picks, costs=[1, 0.5])

    out = run(f"evaluate model test.csv {options} --report report.html").out

    assert re.search(rf"K-H +{loss:.4f}", out)
    assert "never saw the class of 2 of the rows" in out
    assert f"<td>{loss:.4f}</td>" in Path("report.html").read_text("utf-8")
    assert (len(picks[2]) < 2) == bool(floor)


def test_a_model_made_in_python_takes_lines_and_other_costs(run):
    texts, paths = [row[0] for row in ROWS], [row[5] for row in ROWS]
    pipeline = make_pipeline(TfidfVectorizer(), hitopk.HierarchicalClassifier()).fit(texts, paths)
    hitopk.compile(pipeline).save("model")

    (row,) = run("predict model -k 1 --costs 7,7", "big apple\n").rows

    best = pipeline.predict_proba(["big apple"]).max()
    assert float(row["expected_loss"]) == pytest.approx(7 * (1 - best), abs=1e-4)
    assert "--label" in run("evaluate model train.csv").err


def test_standard_input_is_a_table_only_if_it_has_the_column(run):
    run(f"{FIT} --label path")

    def titles(text):
        result = run("predict model", text)
        return [row["title"] for row in result.rows], "looks like a table" in result.err

    assert titles("Stock\n\nid;title\n1;apple\n2;nut\n") == (["apple", "nut"], False)
    assert titles("Clerk, title\napple\nnut\n") == (["Clerk, title", "apple", "nut"], False)
    assert titles("id,name\n1,apple\n2,nut\n") == (["id,name", "1,apple", "2,nut"], True)


def test_a_table_with_no_rows_gives_a_header(run):
    run(f"{FIT} --label path")
    assert run("predict model -k 1", "id,title\n").out == (
        "id,title,pick_1,probability_1,reward_1,expected_loss\n"
    )


def test_rows_with_one_text_are_held_out_together():
    words = [first + second for first in "abcde" for second in "abcdefghij"]
    test = hold_out(text_keys([*words, *map(str.upper, words)], [0] * 100), 0.2)
    assert test.sum() == 20
    assert (test[:50] == test[50:]).all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} --label paht", "no column 'paht'. Did you mean 'path'?"),
        (f"{FIT} --label title", "named twice"),
        (f"{FIT} --label item --label group --na class", "line 50: level 1 is empty"),
        (f"{FIT} --label path --number state", "line 2, column 'state': 'new' is not a number"),
        (f"{FIT} --label path --costs 1,2", "costs"),
        (f"{FIT} --label path --layout codes", "pass --taxonomy"),
        (f"{FIT} --label path -o -", "cannot go to standard output"),
        ("fit train.csv -o model --label path", "--text, --category or --number"),
        ("predict train.csv train.csv", "cannot load 'train.csv'"),
    ],
)
def test_a_fault_is_one_message_and_keeps_the_earlier_model(run, command, message):
    Path("model").write_text("earlier")
    status, out, err = run(command)
    assert (status, out, err.count("\n"), Path("model").read_text()) == (1, "", 1, "earlier")
    assert message in err


TRADES = (
    "code,parent,title,also\n1,,Health,\n11,1,Nurses,RN\n12,1,Surgeons,\n"
    "2,,Building,\n21,2,Roofers,slater\n22,2,Plumbers,\n"
)


def first_picks(run, texts):
    records = run("predict m -k 1 --format jsonl", "\n".join(texts)).records
    return [str(record["picks"][0]["label"]) for record in records]


def test_a_taxonomy_alone_gives_a_model_that_knows_names_and_descriptions(run, tmp_path):
    (tmp_path / "trades.csv").write_text(TRADES)
    assert "4 classes" in run("fit --taxonomy trades.csv --description also -o m").out
    assert first_picks(run, ["plumber", "RN", "slaters"]) == ["22", "11", "21"]


def test_a_class_with_no_rows_can_be_picked(run, tmp_path):
    (tmp_path / "trades.csv").write_text(TRADES)
    (tmp_path / "rows.csv").write_text("text,code\nmidwife,11\ntiler,21\n")
    run("fit rows.csv --text text --label code --taxonomy trades.csv --holdout 0 -o m")
    assert first_picks(run, ["midwife", "heart surgeon"]) == ["11", "12"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give a table of labelled rows, or a --taxonomy"),
        ("--taxonomy trades.csv --number age", "need a table"),
        ("--taxonomy trades.csv --text title --label code", "need a table"),
        ("trades.csv --text title --label code --description also", "so pass --taxonomy"),
        ("trades.csv --text title", "with --label"),
        (
            "trades.csv --label code --category title --taxonomy trades.csv --description also",
            "needs --text",
        ),
    ],
)
def test_fit_says_what_it_lacks(run, tmp_path, options, message):
    (tmp_path / "trades.csv").write_text(TRADES)
    assert message in run(f"fit {options} -o m").err
