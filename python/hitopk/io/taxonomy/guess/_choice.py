"""Tries every reading that a table's values propose, and takes one only if it stands alone."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hitopk._utils.errors import HitopkError, HitopkWarning, Part, Remedy
from hitopk.io import _headings as hint
from hitopk.io._names import first_few
from hitopk.io.taxonomy._cells import Cells
from hitopk.io.taxonomy._codes import refuse_mangled
from hitopk.io.taxonomy._json import NESTING
from hitopk.io.taxonomy._layouts import LAYOUTS, read_layout
from hitopk.io.taxonomy._nodes import Draft, path_label
from hitopk.io.taxonomy.guess._checks import flaw, note_contradictions
from hitopk.io.taxonomy.guess._levels import propose_levels
from hitopk.io.taxonomy.guess._links import propose_links
from hitopk.io.taxonomy.guess._places import propose_codes, propose_outline, propose_paths
from hitopk.io.taxonomy.guess._proposal import (
    GUESS,
    SURE,
    WEAK,
    Proposal,
    id_beside,
    name_beside,
)


def guess(
    cells: Cells, layout: str | None, given: Mapping[str, Any]
) -> tuple[dict[str, Any], Draft]:
    """Return the options with the best evidence, to add to those `given`, and their tree."""

    def read(proposal: Proposal) -> Draft:
        draft = read_layout(cells, **{**given, **proposal.options, **_beside(given)})
        flat = draft.taxonomy.depth < 2 and draft.taxonomy.name(None) is None
        if flat and layout not in ("paths", "indented"):
            raise _no_hierarchy(cells, layout)
        if proposal.doubt:
            doubt = f"{cells.file}: {proposal.doubt}. It was read with "
            remedy = Remedy(proposal.options)
            draft.notes.append(HitopkWarning(doubt, remedy, ".", kind="doubtful_layout"))
        return draft

    for column in cells.columns:
        if column.is_coded and (column.says("id|code") or column is cells.columns[0]):
            refuse_mangled(cells, column)
    proposals, flawed = _proposals(cells, layout, given), []
    for evidence in sorted({x.evidence for x in proposals}, reverse=True):
        drafts, faults = [], []
        for proposal in (x for x in proposals if x.evidence == evidence):
            try:
                draft = read(proposal)
                if reason := evidence < SURE and not layout and flaw(proposal, draft):
                    flawed.append((proposal, draft, f", though {reason}"))
                else:
                    drafts.append((proposal, draft))
            except ValueError as fault:
                faults.append(fault)
        if drafts:
            if all(x.doubt for x, _ in drafts):  # Then a flaw is no worse.
                drafts += [(x, y) for x, y, _ in flawed if x.evidence >= evidence]
            proposal, draft = _only(drafts)
            if evidence == GUESS and not layout:
                raise _offer(proposal, draft)
            if proposal.layout == "parents":
                note_contradictions(draft)
            return proposal.options | _beside(given), draft
        if faults:  # A lesser reading would hide what is wrong with the true one.
            raise faults[0]
    raise _offer(*flawed[0]) if flawed else _no_hierarchy(cells, layout)


def _beside(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in given.items() if name not in ("sep", "dag")}


def _offer(proposal: Proposal, draft: Draft, caveat: str = "") -> HitopkError:
    return HitopkError(
        f"{draft.file} shows no sure hierarchy. If {_example(draft)!r} is a path{caveat}, "
        "read it with ",
        Remedy(proposal.options),
        kind="doubtful_layout",
    )


def _proposals(cells: Cells, layout: str | None, given: Mapping[str, Any]) -> list[Proposal]:
    first, *rest = columns = cells.columns
    if "code_levels" in given:
        code = next((x for x in columns if x.says("code")), id_beside(cells) or first)
        return [Proposal(SURE, "codes", [code, name_beside(cells, code)])]
    if first.title == NESTING and layout in (None, "indented"):
        codes = [x for x in rest if x.says("id|code|key")]
        if not (codes or any(x.says("name|title|label|text") for x in rest)):
            coded = [x for x in rest if x.is_coded and x.is_full and not x.holds(r"[\d.]+")]
            codes = [x for x in rest if x.says(hint.ID) and not x.says(hint.PARENT)]
            codes = codes or [x for x in coded if not (x.is_measure or x.says(hint.DETAIL))]
        own = min(codes, key=lambda x: (not x.is_full, x.words != "id"), default=None)
        return [Proposal(SURE, "indented", [first, name_beside(cells, own) or own, own])]
    found = list(propose_links(cells))
    if layout or not any(x.evidence == SURE for x in found):
        found += [
            *propose_levels(cells),
            *propose_codes(cells, given["sep"]),
            *propose_outline(cells),
        ]
        found += propose_paths(cells, given["sep"])
    if layout is None:
        return found
    kin = {"parents", "edges"} if layout in ("parents", "edges") else {layout}
    least, most = LAYOUTS[layout][1:3]
    plain = [Proposal(WEAK, layout, columns[: least if most < 4 else most])]
    return [x for x in found if x.layout in kin] or (plain if len(columns) >= least else [])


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
        parts += [f"\n  {_example(draft, line)!r} with ", Remedy(proposal.options)]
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


def _no_hierarchy(cells: Cells, layout: str | None) -> HitopkError:
    """Say what was missing, and advise an option that would give a tree."""
    advice: list[Part] = ["A list of a model's classes is what `hitopk decode --classes` takes."]
    code = id_beside(cells)
    if floats := next((x for x in cells.columns if x.filled and x.holds(r"\d+\.0")), None):
        cause = f"If {floats.title!r} holds codes, they were saved as numbers, such as "
        advice[:0] = [f"{cause}{floats.filled[0]}: save them as text. "]
    elif code and len({re.sub(r"[^\W_]", "9", x) for x in code.values}) == 1:
        advice[:0] = [
            "If its codes begin with those of their groups, pass ",
            code_levels_for(code.filled[0]),
            ". ",
        ]
    # Where spaces split the lines, another `sep` would split them otherwise.
    for other in (".", ":", "::", "|", "/") * (cells.is_delimited or len(cells.columns) == 1):
        for proposal in propose_paths(cells, other):
            with suppress(ValueError):
                taxonomy = read_layout(cells, **proposal.options, sep=other, dag=False).taxonomy
                paths = list(map(taxonomy.path, taxonomy.classes))
                # No group is the initial in "/a/abbey", the "http" of a link, or a sentence.
                junk = all(x[0] == x[1][0] for x in paths if x[1:])
                junk |= any(re.search(r"://|\. ", x) for x in cells.texts(proposal.columns[0])[:9])
                if len({x[0] for x in paths}) <= len(paths) / 2 and not junk:
                    advice = [f"If {max(paths, key=len)} is a path, pass ", Remedy({"sep": other})]
    titles = first_few([repr(x.title) for x in cells.columns])
    fault = f" in the layout {layout!r}. "
    if not layout:
        fault = (
            f". Of {titles}, none holds the ids of other rows, codes that begin one another, "
            "groups of the rows, or paths. "
        )
    return HitopkError(f"{cells.file} shows no hierarchy{fault}", *advice, kind="no_hierarchy")


def code_levels_for(code: str) -> Remedy:
    """Return an example of `code_levels` that would fit a code."""
    count = len(re.findall(r"[^\W_]", code))
    letters = len(re.split(r"\d", code)[0]) if re.search(r"\d", code) else 0  # Such as a country.
    levels = (
        range(min(letters, count) or 1, count + 1) if count < 6 else [*range(2, count, 2), count]
    )
    return Remedy({"code_levels": tuple(levels)})
