"""The size correction: what a penalised node model gets wrong about its children.

A penalised model leans on its children's sizes, so rare classes sink, and it makes too
little of a rare word. So a child's logit becomes a weighted sum of five terms:

0. the model's own logit;
1. the sum of the row's features that the child's training rows have had;
2. that sum with each feature shared among the siblings that have had it;
3. the logarithm of the rows under the child;
4. the logarithm of the classes under it.

The five factors are fitted for each depth on held-out rows. Every term is linear in the
row, so they fold into the weights, and a prediction pays nothing.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk._decoding.decoder import Decoder
from hitopk._training.nodes import NodeModel, Task
from hitopk._training.product import PathProduct
from hitopk._utils.logit import fit_logit
from hitopk.metrics._evaluator import Evaluator

UNCORRECTED = np.array([1.0, 0, 0, 0, 0])
# For a taxonomy's names with no row to hold out. It was chosen on five sets of texts.
FOR_NAMES = np.array([1.0, 0.1, 0.2, -0.25, 0])
# The pull towards the prior factors, worth a few rows.
_PULL = 5.0
_LEAST_OWN = 0.25
_SHARES = (0.0, 0.5, 1.0)


class Terms(NamedTuple):
    """A node's terms on some held-out rows, by a model that was fitted without them."""

    by_row: NDArray[np.float32]
    """Terms 0 to 2, of shape (3, outputs, rows)."""
    sizes: NDArray[np.float64]
    """Terms 3 and 4, of shape (2, outputs)."""
    targets: NDArray[np.intp]
    """Each row's output, or -1 where it is not under the node or the model had no such row."""

    def logits(self, factors: NDArray[np.float64]) -> NDArray[np.float32]:
        """Return the corrected logits, of shape (outputs, rows)."""
        own = factors.astype(np.float32)
        logits = own[0] * self.by_row[0] + (factors[3:] @ self.sizes).astype(np.float32)[:, None]
        if own[1:3].any():
            logits += own[1] * self.by_row[1] + own[2] * self.by_row[2]
        return logits


class Fold(NamedTuple):
    """Held-out rows, their classes and weights, and each task's terms on them."""

    rows: NDArray[np.intp]
    codes: NDArray[np.intp]
    weights: NDArray[np.float64]
    terms: list[Terms]


def size_terms(task: Task, codes: NDArray[np.intp], weights: NDArray[Any]) -> NDArray[np.float64]:
    """Return terms 3 and 4 for a node, given every row's class and weight."""
    outputs = len(task.model.outputs)
    rows = np.bincount(task.targets, weights[task.rows], outputs)
    classes = np.bincount(task.targets[np.unique(codes[task.rows], return_index=True)[1]])
    return np.log([np.maximum(rows, 0.5), classes])


def fit_correction(
    nodes: Sequence[NodeModel],
    tasks: Sequence[Task],
    folds: Sequence[Fold],
    decoder: Decoder,
    prior: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return the factors for the nodes at each depth.

    The log loss gives their direction from the `prior` ones. The hierarchical loss says how far
    to go, since a lower log loss need not give better picks.
    """
    depths = [len(task.model.path) for task in tasks]
    factors = np.tile(prior, (max(depths) + 1, 1))
    for depth in set(depths):
        places = [place for place, own in enumerate(depths) if own == depth]
        factors[depth] = _fit_depth([(f.terms[i], f.weights) for f in folds for i in places], prior)

    product = PathProduct(nodes, decoder._class_nodes.tolist())
    k = min(5, -(-len(decoder.classes) // 5))
    evaluators = [Evaluator([decoder.classes[c] for c in fold.codes], decoder) for fold in folds]

    def loss(factors: NDArray[np.float64]) -> float:
        total = 0.0
        for fold, evaluator in zip(folds, evaluators, strict=True):
            terms = {task.model.node: own for task, own in zip(tasks, fold.terms, strict=True)}
            logits = partial(_logits, terms, factors)
            top = decoder.topk(product.multiply(logits, len(fold.codes), np.float32), k, threads=1)
            total += float(fold.weights @ evaluator.score(top.indices).losses)
        return float(np.float32(total))  # So that rounding breaks no tie.

    return min((prior + share * (factors - prior) for share in _SHARES), key=loss)


def _logits(terms: dict[int, Terms], factors: NDArray[np.float64], model: NodeModel) -> Any:
    return terms[model.node].logits(factors[len(model.path)])


def _fit_depth(
    parts: Sequence[tuple[Terms, NDArray[np.float64]]], prior: Any
) -> NDArray[np.float64]:
    features, sizes, targets, weights = [], [], [], []
    for terms, row_weights in parts:
        rows = np.flatnonzero(terms.targets >= 0)
        table = np.empty((5, len(rows), terms.sizes.shape[1]))
        table[:3], table[3:] = terms.by_row[..., rows].swapaxes(1, 2), terms.sizes[:, None]
        features.append(table.reshape(5, -1))
        sizes.append(np.full(len(rows), table.shape[2]))
        targets.append(terms.targets[rows])
        weights.append(row_weights[rows])
    starts = np.cumsum(np.concatenate([[0], *sizes]))[:-1]
    factors = fit_logit(
        np.hstack(features).T,
        starts,
        starts + np.concatenate(targets),
        weights=np.concatenate(weights),
        strength=_PULL,
        toward=prior,
    )
    # Holding a row out weakens its class, so where rows say nothing they seem to say the opposite.
    # A feature that one child alone has had, in terms 1 and 2 alike, must still count for it.
    factors[:2] = np.maximum(factors[:2], [_LEAST_OWN, -factors[2]])
    return factors
