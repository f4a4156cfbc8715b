"""From the node models to each class's probability: the product along its path."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from hitopk.estimators._nodes import NodeModel


class PathProduct:
    """Evaluates every node model on a block of rows, and multiplies down the tree.

    The work happens in a table with one line per output of a model and one
    column per row of X. Models of equal depth and fan-out lie together, so each
    such group takes a few array operations however many nodes it has. Logistic
    regressions are also stacked into one matrix, and take one product in all.
    """

    def __init__(
        self, nodes: Sequence[NodeModel], class_nodes: Sequence[int], features: int | None
    ) -> None:
        self.models = sorted((node for node in nodes if node.estimator is not None), key=_shape)
        starts = np.cumsum([0, *(len(model.outputs) for model in self.models)]).tolist()
        first = {model.node: start for model, start in zip(self.models, starts, strict=False)}
        self.lines = starts[-1]

        # The line that holds a node's probability. The root's is an extra line of ones.
        reach = {0: self.lines}
        own: dict[int, int] = {}
        for node in nodes:
            for place, child in enumerate(node.outputs.tolist()):
                line = first[node.node] + place if node.node in first else reach[node.node]
                (own if child == node.node else reach)[child] = line
        self.class_lines = np.array([own.get(node, reach[node]) for node in class_nodes])

        self.groups = []
        for (_, fan_out), members in groupby(self.models, _shape):
            group = list(members)
            parents = np.array([reach[model.node] for model in group])
            self.groups.append((first[group[0].node], fan_out, parents))

        self.stacked = None
        if features and {type(model.estimator) for model in self.models} == {LogisticRegression}:
            self.stacked = _stack(self.models, features)

    def __call__(self, X: Any, rows: int) -> NDArray[np.float64]:
        """Return the probabilities, of shape (rows, C)."""
        table = np.empty((self.lines + 1, rows))
        table[-1] = 1
        self._fill_logits(X, table[:-1])
        for start, fan_out, parents in self.groups:
            group = table[start : start + fan_out * len(parents)].reshape(-1, fan_out, rows)
            group -= group.max(axis=1, keepdims=True)
            np.exp(group, out=group)
            group *= (table[parents] / group.sum(axis=1))[:, None]
        return table[self.class_lines].T

    def _fill_logits(self, X: Any, logits: NDArray[np.float64]) -> None:
        if self.stacked is not None:
            coef, intercept = self.stacked
            scores = X @ coef
            scores = scores.toarray() if sparse.issparse(scores) else scores
            np.add(scores.T, intercept[:, None], out=logits)
            return
        start = 0
        for model in self.models:
            stop = start + len(model.outputs)
            logits[start:stop] = model.logits(X).T / model.temperature
            start = stop


def _shape(model: NodeModel) -> tuple[int, int]:
    return len(model.path), len(model.outputs)


def _stack(models: Sequence[NodeModel], features: int) -> tuple[Any, NDArray[np.float64]]:
    """Return all coefficients, of shape (features, lines), and all intercepts."""
    coefs, intercepts = [], []
    for model in models:
        coef = model.estimator.coef_.astype(np.float64) / model.temperature
        intercept = model.estimator.intercept_.astype(np.float64) / model.temperature
        if len(coef) == 1:  # A binary model gives its second class's logit against the first's.
            coef, intercept = np.vstack([np.zeros_like(coef), coef]), np.append(0, intercept)
        if model.columns is not None:
            part = sparse.csr_array(coef)
            columns = model.columns[part.indices].astype(np.int32 if features < 2**31 else np.int64)
            coef = sparse.csr_array((part.data, columns, part.indptr), (len(coef), features))
        coefs.append(coef)
        intercepts.append(intercept)
    if sparse.issparse(coefs[0]):
        return sparse.vstack(coefs).T.tocsr(), np.concatenate(intercepts)
    return np.ascontiguousarray(np.vstack(coefs).T), np.concatenate(intercepts)
