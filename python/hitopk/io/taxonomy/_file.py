"""Reads a taxonomy's file, and what it says about the nodes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args

from hitopk._taxonomy.numbering import check_sep
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.checks import as_list
from hitopk._utils.errors import Remedy
from hitopk.io._records import Row, listed
from hitopk.io._source import StrPath, open_source, read_lines, warn
from hitopk.io._table import Reading, check_reading, read_records
from hitopk.io.taxonomy._cells import Cells, rows_of
from hitopk.io.taxonomy._codes import check_levels
from hitopk.io.taxonomy._json import NESTING
from hitopk.io.taxonomy._layouts import read_layout
from hitopk.io.taxonomy._text import taxonomy_records
from hitopk.io.taxonomy._vocabularies import DESCRIPTIONS

Layout: TypeAlias = Literal[
    "paths", "parents", "children", "levels", "codes", "edges", "indented", "json"
]
T = TypeVar("T", str, Row)

MAX_CHARACTERS = 2**27


class TaxonomyFile(NamedTuple):
    """What a taxonomy's file was found to hold, and how it was read."""

    taxonomy: Taxonomy
    descriptions: dict[Any, list[str]]
    layout: str | Remedy
    """The name of a syntax that needs no options, or the options that give this reading."""
    notations: dict[str, str]
    """The id of each code that SKOS gives one concept."""


def read_taxonomy(
    path: StrPath,
    *,
    layout: Layout | None = None,
    columns: Sequence[str] | None = None,
    sep: str = ">",
    dag: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    code_levels: Sequence[int] | None = None,
    id_column: str | None = None,
    name_column: str | None = None,
    header: int | None = None,
    delimiter: str | None = None,
) -> Taxonomy:
    """Read a taxonomy from text, CSV, xlsx, Parquet, JSON, SKOS, OWL or OBO, compressed or not.

    Where the file has ids they are the labels, as text, and `Taxonomy.path`
    gives the names. A file that contradicts itself gets a `UserWarning`. One that
    can be read as several trees is refused, with the options that choose each.

    Parameters
    ----------
    path : str or path-like
    layout : str, optional
        How the file gives the hierarchy, by default as its values show. Each takes
        the `columns` in brackets, where a last id or name is optional.

        - "paths" (path, id): ``A > B`` on each line or in a column.
        - "parents" (id, parent, name): ids beside their parents' ids.
        - "children" (id, children, name): ids beside lists of their children's.
        - "levels": a column, or a code and a name, for each level from the top.
        - "codes" (code, name): 111 is under 11, and 7110 under 7100.
        - "edges" (parent, child): one link on each line.
        - "indented" (depth, name, id): an outline, by indentation or by a column.
        - "json": JSON of any shape.
    columns : sequence of str, optional
        The headings to read, for a given `layout`. Nothing is then guessed. "column 2" is the
        second, whatever its heading.
    sep : str, default=">"
        What separates the names in a path.
    dag : bool, default=False
        Whether a node may have several parents.
    encoding : str, optional
        By default it is detected.
    sheet : str, optional
        The sheet of a workbook. By default the fullest one.
    code_levels : sequence of int, optional
        For codes whose groups have no rows: how many letters and digits a code has at each
        level. With ``[1, 2, 4]``, 1234 is under 12, which is under 1.
    id_column, name_column : str, optional
        For the layout "levels": the column of each row's own id, and of its own name.
    header : int, optional
        The line of the header, or 0 if there is none. By default it is detected.
    delimiter : str, optional
        What separates the cells of a text file. By default it is detected.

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
    reading = {"encoding": encoding, "sheet": sheet, "header": header, "delimiter": delimiter}
    more = {"code_levels": code_levels, "id_column": id_column, "name_column": name_column}
    return read_taxonomy_file(path, (), layout, columns, sep, dag, **reading, **more).taxonomy


def read_descriptions(
    path: StrPath, fields: Sequence[str] | None = None, **options: Any
) -> dict[Any, list[str]]:
    """Read what a taxonomy's file says about its nodes, for `TextClassifier`.

    Parameters
    ----------
    path : str or path-like
    fields : sequence of str, optional
        The headings of a table, or the keys of JSON's records, that hold the texts.
        By default, the definitions and synonyms of SKOS and OBO.
    **options
        As for `read_taxonomy`.

    Returns
    -------
    dict from node to list of str
        Nodes are named as in ``read_taxonomy(path, **options)``. One with no text is left out.
    """
    return read_taxonomy_file(path, fields, **options).descriptions


def read_taxonomy_file(
    path: StrPath,
    fields: Sequence[str] | None,
    layout: str | None = None,
    columns: Sequence[str] | None = None,
    sep: str = ">",
    dag: bool = False,
    **options: Any,
) -> TaxonomyFile:
    """Read a taxonomy together with its descriptions."""
    if layout is not None and layout not in get_args(Layout):
        raise ValueError(f"layout must be one of {get_args(Layout)}, not {layout!r}")
    check_sep(sep)
    wanted = [] if columns is None else as_list(columns, "columns")
    if wanted and layout in (None, "json"):
        raise ValueError("columns needs the layout of a table, to say what the columns are")

    given: dict[str, Any] = {"sep": sep, "dag": dag}
    for name, needed in {
        "code_levels": "codes",
        "id_column": "levels",
        "name_column": "levels",
    }.items():
        if (value := options.pop(name, None)) is not None:
            given[name] = tuple(check_levels(value)) if name == "code_levels" else value
            if (layout := layout or needed) != needed:
                raise ValueError(f"{name} is an option of the layout {needed!r}, not of {layout!r}")

    with open_source(path) as source:
        file, reading = source.name, Reading(**options)
        check_reading(source, reading)
        if source.kind == "text":
            lines = list(_bounded(read_lines(source, reading.encoding), file))
            syntax, records = taxonomy_records(lines, file, layout, wanted, sep, reading)
        else:
            syntax, records = "table", read_records(source, wanted, reading)
        cells = Cells(records._replace(rows=_bounded(records.rows, file)), wanted, reading.header)
    nested, standard = cells.columns[0].title == NESTING, syntax in ("skos", "obo")
    if layout and (
        syntax != "json"
        if layout == "json"
        else standard or (nested and layout != "indented" and not wanted)
    ):
        raise ValueError(f"{file} is not in the layout {layout!r}")
    if standard:
        layout, wanted = "parents", ["id", "parent", "name"]
    if layout and wanted:
        draft = read_layout(cells, layout, wanted, **given)
        chosen = {"layout": layout, "columns": wanted}
    else:
        from hitopk.io.taxonomy.guess._choice import guess

        chosen, draft = guess(cells, None if layout == "json" else layout, given)
    chosen |= {
        key: given[key] for key, usual in (("sep", ">"), ("dag", False)) if given[key] != usual
    }
    if standard and draft.taxonomy.depth < 2:
        raise ValueError(f"{file} shows no hierarchy: nothing has a broader concept or an is_a")
    for note in draft.notes:
        warn(note)

    graph, texts = draft.taxonomy._graph, dict[Any, dict[str, None]]()
    for field in DESCRIPTIONS * standard if fields is None else as_list(fields, "fields"):
        for line, cell in zip(cells.lines, cells.find(field).cells, strict=True):
            if (node := graph.find(draft.nodes[line])) and (found := listed(cell)):
                texts.setdefault(graph.key(node), {}).update(dict.fromkeys(found))
    how = "indented" if nested and syntax == "table" else syntax
    descriptions = {node: list(x) for node, x in texts.items()}
    owners: dict[str, list[str]] = {}
    for own, cell in (
        rows_of([cells.find("id"), cells.find("notation")]) if syntax == "skos" else ()
    ):
        for notation in listed(cell):
            owners.setdefault(notation, []).append(own)
    notations = {code: found[0] for code, found in owners.items() if len(set(found)) == 1}
    return TaxonomyFile(
        draft.taxonomy, descriptions, how if nested or standard else Remedy(chosen), notations
    )


def _bounded(items: Iterable[T], file: str) -> Iterator[T]:
    size = 0
    for item in items:
        size += 16 + (len(item) if isinstance(item, str) else sum(len(x) + 1 for x in item.cells))
        if size > MAX_CHARACTERS:
            raise ValueError(f"{file} is over a taxonomy's limit of {MAX_CHARACTERS >> 20} MiB")
        yield item
