"""Decodes held-out rows once, and keeps what the plots need."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._decoding.decoder import Decoder, check_decoder
from hitopk._decoding.topk import TopK
from hitopk._taxonomy.graph import Path
from hitopk._utils.checks import as_count, as_list
from hitopk._utils.folds import text_keys
from hitopk.metrics._compare import ScoredPicks, with_baselines
from hitopk.metrics._decisions import DecisionRate, decision_rates
from hitopk.metrics._evaluator import Evaluator
from hitopk.report._coverage import Coverage
from hitopk.serving._decisions import Decisions

TITLES: dict[Any, str] = {"kh": "K-H", "h_only": "H-only", "k_only": "Plain top-K"}
RATIOS = (1.0, 0.8, 0.6, 0.4, 0.2)
"""In the sweep, each level's cost as a share of the cost of the level above."""
PLOTTED_PICKS = 10
"""The loss is plotted against K up to this, or up to a larger k."""

_RESAMPLES = 1000


class Estimate(NamedTuple):
    """A mean, and the ends of its 95% bootstrap interval."""

    mean: Any
    low: Any
    high: Any


def bootstrap(values: NDArray[Any], groups: NDArray[Any]) -> Estimate:
    """Estimate the means over the first axis, from the same resamples for every column.

    Rows with the same one of `groups` are drawn together.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    rng, count = np.random.default_rng(0), len(sizes)
    sums = np.transpose([np.bincount(groups, x) for x in values.reshape(len(values), -1).T])
    draws = (np.bincount(rng.integers(count, size=count), None, count) for _ in range(_RESAMPLES))
    means = np.array([counts @ sums / (counts @ sizes) for counts in draws])
    low, high = np.quantile(means, [0.025, 0.975], axis=0).reshape(2, *values.shape[1:])
    return Estimate(values.mean(axis=0), low, high)


class Evaluation:
    """How a model did, under K-H and its two baselines, on rows whose classes are known.

    Parameters
    ----------
    y_true : sequence of labels, of length n
        Where the labels are paths, one that the taxonomy lacks is scored by the
        part of its path that the taxonomy has. A row with several has a `set` of them.
    proba : array-like of shape (n, C), or an iterator of such batches
        Probabilities for rows that the model was not fitted on. They are not
        kept, so batches need the memory of one batch.
    k : int
        The number of picks.
    decoder : Decoder
        Gives the columns' classes, the costs and the taxonomy. On a DAG, the report
        skips precision against coverage and the costliest branches.
    min_reward : float, optional
        As in `Decoder.topk`. In each row, the baselines get as many picks as K-H made.
    texts : sequence of str, optional
        What the report quotes for each row, in place of its number. Leave them out of a report
        that others will see.
    groups : array-like of shape (n,), optional
        Equal for rows that are copies of each other, such as the rows' texts. Intervals resample
        these, not rows. By default they are `texts`, if those are given.
    no_features : array-like of bool, of shape (n,), optional
        The model's `TopK.no_features`. As in `predict_deepest`, such a row is never
        answered, and it makes no confused pair. By default it comes from `picks`.
    picks : TopK, or an iterable of its batches, optional
        The model's ``predict_topk`` for the rows, under the same `min_reward`. They stand for
        K-H in place of ``decoder.topk(proba)``, from which a `Calibrator`'s picks can differ.
        Give at least `k` a row: the loss is plotted against K for as many as there are. The
        baselines, and the picks under other costs, always come from `proba`.
    decisions : Decisions, or an iterable of its batches, optional
        The model's ``decide`` for the rows. The report then leads with how many are automatic.

    Attributes
    ----------
    k : int
    losses : dict of ndarray of shape (n,)
        Each row's loss under "kh", "h_only" and "k_only".
    decision_rates : list of DecisionRate
        The share of rows and their precision, for each status and depth of `decisions`.

    Examples
    --------
    >>> from hitopk import Decoder, Taxonomy
    >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
    >>> decoder = Decoder(Taxonomy.from_paths(classes), classes=classes, costs=[10, 2])
    >>> evaluation = Evaluation(classes, [[0.5, 0.375, 0.125]] * 3, 2, decoder=decoder)
    >>> evaluation.losses["kh"], evaluation.losses["k_only"]
    (array([0., 2., 0.]), array([ 0.,  0., 10.]))
    """

    def __init__(
        self,
        y_true: Any,
        proba: Any,
        k: int,
        *,
        decoder: Decoder,
        min_reward: float | None = None,
        texts: Sequence[str] | None = None,
        groups: ArrayLike | None = None,
        no_features: ArrayLike | None = None,
        picks: TopK | Iterable[TopK] | None = None,
        decisions: Decisions | Iterable[Decisions] | None = None,
    ) -> None:
        self._decoder, self._min_reward = check_decoder(decoder), min_reward
        self.k = min(as_count(k, "k"), len(decoder.classes))
        truths = [frozenset(x) if isinstance(x, set) else x for x in as_list(y_true, "y_true")]
        shown = None if texts is None else list(map(str, as_list(texts, "texts")))
        if not truths:
            raise ValueError("y_true is empty, so there is nothing to evaluate")
        if shown is not None and len(shown) != len(truths):
            raise ValueError(f"y_true has {len(truths)} rows, and texts has {len(shown)}")
        self._groups = group_keys(shown if groups is None else groups, truths)
        tops = None if picks is None else _check_picks(picks, len(truths), self.k, decoder)
        if tops and no_features is None:
            no_features = np.concatenate([top.no_features for top in tops])
        blind = np.zeros(len(truths), bool) if no_features is None else np.array(no_features)
        if blind.dtype != bool:
            raise TypeError(f"no_features must hold True or False for each row, not {blind.dtype}")
        if blind.shape != (len(truths),):
            raise ValueError(
                f"y_true has {len(truths)} rows, and no_features has shape {blind.shape}"
            )
        self._texts, self._no_features = shown, blind
        self._evaluator = evaluator = Evaluator(truths, decoder)
        self._reachable = np.isin(evaluator.nodes, decoder._class_nodes)
        self._reachable[list(evaluator.unseen)] = False
        self.decision_rates = [] if decisions is None else rates_of(evaluator, decisions)
        self._coverage = Coverage(decoder) if decoder.taxonomy.is_tree else None
        self._decode(truths, proba if isinstance(proba, Iterator) else [proba], tops)
        self._scored = ScoredPicks(evaluator, self._picks[..., : self.k])
        self.losses = self._scored.losses

    def __repr__(self) -> str:
        means = ", ".join(f"{method}={loss.mean():.4g}" for method, loss in self.losses.items())
        return f"Evaluation({len(self.losses['kh'])} rows, k={self.k}, {means})"

    def _decode(self, truths: list[Any], batches: Iterable[Any], given: list[TopK] | None) -> None:
        """Make each method's picks, under the decoder's loss and under the sweep's."""
        decoder, k, evaluator = self._decoder, self.k, self._evaluator
        sweep = [[ratio**level for level in range(evaluator.depth)] for ratio in RATIOS]
        others = [Decoder(decoder.taxonomy, classes=decoder.classes, costs=c) for c in sweep]
        given_picks = np.concatenate([top.indices for top in given]) if given else None
        expected = [_expected_loss(top, k) for top in given or ()]
        picks, swept = [], []
        rows = slice(0, 0)
        for proba in batches:
            batch, single = decoder._reader.read(proba, "proba")
            if single:
                raise ValueError(f"proba has shape ({batch.shape[-1]},), and it must be (n, C)")
            rows = slice(rows.stop, rows.stop + batch.shape[0])
            if rows.stop > len(truths):
                continue  # Only count the rest, for the error below.
            if given_picks is None:
                top = decoder.topk(batch, max(PLOTTED_PICKS, k), min_reward=self._min_reward)
                expected.append(_expected_loss(top, k))
            kh = top.indices if given_picks is None else given_picks[rows]
            picks.append(with_baselines(kh, decoder, batch))
            cut = (np.where(kh[:, :k] >= 0, other.topk(batch, k).indices, -1) for other in others)
            swept.append([with_baselines(*pair, batch) for pair in zip(cut, others, strict=True)])
            if self._coverage:
                self._coverage.add(batch, truths[rows], self._no_features[rows])
        if rows.stop != len(truths):
            raise ValueError(f"y_true has {len(truths)} rows, and proba has {rows.stop}")

        self._expected = np.concatenate(expected)
        self._picks = np.concatenate(picks, axis=1)  # (methods, rows, picks)
        self._sweep = [
            ScoredPicks(Evaluator(truths, other), columns).losses
            for other, columns in zip(others, np.concatenate(swept, axis=2), strict=True)
        ]

    def _true_path(self, row: int) -> Path:
        """Return the path of a row's true class, which the taxonomy may lack."""
        evaluator = self._evaluator
        return evaluator.unseen.get(row) or evaluator.graph.path(evaluator.nodes[row])

    @cached_property
    def _means(self) -> Estimate:
        """The loss for each method, and then the plain top-K's less K-H's."""
        losses = self.losses
        return bootstrap(
            np.array([*losses.values(), losses["k_only"] - losses["kh"]]).T, self._groups
        )

    @cached_property
    def _by_ratio(self) -> Estimate:
        """The loss for each method and each of `RATIOS`."""
        return bootstrap(
            np.array([list(losses.values()) for losses in self._sweep]).T, self._groups
        )

    @cached_property
    def _by_k(self) -> Estimate:
        """The loss for each method and each K from 1."""
        counts = range(1, self._picks.shape[2] + 1)
        by_k = (ScoredPicks(self._evaluator, self._picks[..., :k]).losses for k in counts)
        return bootstrap(np.array([list(losses.values()) for losses in by_k]).T, self._groups)


def rates_of(
    evaluator: Evaluator, decisions: Decisions | Iterable[Decisions]
) -> list[DecisionRate]:
    """Count a model's decisions, which may come in batches."""
    parts = [decisions] if isinstance(decisions, Decisions) else list(decisions)
    nodes = np.concatenate([part._nodes for part in parts])
    if len(nodes) != len(evaluator.nodes):
        raise ValueError(f"y_true has {len(evaluator.nodes)} rows, and decisions has {len(nodes)}")
    return decision_rates(evaluator, np.hstack([part.status for part in parts]), nodes)


def group_keys(groups: Any, truths: list[Any]) -> NDArray[Any]:
    """Return a number for each row, which its copies share."""
    rows = np.arange(len(truths))
    if groups is None:
        return rows
    if len(listed := as_list(groups, "groups")) != len(truths):
        raise ValueError(f"y_true has {len(truths)} rows, and groups has {len(listed)}")
    if all(isinstance(group, str) for group in listed):
        return text_keys(listed, truths, rows)
    firsts: dict[Any, int] = {}
    return np.array([firsts.setdefault(group, row) for row, group in enumerate(listed)])


def _check_picks(picks: Any, rows: int, k: int, decoder: Decoder) -> list[TopK]:
    """Return a model's picks as a list of batches."""
    tops = list(picks) if isinstance(picks, Iterable) else [picks]
    for top in tops:
        if not isinstance(top, TopK):
            raise TypeError(f"picks must be a TopK or its batches, not {type(top).__name__}")
        if top.indices.ndim != 2 or top.indices.shape[1] < k:
            raise ValueError(f"picks has shape {top.indices.shape}, and it needs {k} for each row")
        if top._decoder is not None and top._decoder.classes != decoder.classes:
            raise ValueError("picks must come from a model with the decoder's classes, in order")
    if (count := sum(len(top.indices) for top in tops)) != rows:
        raise ValueError(f"y_true has {rows} rows, and picks has {count}")
    return tops


def _expected_loss(top: TopK, k: int) -> NDArray[np.float64]:
    """Return the expected loss of each row's first `k` picks: without the later rewards."""
    return top.expected_loss + np.where(top.indices >= 0, top.rewards, 0)[:, k:].sum(axis=1)
