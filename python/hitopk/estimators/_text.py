"""Texts in, classes out."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_consistent_length

from hitopk._taxonomy.taxonomy import Taxonomy, require_tree
from hitopk._taxonomy.weights import NodeWeights
from hitopk._training.seeds import Descriptions, seed_texts
from hitopk._training.targets import check_targets
from hitopk._training.text_features import TextFeatures, as_texts
from hitopk._utils.checks import abridge
from hitopk.estimators._base import TopKClassifier
from hitopk.estimators._hierarchical import HierarchicalClassifier
from hitopk.estimators._with_names import fit_with_names
from hitopk.metrics._classes import check_loss, plain_labels
from hitopk.metrics._loss import row_weights
from hitopk.serving._encoder import Encoder, GivenEncoder


class TextClassifier(TopKClassifier):
    """The default model on the words of a text and their pieces, with top-K hierarchical picks.

    Each class's name, path and descriptions are training text too. So a class with no
    rows can be picked, and with a taxonomy, ``fit([], [])`` gives a working model.

    Parameters
    ----------
    taxonomy : Taxonomy, optional
        A tree that holds every label. By default the labels are path strings,
        and the taxonomy is theirs.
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
        object with ``encode(texts)`` that returns a vector for each.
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
        The embedding's length beside that of the other features, as held-out rows chose it.
        At 0 the encoder did not help, or there was none, and the model needs none.
    pipeline_ : Pipeline
        The fitted features, and then a `HierarchicalClassifier`.

    Examples
    --------
    >>> taxonomy = Taxonomy.from_paths(["Fruit > Apple", "Fruit > Pear", "Nut > Pecan"])
    >>> model = TextClassifier(taxonomy).fit(["granny smith"], ["Fruit > Apple"])
    >>> model.predict(["Granny Smiths", "roasted pecans"]).tolist()
    ['Fruit > Apple', 'Nut > Pecan']
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        costs: Any = None,
        weights: NodeWeights | None = None,
        sep: str = ">",
        descriptions: Descriptions | None = None,
        encoder: GivenEncoder | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.taxonomy = taxonomy
        self.costs = costs
        self.weights = weights
        self.sep = sep
        self.descriptions = descriptions
        self.encoder = encoder
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: ArrayLike, sample_weight: Any = None) -> Self:
        """Learn from texts, and from the classes' names and descriptions.

        Parameters
        ----------
        X : sequence of str, of length n
        y : array-like of shape (n,)
            Labels of `taxonomy`, or path strings.
        sample_weight : array-like of shape (n,), optional
            A row of weight zero counts as absent. A name weighs as much as an average row.
        """
        self._forget()
        check_loss(self.taxonomy, self.costs, self.weights)
        texts, y = as_texts(X), check_targets(y, self.taxonomy, sep=self.sep)
        check_consistent_length(texts, y)
        if not texts and self.taxonomy is None:
            raise ValueError("X has no rows. To learn from names alone, pass a taxonomy.")
        if sample_weight is not None and texts:
            sample_weight = row_weights(sample_weight, len(y))
            rows = np.flatnonzero(sample_weight)
            texts, y, sample_weight = [texts[row] for row in rows], y[rows], sample_weight[rows]
        taxonomy, descriptions = self.taxonomy, self.descriptions
        if taxonomy is None:
            taxonomy = Taxonomy.from_paths(plain_labels(sorted(set(y.tolist()))), sep=self.sep)
            if isinstance(descriptions, Mapping):  # A fold can miss some nodes.
                if absent := [key for key in descriptions if key not in taxonomy]:
                    warnings.warn(
                        f"descriptions names {abridge(absent)}, which no label of y has, and they "
                        "are ignored. For classes with no rows, pass a taxonomy.",
                        stacklevel=2,
                    )
                descriptions = {key: own for key, own in descriptions.items() if key in taxonomy}
        require_tree(taxonomy, "TextClassifier")
        seeds = seed_texts(taxonomy, y, descriptions)
        if not any(map(str.strip, [*texts, *seeds.texts])):
            raise ValueError("every text is empty, and the labels are no words to learn from")

        options = self.get_params(deep=False)
        del options["descriptions"], options["encoder"]
        classifier = HierarchicalClassifier(**options)
        self.pipeline_, self.encoder_weight_ = fit_with_names(
            TextFeatures(),
            classifier,
            np.array(texts, object).reshape(-1, 1),
            y,
            kinds=["text"],
            seeds=seeds,
            sample_weight=sample_weight if texts else None,
            encoder=None if self.encoder is None else Encoder(self.encoder),
        )
        self._set_classes(classifier.classes_, classifier.decoder_)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _check_features(self, X: Any, *, reset: bool) -> Any:
        return as_texts(X)

    def _transform(self, X: Any) -> Any:
        return self.pipeline_[0].transform(X)

    def _proba(self, X: Any) -> NDArray[Any]:
        return self.pipeline_[1].predict_proba(X)
