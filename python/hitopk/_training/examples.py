"""Each class's examples, against which the rerank measures a row."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hitopk.serving._encoder import Vectors, unit
from hitopk.serving._format import Tensors, f32, small_vectors, starts

_MOST_EXAMPLES, _ROUNDS = 16, 4
# A stored vector is padded with zeros to a multiple of this.
_RUN = 32


class Examples:
    """The distinct rows of each class, in an order that their `hashes` decide."""

    def __init__(
        self, vectors: Vectors, codes: NDArray[np.intp], hashes: NDArray[np.uint64], classes: int
    ) -> None:
        order = np.lexsort((hashes, codes))
        is_new = np.append(True, (np.diff(codes[order]) != 0) | (np.diff(hashes[order]) != 0))
        self._groups = (np.cumsum(is_new) - 1)[order.argsort()]
        self._vectors, self._codes = unit(vectors[order[is_new]]), codes[order[is_new]]
        self._classes = classes

    def tensors(self, row_weights: NDArray[np.float64]) -> Tensors:
        """Return each class's mean and then its examples, where the rows have these weights.

        A class with many rows gets the centres of a spherical k-means in their place.
        """
        totals = f32(np.bincount(self._groups, row_weights)) * self._vectors.any(axis=1)
        rows = np.flatnonzero(totals)
        codes, weights = self._codes[rows], totals[rows]
        bounds = np.searchsorted(codes, np.arange(self._classes + 1))
        clusters = np.arange(len(rows)) - bounds[codes]
        for start, end in pairwise(bounds.tolist()):
            if end - start > _MOST_EXAMPLES:
                clusters[start:end] = _cluster(self._vectors[rows[start:end]], weights[start:end])
        # A row adds to two vectors: its class's first, and its cluster's.
        firsts = np.arange(self._classes) * (_MOST_EXAMPLES + 1)
        slots, places = np.unique(
            np.concatenate([firsts[codes], firsts[codes] + 1 + clusters, firsts]),
            return_inverse=True,
        )
        entries = (np.tile(weights, 2), (places[: 2 * len(rows)], np.tile(rows, 2)))
        members = sparse.csr_array(entries, shape=(len(slots), len(self._vectors)))
        centres = unit(members @ self._vectors)
        centres = np.pad(centres, [(0, 0), (0, -centres.shape[1] % _RUN)])
        return small_vectors("rerank.examples", centres) | {
            "rerank.counts": f32(members.sum(axis=1)),
            "rerank.starts": starts(np.bincount(slots // (_MOST_EXAMPLES + 1))),
        }


def _cluster(vectors: Vectors, weights: NDArray[np.float32]) -> NDArray[np.intp]:
    centres, numbers = vectors[:_MOST_EXAMPLES], np.arange(_MOST_EXAMPLES)[:, None]
    for _ in range(_ROUNDS):
        sums = ((numbers == (vectors @ centres.T).argmax(axis=1)) * weights) @ vectors
        centres = sums / np.sqrt(np.einsum("ij,ij->i", sums, sums) + 1e-12)[:, None]
    return (vectors @ centres.T).argmax(axis=1)
