"""The package's layers: who may import whom, and who may read what is private."""

import ast
from pathlib import Path

import pytest

import hitopk

ROOT = Path(hitopk.__file__).parent
# "" is the modules at the top, which need numpy alone.
LAYERS = ["", "metrics", "calibration", "estimators", "ensembles", "serving", "io", "report", "cli"]
NAMED_TUPLE = {"_asdict", "_fields", "_replace"}
# What compiling needs of fitted scikit-learn objects, which they have no public name for.
SCIKIT_LEARN = {"_fill_dtype", "_tfidf", "_transformer_to_input_indices"}


def wrong_imports(tree, layer):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            names = ["." * node.level + f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            top, package, inner = [*name.split("."), "", ""][:3]
            package = hitopk._HOMES.get(package, package)
            foreign = top == "hitopk" and package in LAYERS[1:] and package != layer
            later = foreign and LAYERS.index(package) > LAYERS.index(layer)
            if not top or later or (foreign and inner.startswith("_")):
                yield f"line {node.lineno}: {name}"


def private_reads(tree):
    """A private attribute belongs to the module whose class has it."""
    own, used = set(), []
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            own |= {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
            own |= {item.target.id for item in node.body if isinstance(item, ast.AnnAssign)}
        elif isinstance(node, ast.Attribute):
            if ast.unparse(node.value) not in ("self", "cls", "super()"):
                used.append((node.lineno, node.attr))
            elif isinstance(node.ctx, ast.Store):
                own.add(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "getattr":
            used.append((node.lineno, str(getattr(node.args[1], "value", ""))))
    for line, name in used:
        private = name.startswith("_") and not name.endswith("__")
        if private and name not in own | NAMED_TUPLE | SCIKIT_LEARN:
            yield f"line {line}: {name}"


def test_no_module_reaches_past_a_boundary():
    faults = {}
    for path in ROOT.rglob("*.py"):
        tree, place = ast.parse(path.read_text("utf-8")), path.relative_to(ROOT)
        faults[str(place)] = list(private_reads(tree))
        if str(place) not in ("__init__.py", "__main__.py"):  # They stand above every layer.
            faults[str(place)] += wrong_imports(tree, place.parent.name)
    assert {place: found for place, found in faults.items() if found} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from hitopk.metrics._loss import row_weights",
        "from hitopk.metrics import _loss",
        "from ..metrics import row_weights",
        "import hitopk.serving",
        "from hitopk import load",
        "self.decoder._state[3]",
        "getattr(taxonomy, '_graph')",
    ],
)
def test_the_check_finds_each_kind_of_fault(source):
    tree = ast.parse(source)
    assert len([*wrong_imports(tree, "estimators"), *private_reads(tree)]) == 1
