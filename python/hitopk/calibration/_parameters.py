"""What a calibrator learns, and the groups of classes that it refers to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._decoding.decoder import Decoder

_MOST_LEVELS = 4


class Model(NamedTuple):
    """The core's `Calibration`, which documents the fields. Pickles store them in this order."""

    log: bool
    probabilities: bool
    centres: tuple[float, ...]
    unit: float
    coefficients: tuple[float, ...]
    temperature: float = 1.0
    unlisted_loss: float = 0.0

    def to_core(self) -> _core.Calibration:
        return _core.Calibration(*self)


def choose_depths(decoder: Decoder) -> tuple[int, ...]:
    """Return the depths whose nodes group the classes, deepest first.

    A deep taxonomy gets a few, spread evenly over the logarithm of their number of groups.
    """
    counts = {len(np.unique(nodes)): depth for depth, nodes in _ancestors(decoder).items()}
    useful = np.array([count for count in counts if 1 < count < len(decoder.classes)])
    if len(useful) > _MOST_LEVELS:
        aims = np.linspace(np.log(useful[0]), np.log(useful[-1]), _MOST_LEVELS)
        useful = useful[np.unique(abs(np.log(useful) - aims[:, None]).argmin(axis=1))]
    return tuple(counts[count] for count in useful.tolist())


def group_levels(decoder: Decoder, depths: tuple[int, ...]) -> list[list[int]]:
    """Return each column's group at the first of `depths`, each group's at the next, and so on."""
    ancestors, levels = _ancestors(decoder), []
    members = np.arange(len(decoder.classes))  # A column from each group so far.
    for depth in depths:
        _, firsts, groups = np.unique(
            ancestors[depth][members], return_index=True, return_inverse=True
        )
        levels.append(groups.tolist())
        members = members[firsts]
    return levels


def make_core(decoder: Decoder, depths: tuple[int, ...]) -> _core.Calibrator:
    """Return the core's calibrator, with a level of groups for each of `depths`."""
    levels = group_levels(decoder, depths)
    return _core.Calibrator(decoder._weights, decoder._class_nodes.tolist(), levels)


def _ancestors(decoder: Decoder) -> dict[int, NDArray[np.int64]]:
    """Return each column's node at each depth, deepest first.

    A class that is higher up stands for itself, and a DAG's node goes by its deepest parent.
    """
    graph, nodes = decoder._graph, decoder._class_nodes
    parents = np.array([graph.parents.get(node, 0) for node in range(len(graph))])
    depths, found = np.array(graph.depths), {}
    for depth in range(graph.core.depth - 1, 0, -1):
        found[depth] = nodes = np.where(depths[nodes] > depth, parents[nodes], nodes)
    return found
