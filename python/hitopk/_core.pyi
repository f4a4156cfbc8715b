from collections.abc import Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Ints: TypeAlias = NDArray[np.int64]
_SparseIndex: TypeAlias = tuple[NDArray[Any], NDArray[Any], int]
# Indices, probabilities, rewards, expected loss and, on a DAG, the gap.
_Picks: TypeAlias = tuple[_Ints | _Floats | float, ...]

VERSION: str

class InputError(ValueError): ...

@final
class Taxonomy:
    def __new__(cls, nodes: int, edges: Sequence[tuple[int, int]]) -> Taxonomy: ...
    @property
    def depth(self) -> int: ...

@final
class Weights:
    @staticmethod
    def from_costs(taxonomy: Taxonomy, costs: Sequence[float]) -> Weights: ...
    @staticmethod
    def from_nodes(taxonomy: Taxonomy, weights: Sequence[float]) -> Weights: ...
    def score(self, truths: _Ints, picks: _Ints) -> tuple[_Floats, _Ints]: ...

@final
class Decoder:
    def __new__(cls, weights: Weights, classes: Sequence[int]) -> Decoder: ...
    def topk(
        self,
        values: object,
        sparse: _SparseIndex | None,
        logits: bool,
        threads: int | None,
        k: int,
        method: int,
        min_reward: float,
    ) -> _Picks | None: ...
    def rewards(
        self, values: object, sparse: _SparseIndex | None, logits: bool, threads: int | None
    ) -> _Floats | None: ...
    def node_proba(
        self, values: object, sparse: _SparseIndex | None, logits: bool, threads: int | None
    ) -> _Floats | None: ...
