"""Runs the examples of the pages that need no data, and checks what their comments promise."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
RUNNABLE = ["README.md", "docs/decoding.md", "docs/adaptive-k.md", "docs/weights-and-dags.md"]


@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_print_what_they_say(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL))
    exec(code, {})
    promised = re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert promised
    assert capsys.readouterr().out.splitlines()[: len(promised)] == promised


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
