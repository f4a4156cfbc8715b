"""Reads SKOS and OBO as records. Their parsers get the text, and so open nothing themselves."""

import io
import re
from collections import Counter, defaultdict
from typing import Any

from hitopk._utils.checks import import_extra
from hitopk.io._source import blamed

DESCRIPTIONS = ("definition", "synonyms")
"""The fields that describe a node, unless others are asked for."""

_SKOS = re.compile(r"http://www\.w3\.org/(?:2004/02/skos/core|2008/05/skos-xl)#(\w+)")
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
            if term := _SKOS.fullmatch(x.predicate.value):
                facts[x.subject.value][term[1]].append(x.object)
            elif x.predicate.value.endswith("-ns#value"):
                facts[x.subject.value]["literalForm"].append(x.object)
            elif x.predicate.value.endswith("#type") and x.object.value.endswith("core#Concept"):
                facts[x.subject.value]["Concept"].append(x.object)

    parents: dict[str, dict[str, None]] = {x: {} for x in facts if "Concept" in facts[x]}
    for own, said in facts.items():
        links = [(x.value, own) for x in said["broader"]] + [
            (own, x.value) for x in said["narrower"]
        ]
        for parent, child in links:
            parents.setdefault(parent, {})
            parents.setdefault(child, {}).update({parent: None} if parent != child else {})

    def literals(own: str, term: str) -> list[tuple[str, str]]:
        """Return (language, text) pairs. SKOS-XL puts a resource between a concept and a text."""
        found = facts[own][term]
        found = [
            y
            for x in found
            for y in ([x] if isinstance(x, rdf.Literal) else facts[x.value]["literalForm"])
        ]
        return [((getattr(x, "language", "") or "").partition("-")[0], x.value) for x in found]

    counts = Counter(language for own in parents for language, _ in literals(own, "prefLabel"))
    chosen = max(counts, key=lambda x: counts[x] * (2 if x == "en" else 1), default="")
    terms = {"definition": "definition", "synonyms": "altLabel", "note": "scopeNote"}
    return [
        {
            "id": own,
            "parent": list(above),
            "name": min(literals(own, "prefLabel"), key=lambda x: x[0] != chosen, default="  ")[1],
            **{
                field: [text for language, text in literals(own, term) if language in (chosen, "")]
                for field, term in terms.items()
            },
        }
        for own, above in parents.items()
    ]


def obo_records(text: str, file: str) -> list[dict[str, Any]]:
    """Return each term that is not obsolete, under the terms that it `is_a`."""
    obo = import_extra("obonet", package="obonet", extra="formats", purpose="OBO")
    # The parser ends a stanza at an empty line and nowhere else, and logs if there is no name.
    lines = (line for line in map(str.strip, text.split("\n")) if line)
    text = "ontology: -\n" + "".join("\n" * line.startswith("[") + line + "\n" for line in lines)
    with blamed(f"{file} is not readable OBO"):
        graph = obo.read_obo(io.StringIO(text))

    def quoted(values: list[str]) -> list[str]:
        texts = (re.match(r'"((?:[^"\\]|\\.)*)', value) for value in values)
        return [re.sub(r"\\(.)", r"\1", x[1].replace(r"\n", " ")) for x in texts if x]

    parents = {own: [x for x in graph[own] if "is_a" in graph[own][x]] for own in graph}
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
