import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
from make_pickles import answers

STORED = {
    (path.name.removesuffix(".pickle.xz"), name): contents
    for path in sorted(Path(__file__).parent.glob("*.pickle.xz"))
    for name, contents in pickle.loads(lzma.decompress(path.read_bytes())).items()
}
OURS_ALONE = {"taxonomy", "decoder", "dag_decoder", "topk", "deepest", "calibrator", "comparison"}
OURS_ALONE |= {name for _, name in STORED if name.startswith("compiled")}


def test_the_pickles_are_there():
    assert {name for _, name in STORED} > OURS_ALONE


@pytest.mark.parametrize(("release", "name"), STORED)
def test_what_a_release_pickled_opens_and_gives_the_same_answers(release, name):
    if name not in OURS_ALONE and not release.endswith(f"scikit-learn-{sklearn.__version__}"):
        pytest.skip(f"made by {release}, and scikit-learn's pickles hold for one version alone")
    thing, X, y, expected = pickle.loads(STORED[release, name])
    for now, then in zip(answers(thing, X, y), expected, strict=True):
        if np.asarray(then).dtype.kind == "f":
            # These work in float32, whose rounding differs from release to release.
            rtol = 1e-5 if name.startswith("text") or "calibrat" in name else 1e-9
            np.testing.assert_allclose(now, then, rtol=rtol, atol=1e-12)
        else:
            np.testing.assert_array_equal(now, then)
