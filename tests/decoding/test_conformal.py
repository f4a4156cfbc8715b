import numpy as np
import pytest

from benches.data import draw_rows, tree
from hitopk import Decoder
from hitopk.metrics import calibrate_min_reward, topk_hierarchical_loss

TAXONOMY = tree("3x3x3")
DECODER = Decoder(TAXONOMY, classes=TAXONOMY.classes)


def held_out(rows, seed):
    """Labels drawn from true probabilities, and an overconfident model of them."""
    truth = draw_rows(TAXONOMY, TAXONOMY.classes, rows, "peaked", seed)
    draws = np.random.default_rng(seed).random((rows, 1))
    columns = (truth.cumsum(axis=1)[:, :-1] < draws).sum(axis=1)
    return np.array(TAXONOMY.classes)[columns], truth**2 / (truth**2).sum(axis=1, keepdims=True)


def loss(y, proba, **options):
    return topk_hierarchical_loss(y, DECODER.topk(proba, 4, **options), taxonomy=TAXONOMY)


@pytest.mark.parametrize("method", ["kh", "k_only"])
@pytest.mark.parametrize("target", [0.1, 0.2, 0.6])
def test_it_is_the_largest_threshold_that_meets_the_bound(target, method):
    y, proba = held_out(60, 0)
    top = DECODER.topk(proba, 4, method=method)
    found = calibrate_min_reward(y, top, target=target, taxonomy=TAXONOMY)
    at, above = (
        loss(y, proba, min_reward=r, method=method) for r in (found, np.nextafter(found, 9))
    )
    assert (60 * at + 1) / 61 <= target + 1e-12
    assert (60 * above + 1) / 61 > target


def test_the_mean_loss_on_new_rows_meets_the_target():
    y, proba = held_out(1000, 1)
    rng, losses = np.random.default_rng(0), []
    for _ in range(100):
        old, new = np.split(rng.permutation(1000), [200])
        found = calibrate_min_reward(
            y[old], DECODER.topk(proba[old], 4), target=0.12, taxonomy=TAXONOMY
        )
        losses.append(loss(y[new], proba[new], min_reward=found))
    assert 0.9 * 0.12 <= np.mean(losses) <= 0.12 + 3 * np.std(losses) / 10


def test_targets_at_the_extremes():
    y, proba = held_out(9, 2)
    top = DECODER.topk(proba, 27)
    assert calibrate_min_reward(y, top, target=1.5, taxonomy=TAXONOMY) == np.inf
    with pytest.raises(ValueError, match=r"no min_reward reaches .* only 0\.1\."):
        calibrate_min_reward(y, top, target=0.05, taxonomy=TAXONOMY)
    with pytest.raises(ValueError, match="unused slots"):
        calibrate_min_reward(y, DECODER.topk(proba, 3, min_reward=1), target=1, taxonomy=TAXONOMY)
