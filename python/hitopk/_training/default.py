"""The default model: a logistic regression at each parent, tuned on held-out rows.

K-H trades exact hits for near misses at the odds that the model gives. A fixed C gets those odds
wrong: text wants a C near 10, and noisy dense features one near 0.01.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from hitopk import _core
from hitopk._decoding.decoder import Decoder
from hitopk._training.correction import (
    FOR_NAMES,
    UNCORRECTED,
    Fold,
    Terms,
    fit_correction,
    size_terms,
)
from hitopk._training.nodes import Task
from hitopk._training.problem import FeatureRows
from hitopk._training.pruning import choose_threshold, divergences, prune
from hitopk._training.scaling import Scaling
from hitopk._training.search import search
from hitopk._training.temperatures import HeldOut, best_temperatures
from hitopk._training.trainer import Setting, Trainer
from hitopk._utils.folds import Folds
from hitopk.serving._encoder import Vectors
from hitopk.serving._linear import LinearModel

# The first guess is C = 10 for rows of unit length.
_GUESS = 10.0
# With no rows to validate on, names alone get a C this many times higher, as they have no noise.
_NAMES_ALONE = 10
# If they have an embedding, they get the first guess, and the embedding gets this weight.
_UNTRIED_WEIGHT = 1.4
# Further folds are held out until the search and the correction have this many rows,
_SEARCH_ROWS, _CORRECTION_ROWS = 500, 3000
# unless that would mean fitting more rows than this, or keeping more logits than this.
_MOST_ROWS, _MOST_LOGITS = 40_000, 2**23
# A fold with fewer rows has too few of the terms to show what pruning does.
_PRUNING_ROWS = 300


class HeldOutShares(NamedTuple):
    """What a model that was fitted without the `held` rows says of some of them."""

    held: NDArray[np.bool_]
    rows: NDArray[np.intp]
    codes: NDArray[np.intp]
    weights: NDArray[np.float64]
    shares: dict[int, NDArray[np.float32]]
    """For each parent, its outputs' probabilities, of shape (outputs, rows)."""

    def first(self, count: int) -> "HeldOutShares":
        """Return the same for at most `count` of the rows."""
        rows, codes, weights = self.rows[:count], self.codes[:count], self.weights[:count]
        shares = {node: each[:, :count] for node, each in self.shares.items()}
        return HeldOutShares(self.held, rows, codes, weights, shares)


class Trained(NamedTuple):
    """A model for each task, and the hyperparameters that were chosen."""

    models: list[LinearModel]
    setting: Setting
    threshold: float = 0.0
    """The size below which the weights of terms were pruned."""
    held_out: Sequence[HeldOutShares] = ()


class DefaultFit:
    """One fit of the default model.

    Parameters
    ----------
    tasks : one for each parent
    scaling : the rows' features
    codes : each row's class
    folds : Folds
        Rows that are never held out are taken for the taxonomy's names.
    vectors : each row's embedding, whose features come after the others
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        scaling: Scaling,
        codes: NDArray[np.intp],
        folds: Folds,
        *,
        vectors: Vectors | None = None,
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self.scaling, self.codes, self.folds = scaling, codes, folds
        self.nodes, self.examples = [task.model for task in tasks], folds.examples
        choices = [task for task in tasks if len(task.model.outputs) > 1]
        self.trainer = Trainer(scaling.X, vectors, folds, choices, n_jobs, verbose)
        self.tasks = self.trainer.tasks
        self.name_share = float(np.average(np.isinf(folds.places), weights=folds.weights))
        self._last_held: Any = None

    def run(self, decoder: Decoder, *, calibrate: bool = False, terms: int = 0) -> Trained:
        """Fit every node. The weights of the first `terms` features may be pruned."""
        setting = self._choose()
        if not self.tasks:
            return Trained([LinearModel.constant()] * len(self.nodes), Setting(setting.strength))
        masks = self._masks(_CORRECTION_ROWS)
        outputs = sum(len(task.model.outputs) for task in self.tasks)
        most = min(_CORRECTION_ROWS, _MOST_LOGITS // outputs + 1) // max(len(masks), 1)
        # The search ended on the first fold or the last, and its fit is the best start.
        masks.sort(key=lambda held: not np.array_equal(held, self._last_held))
        folds = [self._fold(setting, held, most + 1) for held in masks]
        prior = UNCORRECTED + self.name_share * (FOR_NAMES - UNCORRECTED)
        factors = [prior] * len(self.tasks)
        threshold, temperatures = 0.0, {}
        if folds:
            by_depth = fit_correction(self.nodes, self.tasks, folds, decoder, prior)
            factors = [by_depth[len(task.model.path)] for task in self.tasks]
        if folds and terms and folds[-1].weights.sum() >= _PRUNING_ROWS:
            threshold = self._choose_threshold(setting, folds[-1], factors, terms)
        if calibrate:
            temperatures = best_temperatures(
                _predictions(task, node_terms, node_factors, fold.weights)
                for fold in folds
                for task, node_terms, node_factors in zip(
                    self.tasks, fold.terms, factors, strict=True
                )
            )

        asked = [(np.zeros(0, np.intp), (each, terms, threshold)) for each in factors]
        fits = self.trainer.fit(setting, None, _read_model, asked)
        models = dict.fromkeys((node.node for node in self.nodes), LinearModel.constant())
        for task, node_factors, linear in zip(self.tasks, factors, fits, strict=True):
            sizes = node_factors[3:] @ size_terms(task, self.codes, self.examples)
            task.model.temperature = temperatures.get(len(task.model.path), 1.0)
            linear = linear._replace(intercepts=linear.intercepts + sizes)
            models[task.model.node] = self.scaling.undo(linear)._replace(
                power=1 / task.model.temperature
            )
        held_out = [
            self._shares(*pair, factors) for pair in zip(masks, folds, strict=True) if terms
        ]
        return Trained(list(models.values()), setting, threshold, held_out)

    def _shares(self, held: NDArray[np.bool_], fold: Fold, factors: Any) -> HeldOutShares:
        lone = np.ones((1, len(fold.rows)), np.float32)
        shares = dict.fromkeys((node.node for node in self.nodes), lone)
        for task, terms, node_factors in zip(self.tasks, fold.terms, factors, strict=True):
            shares[task.model.node] = softmax(terms.logits(node_factors), axis=0)
        return HeldOutShares(held, fold.rows, fold.codes, fold.weights, shares)

    def _masks(self, enough: int) -> list[NDArray[np.bool_]]:
        """Return as many folds as hold `enough` rows, where that is affordable."""
        return self.folds.masks(enough, _MOST_ROWS // round(self.examples.sum()) + 1)

    def _trial(self, setting: Setting, held: Any, rows: Sequence[NDArray[np.intp]]) -> list[Any]:
        """Return terms 0 to 2 of each node's `rows`, by a fit without the `held` ones."""
        if not np.array_equal(held, self._last_held):
            self.trainer.restart()
        self._last_held = held
        return self.trainer.fit(setting, held, _read_terms, [(each, None) for each in rows])

    def _choose(self) -> Setting:
        """Return the setting with the lowest held-out log loss."""
        guess, embedded = _GUESS / self.trainer.length / self.folds.unit, self.trainer.spread > 0
        masks = self._masks(_SEARCH_ROWS)
        trials = [(held, [task.scorable(held) for task in self.tasks]) for held in masks]
        if not any(len(test.rows) for _, tests in trials for test in tests):
            if embedded:
                return Setting(guess, _UNTRIED_WEIGHT)
            return Setting(guess * _NAMES_ALONE if self.name_share else guess)

        def loss(setting: Setting) -> float:
            total = 0.0
            for held, tests in trials:
                found = self._trial(setting, held, [test.rows for test in tests])
                for (_, rows, targets), terms in zip(tests, found, strict=True):
                    logits = terms[0] - terms[0].max(axis=0)
                    true = logits[targets, np.arange(len(rows))]
                    surprise = np.log(np.exp(logits).sum(axis=0)) - true
                    total += float(self.folds.evidence[rows] @ surprise)
            return total

        text_like = bool(self.scaling.mostly_zero) and self.scaling.X.shape[1] > 1000
        rows = float(np.sum(masks @ self.folds.evidence))
        return search(loss, guess, rows=rows, text_like=text_like, embedded=embedded)

    def _fold(self, setting: Setting, held: NDArray[np.bool_], most: int) -> Fold:
        """Return every node's terms on at most `most` of the `held` examples."""
        rows, examples = self.folds.distinct(held, self.codes, most, self.trainer.hashes)
        places = np.full(len(held), most)
        places[rows] = np.arange(len(rows))
        weights, terms = np.where(held, 0, self.examples), []
        found = self._trial(setting, held, [rows] * len(self.tasks))
        for task, by_row in zip(self.tasks, found, strict=True):
            targets, test = np.full(most + 1, -1), task.scorable(held)
            targets[places[test.rows]] = test.targets
            terms.append(Terms(by_row, size_terms(task, self.codes, weights), targets[: len(rows)]))
        return Fold(rows, self.codes[rows], examples, terms)

    def _choose_threshold(self, setting: Setting, fold: Fold, factors: Any, terms: int) -> float:
        """Return how far to prune, judged by the fold that was held out last."""
        asked = []
        for node_terms, node_factors in zip(fold.terms, factors, strict=True):
            under = (node_terms.targets >= 0) & (np.arange(len(fold.rows)) < 3 * _PRUNING_ROWS)
            logits = node_terms.logits(node_factors).T[under]
            asked.append((fold.rows[under], (node_factors, terms, logits, fold.weights[under])))
        found = self.trainer.fit(setting, self._last_held, _read_divergences, asked)
        return choose_threshold(np.sum(found, axis=0))


def _predictions(task: Task, terms: Terms, factors: Any, weights: Any) -> HeldOut:
    under = terms.targets >= 0
    proba = softmax(terms.logits(factors), axis=0).T
    return HeldOut(task.model, proba[under], terms.targets[under], weights[under])


def _read_terms(fit: _core.NodeFit, X: FeatureRows, rows: NDArray[np.uint32], _: None) -> Any:
    terms = fit.terms(X, rows)
    return terms.reshape(3, len(terms) // 3, len(rows))


def _read_model(fit: _core.NodeFit, X: FeatureRows, rows: Any, options: Any) -> LinearModel:
    factors, terms, threshold = options
    columns, lines = fit.columns().astype(np.intp), fit.combine(factors[:3].tolist())
    if lines.shape[1] == 2:  # One score will do, for the second output against the first.
        lines -= lines[:, :1].copy()
    weights = prune(lines[:-1], int(np.searchsorted(columns, terms)), threshold)
    return LinearModel(columns, weights, lines[-1].astype(np.float64)).without_unused()


def _read_divergences(fit: _core.NodeFit, X: FeatureRows, rows: Any, options: Any) -> Any:
    factors, terms, logits, examples = options
    linear = _read_model(fit, X, rows, (factors, 0, 0.0))
    held = X.matrix()[rows]
    used = np.isin(linear.features, held.indices[held.indices < terms])
    return divergences(held[:, linear.features[used]], linear.weights[used], logits, examples)
