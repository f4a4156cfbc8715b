"""Texts or tables in, classes out."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._decoding.scope import Nodes
from hitopk._taxonomy.several import lists_among
from hitopk._taxonomy.taxonomy import Taxonomy, require_tree
from hitopk._taxonomy.weights import NodeWeights
from hitopk._training.embedding import load_encoder
from hitopk._training.labelled import read_labelled
from hitopk._training.like import parameters_of
from hitopk._training.names import Descriptions, NameRows, by_node, name_rows
from hitopk._training.proof import train_and_prove
from hitopk._training.table import as_table, check_inputs
from hitopk._training.text_model import train_text_model
from hitopk._utils.checks import abridge, as_count
from hitopk.estimators._base import TopKClassifier
from hitopk.estimators._migrations import migrate_text_classifier
from hitopk.metrics._classes import check_loss, plain_labels
from hitopk.metrics._confidence import check_precision
from hitopk.metrics._decisions import DecisionRate
from hitopk.serving._decisions import Decisions
from hitopk.serving._encoder import GivenEncoder
from hitopk.serving._inputs import Cells
from hitopk.serving._model import CompiledModel


class TextClassifier(TopKClassifier):
    """Top-K hierarchical picks from texts, or from tables of text, categories and numbers.

    Each class's name, path and descriptions are training text too. So a class with no
    rows can be picked, and with a taxonomy, ``fit([], [])`` gives a working model. It
    predicts through the model that `hitopk.compile` returns, and that `hitopk fit` saves.

    Parameters
    ----------
    taxonomy : Taxonomy, optional
        A tree that holds every label. By default the labels are path strings,
        and the taxonomy is theirs.
    inputs : mapping from column name to {"text", "category", "number"}, optional
        The columns to read from a table. Put the most telling text first. Without this, X is
        a list of texts.
    costs : sequence of float, optional
        The loss for leaving the true path at each depth, as in `Decoder`.
    weights : mapping from node to float, or "height", optional
        Each node's weight, in place of `costs`, as in `Decoder`.
    sep : str, default=">"
        What separates the names in a label, where no taxonomy is given.
    descriptions : mapping from node to str or to a list of str, optional
        Definitions, synonyms or examples. An inner node's teach the way to that node.
    encoder : str, path or object, optional
        A pretrained encoder, whose embedding of each text goes beside its words: the name or
        folder of a sentence-transformers model, which needs the ``encoder`` extra, or any
        object with ``encode(texts)`` that returns a vector for each. A static model, from
        model2vec or sentence-transformers, needs no PyTorch, and goes into the model's file.
    encoder_prompt : str, optional
        What goes before each text, such as ``"query: "`` for e5. By default it is the prompt that
        the encoder's own configuration names, if any.
    distill : bool, default=False
        Whether to distil `encoder` into a table of word-piece vectors, which goes into the
        model's file. The encoder is then needed only to fit, and predicting takes microseconds.
    precision : float, optional
        The share of `decide`'s automatic rows that must be right, such as 0.95. A fifth of the
        rows is then held out to prove it, with 95% confidence. Without this, or if those rows
        cannot prove it, no row is automatic.
    min_depth : int, optional
        Lets a node at this depth or below be an automatic code. By default only a class with
        none under it will do.
    n_jobs : int, optional
        How many nodes to fit at once, through joblib. -1 uses every core.
    verbose : bool, default=False
        Whether to show progress on standard error while fitting.

    Attributes
    ----------
    classes_ : ndarray of shape (C,)
        The taxonomy's classes and any other labels of `y`, sorted.
    taxonomy_ : Taxonomy
    decoder_ : Decoder
        Decodes the output of `predict_proba`.
    encoder_weight_ : float
        The embedding's weight relative to the TF-IDF features, chosen on validation rows.
        At 0 the encoder did not help, or there was none, and the model needs none.
    proof_ : list of DecisionRate
        The share of held-out rows and their precision, for each status and depth.

    Examples
    --------
    >>> taxonomy = Taxonomy.from_paths(["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"])
    >>> model = TextClassifier(taxonomy).fit(["granny smith"], ["Fruit > Apple"])
    >>> model.predict(["Granny Smiths", "roasted pecans"]).tolist()
    ['Fruit > Apple', 'Nut > Pecan']
    >>> model = TextClassifier(taxonomy, inputs={"title": "text", "brand": "category"})
    >>> model = model.fit([{"title": "gift box", "brand": "Nutco"}], ["Nut > Pecan"])
    >>> model.predict([{"title": None, "brand": "NUTCO"}]).tolist()
    ['Nut > Pecan']
    """

    _needs_index = False

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        inputs: Mapping[Any, str] | None = None,
        costs: Any = None,
        weights: NodeWeights | None = None,
        sep: str = ">",
        descriptions: Descriptions | None = None,
        encoder: GivenEncoder | None = None,
        encoder_prompt: str | None = None,
        distill: bool = False,
        precision: float | None = None,
        min_depth: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.taxonomy = taxonomy
        self.inputs = inputs
        self.costs = costs
        self.weights = weights
        self.sep = sep
        self.descriptions = descriptions
        self.encoder = encoder
        self.encoder_prompt = encoder_prompt
        self.distill = distill
        self.precision = precision
        self.min_depth = min_depth
        self.n_jobs = n_jobs
        self.verbose = verbose

    @classmethod
    def like(cls, model: CompiledModel, **changes: Any) -> Self:
        """Return an unfitted classifier with a saved model's inputs, taxonomy and options.

        A taxonomy that came from the labels will come from the new ones. A file holds only
        hashes of its index, so `fit` needs that index again, or ``index={}``.

        Parameters
        ----------
        model : CompiledModel
            From `hitopk.load`.
        **changes
            Parameters to set otherwise, such as a new `taxonomy`.
        """
        classifier = cls(**parameters_of(model, changes))
        classifier._needs_index = model._has_index
        return classifier

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: Any = None,
        *,
        index: Any = None,
        train_only: Any = None,
    ) -> Self:
        """Learn from labelled rows, and from the classes' names and descriptions.

        Parameters
        ----------
        X : n texts or, with `inputs`, a data frame or a list of n dicts
            In a table, None and NaN both mark a missing value.
        y : array-like of shape (n,)
            Labels of `taxonomy`, or path strings. A row with several has a `set` of them.
        sample_weight : array-like of shape (n,), optional
            A row of weight zero counts as absent. A name weighs as much as an average example.
        index : mapping from text to a label or a set of them, optional
            Texts whose classes are settled. A row whose first text is one of these, case and
            spacing aside, gets its class as the first pick. They are training text too.
        train_only : array-like of bool of shape (n,), optional
            Rows that are never held out to prove `precision`, because they are no fair sample
            of new rows. Corrections from a review are such rows.
        """
        if index is None and self._needs_index:
            raise ValueError(
                "the model that this is like has an index. Pass it again, or index={}."
            )
        self._forget()
        check_loss(self.taxonomy, self.costs, self.weights)
        inputs, column = check_inputs(self.inputs), getattr(y, "name", None)
        self._check_rules()
        rows, sources, entries = read_labelled(
            inputs, X, y, sample_weight, index, self.taxonomy, self.sep
        )
        y = np.concatenate([rows.y, entries.y])
        taxonomy, descriptions = self._taxonomy_of(y)
        names = NameRows([], y[:0], np.zeros(0, np.intp))
        if "text" in inputs.kinds:
            names = name_rows(taxonomy, y, descriptions)
        elif self.encoder is not None or descriptions:
            raise ValueError("an encoder and descriptions need a text, and inputs names none")
        described = by_node(taxonomy._graph, descriptions)
        record: dict[str, Any] = {
            "labels": [column] if isinstance(column, str) else [],
            "sep": self.sep,
            "taxonomy": "labels" if self.taxonomy is None else "given",
            "loss": self._loss_option(),
            "descriptions": sorted(described.items()),
            "precision": self.precision and float(self.precision),
            "min_depth": self.min_depth and int(self.min_depth),
        }
        encoder = None
        if self.encoder is not None or self.distill or self.encoder_prompt is not None:
            encoder = load_encoder(self.encoder, self.encoder_prompt, distilled=self.distill)
        train = partial(
            train_text_model,
            inputs,
            index=entries,
            names=names,
            labels=y,
            make_decoder=self._make_decoder,
            record=record,
            encoder=encoder,
            distilled=self.distill,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        if self.precision is None:
            trained = train(rows)
        else:
            is_fixed = np.zeros(len(sources), bool)
            if train_only is not None:
                if np.shape(train_only) != (
                    count := len(as_table(X, inputs)) // len(inputs.kinds),
                ):
                    raise ValueError(f"X has {count} rows, and train_only must have one value each")
                is_fixed = np.asarray(train_only, bool)[sources]
            trained = train_and_prove(
                train, inputs, rows, sources, is_fixed, entries, self.precision, record["min_depth"]
            )
        self._model, classes, decoder, self.encoder_weight_ = trained
        self._set_classes(classes, decoder)
        return self

    def decide(
        self, X: Any, *, within: Nodes | None = None, exclude: Nodes | None = None
    ) -> Decisions:
        """Say which rows are coded by the index, which automatically, and which need a person.

        Parameters
        ----------
        X : n rows, as in `fit`
        within, exclude : collections of nodes and of classes, optional
            A row whose code these rule out goes to review. They make no row automatic.
        """
        rows = self._rows(X)
        return self._model.decide(rows, within=within, exclude=exclude)

    @property
    def proof_(self) -> list[DecisionRate]:
        """The held-out rows' share and precision, by status and depth. Empty with no proof."""
        return [DecisionRate(*rate) for rate in self._model._fit.get("proof", ())]

    def _check_rules(self) -> None:
        if self.precision is not None:
            check_precision(self.precision)
        if self.min_depth is not None:
            as_count(self.min_depth, "min_depth")
            if self.precision is None:
                raise ValueError(
                    "min_depth says which nodes may be automatic, so it needs precision"
                )

    @property
    def n_features_in_(self) -> int:
        """The number of `inputs`, where there are any."""
        if (width := self._model._inputs.width) is None:
            raise AttributeError("a list of texts has no columns")
        return width

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        twin._needs_index = self._needs_index
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_text_classifier(state))

    def __sklearn_tags__(self) -> Any:
        tags, is_table = super().__sklearn_tags__(), self.inputs is not None
        tags.input_tags.string = True
        tags.input_tags.two_d_array = tags.input_tags.allow_nan = is_table
        return tags

    def _taxonomy_of(self, y: NDArray[Any]) -> tuple[Taxonomy, Descriptions | None]:
        """Return the taxonomy, which the labels may have to make, and its descriptions."""
        taxonomy, descriptions = self.taxonomy, self.descriptions
        if taxonomy is None:
            labels = plain_labels(sorted(set(y.tolist())))
            for label in lists_among(labels, self.sep, "|;"):
                raise ValueError(
                    f"the label {label!r} seems to be several. Give its row a set of labels or, "
                    "if it is one class, pass a taxonomy that has it."
                )
            taxonomy = Taxonomy.from_paths(labels, sep=self.sep)
            if isinstance(descriptions, Mapping):  # A fold can miss some nodes.
                if absent := [key for key in descriptions if key not in taxonomy]:
                    warnings.warn(
                        f"descriptions names {abridge(absent)}, which no label of y has, and they "
                        "are ignored. For classes with no rows, pass a taxonomy.",
                        stacklevel=3,
                    )
                descriptions = {key: x for key, x in descriptions.items() if key in taxonomy}
        require_tree(taxonomy, "TextClassifier")
        return taxonomy, descriptions

    def _loss_option(self) -> str:
        """Say how the loss was given, so that a refit on another taxonomy can follow it."""
        if self.weights is not None:
            return "height" if isinstance(self.weights, str) else "weights"
        return "default" if self.costs is None else "costs"

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        if not (cells := as_table(X, self._model._inputs)):
            raise ValueError("X has no rows")
        return Cells(cells, single=False)

    def _compiled(self) -> CompiledModel:
        return self._model
