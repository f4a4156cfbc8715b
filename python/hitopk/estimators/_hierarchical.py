"""One model for each parent."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MetaEstimatorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_consistent_length, validate_data

from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.taxonomy import Taxonomy, require_tree
from hitopk._taxonomy.weights import NodeWeights
from hitopk._training.default import DefaultFit
from hitopk._training.newton import logistic
from hitopk._training.nodes import (
    LINEAR,
    Task,
    check_node_model,
    fit_tasks,
    plan,
    warn_once,
)
from hitopk._training.product import PathProduct
from hitopk._training.rows import as_rows, count_rows, take_rows
from hitopk._training.scaling import Scaling
from hitopk._training.steps import own_steps
from hitopk._training.targets import check_targets, encode
from hitopk._training.temperatures import fit_temperatures
from hitopk._utils.folds import Folds, row_keys
from hitopk._utils.frames import refuse_lazy
from hitopk._utils.pipelines import transform
from hitopk.estimators._base import (
    TopKClassifier,
    check_probabilistic,
    inherit_input_tags,
)
from hitopk.metrics._loss import row_weights
from hitopk.serving._inputs import Inputs
from hitopk.serving._model import CompiledModel
from hitopk.serving._writer import Stage, decoder_stage, inputs_stage, linear_stage, numbers_tensors


class HierarchicalClassifier(MetaEstimatorMixin, TopKClassifier):
    """One classifier per parent, with top-K hierarchical picks.

    Each parent's model learns from the rows under that parent which child they
    belong to. A class's probability is the product along its path.

    Parameters
    ----------
    estimator : classifier with `predict_proba`, optional
        The model to clone at each parent, which may be a whole `Pipeline`. The
        default is a logistic regression, whose C and correction for the
        children's sizes are chosen on held-out rows. If a given model refuses a
        parent's rows, the rarest children's rows are repeated. If that fails too, a
        parent that is too small falls back to its children's frequencies, with one
        warning in all, and any other raises the error.
    taxonomy : Taxonomy, optional
        A tree that holds every label. By default the labels are path strings,
        and the taxonomy is theirs.
    costs : sequence of float, optional
        The loss for leaving the true path at each depth, as in `Decoder`.
    weights : mapping from node to float, or "height", optional
        Each node's weight, in place of `costs`, as in `Decoder`.
    sep : str, default=">"
        What separates the names in a label, where no taxonomy is given.
    calibrate : bool, default=False
        Whether to fit one temperature per depth on held-out rows.
    n_jobs : int, optional
        How many nodes to fit at once, through joblib. -1 uses every core.
    verbose : bool, default=False
        Whether to show a progress bar on standard error while fitting.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
        The labels seen in `fit` with a weight above zero, sorted.
    taxonomy_ : Taxonomy
    decoder_ : Decoder
        Decodes the output of `predict_proba`.
    nodes_ : list of NodeModel
        One for each parent with a class below it, shallowest first. Each has:

        - `node`: its number in `taxonomy_`, where the root is 0
        - `path`: its names from the top down
        - `outputs`: the number of the child that each of its m outputs stands
          for, or `node` itself for the parent's own class
        - `estimator`: fitted on the targets 0 to m - 1, or None where m is 1
        - `columns`: the columns of X that the estimator reads, or None for all
        - `temperature`: what its logits are divided by, before the softmax
    C_ : float or None
        The C that the default model chose, for its rescaled columns.
    n_features_in_ : int
        Where X has columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Where those columns have names.

    Examples
    --------
    >>> X = [[0.0], [1.0], [2.0], [3.0], [8.0], [9.0]]
    >>> y = ["Fruit > Apple"] * 2 + ["Fruit > Pear"] * 2 + ["Nut"] * 2
    >>> HierarchicalClassifier().fit(X, y).predict_topk([[8.5]], 2).labels
    array([['Nut', 'Fruit > Pear']], dtype=object)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        taxonomy: Taxonomy | None = None,
        costs: Any = None,
        weights: NodeWeights | None = None,
        sep: str = ">",
        calibrate: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.taxonomy = taxonomy
        self.costs = costs
        self.weights = weights
        self.sep = sep
        self.calibrate = calibrate
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a model at each parent that has several children among the rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n, features)
            Or anything else that `estimator` takes, such as n texts.
        y : array-like of shape (n,)
            Labels of `taxonomy`, or path strings.
        sample_weight : array-like of shape (n,), optional
            A row of weight zero counts as absent.
        """
        self._forget()
        if self.estimator is not None:
            check_probabilistic(self.estimator)
            check_node_model(self.estimator)
        if not isinstance(self.calibrate, bool | np.bool_):
            raise TypeError(f"calibrate must be True or False, not {self.calibrate!r}")
        y = check_targets(y, self.taxonomy, sep=self.sep)
        if self.taxonomy is not None:
            require_tree(self.taxonomy, "HierarchicalClassifier, unlike FlatClassifier,")
        X = self._check_features(X, reset=True)
        check_consistent_length(X, y)
        if sample_weight is not None:
            sample_weight = row_weights(sample_weight, len(y))
            if not sample_weight.all():
                rows = np.flatnonzero(sample_weight)
                X, y, sample_weight = take_rows(X, rows), y[rows], sample_weight[rows]

        classes, codes = encode(y)
        decoder = self._make_decoder(classes)
        class_nodes = decoder._class_nodes.tolist()
        tasks = plan(decoder._graph, class_nodes, codes)
        self.nodes_ = [task.model for task in tasks]
        self.C_: float | None = None
        self._product, self._cache = PathProduct(self.nodes_, class_nodes), dict[str, Any]()
        if self.estimator is None:
            self._fit_default(tasks, X, codes, sample_weight, decoder)
        else:
            choices = [task for task in tasks if len(task.model.outputs) > 1]
            self._fit_clones(choices, X, codes, sample_weight)
        self._set_classes(classes, decoder)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_cache"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | ({"_cache": {}} if "nodes_" in state else {}))

    def __sklearn_tags__(self) -> Any:
        estimator = LogisticRegression() if self.estimator is None else self.estimator
        return inherit_input_tags(super().__sklearn_tags__(), estimator)

    def _fit_default(
        self, tasks: list[Task], X: Any, codes: Any, sample_weight: Any, decoder: Decoder
    ) -> None:
        """Fit the default model, and give each node its part as a `LogisticRegression`."""
        scaling = Scaling(X, sample_weight)
        folds = Folds(row_keys(scaling.X, codes), codes, sample_weight)
        fit = DefaultFit(tasks, scaling, codes, folds, n_jobs=self.n_jobs, verbose=self.verbose)
        models, (C, _), *_ = fit.run(decoder, calibrate=self.calibrate)
        self.C_, prototype = C, logistic(C)
        for node, linear in zip(self.nodes_, models, strict=True):
            if len(node.outputs) > 1:
                node.set_logistic(copy.copy(prototype), linear, X.shape[1])

    def _fit_clones(self, tasks: list[Task], X: Any, codes: Any, sample_weight: Any) -> None:
        """Give each task's node its clone of `estimator`, its columns and its temperature."""
        title = f"Fitting {len(tasks)} node models" if self.verbose else None
        results = fit_tasks(
            self.estimator, tasks, X, sample_weight, n_jobs=self.n_jobs, title=title
        )
        warn_once(tasks, results)
        temperatures = {}
        if self.calibrate:
            folds = Folds(row_keys(X, codes), codes, sample_weight)
            temperatures = fit_temperatures(
                self.estimator, tasks, X, sample_weight, folds, self.n_jobs
            )
        for (model, _, _), result in zip(tasks, results, strict=True):
            model.estimator, model.columns = result.estimator, result.columns
            model.temperature = temperatures.get(len(model.path), 1.0)

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        refuse_lazy(X, "X")
        if self.estimator is None or type(self.estimator) in LINEAR:
            floats = [np.float64, np.float32]
            try:
                return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=floats)
            except ValueError as error:
                if "could not convert string" in str(error):
                    error.add_note(
                        "This model takes numbers. Put a TfidfVectorizer or a OneHotEncoder "
                        "before it in a Pipeline."
                    )
                raise
        # Any other model is the judge of its own features.
        X = as_rows(X)
        if not count_rows(X):
            raise ValueError("X has no rows")
        if reset:
            self.__dict__.pop("n_features_in_", None)  # Texts have none to replace it.
        elif getattr(X, "ndim", 2) == 1 and hasattr(self, "n_features_in_"):
            raise ValueError("X is 1-D. Reshape your data to (n, features), as it was in fit.")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _least_block(self) -> int:
        return 2048

    def _compiled(self) -> CompiledModel | None:
        """Logistic regressions are run in Rust, as one model that is built on first use."""
        if not self._cache:
            kinds = {type(node.estimator) for node in self.nodes_} - {type(None)}
            self._cache["model"] = self._compile() if kinds == {LogisticRegression} else None
        return self._cache["model"]

    def _compile(self) -> CompiledModel:
        width = self.n_features_in_
        inputs = Inputs(width, list(range(width)), None, ["number"] * width)
        numbers = Stage({"parts": [{"kind": "numbers"}]}, numbers_tensors("parts.0", range(width)))
        linear = linear_stage([node.as_linear() for node in self.nodes_], self.nodes_, width)
        decoder = decoder_stage(self.decoder_, self.classes_.dtype)
        return CompiledModel(decoder.join(inputs_stage(inputs), numbers, linear).pack())

    def _seen(self, features: Any) -> Any:
        """The first node with a choice had every row, so no other knows a term that it lacks."""
        first = next((node.estimator for node in self.nodes_ if node.estimator is not None), None)
        return transform(own_steps(first)[:-1], features)

    def _proba(self, X: Any) -> NDArray[Any]:
        return self._product.multiply(
            lambda node: node.logits(X).T / node.temperature, count_rows(X)
        )
