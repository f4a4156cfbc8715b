"""Decodes held-out rows once, and keeps what the plots need."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk._checks import as_count, as_list
from hitopk._decoder import Decoder, parts_of
from hitopk._graph import JOINER
from hitopk._numbering import split_path
from hitopk._taxonomy import Taxonomy, graph_of, require_tree
from hitopk._topk import METHODS
from hitopk._weights import Weighting, core_weights

TITLES = {"kh": "K-H", "h_only": "H-only", "k_only": "Plain top-K"}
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
    """How K-H and its two baselines did on rows whose classes are known.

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
        Gives the columns' classes, the costs and the taxonomy, which must be a tree.
    min_reward : float, optional
        As in `Decoder.topk`. In each row, the baselines get as many picks as K-H made.
    texts : sequence of str, optional
        What the report shows for each row, in place of its number.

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
    ) -> None:
        if not isinstance(decoder, Decoder):
            raise TypeError(f"decoder must be a Decoder, not {type(decoder).__name__}")
        require_tree(decoder.taxonomy, "an evaluation")
        truths = as_list(y_true, "y_true")
        self._texts = None if texts is None else list(map(str, as_list(texts, "texts")))
        if not truths:
            raise ValueError("y_true is empty, so there is nothing to evaluate")
        if self._texts is not None and len(self._texts) != len(truths):
            raise ValueError(f"y_true has {len(truths)} rows, and texts has {len(self._texts)}")

        self.k = min(as_count(k, "k"), len(decoder.classes))
        self._decoder, self._min_reward = decoder, min_reward
        self._taxonomy = taxonomy = _with_unseen(decoder, truths)
        nodes: dict[Any, int] = {}
        for row, label in enumerate(truths):
            if label not in nodes:
                nodes[label] = graph_of(taxonomy).node(label, f"y_true[{row}]")
        self._truths = np.array([nodes[label] for label in truths], np.int64)
        self._class_nodes = np.array(
            [graph_of(taxonomy).node(x, "a class") for x in decoder.classes]
        )

        costs = decoder.costs
        if costs is not None:  # An unseen class may lie deeper than any that the model knows.
            costs += costs[-1:] * (taxonomy.depth - len(costs))
        self._weights = core_weights(taxonomy, Weighting(costs, parts_of(decoder).weighting.nodes))
        self._decode(proba if isinstance(proba, Iterator) else iter([proba]))
        scores = {method: self._score(self._picks[method][:, : self.k]) for method in METHODS}
        self.losses: dict[str, NDArray[np.float64]] = {m: s[0] for m, s in scores.items()}
        self._depths = {method: score[1] for method, score in scores.items()}

    def __repr__(self) -> str:
        means = ", ".join(f"{method}={loss.mean():.4g}" for method, loss in self.losses.items())
        return f"Evaluation({len(self._truths)} rows, k={self.k}, {means})"

    def _decode(self, batches: Iterator[Any]) -> None:
        decoder, taxonomy = self._decoder, self._taxonomy
        most = min(max(10, self.k), len(decoder.classes))
        sweep = [tuple(ratio**level for level in range(taxonomy.depth)) for ratio in RATIOS]
        others = [Decoder(taxonomy, classes=decoder.classes, costs=costs) for costs in sweep]
        picks, swept, expected = [], [], []
        for batch in batches:
            if np.ndim(batch) != 2:
                raise ValueError(f"proba has shape {np.shape(batch)}, and it must be (n, C)")
            top = decoder.topk(batch, self.k, min_reward=self._min_reward)
            expected.append(top.expected_loss)
            counts = decoder.topk(batch, most, min_reward=self._min_reward).counts
            picks.append(self._pick(decoder, batch, most, counts))
            swept.append(np.array([self._pick(other, batch, self.k, counts) for other in others]))
        rows = sum(map(len, expected))
        if rows != len(self._truths):
            raise ValueError(f"y_true has {len(self._truths)} rows, and proba has {rows}")

        self._expected = np.concatenate(expected)
        self._picks = dict(zip(METHODS, np.concatenate(picks, axis=1), strict=True))
        weights = (core_weights(taxonomy, Weighting(costs, None)) for costs in sweep)
        self._sweep = np.array(
            [
                [weight.score(self._truths, nodes)[0] for nodes in by_method]
                for weight, by_method in zip(weights, np.concatenate(swept, axis=2), strict=True)
            ]
        ).T  # (rows, methods, ratios)

    def _pick(self, decoder: Decoder, batch: Any, k: int, counts: Any) -> NDArray[np.int64]:
        """Return each method's picks as nodes, with -1 after each row's count."""
        methods: tuple[Any, ...] = METHODS
        columns = np.array([decoder.topk(batch, k, method=method).indices for method in methods])
        return np.where(np.arange(k) < counts[:, None], self._class_nodes[columns], -1)

    def _score(self, picks: NDArray[np.int64]) -> tuple[Any, Any]:
        return self._weights.score(self._truths, np.ascontiguousarray(picks))

    @cached_property
    def _by_k(self) -> Estimate:
        """The loss for each method and each K from 1."""
        losses = [
            [self._score(picks[:, :k])[0] for picks in self._picks.values()]
            for k in range(1, self._picks["kh"].shape[1] + 1)
        ]
        return bootstrap(np.array(losses).T)

    def _match_rates(self, method: str) -> NDArray[np.float64]:
        depths = self._depths[method]
        return np.bincount(depths, minlength=self._taxonomy.depth + 1) / len(depths)

    def _name(self, node: int) -> str:
        return JOINER.join(map(str, graph_of(self._taxonomy).path(node)))


def _with_unseen(decoder: Decoder, truths: list[Any]) -> Taxonomy:
    """Return the decoder's taxonomy, with the true paths that it lacks if labels are paths."""
    taxonomy, sep = decoder.taxonomy, graph_of(decoder.taxonomy).sep
    unseen = [x for x in dict.fromkeys(truths) if isinstance(x, str | tuple) and x not in taxonomy]
    if not unseen or decoder.costs is None or sep is None or not labels_are_paths(taxonomy):
        return taxonomy
    paths = {label: taxonomy.path(label) for label in taxonomy.classes}
    for path in dict.fromkeys(split_path(label, sep, "a label of y_true") for label in unseen):
        paths[sep.join(map(str, path))] = path
    return Taxonomy.from_paths(paths, sep=sep)


def labels_are_paths(taxonomy: Taxonomy) -> bool:
    """Whether a taxonomy's labels are its paths, so that a new path can be placed in it."""
    sep = graph_of(taxonomy).sep
    return sep is not None and all(
        "".join(str(label).split()) == "".join(sep.join(map(str, taxonomy.path(label))).split())
        for label in taxonomy.classes
    )
