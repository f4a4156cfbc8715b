import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import hitopk
from benches.data import DATA
from tests.toy_encoder import Library


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip("the public data sets are absent; set HITOPK_DATA to their folder")
    return DATA


@pytest.fixture(scope="session")
def numpy_alone(tmp_path_factory):
    """A folder in which `python -S` finds hitopk, numpy and no other package."""
    folder = tmp_path_factory.mktemp("numpy_alone")
    for package in [Path(hitopk.__file__).parent, *Path(np.__file__).parents[1].glob("numpy*")]:
        shutil.copytree(package, folder / package.name, ignore=shutil.ignore_patterns("tests"))
    return folder


@pytest.fixture
def library(monkeypatch, tmp_path):
    """A stand-in for sentence-transformers, in an empty working folder."""
    monkeypatch.chdir(tmp_path)
    library = Library(tmp_path / "cache")
    for module in ("sentence_transformers", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, module, library)
    return library
