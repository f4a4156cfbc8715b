"""The layouts that give each row's place from the top down: paths, levels and indentation."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from hitopk.io import _cells as hint
from hitopk.io._cells import SHOWN, STATED, WEAK, Cells, Column, Proposal, best_name
from hitopk.io._codes import code_parents
from hitopk.io._names import Names
from hitopk.io._nodes import Draft, split_names

_MOST_COLUMNS = 64
_FEW_REPEATS = 8
_KIND = r"(\w+ )?(type|kind)"


def propose_paths(cells: Cells, sep: str) -> Iterator[Proposal]:
    """Find the columns of paths. Another separator must prove itself: every parent has a row."""
    for column in sorted(cells.columns, key=lambda x: (x.is_coded, -x.variety)):
        columns = [column, cells.id_beside(column)]
        if sum(len(split_names(x, sep)) > 1 for x in column.filled) >= len(column.cells) / 3:
            yield Proposal(WEAK if column.says(hint.NOTE) else STATED, "paths", columns)
        elif sep == ">" and column.variety == 1 and not column.is_coded:
            for other in ("::", "/", "|", ".", "\\", "»", "›"):
                above = [x.rpartition(other)[0].strip() for x in column.cells if other in x[1:]]
                if len(above) >= len(column.cells) / 2 and column.values.issuperset(above):
                    yield Proposal(SHOWN, "paths", columns, sep=other)


def read_paths(draft: Draft, path: Column, code: Column | None = None) -> None:
    """Read a column of paths, with their ids."""
    draft.from_paths((split_names(x, draft.sep) for x in path.cells), draft.cells.texts(code))


def propose_outline(cells: Cells) -> Iterator[Proposal]:
    """Find a column of depths that walks a tree, down by one level and at times up again."""
    for column in cells.columns:
        numbers = column.says(hint.DEPTH) and column.holds(r"\d{1,3}")
        if column.is_full and (numbers or any(x.startswith(("- -", "--")) for x in column.values)):
            depths, code = _depths(column), cells.id_beside(column)
            steps = [b - a for a, b in pairwise([-1, *depths])]
            name = (cells.name_beside(code) or code) if numbers else column
            if max(steps) == 1 and min(steps) < 0 and name:
                yield Proposal(SHOWN if max(depths) > 1 else WEAK, "indented", [column, name, code])


def read_outline(
    draft: Draft, depth: Column, name: Column | None, code: Column | None = None
) -> None:
    """Read each row's depth, name and id. Dashes before a name can give its depth."""
    names = draft.cells.texts(name)
    if name is depth:
        names = [x.lstrip("- ") for x in names]
    elif not (depth.is_full and depth.holds(r"\d{1,9}")):
        raise ValueError(
            f"{draft.file}: {depth.title!r} does not give each row's depth as a number"
        )
    draft.from_outline(_depths(depth), draft.cells.texts(code), names)


def _depths(column: Column) -> list[int]:
    if column.is_full and column.holds(r"\d{1,9}"):
        return _ranks(list(map(int, column.cells)))
    return _ranks([x.removesuffix(x.lstrip("- ")).count("-") for x in column.cells])


def _ranks(values: list[int]) -> list[int]:
    ranks = {value: rank for rank, value in enumerate(sorted(set(values)))}
    return [ranks[value] for value in values]


def _rows(columns: Sequence[Column]) -> Iterator[Names]:
    return zip(*(column.cells for column in columns), strict=True)


def _steps(columns: Sequence[Column]) -> list[tuple[int, Names]] | None:
    """Return each row's depth and cells, if it has one cell, or a code and a name, in a stair."""
    steps = []
    for row in _rows(columns):
        own = tuple(filter(None, row))
        steps.append((row.index(own[0]) if own else 0, own))
        if not 0 < len(own) == len(steps[0][1]) < 3:
            return None
    depths = _ranks([start for start, _ in steps])
    paired = len(steps[0][1]) == 1 or hint.looks_coded([own[0] for _, own in steps])
    return (
        list(zip(depths, (own for _, own in steps), strict=True))
        if paired and max(depths)
        else None
    )


def _filled_down(columns: Sequence[Column]) -> list[Column]:
    """Merged cells, and cells left empty to mean "as above", are empty on the left."""
    rows: list[Names] = []
    for row in _rows(columns):
        start = next((i for i, cell in enumerate(row) if cell), 0)
        rows.append((*rows[-1][:start], *row[start:]) if rows else row)
    cells = zip(columns, zip(*rows, strict=True), strict=True)
    return [x if x.is_full else Column(x.title, x.words, list(new)) for x, new in cells]


def _is_code(column: Column) -> bool:
    return column.is_coded or (column.says(hint.ID) or column.holds(r"(?-i:[A-Z]{1,4})"))


def _tier(column: Column) -> str:
    """Return the level that a heading names, whether it heads that level's codes or its names."""
    if number := re.match(hint.NUMBERED + r"\b", column.words or ""):
        return number[1].zfill(3)
    ending = r"( (id|code|uri|name|title|label|description|[a-z]{2}))*$"
    stem = re.sub(ending, "", column.words or "", count=1)
    return stem if re.fullmatch(hint.TIER, stem) else ""


def _are_twins(a: Column, b: Column) -> bool:
    """Whether two columns say one thing twice: as a code and a name, or in two languages."""
    if _tier(a) and _tier(b) and _tier(a) != _tier(b):
        return False
    a, b = sorted((a, b), key=lambda x: (-len(x.values), not _is_code(x)))
    coded = _is_code(a) and not _is_code(b)  # Several codes may have one name, such as "Other".
    least = 0 if _tier(a) and _tier(b) else 0.8 if coded else 0.95
    if (
        len(b.values) < least * len(a.values)
        or abs(len(a.filled) - len(b.filled)) > len(a.filled) / 50
    ):
        return False
    plain = a.words is None and not (_is_code(a) or _is_code(b)) and len(a.values) < 5
    return not plain and len({x for x in _rows([a, b]) if all(x)}) <= 1.02 * len(a.values)


def _is_under(a: Column, b: Column) -> bool:
    """Whether `b` divides `a`. Of the rows that share a value of `b`, nearly all agree on `a`."""
    pairs = Counter(_rows([a, b]))
    if len(pairs) <= len(set(a.cells)) or any(y and not x for x, y in pairs):
        return False
    sizes = Counter(b.filled)
    whole = sum(count for (_, y), count in pairs.items() if count == sizes[y] > 1)
    repeated = sum(size for size in sizes.values() if size > 1)
    return whole >= 0.8 * repeated or len(sizes) >= 0.75 * len(b.filled) > 0.75 * len(a.values)


def propose_levels(cells: Cells) -> Iterator[Proposal]:
    """Find a stair of columns, or else the longest chain in which each divides the one before."""
    columns = [x for x in cells.columns[:_MOST_COLUMNS] if _tier(x) or not x.is_measure]
    for start, top in enumerate(columns):
        for end in range(start + 2, len(columns) + 1) if top.cells[0] and not top.is_full else ():
            if not columns[end - 1].is_full and _steps(columns[start:end]):
                yield Proposal(SHOWN, "levels", columns[start:end])
                return
    levels = _levels(
        [x for x in columns if _tier(x) or x.says(hint.NOTE) or not x.says(hint.DETAIL)]
    )
    for evidence, chain, doubt in _chains(list(levels)):
        # Codes that nest under a column of groups have levels that this reading would lose.
        nesting = [x for x in columns if evidence == WEAK and x.variety > 0.75 and _nests(x)]
        if evidence == WEAK and _nests(chain[-1]):
            continue
        parts = [cells.find(part.title) for level in chain for part in levels[level]]
        if evidence == WEAK and not _tier(chain[0]) and len(cells.columns) > len(parts) + 1:
            doubt = doubt or f"only {chain[0].title!r} groups the rows, and it may be no level"
        if nesting:
            doubt = f"the codes in {nesting[0].title!r} nest too, but were not read as levels"
        named = [x for x in parts if x.says(hint.NUMBERED + "( name)?")]
        if len(named) == len(chain) and not any(x.is_coded for x in named):
            parts = named  # Under "Level 1" and "Level 1 code", a node goes by its path.
        yield Proposal(evidence, "levels", parts, doubt)

        # In a few rows, any column of a few values may fit between two levels by chance.
        spare = [x for x in cells.columns if x not in parts and not x.says(hint.ID)]
        if len(chain) > 2 and cells.is_headed and not all(x.says(hint.NOTE) for x in spare):
            for level in chain[:-1]:
                few = len(level.filled) - len(level.values) < _FEW_REPEATS
                if few and not _tier(level) and len(levels[level]) == 1:
                    yield Proposal(evidence, "levels", [x for x in parts if x.title != level.title])


def _nests(column: Column) -> bool:
    if not column.is_coded or column.holds(r"[1-9]\d*"):
        return False
    return sum(map(bool, code_parents(column).values())) > len(column.values) / 10


def _levels(columns: list[Column]) -> dict[Column, list[Column]]:
    """Return what could be levels: each one's code and name, by the more varied of the two."""
    grouping = [i for i, x in enumerate(columns) if len(x.values) > 1 > x.variety or not x.is_full]
    for start in grouping[:1]:  # Merged cells at the top give each name once.
        top, *rest = columns[start:]
        if top.is_coded and len(top.filled) > 0.75 * len(top.cells):
            break  # These are the rows' own codes, and the rows with none are something else.
        if rest and top.cells[0] and len(top.filled) == len(top.values) <= len(rest[0].values):
            columns[start:] = _filled_down(columns[start:])
    groups: list[list[Column]] = []
    for column in columns:
        for group in groups:
            if all(_are_twins(x, column) for x in (group if _tier(column) else group[:1])):
                group.append(column)
                break
        else:
            groups.append([column])
    levels = {}
    for group in groups:
        code = min(
            filter(_is_code, group), key=lambda x: (not _tier(x), not x.says(hint.ID)), default=None
        )
        names = [x for x in group if x is not code and (x.says(hint.NAME) or not _is_code(x))]
        parts = [x for x in (code, best_name(list(filter(_tier, names)) or names)) if x]
        if _is_level(parts, columns):
            levels[max(parts, key=lambda x: len(x.values))] = parts
    return levels


def _is_level(parts: list[Column], columns: list[Column]) -> bool:
    """Whether a column, or a code and a name, can be a level: not notes, nor bare numbers."""
    key = parts[0]
    if _tier(key) or (len(parts) > 1 and len(key.values) > 1):
        return True
    if key.says(hint.NOTE) or sum(map(len, key.filled)) > 150 * len(key.filled):
        return False
    if len(key.values) == 1 and key.is_full:
        return key.words is None and key is columns[0] and not key.is_coded
    if not key.holds(r"-?[\d.,]+") or (key.variety == 1 and key.says(hint.ID)):
        return True
    first = key.words is None and key is columns[0] and not key.holds(r"\d")
    pairs = (pair for x in columns if x is not key for pair in ((key, x), (x, key)))
    return first or any(all(y.startswith(x) for x, y in _rows(pair) if y) for pair in pairs)


def _chains(levels: list[Column]) -> Iterator[tuple[int, list[Column], str]]:
    """Yield the ways to order some columns from the top, with the evidence and any doubt."""
    size = cache(lambda *chain: len(set(_rows(chain))))
    is_under = cache(_is_under)

    def in_order(chain: list[Column]) -> bool:
        """Whether each column divides those before it, or is one to one with the last."""
        return all(
            size(a) == size(b) == size(a, b)
            or (
                size(*chain[:i], b) > size(*chain[:i])
                and len(a.filled) >= len(b.filled)
                and not is_under(b, a)
            )
            for i, (a, b) in enumerate(pairwise(chain), 1)
        )

    def merit(chain: list[Column]) -> tuple[int, ...]:
        hints = sum(bool(_tier(x)) - x.says(_KIND) for x in chain if x.variety < 1)
        return size(*chain) >= 0.9 * size(*levels), len(chain), hints, not chain[-1].is_coded

    ending: dict[Column, list[list[Column]]] = {}
    for b in sorted(levels, key=lambda x: (-len(x.filled), len(x.values))):
        found = [[*x, b] for a in ending if is_under(a, b) for x in ending[a]]
        found = [x for x in found if size(*x) > size(*x[:-1])] or [[b]] * b.is_full
        ending[b] = sorted(found, key=merit, reverse=True)[:3]
    chains = sorted((x for found in ending.values() for x in found), key=merit, reverse=True)
    if not (chains := [x for x in chains if merit(x) == merit(chains[0])]):
        return

    # A name may recur under many parents, and then only headings or the columns' order can tell.
    told = [x for x in levels if _tier(x) or x.words is None]
    numbered = sorted((x for x in told if _tier(x).isdigit()), key=_tier)
    if told and size(*told) < 0.9 * size(*levels) and not numbered:
        told += [x for x in chains[0][-1:] if x not in told]
    if (
        len(told) >= len(chains[0])
        and in_order(told)
        and [x for x in told if x in numbered] == numbered
        and (numbered or len(set(told) - {chains[0][-1]}) > 1 or told[0].words is None)
    ):
        chains = [told]
    elif len(numbered) > 1:
        chains = [numbered]
    elif len(told) > 1 and in_order(told) and chains[0] != [x for x in levels if x in chains[0]]:
        chains.append(told)
    for chain in chains:
        if len(chain) < 2 or (size(chain[0]) == size(*chain) and not all(map(_tier, chain))):
            continue
        left = [x for x in levels if x not in chain and size(*chain[:-1]) < size(*chain[:-1], x)]
        left = [x for x in left if x.variety < 0.75 or size(*chain, x) > size(*chain)]
        doubt = f"{[x.title for x in left]} divide the rows too, but were not read as levels"
        shown = all(map(_tier, chain)) or len(chain) > 2 or not chain[-1].is_full
        yield (SHOWN if shown else WEAK), chain, doubt * bool(left)
        wider = [x for x in levels if x in chain or (x in left and not x.says(_KIND))]
        if (
            len(wider) > len(chain)
            and wider[-1] is chain[-1]
            and in_order(wider)
            and not all(map(_tier, chain[:-1]))
        ):
            yield (SHOWN if shown else WEAK), wider, ""


def read_levels(draft: Draft, *columns: Column) -> None:
    """Read a column for each level from the top, or two: a code, then its name."""
    cells = draft.cells
    if steps := _steps(columns):
        ids, names = ([own[i] for _, own in steps] for i in (0, -1))
        if len(steps[0][1]) == 1 and hint.looks_coded(ids) and len(set(ids)) > 0.9 * len(ids):
            names = cells.texts(cells.name_beside(*columns))
        elif len(steps[0][1]) == 1:
            ids = cells.texts(cells.id_beside(*columns, anywhere=False))
        return draft.from_outline([depth for depth, _ in steps], ids, names)

    levels: list[list[Column]] = []
    for column in _filled_down(columns):
        code = levels[-1][0] if levels and len(levels[-1]) == 1 else None
        named = not _is_code(column) or column.says(hint.NAME)
        if code and _is_code(code) and named and len(columns) > 2 and _are_twins(code, column):
            levels[-1].append(column)
        else:
            levels.append([column])
    keys, titles = ([level[i] for level in levels] for i in (0, -1))
    if all(len(level) == 2 for level in levels):
        links = [
            (line, path[i - 1] if i else None, path[i], called[i])
            for line, path, called in zip(cells.lines, _rows(keys), _rows(titles), strict=True)
            for i in range(len(path))
            if path[i] and (not i or path[i] != path[i - 1])
        ]
        # Unless a code is only a number within its level or its parent, it is an id.
        if len({link[1:] for link in links}) == len({link[2] for link in links}) or draft.dag:
            return draft.from_links(links)
    own = keys[-1] if len(levels[-1]) == 2 and keys[-1].variety == 1 else None
    if len(set(_rows(titles))) > 0.7 * len(cells.lines):
        own = own or cells.id_beside(*columns, anywhere=False)
    if own and _tier(own).isdigit() and own.variety < 1:  # It is one level's code, not each row's.
        own = None
    draft.from_paths(_rows(titles), cells.texts(own))
