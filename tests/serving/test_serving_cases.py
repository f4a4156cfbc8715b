"""The other tests' meaning of "the same picks" lets a tie through, and nothing else."""

from types import SimpleNamespace

import numpy as np
import pytest
from serving_cases import assert_same_picks

from hitopk import Decoder, Taxonomy


@pytest.mark.parametrize("weights", [None, "height"])
def test_only_a_tied_pick_may_differ(weights):
    classes = ["A > x", "A > y", "B > z"]
    decoder = Decoder(Taxonomy.from_paths(classes), classes=classes, weights=weights)
    proba = np.full((1, 3), 1 / 3)
    top = decoder.topk(proba, 1)

    def picking(column):
        same = {name: getattr(top, name) for name in ("rewards", "expected_loss", "probabilities")}
        labels = np.array([[classes[column]]])
        return SimpleNamespace(indices=np.array([[column]]), labels=labels, **same)

    assert_same_picks(picking(1), top, decoder, proba, weights=weights)
    with pytest.raises(AssertionError, match="row 0 has another pick 0"):
        assert_same_picks(picking(2), top, decoder, proba, weights=weights)
