"""Suggestions over HTTP: their answers, their limits, who may ask, and a model that is replaced."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import hitopk
from hitopk.server import create_app
from tests.server.service import eventually, serving
from tests.serving.serving_cases import labels, per_parent, requests
from tests.tables import shop
from tests.toy_encoder import Topics, examples

TEXTS = requests(300)["text"].tolist()
TOKEN = "0123456789abcdef"
SAMPLES = Path(__file__).parents[1] / "serving"
# Labels are numbers, which a query must carry as strings. The tree is ragged, and A is a class.
PATHS = {
    0: ("A",),
    1: ("A", "x"),
    2: ("A", "y", "one"),
    3: ("A", "y", "two"),
    4: ("B", "z", "B"),
    5: ("C",),
    6: ("D", "p"),
    7: ("D", "q & r=s"),
}


@pytest.fixture(scope="module")
def model():
    classifier = per_parent(taxonomy=hitopk.Taxonomy.from_paths(PATHS))
    pipeline = make_pipeline(TfidfVectorizer(), classifier)
    return hitopk.compile(pipeline.fit(TEXTS, labels(300, list(PATHS))))


@pytest.fixture(scope="module")
def client(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    model.save(folder / "model")
    with serving(folder / "model", "--store", folder / "picks.db", "--workers", 2) as client:
        yield client


@pytest.fixture
def mount(tmp_path):
    """Returns a client of an application that has the service under /classes."""

    def mount(path, **options):
        app = FastAPI()
        app.mount("/classes", create_app(path, store=tmp_path / "picks.db", **options))
        return TestClient(app, base_url="http://127.0.0.1/classes/")

    return mount


def test_concurrent_answers_are_the_library_s(model, client):
    def ask(text):
        return client.get("/suggest", params={"text": text, "k": 3}).raise_for_status().json()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ask, TEXTS))

    expected = model.predict_topk(TEXTS, 3)
    assert [answer["labels"] for answer in answers] == expected.labels.tolist()
    assert [answer["rewards"] for answer in answers] == expected.rewards.tolist()


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(8) as pool:
        rewards = list(pool.map(lambda text: model.predict_topk(text, 3).rewards.tolist(), TEXTS))
    assert rewards == model.predict_topk(TEXTS, 3).rewards.tolist()


def test_a_scope_leaves_only_its_own_classes(model, client):
    params = {"text": "data", "within": ["A > y", "5"], "exclude": "3"}
    answer = client.get("/suggest", params=params).json()

    mass = model.predict_proba("data")[answer["labels"]]
    assert sorted(answer["labels"]) == [2, 5]
    assert answer["probabilities"] == pytest.approx(mass / mass.sum())
    assert answer["paths"][answer["labels"].index(2)] == [
        {"id": "0", "name": "A"},
        {"id": "A > y", "name": "y"},
        {"id": "2", "name": "one"},
    ]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("/suggest?text=a&k=0", "greater than or equal to 1"),
        ("/suggest?text=a&k=many", "integer"),
        ("/suggest?k=1", "required"),
        (f"/suggest?text={'a' * 10_001}", "at most 10000 characters"),
        ("/suggest?text=a&within=E", "within is 'E', which is not in the taxonomy"),
        ("/suggest?text=a&exclude=9", "exclude is '9', which is not in the taxonomy"),
        ("/suggest?text=a&exclude=D", "a branch and not a class"),
        ("/branches?within=E", "within is 'E', which is not in the taxonomy"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_parameter_is_refused_with_its_cause(client, url, cause):
    response = client.get(url)
    assert response.status_code == 422
    assert cause in str(response.json()["detail"])


def test_many_rows_of_several_inputs_get_the_library_s_picks_and_decisions(shop_model, mount):
    rows = shop(60, seed=1)[0]
    rows[0]["title"], model = " Walkies ", hitopk.load(shop_model)
    results = mount(shop_model).post("suggest", json={"rows": rows, "k": 2}).json()["results"]
    top, decisions = model.predict_topk(rows, 2), model.decide(rows)
    assert [[pick["label"] for pick in x["picks"]] for x in results] == top.labels.tolist()
    assert [x["expected_loss"] for x in results] == top.expected_loss.tolist()
    assert [x["decision"] for x in results] == decisions.labels.tolist()
    assert [x["status"] for x in results] == decisions.status.tolist()
    assert {"index", "auto", "review"} <= set(decisions.status)


@pytest.mark.parametrize(
    "name", ["v1/flat", "v1/per_parent", "v2/text", "v3/static", "v3/calibrator"]
)
def test_every_stored_format_is_served(mount, name):
    expected = json.loads((SAMPLES / f"{name}.json").read_text("utf-8"))
    client = mount(SAMPLES / f"{name}.safetensors")
    names = [each["name"] for each in client.get("model").json()["inputs"]]
    rows = [
        dict(zip(names, x, strict=True)) if isinstance(x, list) else x for x in expected["rows"]
    ]
    results = (
        client.post("suggest", json={"rows": rows, "k": 3}).raise_for_status().json()["results"]
    )
    assert [[pick["label"] for pick in x["picks"]] for x in results] == expected["labels"]


def test_a_dag_and_an_encoder_are_served(mount, tmp_path):
    texts, y = examples()
    edges = [(top, label) for label in set(y) for top in (label[0], "any")]
    flat = hitopk.FlatClassifier(
        LogisticRegression(), taxonomy=hitopk.Taxonomy.from_edges(edges, dag=True), calibrate=False
    )
    for fitted in (make_pipeline(TfidfVectorizer(), flat), hitopk.TextClassifier(encoder=Topics())):
        model = hitopk.compile(fitted.fit(texts, y))
        model.save(tmp_path / "model")
        answer = mount(tmp_path / "model", encoder=Topics()).post("suggest", json={"rows": ["md"]})
        picks = answer.json()["results"][0]["picks"]
        assert [pick["label"] for pick in picks] == model.predict_topk("md", 5).labels.tolist()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"rows": []}, 422, "rows"),
        ({"rows": ["a"] * 1001}, 422, "at most 1000"),
        ({"rows": ["a"] * 1000, "k": 100}, 422, "rows times k"),
        ({"rows": ["a"], "k": 101}, 422, "k"),
        ({"rows": ["a"], "top": 1}, 422, "top"),
        ({"rows": ["a", "b" * 10_001]}, 422, "rows[1]"),
        ({"rows": [{"title": "a"}]}, 422, "no key 'text'"),
        ({"rows": [7]}, 422, "must be a text"),
        ({"rows": ["a" * 9000] * 500}, 413, "at most 4,194,304 bytes"),
    ],
    ids=range(9),
)
def test_a_body_past_a_limit_is_refused(model, mount, tmp_path, body, status, cause):
    model.save(tmp_path / "model")
    response = mount(tmp_path / "model").post("suggest", json=body)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "elsewhere.test"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_another_site_s_page_cannot_post_a_pick(client, headers, status):
    response = client.post("/picks", json={"id": "a", "row": "data", "label": 5}, headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_other_addresses_need_a_token_for_all_but_health(shop_model, tmp_path):
    command = [sys.executable, "-m", "hitopk", "serve", shop_model, "--host", "0.0.0.0"]
    environment = {key: x for key, x in os.environ.items() if key != "HITOPK_TOKEN"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
    assert (done.returncode, "needs a token" in done.stderr) == (1, True)

    with serving(shop_model, "--store", tmp_path / "picks.db", token=TOKEN) as client:
        assert client.get("/health").status_code == 200
        for path in ("/", "/branches", "/metrics", "/openapi.json"):
            ways = [{}, {"auth": ("", TOKEN[::-1])}, {"auth": ("", TOKEN)}]
            ways.append({"headers": {"Authorization": f"Bearer {TOKEN}"}})
            assert [client.get(path, **way).status_code for way in ways] == [401, 401, 200, 200]
        assert client.get("/openapi.json", **ways[-1]).json()["security"] == [{"token": []}]


def test_metrics_pool_the_workers_and_hold_no_text(client):
    def count(pattern):
        found = re.search(rf"^{pattern} (\S+)$", client.get("/metrics").text, re.MULTILINE)
        return float(found[1]) if found else 0

    patterns = [r'hitopk_requests_total\{code="201",route="/picks"\}']
    patterns += [rf'hitopk_picks_total\{{shown="{shown}"\}}' for shown in ("yes", "no")]
    before = list(map(count, patterns))
    for number in range(12):
        client.get("/suggest?text=secret")
        pick = {"id": f"m{number}", "row": "secret", "label": 5, "shown": [5 + (number < 3)]}
        client.post("/picks", json=pick)
    client.get("/secret")
    eventually(lambda: [count(x) - y for x, y in zip(patterns, before, strict=True)] == [12, 9, 3])
    assert "secret" not in client.get("/metrics").text + client.log()


def test_the_answers_have_the_fields_that_openapi_says(client):
    described = client.get("/openapi.json").json()
    row, label = "mug", client.get("/branches").json()[0]["id"]
    for path, body, code in [
        ("/suggest", {"rows": [row]}, "200"),
        ("/suggest", {}, "4XX"),
        ("/search", {"text": label}, "200"),
        ("/picks", {"id": "described", "row": row, "label": label}, "201"),
    ]:
        content = described["paths"][path]["post"]["responses"][code]["content"]
        schema, answer = content["application/json"]["schema"], client.post(path, json=body).json()
        if "items" in schema:
            schema, answer = schema["items"], answer[0]
        fields = described["components"]["schemas"][schema["$ref"].rpartition("/")[2]]["properties"]
        assert set(answer) == set(fields), path


def test_a_damaged_file_leaves_the_old_model_serving_until_a_sound_one_comes(mount, tmp_path):
    path = shutil.copy(SAMPLES / "v3/pruned.safetensors", tmp_path / "model")
    client = mount(path)
    first = client.get("health").json()
    path.write_bytes(path.read_bytes()[:-9])
    health = eventually(lambda: (x := client.get("health").json())["problems"] and x)
    assert (first["status"], health["status"], health["model"]) == (
        "ok",
        "degraded",
        first["model"],
    )
    assert client.post("suggest", json={"rows": ["a"]}).json()["model"] == first["model"]

    shutil.copy(SAMPLES / "v3/static.safetensors", path)
    health = eventually(lambda: (x := client.get("health").json())["status"] == "ok" and x)
    assert health["model"] != first["model"]


def test_a_new_model_of_one_text_answers_to_the_old_one_s_key(mount, tmp_path):
    path = shutil.copy(SAMPLES / "v3/pruned.safetensors", tmp_path / "model")
    client, titled = mount(path), hitopk.TextClassifier(inputs={"title": "text"})
    hitopk.compile(titled.fit([{"title": "saw"}, {"title": "awl"}], ["a", "b"])).save(path)
    eventually(lambda: client.get("model").json()["inputs"][0]["name"] == "title")
    results = client.post("suggest", json={"rows": [{"text": "awl"}, {"title": "saw"}]}).json()
    assert [each["picks"][0]["label"] for each in results["results"]] == ["b", "a"]
