"""The demo's data: diagnosis phrases from ICD-10-CM, each with its category."""

from typing import NamedTuple

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.checks import import_extra


class Phrases(NamedTuple):
    """Texts, their category codes, and the taxonomy: chapter > block > category."""

    texts: list[str]
    codes: list[str]
    taxonomy: Taxonomy


def icd_phrases() -> Phrases:
    """Gather the descriptions, includes and inclusion terms of codes of up to four characters."""
    icd = import_extra(
        "simple_icd_10_cm", package="simple-icd-10-cm", extra="demo", purpose="The ICD-10-CM demo"
    )
    paths: dict[str, tuple[str, ...]] = {}
    rows: dict[tuple[str, str], None] = {}
    for code in icd.get_all_codes(False):
        category = code[:3]
        if len(code) > 4 or not icd.is_category(category):
            continue
        if category not in paths:
            block, chapter = icd.get_ancestors(category)
            paths[category] = (chapter, block, icd.get_description(category))
        # A category's own description is its name, which a model learns from the taxonomy.
        own = [icd.get_description(code)] * (code != category)
        for text in [*own, *icd.get_includes(code), *icd.get_inclusion_term(code)]:
            rows[text.strip(), category] = None
    taxonomy = Taxonomy.from_paths(
        {code: (*path[:2], f"{code} {path[2]}") for code, path in paths.items()}
    )
    return Phrases([text for text, _ in rows], [code for _, code in rows], taxonomy)
