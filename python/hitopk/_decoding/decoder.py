"""The decoder: from a model's probabilities to K classes."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._decoding.deepest import Deepest
from hitopk._decoding.heads import Heads
from hitopk._decoding.reader import ScoreReader
from hitopk._decoding.request import Method, Picker, as_confidence, as_threads
from hitopk._decoding.scope import Nodes, ScopeReader
from hitopk._decoding.scores import Csr, as_scores
from hitopk._decoding.topk import LabelTable, TopK
from hitopk._taxonomy.graph import Graph, Path
from hitopk._taxonomy.taxonomy import Taxonomy, check_taxonomy, describe, require_tree
from hitopk._taxonomy.weights import NodeWeights, Weighting, core_weights, resolve_weights
from hitopk._utils.checks import Label, abridge, as_label, as_list
from hitopk._utils.frozen import Frozen


class Decoder(Frozen, Picker):
    """Picks the K classes with the lowest expected hierarchical loss.

    A decoder is immutable. Threads can share one, and so can forked processes.

    Parameters
    ----------
    taxonomy : Taxonomy
    classes : sequence of labels, or mapping from column to label
        The node that each column of the probabilities stands for, such as a
        model's ``classes_`` or ``id2label``. Any nodes will do, in any order.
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
    _graph: Graph
    _class_nodes: NDArray[np.int64]
    _weighting: Weighting
    _weights: _core.Weights
    _core: _core.Decoder
    _reader: ScoreReader

    def __init__(
        self,
        taxonomy: Taxonomy,
        *,
        classes: Iterable[Label | Path] | Mapping[Any, Label | Path],
        costs: Iterable[float] | None = None,
        weights: NodeWeights | None = None,
    ) -> None:
        graph = check_taxonomy(taxonomy)._graph
        labels = []
        for column, key in enumerate(list_classes(classes)):
            where = f"classes[{column}]"
            named = graph.key(graph.node(key, where)) if isinstance(key, tuple) else key
            labels.append(as_label(named, where))
        self._restore(taxonomy, tuple(labels), *resolve_weights(taxonomy, costs, weights))

    def _restore(self, *state: Any) -> None:
        taxonomy, classes, costs, weights = state
        graph, weighting = taxonomy._graph, Weighting(costs, weights)
        nodes, weights = graph.nodes(classes, "classes"), core_weights(taxonomy, weighting)
        try:
            core = _core.Decoder(weights, nodes.tolist())
        except _core.InputError as error:
            _, first, second = error.args
            raise ValueError(
                f"classes[{second}] is {classes[second]!r}, which repeats classes[{first}]"
            ) from None
        self._set(_state=state, _core=core, _table=LabelTable(classes))
        self._set(_graph=graph, _class_nodes=nodes, _weighting=weighting, _weights=weights)
        self._set(_reader=ScoreReader(classes, graph, nodes))

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that the classes are nodes of."""
        return self._state[0]

    @property
    def classes(self) -> tuple[Any, ...]:
        """The label of each column."""
        return self._state[1]

    @property
    def costs(self) -> tuple[float, ...] | None:
        """The cost of leaving the true path at each depth, or None under `weights`."""
        return self._state[2]

    @cached_property
    def nodes(self) -> tuple[Any, ...]:
        """Every node below the root, in the order of the columns of `node_proba`.

        A node with no label appears as its path string, or as its path where
        that string would name another node.
        """
        return tuple(map(self._graph.key, range(1, len(self._graph))))

    def topk(
        self,
        proba: Any,
        k: int,
        *,
        method: Method = "kh",
        logits: bool = False,
        min_reward: float | None = None,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
        threads: int | None = None,
    ) -> TopK:
        """Return the best `k` classes for each row, best first.

        Parameters
        ----------
        proba : array-like or sparse matrix of shape (n, C) or (C,)
            One probability per class. A row need not sum to 1. A data frame's
            columns are matched to `classes` by name. A row may also be a dict
            from label to probability, or a list of ``{"label", "score"}``,
            and then the classes that it leaves out have none.
        k : int
            The number of picks. Above C, every class is returned.
        method : {"kh", "h_only", "k_only"}, default="kh"
            "kh" is optimal. "h_only" takes the classes that would each be best
            alone, and "k_only" is the plain top-K.
        logits : bool, default=False
            Whether to take each row's softmax first.
        min_reward : float, optional
            End a row before its first pick worth less than this.
        within : collection of nodes, optional
            The true class of every row is at or under one of these. Other classes are
            never picked, and the probabilities of the rest are divided by their sum. A
            row in which that is 0 gets no picks, and an expected loss of NaN.
        exclude : collection of classes, optional
            The true class is none of these, with the same effect.
        threads : int, optional
            The most threads for a large batch. The default is the allowed cores.
        """
        request, table = self._request(k, method, min_reward, within, exclude, threads)
        # Call the core directly: on a single row, an extra Python call is measurable.
        if type(proba) is np.ndarray and logits is False:
            try:
                return TopK(self._core.topk(proba, False, request), table, self)
            except (_core.Unreadable, _core.InputError):
                pass
        return TopK(self._run(self._core.topk, proba, logits, request), table, self)

    def deepest(
        self,
        proba: Any,
        confidence: float,
        *,
        logits: bool = False,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
        threads: int | None = None,
    ) -> Deepest:
        """Return each row's deepest node with a probability of at least `confidence`.

        Of equally deep nodes it is the likeliest. A row that sums to more than 1 is divided by
        its sum. It needs a tree. `hitopk.metrics.calibrate_confidence` finds the confidence for
        a given precision.

        Parameters
        ----------
        proba : one row, or n rows
            In any form that `topk` takes.
        confidence : float
            The least probability: above 0, and at most 1.
        logits : bool, default=False
            Whether to take each row's softmax first.
        within : collection of nodes, optional
            Allow only the classes at or under these.
        exclude : collection of classes, optional
            Rule these out.
        threads : int, optional
            The most threads for a large batch.

        Examples
        --------
        >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut"]
        >>> decoder = Decoder(Taxonomy.from_paths(classes), classes=classes)
        >>> decoder.deepest([0.5, 0.375, 0.125], 0.8)
        Deepest(labels='Fruit', probabilities=0.875, depths=1)
        """
        request = self._deepest_request(within, exclude, threads)
        fields = self._run(self._core.deepest, proba, logits, request, as_confidence(confidence))
        return Deepest(fields, self._graph)

    def rewards(
        self, proba: Any, *, logits: bool = False, threads: int | None = None
    ) -> NDArray[np.float64]:
        """Return K-H's reward for every class, in the shape of `proba`.

        The K largest in a row are its best K picks.

        Parameters
        ----------
        proba : one row, or n rows
            In any form that `topk` takes.
        logits : bool, default=False
            Whether to take each row's softmax first.
        threads : int, optional
            The most threads for a large batch.
        """
        return self._run(self._core.rewards, proba, logits, as_threads(threads))

    def node_proba(
        self, proba: Any, *, logits: bool = False, threads: int | None = None
    ) -> NDArray[np.float64]:
        """Return the total probability at or under each of `nodes`.

        The shape is (n, len(nodes)) or (len(nodes),).

        Parameters
        ----------
        proba : one row, or n rows
            In any form that `topk` takes.
        logits : bool, default=False
            Whether to take each row's softmax first.
        threads : int, optional
            The most threads for a large batch.
        """
        return self._run(self._core.node_proba, proba, logits, as_threads(threads))

    def class_proba(self, conditional: Any, *, logits: bool = False) -> NDArray[np.float64]:
        """Return each class's probability, from a model that has a head per parent.

        A class at an inner node gets what its children leave over. It needs a tree.

        Parameters
        ----------
        conditional : array-like of shape (n, len(nodes)) or (len(nodes),)
            For each of `nodes`, its probability given its parent.
        logits : bool, default=False
            Whether to take the softmax of each parent's children first.

        Examples
        --------
        >>> classes = ["Fruit > Apple", "Fruit > Pear", "Nut"]
        >>> decoder = Decoder(Taxonomy.from_paths(classes), classes=classes)
        >>> decoder.nodes
        ('Fruit', 'Fruit > Apple', 'Fruit > Pear', 'Nut')
        >>> decoder.class_proba([0.8, 0.75, 0.25, 0.2])
        array([0.6, 0.2, 0.2])
        """
        _check_logits(logits)
        rows = as_scores(conditional, self.nodes, False, "conditional")
        if isinstance(rows, Csr):
            raise TypeError("conditional must be dense. Pass conditional.toarray().")
        proba = self._heads.class_proba(np.atleast_2d(rows), logits)
        return proba[0] if rows.ndim == 1 else proba

    def __repr__(self) -> str:
        name, loss = (
            ("costs", self.costs) if self.costs else ("weights", (self._state[3] or ())[1:])
        )
        shown = abridge([float(f"{value:.4g}") for value in loss[:9]], 8)
        classes = abridge(self.classes, 3)
        return f"Decoder({describe(self.taxonomy)}, classes={classes}, {name}={shown})"

    @cached_property
    def _heads(self) -> Heads:
        require_tree(self.taxonomy, "class_proba")
        return Heads(self._graph, self._class_nodes)

    @cached_property
    def _scopes(self) -> ScopeReader:
        return ScopeReader(self.taxonomy, self._class_nodes)

    def _run(self, call: Callable[..., Any], proba: Any, logits: bool, *options: object) -> Any:
        """Call the core on `proba` as it is, or else on a form that it can read."""
        if logits is not False:
            _check_logits(logits)
        if type(proba) is np.ndarray:
            try:
                return call(proba, logits, *options)
            except (_core.Unreadable, _core.InputError):
                pass  # The reader converts it, or says what is wrong with it.
        return self._reader.run(call, proba, "logits" if logits else "proba", logits, *options)


def _check_logits(logits: object) -> None:
    if not isinstance(logits, bool | np.bool_):
        raise TypeError(f"logits must be True or False, not {logits!r}")


def list_classes(classes: Any) -> list[Any]:
    """Return the label of each column, from a sequence or from a model's ``id2label``."""
    if not isinstance(classes, Mapping):
        return as_list(classes, "classes")
    labels = {str(column): label for column, label in classes.items()}  # JSON's keys are str.
    for column in range(len(classes)):
        if str(column) not in labels:
            raise TypeError(
                f"classes must be an ordered sequence, not {type(classes).__name__}, unless it "
                f"maps each column's number to its label as id2label does. It has no key {column}."
            )
    return [labels[str(column)] for column in range(len(classes))]


def check_decoder(decoder: object) -> Decoder:
    """Return `decoder`, which must be a `Decoder`."""
    if not isinstance(decoder, Decoder):
        raise TypeError(f"decoder must be a Decoder, not {type(decoder).__name__}")
    return decoder
