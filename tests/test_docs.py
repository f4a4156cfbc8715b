"""Runs every page's examples, and checks the links, the reference and the page of figures.

A page's blocks run in order, in a folder that holds examples/. A Python block must print exactly
what the comments on its `print` lines say, and then any `text` block that directly follows it.
A shell block runs if it calls `hitopk`, and must print the `text` block after it, if there is one.
No block may use anything that is deprecated.
"""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

import hitopk
from benches.__main__ import NAMES
from scripts import api

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
DEPRECATIONS = ["error::DeprecationWarning", "error::FutureWarning"]


def examples(name):
    """Return (language, code, the text block after it) for each block that is to run."""
    return [
        (language, code, shown)
        for language, code, shown in BLOCK.findall(PAGES[name].read_text("utf-8"))
        if language.startswith("py") or re.search(r"(^|\| )hitopk ", code, re.MULTILINE)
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
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {}
    for language, code, shown in examples(name):
        if language == "sh":
            # By its path, or Windows would start WSL's bash in place of Git's.
            command = [shutil.which("bash"), "-eo", "pipefail", "-c", code]
            printed = subprocess.check_output(command, encoding="utf-8")
            assert not shown or printed == shown, code
        else:
            exec(code, namespace)
            promised = re.findall(r"^ *print\(.*\)  # (.*\n)", code, re.MULTILINE)
            assert capsys.readouterr().out == "".join(promised) + shown, code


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


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", PAGES["README.md"].read_text("utf-8"))
    assert {*listed, "README.md"} == {*PAGES}


def test_the_reference_is_current():
    assert api.PAGE.read_text("utf-8") == api.page(), "run python scripts/api.py"


def test_the_reference_has_every_public_name():
    sections = dict(text.split("\n", 1) for text in api.PAGE.read_text("utf-8").split("\n## "))
    modules = [getattr(hitopk, name) for name in dir(hitopk)]
    for module in [hitopk, *(each for each in modules if isinstance(each, type(hitopk)))]:
        assert set(module.__all__) <= set(re.findall(r"`(\w+)", sections[module.__name__]))


def test_every_benchmark_has_its_section():
    text = "".join(PAGES[name].read_text("utf-8") for name in ("benchmarks.md", "paper.md"))
    assert sorted(re.findall(r"^`python -m benches (\w+)`", text, re.MULTILINE)) == NAMES
