"""A real `hitopk serve` on loopback, and its page in a real browser."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

import httpx

MARKUP = "<img src=x onerror=\"document.title='run'\"> &amp; <b>"


def hitopk(command, *arguments, **options):
    """Run a command, which must succeed, and return what it printed."""
    program = [sys.executable, "-m", "hitopk", *command.split(), *map(str, arguments)]
    done = subprocess.run(program, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def eventually(check):
    """Return the first result of `check` that is true."""
    deadline = time.monotonic() + 60
    while not (result := check()):
        assert time.monotonic() < deadline, "it did not happen in a minute"
        time.sleep(0.02)
    return result


@contextmanager
def serving(*arguments, token=None):
    """Yield a client, with the server's `process` and `log`. Each request connects anew."""
    environment = {key: x for key, x in os.environ.items() if key != "HITOPK_TOKEN"}
    environment |= {"HITOPK_TOKEN": token} if token else {}
    command = [sys.executable, "-m", "hitopk", "serve", *map(str, arguments), "--port", "0"]
    with NamedTemporaryFile("a+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

        def read_log():
            log.seek(0)
            return log.read()

        def address():
            assert process.poll() is None, read_log()
            text = read_log()
            return "startup complete" in text and re.search(r"http://127\.0\.0\.1:\d+", text)

        try:
            url, headers = eventually(address)[0], {"Connection": "close"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                client.process, client.log = process, read_log
                yield client
        finally:
            process.terminate()
            process.wait(60)


class Screen:
    """The page, as its user sees it. Each action waits for its answer."""

    def __init__(self, browser, client, query=""):
        self.browser = browser
        browser.get(str(client.base_url.join(f"/{query}")))
        self.wait()

    def wait(self):
        eventually(lambda: self.all("body[aria-busy=false]"))

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return [each.text for each in self.all(selector) if each.is_displayed()]

    def press(self, *keys):
        """Send each of these to whatever has the focus, as a keyboard does."""
        for each in keys:
            self.browser.switch_to.active_element.send_keys(each)
            self.wait()

    def click(self, selector, text):
        next(each for each in self.all(selector) if each.text.startswith(text)).click()
        self.wait()
