"""The K suggestions from a taxonomy with the lowest expected hierarchical loss.

Importing the package loads numpy and the extension. The rest loads on first use.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from hitopk._core import VERSION as _VERSION
from hitopk._decoder import Decoder
from hitopk._taxonomy import Taxonomy
from hitopk._topk import TopK

__version__ = _VERSION
__all__ = [
    "Decoder",
    "Taxonomy",
    "TopK",
]

_SUBMODULES = ("metrics", "reference")
_HOMES: dict[str, str] = {}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return _import_module(f"hitopk.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'hitopk' has no attribute {name!r}")
        value = globals()[name] = getattr(_import_module(f"hitopk.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted([*__all__, *_SUBMODULES, "__version__"])
