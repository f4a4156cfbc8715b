import bz2
import gzip
import io
import json
import lzma
import math
import re
import sys
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from hitopk.io._numbers import NumberReader
from hitopk.io._table import Reading, open_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

HEADER = ["title", "code"]
ROWS = [["Café, au lait", "0110"], ['12" pan; steel', "NA"], ["Hat", "7"]]
CSV = 'title,code\n"Café, au lait",0110\n"12"" pan; steel",NA\nHat,7\n'
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def workbook(**sheets):
    book, stream = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def parquet():
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), stream)
    return stream.getvalue()


def zipped(*contents):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return stream.getvalue()


FORMS = {
    "csv": CSV,
    "bom and crlf": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CSV.replace("\n", "\r"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 with no mark": CSV.encode("utf-16-be"),
    "semicolons": 'title;code\nCafé, au lait;0110\n"12"" pan; steel";NA\nHat;7\n',
    "tabs": 'title\tcode\nCafé, au lait\t0110\n12" pan; steel\tNA\nHat\t7',
    "sep line": "sep=,\n" + CSV,
    "title": "Stock, by shop\nExported,today\n\n" + CSV,
    "empty rows": CSV.replace("\nHat", "\n\n , \nHat") + ",\n",
    "spaces": ' Title , CODE \n "Café, au lait" , 0110 \n"12"" pan; steel",NA\n Hat ,7 \n',
    "last separator": CSV.replace("\n", ",\n"),
    "jsonl": "\n".join(map(json.dumps, RECORDS)),
    "json": json.dumps(RECORDS, indent=2),
    "xlsx": workbook(notes=[["Read me"]], data=[["Stock"], [], HEADER, *ROWS[:2], ["Hat", 7]]),
    "parquet": parquet(),
}
PACKINGS = {"": bytes, "gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=HEADER, **options):
        file = tmp_path / "table"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(file, wanted, Reading(**options)) as table:
            places = [table.find(name) for name in wanted]
            return [[row.cells[i] for i in places] for row in table.rows]

    return read


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_rows(read, form, packing):
    content = FORMS[form]
    assert (
        read(PACKINGS[packing](content.encode() if isinstance(content, str) else content)) == ROWS
    )


def test_windows_1252_is_noticed_however_late_it_shows(read):
    content = ("title,code\n" + "a,1\n" * 9000 + "Café €,2\n").encode("cp1252")
    with pytest.warns(UserWarning, match="line 9002: not UTF-8"):
        assert read(content)[-1] == ["Café €", "2"]


def test_a_byte_that_does_not_fit_is_an_error_with_its_line(read):
    with pytest.raises(ValueError, match=r"line 3: not utf-8 text.*encoding="):
        read("title,code\nCafé Ёж,1\n".encode() + b"Th\xe9,2\n")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(("cp1252", x) for x in ("naïve", "£5 voucher", "6 × 4", "men’s shoes", "Größe")),
        *[("cp1250", "Zażółć gęślą jaźń"), ("cp1251", "Свежие яблоки"), ("cp1253", "Φρέσκα μήλα")],
        *[("gb18030", "新鲜的苹果"), ("cp932", "新鮮なりんご"), ("cp949", "신선한 사과")],
    ],
)
def test_an_encoding_is_detected_among_plain_rows(read, encoding, text):
    content = "title,code\n" + "plain words,1\n" * 3000 + f"{text},2\n"
    with pytest.warns(UserWarning, match="line 3002: not UTF-8"):
        assert read(content.encode(encoding))[-1] == [text, "2"]


def test_another_encoding_can_be_named(read):
    assert read("title,code\nЧай,1\n".encode("cp1251"), encoding="cp1251") == [["Чай", "1"]]


def test_one_column_keeps_its_commas(read):
    assert read("Title\nPan, large\nHat, red\nA; b\n", ["title"]) == [
        ["Pan, large"],
        ["Hat, red"],
        ["A; b"],
    ]


def test_a_line_break_in_quotes_stays_in_its_cell(read):
    assert read('title,code\n"a\nb",1\nc,2\n') == [["a\nb", "1"], ["c", "2"]]


def test_two_sheets_that_fit_are_refused_and_can_be_chosen(read):
    content = workbook(old=[HEADER, ["a", "1"]], new=[HEADER, ["b", "2"]])
    with pytest.raises(ValueError, match=r"have the same columns. Choose one with sheet="):
        read(content)
    assert read(content, sheet="New") == [["b", "2"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("titel,code\na,1\n", "no column 'title'. Did you mean 'titel'"),
        ("title,code,title\na,1,b\n", "columns 1 and 3 are both named"),
        ("title,code\na,1\nPan, large,2\n", "line 3: 3 cells under a header of 2"),
        ('title,code\na,1\n"Big,2\nc,3\n', "line 3: a quote opens here"),
        ('title,code\n"Big,2\nc,3\n"d, e",4\n', "line 2: a quote opens here"),
        (gzip.compress(b"x" * (2**24 + 1), 1), "line 1: longer than the limit"),
        ('{"title": "a", "code": 1}\n[1]\n', "line 2: each record must be a JSON object"),
        ('{"title": {"0": "a", "1": "b"}, "code": {"0": 1, "1": 2}}', "holds every row"),
        (b"\xd0\xcf\x11\xe0 old", r"old \.xls"),
        (zipped(CSV, CSV), "archive of 2 files"),
        (FORMS["xlsx"][:-50], "damaged or cut short"),
        (FORMS["parquet"][:-50], "not readable Parquet"),
    ],
    ids=range(13),
)
def test_a_faulty_table_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("hitopk.io._source.MAX_UNPACKED", 1000)
    with pytest.raises(ValueError, match="unpacks to more than the limit"):
        read(FORMS["xlsx"])


def test_a_missing_extra_names_its_package(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ModuleNotFoundError, match=r"openpyxl.*'formats' extra"):
        read(FORMS["xlsx"])


def numbers(cells, separator=",", decimal=None):
    reader = NumberReader("f.csv", separator, decimal)
    return reader.read([(line, "price", cell) for line, cell in enumerate(cells, 2)])


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.500", "-2e3", "7"], {}, [1.5, -2000, 7]),
        (["1,500", "2.5"], {}, [1500, 2.5]),
        (["1.500", "2,5", "1\u00a0234,5"], {"separator": ";"}, [1500, 2.5, 1234.5]),
        (["0,125", "3"], {"separator": ";"}, [0.125, 3]),
        (["0", "7"], {"separator": ";"}, [0, 7]),
        (["1,500"], {"decimal": ","}, [1.5]),
        (["", "n/a", "１２"], {"separator": ";"}, [math.nan, math.nan, 12]),
    ],
)
def test_numbers_follow_their_columns_decimal_mark(cells, options, expected):
    assert numbers(cells, **options) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["3", "1,500"], ",", "line 3, column 'price': '1,500' could be 1500 or 1.5"),
        (["1.500"], ";", "could be 1.5 or 1500"),
        (["2,5", "2.5"], ";", "line 3.*does not fit a decimal comma, as in '2,5' on line 2"),
        (["12 kg"], ",", "is not a number"),
    ],
)
def test_an_ambiguous_number_is_refused(cells, separator, message):
    with pytest.raises(ValueError, match=message):
        numbers(cells, separator)


def test_a_later_batch_cannot_change_the_decimal_mark():
    reader = NumberReader("f.tsv", "\t", None)
    assert reader.read([(2, "price", "1.500")]) == [1.5]
    with pytest.raises(ValueError, match=r"line 2000.*'2,5' does not fit.*'1\.500' on line 2"):
        reader.read([(2000, "price", "2,5")])


def test_a_blank_heading_does_not_make_a_later_row_the_header(read):
    assert read(",type,text\n0,image,a\n1,text,b\n2,link,c\n", ["text"]) == [["a"], ["b"], ["c"]]
    assert read("text,type,\na,image,1\nb,text,2\n", ["text"]) == [["a"], ["b"]]
    with pytest.raises(ValueError, match=r"line 3: .* could be the header.*header=3"):
        read("id,type,body\n0,image,a\n1,text,b\n2,link,c\n", ["text"])


def test_quotes_in_a_tsv_merge_no_rows(read):
    texts = ['"Best" pie', '12" pie', '"Gala apple', 'pear 5"', "almond", '"Last']
    content = "id\ttext\n" + "".join(f"{i}\t{text}\n" for i, text in enumerate(texts))
    assert read(content, ["text"]) == [[text] for text in texts]
    assert read('id\ttext\n1\t"a\nb ""c"""\n2\td\n', ["text"]) == [['a\nb "c"'], ["d"]]
    doubtful = 'id,text\n1,"Gala\n2,pear 5"\n'
    with pytest.raises(ValueError, match=r"line 2: quotes make one row of 2 lines.*delimiter=','"):
        read(doubtful, ["text"])
    assert read(doubtful, ["text"], delimiter=",") == [["Gala\n2,pear 5"]]
    assert read('text,id\n"Red, ripe\npear",1\n', ["text"]) == [["Red, ripe\npear"]]


def edited(content, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return stream.getvalue()


def test_a_formula_gives_its_saved_value_or_is_reported(read):
    content = workbook(data=[HEADER, ["a", 1], ["b", "=1+1"]])
    with pytest.raises(ValueError, match="cell B3: a formula has no saved value"):
        read(content)
    with pytest.warns(UserWarning, match="cell B3"):
        assert read(content, ["title"]) == [["a"], ["b"]]
    saved = edited(content, lambda x: re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>2</v>", x))
    assert read(saved) == [["a", "1"], ["b", "2"]]


def test_a_workbooks_escapes_are_undone(read):
    assert read(workbook(data=[HEADER, ["a_x000D_\nb", 1]])) == [["a\nb", "1"]]


def test_strict_open_xml_is_read(read):
    def strict(part):
        usual = rb"schemas\.openxmlformats\.org/(officeDocument|spreadsheetml|drawingml)/2006"
        part = re.sub(usual, rb"purl.oclc.org/ooxml/\1", part)
        return part.replace(b"<workbook ", b'<workbook conformance="strict" ')

    assert read(edited(FORMS["xlsx"], strict)) == ROWS


def test_wide_parquet_keeps_each_cell_in_its_row_and_column(read):
    names = [f"c{i}" for i in range(300)]
    columns = [[row * 1000 + i + 0.5 for row in range(500)] for i in range(300)]
    columns[140][7], columns[299] = None, [f"row {row}" for row in range(500)]
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns, names), stream, row_group_size=450)
    expected = [[str(x or "") for x in row] for row in zip(*columns, strict=True)]
    assert read(stream.getvalue(), names) == expected


def test_parquet_keeps_float32_short_and_nanoseconds_whole(read):
    moments = pyarrow.array([10**18 + 1, 0], pyarrow.timestamp("ns"))
    floats = pyarrow.array([0.1, None], "float32")
    lists = pyarrow.array([[0.1], []], pyarrow.list_(pyarrow.float32()))
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table([moments, floats, lists], list("abc")), stream)
    assert read(stream.getvalue(), list("abc")) == [
        ["2001-09-09 01:46:40.000000001", "0.1", "[0.1]"],
        ["1970-01-01", "", "[]"],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-32"])
def test_no_character_is_lost_between_blocks(read, encoding):
    rows = [[f"é{i}日本😀" * (1 + i % 7), str(i)] for i in range(4000)]
    text = "title,code\r\n" + "".join(f"{a},{b}\r\n" for a, b in rows)
    assert read(text.encode(encoding)) == rows


def test_an_option_for_another_kind_of_file_is_not_ignored(read):
    with pytest.raises(ValueError, match="not a workbook"):
        read(CSV, sheet="data")
    with pytest.warns(UserWarning, match="states its own encoding"):
        assert read(FORMS["xlsx"], encoding="cp1251") == ROWS


@pytest.mark.parametrize(
    ("value", "pattern", "shown"),
    [
        (1.1, "0.00", "1.10"),
        (1, "0.0", "1.0"),
        (1.1, "00.00", "01.10"),
        (0.5, "0.00", "0.50"),
        (2.675, "0.00", "2.68"),
        (1.5, "0.0##", "1.5"),
        (110, "0000", "0110"),
        (12345, "00", "12345"),
        (111011, r"00\-0000", "11-1011"),
        (7, '"A"000', "A007"),
        (1234.5, "#,##0.00", "1234.50"),
        (0.25, "0%", "0.25"),
        (1.1, "General", "1.1"),
        ("#N/A", "General", ""),
    ],
)
def test_a_workbooks_cell_is_what_it_shows(read, tmp_path, value, pattern, shown):
    book = openpyxl.Workbook()
    for row in (HEADER, ["a", value]):
        book.active.append(row)
    book.active["B2"].number_format = pattern
    book.save(tmp_path / "book")
    assert read((tmp_path / "book").read_bytes()) == [["a", shown]]


def test_cells_that_are_merged_downwards_repeat(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Stock"], HEADER, ["a", "x"], ["b"], ["c"], ["d"]):
        book.active.append(row)
    for cells in ("A1:B1", "B3:B5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "book")
    assert read((tmp_path / "book").read_bytes()) == [["a", "x"], ["b", "x"], ["c", "x"], ["d", ""]]


def test_a_bare_na_is_missing_only_among_quoted_strings(read):
    assert read('"title","code"\n"NA",NA\n"a,NA,b","NA"\n') == [["NA", ""], ["a,NA,b", "NA"]]
    assert read('title,code\n"a, b",NA\n') == [["a, b", "NA"]]
    assert read('"title","code"\nWindhoek,NA\n7,NA\n') == [["Windhoek", "NA"], ["7", "NA"]]


def test_a_quote_behind_a_backslash_is_named(read):
    with pytest.raises(ValueError, match=r'line 2: .*write a quote as "" and not as \\"'):
        read('"title"\t"code"\n"pie 12\\""\t"a"\n')
    assert read('"title","code"\n"C:\\","a"\n') == [["C:\\", "a"]]


def test_a_header_that_is_merged_over_two_rows_gives_no_row(read, tmp_path):
    book = openpyxl.Workbook()
    for row in ([*HEADER, "Size"], [None, None, "w", "h"], ["a", "x", 1, 2]):
        book.active.append(row)
    for cells in ("A1:A2", "B1:B2", "C1:D1"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "book")
    content = (tmp_path / "book").read_bytes()
    assert read(content) == [["a", "x"]]
    assert read(content, ["title", "w"]) == [["a", "1"]]


def test_a_table_with_no_header_goes_by_its_columns_numbers(read):
    numbered = ["column 2", "column 1"]
    assert read("saw,x\nawl,y\n", numbered) == [["x", "saw"], ["y", "awl"]]
    with pytest.raises(ValueError, match="could be the header"):
        read("text,label\nawl,y\n", numbered)
    assert read("text,label\nawl,y\n", numbered, header=1) == [["y", "awl"]]
    assert len(read("text,label\nawl,y\n", numbered, header=0)) == 2
    with pytest.raises(ValueError, match="With no header, the first is 'column 1'"):
        read("saw,x\nawl,y\n")


def test_fasttext_lines_have_a_text_and_a_label(read):
    lines = "__label__a/b hand saw\n\n__label__c __label__d box kite\n"
    assert read(lines, ["text", "label"]) == [["hand saw", "a/b"], ["box kite", '["c", "d"]']]


def test_any_delimiter_can_be_named(read):
    assert read("title~code\na, b;c~1\n", delimiter="~") == [["a, b;c", "1"]]
    with pytest.raises(ValueError, match="one character"):
        read(CSV, delimiter="~~")
