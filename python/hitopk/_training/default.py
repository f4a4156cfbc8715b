"""The default node model: logistic regression, as strong as held-out rows say it should be.

K-H trades exact hits for near misses at the odds that the model gives. A fixed
strength gets those odds wrong: text wants a C near 10, and noisy dense features
one near 0.01.
"""

import copy
import math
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
from hitopk._training.holdout import FOLDS, HeldOut, Holdout
from hitopk._training.newton import logistic
from hitopk._training.nodes import NodeModel, Task
from hitopk._training.product import PathProduct
from hitopk._training.scaling import Scaling
from hitopk._training.search import search
from hitopk._training.temperatures import best_temperatures
from hitopk._training.trainer import Setting, Trainer
from hitopk.serving._encoder import Vectors

# The first guess is C = 10 for rows of unit length.
_GUESS = 10.0
# Names have no noise to guard against. With nothing to hold out, they get this times the guess.
_NAMES_ALONE = 10
# With an embedding they get the guess itself, and it this weight. Four sets of texts chose both.
_UNTRIED_WEIGHT = 1.4
# Further folds are held out until the search and the correction have this many rows,
_SEARCH_ROWS, _CORRECTION_ROWS = 500, 3000
# unless that would mean fitting more rows than this, or keeping more logits than this.
_MOST_ROWS, _MOST_LOGITS = 40_000, 2**23


class TextRows(NamedTuple):
    """What a model of texts knows of its rows, besides X."""

    seeds: NDArray[np.intp] = np.zeros(0, np.intp)
    """The depths of the last rows, which are `Seeds`."""
    vectors: Vectors | None = None
    """Each row's embedding, whose columns would come after those of X."""


class DefaultFit:
    """One fit of the default model."""

    def __init__(
        self,
        tasks: Sequence[Task],
        X: Any,
        codes: NDArray[np.intp],
        sample_weight: Any,
        text: TextRows,
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self.scaling, self.codes, (seeds, vectors) = Scaling(X, sample_weight), codes, text
        self.holdout = Holdout(self.scaling.X, sample_weight, n_jobs, codes)
        depths = np.append(np.full(len(codes) - len(seeds), np.inf), seeds)
        tasks = [task.subset(depths[task.rows] > len(task.model.path)) for task in tasks]
        self.trainer, self.named = Trainer(self.holdout, tasks, vectors, verbose), len(seeds) > 0
        self.tasks = self.trainer.tasks
        self.folds = (self.holdout.keys % FOLDS).astype(np.intp)
        self.folds[len(codes) - len(seeds) :] = -1
        self._last_held: NDArray[np.bool_] | None = None

    def run(self, product: PathProduct, decoder: Decoder, *, calibrate: bool) -> Setting:
        """Give each task's node its estimator, and return what was chosen."""
        setting = self._choose()
        if not self.tasks:
            return Setting(setting.strength)
        masks = self._masks(_CORRECTION_ROWS)
        most = min(_CORRECTION_ROWS, _MOST_LOGITS // product.lines + 1) // max(len(masks), 1)
        # The search ended on the first fold or the last, and its fit is the best start.
        masks.sort(key=lambda held: not np.array_equal(held, self._last_held))  # type: ignore[arg-type]
        folds = [self._terms(setting, held, most + 1) for held in masks]
        factors = [FOR_NAMES if self.named else UNCORRECTED] * len(self.tasks)
        if folds:
            by_depth = fit_correction(self.tasks, folds, product, decoder)
            factors = [by_depth[len(task.model.path)] for task in self.tasks]

        none = np.zeros(0, np.intp)
        fits = self.trainer.fit(setting, None, _read_weights, [(none, own) for own in factors])
        prototype = logistic(setting.strength)
        for task, own, (columns, weights, epochs) in zip(self.tasks, factors, fits, strict=True):
            weights[-1] += own[3:] @ size_terms(task, self.codes, self.holdout.evidence)
            estimator = copy.copy(prototype)
            estimator.n_iter_ = np.array([epochs])
            self._install(task.model, estimator, columns.astype(np.intp), weights)
        if calibrate:
            parts = [
                _predictions(task.model, terms, own, fold.weights)
                for fold in folds
                for task, terms, own in zip(self.tasks, fold.terms, factors, strict=True)
            ]
            temperatures = best_temperatures(parts)
            for model, _, _ in self.tasks:
                model.temperature = temperatures.get(len(model.path), 1.0)
        return setting

    def _masks(self, enough: int) -> list[NDArray[np.bool_]]:
        """Return as many folds as hold `enough` rows, where that is affordable."""
        evidence = self.holdout.evidence
        rows, total = round(evidence[self.folds >= 0].sum()), round(evidence.sum())
        count = min(math.ceil(enough * FOLDS / max(rows, 1)), _MOST_ROWS // total + 1, FOLDS)
        return [held for fold in range(count) if (held := self.folds == fold).any()]

    def _trial(self, setting: Setting, held: Any, rows: Sequence[NDArray[np.intp]]) -> list[Any]:
        """Return terms 0 to 2 of each node's `rows`, by a fit without the `held` ones."""
        if not np.array_equal(held, self._last_held):  # type: ignore[arg-type]
            self.trainer.restart()
        self._last_held = held
        return self.trainer.fit(setting, held, _read_terms, [(own, None) for own in rows])

    def _choose(self) -> Setting:
        """Return the setting with the lowest held-out log loss."""
        guess, embedded = _GUESS / self.trainer.length / self.holdout.unit, self.trainer.spread > 0
        masks = self._masks(_SEARCH_ROWS)
        trials = [(held, [_scorable(task, held) for task in self.tasks]) for held in masks]
        if not any(len(test.rows) for _, tests in trials for test in tests):
            if embedded:
                return Setting(guess, _UNTRIED_WEIGHT)
            return Setting(guess * _NAMES_ALONE if self.named else guess)

        def loss(setting: Setting) -> float:
            total = 0.0
            for held, tests in trials:
                found = self._trial(setting, held, [test.rows for test in tests])
                for (_, rows, targets), terms in zip(tests, found, strict=True):
                    logits = terms[0] - terms[0].max(axis=0)
                    true = logits[targets, np.arange(len(rows))]
                    surprise = np.log(np.exp(logits).sum(axis=0)) - true
                    total += float(self.holdout.evidence[rows] @ surprise)
            return total

        text_like = bool(self.scaling.mostly_zero) and self.scaling.X.shape[1] > 1000
        rows = int(np.sum(masks))
        return search(loss, guess, rows=rows, text_like=text_like, embedded=embedded)

    def _terms(self, setting: Setting, held: NDArray[np.bool_], most: int) -> Fold:
        """Return every node's terms on at most `most` of the `held` rows."""
        rows = np.flatnonzero(held)
        rows = rows[np.lexsort((self.codes[rows], self.holdout.keys[rows]))[:most]]
        places = np.full(len(held), most)
        places[rows] = np.arange(len(rows))
        weights, terms = np.where(held, 0, self.holdout.evidence), []
        found = self._trial(setting, held, [rows] * len(self.tasks))
        for task, by_row in zip(self.tasks, found, strict=True):
            targets, test = np.full(most + 1, -1), _scorable(task, held)
            targets[places[test.rows]] = test.targets
            terms.append(Terms(by_row, size_terms(task, self.codes, weights), targets[: len(rows)]))
        return Fold(self.codes[rows], self.holdout.evidence[rows], terms)

    def _install(self, model: NodeModel, estimator: Any, columns: Any, weights: Any) -> None:
        """Make `weights`, with the intercepts last, a model of the features as they came."""
        scaling = self.scaling
        if len(model.outputs) == 2:
            weights = np.diff(weights)
        coef, intercept = weights[:-1], weights[-1].astype(np.float64)
        # The columns of an embedding come last, and need neither a scale nor an offset.
        width = scaling.X.shape[1]
        embedded = int(np.count_nonzero(columns >= width))
        scale = np.append(scaling.scale[columns[: len(columns) - embedded]], [1.0] * embedded)[
            :, None
        ]
        coef = coef if (scale == 1).all() else coef / scale
        if scaling.mostly_zero and scale.max(initial=1) < 1000 and abs(coef).max(initial=0) < 65504:
            coef = coef.astype(np.float16).astype(np.float32)  # A file keeps that as it is.
        if not scaling.mostly_zero or not columns.size:
            whole = np.zeros((width + embedded, coef.shape[1]))
            whole[columns], columns = coef, None
            coef = whole
        offset = scaling.offset if columns is None else scaling.offset[columns[columns < width]]
        moved = np.flatnonzero(offset)
        estimator.coef_, estimator.intercept_ = coef.T, intercept - offset[moved] @ coef[moved]
        estimator.classes_, estimator.n_features_in_ = np.arange(len(model.outputs)), len(coef)
        model.estimator, model.columns = estimator, columns


def _scorable(task: Task, held: NDArray[np.bool_]) -> Task:
    """Return the held-out rows of a task whose output has a row left to learn from."""
    held = held[task.rows]
    known = np.bincount(task.targets[~held], minlength=len(task.model.outputs)) > 0
    return task.subset(held & known[task.targets])


def _predictions(model: NodeModel, terms: Terms, factors: Any, weights: Any) -> HeldOut:
    own = terms.targets >= 0
    proba = softmax(terms.logits(factors), axis=0).T
    return HeldOut(model, proba[own], terms.targets[own], weights[own])


def _read_terms(fit: _core.NodeFit, X: Any, rows: NDArray[np.uint32], _: None) -> Any:
    terms = fit.terms(X, rows)
    return terms.reshape(3, len(terms) // 3, len(rows))


def _read_weights(fit: _core.NodeFit, X: Any, rows: Any, factors: NDArray[np.float64]) -> Any:
    return fit.columns(), fit.combine(factors[:3].tolist()), fit.epochs
