"""Runs the Rust trainer on every node: on threads, or wherever joblib is told to."""

import copy
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from joblib.parallel import get_active_backend
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from hitopk import _core
from hitopk._scores import Csr
from hitopk.estimators._holdout import Holdout
from hitopk.estimators._nodes import Task, describe, run_jobs

# The most weights at one node: 256 MB while fitting, and half of that in a file.
_MOST_WEIGHTS = 2**26
_LANES = 8
# Newton's method finishes a fit that has not converged, if it is within these sizes.
_NEWTON_COLUMNS, _NEWTON_ENTRIES = 1000, 5_000_000

Reader: TypeAlias = Callable[[_core.NodeFit, Csr, NDArray[np.uint32], Any], Any]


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


class Trainer:
    """Fits the nodes of `tasks` again and again, each fit starting where the last ended.

    Examples are put in an order that their values decide, so the order in which they
    came changes nothing, and neither does the number of workers.

    Attributes
    ----------
    tasks : the given ones, in that order
    length : the mean ‖x‖²
    """

    def __init__(self, holdout: Holdout, tasks: Sequence[Task], verbose: bool) -> None:
        self._holdout, self._verbose = holdout, verbose
        self._X = X = holdout.X.astype(np.float32, copy=False)
        X.check_format()
        self._features = _for_core(X)
        _, firsts, places = np.unique(holdout.hashes, return_index=True, return_inverse=True)
        self._rows = firsts[places].astype(np.uint32)  # Equal rows become one.
        self.tasks = [task.subset(np.lexsort((task.targets, places[task.rows]))) for task in tasks]
        self._sizes = [
            max(
                int(np.count_nonzero(np.diff(places[rows]))) + 1,
                round(holdout.evidence[rows].sum()),
            )
            for _, rows, _ in self.tasks
        ]
        squares = type(X)((np.square(X.data, dtype=np.float64), X.indices, X.indptr), X.shape)
        self.length = float(np.average(squares.sum(axis=1), weights=holdout.evidence)) or 1.0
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
        strength: float,
        held: NDArray[np.bool_] | None,
        read: Reader,
        asked: Sequence[tuple[NDArray[np.intp], Any]],
    ) -> list[Any]:
        """Fit each node but for the `held` rows, and return `read(fit, X, rows, extra)` of it.

        `asked` has each node's rows and extra. A fit that holds rows out is a trial, and
        ends sooner.
        """
        holdout = self._holdout
        weights = holdout.weights if held is None else np.where(held, 0.0, holdout.weights)
        tolerance, epochs = (0.003, 50) if held is None else (0.01, 30)
        # Intercepts are penalised too. A large constant keeps that from costing the priors.
        constant = max(0.1 * self.length, 1 / (strength * holdout.unit)) ** 0.5
        # A higher strength keeps the weights as they were, and a lower one the predictions.
        keep, self._strength = np.float32(min(self._strength / strength, 1)), strength
        stop = threading.Event()
        shared = getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False)

        def poll() -> None:
            if stop.is_set():
                raise InterruptedError

        def job(place: int) -> tuple[Any, ...]:
            (model, rows, targets), (others, extra) = self.tasks[place], asked[place]
            X, own, outputs = self._X, self._rows[rows], len(model.outputs)
            if not shared:  # A worker elsewhere gets just the rows that it needs.
                needed, places = np.unique(np.append(own, others), return_inverse=True)
                X, others = X[needed], places[len(own) :]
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
            )
            features = self._features if shared else _for_core(X)
            start = (self._residuals[place], keep)
            return features, problem, start, poll if shared else None, read, others, extra

        title = f"{'Fitting' if held is None else 'Trying'} C = {strength:.3g}"
        try:
            jobs = map(job, range(len(self.tasks)))
            progress = title if self._verbose else None
            results = run_jobs(_fit_node, jobs, self.tasks, holdout.n_jobs, progress, native=True)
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
    features: Csr,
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
    if fit.gap > problem.tolerance and len(fit.columns()) <= _NEWTON_COLUMNS:
        _finish_by_newton(fit, features, problem)
    return residuals, read(fit, features, rows.astype(np.uint32), extra)


def logistic(C: float, **options: Any) -> LogisticRegression:
    """Return scikit-learn's model of this strength. Its version 1.10 replaces C by the inverse."""
    strength = {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}
    return LogisticRegression(**strength, **options)


def _finish_by_newton(fit: _core.NodeFit, features: Csr, problem: Problem) -> None:
    """Solve the same problem in the primal.

    Dual ascent needs epochs in proportion to C, which is high where features are few or
    correlated. Newton's method does not mind that, and is quick on few features.
    """
    kept = problem.weights > 0
    shape = (len(features.starts) - 1, features.width)
    X = sparse.csr_array(features[:3], shape)[problem.rows[kept]][:, fit.columns()]
    targets, constant = problem.targets[kept], np.full((X.shape[0], 1), problem.constant)
    if X.nnz > _NEWTON_ENTRIES or len(classes := np.unique(targets)) < 2:
        return
    X = sparse.hstack([X, constant], format="csr", dtype=np.float64)
    strength = problem.strength * (2 if len(classes) == 2 else 1)
    model = logistic(strength, fit_intercept=False, solver="newton-cg")
    model.fit(X.toarray() if 2 * X.nnz > np.prod(X.shape) else X, targets, problem.weights[kept])
    lines = np.zeros((X.shape[1], problem.outputs), np.float32)
    lines[-1] = -20 / problem.constant  # For an output whose rows are all held out.
    lines[:, classes] = model.coef_.T * ([-0.5, 0.5] if len(classes) == 2 else 1)
    fit.set_weights(lines.ravel())


def _for_core(X: Any) -> Csr:
    parts = zip((X.data, X.indices, X.indptr), (np.float32, np.int32, np.int64), strict=True)
    values, columns, starts = (np.require(part, kind, ["C", "A"]) for part, kind in parts)
    return Csr(values, columns, starts, X.shape[1])


def _padded(outputs: int) -> int:
    return -(-outputs // _LANES) * _LANES
