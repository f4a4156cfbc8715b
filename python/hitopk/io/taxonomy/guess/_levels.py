"""Finds the columns that are levels, and their order."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise

from hitopk.io import _headings as hint
from hitopk.io._headings import DETAIL, NOTE
from hitopk.io.taxonomy._cells import Cells, Column, rows_of
from hitopk.io.taxonomy._levels import (
    FEW_REPEATS,
    are_ids,
    are_twins,
    filled_down,
    is_code,
    level_links,
    paired,
    stair,
    tier,
)
from hitopk.io.taxonomy.guess._proposal import (
    GUESS,
    SHOWN,
    WEAK,
    Proposal,
    best_name,
    id_beside,
    name_beside,
)

_WIDEST = 64
_KIND = r"(\w+ )?(type|kind)"


def _is_under(a: Column, b: Column) -> bool:
    """Whether `b` divides `a`. Of the rows that share a value of `b`, nearly all agree on `a`."""
    pairs = Counter(rows_of([a, b]))
    if len(pairs) <= len(set(a.cells)) or any(y and not x for x, y in pairs):
        return False
    sizes = Counter(b.filled)
    whole = sum(count for (_, y), count in pairs.items() if count == sizes[y] > 1)
    repeated = sum(size for size in sizes.values() if size > 1)
    return whole >= 0.8 * repeated or len(sizes) >= 0.75 * len(b.filled) > 0.75 * len(a.values)


def propose_levels(cells: Cells) -> Iterator[Proposal]:
    """Find a stair of columns, or else a chain of them in which each divides the one before."""
    tiered = any(tier(x) and not x.is_measure for x in cells.columns)
    columns = [x for x in cells.columns[:_WIDEST] if not x.is_measure or (tiered and tier(x))]
    for start, top in enumerate(columns):
        for end in range(start + 2, len(columns) + 1) if top.cells[0] and not top.is_full else ():
            if not columns[end - 1].is_full and stair(columns[start:end]):
                yield _proposal(cells, SHOWN, columns[start:end])
                return
    levels = _levels([x for x in columns if tier(x) or x.says(NOTE) or not x.says(DETAIL)])
    chains = _chains(list(levels))
    for chain in chains:
        tiers = all(map(tier, chain))
        flat = len(chain) < 2 or (_size(chain[0]) == _size(*chain) and not tiers)
        if flat or chain[-1].says(hint.PARENT):
            continue
        parts = [cells.find(part.title) for level in chain for part in levels[level]]
        named = [x for x in parts if x.says(hint.NUMBERED + "( name)?")]
        if len(named) == len(chain) and not any(x.is_coded for x in named):
            parts = named  # Under "Level 1" and "Level 1 code", a node goes by its path.
        spare = [x for x in cells.columns if x not in parts and not x.says(hint.ID)]
        evidence, top, plain = SHOWN, chain[0], all(x.says(NOTE) for x in spare)
        rest = [x for x in levels if x not in chain and (x.variety < 1 or _divides(x, chain))]
        left = [x.title for x in rest if tier(x) or _divides(x, chain) or _is_under(x, top)]
        doubt = f"{left} divide the rows too, but were not read as levels" * bool(left)
        if len(chains[0]) == 2 and chain[1].is_full and not tiers:
            # Among other columns, one that groups the rows may be any attribute of them.
            flag = len(top.values) == 2 < len(cells.columns) and cells.is_headed
            together = _is_sorted(chain, 0) and not top.says(_KIND)
            likely = together or plain or any(x[0] != top for x in chains)
            evidence = WEAK if tier(top) or levels[top][1:] or (likely and not flag) else GUESS
            if top.variety > 0.7 and len(top.cells) > 50:  # It is the rows' names, and some recur.
                continue
            if len(spare) > 1 and not tier(top):
                doubt = doubt or f"only {top.title!r} groups the rows, and it may be no level"
        yield _proposal(cells, evidence, parts, doubt)

        # In a few rows, any column of a few values may fit between two levels by chance.
        if len(chain) > 2 and cells.is_headed and not plain:
            for level in chain[:-1]:
                few = len(level.filled) - len(level.values) < FEW_REPEATS
                if few and not tier(level) and len(levels[level]) == 1:
                    yield _proposal(cells, evidence, [x for x in parts if x.title != level.title])


def _proposal(cells: Cells, evidence: int, parts: list[Column], doubt: str = "") -> Proposal:
    """Propose some levels, with the rows' own ids or names where the levels lack them."""
    code, name = id_beside(cells, *parts, anywhere=False), None
    if steps := stair(parts):
        if len(steps[1][0]) > 1:
            code = None
        elif are_ids([own[0] for own in steps[1]]):
            code, name = None, name_beside(cells, *parts)
    elif code:
        levels = paired(parts)
        has_ids = level_links(cells.lines, levels) or (
            levels[-1][1:] and levels[-1][0].variety == 1
        )
        of_one_level = tier(code).isdigit() and code.variety < 1
        if has_ids or of_one_level or _size(*(x[-1] for x in levels)) <= 0.7 * len(cells.lines):
            code = None
    more = {key: x.title for key, x in {"id_column": code, "name_column": name}.items() if x}
    return Proposal(evidence, "levels", parts, doubt, more)


def _levels(columns: list[Column]) -> dict[Column, list[Column]]:
    """Return what could be levels: each one's code and name, by the more varied of the two."""
    grouping = [i for i, x in enumerate(columns) if len(x.values) > 1 > x.variety or not x.is_full]
    for start in grouping[:1]:  # Merged cells at the top give each name once.
        top, *rest = columns[start:]
        if top.is_coded and len(top.filled) > 0.75 * len(top.cells):
            break  # These are the rows' own codes, and the rows with none are something else.
        below = rest[:1] + [x for x in rest if x.is_full and tier(x) and _is_under(x, top)]
        fewest = min((len(x.values) for x in below), default=0)
        if top.cells[0] and len(top.filled) == len(top.values) <= fewest:
            columns[start:] = filled_down(columns[start:])
    groups: list[list[Column]] = []
    for column in columns:
        for group in groups:
            if all(are_twins(x, column) for x in (group if tier(column) else group[:1])):
                group.append(column)
                break
        else:
            groups.append([column])
    levels = {}
    for group in groups:
        code = min(
            filter(is_code, group), key=lambda x: (not tier(x), not x.says(hint.ID)), default=None
        )
        names = [x for x in group if x is not code and (x.says(hint.NAME) or not x.is_coded)]
        parts = [x for x in (code, best_name(list(filter(tier, names)) or names)) if x]
        if _is_level(parts, columns):
            levels[max(parts, key=lambda x: (len(x.values), bool(tier(x))))] = parts
    return levels


def _is_level(parts: list[Column], columns: list[Column]) -> bool:
    """Whether a column, or a code and a name, can be a level: not notes, nor bare numbers."""
    key = parts[0]
    if key.holds(r"\W+"):
        return False
    if tier(key) or (len(parts) > 1 and len(key.values) > 1):
        return True
    if key.says(NOTE) or sum(map(len, key.filled)) > 150 * len(key.filled):
        return False
    if len(key.values) == 1 and key.is_full:
        return key.words is None and key is columns[0] and not key.is_coded
    if not key.holds(r"-?[\d.,]+") or (
        key.says(hint.ID) and (key.variety == 1 or not key.says("id"))
    ):
        return True
    first = key.words is None and key is columns[0] and not key.holds(r"\d")
    pairs = (pair for x in columns if x is not key for pair in ((key, x), (x, key)))
    return first or any(all(y.startswith(x) for x, y in rows_of(pair) if y) for pair in pairs)


def _size(*columns: Column) -> int:
    """Return how many groups of rows some columns tell apart."""
    return len(set(rows_of(columns)))


def _divides(column: Column, chain: list[Column]) -> bool:
    """Whether a column that is not in a chain would give it more groups."""
    groups = chain[:-1] if column.variety < 0.75 else chain
    return column not in chain and _size(*groups) < _size(*groups, column)


def _is_sorted(chain: list[Column], repeats: int = 2 * FEW_REPEATS) -> bool:
    """Whether the rows of each group lie together, with too many repeats to do so by chance."""
    runs = [len(list(run)) for _, run in groupby(rows_of(chain[:-1]))]
    return len(runs) == _size(*chain[:-1]) <= sum(runs) - repeats


def _in_order(chain: list[Column]) -> bool:
    """Whether each column divides those before it, is headed as a level, or matches the last."""

    def follows(place: int, a: Column, b: Column) -> bool:
        divides = _size(*chain[:place], b) > _size(*chain[:place])
        if len(a.filled) < len(b.filled):  # Only a level with a name of its own may be optional.
            return divides and tier(a)[:1].isalpha()
        return divides or bool(tier(b) and not b.is_coded and _size(a) <= _size(b))

    return all(
        _size(a) == _size(b) == _size(a, b) or (follows(place, a, b) and not _is_under(b, a))
        for place, (a, b) in enumerate(pairwise(chain), 1)
    )


def _longest(levels: list[Column]) -> list[list[Column]]:
    """Return the longest chains that the values prove. Headings break ties."""
    size, is_under = cache(_size), cache(_is_under)

    def merit(chain: list[Column]) -> tuple[int, ...]:
        hints = sum(bool(tier(x)) - x.says(_KIND) for x in chain if x.variety < 1)
        return size(*chain) >= 0.9 * size(*levels), len(chain), hints, not chain[-1].is_coded

    ending: dict[Column, list[list[Column]]] = {}
    for b in sorted(levels, key=lambda x: (-len(x.filled), len(x.values))):
        found = [[*x, b] for a in ending if is_under(a, b) for x in ending[a]]
        found = [x for x in found if size(*x) > size(*x[:-1])] or [[b]] * b.is_full
        ending[b] = sorted(found, key=merit, reverse=True)[:3]
    chains = sorted((x for found in ending.values() for x in found), key=merit, reverse=True)
    return [x for x in chains if merit(x) == merit(chains[0])]


def _chains(levels: list[Column]) -> list[list[Column]]:
    """Return the ways to order some columns from the top.

    Values prove no level whose names recur under many parents, as "Shoes" does under "Men" and
    "Women". Columns are then taken from left to right, if headings or the order of the rows say so.
    """
    told = [x for x in levels if tier(x) or x.words is None]
    numbered = [x for x in told if tier(x).isdigit()]
    if len(numbered) > 1:
        ranked = sorted(numbered, key=tier)
        below = [x for x in told if x.is_full and not is_code(x) and _is_under(ranked[-1], x)]
        below = [x for x in below if _size(*ranked) < _size(*ranked, x)]
        return [told if ranked == numbered and _in_order(told) else ranked + below[:1]]
    if not (chains := _longest(levels)):
        return []
    proven, leaf = chains[0], chains[0][-1]
    if told and leaf not in told and _size(*told) < 0.9 * _size(*levels):
        told.append(leaf)
    more = [x for x in levels if _divides(x, proven) or _size(x) == _size(x, proven[0]) < 5]
    wide = [x for x in levels if x in proven or (x in more and x.is_full and not x.says(_KIND))]
    wide = wide[::-1] if wide[0] is leaf else wide
    rivals = [x for x in (wide, told) if set(x) - set(proven) and x[-1] is leaf and _in_order(x)]
    if wide in rivals and (_is_sorted(wide) or _size(*wide[:-1]) == _size(*proven[:-1])):
        return [wide]
    if _is_sorted(proven) and not _is_sorted(told, 0):
        return chains
    headed = len(told) > 2 or all(map(tier, told)) or told[0].words is None
    if headed and len(told) >= len(proven) and _in_order(told):
        return [told]
    return chains if all(map(tier, proven[:-1])) else chains + rivals
