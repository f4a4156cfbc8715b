"""Reads SKOS, OWL and OBO as records. Their parsers get the text, and so open nothing."""

import io
import re
from collections import Counter, defaultdict
from typing import Any

from hitopk._utils.checks import import_extra
from hitopk.io._source import blamed

DESCRIPTIONS = ("definition", "synonyms")
"""The fields that describe a node, unless others are asked for."""

_DOWNWARD = {"narrower": "broader", "generalizes": "specializes", "hasPart": "isPartOf"}
# A concept's parents are its links of the first of these kinds that it has.
_LINKS = ["broader", "broaderPreferred", "broaderGeneric", "specializes", "broaderInstantial"]
_LINKS += ["broaderInstantive", "broaderPartitive", "isPartOf", "broaderTransitive"]
_SYNTAXES = {
    "RDF_XML": r"\s*<(?s:.*)22-rdf-syntax-ns#",
    "TURTLE": r"(\s*#.*\n)*\s*((?i:@?prefix\s+[\w.-]*:|@?base)\s*<|<\w+:[^<>\s]*>\s+(<|a\s))",
    "JSON_LD": r'\s*[\[{](?=(?s:.*)"@id")(?s:.*)/skos/core#',
}


def rdf_syntax(start: str) -> str | None:
    """Name the syntax of RDF that a text starts in, if any."""
    return next((name for name, mark in _SYNTAXES.items() if re.match(mark, start)), None)


def skos_records(text: str, file: str, syntax: str) -> list[dict[str, Any]]:
    """Return each concept, with its texts in English, or else in the commonest language."""
    rdf = import_extra("pyoxigraph", package="pyoxigraph", extra="formats", purpose="SKOS")
    if re.search(r"""<!ENTITY(?!\s+[\w.-]+\s+("[^"&]{0,200}"|'[^'&]{0,200}'))""", text):
        raise ValueError(f"{file} declares an XML entity that is external, nested or long")
    facts: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    text = re.sub(r"^\s*<\?xml[^>]*>", "", text)  # It is decoded, whatever this says.
    with blamed(f"{file} is not readable RDF"):
        for x in rdf.parse(text, getattr(rdf.RdfFormat, syntax), base_iri="file:", lenient=True):
            own, term = x.subject.value, re.split("[#/]", x.predicate.value)[-1]
            if "purl.org/dc/" not in x.predicate.value:  # Its parts are those of a document.
                facts[own]["literalForm" if term == "value" else term].append(x.object)
    parents = _concepts(facts, rdf.NamedNode)

    def literals(own: str, term: str) -> list[tuple[str, str]]:
        """Return (language, text) pairs. SKOS-XL puts a resource between a concept and a text."""
        found = facts[own][term]
        found = [
            y
            for x in found
            for y in ([x] if isinstance(x, rdf.Literal) else facts[x.value]["literalForm"])
        ]
        return [((getattr(x, "language", "") or "").partition("-")[0], x.value) for x in found]

    names = {own: literals(own, "prefLabel") or literals(own, "label") for own in parents}
    counts = Counter(language for found in names.values() for language, _ in found)
    chosen = max(counts, key=lambda x: counts[x] * {"en": 2.1, "": 2}.get(x, 1), default="")
    terms = {"definition": "definition", "synonyms": "altLabel", "note": "scopeNote"}
    return [
        {
            "id": own,
            "parent": list(above),
            "name": min(names[own], key=lambda x: (x[0] != chosen, x[0]), default=("", ""))[1],
            "notation": [text for _, text in literals(own, "notation")],
            **{
                field: [text for language, text in literals(own, term) if language in (chosen, "")]
                for field, term in terms.items()
            },
        }
        for own, above in parents.items()
    ]


def _concepts(facts: dict[str, dict[str, list[Any]]], named: Any) -> dict[str, list[str]]:
    """Return the parents of each concept that is not deprecated, or else of each class of OWL."""
    links: dict[str, dict[str, dict[str, None]]] = {}

    def link(child: str, kind: str, parent: str) -> None:
        links.setdefault(parent, {})
        links.setdefault(child, {}).setdefault(kind, {})[parent] = None

    for own, said in list(facts.items()):
        if any(x.value.endswith("core#Concept") for x in said["type"]):
            links.setdefault(own, {})
        for term, others in list(said.items()):
            kind = re.sub("|".join(_DOWNWARD), lambda x: _DOWNWARD[x[0]], term)
            for other in (x.value for x in others if kind in _LINKS and x.value != own):
                parent, child = (other, own) if kind == term else (own, other)
                link(child, kind, parent)
    if not links:
        for own, said in list(facts.items()):
            kinds = {x.value.rpartition("#")[2] for x in said["type"]}
            if (said["subClassOf"] or "Class" in kinds) and re.match(r"\w+:(?!.*owl#Thing)", own):
                links.setdefault(own, {})
            for x in said["subClassOf"] if own in links else ():
                if isinstance(x, named) and not x.value.endswith("owl#Thing"):
                    link(own, "broader", x.value)

    def nearest(own: str) -> list[str]:
        """A transitive link also leads to the parents' parents, which are left out."""
        kind = next((kind for kind in _LINKS if links[own].get(kind)), "")
        above = links[own].get(kind, {})
        further = {x for up in above for found in links[up].values() for x in found}
        return [x for x in above if kind != "broaderTransitive" or x not in further]

    flags = {
        x: [y.value.lower() for y in facts[x]["deprecated"] + facts[x]["status"]] for x in links
    }
    dead = {x for x in links if any(re.fullmatch("true|1|(.*/)?deprecated", y) for y in flags[x])}
    gone = {own: nearest(own) for own in dead}
    return {own: _living(nearest(own), gone) for own in links if own not in dead}


def _living(parents: list[str], gone: dict[str, list[str]]) -> list[str]:
    """Put in place of each parent that is `gone` its nearest ancestors that are not."""
    found, stack = dict[str, None](), parents[::-1]
    while stack:
        if (own := stack.pop()) not in found:
            found[own] = None
            stack += gone.get(own, [])[::-1]
    return [own for own in found if own not in gone]


def obo_records(text: str, file: str) -> list[dict[str, Any]]:
    """Return each term that is not obsolete, under those that it `is_a`, or else is `part_of`."""
    obo = import_extra("obonet", package="obonet", extra="formats", purpose="OBO")
    # The parser ends a stanza at an empty line and nowhere else, and logs if there is no name.
    lines = (line for line in map(str.strip, text.split("\n")) if line)
    text = "ontology: -\n" + "".join("\n" * line.startswith("[") + line + "\n" for line in lines)
    with blamed(f"{file} is not readable OBO"):
        graph = obo.read_obo(io.StringIO(text))

    def quoted(values: list[str]) -> list[str]:
        texts = (re.match(r'"((?:[^"\\]|\\.)*)', value) for value in values)
        return [re.sub(r"\\(.)", r"\1", x[1].replace(r"\n", " ")) for x in texts if x]

    stanzas = (x for x in text.split("\n\n") if re.search(r"^is_obsolete: *true", x, re.MULTILINE))
    obsolete = {
        own: re.findall(r"^is_a: *(\S+)", stanza, re.MULTILINE)
        for stanza in stanzas
        for own in re.findall(r"^id: *(\S+)", stanza, re.MULTILINE)
    }

    def linked(own: str, kind: str) -> list[str]:
        return _living([x for x in graph[own] if kind in graph[own][x]], obsolete)

    parents = {
        own: linked(own, "is_a") or linked(own, "part_of") or linked(own, "BFO:0000050")
        for own in graph
    }
    used = {x for above in parents.values() for x in above}
    return [
        {
            "id": own,
            "parent": parents[own],
            "name": re.sub(r"\\(.)", r"\1", term.get("name", "")),
            "definition": quoted([term.get("def", "")]),
            "synonyms": quoted(term.get("synonym", [])),
            "note": term.get("comment"),
        }
        for own, term in graph.nodes(data=True)
        if term or own in used or parents[own]
    ]
