"""Splits a parent with very many children, so that its model chooses in two steps.

One softmax over a thousand children costs a thousand weights for every term. Grouped into parts of
similar children, they cost about what a taxonomy with one more level would. The parts are inside
the model: they have no weight in the loss, and no answer names them.
"""

import math
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from hitopk._training.nodes import NodeModel, Task

MOST_CHILDREN = 200
# A part may have this many times its even share of the children.
_SLACK, _ROUNDS = 2.0, 8


def split_wide(tasks: list[Task], X: Any, weights: NDArray[Any], node_count: int) -> list[Task]:
    """Return the tasks, shallowest first, with a step for the parts of each wide parent.

    Parts are numbered from `node_count`, and add a name to the paths of all that is under them.
    """
    numbers, result, paths = count(node_count), list[Task](), dict[int, tuple[Any, ...]]()
    for model, rows, targets in tasks:
        model = replace(model, path=paths.get(model.node, model.path))
        steps = [Task(model, rows, targets)]
        if len(model.outputs) > MOST_CHILDREN:
            members = sparse.csr_array(
                (weights[rows], (targets, rows)), (len(model.outputs), X.shape[0])
            )
            parts = _cluster(normalize(members @ X).astype(np.float32))
            ids = np.array([next(numbers) for _ in range(parts.max() + 1)])
            steps = [Task(replace(model, outputs=ids), rows, parts[targets])]
            for part, number in enumerate(ids.tolist()):
                inside, outputs = parts[targets] == part, np.flatnonzero(parts == part)
                step = NodeModel(number, (*model.path, f"part {part}"), model.outputs[outputs])
                steps.append(Task(step, rows[inside], np.searchsorted(outputs, targets[inside])))
        result += steps
        paths |= {
            child: (*step.path, child) for step, _, _ in steps for child in step.outputs.tolist()
        }
    return sorted(result, key=lambda task: len(task.model.path))


def _cluster(centroids: Any) -> NDArray[np.intp]:
    """Return each child's part, by a spherical k-means in which no part grows too large."""
    children = centroids.shape[0]
    k = math.isqrt(children)
    centroids = centroids[:, np.flatnonzero(np.bincount(centroids.indices) > 1)]
    parts = np.arange(children) * k // children
    for _ in range(_ROUNDS if centroids.nnz else 0):
        members = sparse.csr_array(
            (np.ones(children, np.float32), (parts, np.arange(children))), (k, children)
        )
        sums = (members @ centroids).toarray()
        products, squares = (
            centroids @ sums.T,
            np.square(sums).sum(axis=1) + np.zeros((children, 1)),
        )
        # A child must not count towards its own part, or none would ever move.
        own, length = (np.arange(children), parts), centroids.power(2).sum(axis=1)
        squares[own] += length - 2 * products[own]
        products[own] -= length
        parts = _assign(products / np.sqrt(squares.clip(1e-6)), math.ceil(_SLACK * children / k))
    return np.unique(parts, return_inverse=True)[1]


def _assign(similarities: NDArray[Any], room: int) -> NDArray[np.intp]:
    """Give each child its most similar part that has room. The surest choose first."""
    parts, sizes = np.zeros(len(similarities), np.intp), np.zeros(similarities.shape[1])
    for child in np.argsort(-similarities.max(axis=1), kind="stable"):
        parts[child] = part = np.where(sizes < room, similarities[child], -np.inf).argmax()
        sizes[part] += 1
    return parts
