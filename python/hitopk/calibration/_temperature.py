"""The last step: how sharp a row K-H should see, by the hierarchical loss itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._decoding.request import make_request
from hitopk._utils.folds import Folds
from hitopk.calibration._likelihood import Choices
from hitopk.calibration._parameters import Model
from hitopk.calibration._sample import Rows
from hitopk.metrics._compare import mean_and_error

PLAIN = 0.0
TEMPERATURES = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25)
# A lower temperature must beat 1 by this many standard errors, as it seldom does in truth.
_TO_SHARPEN = 2.0
# The plain order must be beaten by one standard error on this many rows, and by less on more.
_FEW_ROWS = 100


def pick_out_of_fold(
    core: _core.Calibrator, model: Model, rows: Rows, choices: Choices, k: int
) -> dict[float, tuple[NDArray[np.int64], NDArray[np.float64]]]:
    """Return each temperature's picks and expected losses, from fits that lacked their rows."""
    request, found = make_request(k), {each: list[Any]() for each in (*TEMPERATURES, PLAIN)}
    for fold in Folds(np.arange(len(rows))).masks():  # The rows are shuffled already.
        fitted = model._replace(coefficients=choices.fit(~fold))
        for scores in (block.dense() for block in rows[fold].blocks()):
            for temperature, parts in found.items():
                calibration = fitted._replace(temperature=temperature).to_core()
                parts.append(core.topk(scores, calibration, request))
    return {
        temperature: (np.concatenate([p[0] for p in parts]), np.concatenate([p[3] for p in parts]))
        for temperature, parts in found.items()
    }


def choose_temperature(losses: dict[float, NDArray[Any]], shares: NDArray[Any]) -> float:
    """Return the temperature to use, given each one's loss in each row.

    Few rows tell two temperatures apart, so each is judged together with its neighbours.
    """
    padded = np.array([losses[each] for each in (TEMPERATURES[0], *TEMPERATURES, TEMPERATURES[-1])])
    smooth = (padded[:-2] + 2 * padded[1:-1] + padded[2:]) / 4

    def beats(ours: NDArray[Any], theirs: NDArray[Any], margin: float) -> bool:
        saving, error = mean_and_error(theirs - ours, shares)
        return saving > margin * error

    best = int((smooth @ shares).argmin())
    chosen = TEMPERATURES[best if beats(smooth[best], smooth[0], _TO_SHARPEN) else 0]
    return chosen if beats(losses[chosen], losses[PLAIN], _FEW_ROWS * shares @ shares) else PLAIN
