"""The rooted DAG, in which each level drops one class."""

from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hitopk._training.rows import count_rows, take_rows
from hitopk.ensembles._base import LearnedHierarchy, follow
from hitopk.ensembles._committee import Committee

MAX_CLASSES = 10


class RootedDAGClassifier(LearnedHierarchy):
    """A classifier for every group of classes, each of which rules one class out.

    A node of k classes chooses among its k subsets of k - 1, and a row trains
    every subset that holds its class. N classes take 2^N - N - 1 nodes, so `fit`
    refuses more than 10 classes, which take 1,013.

    Parameters
    ----------
    estimator : classifier, optional
        The model to clone at each node. The default is `GaussianNB()`.
    bagging : int, default=1
        The number of disjoint partitions of a node's examples, with one classifier each.
    strategy : {"multiple", "single"}, default="multiple"
        "single" follows the best branch. "multiple" also follows any branch whose
        probability is above `threshold`. Both can be changed after `fit`.
    threshold : float, default=0.1
        From 0, which follows every branch, to 1.
    random_state : int or RandomState, optional
        Seeds the partitions and an unseeded `estimator`.

    Attributes
    ----------
    classes_ : ndarray of shape (N,)
    n_classifiers_ : int
        The classifiers in the DAG, counting each one in a bag.
    taxonomy_ : None
        The groups overlap, so they are no taxonomy.
    decoder_ : Decoder
        Decodes `predict_proba` on a flat taxonomy.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Defined where `X` has column names.

    Examples
    --------
    >>> X = [[0.0], [0.1], [1.0], [1.1], [2.0], [2.1]]
    >>> dag = RootedDAGClassifier().fit(X, list("aabbcc"))
    >>> dag.n_classifiers_, dag.predict([[0.9]]).tolist()
    (4, ['b'])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        bagging: int = 1,
        strategy: Literal["multiple", "single"] = "multiple",
        threshold: float = 0.1,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.bagging = bagging
        self.strategy = strategy
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit a classifier for every group of two or more classes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n, n_features)
            In any of these forms that `estimator` takes.
        y : array-like of shape (n,)
        """
        trainer, classes, codes = self._begin_fit(X, y)
        count = len(classes)
        if count > MAX_CLASSES:
            raise ValueError(
                f"y has {count} classes, and RootedDAGClassifier takes at most {MAX_CLASSES}, "
                f"since it would need 2^{count} - {count + 1} classifiers. Use "
                "BinaryTreeClassifier, which has no such limit."
            )
        # Larger groups come first. A node's target j means "not the group's class j".
        self._nodes: dict[tuple[int, ...], Committee] = {}
        for size in range(count, 1, -1):
            for group in combinations(range(count), size):
                rows = np.flatnonzero(np.isin(codes, group))
                copies, targets = np.nonzero(codes[rows, None] != group)
                self._nodes[group] = trainer.fit(rows[copies], targets)
        self.n_classifiers_ = sum(len(node.members) for node in self._nodes.values())
        self._end_fit(classes, None)
        trainer.warn()
        return self

    def _reach(self, X: Any, threshold: float) -> NDArray[np.float64]:
        # Paths that meet at a node are summed, so each node runs once.
        n_rows, everyone = count_rows(X), range(len(self.classes_))
        arrived = {tuple(everyone): np.ones(n_rows)}
        for group, committee in self._nodes.items():
            weights = arrived.pop(group, None)
            if weights is None:
                continue
            rows = np.flatnonzero(weights)
            proba = committee.proba(take_rows(X, rows))
            onward = proba * follow(proba, threshold) * weights[rows, None]
            for dropped in np.flatnonzero(onward.any(axis=0)):
                subset = group[:dropped] + group[dropped + 1 :]
                arrived.setdefault(subset, np.zeros(n_rows))[rows] += onward[:, dropped]
        return np.column_stack([arrived.get((one,), np.zeros(n_rows)) for one in everyone])
