"""Slow, obvious answers and random cases, which share no code with the library."""

import itertools

import numpy as np


def random_paths(rng, nodes, inner_share=0.3):
    """Return the shuffled class paths of a ragged tree, some of them at inner nodes."""
    paths, stay = [()], rng.choice([0.0, 0.5, 0.95])
    parent = ()
    for name in range(nodes):
        if rng.random() >= stay:
            parent = paths[rng.integers(len(paths))]
        paths.append((*parent, f"n{name}"))
    inner = {path[:-1] for path in paths}
    classes = [path for path in paths[1:] if path not in inner or rng.random() < inner_share]
    if rng.random() < 0.5:
        rng.shuffle(classes)
    return classes


def random_costs(rng, paths):
    """Return small whole costs, with repeats and zeros."""
    return sorted(rng.integers(0, 9, max(map(len, paths))).tolist(), reverse=True)


def dyadic_rows(rng, rows, width):
    """Return rows full of ties, whose sums are exact in float32."""
    return rng.integers(0, rng.choice([2, 4, 64]), (rows, width)) / 256


def pair_losses(paths, costs):
    """Return the paper's equation 1 for each (true class, pick): the cost where they part."""

    def loss(truth, pick):
        shared = len(list(itertools.takewhile(bool, map(str.__eq__, truth, pick))))
        return 0 if truth == pick else costs[shared]

    return np.array([[loss(truth, pick) for pick in paths] for truth in paths], dtype=float)


def cover_losses(ancestors, weights):
    """Return a function from picks to each true class's loss: its uncovered ancestors' weight."""

    def losses(picks):
        covered = set().union(*(ancestors[pick] for pick in picks))
        return np.array([sum(weights[v] for v in nodes - covered) for nodes in ancestors])

    return losses


def least_loss(losses, row, k):
    """Return the lowest expected loss of any k picks."""
    subsets = itertools.combinations(range(len(row)), min(k, len(row)))
    return min(row @ losses(list(picks)) for picks in subsets)
