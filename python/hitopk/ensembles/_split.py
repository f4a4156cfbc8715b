"""Divides a node's rows into two groups."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.sparsefuncs import mean_variance_axis

from hitopk.ensembles._columns import as_floats, categorical_columns, find_categories

Sides: TypeAlias = NDArray[np.intp]
Clusterer: TypeAlias = Callable[[Any, RandomState], Sides]

ASIDE = -1
_TRIES = 3
_DIVISIVE_SAMPLE = 256
_DENSE_CATEGORIES = 256


def as_points(X: Any) -> Any:
    """Return the rows as finite numbers: text one-hot, and gaps at their column's median.

    In a sparse `X`, a gap is 0.
    """
    if sparse.issparse(X):
        points = sparse.csr_array(X, dtype=float, copy=True)
        points.sum_duplicates()
        points.data[~np.isfinite(points.data)] = 0
        # KMeans needs 32-bit indices, and csr_matrix narrows them where they fit.
        parts = (points.data, points.indices, points.indptr)
        return sparse.csr_array(sparse.csr_matrix(parts, shape=points.shape))
    table = np.asarray(X)
    if table.ndim == 1:
        raise ValueError(
            "X holds texts, and clustering needs columns. Put the vectorizer before the tree in a "
            "pipeline, or use split='balanced'."
        )
    categories = find_categories(table, categorical_columns(X))
    values = as_floats(table, categories)
    numbers = np.delete(values, list(categories), axis=1)
    for column in numbers.T:
        gaps = np.isnan(column)
        if gaps.any():
            column[gaps] = 0 if gaps.all() else np.median(column[~gaps])
    if not categories:
        return numbers
    flags = OneHotEncoder().fit_transform(values[:, list(categories)])
    if flags.shape[1] > _DENSE_CATEGORIES:
        return as_points(sparse.hstack([sparse.csr_array(numbers), flags]))
    return np.hstack([numbers, flags.toarray()])


def halve_classes(y: NDArray[np.intp]) -> Sides:
    """Put the first half of the classes on side 0 and the rest on side 1."""
    classes = np.unique(y)
    return (y >= classes[(len(classes) + 1) // 2]).astype(np.intp)


def cluster(points: Any, clusterer: Clusterer, min_side: int, rng: RandomState) -> Sides | None:
    """Return each row's side, or None if no two clusters have `min_side` rows each.

    A smaller cluster is taken for outliers. Its rows are marked `ASIDE`, and the
    rest are scaled and clustered again.
    """
    rows = np.arange(points.shape[0])
    for _ in range(_TRIES):
        scaled = _standardize(points[rows])
        if scaled is None:
            break
        found = clusterer(scaled, rng)
        sizes = np.bincount(found, minlength=2)
        if sizes.min() >= min_side:
            sides = np.full(points.shape[0], ASIDE)
            sides[rows] = found
            return sides
        rows = rows[found == sizes.argmax()]
    return None


def _standardize(points: Any) -> Any:
    """Return the columns that vary, at unit variance, or None if there are none."""
    low, high = points.min(axis=0), points.max(axis=0)
    if sparse.issparse(points):
        low, high = low.toarray().ravel(), high.toarray().ravel()
    varying = low < high
    if not varying.any():
        return None
    # Dividing by the largest value first keeps the squares finite.
    points, reach = points[:, varying], np.maximum(-low, high)[varying]
    if sparse.issparse(points):
        # A column with no zeros can move to 0, or else its offset would drown its spread.
        offset = np.clip(0, low, high)[varying]
        points.data = (points.data - offset[points.indices]) / reach[points.indices]
        points.data /= np.sqrt(mean_variance_axis(points, axis=0)[1])[points.indices]
        return points
    points = points / reach
    return (points - points.mean(axis=0)) / points.std(axis=0)


def _kmeans(points: Any, rng: RandomState) -> Sides:
    return KMeans(2, n_init=1, random_state=rng).fit(points).labels_.astype(np.intp)


def _divisive(points: Any, rng: RandomState) -> Sides:
    """Split a splinter group off a sample, then give each row to the nearer group's centre.

    The group starts with the row farthest from the others. It grows by the row
    whose mean distance to the rest (cohesion) most exceeds that to the group
    (separation), until none is nearer to the group.
    """
    sample = points[rng.permutation(points.shape[0])[:_DIVISIVE_SAMPLE]]
    distances = euclidean_distances(sample)
    size = len(distances)
    to_all, to_splinter = distances.sum(axis=1), np.zeros(size)
    splinter, mover = np.zeros(size, bool), to_all.argmax()
    for moved in range(1, size):
        splinter[mover] = True
        to_splinter += distances[mover]
        gain = (to_all - to_splinter) / max(size - moved - 1, 1) - to_splinter / moved
        gain[splinter] = -np.inf
        mover = gain.argmax()
        if gain[mover] <= 0:
            break
    centres = np.vstack([sample[~splinter].mean(axis=0), sample[splinter].mean(axis=0)])
    return euclidean_distances(points, centres).argmin(axis=1)


CLUSTERERS: dict[str, Clusterer] = {"kmeans": _kmeans, "divisive": _divisive}
