"""Saving, loading, and files that must not load."""

import copy
import json
import os
import pickle
import stat
import subprocess
import sys
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save
from serving_cases import labels, numbers, per_parent, request_pipeline, requests

import hitopk
from hitopk._utils.files import atomic_write
from hitopk.serving import CompiledModel
from hitopk.serving._format import pack

# These files are never to be rewritten. Beside each is what the estimator answered.
HERE, SAMPLES = (
    Path(__file__).parent,
    ["v1/per_parent", "v1/flat", "v2/text", "v3/table", "v3/static", "v3/pruned"],
)
GOOD = HERE / "v1/per_parent.safetensors"


@pytest.mark.parametrize("name", [*SAMPLES, "v3/calibrator"])
def test_files_of_every_version_still_answer(name):
    expected = json.loads((HERE / f"{name}.json").read_text("utf-8"))
    model = hitopk.load(HERE / f"{name}.safetensors")
    top = model.predict_topk(expected["rows"], 3)
    assert top.labels.tolist() == expected["labels"]
    np.testing.assert_allclose(top.rewards, expected["rewards"], atol=1e-4)
    np.testing.assert_allclose(top.expected_loss, expected["expected_loss"], atol=1e-4)
    decoded = model.decoder.topk(model.predict_proba(expected["rows"]), 3)
    assert decoded.labels.tolist() == expected["labels"]
    assert model.metadata == {"note": "kept for good"}


def test_a_stored_index_and_rules_still_decide():
    expected = json.loads((HERE / "v3/coding.json").read_text("utf-8"))
    model, rows = hitopk.load(HERE / "v3/coding.safetensors"), expected["rows"]
    assert model.predict_topk(rows, 3).labels.tolist() == expected["labels"]
    decisions = model.decide(rows).to_dict()
    for key in ("status", "label"):
        assert decisions[key] == expected["decisions"][key]
    assert set(decisions["status"]) == {"index", "auto", "review", "unknown"}


def test_a_saved_or_pickled_model_is_the_same_model(tmp_path):
    pipeline, rows = request_pipeline(costs=[9, 3, 1]), requests(seed=1)
    model = hitopk.compile(pipeline)
    model.save(tmp_path / "model")
    for other in (hitopk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.predict_proba(rows), model.predict_proba(rows))
        assert other.decoder == pipeline[-1].decoder_
        assert other.taxonomy == pipeline[-1].taxonomy_
    assert copy.deepcopy(model) is model
    hitopk.compile(pipeline).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_a_taxonomy_keeps_its_names_and_the_types_of_its_labels():
    edges = [("top", 1), ("top", "1"), (1, 2**64), (1, -5), ("1", 7)]
    taxonomy = hitopk.Taxonomy.from_edges(edges, names={7: "sept\0é"})
    classifier = per_parent(taxonomy=taxonomy).fit(numbers(), labels(90, [-5, 7, 1]))
    model = hitopk.compile(classifier)
    assert model.taxonomy == taxonomy
    assert model.classes == (-5, 1, 7)


def test_only_weights_that_lose_nothing_are_kept_in_half_precision(tmp_path):
    def precision(fitted):
        hitopk.compile(fitted).save(tmp_path / "model")
        with safe_open(tmp_path / "model", "numpy") as file:
            return file.get_tensor("weights.values").dtype, file.metadata()["format_version"]

    assert precision(hitopk.TextClassifier().fit(["a b", "c"], ["A", "B"])) == (np.float16, "3")
    assert precision(per_parent().fit(numbers(), labels(90))) == (np.float64, "3")


def test_the_checksum_is_a_crc_32_of_all_that_comes_before_it():
    with safe_open(GOOD, "numpy") as file:
        assert file.metadata()["format_version"] == "1"
        stored = file.get_tensor("checksum").tobytes()
    assert int.from_bytes(stored, "little") == zlib.crc32(GOOD.read_bytes()[:-4])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda good: b"", "empty or truncated"),
        (lambda good: good[:100], "is truncated"),
        (lambda good: good[:-1], "is truncated"),
        (lambda good: good + b"\n", "has bytes added"),
        (lambda good: good[:-50] + bytes([good[-50] ^ 1]) + good[-49:], "checksum"),
        (lambda good: good.replace(b"for good", b"for food"), "checksum"),
        (lambda good: good.replace(b'version":"1"', b'version":"4"'), "version 4.*Upgrade"),
        (lambda good: pickle.dumps(list(range(99))), "looks like a pickle"),
        (lambda good: b"text,label\nbig data,A\n", "not a safetensors file"),
        (lambda good: save({"weight": np.zeros(3)}), "format is not 'hitopk'"),
    ],
)
def test_a_damaged_or_foreign_file_gets_a_clear_error(tmp_path, damage, message):
    (tmp_path / "model.bin").write_bytes(damage(GOOD.read_bytes()))
    with pytest.raises(ValueError, match=rf"cannot load '.*model\.bin': .*{message}"):
        hitopk.load(tmp_path / "model.bin")


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_behind_a_mended_checksum_is_refused_or_harmless(name):
    good = (HERE / f"{name}.safetensors").read_bytes()
    rows = json.loads((HERE / f"{name}.json").read_text("utf-8"))["rows"]
    start = 8 + int.from_bytes(good[:8], "little")
    header = json.loads(good[8:start])
    del header["__metadata__"], header["checksum"]
    # Each tensor gets as many tries as the next, or the Unicode tables would take them all.
    spans = [np.add(tensor["data_offsets"], start) for tensor in header.values()]
    spans = [span for span in spans if span[0] < span[1]] + [(8, start)] * 10
    rng, outcomes = np.random.default_rng(0), Counter()
    for span in spans * 12:
        damaged = bytearray(good[:-4])
        damaged[rng.integers(*span)] ^= 1 << rng.integers(8)
        try:
            model = CompiledModel(bytes(damaged) + zlib.crc32(damaged).to_bytes(4, "little"))
        except ValueError as error:
            assert "checksum does not match" not in str(error)  # noqa: PT017
            outcomes["invalid"] += "not a valid model" in str(error)
            continue
        try:
            proba, top = model.predict_proba(rows), model.predict_topk(rows, 3)
            decoded = model.decoder.topk(proba, 3)
        except (TypeError, ValueError):
            continue  # It has other inputs or labels now, or sums that overflow.
        np.testing.assert_allclose(top.rewards, decoded.rewards, atol=1e-9 * top.rewards.max())
        np.testing.assert_allclose(proba.sum(axis=1), 1)
        np.testing.assert_allclose(top.probabilities, np.take_along_axis(proba, top.indices, 1))
        assert all(len(set(picks)) == 3 for picks in top.indices.tolist())
        outcomes["answered"] += 1
    assert min(outcomes["invalid"], outcomes["answered"]) > len(spans)


@pytest.fixture
def contents():
    with safe_open(GOOD, "numpy") as file:
        tensors = {name: file.get_tensor(name) for name in set(file.keys()) - {"checksum"}}
        return json.loads(file.metadata()["model"]), tensors


def test_every_size_and_index_is_checked_behind_the_checksum(contents):
    model, tensors = contents
    CompiledModel(pack(model, tensors, 1))
    any_length = {"taxonomy.classes"}
    any_value = (".flags", ".missing", ".fill", ".unfolded", ".flag_starts")
    for name, tensor in tensors.items():
        wrong = [np.zeros_like(tensor, "<f4" if tensor.dtype == "u1" else "u1")]
        if tensor.size and name not in any_length:
            wrong.append(tensor[:-1])
        if tensor.size and not name.endswith(any_value):
            wrong.append(tensor.copy())
            wrong[-1][-1] = {"uint8": 255, "uint32": 10**9}.get(tensor.dtype.name, np.nan)
        for changed in wrong:
            with pytest.raises(ValueError, match="not a valid model"):
                CompiledModel(pack(model, tensors | {name: changed}, 1))


@pytest.mark.parametrize("name", ["outputs.nodes", "gates.nodes", "classes.nodes"])
def test_a_node_used_twice_is_refused(contents, name):
    model, tensors = contents
    for place in range(1, len(tensors[name])):
        changed = tensors[name].copy()
        changed[place] = changed[place - 1]
        with pytest.raises(ValueError, match="not a valid model"):
            CompiledModel(pack(model, tensors | {name: changed}, 1))


def test_serving_needs_numpy_alone_and_no_locale(numpy_alone, tmp_path):
    expected = json.loads((HERE / "v1/per_parent.json").read_text("utf-8"))
    script = f"""
import importlib.util, hitopk
assert importlib.util.find_spec("sklearn") is None
hitopk.load({str(GOOD)!a}).save("copy")
print(hitopk.load("copy").predict_topk({expected["rows"]!a}, 3).labels.tolist())
"""
    bare = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    bare["PYTHONPATH"] = str(numpy_alone)
    command = [sys.executable, "-S", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=bare)
    assert (result.stdout, result.stderr) == (f"{expected['labels']}\n", "")


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        hitopk.load(GOOD).save(tmp_path / "model")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"model": b"old"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and permissions")
def test_a_write_follows_links_and_keeps_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    target.chmod(0o640)
    link.symlink_to(target)
    with atomic_write(link) as file:
        file.write(b"new")
        file.flush()
        assert target.read_bytes() == b"old"
    assert link.is_symlink()
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (b"new", 0o640)


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent[/\\]+model'"):
        hitopk.load(GOOD).save(tmp_path / "absent" / "model")
    with pytest.raises(PermissionError if sys.platform == "win32" else IsADirectoryError):
        hitopk.load(GOOD).save(tmp_path)
