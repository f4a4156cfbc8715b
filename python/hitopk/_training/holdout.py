"""Holding rows out, and scoring node models on them."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hitopk._training.nodes import NodeModel, Task, fit_tasks
from hitopk._training.rows import take_rows

FOLDS = 5
Split: TypeAlias = tuple[Task, Task]


def hold_out(X: Any, share: float) -> NDArray[np.bool_]:
    """Choose a share of the distinct rows, with all their copies, by the hash of `Holdout`."""
    distinct, places = np.unique(_scramble(_fingerprints(X)), return_inverse=True)
    return places < share * len(distinct)


class HeldOut(NamedTuple):
    """A node model's probabilities for held-out rows, with their targets and weights."""

    model: NodeModel
    proba: NDArray[Any]
    targets: NDArray[np.intp]
    weights: NDArray[np.float64]

    def of_targets(self) -> NDArray[Any]:
        """Return the probability that each row's true output got."""
        return self.proba[np.arange(len(self.targets)), self.targets]


class Holdout:
    """Splits rows into folds by a hash of their features.

    Equal rows then share a fold, so a model gets no credit or blame for having
    seen a copy. The split needs no seed, and ignores the order of the rows.
    """

    def __init__(
        self,
        X: Any,
        sample_weight: NDArray[Any] | None,
        n_jobs: int | None,
        codes: NDArray[np.intp],
    ) -> None:
        self.X, self.sample_weight, self.n_jobs = X, sample_weight, n_jobs
        self.keys = self.hashes = _scramble(_fingerprints(X))
        rows, distinct = len(self.keys), len(np.unique(self.keys))
        if distinct * FOLDS < rows:  # Copies are the rule here, so new rows will be copies.
            ranks = np.lexsort((codes, self.hashes)).argsort()
            self.keys, distinct = _scramble(ranks.astype(np.uint64)), rows
        self.weights = np.ones(rows) if sample_weight is None else sample_weight
        # In these units, a sum over rows weighs the evidence alike whatever the weights' scale.
        self.unit = float(self.weights.sum()) / distinct
        self.evidence = self.weights / self.unit

    def split(self, task: Task, folds: int) -> Iterator[Split]:
        """Hold out each of the first `folds` folds in turn.

        A held-out row whose output the training side lacks is left out.
        """
        for fold in range(folds):
            held = self.keys[task.rows] % FOLDS == fold
            train, test = np.flatnonzero(~held), np.flatnonzero(held)
            seen = np.unique(task.targets[train])
            test = test[np.isin(task.targets[test], seen)]
            if len(seen) > 1 and test.size:
                renumbered = task._replace(targets=np.searchsorted(seen, task.targets))
                yield renumbered.subset(train), renumbered.subset(test)

    def predict(self, estimator: Any, splits: Sequence[Split]) -> Iterator[HeldOut]:
        """Fit `estimator` on each split's training side, and apply it to the other."""
        training = [train for train, _ in splits]
        results = fit_tasks(estimator, training, self.X, self.sample_weight, n_jobs=self.n_jobs)
        for (_, test), result in zip(splits, results, strict=True):
            model = replace(test.model, estimator=result.estimator, columns=result.columns)
            proba = model.proba(take_rows(self.X, test.rows))
            yield HeldOut(model, proba, test.targets, self.evidence[test.rows])


def _fingerprints(X: Any) -> NDArray[np.uint64]:
    """Return a number for each row that depends on its values alone."""
    rows = X if sparse.issparse(X) or isinstance(X, list) else np.asarray(X)
    if not isinstance(rows, list) and rows.ndim == 2 and rows.dtype.kind in "biuf":
        rows = sparse.csr_array(rows if sparse.issparse(rows) else rows.astype(np.float64))
        # Dropping the low bits hides the rounding of a change of units.
        bits = (rows.data.astype(np.float32).view(np.uint32) + 4) >> 3
        cells = rows.indices.astype(np.uint64) << np.uint64(32) | bits
        sums = np.append(np.uint64(0), np.cumsum(_scramble(cells) * (bits > 0)))
        return np.diff(sums[rows.indptr])
    items = rows if isinstance(rows, list) else rows.tolist()
    return np.array([zlib.crc32(ascii(item).encode()) for item in items], np.uint64)


def _scramble(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Spread keys evenly, with SplitMix64's finaliser."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = keys ^ (keys >> np.uint64(shift))
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))
