"""The compiled model, and loading one."""

import copy
import json
import os
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._decoding.decoder import Decoder
from hitopk._decoding.deepest import Deepest
from hitopk._decoding.reader import Kind
from hitopk._decoding.request import Method, Picker, as_confidence, as_threads
from hitopk._decoding.scope import Nodes, ScopeReader
from hitopk._decoding.topk import LabelTable, TopK
from hitopk._taxonomy.graph import Path
from hitopk._taxonomy.taxonomy import Taxonomy, require_tree
from hitopk._utils.checks import Label, abridge
from hitopk._utils.errors import with_prefix
from hitopk._utils.files import atomic_write
from hitopk._utils.folds import Keys
from hitopk._utils.frozen import from_state
from hitopk.serving._decisions import STATUSES, Decisions
from hitopk.serving._encoder import Fingerprint, GivenEncoder
from hitopk.serving._explanation import Explanation, explanation_from
from hitopk.serving._format import pack, unpack
from hitopk.serving._inputs import Cells, Inputs
from hitopk.serving._seen import Overlap, estimate_overlap

# The core reads these as they are, unless they hold something unusual.
_DIRECT = frozenset({str, dict, list, np.ndarray})
_SCORE_KINDS: dict[bool | None, Kind] = {True: "shares", False: "scores"}
_T = TypeVar("_T")


class CompiledModel(Picker):
    """A fitted model as one Rust object. Get one from `compile` or `load`.

    A model never changes. Threads and forked processes can share one, and it
    pickles as the contents of its file.

    Parameters
    ----------
    contents : bytes
        What `save` writes, for a model that is kept somewhere other than a file.
    encoder : str, path or object, optional
        As in `load`.
    """

    __module__ = "hitopk.serving"
    _inputs: Inputs
    _fingerprint: Fingerprint | None = None

    def __init__(self, contents: bytes, encoder: GivenEncoder | None = None) -> None:
        self._read(contents)
        if self._fingerprint is not None:
            self._inputs = self._inputs._replace(encoder=self._fingerprint.find(encoder))

    def _read(self, contents: bytes) -> None:
        if not isinstance(contents, bytes):
            raise TypeError(
                f"contents must be bytes, not {type(contents).__name__}. Get a model from "
                "hitopk.compile or hitopk.load."
            )
        self._contents, self._core = contents, _core.Model(contents)
        self._classes, dtype = self._core.classes()
        try:
            self._table = LabelTable(np.array(self._classes, dtype or object))
        except OverflowError as error:
            raise ValueError(f"the file is not a valid model: {error}") from None
        self._inputs = Inputs(*self._core.inputs())
        self._defers_loss = self._core.defers_loss()
        self._score_kind = _SCORE_KINDS.get(self._core.reads_probabilities())
        if (fields := self._core.fingerprint()) is not None:
            self._fingerprint = Fingerprint(
                *fields[:3], np.array(fields[3], np.float32), *fields[4:]
            )

    @property
    def classes(self) -> tuple[Any, ...]:
        """The label of each column, in the order of the estimator's `classes_`."""
        return self._classes

    @property
    def taxonomy(self) -> Taxonomy:
        """The taxonomy that the classes are nodes of."""
        return self._decoder.taxonomy

    @property
    def decoder(self) -> Decoder:
        """The decoder for `predict_proba`, with the model's costs or weights."""
        return self._decoder

    @property
    def inputs(self) -> dict[Any, str]:
        """The columns that the model reads, each "text", "category" or "number".

        A key is the column's name or, where it has none, its position.
        """
        _, positions, names, kinds, *_ = self._inputs
        return dict(zip(names or positions, kinds, strict=True))

    @property
    def encoder_name(self) -> str | None:
        """The name of the encoder that the model needs, or None if it needs none."""
        return None if self._fingerprint is None else self._fingerprint.name

    @property
    def metadata(self) -> Mapping[str, str]:
        """The notes that were given to `compile`."""
        return MappingProxyType(self._core.metadata())

    def predict_topk(
        self,
        X: Any,
        k: int,
        *,
        method: Method = "kh",
        min_reward: float | None = None,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
        threads: int | None = None,
    ) -> TopK:
        """Return the best `k` classes for one row or for each of many, best first.

        Parameters
        ----------
        X : one row, or n rows
            A row is a str, a dict, or a sequence with a value for each column. Rows
            come in a list, a data frame, or a dense or sparse array. A compiled
            `Calibrator` takes scores, in any form that `Decoder.topk` takes.
        k : int
            The number of picks. Above the number of classes, all are returned.
        method, min_reward, within, exclude, threads
            As in `Decoder.topk`.

        Returns
        -------
        TopK
            With arrays of shape (k,) for one row, and (n, k) for n rows.
        """
        request, table = self._request(k, method, min_reward, within, exclude, threads)
        if self._defers_loss and method == "kh":
            return TopK(self._topk_deferring_loss(X, request), table, self)
        # Call the core directly: on a single row, an extra Python call is measurable.
        if type(X) in _DIRECT:
            try:
                return TopK(self._core.topk(X, request, False), table, self)
            except (_core.Unreadable, _core.InputError):
                pass
        return TopK(self._run(self._core.topk, X, request, False), table, self)

    def predict_deepest(
        self,
        X: Any,
        confidence: float,
        *,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
        threads: int | None = None,
    ) -> Deepest:
        """Return each row's deepest node with a probability of at least `confidence`.

        A row in which the model knows no feature gets none: see `TopK.no_features`.

        Parameters
        ----------
        X : one row, or n rows
            As in `predict_topk`.
        confidence : float
            The least probability: above 0, and at most 1.
        within : collection of nodes, optional
            Allow only the classes at or under these.
        exclude : collection of classes, optional
            Rule these out.
        threads : int, optional
            The most threads for a large batch.
        """
        request = self._deepest_request(within, exclude, threads)
        fields = self._run(self._core.deepest, X, request, as_confidence(confidence))
        return Deepest(fields, self._decoder._graph)

    def decide(
        self,
        X: Any,
        *,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
        threads: int | None = None,
    ) -> Decisions:
        """Say which rows are coded by the index, which automatically, and which need a person.

        A row is automatic only if the model was fitted with a `precision` that could be proved.

        Parameters
        ----------
        X : one row, or n rows
            As in `predict_topk`.
        within, exclude : collections of nodes and of classes, optional
            A row whose code these rule out goes to review. They make no row automatic, since
            the precision was proved without them.
        threads : int, optional
            The most threads for a large batch.
        """
        request, _ = self._request(1, "kh", None, within, exclude, threads)
        if self._score_kind:  # A calibrator has no rules.
            shape = self.predict_topk(X, 1, within=within, exclude=exclude).indices.shape[:-1]
            nodes = np.zeros(shape or 1, np.int64)
            fields, single = (nodes + STATUSES.index("review"), nodes, nodes * np.nan), not shape
        else:
            fields, single = self._run(self._core.decide, X, request)
        return Decisions(fields, single, self._decoder.taxonomy)

    def explain(
        self,
        row: Any,
        label: Label | Path,
        *,
        within: Nodes | None = None,
        exclude: Nodes | None = None,
    ) -> Explanation:
        """Say why the class `label` stands where it does among K-H's picks for one `row`.

        It needs a tree, and a text of at most 5,000 words.

        Parameters
        ----------
        row : one row
            As in `predict_topk`.
        label : label or tuple
            The class to explain.
        within : collection of nodes, optional
            Allow only the classes at or under these.
        exclude : collection of classes, optional
            Rule these out.
        """
        require_tree(self.taxonomy, "explain")
        request = self._deepest_request(within, exclude, None)
        column = self._scopes.column(label, "label")
        if column is None:
            raise ValueError(f"label is {label!r}, which is not one of the model's classes")
        position, levels = self._run(self._core.explain, row, request, column)
        return explanation_from(self._decoder, self.inputs, column, position, levels)

    def predict_proba(self, X: Any, *, threads: int | None = None) -> NDArray[np.float64]:
        """Return each class's probability, of shape (C,) or (n, C), in the order of `classes`.

        This evaluates every node.

        Parameters
        ----------
        X : one row, or n rows
            As in `predict_topk`.
        threads : int, optional
            The most threads for a large batch.
        """
        return self._run(self._core.proba, X, as_threads(threads))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one safetensors file. A save that fails leaves `path` as it was.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        with atomic_write(os.fspath(path)) as file:
            file.write(self._contents)

    def __reduce__(self) -> tuple[Any, ...]:
        if (encoder := self._inputs.encoder) is not None:
            return CompiledModel, (self._contents, encoder)
        return CompiledModel, (self._contents,)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        classes, models = len(self._classes), self._core.linear_model_count()
        encoder = "" if self.encoder_name is None else f", encoder={self.encoder_name!r}"
        return (
            f"CompiledModel({classes} classes, {models} linear model{'s' * (models != 1)}, "
            f"inputs={abridge(self._inputs.names or self._inputs.kinds)}{encoder})"
        )

    @cached_property
    def _decoder(self) -> Decoder:
        taxonomy = from_state(Taxonomy, *self._core.taxonomy())
        if taxonomy._graph.find_all(self._classes).tolist() != self._core.class_nodes():
            raise ValueError("the file is not a valid model: its labels name other nodes")
        return from_state(Decoder, taxonomy, self._classes, *self._core.loss())

    @cached_property
    def _scopes(self) -> ScopeReader:
        return self._decoder._scopes

    @cached_property
    def _fit(self) -> dict[str, Any]:
        """How the model was fitted, as far as its file says. See docs/model-format.md."""
        notes = self.metadata  # The `fit` command of hitopk 0.1 kept its options there.
        old = {
            key: json.loads(notes[f"fit.{key}"])
            for key in ("labels", "sep")
            if f"fit.{key}" in notes
        }
        return unpack(self._contents)[0].get("fit") or old

    @property
    def _has_index(self) -> bool:
        return "index.hashes" in unpack(self._contents)[1]

    @property
    def _typed_inputs(self) -> dict[Any, str]:
        """`inputs`, for cells that arrive as text: a category that must be a number is one."""
        return {
            name: "number" if self._core.has_numeric_categories(place) else kind
            for place, (name, kind) in enumerate(self.inputs.items())
        }

    def _overlap(self, keys: Keys) -> Overlap | None:
        """Estimate how much of a table, whose rows have these keys, was among the training rows."""
        seen = unpack(self._contents)[1].get("fit.seen", np.zeros(0))
        return estimate_overlap(seen.view(np.uint8), keys) if len(seen) else None

    def _amended(self, keys: dict[str, Any], tensors: dict[str, Any] | None = None) -> Self:
        """Return the model with these keys and tensors in its file. None removes a tensor."""
        old_keys, old_tensors, version = unpack(self._contents)
        kept = {name: x for name, x in (old_tensors | (tensors or {})).items() if x is not None}
        return type(self)(pack(old_keys | keys, kept, version), self._inputs.encoder)

    def _run(self, call: Callable[..., Any], X: Any, *options: object) -> Any:
        """Call the core on `X` as it is, or else on a form that it can read."""
        if self._score_kind:
            return self._decoder._reader.run(call, X, self._score_kind, *options, wide=True)
        if type(X) in _DIRECT:
            try:
                return call(X, *options)
            except _core.Unreadable:
                pass
        return call(self._inputs.convert(X), *options)

    def _topk_deferring_loss(self, X: Any, request: _core.Request) -> tuple[Any, ...]:
        """Return the picks, with a callable for an expected loss that needs every node."""
        batch = self._inputs.convert(X)
        if not isinstance(batch, Cells):
            batch = copy.deepcopy(batch)  # The caller may reuse the array before then.
        fields = self._core.topk(batch, request, False)
        return (*fields[:3], lambda: self._core.topk(batch, request, True)[3], *fields[4:])


def load(path: str | os.PathLike[str], encoder: GivenEncoder | None = None) -> CompiledModel:
    """Read a model that `CompiledModel.save` wrote. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
    encoder : str, path or object, optional
        For a model that needs an encoder: its name, which may be downloaded, its folder, or
        an object with ``encode(texts)``. By default the name in the file is looked up in the
        local cache alone. A model that needs none ignores this.

    Raises
    ------
    ValueError
        If the file is truncated, corrupted, not a model, or in a newer format, or if its
        encoder is missing or a different one.
    MemoryError
        If the model does not fit in memory.
    """
    return _open(path, partial(CompiledModel, encoder=encoder))


def load_to_describe(path: str | os.PathLike[str]) -> CompiledModel:
    """Read a model without its encoder: enough to describe it, though not to predict."""
    model = CompiledModel.__new__(CompiledModel)
    _open(path, model._read)
    return model


def _open(path: str | os.PathLike[str], read: Callable[[bytes], _T]) -> _T:
    with open(os.fspath(path), "rb") as file:
        contents = file.read()
    try:
        return read(contents)
    except ValueError as error:
        raise with_prefix(error, f"cannot load {os.fspath(path)!r}: ") from None
