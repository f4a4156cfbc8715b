"""The decoder: from a model's probabilities to K classes."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._checks import Label, abridge, as_label, as_list
from hitopk._frozen import Frozen
from hitopk._graph import Graph, Path
from hitopk._request import Method, as_threads, make_request
from hitopk._scores import Csr, as_scores
from hitopk._taxonomy import Taxonomy, describe, graph_of
from hitopk._topk import LabelTable, TopK
from hitopk._weights import NodeWeights, Weighting, core_weights, resolve_weights


class DecoderParts(NamedTuple):
    """A decoder by node number, and its forms in the core."""

    graph: Graph
    class_nodes: NDArray[np.int64]
    """The node that each column stands for."""
    weighting: Weighting
    weights: _core.Weights
    core: _core.Decoder


class Decoder(Frozen):
    """Picks the K classes with the lowest expected hierarchical loss.

    A decoder is immutable. Threads can share one, and so can forked processes.

    Parameters
    ----------
    taxonomy : Taxonomy
    classes : sequence of labels
        The node that each column of the probabilities stands for, such as a
        model's ``classes_``. Any nodes will do, in any order.
    costs : sequence of float, optional
        ``costs[d - 1]`` is the whole loss when the best pick first leaves the
        true path at depth d. Costs cannot rise with depth. The default falls
        from 1 in equal steps: (D - d + 1) / D.
    weights : mapping from node to float, or "height", optional
        In place of `costs`, what a true class pays for each node on its path
        that no pick covers. Every node below the root needs one. A class at an
        inner node also pays, unless it is picked, the heaviest path below it.
        "height" makes the loss the height of the lowest common ancestor.

    Examples
    --------
    >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"]
    >>> decoder = Decoder(Taxonomy.from_paths(classes), classes=classes, costs=[10, 2])
    >>> decoder.topk([0.5, 0.375, 0.125], k=2)
    TopK(
        labels=['Fruit > Apple', 'Nut > Pecan'],
        probabilities=[0.5  , 0.125],
        rewards=[8.  , 1.25],
        expected_loss=0.75,
    )
    """

    __module__ = "hitopk"
    _state: tuple[Taxonomy, tuple[Label, ...], tuple[float, ...] | None, tuple[float, ...] | None]
    _parts: DecoderParts
    _core: _core.Decoder
    _table: LabelTable

    def __init__(
        self,
        taxonomy: Taxonomy,
        *,
        classes: Iterable[Label | Path],
        costs: Iterable[float] | None = None,
        weights: NodeWeights | None = None,
    ) -> None:
        graph = graph_of(taxonomy)
        labels = []
        for column, key in enumerate(as_list(classes, "classes")):
            where = f"classes[{column}]"
            named = graph.key(graph.node(key, where)) if isinstance(key, tuple) else key
            labels.append(as_label(named, where))
        self._restore(taxonomy, tuple(labels), *resolve_weights(taxonomy, costs, weights))

    def _restore(self, *state: Any) -> None:
        taxonomy, classes, costs, weights = state
        graph, weighting = graph_of(taxonomy), Weighting(costs, weights)
        nodes, weights = graph.nodes(classes, "classes"), core_weights(taxonomy, weighting)
        try:
            core = _core.Decoder(weights, nodes.tolist())
        except _core.InputError as error:
            _, first, second = error.args
            raise ValueError(
                f"classes[{second}] is {classes[second]!r}, which repeats classes[{first}]"
            ) from None
        self._set(_state=state, _core=core, _table=LabelTable(classes))
        self._set(_parts=DecoderParts(graph, nodes, weighting, weights, core))

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that the classes are nodes of."""
        return self._state[0]

    @property
    def classes(self) -> tuple[Label, ...]:
        """The label of each column."""
        return self._state[1]

    @property
    def costs(self) -> tuple[float, ...] | None:
        """The cost of leaving the true path at each depth, or None under `weights`."""
        return self._state[2]

    @cached_property
    def nodes(self) -> tuple[Label | Path, ...]:
        """Every node below the root, in the order of the columns of `node_proba`.

        A node with no label appears as its path string, or as its path where
        that string would name another node.
        """
        return tuple(map(self._parts.graph.key, range(1, len(self._parts.graph))))

    def topk(
        self,
        proba: Any,
        k: int,
        *,
        method: Method = "kh",
        logits: bool = False,
        min_reward: float | None = None,
        threads: int | None = None,
    ) -> TopK:
        """Return the best `k` classes for each row, best first.

        Parameters
        ----------
        proba : array-like or sparse matrix of shape (n, C) or (C,)
            One probability per class. A row need not sum to 1. A data frame's
            columns are matched to `classes` by name.
        k : int
            The number of picks. Above C, every class is returned.
        method : {"kh", "h_only", "k_only"}, default="kh"
            "kh" is optimal. "h_only" takes the classes that would each be best
            alone, and "k_only" is the plain top-K.
        logits : bool, default=False
            Whether to take each row's softmax first.
        min_reward : float, optional
            End a row before its first pick worth less than this.
        threads : int, optional
            The most threads for a large batch. The default is the allowed cores.
        """
        request = make_request(k, method, min_reward, threads)
        fields = self._run(self._core.topk, proba, logits, request)
        return TopK(fields, self._table.full if min_reward is None else self._table.padded)

    def rewards(
        self, proba: Any, *, logits: bool = False, threads: int | None = None
    ) -> NDArray[np.float64]:
        """Return K-H's reward for every class, in the shape of `proba`.

        The K largest in a row are its best K picks. Arguments are as in `topk`.
        """
        return self._run(self._core.rewards, proba, logits, as_threads(threads))

    def node_proba(
        self, proba: Any, *, logits: bool = False, threads: int | None = None
    ) -> NDArray[np.float64]:
        """Return the total probability at or under each of `nodes`.

        The shape is (n, len(nodes)) or (len(nodes),). Arguments are as in `topk`.
        """
        return self._run(self._core.node_proba, proba, logits, as_threads(threads))

    def __repr__(self) -> str:
        name, loss = (
            ("costs", self.costs) if self.costs else ("weights", (self._state[3] or ())[1:])
        )
        shown = abridge([float(f"{value:.4g}") for value in loss[:9]], 8)
        classes = abridge(self.classes, 3)
        return f"Decoder({describe(self.taxonomy)}, classes={classes}, {name}={shown})"

    def _run(self, call: Callable[..., Any], proba: Any, logits: bool, option: object) -> Any:
        """Call the core on `proba` as it is, or else on a form that it can read."""
        if logits is not False and not isinstance(logits, bool | np.bool_):
            raise TypeError(f"logits must be True or False, not {logits!r}")
        try:
            if type(proba) is np.ndarray:
                try:
                    return call(proba, logits, option)
                except _core.Unreadable:
                    pass
            scores = as_scores(proba, self.classes, logits)
            result = call(scores, logits, option)
        except _core.InputError as error:
            raise self._explain(np.ndim(proba) == 1, *error.args) from None
        if isinstance(scores, Csr) and proba.ndim == 1:
            return tuple(field[0] for field in result) if type(result) is tuple else result[0]
        return result

    def _explain(self, single: bool, kind: str, *place: Any) -> ValueError:
        """Put the core's complaint about a row in the user's terms."""
        if kind == "columns":
            return ValueError(
                f"proba has {place[0]} columns, and the decoder has {len(self.classes)} classes. "
                "`classes` must name every column, in order."
            )
        row, column, value = place
        index = column if single else f"{row}, {column}"
        if kind == "logit":
            rule = "a logit must be finite or -inf."
        elif math.isfinite(value):
            rule = "a probability cannot be negative. If these are raw scores, pass logits=True."
        else:
            rule = "a probability must be finite."
        return ValueError(
            f"proba[{index}] (class {self.classes[column]!r}) is {value:g}, and {rule}"
        )


def parts_of(decoder: object) -> DecoderParts:
    """Return the parts of `decoder`, which must be a `Decoder`."""
    if not isinstance(decoder, Decoder):
        raise TypeError(f"decoder must be a Decoder, not {type(decoder).__name__}")
    return decoder._parts
