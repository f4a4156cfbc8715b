"""Algorithm K-H and its two baselines in plain Python, to read beside the paper.

Sechan Oh, "Top-k Hierarchical Classification", AAAI 2017. As there, a class y is
its path (y₁, …, y_D), and a node at depth d is the first d names of a path.
Nothing here is checked or tuned: `hitopk.Decoder` is the one to deploy.

Examples
--------
The paper's Table 1, where the likeliest class is not the best first pick:

>>> paths = [("RS", "CS"), ("RS", "EE"), ("RS", "Math"), ("PM", "Analytics"), ("PM", "Server")]
>>> proba = [0.25, 0.15, 0.25, 0.30, 0.05]
>>> kh(paths, proba, 2, costs=[100, 20])
[0, 3]
>>> h_only(paths, proba, 2, costs=[100, 20])
[0, 2]
>>> k_only(proba, 2)
[3, 0]
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import TypeAlias

__all__ = ["h_only", "k_only", "kh", "rewards"]

_Paths: TypeAlias = Sequence[tuple[Hashable, ...]]


def rewards(paths: _Paths, proba: Sequence[float], *, costs: Sequence[float]) -> list[float]:
    """Return r₁(y|x) for each class: Algorithm K-H, with its line numbers.

    Parameters
    ----------
    paths : sequence of tuples
        Each class's path, as from `Taxonomy.path`.
    proba : sequence of float
        p(y|x) for each class.
    costs : sequence of float
        c₁, …, c_D.
    """
    c, depth = [0.0, *costs], len(costs)  # So that c[d] is the paper's c_d.
    r = [c[depth] * p for p in proba]  # 3
    for d in range(depth - 1, 0, -1):  # 4
        for members in _nodes(paths, d):  # 5
            delta = (c[d] - c[d + 1]) * sum(proba[y] for y in members)  # 6
            best = max(members, key=lambda y: (r[y], proba[y], -y))  # 7
            r[best] += delta  # 8 to 11
    return r


def kh(paths: _Paths, proba: Sequence[float], k: int, *, costs: Sequence[float]) -> list[int]:
    """Return the positions of the `k` classes with the lowest expected loss (Theorem 3)."""
    return _largest(rewards(paths, proba, costs=costs), proba, k)


def h_only(paths: _Paths, proba: Sequence[float], k: int, *, costs: Sequence[float]) -> list[int]:
    """Return the positions of the `k` classes that would each be best alone (Theorem 1)."""
    c, depth = [0.0, *costs], len(costs)
    r = [c[depth] * p for p in proba]
    for d in range(depth - 1, 0, -1):
        for members in _nodes(paths, d):
            delta = (c[d] - c[d + 1]) * sum(proba[y] for y in members)
            for y in members:  # K-H gives delta to one member, and this gives it to all.
                r[y] += delta
    return _largest(r, proba, k)


def k_only(proba: Sequence[float], k: int) -> list[int]:
    """Return the positions of the `k` most probable classes."""
    return _largest(proba, proba, k)


def _nodes(paths: _Paths, d: int) -> list[list[int]]:
    """Return path(y_d) for each node y_d at depth `d`: the classes under it.

    A path shorter than `d` comes out alone, which is the paper's padding with
    single children. That also sets a class at an inner node apart from the
    classes below it.
    """
    members = defaultdict(list)
    for y, path in enumerate(paths):
        members[path[:d]].append(y)
    return list(members.values())


def _largest(r: Sequence[float], proba: Sequence[float], k: int) -> list[int]:
    """Rank by reward, then by probability, then by the lower position."""
    return sorted(range(len(r)), key=lambda y: (-r[y], -proba[y], y))[:k]
