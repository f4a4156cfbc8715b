"""The comparison in words and figures, for the terminal and for the page."""

from typing import NamedTuple

import numpy as np

from hitopk.report._evaluation import TITLES, Evaluation
from hitopk.report._figures import expected_loss


class Summary(NamedTuple):
    """A verdict, a table of the three methods, and what to bear in mind."""

    verdict: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    notes: list[str]


def summarize(evaluation: Evaluation) -> Summary:
    """Compare the methods. A difference counts only if its paired interval leaves out 0."""
    losses, k = evaluation.losses, evaluation.k
    mean, low, high = evaluation._means
    rates = {method: evaluation._scored.outcomes[method].match_rates for method in losses}
    rows: list[tuple[str, ...]] = [
        (
            TITLES[method],
            f"{mean[i]:#.4g}",
            f"{low[i]:#.4g} to {high[i]:#.4g}",
            f"{rates[method][-1]:.1%}",
            f"{rates[method][0]:.1%}",
        )
        for i, method in enumerate(losses)
    ]

    plain = mean[2]
    if np.array_equal(losses["kh"], losses["k_only"]):
        verdict = f"K-H and the plain top-{k} have the same loss on every row."
    elif low[3] <= 0 <= high[3] or len(np.unique(evaluation._groups)) < 2:
        verdict = f"These rows show no clear difference between K-H and the plain top-{k}."
    elif not plain:
        verdict = f"K-H's loss is higher than the plain top-{k}'s, which is 0."
    else:
        least, most = sorted(abs(end) / plain for end in (low[3], high[3]))
        verdict = (
            f"K-H's loss is {abs(mean[3]) / plain:.1%} {'lower' if mean[3] > 0 else 'higher'} "
            f"than the plain top-{k}'s (95% interval: {least:.1%} to {most:.1%})."
        )

    notes, empty = [], np.isnan(evaluation._expected)
    if (expected := expected_loss(evaluation)) is not None:
        notes.append(f"The model expected a loss of {expected:#.4g} for K-H.")
    if empty.any():
        notes.append(f"The probabilities are all zeros in {empty.sum():,} of the rows.")
    if mean[3] < 0:
        notes.append(
            "K-H needs the small probabilities to be right. A hitopk.Calibrator learns them from "
            "a few hundred held-out rows, or else falls back to the plain order."
        )
    if evaluation._min_reward is not None:
        counts = (evaluation._scored.picks["kh"] >= 0).sum(axis=1)
        notes.append(
            f"With a least reward of {evaluation._min_reward:g}, rows got {counts.mean():.2f} "
            f"picks on average, and {np.mean(counts == 0):.1%} got none. In each row, the "
            "baselines got as many picks as K-H."
        )
    if unseen := int((~evaluation._reachable).sum()):
        notes.append(
            f"The model never saw the class of {unseen:,} of the rows, so it can only come near."
        )
    header = ("Method", "Loss", "95% interval", "Exact hits", "Complete misses")
    return Summary(verdict, header, rows, notes)
