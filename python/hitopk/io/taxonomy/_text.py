"""Turns a taxonomy's text into records, whatever its syntax."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile, pairwise
from typing import Any, TypeAlias

from hitopk.io._headings import is_header, is_heading, looks_coded
from hitopk.io._records import (
    ASIDE,
    HEAD,
    ONE_COLUMN,
    Row,
    count_named,
    delimited_rows,
    find_separator,
    object_rows,
    parse_json,
    unquoted,
)
from hitopk.io._source import warn
from hitopk.io._table import Reading, Records
from hitopk.io.taxonomy._json import NESTING, json_records, without_repeats
from hitopk.io.taxonomy._nodes import split_names
from hitopk.io.taxonomy._vocabularies import obo_records, rdf_syntax, skos_records

Line: TypeAlias = tuple[int, str]

_ID_FIRST = re.compile(r"(\S+?)(?:\s+[-–:=|]\s+|:\s+|\s*[\t,;]\s*)(.+)")
_CODE_FIRST = re.compile(r"(\S+)\s+(?:[-–:=|]\s+)?(.+)")
_INDENT = re.compile(r"(?:[\s│├└─]|[|+`\\]--+|\|(?=\s\s))*(?:(?:-+|\*+|[+•◦▪])\s+)?")
_ITEM = re.compile(r"^(\s*)(?:[-*+]|\d+[.)]) +")
_CELL_END = re.compile(r"[\t;|]|,(?! )")
_QUOTED = re.compile(r'(?<![^,;\t\n])"(?:[^"]++|"")*+"(?![^,;\t\n])')
_FIELD = re.compile(r"([A-Za-z][\w-]*): +(.*?)(?:\s\s+|\t|$)")


def taxonomy_records(
    lines: list[str],
    file: str,
    layout: str | None,
    wanted: Sequence[str],
    sep: str,
    reading: Reading,
) -> tuple[str, Records]:
    """Return the name of a text's syntax, and its rows."""
    if delimiter := reading.delimiter:
        return "table", Records(
            file, delimited_rows(lines, delimiter, file, literal=True), delimiter
        )
    whole = "".join(lines)
    if syntax := rdf_syntax(whole[:20_000]):
        return "skos", _keyed(skos_records(whole, file, syntax), file)
    if re.search(r"^\s*\[Term\]\s*\n\s*\w+:", whole, re.MULTILINE):
        return "obo", _keyed(obo_records(whole, file), file)
    if outline := _markdown(lines, file):
        return "table", _outline(outline, file)
    lines = _without_comments(lines, sep, wanted)
    filled = [(number, line.rstrip()) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        raise ValueError(f"{file} is empty")
    texts = [text for _, text in filled]
    if layout == "json" or re.match(r'\s*(\{\s*["}]|\[\s*["{\[\]])', "".join(texts[:3])):
        hook = partial(without_repeats, file=file)
        parse = partial(parse_json, parse_int=str, parse_float=str, object_pairs_hook=hook)
        each = len(texts) > 1 and all(text.lstrip()[0] + text[-1] == "{}" for text in texts)
        value = [parse(x, file, n) for n, x in filled] if each else parse("".join(lines), file)
        return "json", _keyed(json_records(value, file, sep), file)
    if re.match(r"\s*<[?!\w]", texts[0]) and re.search(r"(</[\w:.-]+|/)>$", texts[-1]):
        raise ValueError(f"{file} is XML or HTML, and of those only SKOS is read. Save it as CSV.")
    # What a quoted cell holds after a line break says nothing about the syntax.
    joined = _QUOTED.sub(lambda cell: cell[0].replace("\n", " "), "\n".join(texts))
    texts = joined.split("\n")
    fields = [dict(_FIELD.findall(text)) for text in texts[:HEAD]]
    if all(len(x) > 1 and x.keys() == fields[0].keys() for x in fields):
        return "table", _keyed([dict(_FIELD.findall(text)) for text in texts], file)
    keys = Counter(x[1] for text in texts if (x := re.match(r"\s*(?:- )?(\w+):( |$)", text)))
    if sum(n for n in keys.values() if n > 1) > len(texts) / 4 and sep not in ":":
        raise ValueError(f"{file} looks like YAML, which is not read. Convert it to JSON.")
    return "table", _table(lines, filled, texts, file, layout, wanted, sep, reading.header)


def _keyed(objects: list[dict[str, Any]], file: str) -> Records:
    keys = dict.fromkeys(key for item in objects for key in item)
    if len(keys) > 1000:
        raise ValueError(f"{file} has over 1,000 keys, which are neither fields nor nodes")
    return Records(file, object_rows(keys, enumerate(objects, 1)), keyed=True)


def _table(
    lines: list[str],
    filled: list[Line],
    texts: list[str],
    file: str,
    layout: str | None,
    wanted: Sequence[str],
    sep: str,
    header: int | None,
) -> Records:
    """Split lines into cells: at a separator, after an indentation, or after a leading id."""
    separator = find_separator(lines[:HEAD], wanted)
    head = [list(map(unquoted, text.split(separator))) for text in texts[:20]]
    headed = any((sum(map(bool, x)) > 1 and is_header(x)) or count_named(x, wanted) for x in head)
    has_paths = sum(len(split_names(text, sep)) > 1 for text in texts) >= len(texts) / 3
    if not headed and (
        (layout == "indented" and not wanted) or (not has_paths and _is_indented(texts, separator))
    ):
        return _outline(filled, file)
    if not headed and sum("," in x for x in texts) < len(texts) / 2 and separator == ",":
        separator = "," if re.search(",(?! )", "\n".join(texts)) else ONE_COLUMN  # Only in names.
    if not headed and not (has_paths and _is_delimited(texts, separator, sep)):
        if has_paths or (layout == "paths" and not wanted):
            return _path_records(filled, file, sep, header)
        ruled = separator in "\t|" and sum(separator in x for x in texts) > len(texts) / 2
        if separator == ONE_COLUMN or (
            not ruled and _start_with_ids(texts, _CODE_FIRST, separator)
        ):
            return Records(file, iter(_spaced(filled, file)))
    rows = list(delimited_rows(lines, separator, file))
    edges = None if headed or wanted or layout == "levels" else _adjacent(rows)
    return Records(file, iter(edges or rows), separator, keyed=bool(edges))


def _adjacent(rows: list[Row]) -> list[Row] | None:
    """Return edges, if each row is a parent and all its children: most parents are children too."""
    below = Counter(x for row in rows for x in row.cells[1:] if x)
    parents = {row.cells[0] for row in rows}
    ragged = len({sum(map(bool, row.cells)) for row in rows}) > 1
    if not 1 < len(parents) == len(rows) < len(below) > 0.9 * below.total():
        return None
    gaps = any(not a and b for row in rows for a, b in pairwise(row.cells))
    if gaps or len(parents - below.keys()) > (len(rows) / 2 if ragged else 1):
        return None
    edges = [Row(n, [own, x]) for n, (own, *others) in rows for x in others if x]
    edges += [Row(n, ["", x[0]]) for n, x in rows if not any(x[1:]) and x[0] not in below]
    return [Row(0, ["parent", "child"]), *edges]


def _without_comments(lines: list[str], sep: str, wanted: Sequence[str]) -> list[str]:
    """Empty the comments. Where columns are named, a line with all their cells is none."""
    body = [_CELL_END.split(x) for x in lines[:HEAD] if x.strip() and not _is_comment(x, sep)]
    kept, width = [], len(body[0]) if body and wanted else 0
    are_codes, has_begun = looks_coded([cells[0] for cells in body]), False
    for line in lines:
        if _is_comment(line, sep):
            cells = _CELL_END.split(line)
            is_row = (has_begun and not are_codes) or count_named(cells, wanted)
            line = line if is_row and len(cells) == width > 1 else "\n"
        has_begun = has_begun or bool(line.strip())
        kept.append(line)
    return kept


def _is_comment(line: str, sep: str) -> bool:
    """Whether a line is a comment, rather than a path or a row that starts with "#"."""
    text = line.strip()
    if text.startswith("#") and not re.match(r"#\d|\s+#\w", line):
        is_indented = text[1:2] == "\t" and not is_header(text[1:].split("\t"))
        return is_indented or text[1:2] in " #" or not re.search(rf"[,;\t]|{re.escape(sep)}", text)
    return bool(ASIDE.match(text))


def _markdown(lines: list[str], file: str) -> list[Line]:
    """Return a Markdown outline with its headings as indented levels, or else nothing."""
    lines = lines.copy()
    for at, (text, below) in enumerate(pairwise(lines.copy())):
        if re.fullmatch(r"(===+|---+)\s*", below) and re.match(r"\w", text):  # It is underlined.
            lines[at : at + 2] = ("# " if "=" in below else "## ") + text, ""
    filled = [(n, x.rstrip()) for n, x in enumerate(lines, 1) if x.strip() and not ASIDE.match(x)]
    marks = [
        len(found[1]) if (found := re.match(r"(#+) +\*{0,2}[^\s#=*-]", x)) else 0 for _, x in filled
    ]
    others = [line for line, mark in zip(filled, marks, strict=True) if not mark]
    items = sum(bool(_ITEM.match(text)) for _, text in others)
    if marks[:1] == [1] and marks.count(1) == 1:  # The title.
        filled, marks = filled[1:], marks[1:]
    is_interleaved = any(mark and not before for before, mark in pairwise(marks))
    is_nested = (items == len(others) and len(set(marks)) > 1) or {2, 3} <= set(marks)
    if not (is_nested or (items > len(others) / 2 and is_interleaved)):
        return []
    if others and marks[:2] == [1, 1] and not is_interleaved:  # Comments, above a plain list.
        return []
    above, outline = list[int](), []
    for (number, text), mark in zip(filled, marks, strict=True):
        if mark:
            above = [x for x in above if x < mark] + [mark]
            name = re.sub(r"^#+ +| +#+$", "", text)
            outline.append((number, " " * len(above) + re.sub(r"^\*\*(.+)\*\*$", r"\1", name)))
        elif _ITEM.match(text):
            outline.append((number, " " * (len(above) + 1) + _ITEM.sub(r"\1", text).expandtabs(4)))
        else:
            raise ValueError(f"{file}, line {number}: {text[:60]!r} is no heading or list item")
    return outline


def _is_delimited(texts: list[str], separator: str, sep: str) -> bool:
    """Whether every path has a cell beside it. A comma in a name has a space after it."""
    beside = re.compile(r',(?! )|", ' if separator == "," else re.escape(separator))
    paths = [text.rstrip(",;") for text in texts if sep in text]
    return separator != sep and all(map(beside.search, paths))


def _is_indented(texts: list[str], separator: str) -> bool:
    """Whether lines are indented as an outline's are, and not by a stray space."""
    names = [_INDENT.sub("", text, count=1) for text in texts]
    if any("\t" in name for name in names) or all(separator in name for name in names):
        return False
    indents = [len(text) - len(name) for text, name in zip(texts, names, strict=True)]
    return len(texts) - indents.count(min(indents)) >= len(texts) / 3


def _start_with_ids(
    texts: list[str], pattern: re.Pattern[str], separator: str = ONE_COLUMN
) -> bool:
    """Whether nearly every line starts with an id of its own."""
    ids = [match[1] for text in texts if (match := pattern.fullmatch(text.strip()))]
    ids = [code for code in ids if separator not in code]
    return len(ids) >= 0.75 * len(texts) and len(set(ids)) > len(ids) / 2 and looks_coded(ids)


def _split(lines: list[Line], pattern: re.Pattern[str], file: str) -> list[Row]:
    rows = []
    for number, text in lines:
        if not (match := pattern.fullmatch(text.strip())):
            raise ValueError(f"{file}, line {number}: {text[:60]!r} has no id, as other lines do")
        rows.append(Row(number, [match[1], unquoted(match[2])]))
    return rows


def _spaced(lines: list[Line], file: str) -> list[Row]:
    """Split lines that have no separator: into two words, or into leading codes and a name."""
    rows = [Row(number, text.split()) for number, text in lines]
    pairs = list(dropwhile(lambda x: len(x.cells) != 2 and not looks_coded(x.cells[:1]), rows))
    if len(pairs) > len(rows) / 2 and all(len(row.cells) == 2 for row in pairs):
        return pairs
    if not _start_with_ids([text for _, text in lines], _CODE_FIRST):
        return [Row(number, [unquoted(text)]) for number, text in lines]
    rows = _split(lines, _CODE_FIRST, file)
    while all(re.match(r"\S*\d\S*\s+\S", row.cells[-1]) for row in rows) and len(rows[0].cells) < 5:
        rows = [Row(n, [*cells[:-1], *cells[-1].split(maxsplit=1)]) for n, cells in rows]
    return [Row(n, [*cells[:-1], cells[-1].split("   ")[0]]) for n, cells in rows]


def _path_records(lines: list[Line], file: str, sep: str, header: int | None) -> Records:
    """Return path lines as a table. They are not CSV, since names hold bare commas."""
    lines = [(number, unquoted(text.strip().rstrip(",;"))) for number, text in lines]
    start = _last_title_line(lines, file, sep) if header is None else header
    lines = [line for line in lines if line[0] > start]
    if _start_with_ids([text for _, text in lines], _ID_FIRST):
        lines = list(dropwhile(lambda x: sep not in x[1] and not _ID_FIRST.fullmatch(x[1]), lines))
        rows = [Row(0, ["id", "path"]), *_split(lines, _ID_FIRST, file)]
    else:
        tops = {text.partition(sep)[0].strip() for _, text in lines if sep in text}
        if (
            header is None
            and tops
            and [x for x in lines if sep not in x[1] and x[1] not in tops] == lines[:1]
        ):
            warn(f"{file}, line {lines[0][0]}: {lines[0][1]!r} was read as a class, not a heading.")
        rows = [Row(0, ["path"]), *(Row(number, [text]) for number, text in lines)]
    return Records(file, iter(rows), keyed=True)


def _last_title_line(lines: list[Line], file: str, sep: str) -> int:
    """Return the line of a heading above a list of paths, or of a title that is set apart, or 0."""
    after_gaps = [b for (a, _), (b, _) in pairwise(lines) if b > a + 1]
    for place, (number, text) in enumerate(lines[:5]):
        if sep in text or any(other.startswith(text) for _, other in lines[place + 1 :]):
            break
        if is_heading(text) and (not place or number in after_gaps):
            return number
    number, text = lines[0]
    is_apart = len(lines) > 2 and after_gaps == [lines[1][0]]
    if is_apart and not (sep in text or _ID_FIRST.fullmatch(text) or lines[1][1].startswith(text)):
        warn(
            f"{file}, line {number}: {text!r} was read as a title. To keep it, set the header to 0."
        )
        return number
    return 0


def _outline(lines: list[Line], file: str) -> Records:
    """Return indented lines as a table with a column of depths."""
    open_indents: list[int] = []
    depths, names = [], []
    for number, text in lines:
        name = _INDENT.sub("", text, count=1)
        indent = len(text[: len(text) - len(name)].expandtabs(4))
        if not open_indents or indent > open_indents[-1]:
            open_indents.append(indent)
        elif indent not in open_indents:
            raise ValueError(f"{file}, line {number}: {name!r} lines up with no level above it")
        del open_indents[open_indents.index(indent) + 1 :]
        if not re.fullmatch(r"\d+ director(y|ies)(, \d+ files?)?|---", name):
            depths.append(str(len(open_indents) - 1))
            names.append((number, name.removesuffix(":")))
    rows = [Row(number, ["", name]) for number, name in names]
    texts = [name for _, name in names]
    if _start_with_ids(texts, _CODE_FIRST) and all(map(_CODE_FIRST.fullmatch, texts)):
        rows = _split(names, _CODE_FIRST, file)
    rows = [Row(n, [depth, *cells]) for depth, (n, cells) in zip(depths, rows, strict=True)]
    return Records(file, iter([Row(0, [NESTING, "id", "name"]), *rows]), keyed=True)
