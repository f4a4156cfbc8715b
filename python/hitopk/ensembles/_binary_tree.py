"""The binary-tree ensemble."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from hitopk._utils.checks import as_count, check_choice
from hitopk.ensembles._base import LearnedHierarchy
from hitopk.ensembles._show import Shape, as_taxonomy, as_text, draw, sketch
from hitopk.ensembles._tree import Grower, reach
from hitopk.metrics._classes import plain_labels


class BinaryTreeClassifier(LearnedHierarchy):
    """Learns a binary hierarchy over flat classes, with a classifier at each node.

    A node with two classes gets a plain binary classifier. One with more divides
    its rows into two groups and learns to tell those apart, and each group with
    several classes becomes a node in turn.

    Parameters
    ----------
    estimator : classifier, optional
        The model to clone at each node. The default is `GaussianNB()`. Without
        `predict_proba`, its prediction counts as certain. Its targets are groups
        of classes, so it can have no weights or priors by class.
    split : {"kmeans", "divisive", "balanced"}, default="kmeans"
        The first two cluster a node's rows, so a class can end at several
        leaves. "balanced" cuts the sorted classes in half, which takes N - 1
        classifiers for N classes, and ignores `stop`, `reroute` and `prune`.
    bagging : int, default=1
        The number of disjoint partitions of a node's rows. Each trains one
        classifier, and their probabilities are averaged.
    strategy : {"multiple", "single"}, default="multiple"
        "single" follows the best branch. "multiple" also follows a branch whose
        probability is above `threshold`. Both can be changed after `fit`.
    threshold : float, default=0.1
        From 0, which follows every branch, to 1.
    stop : bool, default=True
        Whether to end in one multi-class model under 50 rows, at depth
        ceil(log2 N) + 2, or where a side would have under 5 rows.
    reroute : bool, default=True
        Whether training rows go down by the node's answer, not by their cluster.
    prune : bool, default=True
        Whether a subtree must beat both one model and the class frequencies, on
        training errors plus one for each node with a classifier.
    random_state : int or RandomState, optional
        Seeds the clustering, the partitions and an unseeded `estimator`.

    Attributes
    ----------
    classes_ : ndarray of shape (N,)
    n_classifiers_ : int
        The classifiers in the tree, counting each one in a bag.
    taxonomy_ : Taxonomy or None
        The learned tree, or None if a class is at several leaves.
    decoder_ : Decoder
        Decodes `predict_proba` on `taxonomy_`, or else on a flat taxonomy.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Defined where `X` has column names.

    Examples
    --------
    >>> X = [[0.0], [0.1], [1.0], [1.1], [2.0], [2.1]]
    >>> tree = BinaryTreeClassifier(split="balanced").fit(X, list("aabbcc"))
    >>> print(tree.export_text())
    Classifier (a, b) (c) [6 rows]
    ├── Classifier (a) (b) [4 rows]
    │   ├── a [2 rows]
    │   └── b [2 rows]
    └── c [2 rows]
    >>> tree.predict([[0.9]]).tolist()
    ['b']
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        split: Literal["kmeans", "divisive", "balanced"] = "kmeans",
        bagging: int = 1,
        strategy: Literal["multiple", "single"] = "multiple",
        threshold: float = 0.1,
        stop: bool = True,
        reroute: bool = True,
        prune: bool = True,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.split = split
        self.bagging = bagging
        self.strategy = strategy
        self.threshold = threshold
        self.stop = stop
        self.reroute = reroute
        self.prune = prune
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n, n_features)
            In any of these forms that `estimator` takes. Clustering works on a
            scaled copy, with text one-hot and gaps filled. Under "balanced", a
            pipeline can also take a list of texts.
        y : array-like of shape (n,)
        """
        check_choice(self.split, "split", ("kmeans", "divisive", "balanced"))
        switches = {"stop": self.stop, "reroute": self.reroute, "prune": self.prune}
        for name, value in switches.items():
            check_choice(value, name, (True, False))
        trainer, classes, codes = self._begin_fit(X, y)
        self._nodes = Grower(trainer, codes, split=self.split, **switches).grow()
        self.n_classifiers_ = sum(len(node.committee.members) for node in self._nodes)
        self._end_fit(classes, as_taxonomy(self._nodes, plain_labels(classes)))
        trainer.warn()
        return self

    def export_text(self, *, max_depth: int | None = None) -> str:
        """Return the tree as text, down to `max_depth` levels below the root.

        Each line has a node's groups of classes and its training rows. A leaf of
        frequencies lists its commonest class first.

        Parameters
        ----------
        max_depth : int, optional
            How many levels to show below the root.
        """
        return as_text(self._sketch(max_depth))

    def plot(self, *, ax: Any = None, max_depth: int | None = None) -> Any:
        """Draw the tree, down to `max_depth` levels below the root. Needs the `plot` extra.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default a new figure is sized to fit.
        max_depth : int, optional

        Returns
        -------
        matplotlib Axes
        """
        return draw(self._sketch(max_depth), ax)

    def _sketch(self, max_depth: int | None) -> Shape:
        check_is_fitted(self)
        depth = None if max_depth is None else as_count(max_depth, "max_depth")
        return sketch(self._nodes, self.classes_.tolist(), depth)

    def _reach(self, X: Any, threshold: float) -> NDArray[np.float64]:
        return reach(self._nodes, X, len(self.classes_), threshold)
