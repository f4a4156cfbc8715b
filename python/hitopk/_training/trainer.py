"""Runs the Rust trainer on every node: on threads, or wherever joblib is told to."""

import copy
import threading
import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray

from hitopk import _core
from hitopk._training.newton import finish_by_newton
from hitopk._training.nodes import Task, describe, run_jobs
from hitopk._training.problem import FeatureRows, Problem
from hitopk._utils.folds import Folds, hash_rows
from hitopk.serving._encoder import Vectors

# The most weights at one node: 256 MB while fitting, and half of that in a file.
_MOST_WEIGHTS = 2**26
_LANES = 8

Reader: TypeAlias = Callable[[_core.NodeFit, FeatureRows, NDArray[np.uint32], Any], Any]


class Setting(NamedTuple):
    """The hyperparameters that validation rows choose."""

    strength: float
    """C."""
    weight: float = 0.0
    """The embedding's weight relative to the other features."""


class Trainer:
    """Fits the nodes of `tasks` again and again, each fit starting where the last ended.

    Examples are put in an order that their values decide, so the order in which they
    came changes nothing, and neither does the number of workers.

    Attributes
    ----------
    tasks : the given ones, in that order
    hashes : a hash of each row
    length : the mean ‖x‖², without the embedding
    spread : the embedding's mean ‖x‖², or 0
    """

    def __init__(
        self,
        X: Any,
        vectors: Vectors | None,
        folds: Folds,
        tasks: Sequence[Task],
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self._folds, self._n_jobs, self._verbose = folds, n_jobs, verbose
        hashes, examples = hash_rows(X), folds.examples
        self._X = X = X.astype(np.float32, copy=False)
        X.check_format()
        self._features = FeatureRows.of(X, vectors)
        if vectors is not None:  # Texts with the same terms may differ to an encoder.
            hashes = hashes + np.array([zlib.crc32(row.data) for row in vectors], np.uint64)
        self.hashes = hashes
        _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
        self._rows = firsts[places].astype(np.uint32)  # Equal rows become one.
        self.tasks = [task.subset(np.lexsort((task.targets, places[task.rows]))) for task in tasks]
        self._sizes = [
            max(
                int(np.count_nonzero(np.diff(places[rows]))) + 1,
                round(examples[rows].sum()),
            )
            for _, rows, _ in self.tasks
        ]
        squares = type(X)((np.square(X.data, dtype=np.float64), X.indices, X.indptr), X.shape)
        self.length = float(np.average(squares.sum(axis=1), weights=examples)) or 1.0
        squares = np.einsum("ij,ij->i", self._features.vectors, self._features.vectors)
        self.spread = float(np.average(squares, weights=examples))
        self._warn_of_wide_nodes()
        self.restart()

    def restart(self) -> None:
        """Forget the last fit, whose rows may be held out of the next."""
        self._strength = 0.0
        self._residuals = [
            np.zeros((len(rows), _padded(len(model.outputs))), np.float32)
            for model, rows, _ in self.tasks
        ]

    def fit(
        self,
        setting: Setting,
        held: NDArray[np.bool_] | None,
        read: Reader,
        asked: Sequence[tuple[NDArray[np.intp], Any]],
    ) -> list[Any]:
        """Fit each node but for the `held` rows, and return `read(fit, X, rows, extra)` of it.

        `asked` has each node's rows and extra. A fit that holds rows out is a trial, and
        ends sooner.
        """
        folds, (strength, weight) = self._folds, setting
        scale = weight and weight * (self.length / self.spread) ** 0.5
        features = self._features if weight else FeatureRows.of(self._X)
        weights = folds.weights if held is None else np.where(held, 0.0, folds.weights)
        tolerance, epochs = (0.003, 50) if held is None else (0.01, 30)
        # Intercepts are penalised too. A large constant keeps that from costing the priors.
        constant = max(0.1 * self.length, 1 / (strength * folds.unit)) ** 0.5
        # A higher strength keeps the weights as they were, and a lower one the predictions.
        keep, self._strength = np.float32(min(self._strength / strength, 1)), strength
        stop = threading.Event()
        shared = getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False)

        def poll() -> None:
            if stop.is_set():
                raise InterruptedError

        def job(place: int) -> tuple[Any, ...]:
            (model, rows, targets), (others, extra) = self.tasks[place], asked[place]
            sent, own, outputs = features, self._rows[rows], len(model.outputs)
            if not shared:  # A worker elsewhere gets just the rows that it needs.
                needed, places = np.unique(np.append(own, others), return_inverse=True)
                sent = FeatureRows.of(self._X[needed], features.vectors[needed.astype(np.intp)])
                others = places[len(own) :]
                own = places[: len(own)].astype(np.uint32)
            problem = Problem(
                own,
                targets.astype(np.uint32),
                weights[rows],
                # Two outputs are scikit-learn's one, at half of its C.
                strength / 2 if outputs == 2 else strength,
                outputs,
                constant,
                _MOST_WEIGHTS // _padded(outputs),
                tolerance,
                epochs * max(self._sizes[place], 200),
                scale,
            )
            start = (self._residuals[place], keep)
            return sent, problem, start, poll if shared else None, read, others, extra

        title = f"{'Fitting' if held is None else 'Trying'} C = {strength:.3g}"
        title += f", embedding × {weight:.2g}" if self.spread else ""
        try:
            jobs = map(job, range(len(self.tasks)))
            shown = title if self._verbose else None
            results = run_jobs(_fit_node, jobs, self.tasks, self._n_jobs, shown, native=True)
        finally:
            stop.set()  # After Ctrl-C, other threads may still be at work.
        self._residuals = [residuals for residuals, _ in results]
        return [result for _, result in results]

    def _warn_of_wide_nodes(self) -> None:
        for model, rows, _ in self.tasks:
            lanes = _padded(len(model.outputs))
            if lanes * max(self._X.shape[1], len(rows)) <= _MOST_WEIGHTS:
                continue
            used = int(np.count_nonzero(np.bincount(self._X[rows].indices)))
            kept = min(used, _MOST_WEIGHTS // lanes)
            gigabytes = 4 * lanes * (3 * kept + len(rows)) / 1e9
            if kept < used or gigabytes > 1:
                cut = f", and reads only the commonest {kept:,} of its {used:,} features"
                warnings.warn(
                    f"{describe(model.path)!r} has {len(model.outputs):,} children, so its model "
                    f"is slow to fit, needs about {gigabytes:.1f} GB{cut * (kept < used)}. Group "
                    "the children under another level of the taxonomy.",
                    stacklevel=2,
                )


def _fit_node(
    features: FeatureRows,
    problem: Problem,
    start: tuple[NDArray[np.float32], np.float32],
    poll: Callable[[], None] | None,
    read: Reader,
    rows: NDArray[np.intp],
    extra: Any,
) -> tuple[NDArray[np.float32], Any]:
    if poll is None:  # Arrays that came over a network may be misaligned or read-only.
        features, problem, start = copy.deepcopy((features, problem, start))
    residuals = start[0]
    residuals *= start[1]
    fit = _core.NodeFit(features, problem, residuals, poll or tuple)
    finish_by_newton(fit, features, problem)
    return residuals, read(fit, features, rows.astype(np.uint32), extra)


def _padded(outputs: int) -> int:
    return -(-outputs // _LANES) * _LANES
