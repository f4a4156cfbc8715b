"""Lets pickle find what earlier releases stored, under the module names that they used."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MOVED = {
    "hitopk._deepest": "hitopk._decoding.deepest",
    "hitopk._encoder": "hitopk.serving._encoder",
    "hitopk._topk": "hitopk._decoding.topk",
    "hitopk.estimators._embedding": "hitopk.estimators._migrations",
    "hitopk.estimators._nodes": "hitopk._training.nodes",
    "hitopk.estimators._product": "hitopk._training.product",
    "hitopk.estimators._text_features": "hitopk.estimators._migrations",
}


class OldNames:
    """An entry of `sys.meta_path` that answers an old module's name with its successor."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])
