"""A confidence for `deepest` with a guarantee, by Learn then Test (Angelopoulos et al., 2021)."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.deepest import Deepest
from hitopk._decoding.scope import Nodes, reusable
from hitopk._decoding.scores import Csr
from hitopk._utils.checks import as_number
from hitopk._utils.dependencies import needing_dependencies
from hitopk.metrics._evaluator import Evaluator
from hitopk.metrics._numbered import as_truths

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
    with needing_dependencies("calibrate_confidence"):
        from scipy.special import betaincinv, expit

    if not 0 < as_number(precision, "precision") < 1:
        raise ValueError(f"precision is {precision}, and it must be above 0 and below 1")
    labels = as_truths(y, "y")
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

    @cache
    def proved(step: int) -> float:
        """Return the Clopper-Pearson bound under the precision at a step."""
        sure = decoder.deepest(
            rows, expit(step / 10), logits=logits, within=within, exclude=exclude
        )
        answered, right = (mask[known].sum() for mask in score_sure_nodes(truths, sure, decoder))
        return betaincinv(right, answered - right + 1, _RISK / len(_STARTS)) if right else 0

    passed = [step for step in _STARTS if proved(step) >= precision]
    if not passed:
        best = np.floor(max(map(proved, _STARTS)) * 1000) / 1000
        raise ValueError(
            f"no confidence reaches a precision of {precision:g}: these {len(truths)} rows prove "
            f"at most {best:g}. Lower the precision, or hold out more rows."
        )
    step = passed[-1]
    while step > _LAST and proved(step - 1) >= precision:
        step -= 1
    return float(expit(step / 10))


def score_sure_nodes(
    truths: NDArray[np.int64], sure: Deepest, decoder: Decoder
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which rows are answered, and which are right. `truths` is `Evaluator.nodes`."""
    nodes, _, depths = sure._fields
    _, matched = decoder._weights.score(truths, nodes[:, None])
    return depths > 0, (depths > 0) & (matched >= depths)
