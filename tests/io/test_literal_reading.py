"""Given its options, a file is read as it is written. A guess may lose nothing."""

import pytest

from hitopk import read_taxonomy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "tree").write_text(text, "utf-8")
        return read_taxonomy(tmp_path / "tree", **options)

    return read


def coded(codes):
    return "code,title\n" + "".join(
        f"{x},Kind {chr(97 + i % 26)}{'s' * (i // 26)}\n" for i, x in enumerate(codes)
    )


def paths(taxonomy):
    return {" > ".join(taxonomy.path(leaf)) for leaf in taxonomy.leaves()}


@pytest.mark.parametrize("options", [{}, {"layout": "parents", "columns": ["id", "up", "name"]}])
@pytest.mark.parametrize(
    ("rows", "child", "parent"),
    [
        ("3.0,,Pots\n3.1,3.0,Woks\n3.2,3.0,Pans\n4.0,,Cups\n4.1,4.0,Mugs\n", "3.1", "3.0"),
        ("3,,Pots\n17,3.0,Woks\n28,3.0,Pans\n4,,Cups\n55,4.0,Mugs\n", "17", "3"),
    ],
)
def test_an_id_keeps_its_point_and_pandas_floats_find_theirs(read, options, rows, child, parent):
    assert read("id,up,name\n" + rows, **options).parent(child) == parent


def test_levels_get_ids_only_from_a_column_that_is_named(read):
    text = "id,top,sub\n7,Pots,Woks\n9,Pots,Pans\n12,Cups,Mugs\n"
    options = {"layout": "levels", "columns": ["top", "sub"]}
    assert read(text, **options).classes == ("Pots > Woks", "Pots > Pans", "Cups > Mugs")
    assert read(text, **options, id_column="id").classes == ("7", "9", "12")
    with pytest.raises(ValueError, match="id_column is an option of the layout 'levels'"):
        read(text, layout="codes", id_column="id")


def test_a_first_row_that_may_be_data_is_never_dropped(read):
    text = "Cups,Mugs\nPots,Woks\nPots,Pans\nJars,Tins\nJars,Urns\n"
    with pytest.raises(ValueError, match=r"line 1: .* header=1\. .* header=0"):
        read(text)
    assert [len(read(text, header=line).classes) for line in (0, 1)] == [5, 4]


@pytest.mark.parametrize(
    ("codes", "child", "parent"),
    [
        ("4 4.1 4.2 4.3 4.4 4.5 4.7 4.8 4.10 4.11 4.12", "4.10", "4"),
        ("2 2.B 2.B.a 2.B.b 2.B.z 2.B.aa 2.B.ab", "2.B.aa", "2.B"),
        ("2 2.B 2.B.i 2.B.ii 2.B.iii 2.B.iv", "2.B.iii", "2.B"),
        ("07 07.1 07.10 07.2 07.21 07.29", "07.10", "07.1"),
    ],
)
def test_codes_that_count_on_are_siblings(read, codes, child, parent):
    assert read(coded(codes.split())).parent(child) == parent


def test_a_ten_that_could_follow_or_refine_is_refused_with_both_readings(read):
    text = coded(["4", "4.1", "4.2", "4.10", "4.11", "5", "5.1"])
    with pytest.raises(ValueError, match=r"2 ways(.|\n)*sep='\.'"):
        read(text)
    options = {"layout": "codes", "columns": ["code", "title"]}
    assert read(text, **options).parent("4.10") == "4.1"
    assert read(text, **options, sep=".").parent("4.10") == "4"


def test_code_levels_make_the_groups_that_have_no_rows(read):
    text = coded(["5311", "5312", "5320", "7100"])
    with pytest.raises(ValueError, match=r"code_levels=\(1, 2, 3, 4\)"):
        read(text)
    assert read(text, code_levels=[1, 2, 3, 4]).path("5312") == ("5", "53", "531", "Kind b")
    text = coded(["13", "13-2011.00", "13-2011.01", "15-1211.00"])
    assert read(text, code_levels=[2, 6]).path("13-2011.01") == ("Kind a", "13-2011", "Kind c")
    with pytest.raises(ValueError, match=r"line 3: .*lost a leading zero"):
        read(coded(["5311", "110"]), code_levels=[2, 4])
    with pytest.raises(ValueError, match="rising lengths"):
        read(text, code_levels=[2, 2])


@pytest.mark.parametrize("mangled", ["4E+012", "01-Feb", "2024-02-01"])
def test_codes_that_a_spreadsheet_changed_are_named(read, mangled):
    with pytest.raises(ValueError, match=r"into numbers or dates: .*\(line 5\)"):
        read(coded(["04", "04A", "04A10", mangled, "04B", "04B10"]))


def test_codes_that_were_saved_as_floats_are_named(read):
    with pytest.raises(ValueError, match=r"saved as numbers, such as 1\.0"):
        read(coded(["1.0", "11.0", "111.0", "112.0", "2.0", "21.0"]))


def test_codes_that_lost_their_zeros_are_not_left_out(read):
    rows = ["0,1,Army", "1,2,Ranks", "11,3,Cadets", "1,1,Farms", "11,2,Crops", "111,3,Oats"]
    with pytest.raises(ValueError, match="lost their leading zeros"):
        read("\n".join(["Nummer,Ebene,Titel", *rows, "112,3,Rye", "12,2,Herds", "121,3,Cows"]))


def test_a_code_and_its_parts_are_read_by_the_code_and_the_title(read):
    parts = [(a,) for a in (10, 20)] + [(a, b) for a in (10, 20) for b in (15, 35)]
    parts += [(a, b, c) for a in (10, 20) for b in (15, 35) for c in (40, 60)]
    rows = [
        ",".join(["Pr_" + "_".join(map(str, x)), *map(str, x), *[""] * (3 - len(x)), f"Part {i}x"])
        for i, x in enumerate(sorted(parts))
    ]
    taxonomy = read("\n".join(["Code,Group,Sub group,Section,Title", *rows]))
    assert len(taxonomy.classes) == 8
    assert taxonomy.path("Pr_10_15_60") == ("Part 0x", "Part 1x", "Part 3x")


def test_no_class_is_merged_into_another(read):
    assert paths(read("Gas > CO\nGas > Co\nPot > Wok\nPot > WOK\n")) == {
        *("Gas > CO", "Gas > Co", "Pot > Wok", "Pot > WOK")
    }
    with pytest.raises(ValueError, match="two classes have one id: '11' is 'Woks' on line 3"):
        read("code,title\n1,Pots\n11,Woks\n11,Pans\n12,Urns\n2,Cups\n21,Mugs\n")


def test_a_sign_before_a_number_is_part_of_a_name(read):
    assert read("Jars > Large >2l\nJars > Small <2l\n").path("Jars > Large >2l")[1] == "Large >2l"


def test_a_list_in_brackets_is_a_path_though_a_group_has_no_row(read):
    rows = ["pots; [pots]", "woks; [pots,woks]", "lids; [pots,pans,lids]", "urns; [pots,urns]"]
    assert paths(read("\n".join(["key; where", *rows]))) == {
        *("pots > woks", "pots > pans > lids", "pots > urns")
    }


@pytest.mark.parametrize(
    "text",
    [
        "# Pots\n- Woks\n  - Steel\n- Pans\n\n# Cups\n- Mugs\n",
        "# Pots\n1. Woks\n   1. Steel\n2. Pans\n# Cups\n1. Mugs\n",
        "# Our list\n## Pots\n### Woks\n* Steel\n### Pans\n## Cups\n* Mugs\n",
        "# Pots\n## Woks\n### Steel\n## Pans\n# Cups\n## Mugs\n",
        "# Our list\n# Revised\n- Pots\n  - Woks\n    - Steel\n  - Pans\n- Cups\n  - Mugs\n",
    ],
)
def test_markdown_headings_are_levels(read, text):
    assert paths(read(text)) == {"Pots > Woks > Steel", "Pots > Pans", "Cups > Mugs"}


def test_a_row_that_starts_like_a_comment_is_kept_where_columns_are_named(read):
    text = "# Made today, by us\ngroup,item\nPens,Red\n# 2 pencils,Soft\n# The end\n"
    assert paths(read(text, layout="levels", columns=["group", "item"])) == {
        *("Pens > Red", "# 2 pencils > Soft")
    }


def test_a_column_of_depths_needs_no_heading(read):
    text = "1;-;Car\n2;-;Fuel\n3;-;Diesel\n2;-;Tyres\n1;+;Pay\n2;+;Bonus\n"
    for options in ({}, {"layout": "indented", "columns": ["column 1", "column 3"]}):
        assert paths(read(text, **options)) == {"Car > Fuel > Diesel", "Car > Tyres", "Pay > Bonus"}


def test_dotted_codes_of_several_widths_go_by_their_separator(read):
    text = coded(["1.1.1", "1.1.2", "1.10.1", "10.1.1"])
    with pytest.raises(ValueError, match="no fixed lengths"):
        read(text, code_levels=[1, 2, 3])
    assert read(text, sep=".").path("1.10.1") == ("1", "1.10", "Kind c")


def test_na_at_the_end_of_several_groups_is_no_class(read):
    text = "level1,level2,level3\nPots,Woks,Steel\nPots,Pans,NA\nCups,Mugs,NA\n"
    assert paths(read(text)) == {"Pots > Woks > Steel", "Pots > Pans", "Cups > Mugs"}


def test_a_class_with_no_links_is_kept_and_an_untagged_name_wins(read):
    owl = ':p r:label "Töpfe"@de, "Pots" . :w r:subClassOf :p ; r:label "Wok"@de, "Woks" .'
    assert paths(read(PREFIXES + owl + ' :c a owl:Class ; r:label "Cups" .')) == {
        "Pots > Woks",
        "Cups",
    }


PREFIXES = """@prefix s: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://x/> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix r: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix iso: <http://purl.org/iso25964/skos-thes#> .
"""


@pytest.mark.parametrize(
    "text",
    [
        PREFIXES
        + """:p s:prefLabel "Pots"@en ; iso:narrowerPartitive :l .
        :l s:prefLabel "Deckel"@de, "Lids" .
        :old s:broader :p ; owl:deprecated true . :gone a s:Concept ; owl:deprecated true .
        :w s:prefLabel "Woks"@en ; s:broader :old .
        :s s:prefLabel "Steel"@en ; s:broaderTransitive :w, :old .
        :c s:prefLabel "Cups"@en . :m s:prefLabel "Mugs"@en ; iso:broaderGeneric :c .""",
        PREFIXES
        + """:p r:label "Pots" ; r:subClassOf owl:Thing . :l r:label "Lids" ; r:subClassOf :p, [] .
        :w r:label "Woks" ; r:subClassOf :p . :s r:label "Steel" ; r:subClassOf :w .
        :c r:label "Cups" . :m r:label "Mugs" ; r:subClassOf :c .""",
        "".join(
            f"[Term]\nid: X:{name}\nname: {name}\n{link}\n"
            for name, link in {
                "Pots": "",
                "Lids": "relationship: part_of X:Pots",
                "Woks": "is_a: X:Pots\nrelationship: part_of X:Cups",
                "Steel": "is_a: X:Woks",
                "Old": "is_obsolete: true",
                "Cups": "is_a: X:Old",
                "Mugs": "is_a: X:Cups",
            }.items()
        ),
    ],
    ids=["skos", "owl", "obo"],
)
def test_a_vocabulary_follows_every_kind_of_link_and_drops_what_is_deprecated(read, text):
    assert paths(read(text)) == {"Pots > Lids", "Pots > Woks > Steel", "Cups > Mugs"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("no-ninth-child.csv", "Tools > Hammers"),
        ("code-and-its-parts-3.csv", "Clay panels > Clay rails > Clay hooks"),
        ("code-and-its-parts-4.csv", "Tools > Saws > Hand saws > Hacksaws"),
        ("ids-end-in-zero.csv", "Tools > Saws"),
        ("bracket-paths.csv", "tools > drills > hand_drills"),
        ("other-broader-links.ttl", "Tools > Planes"),
        ("classes.owl", "Tools > Saws"),
        ("r-na-taxonomy.csv", "Toys > Kites"),
    ],
)
def test_the_shared_samples_that_are_easily_misread(data, name, expected):
    assert expected in paths(read_taxonomy(data.parent / "inputs" / "misread" / name))
