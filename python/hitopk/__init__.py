"""The K suggestions from a taxonomy with the lowest expected hierarchical loss.

Importing the package loads the extension alone. The rest loads on first use.
"""

import sys as _sys
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from hitopk._core import VERSION as _VERSION
from hitopk._utils.dependencies import needing_dependencies as _needing_dependencies
from hitopk._utils.old_names import OldNames as _OldNames

if TYPE_CHECKING:
    from hitopk._decoding.decoder import Decoder
    from hitopk._decoding.deepest import Deepest
    from hitopk._decoding.topk import TopK
    from hitopk._taxonomy.taxonomy import Taxonomy
    from hitopk.calibration import Calibrator
    from hitopk.ensembles import BinaryTreeClassifier
    from hitopk.estimators import (
        FlatClassifier,
        HierarchicalClassifier,
        TextClassifier,
        join_levels,
        predict_deepest,
        predict_topk,
    )
    from hitopk.io import read_taxonomy
    from hitopk.serving import compile, load

_sys.meta_path.append(_OldNames())

__version__ = _VERSION
__all__ = [
    "BinaryTreeClassifier",
    "Calibrator",
    "Decoder",
    "Deepest",
    "FlatClassifier",
    "HierarchicalClassifier",
    "Taxonomy",
    "TextClassifier",
    "TopK",
    "compile",
    "join_levels",
    "load",
    "predict_deepest",
    "predict_topk",
    "read_taxonomy",
]

_SUBMODULES = (
    "calibration",
    "ensembles",
    "estimators",
    "io",
    "metrics",
    "reference",
    "report",
    "serving",
)
_HOMES = {
    "BinaryTreeClassifier": "ensembles",
    "Calibrator": "calibration",
    "Decoder": "_decoding.decoder",
    "Deepest": "_decoding.deepest",
    "FlatClassifier": "estimators",
    "HierarchicalClassifier": "estimators",
    "Taxonomy": "_taxonomy.taxonomy",
    "TextClassifier": "estimators",
    "TopK": "_decoding.topk",
    "compile": "serving",
    "join_levels": "estimators",
    "load": "serving",
    "predict_deepest": "estimators",
    "predict_topk": "estimators",
    "read_taxonomy": "io",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _SUBMODULES and name not in _HOMES:
            raise AttributeError(f"module 'hitopk' has no attribute {name!r}")
        with _needing_dependencies(f"hitopk.{name}"):
            module = _import_module(f"hitopk.{_HOMES.get(name, name)}")
        value = globals()[name] = getattr(module, name) if name in _HOMES else module
        return value

    def __dir__() -> list[str]:
        return sorted([*__all__, *_SUBMODULES, "__version__"])
