"""Decodes held-out rows once, and keeps what the plots need."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.graph import Path
from hitopk._utils.checks import as_count, as_list
from hitopk.metrics._evaluator import Evaluator
from hitopk.report._coverage import Coverage

TITLES: dict[Any, str] = {"kh": "K-H", "h_only": "H-only", "k_only": "Plain top-K"}
RATIOS = (1.0, 0.8, 0.6, 0.4, 0.2)
"""In the sweep, each level's cost as a share of the cost of the level above."""

_RESAMPLES = 1000


class Estimate(NamedTuple):
    """A mean, and the ends of its 95% bootstrap interval."""

    mean: Any
    low: Any
    high: Any


def bootstrap(values: NDArray[Any]) -> Estimate:
    """Estimate the means over the first axis, from the same resamples for every column."""
    rng, rows = np.random.default_rng(0), len(values)
    flat = values.reshape(rows, -1)
    draws = (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(_RESAMPLES))
    means = np.array([counts @ flat for counts in draws]) / rows
    low, high = np.quantile(means, [0.025, 0.975], axis=0).reshape(2, *values.shape[1:])
    return Estimate(values.mean(axis=0), low, high)


class Evaluation:
    """How a model did, under K-H and its two baselines, on rows whose classes are known.

    Parameters
    ----------
    y_true : sequence of labels, of length n
        Where the labels are paths, one that the taxonomy lacks is scored by the
        part of its path that the taxonomy has.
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
        What the report shows for each row, in place of its number.
    no_features : array-like of bool, of shape (n,), optional
        The model's `TopK.no_features`. As in `predict_deepest`, such a row is never
        answered, and it makes no confused pair.

    Attributes
    ----------
    k : int
    losses : dict of ndarray of shape (n,)
        Each row's loss under "kh", "h_only" and "k_only".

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
        no_features: ArrayLike | None = None,
    ) -> None:
        if not isinstance(decoder, Decoder):
            raise TypeError(f"decoder must be a Decoder, not {type(decoder).__name__}")
        truths = as_list(y_true, "y_true")
        shown = None if texts is None else list(map(str, as_list(texts, "texts")))
        if not truths:
            raise ValueError("y_true is empty, so there is nothing to evaluate")
        if shown is not None and len(shown) != len(truths):
            raise ValueError(f"y_true has {len(truths)} rows, and texts has {len(shown)}")
        blind = np.zeros(len(truths), bool) if no_features is None else np.array(no_features)
        if blind.dtype != bool:
            raise TypeError(f"no_features must hold True or False for each row, not {blind.dtype}")
        if blind.shape != (len(truths),):
            raise ValueError(
                f"y_true has {len(truths)} rows, and no_features has shape {blind.shape}"
            )
        self.k = min(as_count(k, "k"), len(decoder.classes))
        self._results = Results(truths, proba, self.k, decoder, min_reward, blind)
        self._results.texts = shown
        self.losses = {method: each.losses for method, each in self._results.outcomes.items()}

    def __repr__(self) -> str:
        means = ", ".join(f"{method}={loss.mean():.4g}" for method, loss in self.losses.items())
        return f"Evaluation({len(self.losses['kh'])} rows, k={self.k}, {means})"


class Results:
    """Each method's picks and their outcomes, under the decoder's loss and under the sweep's."""

    texts: list[str] | None = None

    def __init__(
        self,
        truths: list[Any],
        proba: Any,
        k: int,
        decoder: Decoder,
        min_reward: float | None,
        no_features: NDArray[np.bool_],
    ) -> None:
        self.decoder, self.min_reward, self.no_features = decoder, min_reward, no_features
        self.evaluator = evaluator = Evaluator(truths, decoder)
        self.reachable = np.isin(evaluator.nodes, decoder._class_nodes)
        self.reachable[list(evaluator.unseen)] = False
        self.coverage = Coverage(decoder) if decoder.taxonomy.is_tree else None
        sweep = [[ratio**level for level in range(evaluator.depth)] for ratio in RATIOS]
        others = [Decoder(decoder.taxonomy, classes=decoder.classes, costs=c) for c in sweep]
        most = min(max(10, k), len(decoder.classes))
        picks, swept, expected = [], [], []
        rows = slice(0, 0)
        for given in proba if isinstance(proba, Iterator) else [proba]:
            batch, single = decoder._reader.read(given, "proba")
            if single:
                raise ValueError(f"proba has shape ({batch.shape[-1]},), and it must be (n, C)")
            expected.append(decoder.topk(batch, k, min_reward=min_reward).expected_loss)
            counts = decoder.topk(batch, most, min_reward=min_reward).counts
            picks.append(_pick(decoder, batch, most, counts))
            swept.append(np.array([_pick(other, batch, k, counts) for other in others]))
            rows = slice(rows.stop, rows.stop + len(counts))
            if self.coverage and rows.stop <= len(truths):
                self.coverage.add(batch, evaluator.nodes[rows], no_features[rows])
        if rows.stop != len(truths):
            raise ValueError(f"y_true has {len(truths)} rows, and proba has {rows.stop}")

        self.expected = np.concatenate(expected)
        self._picks = np.concatenate(picks, axis=1)  # (methods, rows, most)
        self.picks = dict(zip(TITLES, self._picks[..., :k], strict=True))
        self.outcomes = {method: evaluator.score(own) for method, own in self.picks.items()}
        evaluators = (Evaluator(truths, other) for other in others)
        self._sweep = np.array(
            [
                [each.score(own).losses for own in by_method]
                for each, by_method in zip(evaluators, np.concatenate(swept, axis=2), strict=True)
            ]
        ).T  # (rows, methods, ratios)

    def true_path(self, row: int) -> Path:
        """Return the path of a row's true class, which the taxonomy may lack."""
        evaluator = self.evaluator
        return evaluator.unseen.get(row) or evaluator.graph.path(evaluator.nodes[row])

    @cached_property
    def means(self) -> Estimate:
        """The loss for each method, and then the plain top-K's less K-H's."""
        losses = {method: each.losses for method, each in self.outcomes.items()}
        return bootstrap(np.array([*losses.values(), losses["k_only"] - losses["kh"]]).T)

    @cached_property
    def by_ratio(self) -> Estimate:
        """The loss for each method and each of `RATIOS`."""
        return bootstrap(self._sweep)

    @cached_property
    def by_k(self) -> Estimate:
        """The loss for each method and each K from 1."""
        losses = [
            [self.evaluator.score(picks[:, :k]).losses for picks in self._picks]
            for k in range(1, self._picks.shape[2] + 1)
        ]
        return bootstrap(np.array(losses).T)


def _pick(decoder: Decoder, batch: Any, k: int, counts: Any) -> NDArray[np.int64]:
    """Return each method's columns, with -1 after each row's count."""
    columns = [decoder.topk(batch, k, method=method).indices for method in TITLES]
    return np.where(np.arange(k) < counts[:, None], columns, -1)
