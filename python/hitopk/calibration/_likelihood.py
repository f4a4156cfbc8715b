"""The first step: probabilities, by a conditional logit over the classes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._utils.logit import fit_logit
from hitopk.calibration._parameters import Model
from hitopk.calibration._sample import Rows

# For each of the core's features: the coefficient that it has before any row is seen, and
# whether it may rise above 0. One that grows without bound may not, or it would one day make
# a very low score the likeliest.
_OWN = {
    "gap": (-0.4, False),
    "rank": (-0.6, False),
    "beaten": (0.1, True),
    "log of the gap": (-0.5, False),
    "gap over the row's spread": (-0.4, False),
    "in the tail": (-0.4, True),
    "left out": (-0.5, True),
}
# The same for the best score in a group. The levels share these coefficients out.
_GROUP = {"gap": (-0.4, False), "rank": (-1.1, True), "beaten": (0.5, True)}
_STRENGTH = 4.0
# The coefficients under which the logarithms of probabilities give those probabilities again.
AS_GIVEN = tuple({"gap": -1.0, "left out": -1e4}.get(name, 0.0) for name in _OWN)

# In a typical row, the gap from the best score to this rank is `_SPREAD` units.
_RANKS, _SPREAD = 20, 4.0
# The shares of each class's usual score to try subtracting, while each gains this many nats.
_CENTRINGS, _LEAST_GAIN = (0.25, 0.5, 0.75, 1.0), 1.0
# The most rows, and the most scores, that those choices are made on.
_SEARCH_ROWS, _SEARCH_VALUES = 1000, 2**24
# Past its first ranks, a row is sampled once for every this many of the ranks above.
_THINNING = 12
# Units and centres must stay finite in float32.
_HUGE = 1e30


class Choices(NamedTuple):
    """Each row as a choice among a sample of its classes.

    The ranks are cut into bands that widen down the row. One class, the true one or else a
    random one, stands for each band with the band's size as its weight. So a row of any
    length costs about a hundred alternatives, and the estimate stays consistent.
    """

    features: NDArray[np.float64]
    chosen: NDArray[np.intp]
    weights: NDArray[np.float64]
    offsets: NDArray[np.float64]

    def fit(self, part: Any = slice(None), *, falling: bool = False) -> tuple[float, ...]:
        """Return the coefficients for some of the rows. If `falling`, none is above 0."""
        features = self.features[part]
        rows, bands, count = features.shape
        prior, signed = _prior((count - len(_OWN)) // len(_GROUP))
        starts, free = np.arange(rows) * bands, np.ones(count, bool)
        while True:
            coefficients = np.zeros(count)
            coefficients[free] = fit_logit(
                features.reshape(-1, count)[:, free],
                starts,
                starts + self.chosen[part],
                weights=self.weights[part],
                offsets=np.tile(self.offsets, rows),
                strength=_STRENGTH,
                toward=prior[free],
            )
            if not (wrong := (coefficients > 0) & (~signed | falling)).any():
                return tuple(coefficients.tolist())
            free &= ~wrong

    def log_loss(self, coefficients: tuple[float, ...]) -> float:
        """Return the weighted sum of the rows' log losses."""
        logits = self.features @ np.array(coefficients) + self.offsets
        logits -= logits.max(axis=1, keepdims=True)
        own = logits[np.arange(len(logits)), self.chosen]
        return float(self.weights @ (np.log(np.exp(logits).sum(axis=1)) - own))


def choose_scale(core: _core.Calibrator, levels: int, rows: Rows) -> Model:
    """Return the likeliest way to read the scores, with the coefficients that no row has moved.

    A regularised model favours its large classes in every row, and so hides the small ones.
    Subtracting part of each class's median score undoes that.
    """
    signs = [_signs(block.dense()) for block in rows.blocks()]
    positive, probabilities = np.all(signs, axis=0).tolist()
    rows = rows[: min(_SEARCH_ROWS, _SEARCH_VALUES // rows.width + 8)]
    scores, prior = rows.dense().astype(np.float64), tuple(_prior(levels)[0].tolist())
    readings = {False: np.where(scores > -np.inf, scores.clip(-_HUGE, _HUGE), scores)}
    if positive:
        readings[True] = np.log(scores, out=np.full_like(scores, -np.inf), where=scores > 0)

    def attempt(log: bool, centres: NDArray[Any]) -> tuple[float, Model]:
        unit = _unit(readings[log] - centres)
        model = Model(log, probabilities, tuple(centres.tolist()), unit, prior)
        choices = sample_choices(core, model, rows)
        return choices.log_loss(choices.fit()), model

    def centre(log: bool) -> tuple[float, Model]:
        best, usual = attempt(log, np.zeros(rows.width)), _usual_scores(readings[log])
        for share in _CENTRINGS if usual.any() else ():
            if (found := attempt(log, share * usual))[0] > best[0] - _LEAST_GAIN:
                break
            best = found
        return best

    return min(map(centre, readings))[1]


def keeping_order(model: Model) -> Model:
    """Return `model` with nothing that could reorder a row: no centres, and no groups."""
    return model._replace(centres=(0.0,) * len(model.centres), coefficients=AS_GIVEN)


def sample_choices(core: _core.Calibrator, model: Model, rows: Rows) -> Choices:
    """Return the choices of `rows`, whose classes `model` ranks."""
    edges = [0]
    while edges[-1] < rows.width:
        edges.append(min(rows.width, edges[-1] + max(1, edges[-1] // _THINNING)))
    sizes, calibration = np.diff(edges), model.to_core()
    rng, features, chosen = np.random.default_rng(0), [], []
    for block in rows.blocks():
        scores = block.dense()
        order = np.argsort(-core.proba(scores, calibration, None), axis=1, kind="stable")
        ranks = edges[:-1] + rng.integers(sizes, size=(len(block), len(sizes)))
        true_ranks = (order == block.columns[:, None]).argmax(axis=1)
        chosen.append(np.searchsorted(edges, true_ranks, "right") - 1)
        ranks[np.arange(len(block)), chosen[-1]] = true_ranks
        features.append(core.features(scores, calibration, np.take_along_axis(order, ranks, 1)))
    shaped = np.concatenate(features).reshape(len(rows), len(sizes), -1)
    return Choices(shaped, np.concatenate(chosen), rows.weights, np.log(sizes))


def _prior(levels: int) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    shared = [(value / max(levels, 1), signed) for value, signed in _GROUP.values()]
    values, signed = zip(*_OWN.values(), *shared * levels, strict=True)
    return np.array(values), np.array(signed)


def _signs(scores: NDArray[Any]) -> tuple[bool, bool]:
    """Return whether no score is negative, and whether they are probabilities besides."""
    listed = np.where(scores > -np.inf, scores, 0)
    positive = bool((listed >= 0).all())
    return positive, positive and bool((abs(listed.clip(0, 2).sum(axis=1) - 1) < 0.01).all())


def _unit(scores: NDArray[np.float64]) -> float:
    top = -np.sort(-scores, axis=1)[:, :_RANKS]
    spreads = top[:, 0] - np.where(top > -np.inf, top, np.inf).min(axis=1)
    typical = np.median(spreads[spreads > 0]) if (spreads > 0).any() else _SPREAD
    return float(_SPREAD / max(typical, 1 / _HUGE))


def _usual_scores(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each class's median lead over its row's median, or 0 if rows are incomplete."""
    scores = scores[(scores > -np.inf).mean(axis=1) > 0.9]
    if not len(scores):
        return np.zeros(scores.shape[1])
    usual = np.median(scores - np.median(scores, axis=1, keepdims=True), axis=0)
    return np.where(usual > -np.inf, usual, 0)
