"""Works out what the columns of a taxonomy's table mean."""

from collections import Counter
from collections.abc import Sequence

from hitopk._taxonomy import Taxonomy
from hitopk.io._cells import ID, LEVEL, NAME, NOTE, PARENT, Cells
from hitopk.io._codes import are_nested, code_parents, looks_coded
from hitopk.io._names import contrast, fold, nearest, some
from hitopk.io._nodes import Entry, Link, from_entries, from_indented, from_links, split_names
from hitopk.io._source import warn

_NO_PARENT = {"", "0", "-1", "-", "null", "none", "nan", "na", "n/a", "root", "\\n"}
_COLUMNS = {
    "parents": (2, 3, "an id, a parent and optionally a name"),
    "edges": (2, 2, "a parent and a child"),
    "codes": (1, 2, "a code and optionally a name"),
    "paths": (1, 2, "a path and optionally an id"),
    "levels": (1, 1000, "one column per level"),
}


class TableReader:
    """Reads cells in one of the layouts of a table."""

    def __init__(self, data: Cells, sep: str, dag: bool) -> None:
        self.data, self.file, self.sep, self.dag = data, data.file, sep, dag

    def read(self, layout: str | None, columns: Sequence[str] | None) -> Taxonomy | None:
        """Return the taxonomy, or None if no layout fits."""
        if layout and columns:
            least, most, what = _COLUMNS[layout]
            if not least <= len(columns) <= most:
                raise ValueError(f"the columns of the layout {layout!r} are {what}")
            return getattr(self, f"_read_{layout}")(*map(self.data.find, columns))
        for name in [layout] if layout else ["parents", "paths", "codes", "edges", "levels"]:
            if places := getattr(self, f"_find_{name}")(forced=bool(layout)):
                return getattr(self, f"_read_{name}")(*places)
        return None

    def _name_beside(self, *taken: int) -> list[int]:
        """Return the column of display names, if there is one."""
        data = self.data
        free = [i for i in data.places if i not in (*taken, *data.named(PARENT))]
        worded = [i for i in free if not looks_coded(data.filled(i)) and all(data.columns[i])]
        varied = [i for i in worded if len(set(data.columns[i])) > len(data.lines) / 2]
        return ([i for i in data.named(NAME) if i in free] or varied)[:1]

    def _find_parents(self, forced: bool) -> list[int]:
        data = self.data
        pairs = [(i, p) for p in data.named(PARENT) for i in data.places if i != p]
        pairs = [(i, p) for i, p in pairs if i not in data.named(PARENT)]
        if not pairs and len(data.columns) > 1 and forced:
            pairs = [(0, 1)]
        elif not pairs and len(data.columns) > 2:
            # With no telling heading, a parent column is one that repeats the first one's ids.
            ids = set(data.columns[0])
            pairs = [
                (0, p)
                for p in data.places[1:]
                if len(ids) == len(data.lines)
                and set(data.columns[p]) & ids
                and {fold(x) for x in set(data.columns[p]) - ids} <= _NO_PARENT
                and len(set(data.columns[p])) < len(ids)
            ]
        if not pairs:
            return []

        def fit(pair: tuple[int, int]) -> tuple[bool, bool, float]:
            ids, parents = (set(data.filled(i)) for i in pair)
            share = len(ids & parents) / max(len(parents), 1)
            return share > 0.5, pair[0] in data.named(ID), share

        code, parent = max(pairs, key=fit)
        return [code, parent, *self._name_beside(code, parent)]

    def _read_parents(self, code: int, parent: int, name: int | None = None) -> Taxonomy:
        data = self.data
        ids = set(data.columns[code])
        parents = [
            "" if x not in ids and fold(x) in _NO_PARENT else x for x in data.columns[parent]
        ]
        unlisted = set(parents) - ids - {""}
        rooted = any(x in ("", own) for x, own in zip(parents, data.columns[code], strict=True))
        for line, above in zip(data.lines, parents, strict=True):
            if rooted and above in unlisted:
                raise ValueError(
                    f"{self.file}, line {line}: the parent {above!r} has no row of its own."
                    f"{nearest(above, ids)}"
                )
        self._check_agreement(code, parents)
        names = [""] * len(parents) if name is None else data.columns[name]
        rows = zip(data.lines, parents, data.columns[code], names, strict=True)
        return from_links((Link(n, p or None, c, x) for n, p, c, x in rows), self.file, self.dag)

    def _check_agreement(self, code: int, parents: list[str]) -> None:
        """Report the rows whose levels or path put them under another parent."""
        data = self.data
        if len(levels := data.levels()) > 1:
            paths = [tuple(filter(None, row)) for row in data.rows(levels)]
        elif places := self._find_paths(forced=False):
            paths = [split_names(text, self.sep) for text in data.columns[places[0]]]
        else:
            return
        path_of = dict(zip(data.columns[code], paths, strict=True))
        clashes = [
            f"{own!r} (line {line}) has the parent {above!r}, {path_of[above][-1]!r}, but is "
            f"listed under {(path[-2:-1] or ['the root'])[0]!r}"
            for line, own, above, path in zip(
                data.lines, data.columns[code], parents, paths, strict=True
            )
            if path and path_of.get(above) and above != own
            if list(map(fold, path[-2:-1])) != [fold(path_of[above][-1])]
        ]
        if clashes:
            warn(f"{self.file} contradicts itself, and its parent column wins: {some(clashes)}.")

    def _find_paths(self, forced: bool) -> list[int]:
        data = self.data
        counts = [sum(self.sep in cell for cell in column) for column in data.columns]
        path = counts.index(max(counts))
        if not forced and counts[path] < len(data.lines) / 3:
            return []
        others = [i for i in data.places if i != path and i not in data.named(NOTE)]
        distinct = [i for i in others if len(set(data.filled(i))) == len(data.lines)]
        coded = [i for i in distinct if looks_coded(data.columns[i])]
        return [path, *([i for i in data.named(ID) if i != path] or coded)[:1]]

    def _read_paths(self, path: int, code: int | None = None) -> Taxonomy:
        data = self.data
        ids = [""] * len(data.lines) if code is None else data.columns[code]
        paths = (split_names(text, self.sep) for text in data.columns[path])
        return from_entries(list(map(Entry, data.lines, paths, ids)), self.file, self.sep)

    def _find_codes(self, forced: bool) -> list[int]:
        data = self.data
        if not forced and (len(data.levels()) > 1 or self._is_paired(data.places)):
            return []
        places = [*data.named(ID), *data.places]
        full = [i for i in places if len(data.filled(i)) > 0.9 * len(data.lines)]
        found = [i for i in full if are_nested(data.filled(i))] or places * forced
        if not forced and self._find_edges(forced=False):
            return []
        return [found[0], *self._name_beside(found[0])] if found else []

    def _read_codes(self, code: int, name: int | None = None) -> Taxonomy:
        data = self.data
        names = [""] * len(data.lines) if name is None else data.columns[name]
        parents = code_parents(data.columns[code])
        links = map(Link, data.lines, parents, data.columns[code], names)
        return from_links(links, self.file, self.dag)

    def _find_edges(self, forced: bool) -> list[int]:
        data = self.data
        if len(data.columns) < 2 or forced:
            return [0, 1] * (len(data.columns) > 1)
        pairs = [(a, b) for a, b in data.rows([0, 1]) if a != b and a and b]
        left, right = {a for a, _ in pairs}, {b for _, b in pairs}
        # Levels can share a name such as "Other". In edges, most parents are also children.
        least = min(len(left), len(right)) / (5 if len(data.columns) == 2 else 2)
        if data.named(LEVEL) or len(left & right) <= least:
            return []
        return [1, 0] if len(left) == len(pairs) > len(right) else [0, 1]

    def _read_edges(self, parent: int, child: int) -> Taxonomy:
        data = self.data
        children = set(data.columns[child])
        spellings = {fold(name): name for name in data.columns[child]}
        links = []
        for line, (above, own) in zip(data.lines, data.rows([parent, child]), strict=True):
            # A parent in another case would otherwise start a new branch at the top.
            known = above if above in children else spellings.get(fold(above), above)
            if known != above:
                warn(f"{self.file}, line {line}: read {contrast(above, known)} as {known!r}.")
            links.append(Link(line, known or None, own))
        return from_links(links, self.file, self.dag)

    def _find_levels(self, forced: bool) -> list[int]:
        data = self.data
        if len(levels := data.levels()) > 1:
            return levels
        sparse = [i for i in data.places if not all(data.columns[i])]
        if len(sparse) > 1 and self._is_staircase(sparse):
            return sparse
        places = [i for i in data.places if i not in data.named(NOTE)]
        if self._is_paired(places):
            return places
        places = [i for i in places if i not in self._own_ids(places)]
        sizes = [len(set(data.columns[i])) for i in places]
        if not sparse and len(set(sizes)) > 1 and sizes == sorted(sizes, reverse=True):
            places.reverse()
        if not forced and (len(places) < 2 or len(set(data.columns[places[0]])) == len(data.lines)):
            return []
        if len(places) > 2 and len(set(data.rows(places[:-1]))) == len(set(data.rows(places))):
            warn(
                f"{self.file}: {data.title(places[-1])} was read as the last level, though it "
                "splits no class. If it is not a level, name the layout and its columns."
            )
        return places

    def _own_ids(self, places: Sequence[int]) -> list[int]:
        """Return the columns among `places` that give each row an id of its own."""
        data = self.data
        first = [0] if looks_coded(data.columns[0]) and len(data.columns) > 2 else []
        found = [i for i in data.named(ID) or first if i in places]
        return [i for i in found if len(set(data.filled(i))) == len(data.lines)]

    def _is_staircase(self, places: Sequence[int]) -> bool:
        """Whether each row has one cell, in its level's column."""
        return all(sum(map(bool, row)) == 1 for row in self.data.rows(places))

    def _is_paired(self, places: Sequence[int]) -> bool:
        """Whether each level has two columns: a code, then a name."""
        coded = [looks_coded(self.data.filled(i)) for i in places]
        return len(places) > 3 and coded == [True, False] * (len(places) // 2)

    def _read_levels(self, *places: int) -> Taxonomy:
        data = self.data
        if len(places) > 1 and self._is_staircase(places):
            return self._read_staircase(places)
        paths: list[tuple[str, ...]] = []
        for row in data.rows(places):
            # Merged cells, and cells left empty to mean "as above", are empty on the left.
            start = next((i for i, cell in enumerate(row) if cell), 0)
            paths.append((*paths[-1][:start], *row[start:]) if paths else row)
        if self._is_paired(places):
            links = [
                Link(line, path[i - 2] if i else None, path[i], path[i + 1])
                for line, path in zip(data.lines, paths, strict=True)
                for i in range(0, len(path), 2)
                if path[i] and (not i or path[i] != path[i - 2])
            ]
            return from_links(links, self.file, self.dag)
        own = self._own_ids([i for i in data.places if i not in places])
        ids = data.columns[own[0]] if own else [""] * len(paths)
        return from_entries(list(map(Entry, data.lines, paths, ids)), self.file, self.sep)

    def _read_staircase(self, places: Sequence[int]) -> Taxonomy:
        data = self.data
        steps = [next((d, x) for d, x in enumerate(row) if x) for row in data.rows(places)]
        depths, cells = [depth for depth, _ in steps], [cell for _, cell in steps]
        blank = [""] * len(cells)
        if looks_coded(cells) and max(Counter(cells).values()) == 1:
            beside = self._name_beside(*places)
            ids, names = cells, data.columns[beside[0]] if beside else blank
        else:
            beside = self._own_ids([i for i in data.places if i not in places])
            ids, names = data.columns[beside[0]] if beside else blank, cells
        items = zip(data.lines, depths, ids, names, strict=True)
        return from_indented(items, self.file, self.sep, self.dag)
