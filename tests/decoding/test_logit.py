import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp

from hitopk._utils.logit import fit_logit


@pytest.mark.parametrize("toward", [[1, 0, 0], [300, -300, 0]], ids=["near", "saturated"])
def test_ragged_sets_match_a_general_optimiser(toward):
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 7, 40)
    starts = np.cumsum(sizes) - sizes
    chosen = starts + rng.integers(sizes)
    features, offsets = rng.normal(size=(sizes.sum(), 3)), rng.normal(size=sizes.sum())
    offsets[np.setdiff1d(np.arange(0, len(offsets), 5), chosen)] = -np.inf
    weights, strength = np.arange(40) % 3, np.array([0.01, 0.02, 5])

    def loss(coef):
        logits = features @ coef + offsets
        each = [logsumexp(part) for part in np.split(logits, starts[1:])] - logits[chosen]
        return weights @ each + strength @ (coef - toward) ** 2 / 2

    coef = fit_logit(
        features, starts, chosen, weights=weights, offsets=offsets, strength=strength, toward=toward
    )

    assert_allclose(coef, minimize(loss, np.zeros(3)).x, atol=1e-5)


def test_what_the_data_say_nothing_of_stays_where_it_was_pulled():
    features, starts = np.tile([[1.0, 7], [0, 7]], (4, 1)), np.arange(0, 8, 2)

    coef = fit_logit(features, starts, np.array([0, 2, 4, 7]), toward=[0, 2])

    assert_allclose(coef, [np.log(3), 2])
    assert fit_logit(features[:0], starts[:0], starts[:0], toward=[0, 2]).tolist() == [0, 2]


def test_separable_choices_end_with_a_finite_answer():
    coef = fit_logit(np.array([[1.0], [0]]), np.array([0]), np.array([0]))

    assert 20 < coef[0] < 40
