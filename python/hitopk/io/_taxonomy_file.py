"""Works out a taxonomy file's layout, and reads the layouts that are lines of text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import dropwhile
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args

from hitopk._checks import as_list
from hitopk._taxonomy import Taxonomy, graph_of
from hitopk.io._cells import Cells, is_heading
from hitopk.io._codes import looks_coded
from hitopk.io._labels import NodeFinder
from hitopk.io._nodes import from_indented
from hitopk.io._records import ASIDE, HEAD, ONE_COLUMN, Row, find_separator, object_rows, parse_json
from hitopk.io._source import StrPath, open_source, read_lines, warn
from hitopk.io._table import Reading, Records, open_table, read_records, text_records
from hitopk.io._taxonomy_json import (
    as_records,
    from_json,
    is_class_index,
    unwrapped,
    without_repeats,
)
from hitopk.io._taxonomy_table import TableReader

Layout: TypeAlias = Literal["paths", "parents", "levels", "codes", "edges", "indented", "json"]
Line: TypeAlias = tuple[int, str]
T = TypeVar("T", str, Row)

MAX_CHARACTERS = 2**27

_ID_FIRST = re.compile(r"(\S+?)(?:\s+[-–:=|]\s+|:\s+|\s*[\t,;]\s*)(.+)")
_CODE_FIRST = re.compile(r"(\S+)\s+(?:[-–:=|]\s+)?(.+)")
_INDENT = re.compile(r"[\s│├└─]*(?:[-*+•] +)?")


def read_taxonomy(
    path: StrPath,
    *,
    layout: Layout | None = None,
    columns: Sequence[str] | None = None,
    sep: str = ">",
    dag: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Taxonomy:
    """Read a taxonomy from text, CSV, xlsx, Parquet or JSON, compressed or not.

    Where the file has ids they are the labels, as text, and `Taxonomy.path`
    gives the names. A file that contradicts itself gets a `UserWarning`.

    Parameters
    ----------
    path : str or path-like
    layout : str, optional
        How the file gives the hierarchy. By default it is worked out.

        - "paths": ``A > B`` on each line or in a column, with or without ids.
        - "parents": a column of ids and one of their parents' ids.
        - "levels": one column per level.
        - "codes": codes whose prefix is their parent, as 111 is under 11.
        - "edges": a parent and a child on each line.
        - "indented": a name on each line, indented under its parent.
        - "json": nested objects.
    columns : sequence of str, optional
        The headings to read, for a given `layout`: (path, id), (id, parent, name),
        the levels from the top, (code, name) or (parent, child). A last id or
        name is optional.
    sep : str, default=">"
        What separates the names in a path.
    dag : bool, default=False
        Whether a node may have several parents.
    encoding : str, optional
        By default UTF-8, UTF-16 or Windows-1252, whichever the file is.
    sheet : str, optional
        The sheet of a workbook. By default the fullest one.

    Returns
    -------
    Taxonomy

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "crops.csv")
    ...     _ = file.write_text("code,title\\n01,Crops\\n011,Cereals\\n0110,Wheat\\n012,Fruit\\n")
    ...     taxonomy = read_taxonomy(file)
    >>> taxonomy.classes
    ('0110', '012')
    >>> taxonomy.path("0110")
    ('Crops', 'Cereals', 'Wheat')
    """
    if layout is not None and layout not in get_args(Layout):
        raise ValueError(f"layout must be one of {get_args(Layout)}, not {layout!r}")
    if not sep:
        raise ValueError("sep cannot be empty")
    wanted = [] if columns is None else as_list(columns, "columns")
    if wanted and layout in (None, "indented", "json"):
        raise ValueError("columns needs the layout of a table, to say what the columns are")

    with open_source(path) as source:
        file = source.name
        if source.kind == "text":
            lines = list(_bounded(read_lines(source, encoding), file))
            found = _read_text(lines, file, layout, wanted, sep, dag)
        elif layout in ("indented", "json"):
            raise ValueError(f"{file} is a table, and the layout {layout!r} is one of text")
        else:
            records = read_records(source, wanted, Reading(sheet=sheet))
            found = records._replace(rows=_bounded(records.rows, file))
        if isinstance(found, Records):
            # JSON may hold a table, whose own layout is still to be worked out.
            reader = TableReader(Cells(found, wanted), sep, dag)
            found = reader.read(None if layout == "json" else layout, wanted)
    if found is None and layout is not None:
        raise ValueError(f"{file} shows no hierarchy in the layout {layout!r}")
    if found is None or (layout is None and found.depth < 2 and found.name(None) is None):
        raise ValueError(
            f"{file} shows no hierarchy: no parent column, levels, nested codes, indentation, or "
            f"paths with {sep!r}. Give its layout, or what separates the names in its paths. A "
            "list of a model's classes is what `hitopk decode --classes` takes."
        )
    return found


class TaxonomyFile(NamedTuple):
    """What a taxonomy's file was found to hold."""

    taxonomy: Taxonomy
    descriptions: dict[Any, list[str]]


def read_descriptions(
    path: StrPath, fields: Sequence[str] | None = None, **options: Any
) -> dict[Any, list[str]]:
    """Read what a taxonomy's file says about its nodes, for `TextClassifier`.

    Parameters
    ----------
    path : str or path-like
    fields : sequence of str, optional
        The headings of a table, or the keys of JSON's records, that hold the texts.
    **options
        As for `read_taxonomy`.

    Returns
    -------
    dict from node to list of str
        Nodes are named as in ``read_taxonomy(path, **options)``. One with no text is left out.
    """
    return read_taxonomy_file(path, fields, **options).descriptions


def read_taxonomy_file(path: StrPath, fields: Sequence[str] | None, **options: Any) -> TaxonomyFile:
    """Read a taxonomy together with its descriptions."""
    taxonomy = read_taxonomy(path, **options)
    graph, finder = graph_of(taxonomy), NodeFinder(taxonomy)
    texts: dict[Any, list[str]] = {}
    if fields:
        reading = Reading(options.get("encoding"), options.get("sheet"))
        with open_table(path, fields, reading) as table:
            places = list(map(table.find, fields))
            for _, cells in table.rows:
                nodes = [node for cell in cells if (node := finder.find(cell))]
                if nodes and (found := [cells[i] for i in places if cells[i]]):
                    own = graph.key(max(nodes, key=graph.depths.__getitem__))
                    texts.setdefault(own, []).extend(found)
    return TaxonomyFile(taxonomy, texts)


def _bounded(items: Iterable[T], file: str) -> Iterator[T]:
    size = 0
    for item in items:
        size += 16 + (len(item) if isinstance(item, str) else sum(len(x) + 1 for x in item.cells))
        if size > MAX_CHARACTERS:
            raise ValueError(f"{file} is over a taxonomy's limit of {MAX_CHARACTERS >> 20} MiB")
        yield item


def _read_text(
    lines: list[str], file: str, layout: str | None, wanted: list[str], sep: str, dag: bool
) -> Taxonomy | Records | None:
    """Return a text file's taxonomy, or its rows if it is a table."""
    lines = ["\n" if _is_comment(line, sep) else line for line in lines]
    filled = [(number, line.rstrip()) for number, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        raise ValueError(f"{file} is empty")
    texts = [text for _, text in filled]
    if layout == "json" or re.match(r'\s*(\{\s*["}]|\[\s*["{\[\]])', "".join(texts[:3])):
        if len(texts) > 1 and all(text.lstrip()[0] + text[-1] == "{}" for text in texts):
            return text_records(lines, file)
        return _read_json("".join(lines), file, sep, dag)

    separator = find_separator(lines[:HEAD], wanted)
    headed = wanted or any(_is_header(text.split(separator)) for text in texts[:20])
    has_paths = sum(sep in text for text in texts) >= len(texts) / 3
    if layout == "indented" or not (
        layout or headed or has_paths or not _is_indented(texts, separator)
    ):
        return _read_indented(filled, file, sep, dag)
    if headed or (has_paths and _is_delimited(texts, separator, sep)):
        return text_records(lines, file, wanted)
    if layout == "paths" or (layout is None and has_paths):
        return _path_records(filled, file, sep)
    if separator == ONE_COLUMN or _all_split(texts, _CODE_FIRST, separator):
        pairs = [Row(number, text.split()) for number, text in filled]
        pairs = list(dropwhile(_is_title, pairs))
        if len(pairs) > len(filled) / 2 and all(len(row.cells) == 2 for row in pairs):
            return Records(file, iter(pairs))
        if _all_split(texts, _CODE_FIRST, separator):
            return Records(file, iter(_split(filled, _CODE_FIRST, file)))
    return text_records(lines, file)


def _is_comment(line: str, sep: str) -> bool:
    """Whether a line is a comment, rather than a path or a row that starts with "#"."""
    text = line.strip()
    if text.startswith("#"):
        return text[1:2] in " #" or not re.search(rf"[,;\t]|{re.escape(sep)}", text)
    return bool(ASIDE.match(text))


def _is_header(cells: list[str]) -> bool:
    cells = [cell for cell in cells if cell.strip()]
    return len(cells) > 1 and sum(map(is_heading, cells)) > len(cells) / 2


def _is_title(row: Row) -> bool:
    return len(row.cells) != 2 and not looks_coded(row.cells[:1])


def _is_delimited(texts: list[str], separator: str, sep: str) -> bool:
    """Whether every path has a cell beside it. A comma in a name has a space after it."""
    beside = re.compile(r',(?! )|", ' if separator == "," else re.escape(separator))
    paths = [text.rstrip(",;") for text in texts if sep in text]
    return separator != sep and all(map(beside.search, paths))


def _is_indented(texts: list[str], separator: str) -> bool:
    """Whether lines are indented as an outline's are, and not by a stray space."""
    if any("\t" in text.strip() for text in texts) or all(separator in x.strip() for x in texts):
        return False
    indents = [len(text) - len(_INDENT.sub("", text, count=1)) for text in texts]
    return len(texts) - indents.count(min(indents)) >= len(texts) / 3


def _all_split(texts: list[str], pattern: re.Pattern[str], separator: str = ONE_COLUMN) -> bool:
    """Whether nearly every line starts with an id of its own."""
    ids = [match[1] for text in texts if (match := pattern.fullmatch(text.strip()))]
    ids = [code for code in ids if separator not in code]
    return len(ids) >= 0.75 * len(texts) and len(set(ids)) > len(ids) / 2 and looks_coded(ids)


def _split(lines: list[Line], pattern: re.Pattern[str], file: str) -> list[Row]:
    rows = []
    for number, text in lines:
        if not (match := pattern.fullmatch(text.strip())):
            raise ValueError(f"{file}, line {number}: {text[:60]!r} has no id, as other lines do")
        rows.append(Row(number, [match[1], _unquoted(match[2])]))
    return rows


def _unquoted(text: str) -> str:
    return text[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', text) else text


def _path_records(lines: list[Line], file: str, sep: str) -> Records:
    """Return path lines as a table. They are not CSV, since names hold bare commas."""
    lines = [(number, _unquoted(text.strip().rstrip(",;"))) for number, text in lines]
    lines = lines[_count_title_lines(lines, file, sep) :]
    if _all_split([text for _, text in lines], _ID_FIRST):
        lines = list(dropwhile(lambda x: sep not in x[1] and not _ID_FIRST.fullmatch(x[1]), lines))
        rows = [Row(0, ["id", "path"]), *_split(lines, _ID_FIRST, file)]
    else:
        rows = [Row(0, ["path"]), *(Row(number, [text]) for number, text in lines)]
    return Records(file, iter(rows), keyed=True)


def _count_title_lines(lines: list[Line], file: str, sep: str) -> int:
    """Count the lines above a list of paths: down to a heading, or a title set apart."""
    for place, (_, text) in enumerate(lines[:5]):
        if sep in text or any(other.startswith(text) for _, other in lines[place + 1 :]):
            break
        if is_heading(text):
            return place + 1
    if len(lines) > 2 and lines[1][0] - lines[0][0] > 1 == lines[2][0] - lines[1][0]:
        number, text = lines[0]
        if sep not in text and not _ID_FIRST.fullmatch(text) and not lines[1][1].startswith(text):
            warn(f"{file}, line {number}: {text!r} was read as a title, not as a class.")
            return 1
    return 0


def _read_indented(lines: list[Line], file: str, sep: str, dag: bool) -> Taxonomy:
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
        depths.append(len(open_indents) - 1)
        names.append((number, name))
    if _all_split([name for _, name in names], _CODE_FIRST):
        rows = _split(names, _CODE_FIRST, file)
    else:
        rows = [Row(number, ["", name]) for number, name in names]
    items = ((n, depth, code, name) for depth, (n, (code, name)) in zip(depths, rows, strict=True))
    return from_indented(items, file, sep, dag)


def _read_json(text: str, file: str, sep: str, dag: bool) -> Taxonomy | Records | None:
    hook = partial(without_repeats, file=file)
    value = parse_json(text, file, parse_int=str, parse_float=str, object_pairs_hook=hook)
    if is_class_index(value):
        return None
    value = unwrapped(value)
    records = as_records(value, sep)
    if records is None:
        return from_json(value, text, file, sep, dag)
    return Records(file, object_rows(enumerate(records, 1), file), keyed=True)
