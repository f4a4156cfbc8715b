"""Is it worth it? K-H beside its two baselines, on rows whose classes are known."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._decoding.decoder import Decoder
from hitopk._decoding.request import METHODS
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._taxonomy.weights import NodeWeights
from hitopk.metrics._classes import make_decoder
from hitopk.metrics._evaluator import Evaluator, Outcomes
from hitopk.metrics._loss import row_weights
from hitopk.metrics._truths import as_truths


@dataclass(frozen=True)
class MethodScore:
    """How one method did.

    Attributes
    ----------
    loss, standard_error : float
        The mean loss, and its standard error: NaN for a single row.
    expected_loss : float
        The mean loss that the probabilities promised. If it is far from `loss`,
        they are badly calibrated.
    saving, saving_error : float
        The plain top-K's loss minus this method's, and the standard error of
        that difference, paired by row.
    exact_hits : float
        The share of rows whose true class is among the picks.
    hits_given_up : float
        The plain top-K's `exact_hits` minus this method's.
    match_rates : tuple of float
        The share of rows matched to each depth, as in `match_rates`.
    """

    loss: float
    standard_error: float
    expected_loss: float
    saving: float
    saving_error: float
    exact_hits: float
    hits_given_up: float
    match_rates: tuple[float, ...]


class Comparison(Mapping[str, MethodScore]):
    """A `MethodScore` for each method, by name. It prints as a table."""

    _advice: tuple[str, ...] = ()  # An early pickle has none.

    def __init__(self, scores: Mapping[str, MethodScore]) -> None:
        self._scores = dict(scores)
        if "kh" in self and self["kh"].saving < 0:
            self._advice = ("K-H lost on these probabilities. Try a hitopk.Calibrator on them.",)

    def __getitem__(self, method: str) -> MethodScore:
        return self._scores[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def __repr__(self) -> str:
        table = [("method", "loss", "expected", "saving", "exact hits", "given up")]
        table += [
            (
                method,
                f"{score.loss:.4g} ± {score.standard_error:.2g}",
                f"{score.expected_loss:.4g}",
                f"{score.saving:.3g} ± {score.saving_error:.2g}",
                f"{score.exact_hits:.1%}",
                f"{score.hits_given_up:.1%}",
            )
            for method, score in self.items()
        ]
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
        ]
        return "\n".join([*lines, *self._advice])


def compare_methods(
    y_true: ArrayLike,
    proba: Any,
    k: int,
    *,
    classes: Iterable[Any],
    taxonomy: Taxonomy | None = None,
    costs: Iterable[float] | None = None,
    weights: NodeWeights | None = None,
    sep: str = ">",
    logits: bool = False,
    sample_weight: ArrayLike | None = None,
) -> Comparison:
    """Score K-H, H-only and the plain top-K on the same held-out probabilities.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        The true labels. Where labels are paths, one that the taxonomy lacks is
        scored by the part of its path that the taxonomy has. It changes no pick.
    proba : array-like or sparse matrix of shape (n, C)
        A model's probabilities for rows that it was not fitted on.
    k : int
        The number of picks.
    classes : sequence of labels
        What each column stands for, such as the model's ``classes_``.
    taxonomy : Taxonomy, optional
        By default the classes are path strings, and the taxonomy is theirs.
    costs, weights : optional
        One or the other, as in `Decoder`.
    sep : str, default=">"
        What separates the names in a label, where no taxonomy is given.
    logits : bool, default=False
        Whether to take each row's softmax first.
    sample_weight : array-like of shape (n,), optional
        Each row's weight in the means.

    Returns
    -------
    Comparison
        Maps "kh", "h_only" and "k_only" to a `MethodScore`.

    Examples
    --------
    >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
    >>> y_true = [classes[0]] * 4 + [classes[1]] * 3 + [classes[2]]
    >>> proba = [[0.5, 0.375, 0.125]] * 8
    >>> compare_methods(y_true, proba, 2, classes=classes, costs=[10, 2])
    method         loss  expected     saving  exact hits  given up
    kh      0.75 ± 0.37      0.75  0.5 ± 1.4       62.5%     25.0%
    h_only   1.25 ± 1.2      1.25      0 ± 0       87.5%      0.0%
    k_only   1.25 ± 1.2      1.25      0 ± 0       87.5%      0.0%
    """
    truths = as_truths(y_true, sets=True)
    decoder = make_decoder(
        classes, taxonomy=taxonomy, costs=costs, weights=weights, sep=sep, y_true=truths, warn=True
    )
    evaluator = Evaluator(truths, decoder, weights)
    given = row_weights(sample_weight, len(truths))
    shares = given / given.sum()
    tops = {method: decoder.topk(proba, k, method=method, logits=logits) for method in METHODS}
    outcomes = ScoredPicks(evaluator, [top.indices for top in tops.values()], given).outcomes
    return Comparison(
        {
            method: score_method(outcomes[method], outcomes["k_only"], top.expected_loss, shares)
            for method, top in tops.items()
        }
    )


def with_baselines(kh: NDArray[np.int64], decoder: Decoder, proba: Any) -> NDArray[np.int64]:
    """Return K-H's picks and then each baseline's, which gets as many in each row as K-H made."""
    baselines = [decoder.topk(proba, kh.shape[1], method=method).indices for method in METHODS[1:]]
    return np.where(kh >= 0, [kh, *baselines], -1)


class ScoredPicks:
    """How K-H and its baselines did on the same rows. Each attribute is a dict by method.

    `picks` holds the `TopK.indices` of each of `METHODS`, and `weights` weighs the match rates.
    """

    def __init__(self, evaluator: Evaluator, picks: Iterable[Any], weights: Any = None) -> None:
        self.picks: dict[str, NDArray[np.int64]] = dict(zip(METHODS, picks, strict=True))
        self.outcomes = {name: evaluator.score(each, weights) for name, each in self.picks.items()}
        self.losses = {name: outcome.losses for name, outcome in self.outcomes.items()}


def score_method(
    ours: Outcomes, plain: Outcomes, expected: NDArray[Any], shares: NDArray[Any]
) -> MethodScore:
    """Return how one method's picks did beside the plain top-K, under weights that sum to 1."""
    loss, standard_error = mean_and_error(ours.losses, shares)
    saving, saving_error = mean_and_error(plain.losses - ours.losses, shares)
    known = np.where(np.isnan(expected), 0, shares)  # A row of zeros expects nothing.
    return MethodScore(
        loss=loss,
        standard_error=standard_error,
        expected_loss=float(np.nansum(known * expected) / known.sum()) if known.any() else np.nan,
        saving=saving,
        saving_error=saving_error,
        exact_hits=float(ours.match_rates[-1]),
        hits_given_up=float(plain.match_rates[-1] - ours.match_rates[-1]),
        match_rates=tuple(ours.match_rates.tolist()),
    )


def mean_and_error(values: NDArray[Any], shares: NDArray[Any]) -> tuple[float, float]:
    """Return the mean under weights that sum to 1, and its standard error."""
    mean, rows = float(shares @ values), np.count_nonzero(shares)
    if rows < 2:
        return mean, float("nan")
    return mean, float(np.sqrt(np.sum((shares * (values - mean)) ** 2) * rows / (rows - 1)))
