import gzip
import json

import openpyxl
import pytest

import hitopk
from hitopk import read_taxonomy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PATHS = {("Food, fresh", "Fruit", "Café"), ("Food, fresh", "Fruit", "NA"), ("Toys", "Balls")}
IDS = {"0110": ("Food, fresh", "Fruit", "Café"), "0112": ("Food, fresh", "Fruit", "NA")}
TREE = {"Food, fresh": {"Fruit": ["Café", "NA"]}, "Toys": {"Balls": None}}
NODES = [
    {
        "id": "01",
        "name": "Food, fresh",
        "children": [
            {
                "id": "011",
                "name": "Fruit",
                "children": [{"id": "0110", "name": "Café"}, {"id": "0112", "name": "NA"}],
            }
        ],
    },
    {"id": "02", "name": "Toys", "children": [{"id": "021", "name": "Balls", "children": []}]},
]
RECORDS = [
    {"id": code, "parent_id": parent, "name": name}
    for code, parent, name in [
        ("01", None, "Food, fresh"),
        ("011", "01", "Fruit"),
        ("0110", "011", "Café"),
        ("0112", "011", "NA"),
        ("02", None, "Toys"),
        ("021", "02", "Balls"),
    ]
]
NAMED = {
    "paths": "# v1\nFood, fresh > Fruit > Café\n\nFood, fresh>Fruit>NA\nToys > Balls\n",
    "path column": 'path\n"Food, fresh > Fruit > Café"\n"Food, fresh > Fruit > NA"\nToys > Balls',
    "titled paths": "Our list\n\nCategory\nFood, fresh > Fruit > Café\nFood, fresh > Fruit > NA\n"
    "Toys > Balls\n",
    "levels": 'L1,L2,L3\n"Food, fresh",Fruit,Café\n"Food, fresh",Fruit,NA\nToys,Balls,\n',
    "bare levels": "Food, fresh;Fruit;Café\nFood, fresh;Fruit;NA\nToys;Balls;\n",
    "merged cells": "Level 1\tLevel 2\tLevel 3\nFood, fresh\tFruit\tCafé\n\t\tNA\nToys\tBalls\n",
    "staircase": "Tier 1;Tier 2;Tier 3\nFood, fresh;;\n;Fruit;\n;;Café\n;;NA\nToys;;\n;Balls;\n",
    "edges": "Food, fresh\tFruit\nFruit\tCafé\nFruit\tNA\nToys\tBalls\n",
    "headed edges": "child;parent\nFruit;Food, fresh\nCafé;Fruit\nNA;Fruit\nBalls;Toys\n",
    "spaces": "Food, fresh\n  Fruit\n    Café\n    NA\nToys\n  Balls\n",
    "tabs": "Food, fresh\n\tFruit\n\t\tCafé\n\t\tNA\nToys\n\tBalls\n",
    "bullets": "- Food, fresh\n  - Fruit\n    - Café\n    - NA\n- Toys\n  - Balls\n",
    "json": json.dumps(TREE, indent=1),
    "arrows": "Food, fresh -> Fruit -> Café\nFood, fresh->Fruit->NA\nToys -> Balls\n",
    "json child to parent": json.dumps(
        {"Fruit": "Food, fresh", "Café": "Fruit", "NA": "Fruit", "Balls": "Toys"}
    ),
    "json paths": json.dumps([" > ".join(path) for path in sorted(PATHS)]),
}
CODED = {
    "id paths": "0110 - Food, fresh > Fruit > Café\n0112 - Food, fresh > Fruit > NA\n"
    "021 - Toys > Balls\n",
    "titled id paths": "Our list\n0110 - Food, fresh > Fruit > Café\n"
    "0112 - Food, fresh > Fruit > NA\n021 - Toys > Balls\n",
    "quoted cells": '"0110","Food, fresh > Fruit > Café"\n"0112","Food, fresh > Fruit > NA"\n'
    '"021","Toys > Balls"\n',
    "german headings": "Pfad;Nummer\nFood, fresh > Fruit > Café;0110\n"
    "Food, fresh > Fruit > NA;0112\nToys > Balls;021\n",
    "id and path": "path;id\nFood, fresh > Fruit > Café;0110\nFood, fresh > Fruit > NA;0112\n"
    "Toys > Balls;021\n",
    "parents": "Name;Parent ID;ID\nFood, fresh;0;01\nFruit;01;011\nCafé;011;0110\nNA;011;0112\n"
    "Toys;0;02\nBalls;02;021\n",
    "bare parents": "01;;Food, fresh\n011;01;Fruit\n0110;011;Café\n0112;011;NA\n02;;Toys\n"
    "021;02;Balls\n",
    "own parent": "id;parent;name\n9;9;All\n01;9;Food, fresh\n011;01;Fruit\n0110;011;Café\n"
    "0112;011;NA\n02;9;Toys\n021;02;Balls\n",
    "codes": "Crop list\n\ncode;title\n01;Food, fresh\n011;Fruit\n0110;Café\n0112;NA\n02;Toys\n"
    "021;Balls\n",
    "code lines": "01 Food, fresh\n011 Fruit\n0110 Café\n0112 NA\n02 Toys\n021 Balls\n",
    "code pairs": "sector code;sector;group code;group;class code;class\n"
    "01;Food, fresh;011;Fruit;0110;Café\n01;Food, fresh;011;Fruit;0112;NA\n02;Toys;021;Balls;;\n",
    "indented ids": "01 Food, fresh\n  011 Fruit\n    0110 Café\n    0112 NA\n02 Toys\n"
    "  021 Balls\n",
    "json nodes": json.dumps(NODES),
    "json root": json.dumps({"name": "All", "children": NODES}),
    "json wrapped": json.dumps({"version": "1", "categories": NODES}),
    "json records": json.dumps(RECORDS),
    "json nodes with details": json.dumps({"version": "2", "data": NODES}),
    "json records with details": json.dumps({"name": "Ours", "categories": RECORDS}),
    "json records by id": json.dumps(
        {x["id"]: {"name": x["name"], "parentId": x["parent_id"]} for x in RECORDS}
    ),
    "json lists of parents": json.dumps(
        [
            {"id": x["id"], "name": x["name"], "parents": [x["parent_id"]] * bool(x["parent_id"])}
            for x in RECORDS
        ]
    ),
    "json paths by id": json.dumps(
        {"021": "Toys > Balls", **{code: " > ".join(path) for code, path in IDS.items()}}
    ),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
}
SAVINGS = {
    "plain": str.encode,
    "excel": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "stray spaces": lambda text: text.replace("\n", " \n\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        file = tmp_path / "taxonomy"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_taxonomy(file, **options)

    return read


def paths(taxonomy):
    return set(map(taxonomy.path, taxonomy.classes))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", [*NAMED, *CODED])
def test_every_layout_gives_the_same_tree_however_it_is_saved(read, layout, saving):
    taxonomy = read(SAVINGS[saving]({**NAMED, **CODED}[layout]))

    assert paths(taxonomy) == PATHS
    if layout in CODED:
        assert {code: taxonomy.path(code) for code in IDS} == IDS
        assert 110 not in taxonomy


def test_windows_1252_is_read_and_reported(read):
    with pytest.warns(UserWarning, match="line 2: not UTF-8.*Café"):
        assert paths(read(NAMED["paths"].encode("cp1252"))) == PATHS


def test_a_parent_column_wins_over_prefixes(read):
    taxonomy = read("code,parent\n1,\n2,\n11,2\n21,1\n")
    assert taxonomy.path("11") == ("2", "11")


def test_outline_numbers_count_past_nine(read):
    codes = ["1", *(f"1.{i}" for i in range(1, 13))]
    taxonomy = read("code,title\n" + "".join(f"{code},Part {code}\n" for code in codes))
    assert taxonomy.path("1.12") == ("Part 1", "Part 1.12")


def test_dotted_codes_refine_their_prefix(read):
    taxonomy = read("code,title\n01,a\n01.1,b\n01.11,c\n01.13,d\n")
    assert taxonomy.path("01.13") == ("a", "b", "d")


def test_ten_is_not_under_one_in_an_outline_with_gaps(read):
    taxonomy = read("code,title\n1,a\n1.1,b\n2,c\n2.1,d\n10,e\n10.1,f\n")
    assert taxonomy.path("10.1") == ("e", "f")


def test_codes_with_many_children_are_not_row_numbers(read):
    taxonomy = read("code,title\n1,Top\n" + "".join(f"{i},Item {i}\n" for i in range(11, 20)))
    assert taxonomy.path("19") == ("Top", "Item 19")


def test_a_first_slash_is_the_root(read):
    assert paths(read("/Arts/Music\n/Arts/Film\n", sep="/")) == {
        ("Arts", "Music"),
        ("Arts", "Film"),
    }


def test_a_json_node_may_be_called_parents(read):
    assert paths(read('{"Family": {"Parents": ["Aunt"]}}')) == {("Family", "Parents", "Aunt")}


def test_json_nodes_that_also_name_their_parents_keep_their_children(read):
    node = {"id": 1, "parent": None, "subcategories": [{"id": 2, "parent": 1}]}
    assert read(json.dumps([node])).classes == ("2",)


def test_json_lists_of_parents_make_a_dag(read):
    parents = {"a": [], "b": [], "c": ["a", "b"]}
    text = json.dumps([{"id": key, "parents": above} for key, above in parents.items()])
    assert not read(text, dag=True).is_tree


def test_the_json_layout_takes_records_too(read):
    assert paths(read(json.dumps(RECORDS), layout="json")) == PATHS


def test_a_layout_that_does_not_fit_is_named(read):
    with pytest.raises(ValueError, match="in the layout 'edges'"):
        read("Fruit\nNut\n", layout="edges")


def test_row_numbers_are_not_codes(read):
    with pytest.raises(ValueError, match="no hierarchy"):
        read("id,name\n" + "".join(f"{i},Item {i}\n" for i in range(1, 40)))


def test_the_layout_and_its_columns_override_the_guess(read):
    text = "a,b,c\nx,y,p\nx,z,q\n"
    assert paths(read(text, layout="levels", columns=["A", "c"])) == {("x", "p"), ("x", "q")}
    assert paths(read("a\nb\n", layout="paths")) == {("a",), ("b",)}
    assert paths(read("a/b\na/c\n", sep="/")) == {("a", "b"), ("a", "c")}


def test_a_tag_in_a_path_is_one_name(read):
    taxonomy = read("<b>Age</b> > <script>\nAge <5 > Toys\n")
    assert paths(taxonomy) == {("<b>Age</b>", "<script>"), ("Age <5", "Toys")}


def test_a_title_above_edges_is_skipped(read):
    assert paths(read("Nouns and kinds\n\nn1 n2\nn2 n3\nn2 n4\n")) == {("n2", "n3"), ("n2", "n4")}


def test_a_title_above_paths_is_skipped_and_reported(read):
    with pytest.warns(UserWarning, match="line 1: 'Our list' was read as a title"):
        assert paths(read("Our list\n\nA > b\nA > c\n")) == {("A", "b"), ("A", "c")}


@pytest.mark.parametrize("text", [" r a\n a b\n a c\n", "r,a\n a,b\n a,c\n"])
def test_stray_spaces_before_edges_are_no_indentation(read, text):
    assert paths(read(text)) == {("a", "b"), ("a", "c")}


def test_two_parents_need_dag(read):
    text = "r a\nr b\na c\nb c\n"
    with pytest.raises(ValueError, match="lines 3 and 4: 'c' has two parents, 'a' and 'b'"):
        read(text)
    assert not read(text, dag=True).is_tree


def test_names_that_differ_by_case_or_form_are_merged_and_reported(read):
    with pytest.warns(UserWarning, match=r"'CAFÉ' \(line 4\).*'Cafe\\u0301' \(line 3\)"):
        taxonomy = read("Café > a\nCafé > b\nCafe\u0301 > c\nCAFÉ > d\n")
    assert paths(taxonomy) == {("Café", leaf) for leaf in "abcd"}


def test_a_workbook_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row, (code, name) in enumerate([("code", "title"), (1, "a"), (11, "b"), (110, "c")], 1):
        book.active.append([code, name])
        book.active.cell(row, 1).number_format = "0" * row
    book.save(tmp_path / "codes.xlsx")
    assert read_taxonomy(tmp_path / "codes.xlsx").path("0110") == ("a", "b", "c")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("A > b\nA >  > c\n", "line 2: level 2 is empty"),
        ("1 - A > b\n2 - A > c\n1 - A > d\n", "lines 1 and 3"),
        ("1 - A\n2 - A > b\n3 - A > c\nA > d\n", "line 4.*has no id"),
        ("id,parent\na1,\na2,a1\na3,a11\n", "line 4: the parent 'a11'.*Did you mean 'a1'"),
        ("id,parent\n1,\n2,3\n3,2\n", "cycle"),
        ("id,parent,name\n1,,a\n2,1,b, c\n", "line 3: 4 cells"),
        ("a\n    b\n  c\n", "line 3: 'c' lines up with no level"),
        ('{"a": ["b"],\n"c": [,]}', "line 2, column 7"),
        ('{"a": ["b"], "a": ["c"]}', "the key 'a' is in one object twice"),
        ('{"a": {"b": 1, "c": 2}}', "'b' holds 1, which could be its id"),
        ('{"n01": "tench", "n02": "goldfish"}', "no hierarchy"),
        ("[{}]", "has no rows"),
        (" > ".join("a" * 201), "limit of 200 levels"),
        ('{"a":' * 300 + "{}" + "}" * 300, "limit of 200 levels"),
        ("[" * 100_000, "nested too deeply"),
        (gzip.compress(b"a > b\n" * 1000)[:-12], "damaged or cut short"),
    ],
    ids=range(17),
)
def test_a_faulty_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_file_past_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("hitopk.io.taxonomy._file.MAX_CHARACTERS", 2**20)
    with pytest.raises(ValueError, match="limit of 1 MiB"):
        read(gzip.compress(b"a > b\n" * 2**18))


@pytest.mark.parametrize(
    ("name", "nodes", "depth", "label", "last"),
    [
        ("google-taxonomy-with-ids.en-US.txt", 5595, 7, "3237", "Live Animals"),
        ("google-taxonomy.en-US.txt", 5795, 7, "Animals & Pet Supplies", "Animals & Pet Supplies"),
        ("shopify-categories.txt", 10595, 8, "gid://shopify/TaxonomyCategory/ap-1", "Live Animals"),
        ("imagenet1k-tree.txt", 1784, 18, "n01440764", "n01440764"),
        ("inat2021-edges.csv", 16343, 7, "Sabella", "Sabella"),
        ("inat2021-categories.csv", 16343, 7, "Animalia > Annelida", "Annelida"),
        ("soc-2018.csv", 1447, 4, "11-1031", "Legislators"),
        ("naics-2022-codes.csv", 2125, 5, "31-33", "Manufacturing"),
    ],
)
def test_published_taxonomies(data, name, nodes, depth, label, last):
    taxonomy = read_taxonomy(data / "taxonomies" / name)
    assert f"{nodes} nodes, depth {depth}" in repr(taxonomy)
    assert taxonomy.path(label)[-1] == last


@pytest.mark.parametrize(
    ("sheet", "table", "classes", "tops"),
    [
        ("soc_structure_2018.xlsx", "soc-2018.csv", 867, 23),
        ("naics-2022-codes.xlsx", "naics-2022-codes.csv", 1012, 20),
    ],
)
def test_published_workbooks_agree_with_their_tables(data, sheet, table, classes, tops):
    one, other = (read_taxonomy(data / "taxonomies" / name) for name in (sheet, table))
    assert {x: one.path(x) for x in one.classes} == {x: other.path(x) for x in other.classes}
    assert (len(one.classes), len({path[0] for path in paths(one)})) == (classes, tops)


def test_iab_contradicts_itself_in_two_rows(data):
    with pytest.warns(UserWarning, match=r"wins: '376' \(line 232\)[^;]*; '497' [^;]*$"):
        taxonomy = read_taxonomy(data / "taxonomies" / "iab-content-taxonomy-3.1.tsv")
    assert taxonomy.path("497") == ("Sports", "Horse Racing")
    assert "704 nodes" in repr(taxonomy)


def test_wordnet_is_a_dag_and_class_lists_are_not_taxonomies(data):
    folder = data / "taxonomies"
    with pytest.raises(ValueError, match="'n02090827' has two parents"):
        read_taxonomy(folder / "imagenet1k-is_a.txt")
    assert len(read_taxonomy(folder / "imagenet1k-is_a.txt", dag=True).classes) == 1000
    for name in ("imagenet1k-synsets.txt", "imagenet_class_index.json"):
        with pytest.raises(ValueError, match="--classes"):
            read_taxonomy(folder / name)


def test_descriptions_are_keyed_as_the_taxonomy_names_its_nodes(tmp_path):
    file = tmp_path / "crops.csv"
    file.write_text("code,title,note\n01,Crops,Grown\n011,Cereals,\n012,Fruit,Sweet\n02,Fish,\n")
    assert hitopk.io.read_descriptions(file, ["note"]) == {"01": ["Grown"], "012": ["Sweet"]}


@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ({"a": ["b", "c"], "b": ["d"], "e": ["f"]}, {"abd", "ac", "ef"}),
        ({"a": ["b", "x"], "c": ["x"]}, {"ab", "ax", "cx"}),
        ({"b": "a", "d": "b", "f": "e"}, {"abd", "ef"}),
    ],
)
def test_a_mapping_gets_advice_that_builds_its_tree(mapping, expected):
    with pytest.raises(TypeError, match=r"use Taxonomy\.") as refusal:
        hitopk.HierarchicalClassifier(taxonomy=mapping).fit([[0], [1]], ["d", "f"])
    advice = str(refusal.value).partition("use ")[2].removesuffix(".")
    taxonomy = eval(advice, {"Taxonomy": hitopk.Taxonomy, "mapping": mapping})
    assert set(map("".join, paths(taxonomy))) == expected


def test_a_header_that_is_merged_over_two_rows_gives_no_node(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Code", "Title"], [None, "en", "fr"], ["1", "Farming", "Ferme"]):
        book.active.append(row)
    for row in (["11", "Crops", "Cultures"], ["12", "Animals", "Animaux"]):
        book.active.append(row)
    for cells in ("A1:A2", "B1:C1"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "codes.xlsx")
    assert paths(read_taxonomy(tmp_path / "codes.xlsx")) == {
        *(("Farming", "Crops"), ("Farming", "Animals"))
    }


def test_a_first_group_that_is_merged_downwards_keeps_its_rows(tmp_path):
    book, items = openpyxl.Workbook(), ["Schools", "Courts", "Army"]
    for row in (
        ["Public sector", items[0]],
        [None, items[1]],
        [None, items[2]],
        ["Trade", "Shops"],
    ):
        book.active.append(row)
    book.active.merge_cells("A1:A3")
    book.save(tmp_path / "tree.xlsx")
    columns = ["column 1", "column 2"]
    taxonomy = read_taxonomy(tmp_path / "tree.xlsx", layout="levels", columns=columns, header=0)
    assert paths(taxonomy) == {*(("Public sector", x) for x in items), ("Trade", "Shops")}


@pytest.mark.parametrize(
    "text",
    [
        "level 1,level 2,level 3\nSea,Fish,Eel\n#N/A,#N/A,Zinc\nSea,Fish,Cod\nSea,Weed,Kelp\n",
        "id,parent,name\n1,#N/A,Plants\n3,#REF!,Animals\n2,1,Trees\n",
    ],
)
def test_a_spreadsheet_s_error_moves_no_node(read, text):
    with pytest.raises(ValueError, match=r"line 3, column .*holds the error #"):
        read(text)
