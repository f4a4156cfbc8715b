"""Compares names as people mean them: without regard to case, spacing or Unicode form."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from hitopk import _core
from hitopk._utils.checks import without_surrogates
from hitopk._utils.errors import HitopkError, Remedy
from hitopk._utils.spelling import did_you_mean
from hitopk.io._source import warn

Names = tuple[str, ...]

SLIGHT = "case, spacing, Unicode form or a last period"
"""The differences that `fold` overlooks."""


def tidy(text: str) -> str:
    """Compose accents, drop invisible characters, and make every run of space one plain space."""
    return _core.tidy(without_surrogates(text))


def fold(text: str) -> str:
    """Return what is left of a name without its case, spacing, Unicode form and last period."""
    return _core.fold(without_surrogates(text))


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name, if one is close."""
    return did_you_mean(name, known, spell=fold)


def first_few(items: Sequence[str], most: int = 5) -> str:
    """List the first few items, and count the rest."""
    rest = f"; and {len(items) - most:,} more" if len(items) > most else ""
    return "; ".join(items[:most]) + rest


def unify(
    paths: Sequence[Names],
    lines: Sequence[int],
    file: str,
    tell: Callable[[str], None] = warn,
    *,
    are_classes: bool = False,
) -> list[Names]:
    """Give sibling names that `fold` cannot tell apart their commonest spelling, and say so.

    Where the paths `are_classes` of a taxonomy, leaves and symbols that differ by case stay apart.
    """
    folded = {path: tuple(map(fold, path)) for path in set(paths)}
    groups = {path[:end] for path in folded.values() for end in range(len(path))}
    first_line = dict(zip(reversed(paths), reversed(lines), strict=True))
    nodes: dict[tuple[int, str], int] = {}
    spellings: list[Counter[str]] = []
    places: dict[tuple[int, str], int] = {}
    routes: dict[Names, list[int]] = {}
    for path, count in Counter(paths).items():
        node, routes[path] = -1, []
        for depth, (name, key) in enumerate(zip(path, folded[path], strict=True), 1):
            if are_classes and (_is_symbol(key) or folded[path][:depth] not in groups):
                key = tidy(name).removesuffix(".")
            node = nodes.setdefault((node, key), len(nodes))
            if node == len(spellings):
                spellings.append(Counter())
            spellings[node][name] += count
            places.setdefault((node, name), first_line[path])
            routes[path].append(node)

    ranked = [
        sorted(
            counts, key=lambda name: (-counts[name], not unicodedata.is_normalized("NFKC", name))
        )
        for counts in spellings
    ]
    chosen = [tidy(names[0]) for names in ranked]
    for node, names in enumerate(ranked):
        if _is_symbol(fold(names[0])) and len({tidy(x).removesuffix(".") for x in names}) > 1:
            both = " and ".join(f"{x!r} (line {places[node, x]})" for x in names)
            fault = f"{file}: {both} differ by case or form, and may be one class or several. "
            raise HitopkError(
                fault, "To decide, pass ", Remedy({"taxonomy": None}), kind="ambiguous_case"
            )
    merged = [
        f"{contrast(name, chosen[node])} (line {places[node, name]}) as {chosen[node]!r}"
        for node, names in enumerate(ranked)
        for name in names[1:]
    ]
    if merged:
        tell(f"{file}: names differ only by {SLIGHT}. Read {first_few(merged)}.")
    unified = {path: tuple(chosen[node] for node in route) for path, route in routes.items()}
    return [unified[path] for path in paths]


def _is_symbol(name: str) -> bool:
    """Whether a name is as short as Co and CO are, where case may be all the difference."""
    return len(name) < 5 and sum(map(str.isalpha, name)) < 3


def contrast(name: str, other: str) -> str:
    """Quote `name`, with escapes if it would look just like `other`."""
    return ascii(name) if tidy(name) == tidy(other) else repr(name)
