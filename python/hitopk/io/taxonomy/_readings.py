"""Tries every reading that a table's values propose, and takes one only if it stands alone."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from hitopk._utils.errors import HitopkError, HitopkWarning, Part, Remedy
from hitopk.io._names import first_few, fold
from hitopk.io.taxonomy import _cells as hint
from hitopk.io.taxonomy._cells import GUESS, SURE, WEAK, Cells, Proposal
from hitopk.io.taxonomy._codes import propose_codes, read_codes
from hitopk.io.taxonomy._json import NESTING
from hitopk.io.taxonomy._levels import propose_levels, read_levels
from hitopk.io.taxonomy._links import propose_links, read_children, read_edges, read_parents
from hitopk.io.taxonomy._nodes import Draft, path_label, split_names
from hitopk.io.taxonomy._places import propose_outline, propose_paths, read_outline, read_paths

LAYOUTS: dict[str, tuple[Callable[..., None], int, int, str]] = {
    "parents": (read_parents, 2, 3, "an id, a parent and optionally a name"),
    "children": (read_children, 2, 3, "an id, its children and optionally a name"),
    "edges": (read_edges, 2, 2, "a parent and a child"),
    "paths": (read_paths, 1, 2, "a path and optionally an id"),
    "codes": (read_codes, 1, 2, "a code and optionally a name"),
    "levels": (read_levels, 1, 1000, "one column per level"),
    "indented": (read_outline, 2, 3, "a depth, a name and optionally an id"),
}
"""Each layout's reader, the least and most columns that it takes, and what they are."""


def choose(
    cells: Cells, layout: str | None, names: Sequence[str], sep: str, dag: bool
) -> tuple[Proposal, Draft]:
    """Return the reading that the options give, or else the one with the best evidence."""

    def read(proposal: Proposal) -> Draft:
        draft = Draft(cells, proposal.sep or sep, dag)
        LAYOUTS[proposal.layout][0](draft, *proposal.columns)
        flat = draft.taxonomy.depth < 2 and draft.taxonomy.name(None) is None
        if flat and not (names or layout in ("paths", "indented")):
            raise _no_hierarchy(cells, layout, sep)
        if proposal.doubt:
            doubt = f"{cells.file}: {proposal.doubt}. It was read with "
            draft.notes.append(HitopkWarning(doubt, options(proposal), ".", kind="doubtful_layout"))
        return draft

    if layout and names:
        _, least, most, what = LAYOUTS[layout]
        if not least <= len(names) <= most:
            raise ValueError(f"the columns of the layout {layout!r} are {what}")
        proposals = [Proposal(SURE, layout, list(map(cells.find, names)))]
    else:
        proposals = _proposals(cells, layout, sep)
    for evidence in sorted({x.evidence for x in proposals}, reverse=True):
        drafts, faults = [], []
        for proposal in (x for x in proposals if x.evidence == evidence):
            try:
                drafts.append((proposal, read(proposal)))
            except ValueError as fault:
                faults.append(fault)
        if not drafts:  # A lesser reading would hide what is wrong with the true one.
            raise faults[0]
        proposal, draft = _only(drafts)
        if evidence == GUESS and not layout:
            raise HitopkError(
                f"{cells.file} shows no sure hierarchy. If {_example(draft)!r} is a path, read "
                "it with ",
                options(proposal),
                kind="doubtful_layout",
            )
        if proposal.layout == "parents":
            _check_agreement(draft)
        return proposal, draft
    raise _no_hierarchy(cells, layout, sep)


def options(proposal: Proposal) -> Remedy:
    """Return the keywords that give a reading."""
    titles = [column.title for column in proposal.columns if column]
    sep = {"sep": proposal.sep} if proposal.sep else {}
    return Remedy({"layout": proposal.layout, "columns": titles} | sep)


def _proposals(cells: Cells, layout: str | None, sep: str) -> list[Proposal]:
    first, *rest = columns = cells.columns
    if first.title == NESTING and layout in (None, "indented"):
        codes = [x for x in rest if x.says("id|code|key")]
        if not (codes or any(x.says("name|title|label|text") for x in rest)):
            coded = [x for x in rest if x.is_coded and x.is_full and not x.holds(r"[\d.]+")]
            codes = [x for x in rest if x.says(hint.ID) and not x.says(hint.PARENT)]
            codes = codes or [x for x in coded if not (x.is_measure or x.says(hint.DETAIL))]
        code = min(codes, key=lambda x: (not x.is_full, x.words != "id"), default=None)
        return [Proposal(SURE, "indented", [first, cells.name_beside(code), code])]
    found = list(propose_links(cells))
    if layout or not any(x.evidence == SURE for x in found):
        found += [*propose_levels(cells), *propose_codes(cells), *propose_outline(cells)]
        found += propose_paths(cells, sep)
    if layout is None:
        return found
    kin = {"parents", "edges"} if layout in ("parents", "edges") else {layout}
    least, most = LAYOUTS[layout][1:3]
    plain = [Proposal(WEAK, layout, columns[: least if most < 4 else most])]
    return [x for x in found if x.layout in kin] or plain * (len(columns) >= least)


def _is_nameless(proposal: Proposal) -> bool:
    headed = any(x and x.says(hint.PARENT) for x in proposal.columns)
    return proposal.layout in ("parents", "codes") and not (headed or proposal.columns[-1])


def _only(drafts: list[tuple[Proposal, Draft]]) -> tuple[Proposal, Draft]:
    """Return the reading that groups the rows as all the others do, or refuse."""
    if len(drafts) == 1:
        return drafts[0]
    groups = [(_groups(draft), proposal, draft) for proposal, draft in drafts]
    # Of readings that agree, the first is taken: one with names, in which every row fits.
    groups.sort(key=lambda x: (_is_nameless(x[1]), len(x[2].notes) > bool(x[1].doubt)))
    distinct: dict[frozenset[int], tuple[Proposal, Draft]] = {}
    for own, proposal, draft in groups:
        # One that only lacks some levels of another layout's tree is no rival to it.
        fuller = (x for other, x, _ in groups if own < other and not x.doubt)
        if all(x.layout == proposal.layout for x in fuller):
            distinct.setdefault(own, (proposal, draft))
    if len(distinct) == 1:
        return next(iter(distinct.values()))
    readings = list(distinct.values())
    first = readings[0][1]
    line = max(first.nodes, key=lambda n: len({_example(x, n) for _, x in readings}))
    parts: list[Part] = [f"{first.file} can be read in {len(readings)} ways, so choose one. "]
    parts.append(f"Line {line} is")
    for proposal, draft in readings:
        parts += [f"\n  {_example(draft, line)!r} with ", options(proposal)]
    raise HitopkError(*parts, kind="ambiguous_layout")


def _example(draft: Draft, line: int | None = None) -> str:
    """Return the path of a line, by default the last."""
    path = draft.taxonomy.path(draft.nodes[line or max(draft.nodes)])
    return path_label(tuple(map(str, path)), ">")


def _groups(draft: Draft) -> frozenset[int]:
    """Return a fingerprint of each set of rows that lies under one node."""
    graph = draft.taxonomy._graph
    sums, counts = [0] * len(graph), [0] * len(graph)
    for line, key in draft.nodes.items():
        node = graph.find(key) or 0
        sums[node] += hash(str(line))
        counts[node] += 1
    for node in reversed(graph.top_down[1:]):
        sums[graph.parents[node]] += sums[node]
        counts[graph.parents[node]] += counts[node]
    return frozenset(x for x, count in zip(sums, counts, strict=True) if 1 < count < counts[0])


def _check_agreement(draft: Draft) -> None:
    """Report the rows whose levels or path put them under another parent."""
    cells, taxonomy = draft.cells, draft.taxonomy
    levels = [x.cells for x in cells.columns if x.says(hint.NUMBERED + "( name)?")]
    paths = [tuple(filter(None, row)) for row in zip(*levels, strict=True)] * (len(levels) > 1)
    for proposal in () if paths else propose_paths(cells, draft.sep):
        texts = cells.texts(proposal.columns[0]) * (proposal.evidence > WEAK)
        paths = paths or [split_names(text, proposal.sep or draft.sep) for text in texts]
    path_of = {
        draft.nodes[n]: (n, path) for n, path in zip(cells.lines, paths, strict=False) if path
    }
    clashes = [
        f"{own!r} (line {path_of[own][0]}) has the parent {above!r}, {name!r}, but is listed "
        f"under {listed!r}"
        for above, own in (taxonomy.edges if taxonomy.is_tree else ())
        if above in path_of and own in path_of
        for name, listed in [(path_of[above][1][-1], ("the root", *path_of[own][1])[-2])]
        if fold(name) != fold(listed)
    ]
    if clashes:
        draft.notes.append(
            f"{cells.file} contradicts itself, and its parent column wins: {first_few(clashes)}."
        )


def _no_hierarchy(cells: Cells, layout: str | None, sep: str) -> HitopkError:
    """Say what was missing. Another separator is advised only if it gives a tree."""
    if layout:
        fault = f"{cells.file} shows no hierarchy in the layout {layout!r}"
        return HitopkError(fault, kind="no_hierarchy")
    advice: list[Part] = ["A list of a model's classes is what `hitopk decode --classes` takes"]
    # Where spaces split the lines, another `sep` would split them otherwise.
    for other in (".", ":", "::", "|", "/") * (cells.is_delimited or len(cells.columns) == 1):
        for proposal in propose_paths(cells, other):
            draft = Draft(cells, other, False)
            with suppress(ValueError):
                read_paths(draft, *proposal.columns)  # type: ignore[arg-type]
                paths = list(draft.nodes.values())
                # No group is the initial in "/a/abbey", the "http" of a link, or a sentence.
                junk = all(x[0] == x[1][0] for x in paths if x[1:])
                junk |= any(re.search(r"://|\. ", x) for x in cells.texts(proposal.columns[0])[:9])
                if len({x[0] for x in paths}) <= len(paths) / 2 and not junk:
                    advice = [f"If {max(paths, key=len)} is a path, pass ", Remedy({"sep": other})]
    titles = first_few([repr(x.title) for x in cells.columns])
    return HitopkError(
        f"{cells.file} shows no hierarchy. Of {titles}, none holds the ids of other rows, codes "
        f"that begin one another, groups of the rows, or paths with {sep!r}. ",
        *advice,
        ".",
        kind="no_hierarchy",
    )
