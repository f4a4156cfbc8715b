"""The default node model: logistic regression, as strong as held-out rows say it should be.

K-H trades exact hits for near misses at the odds that the model gives. A fixed
strength gets those odds wrong: text wants a C near 10, and noisy dense features
one near 0.01.
"""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from hitopk import _core
from hitopk._decoder import Decoder
from hitopk.estimators._calibration import best_temperatures
from hitopk.estimators._correction import (
    FOR_NAMES,
    UNCORRECTED,
    Fold,
    Terms,
    fit_correction,
    size_terms,
)
from hitopk.estimators._holdout import FOLDS, HeldOut, Holdout
from hitopk.estimators._nodes import NodeModel, Task
from hitopk.estimators._product import PathProduct
from hitopk.estimators._scaling import Scaling
from hitopk.estimators._trainer import Trainer, logistic

# Strengths are tried this factor apart, at most this many steps from the first guess, and
# on text until a step gains less than this share of the loss.
_FACTOR, _STEPS, _GAIN = 4.0, 6, 0.02
# The first guess is C = 10 for rows of unit length, give or take a factor of 10.
_GUESS, _DOUBT = 10.0, math.log(10)
# Names have no noise to guard against. With nothing to hold out, they get this times the guess.
_NAMES_ALONE = 10
# Further folds are held out until the search and the correction have this many rows,
_SEARCH_ROWS, _CORRECTION_ROWS = 500, 3000
# unless that would mean fitting more rows than this, or keeping more logits than this.
_MOST_ROWS, _MOST_LOGITS = 40_000, 2**23


class DefaultFit:
    """One fit of the default model. The last rows are `Seeds`, whose depths are `seeds`."""

    def __init__(
        self,
        tasks: Sequence[Task],
        X: Any,
        codes: NDArray[np.intp],
        sample_weight: Any,
        seeds: NDArray[np.intp],
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self.scaling, self.codes = Scaling(X, sample_weight), codes
        self.holdout = Holdout(self.scaling.X, sample_weight, n_jobs, codes)
        depths = np.append(np.full(len(codes) - len(seeds), np.inf), seeds)
        tasks = [task.subset(depths[task.rows] > len(task.model.path)) for task in tasks]
        self.trainer, self.named = Trainer(self.holdout, tasks, verbose), len(seeds) > 0
        self.tasks = self.trainer.tasks
        self.folds = (self.holdout.keys % FOLDS).astype(np.intp)
        self.folds[len(codes) - len(seeds) :] = -1
        self._last_held: NDArray[np.bool_] | None = None

    def run(self, product: PathProduct, decoder: Decoder, *, calibrate: bool) -> float:
        """Give each task's node its estimator, and return the strength."""
        strength = self._choose_strength()
        if not self.tasks:
            return strength
        masks = self._masks(_CORRECTION_ROWS)
        most = min(_CORRECTION_ROWS, _MOST_LOGITS // product.lines + 1) // max(len(masks), 1)
        # The search ended on the first fold or the last, and its fit is the best start.
        masks.sort(key=lambda held: not np.array_equal(held, self._last_held))  # type: ignore[arg-type]
        folds = [self._terms(strength, held, most + 1) for held in masks]
        factors = [FOR_NAMES if self.named else UNCORRECTED] * len(self.tasks)
        if folds:
            by_depth = fit_correction(self.tasks, folds, product, decoder)
            factors = [by_depth[len(task.model.path)] for task in self.tasks]

        none = np.zeros(0, np.intp)
        fits = self.trainer.fit(strength, None, _read_weights, [(none, own) for own in factors])
        prototype = logistic(strength)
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
        return strength

    def _masks(self, enough: int) -> list[NDArray[np.bool_]]:
        """Return as many folds as hold `enough` rows, where that is affordable."""
        evidence = self.holdout.evidence
        rows, total = round(evidence[self.folds >= 0].sum()), round(evidence.sum())
        count = min(math.ceil(enough * FOLDS / max(rows, 1)), _MOST_ROWS // total + 1, FOLDS)
        return [held for fold in range(count) if (held := self.folds == fold).any()]

    def _trial(self, strength: float, held: Any, rows: Sequence[NDArray[np.intp]]) -> list[Any]:
        """Return terms 0 to 2 of each node's `rows`, by a fit without the `held` ones."""
        if not np.array_equal(held, self._last_held):  # type: ignore[arg-type]
            self.trainer.restart()
        self._last_held = held
        return self.trainer.fit(strength, held, _read_terms, [(own, None) for own in rows])

    def _choose_strength(self) -> float:
        """Return the C with the lowest held-out log loss.

        The first guess acts as a prior. It settles the matter on a handful of rows,
        and counts for nothing on thousands.
        """
        guess = _GUESS / self.trainer.length / self.holdout.unit
        masks = self._masks(_SEARCH_ROWS)
        trials = [(held, [_scorable(task, held) for task in self.tasks]) for held in masks]
        if not any(len(test.rows) for _, tests in trials for test in tests):
            return guess * _NAMES_ALONE if self.named else guess

        @cache
        def loss(step: int) -> float:
            total = (step * math.log(_FACTOR) / _DOUBT) ** 2 / 2
            for held, tests in trials:
                found = self._trial(guess * _FACTOR**step, held, [test.rows for test in tests])
                for (_, rows, targets), terms in zip(tests, found, strict=True):
                    logits = terms[0] - terms[0].max(axis=0)
                    true = logits[targets, np.arange(len(rows))]
                    surprise = np.log(np.exp(logits).sum(axis=0)) - true
                    total += float(self.holdout.evidence[rows] @ surprise)
            return total

        # On text the loss flattens out for good. Elsewhere a plateau may come before a fall.
        text_like = self.scaling.mostly_zero and self.scaling.X.shape[1] > 1000
        return guess * _FACTOR ** _descend(loss, *((1, _GAIN) if text_like else (-1, 0)))

    def _terms(self, strength: float, held: NDArray[np.bool_], most: int) -> Fold:
        """Return every node's terms on at most `most` of the `held` rows."""
        rows = np.flatnonzero(held)
        rows = rows[np.lexsort((self.codes[rows], self.holdout.keys[rows]))[:most]]
        places = np.full(len(held), most)
        places[rows] = np.arange(len(rows))
        weights, terms = np.where(held, 0, self.holdout.evidence), []
        found = self._trial(strength, held, [rows] * len(self.tasks))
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
        scale = scaling.scale[columns, None]
        coef = coef if (scale == 1).all() else coef / scale
        if scaling.mostly_zero and scale.max(initial=1) < 1000 and abs(coef).max(initial=0) < 65504:
            coef = coef.astype(np.float16).astype(np.float32)  # A file keeps that as it is.
        if not scaling.mostly_zero or not columns.size:
            whole = np.zeros((scaling.X.shape[1], coef.shape[1]))
            whole[columns], columns = coef, None
            coef = whole
        offset = scaling.offset if columns is None else scaling.offset[columns]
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


def _descend(loss: Callable[[int], float], way: int, gain: float) -> float:
    """Walk downhill in whole steps, trying `way` first, then place the minimum by a parabola."""
    way, step = way if loss(0) > loss(way) else -way, 0
    while loss(step + way) < loss(step):
        step += way
        if abs(step) == _STEPS or loss(step) > (1 - gain) * loss(step - way):
            return step
    before, here, after = loss(step - 1), loss(step), loss(step + 1)
    curve = before - 2 * here + after
    return step + float((before - after) / (2 * curve)) if curve > 0 else step
