"""One node's problem, in the form that the Rust trainer reads."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class FeatureRows(NamedTuple):
    """The rows of every node: a CSR matrix, and then the columns of an embedding, if any."""

    values: NDArray[np.float32]
    columns: NDArray[np.int32]
    starts: NDArray[np.int64]
    width: int
    vectors: NDArray[np.float32]

    @classmethod
    def of(cls, X: Any, vectors: NDArray[np.float32] | None = None) -> "FeatureRows":
        """Borrow a CSR matrix and each row's vector, where their types allow."""
        given = (
            X.data,
            X.indices,
            X.indptr,
            np.zeros((X.shape[0], 0)) if vectors is None else vectors,
        )
        parts = zip(given, (np.float32, np.int32, np.int64, np.float32), strict=True)
        values, columns, starts, dense = (np.require(a, kind, ["C", "A"]) for a, kind in parts)
        return cls(values, columns, starts, X.shape[1], dense)

    def matrix(self) -> Any:
        """Return the rows without their embedding, as a CSR matrix."""
        starts = self.starts.astype(np.int32) if len(self.values) < 2**31 else self.starts
        return sparse.csr_array((self.values, self.columns, starts), (len(starts) - 1, self.width))


class Problem(NamedTuple):
    """The core's `NodeProblem`, less the features."""

    rows: NDArray[np.uint32]
    targets: NDArray[np.uint32]
    weights: NDArray[np.float64]
    strength: float
    outputs: int
    constant: float
    most_columns: int
    tolerance: float
    most_steps: int
    vector_scale: float = 0.0
