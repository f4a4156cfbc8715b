"""Chooses the default model's C, and an embedding's weight, by a held-out loss.

A first guess acts as a prior. It settles the matter on a handful of rows, and counts for
nothing on thousands.
"""

import math
from collections.abc import Callable
from functools import cache

from hitopk._training.trainer import Setting

# Strengths are tried this factor apart, at most this many steps from the first guess, and
# on text until a step gains less than this share of the loss.
_FACTOR, _STEPS, _GAIN = 4.0, 6, 0.02
# The first guess is good to a factor of 10.
_DOUBT = math.log(10)
# An embedding starts as long as the other features, and is halved or doubled at most so often.
_HALVINGS = 2
# An encoder costs milliseconds, so it must save this share of the loss. A few unlucky rows should
# not rule it out, so it gets a head start of this many nats over the root of their number.
_WORTH, _TRUST = 0.01, 8.0


def search(
    held_out: Callable[[Setting], float],
    guess: float,
    *,
    rows: float,
    text_like: bool,
    embedded: bool,
) -> Setting:
    """Return the setting with the lowest `held_out` loss, which is in nats, summed over `rows`."""

    @cache
    def loss(step: int, weight: float) -> float:
        prior = (step * math.log(_FACTOR) / _DOUBT) ** 2 + math.log2(weight or 1) ** 2
        return prior / 2 + held_out(_sharing(guess * _FACTOR**step, weight))

    def best_step(weight: float, start: float, way: int) -> float:
        # On text the loss flattens out for good. Elsewhere a plateau may come before a fall.
        gain = _GAIN if text_like else 0
        return _descend(lambda step: loss(step, weight), round(start), way, gain, _STEPS)

    plain = best_step(0, 0, 1 if text_like else -1)
    if embedded:
        step = best_step(1, plain, -1)
        power = _descend(lambda power: loss(round(step), 2.0**power), 0, -1, 0, _HALVINGS)
        nearest = 2.0 ** round(power)
        step = best_step(nearest, step, -1) if nearest != 1 else step
        to_beat = (1 - _WORTH) * loss(round(plain), 0) + _TRUST / math.sqrt(rows)
        if loss(round(step), nearest) < to_beat:
            return _sharing(guess * _FACTOR**step, 2**power)
    return Setting(guess * _FACTOR**plain)


def _sharing(strength: float, weight: float) -> Setting:
    """Return the setting in which an embedding takes its share of a row's length, adding none."""
    return Setting(strength / (1 + weight**2), weight)


def _descend(loss: Callable[[int], float], step: int, way: int, gain: float, most: int) -> float:
    """Walk downhill in whole steps, trying `way` first, then place the minimum by a parabola."""
    way = way if loss(step) > loss(step + way) else -way
    while loss(step + way) < loss(step):
        step += way
        if step * way >= most or loss(step) > (1 - gain) * loss(step - way):
            return step
    before, here, after = loss(step - 1), loss(step), loss(step + 1)
    curve = before - 2 * here + after
    return step + float((before - after) / (2 * curve)) if curve > 0 else step
