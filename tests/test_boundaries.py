"""The package's layers: who may import whom, and what a public package exports."""

import ast
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

import hitopk

ROOT = Path(hitopk.__file__).parent
LAYERS = [
    *("_core", "_utils", "_taxonomy", "_decoding", "reference", "metrics", "calibration"),
    *("serving", "_training", "estimators", "ensembles", "serving.from_sklearn", "io", "report"),
    *("server", "cli"),
]


def layer_of(name):
    """Return the place in LAYERS of a dotted name within hitopk, or -1 if it is in none."""
    name = hitopk._HOMES.get(name, name)
    matches = [layer for layer in LAYERS if f"{name}.".startswith(f"{layer}.")]
    return LAYERS.index(max(matches, key=len)) if matches else -1


def imports_from_later_layers(source, module):
    """Yield what a module imports as it loads. A function may import later, on first use."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            if name.startswith("hitopk.") and layer_of(name[7:]) > layer_of(module):
                yield name


def test_a_module_imports_only_from_the_layers_before_it():
    faults = {}
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py", ROOT / "__main__.py"}:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        assert layer_of(module) >= 0, module
        faults[module] = list(imports_from_later_layers(path.read_text("utf-8"), module))
    assert {module: found for module, found in faults.items() if found} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from hitopk.report._page import write_report",
        "from hitopk.serving.from_sklearn import _steps",
        "import hitopk.io",
        "from hitopk import read_taxonomy",
    ],
)
def test_the_check_finds_each_kind_of_import(source):
    assert len(list(imports_from_later_layers(source, "estimators._text"))) == 1


@pytest.mark.parametrize("name", sorted({*hitopk._SUBMODULES, "cli", "server"} - {"reference"}))
def test_a_public_package_exports_just_its_all(name):
    package = import_module(f"hitopk.{name}")
    ours = {
        key
        for key, value in vars(package).items()
        if not key.startswith("_") and not isinstance(value, ModuleType)
        if getattr(value, "__module__", "").startswith("hitopk")
    }
    assert ours == set(package.__all__)
