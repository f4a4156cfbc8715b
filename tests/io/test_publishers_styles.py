"""Made-up files in the styles that publishers use, each with the tree that it means."""

import ast
import json
import re

import pytest

from hitopk import read_taxonomy
from hitopk.io import read_descriptions

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SKOS = "http://www.w3.org/2004/02/skos/core#"
TOOLS = "tools > saws > hacksaws; tools > saws > jigsaws; tools > files; toys > kites"
SHALLOW = "tools > saws; tools > files; toys > kites"
NODES = [
    ("tools", None),
    ("saws", 0),
    ("hacksaws", 1),
    ("jigsaws", 1),
    ("files", 0),
    ("toys", None),
]
NODES += [("kites", 5)]


def lines(pattern, codes, head=""):
    """Write the nodes of TOOLS with some codes, one a line."""
    codes, depths = codes.split(), [1, 2, 3, 3, 2, 1, 2]
    return head + "".join(
        pattern.format(
            i=i, code=codes[i], name=name, up="" if up is None else codes[up], depth=depths[i]
        )
        + "\n"
        for i, (name, up) in enumerate(NODES)
    )


def records(make):
    below = [[i for i, (_, up) in enumerate(NODES) if up == own] for own in range(len(NODES))]
    return [make(i, name, up, below[i]) for i, (name, up) in enumerate(NODES)]


def nested(make, up=None):
    return [make(i, name, nested(make, i)) for i, (name, x) in enumerate(NODES) if x == up]


TABLES = {
    "level and long notes": lines(
        '{depth},{code},{name},"Of {name}.\nTasks, such as:\n- work",',
        "1 11 111 112 12 0 01",
        "Level,ISCO 08 Code,Title EN,Definition,Notes\n",
    ),
    "names of levels": lines(
        "{depth},Tier {depth} group,{code},{name}",
        "1 11 111 112 12 2 21",
        "Level,Hierarchical structure,Code,Class title\n",
    ),
    "check digits, languages": lines(
        "{code};{name}ы;{name}en;{name}",
        "03000000-1 03100000-2 03110000-5 03120000-8 03200000-3 30000000-9 30100000-0",
        "CODE;BG;DE;EN\n",
    ),
    "padded pairs": lines(
        "{code},{name}",
        "10000000 10100000 10101500 10101600 10110000 11000000 11100000",
        "Code,Title\n",
    ),
    "padded after a dash": lines(
        "{code},{name}", "11-0000 11-1000 11-1010 11-1020 11-2000 13-0000 13-1000", "code,title\n"
    ),
    "wild cards": lines(
        "{code},{name}", "07. 07.10.-v 07.10.Ab 07.10.De 07.30.+p 08. 08.20.-a", "code,title\n"
    ),
    "wild cards after a letter": lines(
        "{code},{name}", "07.10.-v 07.10.E- 07.10.eb 07.10.ef 07.10.Gk 07.20.-a 07.20.Bc"
    ),
    "tens above their units": lines(
        "{code},{name}", "00. 01. 01.10.-m 01.30.+y 02. 10. 11.", "code,title\n"
    ),
    "ranges": lines("{code}\t{name}", "A00-B99 A00-A09 A00 A01 A15-A19 C00-D48 C00-C14"),
    "name then number": lines(
        "{name};{code}", "A01 A01.111 A01.111.005 A01.111.050 A01.236 A02 A02.165"
    ),
    "fixed widths": lines(
        "0000{i} {code:7} 0 {name:20}{name}", "A00 A001 A0010 A0011 A009 A01 A010"
    ),
    "dashes past nine": lines("{code},{name}", "X1 X1-1 X1-1-1 X1-1-2 X1-10 X10 X10-1"),
    "order, level and parent": lines(
        "39848{i},{depth},{code},{up},{name},{code}",
        "A 01 01.1 01.2 02 B 05",
        "Order,Level,Code,Parent,Description,Reference\n",
    ),
    "key and parent key": lines(
        "{code},{up},9{i}00,{name}", "100 7 31 32 8 101 9", "Key,Parent key,Code,Title\n"
    ),
    "level alone": lines("{name},{depth}", "a b c d e f g", "name,level\n"),
    "bars and tabs": lines("{code}\t|\t{up}\t|\t{name}\t|\t1\t|", "20 31 47 48 52 60 75"),
    "markdown": lines(
        "| {code} | {name} |", "1 11 111 112 12 2 21", "| code | title |\n|---|---|\n"
    ),
    "fields on a line": lines(
        "parent: {up:6}  child: {code:6}  name: {name}", "C C1 C15 C16 C2 E E1"
    ).replace("parent:    ", "parent: None"),
    "ids, then ragged levels": "1,tools,,\n"
    "3207,tools,saws,\n"
    "2,tools,saws,hacksaws\n"
    "3,tools,saws,jigsaws\n"
    "32,tools,files,\n"
    "21,toys,,\n"
    "23,toys,kites,\n",
    "a stair of codes and names": "Our list\n"
    "A,tools,,\n"
    ",01,saws,\n"
    ",,011,hacksaws\n"
    ",,012,jigsaws\n"
    ",02,files,\n"
    "B,toys,,\n"
    ",06,kites,\n",
    "stair under a title": lines(
        "http://x.org/{code},t:{code},{{{depth}}},,{name},Of {name}.",
        "01000 20002 20003 20010 20011 02000 20020",
        "Topics,,,,,,,\n"
        "URI,QCode (flat),Level1/Code,Level2/Code,Level3/Code,"
        "RetiredDate,Name (en-GB),Definition (en-GB)\n",
    )
    .replace("{1}", "#,,")
    .replace("{2}", ",#,")
    .replace("{3}", ",,#"),
    "levels with definitions": "Version,Key,Segment,Segment Title,Segment Definition,"
    "Family,Family Title,Class,Class Title,Synonym\n"
    "v9,501,10,tools,All tools.,,,,,\n"
    "v9,77,10,tools,All tools.,1010,saws,,,\n"
    "v9,78,10,tools,All tools.,1010,saws,101015,hacksaws,bow\n"
    "v9,79,10,tools,All tools.,1010,saws,101016,jigsaws,\n"
    "v9,12,10,tools,All tools.,1011,files,,,\n"
    "v9,13,11,toys,,,,,,\n"
    "v9,14,11,toys,,1110,kites,,,\n",
    "codes kept for excel": lines(
        '="{code:.2}",="{code}",{name}',
        "01 01.01 01.0101 01.0102 01.02 03 03.01",
        "Family,Code,Title\n",
    ),
    "padded with x": lines("{code}\t{name}", "00-XX 00Axx 00A05 00A06 00-01 01-XX 01-02"),
    "a range under a code": lines("{code},{name}", "0 01-05 011 021 06 1 11", "code,title\n"),
    "padded from zero": lines("{code},{name}", "000 010 011 012 020 100 110", "code,title\n"),
    "indented notes in quotes": lines(
        '{code},{name},"Has:\n  - {name}\n - more\n   - still more",,,',
        "1 11 111 112 12 2 21",
        "Code,Description,This has,This also has,Rulings,This lacks\n",
    ),
    "another classification beside": lines(
        "{code},{name},9{code:.2}{depth}", "1 11 111 112 12 2 21", "code,title,theirs\n"
    )
    .replace("911\n", "9\n")
    .replace("921\n", "8\n")
    .replace("9112\n", "91\n")
    .replace("9212\n", "81\n"),
    "dashes before the names": lines(
        "http://x.org/{i},{depth}{name}", "a b c d e f g", "URI,Title\n"
    )
    .replace(",1", ",")
    .replace(",2", ",- ")
    .replace(",3", ",- - "),
    "spaces in codes": lines(
        "{code},{name}",
        "23_00_00 23_11_00 23_11_13 23_11_15 23_13_00 41_00_00 41_11_00",
        "No,Title\n",
    ).replace("_", " "),
    "letters": lines("{code},{name}", "A AB ABA ABC AC B BA", "Code,Heading\n"),
    "numbers with a last dot": lines("{code} {name}", "1. 1.1. 1.1.9. 1.1.10. 1.2. 2. 2.1."),
    "a first slash": "/tools\n/tools/saws\n/tools/saws/hacksaws\n/tools/saws/jigsaws\n"
    "/tools/files\n/toys\n/toys/kites\n",
    "slashes": "Node ID,Node Path\n"
    "9,tools\n"
    "14,tools/saws\n"
    "3,tools/saws/hacksaws\n"
    "71,tools/saws/jigsaws\n"
    "5,tools/files\n"
    "66,toys\n"
    "8,toys/kites\n",
}
TABLES["stair under a title"] = re.sub(r"(t:\d+)(,+)#", r"\1\2\1", TABLES["stair under a title"])
DOCUMENTS = {
    "concepts": {
        "uri": "x",
        "hasTopConcept": ["u:0", "u:5"],
        "prefLabel": {"en": "All"},
        "conceptSet": records(
            lambda i, name, up, below: (
                {
                    "uri": f"u:{i}",
                    "qcode": f"q:{i}",
                    "type": ["c"],
                    "prefLabel": {"de": name + "n", "en-GB": name},
                    "narrower": [f"u:{x}" for x in below],
                }
                | ({} if up is None else {"broader": [f"u:{up}"]})
            )
        ),
    },
    "child ids": records(
        lambda i, name, up, below: {
            "id": f"/m/{name}",
            "name": name,
            "examples": ["a"],
            "child_ids": [f"/m/{NODES[x][0]}" for x in below],
        }
    ),
    "aliases": records(
        lambda i, name, up, below: {
            "alias": name[:4],
            "title": name,
            "parents": [] if up is None else [NODES[up][0][:4]],
        }
    ),
    "verticals": {
        "version": "1",
        "verticals": [
            {
                "name": "V",
                "prefix": "v",
                "categories": records(
                    lambda i, name, up, below: {
                        "id": f"g{i}",
                        "level": 0,
                        "name": name,
                        "parent_id": None if up is None else f"g{up}",
                        "attributes": [{"id": "a1", "name": "Color"}],
                        "children": [{"id": f"g{x}", "name": NODES[x][0]} for x in below],
                    }
                ),
            }
        ],
    },
    "parent objects": records(
        lambda i, name, up, below: {
            "id": i + 1,
            "name": name,
            "parent": None if up is None else {"id": up + 1, "name": NODES[up][0]},
        }
    ),
    "sizes": {
        "name": "all",
        "children": nested(
            lambda i, name, below: {
                "name": name,
                **({"children": below} if below else {"size": 100 + i}),
            }
        ),
    },
    "other keys": nested(lambda i, name, below: {"Bezeichnung": name, "Zweige": below}),
    "attributes": nested(
        lambda i, name, below: {
            "name": name,
            "options": [{"name": "Blue", "rgb": "00f"}],
            "children": below,
        }
    ),
    "parents to children": {
        "tools": ["saws", "files"],
        "saws": ["hacksaws", "jigsaws"],
        "toys": ["kites"],
    },
    "keyed with fields": {
        "tools": {
            "id": 1,
            "children": {
                "saws": {"id": 2, "children": {"hacksaws": {"id": 3}, "jigsaws": {"id": 4}}},
                "files": {"id": 5},
            },
        },
        "toys": {"id": 6, "children": {"kites": {"id": 7}}},
    },
    "by column": {
        "id": list(range(1, 8)),
        "name": {str(i): name for i, (name, _) in enumerate(NODES)},
        "parent": [None if up is None else up + 1 for _, up in NODES],
    },
    "a response": {
        "meta": {"code": 200},
        "response": {
            "categories": nested(lambda i, name, below: {"name": name, "categories": below})
        },
    },
    "keyed, in languages": dict(
        records(
            lambda i, name, up, below: (
                f"en:{i}x",
                {"name": {"en": name, "fr": f"le {name}"}}
                | ({} if up is None else {"parents": [f"en:{up}x"]})
                | ({"children": [f"en:{x}x" for x in below]} if below else {}),
            )
        )
    ),
    "a key for each level": [
        {
            "sector": "tools",
            "trades": [{"trade": "saws", "subs": ["hacksaws", "jigsaws"]}, {"trade": "files"}],
        },
        {"sector": "toys", "trades": [{"trade": "kites"}]},
    ],
    "lists of names": [
        {"id": 70 + i, "group": "ab"[i % 2], "hierarchy": path.split("/")}
        for i, path in enumerate(re.findall(r"\d,(.*)", TABLES["slashes"]))
    ],
    "json-ld": [
        {"@id": f"http://x/{name}", SKOS + "prefLabel": name}
        | ({} if up is None else {SKOS + "broader": {"@id": f"http://x/{NODES[up][0]}"}})
        for name, up in NODES
    ],
}
GROUPED = {
    "sections": "sic_code,sic_description,section,section_description,sic_version\n"
    "01110,saws,A,tools,SIC 2007\n"
    "01120,files,A,tools,SIC 2007\n"
    "05101,kites,B,toys,SIC 2007\n",
    "leaf first": "topic_id,topic_name,field_id,field_name,url\n"
    "10001,saws,17,tools,http://a\n"
    "10002,files,17,tools,http://b\n"
    "10003,kites,22,toys,http://c\n",
    "local numbers": "major,major_label,minor,minor_label\n"
    "1,tools,1,saws\n"
    "1,tools,2,files\n"
    "2,toys,1,kites\n",
    "two languages": "category_en,category_fr,subcategory_en,subcategory_fr\n"
    "tools,outils,saws,scies\n"
    "tools,outils,files,limes\n"
    "toys,jouets,kites,cerfs\n",
    "data set": json.dumps(
        {
            "info": {"year": 1},
            "images": [{"id": 1, "file_name": "a"}],
            "categories": [
                {"supercategory": a, "isthing": int(a == "toys"), "id": i, "name": b}
                for i, (a, b) in enumerate(
                    [("tools", "saws"), ("tools", "files"), ("toys", "kites")], 1
                )
            ],
        }
    ),
}


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "tree").write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
        return tmp_path / "tree"

    return file


def shown(taxonomy):
    return "; ".join(" > ".join(taxonomy.path(leaf)) for leaf in taxonomy.leaves())


@pytest.mark.parametrize("style", [*TABLES, *DOCUMENTS, *GROUPED])
def test_a_style_is_read_with_no_option(file, style):
    taxonomy = read_taxonomy(file({**TABLES, **DOCUMENTS, **GROUPED}[style]))
    assert shown(taxonomy) == (SHALLOW if style in GROUPED else TOOLS)


@pytest.mark.parametrize(
    "footer", ["Source: our office,\n", "\nLast revised in May,\n", "Total,7\n"]
)
def test_a_footer_is_no_node(file, footer):
    with pytest.warns(UserWarning, match="notes below the table"):
        taxonomy = read_taxonomy(
            file(lines("{code},{name}", "1 11 111 112 12 2 21", "code,title\n") + footer)
        )
    assert shown(taxonomy) == TOOLS


def test_a_footer_keeps_to_the_table_s_margin(file):
    stair = "".join(f",{x}\n" for x in TABLES["a stair of codes and names"].splitlines()[1:])
    with pytest.warns(UserWarning, match="notes below the table"):
        assert shown(read_taxonomy(file(f"Our list,,,,\n{stair},© Our office,,,\n"))) == TOOLS


def test_a_note_under_each_row_is_no_node(file):
    rows = ["10,tools,1010,saws", ",,1020,files", "20,toys,2010,kites"]
    text = "Sector,,Industry,\n" + "".join(f"{x}\n,,,Makers of {x[-4:]} and such.\n" for x in rows)
    with pytest.warns(UserWarning, match="every other row from line 3"):
        assert shown(read_taxonomy(file(text))) == SHALLOW


def test_codes_that_cross_a_column_of_groups_are_not_taken_unasked(file):
    areas = {11: "life", 12: "arts", 13: "life", 14: "law"}
    rows = [f"{a}0{b},Field {a}{b},{x}\n" for a, x in areas.items() for b in range(6)]
    with pytest.raises(ValueError, match=r"2 ways(.|\n)*layout='levels', columns=\['area'"):
        read_taxonomy(file("code,title,area\n1000,Any field,all\n" + "".join(rows)))


@pytest.mark.parametrize("flags", ["on on on off off off", "Taxed Exempt Exempt Taxed Taxed Taxed"])
def test_a_list_with_a_column_of_two_values_is_not_taken_unasked(file, flags):
    rows = zip(
        range(1, 7), ["awl", "saw", "kite", "file", "top", "axe"], flags.split(), strict=True
    )
    text = "id,name,state\n" + "".join(f"p{i},{name},{flag}\n" for i, name, flag in rows)
    with pytest.raises(ValueError, match=r"no sure hierarchy.*columns=\['state', 'id', 'name'\]"):
        read_taxonomy(file(text))
    assert read_taxonomy(file(text.replace("state", "category"))).depth == 2


def test_a_column_of_parents_is_never_the_lowest_level(file):
    rows = ["all,Everything,", "saw,Saws,0", "top,Tops,0", "saw,Saws,1", "top,Tops,2"]
    with pytest.raises(ValueError, match="line 5: the parent '1' has no row"):
        read_taxonomy(file("\n".join(["code,name,parent_id", *rows])))


def test_one_stray_code_does_not_take_a_level_from_the_others(file):
    codes = ["010000", "010100", "010200", "020000", "020100", "090909"]
    codes += [f"{x}0{i}" for x in ("0101", "0102", "0201") for i in range(1, 5)]
    with pytest.warns(UserWarning, match="090909 is under the root"):
        taxonomy = read_taxonomy(file("code\n" + "\n".join(sorted(codes))))
    assert taxonomy.path("010203") == ("010000", "010200", "010203")


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("subcategory,level 1,level 2", "{2},{0},{1}"),
        ("uid,level 3,level 1,level 2", "u{i},{2},{0},{1}"),
        ("subphylum,infraorder,subtribe,seen as", "{0},{1},{2},subphylum"),
        ("id,key,group,category", "{i},{2},{0},{1}"),
    ],
)
def test_the_lowest_level_is_kept_by_its_names_wherever_it_stands(file, head, row):
    paths = [
        f"{top} > {top} {kind} > {kind} {top} {size}"
        for top in ("tools", "toys")
        for kind in ("wooden", "steel")
        for size in ("small", "middling", "large")
    ]
    rows = [row.format(*path.split(" > "), i=i) for i, path in enumerate(paths)]
    assert shown(read_taxonomy(file("\n".join([head, *rows])))) == "; ".join(paths)


def test_a_column_that_groups_the_top_level_is_not_left_out_in_silence(file):
    tops = {"saws": "work", "awls": "work", "kites": "play", "tops": "play"}
    rows = [f"{x},{x} {size},{use}" for x, use in tops.items() for size in ("small", "large")]
    with pytest.warns(UserWarning, match=r"\['use'\] divide the rows too"):
        read_taxonomy(file("\n".join(["level 1,level 2,use", *rows])))


def test_a_level_that_may_fit_by_chance_is_not_taken_unasked(file):
    rows = ["tools,old,saws", "tools,new,files", "tools,new,awls", "toys,odd,kites"]
    text = "Bereich,Art,Zweig,Stand\n" + "".join(f"{x},2021-01-01\n" for x in rows)
    with pytest.raises(ValueError, match=r"columns=\['Bereich', 'Zweig'\]"):
        read_taxonomy(file(text))


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("parent,child,type\na,b,x\na,c,y\nd,e,y\nd,f,x\n", ("b", "c", "e", "f")),
        (
            "Department,Category,Subcategory\na,b,c\na,d,e\nf,g,h\n",
            ("a > b > c", "a > d > e", "f > g > h"),
        ),
        ("parent,id,type\n1,51,x\n1,62,y\n2,75,y\n2,87,x\n", ("51", "62", "75", "87")),
        (
            "L1 code,L1 name,L2 code,L2 name\n10,a,,\n10,a,1010,b\n10,a,1020,c\n20,d,2010,e\n",
            ("a", "a > b", "a > c", "d > e"),
        ),
    ],
)
def test_other_columns_do_not_change_the_labels(file, text, classes):
    assert read_taxonomy(file(text)).classes == classes


@pytest.mark.parametrize(
    "text",
    [
        "code,title\n" + "".join(f"{i},Item {i}x\n" for i in range(1000, 1300)),
        "code,title\n" + "".join(f"{i},Item {i}x\n" for i in range(1, 200) if i % 7),
        "code,title\n01110,oats\n01120,rice\n01300,plants\n01410,cows\n02100,trees\n10110,meat\n",
        "id,name,count,updated\n1,a,2,2020-01-01\n2,b,2,2020-01-01\n3,c,1,2020-01-02\n",
        "code,title\n01,a\n01.1,b\n02,c\n02.1,d\nA,e\nB,f\n",
        '<?xml version="1.0"?>\n<a>\n  <b>x</b>\n  <b>y</b>\n</a>\n',
        "- id: a\n  name: A\n  children:\n  - b\n- id: b\n  name: B\n",
        '{"A": {"01": "Crops", "02": "Trees"}}',
        "id,name,colour,price\n4,a,red,1.5\n7,b,blue,2.5\n8,c,red,3.5\n9,d,blue,1.5\n",
        '{"images": [{"id": 7, "file": "a"}], "labels": [{"id": 1, "name": "b"}]}',
        '{"graphs": [{"id": "g", "nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"sub": "a"}]}]}',
        ",Part one\n0111,oats\n0112,rice\n0130,hay\n,Part two\n0510,coal\n0520,peat\n0610,oil\n",
    ],
    ids=range(12),
)
def test_what_shows_no_sure_tree_is_refused(file, text):
    with pytest.raises(ValueError, match=r"no (sure )?hierarchy|XML|YAML|its id|unlike|edges"):
        read_taxonomy(file(text))


def test_rival_readings_are_shown_and_their_options_give_them(file):
    path = file(
        json.dumps(
            [
                dict(zip(["Farbe", "Form", "Ding"], x.split(), strict=True))
                for x in [
                    "red round ball",
                    "red flat mat",
                    "blue round globe",
                    "blue flat map",
                    "blue flat pad",
                ]
            ]
        )
    )
    with pytest.raises(ValueError, match="can be read in 3 ways") as refusal:
        read_taxonomy(path)
    offers = re.findall(r"'(.*)' with layout='(\w+)', columns=(.*)", str(refusal.value))
    assert {x[0] for x in offers} == {"red > ball", "round > ball", "red > round > ball"}
    for example, layout, columns in offers:
        assert example in read_taxonomy(path, layout=layout, columns=ast.literal_eval(columns))


def test_a_separator_is_advised_only_if_it_gives_a_tree(file):
    with pytest.raises(ValueError, match=r"pass sep='\.'"):
        read_taxonomy(path := file("sci.med\nsci.space\nrec.autos\nrec.sport.hockey\n"))
    assert read_taxonomy(path, sep=".").depth == 3
    places = "/a/abbey\n/a/alley\n/a/arena/hockey\n/b/bar\n/b/barn\n/b/bay\n"
    numbered = "".join(f"{x} {i}\n" for i, x in enumerate(places.split()))
    for text in ("a.b\nc.d\ne.f\n", places, numbered, "http://x/a\nhttp://x/b\n"):
        with pytest.raises(ValueError, match="--classes"):
            read_taxonomy(file(text))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a > b\n", {"sheet": "x"}, "not a workbook"),
        ('{"a": ["b"]}', {"layout": "codes"}, "not in the layout 'codes'"),
        ("a\n b\n c\n", {"layout": "edges"}, "not in the layout 'edges'"),
        ("id,name\n5,a\n7,b\n", {"layout": "codes"}, "no hierarchy in the layout"),
        ("a > b\na > c\n", {"layout": "paths", "columns": ["x"]}, "no column 'x'"),
        ("[Term]\nid: A:1\nname: a\n", {"layout": "paths"}, "not in the layout 'paths'"),
    ],
)
def test_an_option_that_cannot_be_obeyed_is_refused(file, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_taxonomy(file(text), **options)


TURTLE = f"""# Ours
@prefix s: <{SKOS}> . @prefix xl: <http://www.w3.org/2008/05/skos-xl#> . @prefix : <http://x/> .
:all a s:ConceptScheme ; s:prefLabel "All" .
:t s:prefLabel "outils"@fr, "tools"@en ; s:narrower :s .
:s s:prefLabel "saws"@en-GB ; s:altLabel "blades"@en, "scies"@fr ; s:definition "They cut."@en .
:f xl:prefLabel [ xl:literalForm "files"@en ] ; s:broader :t ; s:related :s .
:y a s:Concept ; s:prefLabel "toys" . :k s:prefLabel "kites"@en ; s:broader :y .
"""
OBO = """format-version: 1.2
[Term]
id: X:t
name: tools
[Term]
id: X:s
name: saws
def: "They cut." [ref:1]
synonym: "blades" EXACT []
is_a: X:t {source="us"} ! tools

[Term]
id: X:f
name: files
is_a: X:t
relationship: part_of X:y ! toys

[Term]
id: X:old
is_obsolete: true

[Term]
id: X:y
name: toys

[Term]
id: X:k
name: kites
is_a: X:y

[Typedef]
id: part_of
"""


@pytest.mark.parametrize(
    ("text", "saws"), [(TURTLE, "http://x/s"), (OBO, "X:s")], ids=["skos", "obo"]
)
def test_a_vocabulary_gives_its_tree_and_descriptions(file, text, saws):
    assert set(shown(read_taxonomy(file(text))).split("; ")) == set(SHALLOW.split("; "))
    assert read_descriptions(file(text)) == {saws: ["They cut.", "blades"]}


def test_a_vocabulary_opens_no_other_file(file, tmp_path):
    (other := tmp_path / "other.obo").write_text("[Term]\nid: X:z\nis_a: X:t\n")
    assert "X:z" not in read_taxonomy(file(f"import: {other}\n{OBO}"))
    rdf = '<!DOCTYPE r [<!ENTITY e {}>]><r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"/>'
    for entity in (f'SYSTEM "{other.as_uri()}"', '"&a;&a;"'):
        with pytest.raises(ValueError, match="XML entity"):
            read_taxonomy(file(rdf.format(entity)))
    with pytest.raises(ValueError, match="not readable RDF"):
        read_taxonomy(file({"@context": other.as_uri(), "@id": "x", SKOS + "broader": "y"}))


def test_descriptions_come_from_nested_records_and_from_paths(file):
    tree = [{"name": "a", "hint": "Top", "children": [{"name": "b", "hint": ["x", "y"]}]}]
    assert read_descriptions(file(tree), ["hint"]) == {"a": ["Top"], "a > b": ["x", "y"]}
    assert read_descriptions(file("path,note\na > b,x\na > c,\n"), ["Note"]) == {"a > b": ["x"]}


INPUTS = {
    "level-and-code.csv": (10, 4, "111", "Makers > Builders > Brick layers"),
    "pandas-index.csv": (6, 4, "6", "Nut > Almond"),
    "broader-uri.csv": (7, 2, "http://example.org/j2", "g1 > g11 > j1 > j2"),
    "level-uri-term.csv": (5, 3, "http://example.org/a1", "crafts > joinery"),
    "stepped-level-codes.csv": (6, 3, "t:35", "tools > saws > hacksaws"),
    "section-column.csv": (5, 3, "1110", "A > Growing oats"),
    "zero-padded-codes.csv": (6, 3, "71110000", "tools > saws > hacksaws"),
    "dotted-then-digits.csv": (16, 8, "X10.00", "Wing faults > Left wing fault > Left wing dent"),
    "parent-tab-children.taxonomy": (9, 6, "jigsaws", "tools > saws > jigsaws"),
    "labelname-subcategory.json": (5, 3, "/m/saw", "/m/tool > /m/saw"),
    "child-ids.json": (5, 3, "/t/2", "Tools > Saw"),
    "supercategory.json": (5, 3, "1", "tool > saw"),
    "wrapped-records.json": (4, 2, "0101", "Tools > Saws"),
    "every-node-with-stubs.json": (4, 2, "c3", "Tools > Saws > Hacksaws"),
    "skos.ttl": (5, 3, "http://example.org/pecan", "nut > pecan"),
    "skos.rdf": (4, 2, "http://example.org/pecan", "nut > pecan"),
    "terms.obo": (3, 2, "EX:2", "tool > saw"),
    "nodes.dmp": (5, 3, "47", "20 > 31 > 47"),
    "parent-by-line.tree": (6, 3, "hacksaw", "tool > saw > hacksaw"),
    "ascii-tree.txt": (6, 3, "shop > tools > saws", "shop > tools > saws"),
    "lettered-sections.csv": (12, 4, "02", "Agriculture > Forestry"),
    "constant-first-column.csv": (6, 4, "Nut > Pecan", "Nut > Pecan"),
}


@pytest.mark.parametrize("name", INPUTS)
def test_the_shared_samples(data, name):
    if not (path := data.parent / "inputs" / "taxonomies" / name).exists():
        pytest.skip("the sample taxonomies are absent")
    taxonomy, label = read_taxonomy(path), INPUTS[name][2]
    names = " > ".join(taxonomy.path(label)).replace("http://example.org/", "")
    assert (len(taxonomy.edges), len(taxonomy.leaves()), label, names) == INPUTS[name]


def test_two_ids_with_one_path_are_two_classes(file):
    with pytest.warns(UserWarning, match=r"'1' and '4' \(line 5\)"):
        taxonomy = read_taxonomy(file("id,category\n1,a > b\n2,a > c\n3,d > e\n4,a > b\n"))
    assert taxonomy.path("1") == taxonomy.path("4") == ("a", "b")
    assert taxonomy.classes == ("1", "2", "3", "4")


def test_a_padded_code_whose_parent_is_missing_is_reported(file):
    codes = [f"{a}{b}{c}0" for a in (11, 25, 37) for b in range(4) for c in range(4) if b or not c]
    with pytest.warns(UserWarning, match="no row, so 11710 is under 11000"):
        taxonomy = read_taxonomy(
            file("code,title\n" + "".join(f"{x},A {x}\n" for x in [*codes, 11710]))
        )
    assert (taxonomy.parent("11710"), taxonomy.parent("11310")) == ("11000", "11300")


def test_padded_codes_may_skip_a_level_or_run_past_nine(data, file):
    whole = read_taxonomy(data / "taxonomies" / "soc-2018.csv")
    codes = sorted(child for _, child in whole.edges)
    with pytest.warns(UserWarning, match="no row"):
        taxonomy = read_taxonomy(file("code\n" + "\n".join(codes)))
    assert set(taxonomy.edges) == set(whole.edges)


@pytest.mark.parametrize(
    "codes", ["1 11 111 2 21 211 0 1 11 110", "1 101 102 2 201 9 901 10 1001 11 1101"]
)
def test_codes_that_lost_their_zeros_are_refused(file, codes):
    rows = [f"{code},Kind {chr(97 + i)}\n" for i, code in enumerate(codes.split())]
    with pytest.raises(ValueError, match="lost their leading zeros"):
        read_taxonomy(file("code,title\n" + "".join(rows)))


def test_codes_nest_under_a_group_that_has_no_row(file):
    rows = ["2654,saws,2654.1", "2654,jigsaws,2654.1.7", "2654,files,2654.2", "0110,kites,0110.1"]
    taxonomy = read_taxonomy(file("iscoGroup,preferredLabel,code\n" + "\n".join(rows)))
    assert shown(taxonomy) == "2654 > saws > jigsaws; 2654 > files; 0110 > kites"


def test_a_level_that_many_rows_lack_is_optional(file):
    groups = [("Old", "North", ""), ("Old", "South", "Coast"), ("Old", "South", "Hills")]
    groups += [("New", "East", ""), ("New", "West", "")]
    rows = [(*x, f"Land {a}{b}") for a, x in zip("abcde", groups, strict=True) for b in "uvwxyz"]
    rows.append(("", "", "", "Ice"))
    text = "Region Name;Sub-region Name;Intermediate Region Name;Country or Area\n"
    taxonomy = read_taxonomy(file(text + "\n".join(map(";".join, rows))))
    assert set(map(taxonomy.path, taxonomy.classes)) == {tuple(filter(None, x)) for x in rows}


def test_the_order_of_the_rows_tells_a_level_from_an_attribute(file):
    goods = [
        (a, f"{a} {b}", f"{a} {b} {c}") for a in ("hats", "bags") for b in "xy" for c in "pqrs"
    ]
    rows = [(who, *x) for who in ("men", "women") for x in goods]
    text = "gender,masterCategory,subCategory,article\n" + "\n".join(map(",".join, rows))
    taxonomy = read_taxonomy(file(text))
    assert set(map(taxonomy.path, taxonomy.classes)) == set(rows)

    rows = [(("wild", "tame")[i % 2], *x[:2], f"{x[2]} {i}") for x in goods for i in range(2)]
    with pytest.warns(UserWarning, match=r"\['category'\] divide the rows too"):
        taxonomy = read_taxonomy(
            file("category,order,family,name\n" + "\n".join(map(",".join, rows)))
        )
    assert set(map(taxonomy.path, taxonomy.classes)) == {x[1:] for x in rows}


def test_a_mere_guess_is_offered_and_its_options_give_it(file):
    path = file("id,name,skillType,reuse\n4,a,know,1.5\n7,b,know,2.5\n8,c,do,3.5\n9,d,do,1.5\n")
    with pytest.raises(ValueError, match="If 'do > d' is a path") as refusal:
        read_taxonomy(path)
    columns = ast.literal_eval(str(refusal.value).partition("layout='levels', columns=")[2])
    assert read_taxonomy(path, layout="levels", columns=columns).path("9") == ("do", "d")


def test_a_column_of_depths_contradicts_codes_that_nest_by_chance(file):
    codes = [f"{a}{b}" for a in (11, 23, 35) for b in ("00", "10", "15", "20", "25")]
    rows = [f"{x},Kind {x}x,{1 + (x[2:] != '00')}\n" for x in codes]
    path = file("code,name,level\n" + "".join(rows))
    with pytest.raises(ValueError, match="layout='indented'"):
        read_taxonomy(path)
    assert read_taxonomy(path, layout="indented").parent("2315") == "2300"


def test_the_rows_own_ids_are_no_level_that_was_left_out(file):
    paths = ["tools,saws,other", "tools,files,other", "toys,kites,other", "toys,kites,box"]
    rows = [f"{700 + 3 * i},{path}" for i, path in enumerate(paths)]
    text = "\n".join(["category_id,level 1,level 2,level 3", *rows])
    assert read_taxonomy(file(text)).path("703") == ("tools", "files", "other")


def test_a_name_that_is_also_a_parent_s_code_loses_no_level(file):
    def unit(code, name, below=()):
        own = {"name": name, "code": code, "parent_code": code[:-1]}
        return own | ({"units": {x["code"]: x for x in below}} if below else {})

    towns = {"1": ["Elm", "2"], "2": ["Ash", "Oak"], "3": ["Fir", "Yew"]}
    tops = {
        top: unit(
            top,
            f"Shire {top}",
            [unit(f"{top}{i}", x, [unit(f"{top}{i}0", "Mill")]) for i, x in enumerate(names)],
        )
        for top, names in towns.items()
    }
    assert read_taxonomy(file(json.dumps(tops))).path("110") == ("Shire 1", "2", "Mill")


def test_each_level_may_have_its_own_key_for_its_codes(file):
    def make(i, name, below):
        depth = [0, 1, 2, 2, 1, 0, 1][i]
        key, holder = ["section", "division", "group"][depth], ["divisions", "groups", ""][depth]
        return {key: f"0{i}", "description": name} | ({holder: below} if below else {})

    taxonomy = read_taxonomy(file(json.dumps({"sections": nested(make)})))
    assert taxonomy.path("03") == ("tools", "saws", "jigsaws")


def test_records_are_found_beside_an_object_of_notes(file):
    rows = records(
        lambda i, name, up, _: {
            "id": f"n{i}",
            "parent_id": f"n{up}" * (up is not None),
            "name": name,
        }
    )
    text = json.dumps({"metadata": {"source": "https://example.org"}, "entries": rows})
    assert read_taxonomy(file(text)).path("n3") == ("tools", "saws", "jigsaws")


def test_keys_are_all_ids_where_most_are_codes(file):
    keys = ["Part I", "A1", "A11", "A12", "A2", "Part II", "B1"]
    rows = records(
        lambda _, name, up, __: {"description": name, "parent": None if up is None else keys[up]}
    )
    assert (
        read_taxonomy(file(json.dumps(dict(zip(keys, rows, strict=True))))).parent("A1") == "Part I"
    )


def test_a_code_whose_group_has_no_row_goes_under_no_other_group(file):
    groups = [f"{a}0{b}{c:02}" for a in (1, 2) for b in (1, 2) for c in range(1, 33)]
    codes = {x[:end].ljust(7, "0") for x in groups for end in (1, 3, 5)} - {"2023200"}
    codes |= {f"{x}0{d}" for x in groups for d in (1, 2)}
    text = "code,name\n" + "".join(f"{x},Kind {x}x\n" for x in sorted(codes))
    with pytest.warns(UserWarning, match="parents have no row"):
        assert read_taxonomy(file(text)).parent("2023201") == "2020000"


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        (
            "Books\nIndustry\nTools > Saws\nTools > Awls",
            "Books; Industry; Tools > Saws; Tools > Awls",
        ),
        ("Books\n\nTools > Saws\nTools > Awls\n\nToys", "Books; Tools > Saws; Tools > Awls; Toys"),
        ("# Code\n## Old\n### C\n### C#\n## **New** ##\n### Go", "Old > C; Old > C#; New > Go"),
        ("Tools\n=====\n\n- Saws\n\nToys\n====\n\n- Kites", "Tools > Saws; Toys > Kites"),
        (
            "Screws\n  #6 wood\n  #torx\n  Brass\n# A note",
            "Screws > #6 wood; Screws > #torx; Screws > Brass",
        ),
        ("Tools\n- Saws\n-- Jigsaws\n- Awls\nToys", "Tools > Saws > Jigsaws; Tools > Awls; Toys"),
        ("Tools\n•\tSaws\n•\tAwls\nToys\n•\tKites", "Tools > Saws; Tools > Awls; Toys > Kites"),
        (
            "Ages\n  >65\nVans\n  Heavy >3.5t\n  Light",
            "Ages > >65; Vans > Heavy >3.5t; Vans > Light",
        ),
        ("Gear\n  3D pens\n  4K sets\n  5G kits", "Gear > 3D pens; Gear > 4K sets; Gear > 5G kits"),
    ],
)
def test_no_line_of_a_list_or_an_outline_is_lost_or_misplaced(file, text, paths):
    taxonomy = read_taxonomy(file(text))
    assert {" > ".join(taxonomy.path(x)) for x in taxonomy.classes} == set(paths.split("; "))


def test_the_header_option_says_whether_a_list_of_paths_has_one(file):
    path = file("Industry\nTools > Saws\nTools > Awls")
    assert [len(read_taxonomy(path, header=line).classes) for line in (0, 1)] == [3, 2]


def test_prose_among_markdown_s_headings_is_named(file):
    with pytest.raises(ValueError, match=r"line 2: 'Our list\.' is no heading"):
        read_taxonomy(file("# Shop\nOur list.\n## Tools\n### Saws\n### Awls"), layout="indented")


def test_a_term_under_an_obsolete_one_goes_under_its_parent(file):
    terms = ["id: X:1", "id: X:2\nis_a: X:1\nis_obsolete: true", "id: X:3\nis_a: X:2"]
    assert read_taxonomy(file("".join(f"[Term]\n{x}\n" for x in terms))).parent("X:3") == "X:1"
