"""The model at each parent: which rows it sees, and fitting it."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import sklearn.utils.parallel
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import log_expit
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import get_tags

from hitopk._taxonomy.graph import Graph
from hitopk._training.few_rows import FEW_ROWS, fit_on_copies
from hitopk._training.rows import one_per_row, take_rows
from hitopk._training.steps import last_step, weight_arguments
from hitopk._utils.checks import abridge
from hitopk._utils.progress import progress
from hitopk.serving._linear import LinearModel

# A column of zeros keeps a coefficient of zero in these, so dropping it leaves the same problem.
# Subclasses are left out, since they may do anything.
LINEAR = (LogisticRegression, LogisticRegressionCV, SGDClassifier)
_PER_CLASS = ("class_weight", "class_prior", "priors")
# From `warn_once` up to the caller of `fit`.
_CALLER = 4


@dataclass
class NodeModel:
    """How one parent shares out its probability.

    Attributes
    ----------
    node : int
        The parent's number in the taxonomy. The root is 0.
    path : tuple
        The parent's names from the top down. The root's is empty.
    outputs : ndarray of shape (m,)
        The number of the child that each output stands for, in rising order.
        An output equal to `node` is the parent's own class.
    estimator : classifier or None
        Fitted on the targets 0 to m - 1. None where m is 1.
    columns : ndarray or None
        The columns of X that `estimator` reads, in rising order. None for all.
    temperature : float
        What the estimator's log-probabilities are divided by, before a softmax.
    """

    node: int
    path: tuple[Any, ...]
    outputs: NDArray[np.intp]
    estimator: Any = None
    columns: NDArray[np.intp] | None = None
    temperature: float = 1.0

    def proba(self, X: Any) -> NDArray[Any]:
        """Return the estimator's probabilities for rows of X, before the temperature."""
        return one_per_row(self.estimator.predict_proba(self._seen(X)), X)

    def logits(self, X: Any) -> NDArray[Any]:
        """Return the logs of `proba`, up to a constant for each row.

        A sigmoid rounds to 0 or 1 long before its margin stops mattering under a
        temperature, so the margins are used where the model has them.
        """
        if _is_sigmoids(self.estimator):
            margins = self.estimator.decision_function(self._seen(X))
            margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
            return log_expit(one_per_row(margins, X).astype(np.float64))
        with np.errstate(divide="ignore"):
            return np.log(self.proba(X))

    def set_logistic(self, estimator: Any, linear: LinearModel, width: int) -> None:
        """Take an unfitted `LogisticRegression`, and give it a model of `width` columns."""
        columns, coef, intercepts = linear.features, linear.weights.T, linear.intercepts
        if not len(columns):  # scikit-learn needs one.
            columns, coef = np.zeros(1, np.intp), np.zeros((len(intercepts), 1))
        if len(intercepts) == 2:
            coef, intercepts = np.diff(coef, axis=0), np.diff(intercepts)
        estimator.coef_, estimator.intercept_ = coef, intercepts
        estimator.classes_, estimator.n_features_in_ = np.arange(len(self.outputs)), len(columns)
        self.estimator, self.columns = estimator, None if len(columns) == width else columns

    def as_linear(self) -> LinearModel:
        """Return the node's model, whose estimator is None or a `LogisticRegression`."""
        if self.estimator is None:
            return LinearModel.constant()
        coef, intercepts = self.estimator.coef_, self.estimator.intercept_
        linear = LinearModel.from_coef(coef, intercepts, self.columns)
        return linear._replace(power=1 / self.temperature)

    def _seen(self, X: Any) -> Any:
        return X if self.columns is None else X[:, self.columns]


def _is_sigmoids(model: Any) -> bool:
    """Whether a fitted model's probabilities are the sigmoids of its margins, normalised."""
    _, model = last_step(model)
    if type(model) is OneVsRestClassifier:
        return all(map(_is_sigmoids, model.estimators_))
    if type(model) is SGDClassifier:
        return model.loss == "log_loss"
    return type(model) in LINEAR and len(model.classes_) == 2


class Task(NamedTuple):
    """A parent, the rows under it, and the output that each of them belongs to."""

    model: NodeModel
    rows: NDArray[np.intp]
    targets: NDArray[np.intp]

    def subset(self, keep: NDArray[Any]) -> "Task":
        """Return the task on some of its rows."""
        return Task(self.model, self.rows[keep], self.targets[keep])

    def scorable(self, held: NDArray[np.bool_]) -> "Task":
        """Return the task on the `held` rows whose output has a row left to learn from."""
        held = held[self.rows]
        known = np.bincount(self.targets[~held], minlength=len(self.model.outputs)) > 0
        return self.subset(held & known[self.targets])


def check_node_model(estimator: Any) -> None:
    """Refuse an estimator that would misread a node's rows, or its targets 0 to m - 1."""
    for name, value in clone(estimator).get_params().items():
        if name.rpartition("__")[2] in _PER_CLASS and not isinstance(value, str | None):
            raise ValueError(
                f"estimator__{name} has a value for each class, but a node's targets are its "
                "own children. Use class_weight='balanced', or pass sample_weight where fit "
                "takes it."
            )
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "estimator takes precomputed distances or kernels, but a node has only some of the "
            "rows. Pass the features, and let the estimator compute them."
        )
    if isinstance(last_step(estimator)[1], FrozenEstimator):
        raise TypeError(
            "the estimator is frozen, so it cannot be fitted at each parent. For a model that is "
            "already fitted, use FlatClassifier."
        )


def plan(graph: Graph, class_nodes: Sequence[int], codes: NDArray[np.intp]) -> list[Task]:
    """Return a task for each parent above the classes, shallowest first.

    `codes` holds each row's place in `class_nodes`.
    """
    steps: dict[int, dict[int, int]] = {}  # parent -> class -> the child on the way to it
    for code, node in enumerate(class_nodes):
        while node:
            child, node = node, graph.parents[node]
            steps.setdefault(node, {})[code] = child
    for code, node in enumerate(class_nodes):
        if node in steps:
            steps[node][code] = node

    counts = np.bincount(codes, minlength=len(class_nodes))
    rows_of = np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1])
    tasks = []
    for node, step in steps.items():
        outputs, targets = np.unique(list(step.values()), return_inverse=True)
        rows = np.concatenate([rows_of[code] for code in step])
        order = rows.argsort()
        model = NodeModel(node, graph.path(node), outputs)
        tasks.append(Task(model, rows[order], targets.repeat(counts[list(step)])[order]))
    return sorted(tasks, key=lambda task: (len(task.model.path), task.model.node))


class Fitted(NamedTuple):
    """A fitted estimator, the columns that it reads, and the warnings that it gave."""

    estimator: Any
    columns: NDArray[np.intp] | None
    warnings: list[tuple[type[Warning], str]]
    error: ValueError | None = None
    """Why the estimator could not be fitted on the rows as they were."""


def fit_tasks(
    estimator: Any,
    tasks: Sequence[Task],
    X: Any,
    sample_weight: NDArray[Any] | None,
    *,
    n_jobs: int | None,
    title: str | None = None,
) -> list[Fitted]:
    """Fit a clone of `estimator` for each task. With a `title`, show a progress bar.

    A job carries its own rows alone, so a worker on another machine never needs all of X.
    """
    jobs = (
        (
            estimator,
            take_rows(X, task.rows),
            task.targets,
            None if sample_weight is None else sample_weight[task.rows],
            task.model.path,
            task.model is tasks[0].model,
        )
        for task in tasks
    )
    # Workers that are threads share the warning filters, and may restore them out of order.
    with warnings.catch_warnings():
        return run_jobs(_fit_or_fall_back, jobs, tasks, n_jobs, title)


def run_jobs(
    work: Callable[..., Any],
    jobs: Iterable[tuple[Any, ...]],
    tasks: Sequence[Task],
    n_jobs: int | None,
    title: str | None,
    *,
    native: bool = False,
) -> list[Any]:
    """Call `work` through joblib with each task's job, under a bar if there is a `title`.

    `native` work releases the GIL, so threads suit it, and needs none of scikit-learn's settings.
    """
    library = joblib if native else sklearn.utils.parallel
    calls = (library.delayed(work)(*job) for job in jobs)
    start = partial(library.Parallel, n_jobs, prefer="threads" if native else None)
    if title is None:
        return start()(calls)
    try:
        parallel = start(return_as="generator")
    except ValueError:  # This backend reports nothing until every job is done.
        parallel = start()
    results = []
    # The bar counts rows, since large nodes take longest.
    with progress(title, total=sum(len(task.rows) for task in tasks), shown=True) as count:
        for result, task in zip(parallel(calls), tasks, strict=True):
            results.append(result)
            count(len(task.rows))
    return results


def warn_once(tasks: Sequence[Task], results: Sequence[Fitted]) -> None:
    """Give one warning of each category, however many nodes gave it, and one of the failures."""
    failed = [(task, fit.error) for task, fit in zip(tasks, results, strict=True) if fit.error]
    if failed and len(failed) == len(tasks) and len(tasks[0].rows) < FEW_ROWS:
        raise failed[0][1]
    if failed:
        frequent = sum(
            bool(fit.error) and type(fit.estimator) is DummyClassifier for fit in results
        )
        repeated = f", and {len(failed) - frequent} repeated their rarest children's rows"
        warnings.warn(
            f"the estimator failed on the rows of {len(failed)} of {len(tasks)} parents, at "
            f"{abridge([describe(task.model.path) for task, _ in failed], 3)}. {frequent} fell "
            f"back to their children's frequencies{repeated * (frequent < len(failed))}. The "
            f"first said: {failed[0][1]}",
            stacklevel=_CALLER,
        )
    seen: dict[type[Warning], dict[str, str]] = {}
    for task, result in zip(tasks, results, strict=True):
        for category, message in result.warnings:
            seen.setdefault(category, {}).setdefault(describe(task.model.path), message)
    for category, messages in seen.items():
        warnings.warn(
            f"{len(messages)} of {len(tasks)} node models warned, at {abridge(list(messages), 3)}. "
            f"The first said: {next(iter(messages.values()))}",
            category,
            stacklevel=_CALLER,
        )


def _fit_or_fall_back(
    estimator: Any, X: Any, y: NDArray[np.intp], weights: Any, path: tuple[Any, ...], top: bool
) -> Fitted:
    """Fit a clone, or else the nearest thing to it that these rows allow."""

    def fit_copies(rows: NDArray[np.intp]) -> Fitted:
        shares = None if weights is None else (weights / np.bincount(rows))[rows]
        return _fit_one(clone(estimator), take_rows(X, rows), y[rows], shares, path)

    try:
        return _fit_one(clone(estimator), X, y, weights, path)
    except ValueError as error:
        fit = fit_on_copies(fit_copies, y, error, top=top)
        fit = fit or Fitted(DummyClassifier().fit(np.zeros((len(y), 1)), y, weights), None, [])
        return fit._replace(error=error)


def _fit_one(
    estimator: Any, X: Any, y: NDArray[np.intp], sample_weight: Any, path: tuple[Any, ...]
) -> Fitted:
    columns = None
    if type(estimator) in LINEAR and sparse.issparse(X):
        X, columns = _drop_unused_columns(X)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # The targets are known to be classes, however few rows each has.
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        try:
            estimator.fit(X, y, **weight_arguments(estimator, sample_weight))
            estimator.predict_proba(take_rows(X, slice(1)))  # Some fit, and fail only here.
        except Exception as error:
            error.add_note(f"While fitting the model at {describe(path)!r}, on {len(y)} rows.")
            raise
    return Fitted(estimator, columns, [(item.category, str(item.message)) for item in caught])


def _drop_unused_columns(X: Any) -> tuple[Any, NDArray[np.intp]]:
    columns, indices = np.unique(X.indices, return_inverse=True)
    if not columns.size:
        return X[:, :1], np.zeros(1, np.intp)
    parts = (X.data, indices.astype(X.indices.dtype), X.indptr)
    return type(X)(parts, shape=(X.shape[0], columns.size)), columns.astype(np.intp)


def describe(path: tuple[Any, ...]) -> str:
    return " > ".join(map(str, path)) or "the root"
