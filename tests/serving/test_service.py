"""The example service, under a real gunicorn on loopback, and its page in a real browser."""

import importlib.util
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from serving_cases import labels, per_parent, requests
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import hitopk

httpx = pytest.importorskip("httpx")
for module in ("fastapi", "gunicorn", "uvicorn_worker"):
    pytest.importorskip(module)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="gunicorn does not run on Windows")

TEXTS = requests(300)["text"].tolist()
MARKUP = "<img src=x onerror=\"document.title='run'\"> &amp; <b>"
# Labels are numbers, which a query must carry as strings. The tree is ragged, and A is a class.
PATHS = {
    0: ("A",),
    1: ("A", "x"),
    2: ("A", "y", "one"),
    3: ("A", "y", "two"),
    4: (MARKUP, "z", MARKUP),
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
    tmp_path = tmp_path_factory.mktemp("service")
    model.save(tmp_path / "model")
    # The test owns the socket, so requests queue on it until the workers are up.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "gunicorn", "service:app", "--preload", "--workers=2"]
        command += ["--worker-class=uvicorn_worker.UvicornWorker", "--no-control-socket"]
        command += [f"--bind=fd://{listener.fileno()}"]
        server = subprocess.Popen(
            command,
            cwd=Path(__file__).parents[2] / "examples",
            env=os.environ | {"HITOPK_MODEL": str(tmp_path / "model")},
            pass_fds=[listener.fileno()],
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        # A new connection for each request, so that either worker may take it.
        headers = {"Connection": "close"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
            yield client
    finally:
        server.terminate()
        server.wait(60)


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


class Screen:
    """The page, as its user sees it. Each action waits for its answer."""

    def __init__(self, browser, url):
        self.browser = browser
        browser.get(url)
        self.wait()

    def wait(self):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 60, 0.02).until(lambda _: self.all("[aria-busy=false]"))

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return [each.text for each in self.all(selector) if each.is_displayed()]

    def type(self, text):
        self.all("#text")[0].send_keys(text)
        self.wait()

    def click(self, selector, text):
        next(each for each in self.all(selector) if each.text == text).click()
        self.wait()


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver and importlib.util.find_spec("selenium")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the page's tests need selenium, and chromium and chromedriver on the PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # Chromium's sandbox does not start in a container, and the page is our own.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_OFFLINE", "true")  # Selenium is never to fetch a browser or a driver.
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
            yield browser


@pytest.fixture
def screen(browser, client):
    return Screen(browser, str(client.base_url.join("/?k=3")))


def test_none_of_these_brings_the_best_of_the_rest(screen, model):
    assert not any(screen.texts("li, button, #status"))
    screen.type("big data")
    refused = []
    for count in (3, 3, 2):
        top = model.predict_topk("big data", 3, exclude=refused)
        assert screen.texts(".name") == top.names[:count].tolist()
        refused += top.labels[:count].tolist()
        screen.click("button", "None of these")
    assert screen.texts("li, #status") == ["No class is left to suggest here."]

    screen.click("button", "Bring back the 8 turned down")
    assert screen.texts(".name") == model.predict_topk("big data", 3).names.tolist()
    screen.click("button", "None of these")
    screen.type(" audit")  # Another text starts afresh.
    assert screen.texts(".name") == model.predict_topk("big data audit", 3).names.tolist()


def test_the_user_drills_down_and_accepts(screen, model):
    screen.type("audit plan")
    screen.click("option", "A")
    assert screen.texts(".name") == model.predict_topk("audit plan", 3, within=0).names.tolist()
    assert screen.texts("[aria-label='Level 2'] option") == ["Any", "x", "y"]

    screen.click(".above button", "y")
    assert sorted(screen.texts(".name")) == ["one", "two"]
    assert screen.texts("option:checked") == ["A", "y", "Any"]

    screen.click("option", "two")
    screen.click("button", "Accept")
    assert screen.texts("#status") == ["Accepted: A › y › two"]

    screen.click("option", "Any")
    assert screen.texts(".name") == model.predict_topk("audit plan", 3).names.tolist()
    assert screen.texts("option:checked") == ["Any"]


def test_the_page_says_when_the_model_knows_nothing(screen):
    screen.type("zzz")
    assert "knows nothing in this text" in screen.texts("#status")[0]
    screen.type(" data")
    assert not any(screen.texts("#status"))


def test_text_and_names_stay_text_and_nothing_comes_from_outside(screen, client):
    screen.type(f"data {MARKUP}")
    screen.click("option", MARKUP)
    screen.click("button", "Accept")

    assert screen.texts(".name") == [MARKUP]
    assert screen.texts("#status") == [f"Accepted: {MARKUP} › z › {MARKUP}"]
    assert not screen.all("img, b")
    assert screen.browser.title == "Find the class"
    script = "return performance.getEntriesByType('resource').map(x => new URL(x.name).origin)"
    assert set(screen.browser.execute_script(script)) == {str(client.base_url).rstrip("/")}


def test_the_page_shows_why_a_request_failed(browser, client):
    screen = Screen(browser, str(client.base_url.join("/?k=0")))
    screen.type("data")
    assert "k: Input should be greater than or equal to 1" in screen.texts("#status")[0]
