"""Runs every page's examples, and builds the site, and checks the links and the reference.

A page's blocks run in order, in a folder that holds examples/. A Python block must print exactly
what the comments on its `print` lines say, and then any `text` block that directly follows it.
A shell block runs if it calls `hitopk` or `curl`, and must print any `text` block after it. One
with a line "..." is an excerpt, whose figures may differ. `hitopk serve` runs until its page ends.
No block may use anything that is deprecated.
"""

import inspect
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

import pytest

import hitopk
from benches.__main__ import NAMES
from hitopk.cli._app import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
DEPRECATIONS = ["error::DeprecationWarning", "error::FutureWarning"]


def examples(name):
    """Return (language, code, the text block after it) for each block that is to run."""
    return [
        (language, code, shown)
        for language, code, shown in BLOCK.findall(PAGES[name].read_text("utf-8"))
        if language.startswith("py") or re.search(r"(^|\| )(hitopk|curl) ", code, re.MULTILINE)
        if language != "text"
    ]


@pytest.mark.filterwarnings(*DEPRECATIONS)
@pytest.mark.parametrize("name", [name for name in PAGES if examples(name)])
def test_examples_print_what_they_say(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    monkeypatch.setenv("PYTHONWARNINGS", ",".join(DEPRECATIONS))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shutil.copytree(ROOT / "examples", "examples")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, namespace = free.getsockname()[1], {}
    with ExitStack() as stack:
        for language, code, shown in examples(name):
            if language != "sh":
                exec(code, namespace)
                promised = re.findall(r"^ *print\(.*\)  # (.*\n)", code, re.MULTILINE)
                assert capsys.readouterr().out == "".join(promised) + shown, code
            elif code.startswith("hitopk serve"):
                stack.enter_context(running(code.replace("8000", str(port)).split()))
            else:
                # By its path, or Windows would start WSL's bash in place of Git's.
                shell = [shutil.which("bash"), "-eo", "pipefail", "-c"]
                printed = subprocess.check_output(
                    [*shell, code.replace(":8000", f":{port}")], encoding="utf-8"
                )
                if "...\n" in shown:
                    assert lines(shown) - {"..."} <= lines(printed), code
                else:
                    assert not shown or printed == shown, code


def lines(text):
    return {" ".join(re.sub(r"\d[\d.,]*\d", "9", line).split()) for line in text.splitlines()}


@contextmanager
def running(command):
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("running on" in line for line in server.stderr)
            yield
        finally:
            server.terminate()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / link if link else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"


def test_the_index_lists_every_page():
    listed = re.findall(r"\(([\w-]+\.md)\)", PAGES["index.md"].read_text("utf-8"))
    assert {*listed, "README.md", "index.md"} == {*PAGES}


def public_names():
    """Yield each public class and function, and each method that hitopk defines, by its name."""
    seen = set()
    for module in ["hitopk", *(f"hitopk.{name}" for name in [*hitopk._SUBMODULES, "server"])]:
        for name in import_module(module).__all__:
            if (thing := getattr(import_module(module), name)) in seen:
                continue
            seen.add(thing)
            yield f"{module}.{name}", thing
            ours = [x for x in getattr(thing, "__mro__", ()) if x.__module__.startswith("hitopk")]
            for member in {
                key for base in ours for key in vars(base) if not re.match("_|set_", key)
            }:
                if callable(getattr(thing, member)):
                    yield f"{module}.{name}.{member}", getattr(thing, member)


def test_a_docstring_describes_every_parameter():
    missing = {}
    for name, thing in public_names():
        text = inspect.getdoc(thing) or ""
        if name.startswith("hitopk.reference"):
            continue  # It is there to be read whole, and its arguments are described once.
        if inspect.isclass(thing) and not hasattr(thing, "fit") and "Parameters\n" not in text:
            continue  # It is not built by calling it.
        described = re.findall(
            r"\w+", " ".join(re.findall(r"^(\*{0,2}\w[\w, ]*)(?: : .*)?$", text, re.M))
        )
        if absent := set(inspect.signature(thing).parameters) - {"self", *described}:
            missing[name] = absent
    assert missing == {}


def test_the_site_builds_strictly_with_every_name_and_command(tmp_path):
    pytest.importorskip("mkdocs")
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    api, commands = ((tmp_path / x / "index.html").read_text("utf-8") for x in ("api", "commands"))
    assert [name for name, _ in public_names() if f'id="{name}"' not in api] == []
    assert [name for name in COMMANDS if f"Usage: hitopk {name} " not in commands] == []


def test_every_benchmark_is_named():
    text = "".join(PAGES[name].read_text("utf-8") for name in ("benchmarks.md", "paper.md"))
    assert [name for name in NAMES if not re.search(rf"`(python -m benches )?{name}`", text)] == []
