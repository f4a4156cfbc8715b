"""Picks and the queue, in SQLite and in PostgreSQL."""

import csv
import io
import json
import resource
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest
from fastapi.testclient import TestClient

import hitopk
from hitopk.server import create_app, export_picks
from tests.server.service import serving
from tests.tables import INPUTS, shop, write_csv

BLANK = dict.fromkeys(INPUTS)
SAMPLE = Path(__file__).parents[1] / "serving/v3/table.safetensors"
MUG, BOWL = "Café > Mug", "Pets > Bowl"


def pick(key, title="cup", label=MUG, **more):
    return {"id": key, "row": BLANK | {"title": title}, "label": label} | more


def open_client(model, store, **options):
    return TestClient(create_app(model, store=store, **options), base_url="http://127.0.0.1")


@pytest.fixture
def exported(tmp_path):
    def exported(store, **options):
        export_picks(store, tmp_path / "out.csv", **options)
        return list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8"))))

    return exported


@pytest.fixture
def table(tmp_path):
    write_csv(tmp_path / "new.csv", [x | {"sku": f"00{i}"} for i, x in enumerate(shop(200, 1)[0])])
    return tmp_path / "new.csv"


def test_an_acknowledged_pick_survives_a_kill_and_its_retry_adds_no_row(
    shop_model, store, exported
):
    picks = [pick(f"p{number}", f"cup {number}") for number in range(20)]
    with serving(shop_model, "--store", store) as client:
        assert {client.post("/picks", json=each).status_code for each in picks} == {201}
        client.process.kill()
    with open_client(shop_model, store) as client:
        assert [client.post("/picks", json=each).json()["added"] for each in picks] == [False] * 20
        assert client.post("/picks", json=picks[0] | {"label": BOWL}).status_code == 409
    assert [row["title"] for row in exported(store)] == [f"cup {number}" for number in range(20)]


def test_an_export_has_each_row_s_latest_pick_as_text(shop_model, store, exported):
    with open_client(shop_model, store) as client:
        for each in (pick(1, label=BOWL), pick(2, "=1+1\0", by="@a"), pick(3, " cup ", by="b")):
            assert client.post("/picks", json=each).status_code == 201
        refusal = client.post("/picks", json=pick(4, label="Café > Jug"))
        model = client.get("/health").json()["model"]
    assert (refusal.status_code, "not in the taxonomy" in refusal.text) == (422, True)
    assert [(x["title"], x["label"], x["picked_by"], x["model"]) for x in exported(store)] == [
        ("'=1+1\0", MUG, "'@a", model),
        (" cup ", MUG, "b", model),
    ]


def test_while_the_database_is_down_picks_get_503_and_suggestions_go_on(shop_model, postgres):
    with open_client(shop_model, postgres.new_database()) as client:
        assert client.post("/picks", json=pick(1)).status_code == 201
        postgres.stop()
        try:
            refusal = client.post("/picks", json=pick(2))
            assert (refusal.status_code, "store cannot be used" in refusal.text) == (503, True)
            assert client.post("/suggest", json={"rows": [BLANK]}).status_code == 200
            assert client.get("/health").json()["status"] == "degraded"
        finally:
            postgres.start()
        assert client.post("/picks", json=pick(2)).json()["added"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it needs Linux")
def test_a_full_store_refuses_picks_and_keeps_those_that_it_took(shop_model, tmp_path, exported):
    with serving(shop_model, "--store", tmp_path / "picks.db") as client:
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (2**18, 2**18))
        texts = [f"{number} {'x' * 9000}" for number in range(40)]
        codes = [client.post("/picks", json=pick(at, x)).status_code for at, x in enumerate(texts)]
        assert client.post("/suggest", json={"rows": [BLANK]}).status_code == 200
    assert set(codes) == {201, 503}
    assert len(exported(tmp_path / "picks.db")) == codes.count(201)


def test_people_work_through_a_queue_at_once_and_share_no_row(shop_model, store, table, exported):
    def work(name):
        numbers = []
        while row := client.post("/review/next", json={"by": name}).json()["row"]:
            turn = {"by": name, "number": row["number"], "label": MUG}
            client.post("/review/accept", json=turn).raise_for_status()
            numbers.append(row["number"])
        return numbers

    arguments = (shop_model, "--store", store, "--review", table, "--workers", 2)
    with serving(*arguments) as client, ThreadPoolExecutor(4) as pool:
        done = dict(zip("abcd", pool.map(work, "abcd"), strict=True))

    decisions = hitopk.load(shop_model).decide(shop(200, 1)[0])
    left = [at + 1 for at, label in enumerate(decisions.labels) if label is None]
    assert sorted(number for numbers in done.values() for number in numbers) == left != []
    rows, given = (
        exported(store, review=table),
        csv.DictReader(io.StringIO(table.read_text("utf-8"))),
    )
    assert [{key: row[key] for key in given.fieldnames} for row in rows] == list(given)
    assert [row["code"] for row in rows] == [label or MUG for label in decisions.labels]
    assert all(rows[n - 1]["coded_by"] == name for name in done for n in done[name])


def test_a_row_can_be_skipped_undone_or_abandoned_and_a_restart_loses_nothing(
    shop_model, store, table, exported, monkeypatch
):
    def take(name):
        return client.post("/review/next", json={"by": name}).json()["row"]["number"]

    def send(action, name, number, **more):
        return client.post(
            f"/review/{action}", json={"by": name, "number": number} | more
        ).status_code

    with open_client(shop_model, store, review=table) as client:
        first = take("a")
        assert send("accept", "b", first, label=MUG) == 409
        send("skip", "a", first)
        second = take("a")
        assert (take("b"), take("a")) == (first, second)
        assert [send("accept", "a", second, label=BOWL) for _ in range(2)] == [204, 204]
    with open_client(shop_model, store, review=table) as client:
        assert client.post("/review/next", json={"by": "a"}).json()["progress"]["yours"] == 1
        send("undo", "a", second)
        assert take("a") == second
        send("accept", "a", second, label=MUG)
        now = time.time()
        monkeypatch.setattr("time.time", lambda: now + 601)
        assert take("c") == first
        assert send("accept", "b", first, label=MUG) == 409
    assert [row["label"] for row in exported(store)] == [MUG]


def test_a_store_of_each_released_version_opens_whole(shop_model, tmp_path, exported):
    for sample in (samples := sorted(Path(__file__).parent.glob("store-*.db"))):
        copy, expected = (
            shutil.copy(sample, tmp_path),
            sample.with_suffix(".json").read_text("utf-8"),
        )
        assert [exported(copy), exported(copy, review="new.csv")] == json.loads(expected)
        with open_client(shop_model, copy) as client:
            assert client.post("/picks", json=pick("new")).json()["added"]
    assert samples


def test_a_newer_store_or_another_file_is_refused(shop_model, tmp_path):
    open_client(shop_model, tmp_path / "picks.db")
    with closing(sqlite3.connect(tmp_path / "picks.db")) as database, database:
        database.execute("UPDATE hitopk_version SET version = 99")
    with pytest.raises(ValueError, match="version 99"):
        open_client(shop_model, tmp_path / "picks.db")
    before = shop_model.read_bytes()
    with pytest.raises(OSError, match="not a database"):
        open_client(shop_model, shop_model)
    assert shop_model.read_bytes() == before


def test_people_s_codes_outlive_a_changed_table_and_another_model(
    shop_model, store, table, exported
):
    with open_client(shop_model, store, review=table) as client:
        number = client.post("/review/next", json={"by": "a"}).json()["row"]["number"]
        client.post("/review/accept", json={"by": "a", "number": number, "label": MUG})
    table.write_text(table.read_text("utf-8") + "saucer,,,,201\n", "utf-8")
    with pytest.raises(ValueError, match=r"no review of.*Serve it again"):
        exported(store, review=table)
    with open_client(SAMPLE, store, review=table) as client:
        progress = client.post("/review/next", json={"by": "a"}).json()["progress"]
    assert progress == {"automatic": 0, "to_review": 201, "reviewed": 1, "yours": 1}
    with pytest.warns(UserWarning, match="200 of 201 rows"):
        assert exported(store, review=table)[number - 1]["code"] == MUG


def code_next(client, label, by="a"):
    number = client.post("/review/next", json={"by": by}).json()["row"]["number"]
    turn = {"by": by, "number": number, "label": label}
    client.post("/review/accept", json=turn).raise_for_status()


@pytest.mark.filterwarnings("ignore:.*not been reviewed")
def test_equal_rows_keep_their_own_codes_beside_a_new_column(store, tmp_path, exported):
    table, row = tmp_path / "new.csv", shop(1)[0][0]
    write_csv(table, [row] * 3)
    with open_client(SAMPLE, store, review=table) as client:
        code_next(client, MUG)
        code_next(client, BOWL, "b")
    write_csv(table, [{"remark": at} | row for at in range(3)])
    open_client(SAMPLE, store, review=table)
    found = [(x["code"], x["coded_by"]) for x in exported(store, review=table)]
    assert found == [(MUG, "a"), (BOWL, "b"), ("", "")]


@pytest.mark.filterwarnings("ignore:.*not been reviewed")
def test_an_undone_code_stays_undone_after_a_restart(store, tmp_path, exported):
    table = tmp_path / "new.csv"
    write_csv(table, shop(3)[0])
    with open_client(SAMPLE, store, review=table) as client:
        code_next(client, MUG)
    write_csv(table, [*shop(3)[0], BLANK | {"title": "more"}])
    with open_client(SAMPLE, store, review=table) as client:
        for action in ("undo", "skip"):
            client.post(f"/review/{action}", json={"by": "a", "number": 1}).raise_for_status()
        code_next(client, BOWL)
    open_client(SAMPLE, store, review=table)
    assert [x["code"] for x in exported(store, review=table)] == ["", BOWL, "", ""]


def test_each_sheet_has_its_own_queue_and_the_workbook_comes_back_whole(tmp_path):
    book, table, store = openpyxl.Workbook(), tmp_path / "new.xlsx", tmp_path / "picks.db"
    for name in ("jan", "feb"):
        page = book.create_sheet(name)
        page.append(list(INPUTS))
        page.append([f"{name} cup", None, None, 1.2345])
        page["D2"].number_format = "0.0"
    book.save(table)
    for name in ("jan", "feb"):
        with serving(SAMPLE, "--store", store, "--review", table, "--sheet", name) as client:
            code_next(client, MUG)
            assert f"{name} cup,,,1.2345,{MUG}" in client.get("/review/table").text
    export_picks(store, tmp_path / "out.xlsx", review=table)
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [book[name]["E2"].value for name in ("jan", "feb")] == [None, MUG]
    assert (book["feb"]["D2"].value, book["feb"]["D2"].number_format) == (1.2345, "0.0")


def test_a_retry_adds_no_row_under_a_model_with_fewer_inputs(shop_model, tmp_path):
    fitted = hitopk.TextClassifier(inputs={"title": "text"}).fit(*shop(50))
    hitopk.compile(fitted).save(tmp_path / "model")
    for model, is_added in ((shop_model, True), (tmp_path / "model", False)):
        with open_client(model, tmp_path / "picks.db") as client:
            assert client.post("/picks", json=pick(1)).json()["added"] == is_added


def test_half_an_emoji_stops_no_review(store, tmp_path):
    (table := tmp_path / "new.jsonl").write_text(json.dumps(BLANK | {"title": "mug \ud83d"}))
    with open_client(SAMPLE, store, review=table) as client:
        row = client.post("/review/next", json={"by": "a"}).json()["row"]
    assert row["inputs"]["title"].startswith("mug ")
