"""Turns JSON of any shape into records. Nesting becomes a field that gives each one's depth."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

from hitopk.io._headings import CHILD, DETAIL, ID, NAME, PARENT, is_heading, looks_coded
from hitopk.io._numbers import is_number
from hitopk.io._records import as_cell, listed
from hitopk.io.taxonomy._nodes import check_depth

Record: TypeAlias = dict[str, Any]

NESTING = "depth of nesting"

_HOLDERS = [CHILD, r"categories|nodes|items|subs?|taxonomy|concepts?( set)?"]
_WRAPPERS = r"data|results?|records|response|tree"


def is_class_index(value: Any) -> bool:
    """Whether JSON maps column numbers to labels, as ImageNet's class index does."""
    if not isinstance(value, dict) or not value:
        return False
    flat = all(item and not isinstance(item, dict) for item in value.values())
    return flat and value.keys() == set(map(str, range(len(value))))


def without_repeats(pairs: list[tuple[str, Any]], file: str) -> Record:
    """Make a JSON object. Of a repeated key, `json` would silently keep the last branch."""
    result: Record = {}
    for key, value in pairs:
        if result.setdefault(key, value) != value:
            raise ValueError(f"{file}: the key {key!r} is in one object twice")
    return result


def json_records(value: Any, file: str, sep: str) -> list[Record]:
    """Return a record for each node. Numbers must have been parsed as text."""
    if is_class_index(value):
        return [{"label": item} for item in value.values()]
    value = _unwrapped(value)
    if isinstance(value, dict) and all(map(is_heading, value)) and (rows := _by_column(value)):
        return rows
    if isinstance(value, dict) and not _is_node(value):
        firsts = {key: x[0] for key, x in value.items() if _all(x, dict) and _is_node(x[0])}
        names = [{key for key in x if is_heading(key, [NAME])} for x in firsts.values()]
        if any(a != b and not a & b for a, b in pairwise(names)):
            raise ValueError(f"{file} holds unlike lists: {list(firsts)[:5]}. Save one on its own.")
    if _all(value, str):
        return [{"path": path} for path in value]
    if _all(value, list):
        return [{f"column {i}": cell for i, cell in enumerate(row, 1)} for row in value]
    texts = [x or "" for x in value.values()] if isinstance(value, dict) else []
    if _all(texts, str) and any(texts):
        most = len(value) * (0.6 if looks_coded(list(value)) else 1)  # Codes may share a name.
        repeats = len(set(texts)) < most or value.keys() & texts
        field = "parent" if repeats and not any(sep in x for x in texts) else "name"
        return [{"id": key, field: item} for key, item in value.items()]
    if isinstance(value, dict) and all(x == [] or _all(x, str) for x in value.values()):
        if (
            looks_coded(list(value))
            and all(value.values())
            and len({x[0] for x in value.values()}) < len(value) / 4
        ):
            return [{"id": key, "path": sep.join(x)} for key, x in value.items()]
        pairs = [(key, x) for key, items in value.items() for x in items]
        if len({x for key, x in pairs if x != key and x in value}) > len(value) / 5:
            below = {x for _, x in pairs}
            pairs += [("", key) for key, items in value.items() if not items and key not in below]
            return [{"parent": parent, "child": child} for parent, child in pairs]

    records = list(_Walk(value, file).records(value, 0))
    if not any(record for _, record in records):
        raise ValueError(f"{file} has no rows")
    if "edges" in records[0][1]:
        raise ValueError(f"{file} is a graph of nodes and edges. Save its edges as a table.")
    # Records at one depth that refer to one another are a table, whatever is nested around them.
    for level in (0, 1):
        rows = [record for depth, record in records if depth == level]
        if _are_linked(rows) or not any(depth for depth, _ in records):
            return rows
    if isinstance(value, dict) and _is_node(value):  # One node above all the rest is the root.
        records = records[1:]
    codes = _own_codes(records)
    return [
        {NESTING: depth, **_named(record)} | ({"id": record[codes[depth]]} if codes else {})
        for depth, record in records
    ]


def _by_column(value: Record) -> list[Record]:
    """Return the rows of a table that is saved a column at a time, as pandas does."""
    columns = [list(x.values()) if isinstance(x, dict) else x for x in value.values()]
    if not _all(columns, list) or len({len(x) for x in columns}) > 1 or len(columns) < 2:
        return []
    plain = not any(isinstance(cell, dict) for column in columns for cell in column)
    rows = zip(*columns, strict=True)
    return [dict(zip(value, row, strict=True)) for row in rows if plain]


def _named(record: Record) -> Record:
    """Take a node's only words for its name, since each level may have a key of its own for it."""
    words = [record[key] for key in _texts(record) if not looks_coded([str(record[key])])]
    return record if _is_node(record) or len(words) != 1 else {**record, "name": words[0]}


def _own_codes(records: list[tuple[int, Record]]) -> dict[int, str]:
    """Return each depth's key for its codes, if all have their own, as "group" and "class"."""
    levels: dict[int, list[Record]] = {}
    for depth, record in records:
        levels.setdefault(depth, []).append(record)
    spread = Counter(key for rows in levels.values() for key in {x for row in rows for x in row})
    found = {}
    for depth, rows in levels.items():
        own = [key for key in _texts(rows[0]) if spread[key] == 1 and not is_heading(key, [NAME])]
        own = [x for x in own if all(re.fullmatch(r"\S*\d\S*|\w", str(row.get(x))) for row in rows)]
        if len(own) != 1:
            return {}
        found[depth] = own[0]
    is_unique = len({record[found[depth]] for depth, record in records}) == len(records)
    return found if is_unique and not any("id" in record for _, record in records) else {}


def _all(items: Any, kind: type) -> bool:
    return bool(items) and isinstance(items, list) and all(isinstance(x, kind) for x in items)


def _texts(value: Record) -> list[str]:
    """Return the keys of an object's texts. A name may be given in several languages."""
    return [
        key
        for key, x in value.items()
        if (x and isinstance(x, str)) or (isinstance(x, dict) and isinstance(x.get("en"), str))
    ]


def _is_node(value: Record) -> bool:
    return any(is_heading(key, [ID, NAME]) for key in _texts(value))


def _are_linked(rows: list[Record]) -> bool:
    keys = {key for row in rows for key in row}
    above, own = ([key for key in keys if is_heading(key, [x])] for x in (PARENT, f"{ID}|{NAME}"))
    ids = {str(row.get(key)) for row in rows for key in own if key not in above} - {"None"}
    links = [[x for row in rows for x in listed(as_cell(row.get(key)))] for key in above]
    return any(sum(x in ids for x in each) > len(set(each) - ids) for each in links)


def _unwrapped(value: Any) -> Any:
    """Return the nodes in ``{"version": "2", "data": [...]}``, or else `value` itself."""
    if not isinstance(value, dict):
        return value
    held = [key for key, x in value.items() if _all(x, dict) or (x and isinstance(x, dict))]
    named = [key for key in held if is_heading(key, _HOLDERS)]
    named = named or [key for key in held if re.fullmatch(_WRAPPERS, key) and len(held) < 3]
    lists = [key for key in held if isinstance(value[key], list)]
    details = any(isinstance(x, bool | str) and x != "" for x in value.values())
    if len(chosen := named or lists or held * details) != 1:
        return value
    inner = value[chosen[0]]
    if _is_node(value):  # A root has the same fields as its children, and a wrapper has others.
        alike = any(key in inner[0] for key in _texts(value)) if chosen[0] in lists else named
        return value if alike else inner
    # A lone key may as well be the name of the only top node, and so may one beside other branches.
    notes = [x for key, x in value.items() if key != chosen[0]]
    are_notes = all(isinstance(x, dict) and _texts(x) for x in notes)
    wrapper = named or details or (lists and are_notes and len(inner[0]) > 2)
    return _unwrapped(inner) if wrapper else value


class _Walk:
    """Tells an object that is a node from one that is keyed by its nodes' names."""

    def __init__(self, value: Any, file: str) -> None:
        self._file, objects, stack = file, list[Any](), [value]
        alike = set[str]()  # Neighbours in a list share a field, and would not share a name.
        while stack:
            if isinstance(item := stack.pop(), dict | list):
                if _all(item, dict) and item[1:]:
                    alike |= {x for x in item[0] if isinstance(item[1].get(x), str)}
                objects += [item] * isinstance(item, dict)
                stack += item.values() if isinstance(item, dict) else item
        texts = Counter(key for item in objects for key in _texts(item))
        self._fields = alike | {
            x for x, n in texts.items() if n > max(1, len(objects) / 4) or is_heading(x, [ID, NAME])
        }
        # A field holds children unless it stands beside a likelier one, or is headed as a detail.
        nodes = [item for item in objects if self._is_record(item)]
        nested = Counter(key for item in nodes for key, x in item.items() if self._nests(key, x))
        ranks = (["child.*", CHILD], _HOLDERS)
        merit = {x: (*(is_heading(x, rank) for rank in ranks), n) for x, n in nested.items()}
        beside = {tuple(key for key in item if key in merit) for item in nodes}
        lesser = {x for keys in beside for x in keys if any(merit[x] < merit[y] for y in keys)}
        wanted = {x for x in merit if not is_heading(x, [DETAIL, PARENT, "ancestors|siblings"])}
        # A second list of records like their owner's holds children too.
        lesser -= {
            key
            for key in lesser & wanted
            if any(_all(x.get(key), dict) for x in nodes)
            if all(x[key][0].keys() <= x.keys() for x in nodes if _all(x.get(key), dict))
        }
        # Lists of texts that are all other nodes' ids refer to children, and do not hold them.
        ids = {str(item[key]) for item in nodes for key in _texts(item)}
        ids |= {key for item in objects if not self._is_record(item) for key in item}
        held = ((key, item[key]) for item in nodes for key in wanted - lesser if item.get(key))
        self._holders = {key for key, x in held if not (_all(x, str) and ids.issuperset(x))}

    def _is_record(self, value: Record) -> bool:
        return "children" in value or not self._fields.isdisjoint(_texts(value))

    def _nests(self, key: str, value: Any) -> bool:
        if isinstance(value, list):
            nested = any(isinstance(x, dict) for x in value)
        elif isinstance(value, dict) and (key == "children" or not _is_node(value)):
            nested = any(isinstance(x, dict) and _is_node(x) for x in value.values())
        else:
            return False
        return nested or (bool(value) and is_heading(key, _HOLDERS))

    def records(
        self, value: Any, depth: int, key: str = "", is_code: bool = False
    ) -> Iterator[tuple[int, Record]]:
        """Yield the nodes that a value holds with their depths, parents first."""
        check_depth(depth, self._file)
        if isinstance(value, str) and value:
            yield depth, {"name": value}
        elif isinstance(value, list):
            for item in value:
                if isinstance(item, list):
                    raise ValueError(f"{self._file}: a list directly inside a list has no name")
                yield from self.records(item, depth)
        elif isinstance(value, dict) and self._is_record(value):
            named = any(is_heading(field, [NAME]) for field in _texts(value))
            record: Record = {"key" if named or is_code else "name": key} if key else {}
            below = []
            for field, item in value.items():
                if field in self._holders:
                    below.append(item)
                elif isinstance(item, dict):
                    record |= {f"{field} {inner}": x for inner, x in item.items()}
                else:
                    record[field] = item
            yield depth, record
            for item in below:
                yield from self.records(item, depth + 1)
        elif isinstance(value, dict):
            are_codes = looks_coded(list(value))
            for name, item in value.items():
                if isinstance(item, dict) and self._is_record(item):
                    yield from self.records(item, depth, name, are_codes)
                    continue
                text = item if isinstance(item, str) else ""
                if text and (is_number(text) or looks_coded([name]) or len(text) > 60):
                    raise ValueError(
                        f"{self._file}: {name!r} holds {item[:60]}, which could be its id, its "
                        "title or its child. Write nodes with a name, an id and children."
                    )
                yield depth, {"name": name}
                yield from self.records(item, depth + 1)
        elif isinstance(value, bool):
            raise ValueError(f"{self._file}: a truth value stands where a node's name should")
