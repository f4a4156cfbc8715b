"""`predict` adds columns to a table, and changes nothing else."""

import datetime
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

import hitopk

PICKS = ["Fruit > Apple", "Nut > <Pecan> & co"]


@pytest.fixture(autouse=True)
def _model(run):
    taxonomy = hitopk.Taxonomy.from_paths({x: x.split(" > ") for x in PICKS})
    hitopk.compile(hitopk.TextClassifier(taxonomy).fit(["apple", "pecan"], PICKS)).save("model")


def test_a_workbook_keeps_its_dates_formats_charts_and_sheets(run):
    book, day = openpyxl.Workbook(), datetime.datetime(2024, 2, 29)
    book.active.title, page = "notes", book.create_sheet("rows")
    book["notes"]["A1"] = "=1+1"
    for row in (["Stock"], ["text", "code", "day"], ["apple", 1.1, day], [], ["pecan", 2.5, day]):
        page.append(row)
    page["B3"].number_format, page["Z3"].font = "0.00", Font(bold=True)
    page["B5"].number_format = "0"
    chart = BarChart()
    chart.add_data(Reference(page, 2, 3, 2, 5))
    page.add_chart(chart, "M1")
    book.save("in.xlsx")

    assert run("predict model in.xlsx -k 1 -o out.xlsx") == (0, "", "")

    with zipfile.ZipFile("in.xlsx") as old, zipfile.ZipFile("out.xlsx") as new:
        changed = [name for name in old.namelist() if old.read(name) != new.read(name)]
    assert changed == ["xl/worksheets/sheet2.xml"]
    page = openpyxl.load_workbook("out.xlsx")["rows"]
    assert [row[:4] for row in page.values] == [
        ("Stock", None, None, None),
        ("text", "code", "day", "pick_1"),
        ("apple", 1.1, day, PICKS[0]),
        (None,) * 4,
        ("pecan", 2.5, day, PICKS[1]),
    ]
    assert (page["B3"].number_format, page["Z3"].font.bold) == ("0.00", True)
    assert 0.5 < page["E3"].value <= 1
    again = run("predict model out.xlsx -k 1").rows
    assert [(x["code"], x["pick_1"]) for x in again] == [("1.10", PICKS[0]), ("2.5", PICKS[1])]


@pytest.mark.parametrize("index", [None, ["a", "b", "c"], pd.Index([7, 5, 3], name="sku")])
def test_parquet_keeps_its_index_and_its_types(run, index, monkeypatch):
    monkeypatch.setattr("hitopk.io._score_files._BATCH_ROWS", 2)
    frame = pd.DataFrame(
        {
            "text": ["apple", None, "pecan"],
            "size": pd.array([1, None, 3], "Int16"),
            "kind": pd.Categorical(["x", None, "x"]),
            "at": pd.to_datetime(["2024-01-01", None, "2024-06-01"]).tz_localize("Europe/Oslo"),
            "tags": [["a"], None, []],
        }
    )
    frame = frame if index is None else frame.set_axis(index)
    frame.to_parquet("in.parquet")
    assert run("predict model in.parquet -k 1 -o out.parquet").status == 0
    written = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(written[frame.columns], pd.read_parquet("in.parquet"))
    assert written["pick_1"].tolist()[::2] == PICKS


def test_json_lines_keep_their_nulls_and_late_keys(run):
    records = [{"text": " apple ", "n": None, "id": "007"}] * 300
    records.append({"text": "pecan", "n": 1.0, "late": {"a": [1, None]}})
    Path("in.jsonl").write_text("\n".join(map(json.dumps, records)))
    written = run("predict model in.jsonl --format jsonl").records
    for record in written:
        del record["picks"], record["expected_loss"]
    assert json.dumps(written) == json.dumps(records)
    assert run("predict model in.jsonl").rows[-1]["late"] == '{"a": [1, null]}'


def test_csv_keeps_a_long_cell_and_r_s_missing_values(run):
    Path("in.csv").write_text(f'"text","note"\n"apple",NA\n"pecan","{"x" * 200_000}"\n')
    assert [row["note"] for row in run("predict model in.csv").rows] == ["NA", "x" * 200_000]


@pytest.mark.parametrize("kind", ["filter", "table", "merge"])
def test_new_columns_join_a_filter_or_a_table_and_avoid_merged_cells(run, kind):
    book = openpyxl.Workbook()
    page = book.active
    for row in (["text", "note"], ["apple", "a"], ["pecan", "b"]):
        page.append(row)
    if kind == "filter":
        page.auto_filter.ref = "A1:B3"
    elif kind == "table":
        page.add_table(Table(displayName="Stock", ref="A1:B3"))
    else:
        page.merge_cells("B3:D3")
    book.save("in.xlsx")

    assert run("predict model in.xlsx -k 1 -o out.xlsx").status == 0

    page = openpyxl.load_workbook("out.xlsx").active
    header, *rows = page.values
    assert [row[header.index("pick_1")] for row in rows] == PICKS
    if kind == "filter":
        assert page.auto_filter.ref == page.dimensions
    elif kind == "table":
        table = page.tables["Stock"]
        assert (table.ref, table.autoFilter.ref) == (page.dimensions,) * 2
        assert table.column_names == list(header)


@pytest.mark.parametrize(
    ("pattern", "value", "written"),
    [
        ('"$"#,##0.00', 1234.567, "1234.567"),
        ('"$"0', 12, "12"),
        ('0.0 "kg"', 2.5, "2.5"),
        ('"A"000', 12, "A012"),
        (r"00\.00", 110, "01.10"),
        ('"C"00.0', 34.1, "C34.1"),
        ('0000"-A"', 42, "0042-A"),
        ("00-0000", 111011, "11-1011"),
    ],
)
def test_a_workbook_s_quantity_is_written_as_a_number_and_a_code_as_it_shows(
    run, pattern, value, written
):
    book = openpyxl.Workbook()
    for row in (["text", "n"], ["apple", value]):
        book.active.append(row)
    book.active["B2"].number_format = pattern
    book.save("in.xlsx")
    assert run("predict model in.xlsx").rows[0]["n"] == written


def test_half_an_emoji_can_be_written_to_parquet(run):
    Path("in.jsonl").write_text(json.dumps({"text": "apple \ud83d"}))
    assert run("predict model in.jsonl -o out.parquet").status == 0
    assert pd.read_parquet("out.parquet")["text"].tolist() == [r"apple \ud83d"]


def test_a_row_of_a_spreadsheet_s_errors_is_kept(run):
    Path("in.csv").write_text("text\napple\n#N/A\npecan\n")
    assert [row["text"] for row in run("predict model in.csv").rows] == ["apple", "#N/A", "pecan"]
