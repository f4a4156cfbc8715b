"""What must hold of any guess, whoever published the file."""

from hitopk.io._headings import DEPTH, ID, INDEX, NAME, NUMBERED, looks_coded
from hitopk.io._names import first_few, fold
from hitopk.io.taxonomy._cells import Column
from hitopk.io.taxonomy._codes import code_parents, lost_zeros
from hitopk.io.taxonomy._nodes import Draft, split_names
from hitopk.io.taxonomy.guess._places import propose_paths
from hitopk.io.taxonomy.guess._proposal import WEAK, Proposal


def flaw(proposal: Proposal, draft: Draft) -> str | None:
    """Say what a reading loses of its table, if anything."""
    cells, graph = draft.cells, draft.taxonomy._graph
    nodes = [graph.find(draft.nodes.get(line)) or 0 for line in cells.lines]
    used = {*proposal.options["columns"], *proposal.more.values()}
    spare = [x for x in cells.columns if x.title not in used and x.is_full and not x.is_measure]
    codes = [x for x in spare if x.is_coded and x.variety > 0.5 and not x.says(f"{INDEX}|{DEPTH}")]
    titles = [x for x in spare if x.says(NAME) and x.variety > 0.7 and not x.is_coded]
    names = [str(graph.names[node]) for node in nodes]
    if titles and looks_coded(names):
        return f"it leaves out the titles in {titles[0].title!r}"
    if titles and len(set(nodes)) < 0.7 * len(nodes) and any(x.says(ID) for x in codes):
        return "it makes one node of rows that have their own ids and titles"

    for column in (x for x in codes if x.variety < 1 and x.holds(r"0|[1-9]\d*")):
        if not graph.labels_are_paths:
            break
        code = dict(zip(nodes, column.cells, strict=True))
        links = [(code[x], code[up]) for x in code if (up := graph.parents.get(x)) in code]
        nested = sum(own != above and own.startswith(above) for own, above in links)
        if len(code) > len(column.values) and nested > len(links) / 2:
            raise lost_zeros(cells, column, "they nest, and yet some repeat")

    paths = {str(x): draft.taxonomy.path(x) for x in draft.taxonomy.leaves()}
    if proposal.layout == "levels" and looks_coded([*paths]) and not graph.labels_are_paths:
        parents = code_parents(cells, Column("", None, [*paths]), [])
        beside = [
            (up, x)
            for x, up in parents.items()
            if up in paths and paths[up][:-1] == paths[x][: len(paths[up]) - 1]
        ]
        if len(beside) > len(paths) / 2:
            return "the group {!r} is a class beside its member {!r}".format(*beside[0])
    return None


def note_contradictions(draft: Draft) -> None:
    """Report the rows whose levels or path put them under another parent."""
    cells, taxonomy = draft.cells, draft.taxonomy
    levels = [x.cells for x in cells.columns if x.says(NUMBERED + "( name)?")]
    paths = [tuple(filter(None, row)) for row in zip(*levels, strict=True)] * (len(levels) > 1)
    for proposal in () if paths else propose_paths(cells, draft.sep):
        texts = cells.texts(proposal.columns[0]) * (proposal.evidence > WEAK)
        paths = paths or [split_names(text, proposal.more.get("sep", draft.sep)) for text in texts]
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
