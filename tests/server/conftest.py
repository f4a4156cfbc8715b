import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

import hitopk
from tests.tables import INPUTS, shop

if sys.platform == "win32" or not all(map(importlib.util.find_spec, ["fastapi", "httpx"])):
    collect_ignore_glob = ["*"]


def lacking(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shop_model(tmp_path_factory):
    """The file of a model with four inputs, an index, and some automatic rows."""
    rows, labels = shop(1200)
    fitted = hitopk.TextClassifier(inputs=INPUTS, precision=0.95)
    fitted.fit(rows, labels, index={"walkies": "Pets > Leash"})
    path = tmp_path_factory.mktemp("model") / "shop.hitopk"
    hitopk.compile(fitted).save(path)
    return path


class Postgres:
    """A server of its own, on loopback. It will not run as root."""

    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._run("initdb", "-D", folder, "-U", "hitopk", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k ''"
        self._run("pg_ctl", "start", "-w", "-D", self._folder, "-o", options, "-l", os.devnull)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-D", self._folder, "-m", "immediate")

    def new_database(self):
        name = f"d{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self._port), "-U", "hitopk", name)
        return f"postgresql://hitopk@127.0.0.1:{self._port}/{name}"


@pytest.fixture(scope="session")
def postgres():
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")][0]
    if not found:
        lacking("it needs PostgreSQL's server")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # Its user must be able to get there.
        server = Postgres(Path(found).parent, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "picks.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver and importlib.util.find_spec("selenium")):
        lacking("the page's tests need selenium, and chromium and chromedriver on the PATH")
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
