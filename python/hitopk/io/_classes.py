"""Reads the list that says which class each column of a model's scores stands for."""

import re
from typing import Any

from hitopk.io._headings import is_heading
from hitopk.io._labels import NodeFinder
from hitopk.io._records import Row, as_cell, parse_json
from hitopk.io._source import StrPath, open_source, read_lines
from hitopk.io._table import Reading, read_records, text_records
from hitopk.io.taxonomy._json import is_class_index


def read_classes(path: StrPath, finder: NodeFinder, encoding: str | None) -> dict[Any, str]:
    """Return each column's label, with the display name that the file gives it or "".

    It holds one label a line, a JSON list, a class index, or a table with a column of labels.
    """
    with open_source(path) as source:
        file = source.name
        if source.kind == "text":
            rows = _text_rows(list(read_lines(source, encoding)), file, finder)
        else:
            rows = list(read_records(source, (), Reading()).rows)
    width = max((len(row.cells) for row in rows), default=0)
    rows = [Row(line, cells + [""] * (width - len(cells))) for line, cells in rows]

    def known(place: int) -> tuple[int, bool]:
        cells = [row.cells[place] for row in rows]
        return len({finder.find(cell) for cell in cells} - {None}), "0" not in cells

    place = max(range(width), key=known, default=0)
    for start, row in enumerate(rows[:10]):
        if finder.find(row.cells[place]):
            break
        if is_heading(row.cells[place]):
            rows = rows[start + 1 :]
            break
    if not rows:
        raise ValueError(f"{file} lists no classes")
    for other in set(range(width)) - {place}:
        if {row.cells[other] for row in rows} == set(map(str, range(len(rows)))):
            rows = sorted(rows, key=lambda row: int(row.cells[other]))

    lines: dict[Any, int] = {}
    names = {}
    for line, cells in rows:
        label = finder.label(cells[place], file, line)
        if label in lines:
            raise ValueError(f"{file}, lines {lines[label]} and {line}: {label!r} is listed twice")
        lines[label], names[label] = line, ""
        if place + 1 < width and re.search(r"[^\W\d]", cells[place + 1]):
            names[label] = cells[place + 1]
    finder.report(file)
    return names


def _text_rows(lines: list[str], file: str, finder: NodeFinder) -> list[Row]:
    text = "".join(lines)
    if re.match(r'\s*(\{\s*"|\[\s*["\d\[])', text):
        value = parse_json(text, file, parse_float=str)
        value = value.get("id2label", value) if isinstance(value, dict) else value
        if is_class_index(value):
            value = [value[str(column)] for column in range(len(value))]
        if not isinstance(value, list):
            raise ValueError(f"{file} must be a list of labels, or map each column from 0 to one")
        listed = (item if isinstance(item, list) else [item] for item in value)
        return [Row(number, list(map(as_cell, item))) for number, item in enumerate(listed, 1)]

    filled = [(n, x.strip()) for n, x in enumerate(lines, 1) if x.strip() and x[:2] != "# "]
    for most in (0, 1):  # The whole line, or an id and then a name.
        rows = [Row(number, line.split(maxsplit=1) if most else [line]) for number, line in filled]
        if sum(bool(finder.find(row.cells[0])) for row in rows) >= len(rows) / 2:
            return rows
    return list(text_records(lines, file, (), None).rows)
