"""Random trees, written in every layout among decoys. The reader gives that tree or refuses."""

import ast
import csv
import io
import json
import os
import random
import re
import warnings
from collections import Counter
from typing import NamedTuple

import pytest

from hitopk import read_taxonomy
from hitopk._utils.errors import Remedy
from hitopk.io.taxonomy._file import read_taxonomy_file

SEEDS = int(os.environ.get("HITOPK_TEST_SEEDS", "40"))
HEADINGS = {
    "id": ["id", "Code", "category_id", "Nummer", "ref"],
    "parent": ["parent", "Parent ID", "broader", "Oberbegriff", "up"],
    "children": ["children", "child_ids", "narrower", "unter"],
    "name": ["name", "Title EN", "label", "Bezeichnung"],
    "path": ["path", "Category", "Pfad"],
    "index": ["", "index", "Unnamed: 0"],
    "depth": ["level", "Depth", "Stufe"],
    "type": ["type", "status", "Art"],
    "date": ["updated", "date", "Stand"],
}
LEVELS = [
    ["Level 1", "Level 2", "Level 3", "Level 4"],
    ["department", "category", "subcategory", "subsubcategory"],
    ["Bereich", "Zweig", "Gattung", "Sorte"],
]


class Node(NamedTuple):
    names: tuple
    places: tuple


def grow(rng, even):
    """Return a tree's nodes in reading order. Where `even`, all leaves are at one depth."""
    depth, used = rng.randint(2, 4), set()

    def word():
        while (text := "".join(rng.choices("bdklmnrst", k=3) + rng.choices("aeiou", k=2))) in used:
            pass
        used.add(text)
        return text.title() + rng.choice(["", "", " goods", ", other"])

    def below(node):
        for place in range(1, rng.randint(2, 4) + 1):
            child = Node((*node.names, word()), (*node.places, place))
            yield child
            if len(child.names) < depth and (even or place == 1 or rng.random() < 0.7):
                yield from below(child)

    return list(below(Node((), ())))


def make_ids(rng, nodes, style):
    if style == "serial":
        return {x.places: str(i) for i, x in enumerate(nodes, 1)}
    if style == "random":
        numbers = rng.sample(range(1, rng.choice([2, 100]) * len(nodes)), len(nodes))
        return {x.places: str(i) for i, x in zip(numbers, nodes, strict=True)}
    if style == "uri":
        return {x.places: f"http://example.org/{rng.getrandbits(40):x}" for x in nodes}
    digits = {x.places: list(map(str, x.places)) for x in nodes}
    spell = {
        "digits": "".join,
        "dotted": ".".join,
        "pairs": lambda parts: "".join(x.zfill(2) for x in parts),
        "padded": lambda parts: ("7" + "".join(parts)).ljust(8, "0"),
    }[style]
    return {places: spell(parts) for places, parts in digits.items()}


def write(rng, layout):
    """Return a file's text, and the leaves' paths."""
    nodes = grow(rng, even=layout in ("levels", "coded levels"))
    inner = {x.names[:-1] for x in nodes}
    truth = {x.names for x in nodes if x.names not in inner}
    styles = ["digits", "dotted", "pairs", "padded"]
    ids = make_ids(
        rng,
        nodes,
        rng.choice(styles if layout == "codes" else ["serial", "random", "uri", "dotted"]),
    )
    head = {role: rng.choice(words) for role, words in HEADINGS.items()}
    levels = rng.choice(LEVELS)[: max(len(x.names) for x in nodes)]
    top = rng.choice(["", "", "0", "NULL"])
    rows = (
        [x for x in nodes if x.names in truth]
        if layout.endswith("levels") and layout != "ragged levels"
        else nodes
    )
    if layout not in ("stair", "outline", "nested") and rng.random() < 0.3:
        rows = rng.sample(rows, len(rows))

    def kids(x):
        return [y for y in nodes if y.places[:-1] == x.places]

    # Each block is some columns that stay together: heading to function of a node.
    own = [{head["id"]: lambda x: ids[x.places]}, {head["name"]: lambda x: x.names[-1]}]
    named = [{h: lambda x, i=i: "".join(x.names[i : i + 1])} for i, h in enumerate(levels)]
    blocks = {
        "parents": [*own, {head["parent"]: lambda x: ids.get(x.places[:-1], top)}],
        "children": [*own, {head["children"]: lambda x: [ids[y.places] for y in kids(x)]}],
        "edges": [{head["parent"]: lambda x: ("All", *x.names)[-2]}, own[1]],
        "codes": own,
        "paths": [
            {head["path"]: lambda x: " > ".join(x.names)},
            *own[: rng.randint(head["path"] == "Pfad", 2)],
        ],
        "levels": named,
        "ragged levels": [*named, *own[: rng.randint(0, 1)]],
        "coded levels": [
            *named,
            *({f"{h} code": lambda x, i=i: ids[x.places[: i + 1]]} for i, h in enumerate(levels)),
        ],
        "stair": [
            {h: lambda x, i=i: x.names[-1] * (len(x.names) == i + 1) for i, h in enumerate(levels)},
            *own[: rng.randint(0, 1)],
        ],
        "outline": [*own, {"level": lambda x: len(x.names)}],
        "nested": own,
    }[layout]
    decoys = [
        {head["index"]: rows.index},
        {head["type"]: lambda x: rng.choice(["core", "extra", "legacy"])},
        {head["date"]: lambda x: f"2021-0{rng.randint(1, 9)}-1{rng.randint(0, 9)}"},
        {"nom_fr": lambda x: f"Le {x.names[-1][::-1].lower()}"},
        *[{head["depth"]: lambda x: len(x.names)}] * (layout != "outline"),
    ]
    blocks = blocks + rng.sample(decoys, rng.randint(0, len(decoys)))
    if rng.random() < 0.5:
        rng.shuffle(blocks)
    columns = {heading: value for block in blocks for heading, value in block.items()}

    def record(x):
        nested = {head["children"]: list(map(record, kids(x)))} if layout == "nested" else {}
        return {heading: value(x) for heading, value in columns.items()} | nested

    if layout in ("nested", "children") or rng.random() < 0.2:
        records = list(map(record, kids(Node((), ())) if layout == "nested" else rows))
        return json.dumps(rng.choice([records, {"version": "2", "entries": records}])), truth
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns), delimiter=rng.choice(",;\t"))
    writer.writeheader()
    writer.writerows(map(record, rows))
    return rng.choice(["", "", "Our classification\n\n"]) + text.getvalue(), truth


def leaves(file, **options):
    """Return the paths of the leaves. A tree in the second language is the same tree."""
    with warnings.catch_warnings(action="ignore"):
        taxonomy = read_taxonomy(file, **options)
    return {
        tuple(x[3:][::-1].capitalize() if x.startswith("Le ") else x for x in taxonomy.path(leaf))
        for leaf in taxonomy.leaves()
    }


def outcome(file, text, truth):
    file.write_text(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = read_taxonomy_file(file, ())
            if isinstance(found.layout, Remedy):  # A guess is nothing but its options.
                assert read_taxonomy(file, **found.layout.options)._state == found.taxonomy._state
        return "read" if leaves(file) == truth else "wrong"
    except ValueError as error:
        for layout, columns in re.findall(r"layout='(\w+)', columns=(\[.*?\])", str(error)):
            assert leaves(file, layout=layout, columns=ast.literal_eval(columns))
        return "refused"


LAYOUTS = ["parents", "children", "edges", "codes", "paths", "levels", "ragged levels"]
LAYOUTS += ["coded levels", "stair", "outline", "nested"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_tree_is_read_or_refused_and_never_another(tmp_path, layout):
    outcomes = {
        seed: outcome(tmp_path / "tree", *write(random.Random(f"{layout} {seed}"), layout))
        for seed in range(SEEDS)
    }
    print(layout, Counter(outcomes.values()))
    assert [seed for seed, x in outcomes.items() if x == "wrong"] == []
    assert Counter(outcomes.values())["read"] >= 2 / 3 * SEEDS
