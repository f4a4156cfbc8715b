"""A confidence for `deepest` with a guarantee, by Learn then Test (Angelopoulos et al., 2021)."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.scope import Nodes, reusable
from hitopk._decoding.scores import Csr
from hitopk._utils.checks import as_number
from hitopk._utils.dependencies import needing_dependencies
from hitopk._utils.errors import HitopkError
from hitopk.metrics._evaluator import Evaluator
from hitopk.metrics._truths import as_truths

_RISK = 0.05
# Confidences are tried by their log odds, in tenths. High ones answer too few rows to prove
# anything, and how high that is depends on the model. So the search has several starts, each
# with its share of the risk, and goes down from each until a test fails.
_STARTS = (140, 100, 70, 50, 40, 30, 23, 16, 8, 0)
_LAST = -30


def calibrate_confidence(
    y: ArrayLike,
    proba: Any,
    *,
    decoder: Decoder,
    precision: float = 0.9,
    logits: bool = False,
    within: Nodes | None = None,
    exclude: Nodes | None = None,
    no_features: ArrayLike | None = None,
) -> float:
    """Return the lowest confidence for `deepest` that is proved to reach `precision`.

    A row is answered if it gets a node, and is right if its true class is at or under that
    node. With a probability of 95% over held-out sets, at least the share `precision` of new
    answered rows is right. That holds however wrong the model's probabilities are, if the rows
    are independent, drawn like the new ones, and unseen by the model.

    Parameters
    ----------
    y : array-like of shape (n,)
        The held-out rows' true labels. Any node of the taxonomy will do.
    proba : n rows, in any form that `Decoder.topk` takes
    decoder : Decoder
    precision : float, default=0.9
        Above 0 and below 1.
    logits : bool, default=False
        Whether to take each row's softmax first.
    within, exclude : optional
        The scope that `deepest` will be given. The guarantee holds for no other.
    no_features : array-like of bool of shape (n,), optional
        The rows' `TopK.no_features`. `predict_deepest` never answers such a row, so for it the
        guarantee needs them marked here, or left out.

    Raises
    ------
    ValueError
        If no confidence can be proved to. The message has the highest precision in reach.

    Examples
    --------
    >>> from hitopk import Taxonomy
    >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut"]
    >>> decoder = Decoder(Taxonomy.from_paths(classes), classes=classes)
    >>> proba, y = [[0.6, 0.35, 0.05]] * 200, classes[:2] * 100
    >>> confidence = calibrate_confidence(y, proba, decoder=decoder, precision=0.9)
    >>> decoder.deepest(proba[0], confidence).labels
    'Fruit'
    """
    check_precision(precision)
    labels = as_truths(y, "y", sets=True)
    evaluator = Evaluator(labels, decoder, name="y")
    evaluator.require_known(labels, decoder)
    truths = evaluator.nodes
    rows, single = decoder._reader.read(proba, "logits" if logits else "proba")
    rows = rows[None] if single and not isinstance(rows, Csr) else rows
    if rows.shape[0] != len(truths):
        raise ValueError(f"y has {len(truths)} rows, and proba has {rows.shape[0]}")

    known = np.ones(len(truths), bool) if no_features is None else ~np.asarray(no_features, bool)
    if known.shape != truths.shape:
        raise ValueError(f"y has {len(truths)} rows, and no_features has the shape {known.shape}")
    within, exclude = reusable(within), reusable(exclude)

    def count(confidence: float) -> tuple[int, int]:
        sure = decoder.deepest(rows, confidence, logits=logits, within=within, exclude=exclude)
        nodes = np.where(known, sure._fields[0], 0)
        return int(np.count_nonzero(nodes)), int(evaluator.is_right(nodes).sum())

    return prove_confidence(count, precision, len(truths))


def check_precision(precision: Any) -> None:
    """Refuse a precision that no rows could prove."""
    if not 0 < as_number(precision, "precision") < 1:
        raise ValueError(f"precision is {precision}, and it must be above 0 and below 1")


def fewest_rows(precision: float) -> int:
    """Return how many rows prove `precision` if every one is answered, and rightly."""
    return math.ceil(math.log(_RISK / len(_STARTS)) / math.log(precision))


def prove_confidence(
    count: Callable[[float], tuple[int, int]], precision: float, rows: int
) -> float:
    """Return the lowest confidence that is proved to reach `precision` on so many `rows`.

    `count` gives how many of them a confidence answers, and how many rightly.
    """
    with needing_dependencies("proving a precision"):
        from scipy.special import betaincinv, expit

    counted = cache(lambda step: count(float(expit(step / 10))))

    def proved(step: int, times: float = 1) -> float:
        """Return the Clopper-Pearson bound under a step's precision, on `times` the rows."""
        answered, right = np.multiply(counted(step), times)
        return betaincinv(right, answered - right + 1, _RISK / len(_STARTS)) if right else 0

    passed = [step for step in _STARTS if proved(step) >= precision]
    if not passed:
        best = np.floor(max(map(proved, _STARTS)) * 1000) / 1000
        sizes = (
            x for x in 1.1 ** np.arange(100) if max(proved(s, x) for s in _STARTS) >= precision
        )
        advice = "The model is not right often enough, even where it is surest."
        if (times := next(sizes, None)) is not None:
            advice = (
                f"Lower the precision, or hold out more rows: about {math.ceil(rows * times):,}."
            )
        raise HitopkError(
            f"no confidence reaches a precision of {precision:g}: these {rows:,} rows prove "
            f"at most {best:g}. {advice}",
            kind="unproved",
        )
    step = passed[-1]
    while step > _LAST and proved(step - 1) >= precision:
        step -= 1
    return float(expit(step / 10))
