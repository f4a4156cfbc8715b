"""The page in a real browser, and the whole loop on real data."""

import csv
import io
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import hitopk as library
from tests.server.service import MARKUP, Screen, eventually, hitopk, serving
from tests.tables import INPUTS

ENTER, TAB, DOWN, ESCAPE = "\ue007", "\ue004", "\ue015", "\ue00c"
NAMES = {"1": "Drinks", "11": "Tea", "12": "Coffee", "2": "Pets", "21": "Litter", "22": "Leads"}
NAMES |= {"3": MARKUP, "31": f"Odd {MARKUP}"}
ROWS = {
    "11": "green tea",
    "12": "dark roast",
    "21": "clay litter",
    "22": "dog lead",
    "31": "widget",
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    taxonomy = library.Taxonomy.from_edges([(x[:-1] or None, x) for x in NAMES], names=NAMES)
    extras = ["bag", "box", "large", "small", "new", "best", "cheap", "fine"]
    rows = [(f"{extra} {text}", code) for code, text in ROWS.items() for extra in extras]
    model = library.TextClassifier(taxonomy).fit(*zip(*rows, strict=True))
    library.compile(model).save(folder / "model")
    with serving(folder / "model", "--store", folder / "picks.db") as client:
        client.store = folder / "picks.db"
        yield client


@pytest.fixture
def screen(browser, client):
    return Screen(browser, client)


def read(table):
    return list(csv.DictReader(io.StringIO(table)))


def test_picks_that_add_next_to_nothing_are_left_out_and_the_rest_go_by_branch(screen):
    assert not screen.texts(".pick, #notice")
    screen.press("green tea bag")
    assert screen.texts(".group, .name, .code") == ["1 Drinks", "Tea", "11"]
    screen.click("button", "None of these")
    assert "Tea" not in screen.texts(".name") != []
    screen.click("button", "Bring back the 1 turned down")
    assert screen.texts(".name") == ["Tea"]

    screen.click("option", "2 Pets")
    shares = [int(text.strip("<>%")) for text in screen.texts(".probability")]
    assert (set(screen.texts(".name")), sorted(shares)) == ({"Litter", "Leads"}, shares[::-1])


def test_the_page_says_when_a_row_is_unknown(screen):
    screen.press("qqzzx")
    assert "like nothing" in screen.texts("#notice")[0]
    assert not screen.texts(".pick")
    screen.press(ESCAPE, "g")
    assert screen.texts(".pick")


def test_a_pick_is_found_and_saved_by_keyboard_alone_and_stays_text(screen, client):
    screen.press(f"green tea {MARKUP}", TAB, "odd", DOWN)
    assert screen.texts(".name") == [NAMES["31"]]
    screen.press(ENTER)
    assert screen.texts("#outcome") == [f"Saved: {NAMES['31']} 31"]
    screen.press("dog lead", ENTER)
    rows = read(hitopk("export", client.store))
    assert [(x["text"], x["label"]) for x in rows] == [
        (f"green tea {MARKUP}", "31"),
        ("dog lead", "22"),
    ]

    assert not screen.all("img, b")
    assert screen.browser.title == "Find the class"
    script = "return performance.getEntriesByType('resource').map(x => new URL(x.name).origin)"
    assert set(screen.browser.execute_script(script)) == {str(client.base_url).rstrip("/")}


def test_the_page_shows_why_a_request_failed(browser, client):
    screen = Screen(browser, client, "?k=0")
    screen.press("tea")
    assert "k: Input should be greater than or equal to 1" in screen.texts("#notice")[0]


def test_each_input_has_a_field_and_a_phone_needs_no_sideways_scroll(browser, shop_model, tmp_path):
    with serving(shop_model, "--store", tmp_path / "picks.db") as client:
        screen = Screen(browser, client)
        assert screen.texts("#fields label") == list(INPUTS)
        screen.press("item", TAB, TAB, "brew", TAB, "30.5")
        assert screen.texts(".name")[0] == "Beans"
        screen.press(",5")
        assert "'price' must be a number" in screen.texts("#notice")[0]
        phone = {"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        width = browser.execute_script("return document.documentElement.scrollWidth")
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        assert width <= 340


def test_the_whole_loop(browser, tmp_path, monkeypatch):
    pytest.importorskip("simple_icd_10_cm")
    monkeypatch.chdir(tmp_path)
    hitopk("demo --data .")
    lines = Path("history.csv").read_text("utf-8").splitlines(keepends=True)
    Path("history.csv").write_text("".join(lines[:3000]), "utf-8")
    options = "--text text --label code --taxonomy icd10.csv --precision 0.8 --holdout 0"
    hitopk(f"fit history.csv {options} -o model")

    with serving("model", "--review", "new.csv", "--workers", 2) as client:
        screen, seen = Screen(browser, client), []
        screen.press("a coder", ENTER)
        for keys in (
            ["/", "A15", ENTER],
            ["s"],
            ["/", "A00", ENTER],
            ["u"],
            ["/", "cholera", ENTER],
        ):
            seen += screen.texts("dd.input")
            screen.press(*keys)
        assert seen[2] == seen[4]
        while not screen.texts(".pick"):
            screen.press("g")
        seen += screen.texts("dd.input")
        first = screen.texts(".code")[0]
        screen.press("1")
        assert "3 by you" in screen.texts("#progress")[0]

        hitopk("export picks.db -o picks.csv")
        picks = [(x["text"], x["code"]) for x in read(Path("picks.csv").read_text("utf-8"))]
        assert picks == [(seen[0], "A15"), (seen[2], "A00"), (seen[5], first)]
        coded = read(client.get("/review/table").text)
        assert {x["code_status"] for x in coded} == {"auto", "open", "reviewed"}
        hitopk("fit history.csv picks.csv --like model --holdout 0 -o new")
        assert not json.loads(hitopk("compare model new gold.csv --json --fail-if-worse"))[
            "is_worse"
        ]

        def ask(_):
            ids = []
            while not done.is_set():
                answer = client.post("/suggest", json={"rows": ["acute bronchitis"]})
                ids.append(answer.raise_for_status().json()["model"])
            return ids

        done, old = threading.Event(), client.get("/health").json()["model"]
        with ThreadPoolExecutor(3) as pool:
            answers = pool.map(ask, range(3))
            try:
                os.replace("new", "model")
                eventually(
                    lambda: all(client.get("/health").json()["model"] != old for _ in range(30))
                )
            finally:
                done.set()
        assert len({each for ids in answers for each in ids}) == 2


def test_long_ids_and_numeric_categories_can_be_picked_and_reviewed(browser, tmp_path):
    ids = [900000000000207008, 900000000000207009]
    taxonomy = library.Taxonomy.from_edges([(None, 1), *((1, x) for x in ids)])
    pipeline = make_pipeline(OneHotEncoder(), library.HierarchicalClassifier(taxonomy=taxonomy))
    pipeline.fit(pd.DataFrame({"shop": [3, 4] * 20}), ids * 20)
    library.compile(pipeline).save(model := tmp_path / "model")
    (table := tmp_path / "new.csv").write_text("shop\n4\n")
    assert read(hitopk("predict", model, table))[0]["pick_1"] == str(ids[1])

    with serving(model, "--store", tmp_path / "picks.db", "--review", table) as client:
        screen = Screen(browser, client)
        screen.press("a", ENTER)
        assert screen.texts(".name")[0] == str(ids[1])
        screen.press("1")
    assert read(hitopk("export", tmp_path / "picks.db"))[0]["label"] == str(ids[1])
