import os
import re
import shutil
import subprocess
import sys

import pytest

import hitopk


def python(*arguments, cwd=None):
    command = [sys.executable, *arguments]
    env = os.environ | {"PYTHONIOENCODING": "utf-8"}  # On Windows a pipe has the locale's.
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", cwd=cwd, env=env, timeout=280
    )


def test_decoding_needs_numpy_alone(numpy_alone):
    script = """
import importlib.util, hitopk
assert importlib.util.find_spec("scipy") is None
decoder = hitopk.Decoder(hitopk.Taxonomy.from_paths(["A > x", "B"]), classes=["A > x", "B"])
print(hitopk.metrics.topk_hierarchical_loss("B", decoder.topk([0.75, 0.25], 1)))
"""
    result = python("-S", "-c", script, cwd=numpy_alone)
    assert (result.stdout, result.stderr) == ("1.0\n", "")


@pytest.mark.parametrize("arguments", [[], ["--version"], ["info", "model.hitopk"]])
def test_with_numpy_alone_the_command_says_what_it_lacks(numpy_alone, arguments):
    result = python("-S", "-m", "hitopk", *arguments, cwd=numpy_alone)
    assert result.returncode == 1
    assert re.fullmatch(r"Error: .* needs the click package.*--no-deps\.\n", result.stderr)


def test_without_even_numpy_the_command_and_the_decoder_say_so(numpy_alone, tmp_path):
    shutil.copytree(numpy_alone / "hitopk", tmp_path / "hitopk")
    command = python("-S", "-m", "hitopk", "--help", cwd=tmp_path)
    assert re.fullmatch(r"Error: .* needs the \w+ package.*--no-deps\.\n", command.stderr)
    library = python("-S", "-c", "from hitopk import Decoder", cwd=tmp_path)
    assert "hitopk.Decoder needs the numpy package" in library.stderr


def test_with_numpy_alone_every_name_works_or_says_what_it_lacks(numpy_alone):
    script = """
import hitopk
uses = [f"hitopk.{name}" for name in dir(hitopk)]
decoder = hitopk.Decoder(hitopk.Taxonomy.from_paths(["a", "b"]), classes=["a", "b"])
proof = "hitopk.metrics.calibrate_confidence(['a'],[[1,0]],decoder=decoder)"
for use in [*uses, "hitopk.compile(0)", proof]:
    try:
        eval(use)
    except ModuleNotFoundError as error:
        print(use, error)
"""
    result = python("-S", "-c", script, cwd=numpy_alone)
    errors = dict(line.split(" ", 1) for line in result.stdout.splitlines())
    assert result.stderr == ""
    assert {"hitopk.TextClassifier", "hitopk.ensembles"} <= set(errors)
    assert [use for use, error in errors.items() if "without --no-deps" not in error] == []


def test_every_exported_name_exists():
    assert [getattr(hitopk, name).__name__ for name in hitopk.__all__] == hitopk.__all__


def test_the_demo_shows_k_h_beating_the_plain_top_5():
    pytest.importorskip("simple_icd_10_cm", reason="the demo extra is not installed")
    result = python("-m", "hitopk", "demo")
    assert result.returncode == 0, result.stderr
    losses = dict(re.findall(r"(K-H|Plain top-K) +(0\.\d{4})", result.stdout))
    assert float(losses["K-H"]) < float(losses["Plain top-K"])


def test_without_its_extra_the_demo_shows_table_1_and_names_the_package():
    script = "import sys; sys.modules['simple_icd_10_cm'] = None; import hitopk.cli as c; c.main()"
    result = python("-c", script, "demo")
    assert re.search(r"Computer Science +0.25 +5 +80 × 0.65 +57", result.stdout)
    assert "simple-icd-10-cm" in result.stderr
    assert "Traceback" not in result.stderr
