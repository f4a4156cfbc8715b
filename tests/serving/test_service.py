"""The example service, under a real gunicorn on loopback."""

import os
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

TEXTS = requests(300)["text"].tolist()


@pytest.fixture
def model():
    return hitopk.compile(make_pipeline(TfidfVectorizer(), per_parent()).fit(TEXTS, labels(300)))


@pytest.fixture
def client(model, tmp_path):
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


@pytest.mark.skipif(sys.platform == "win32", reason="gunicorn does not run on Windows")
def test_concurrent_answers_are_the_library_s(model, client):
    def ask(text):
        return client.get("/suggest", params={"text": text, "k": 3}).raise_for_status().json()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ask, TEXTS))

    expected = model.predict_topk(TEXTS, 3)
    assert [answer["labels"] for answer in answers] == expected.labels.tolist()
    assert [answer["rewards"] for answer in answers] == expected.rewards.tolist()
    assert client.get("/suggest", params={"text": "data", "k": 0}).status_code == 422


def test_threads_share_a_model(model):
    with ThreadPoolExecutor(8) as pool:
        rewards = list(pool.map(lambda text: model.predict_topk(text, 3).rewards.tolist(), TEXTS))
    assert rewards == model.predict_topk(TEXTS, 3).rewards.tolist()
