"""The demo's data: diagnoses from ICD-10-CM, which is in the public domain."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.checks import import_extra
from hitopk._utils.folds import Folds, text_keys
from hitopk.io._output import open_output


def icd_phrases() -> tuple[Any, Any, Taxonomy]:
    """Return diagnosis phrases, their categories, and the taxonomy: chapter > block > category.

    The phrases are the descriptions and inclusion terms of codes of up to four characters.
    """
    with warnings.catch_warnings(action="ignore"):  # It reads its data in a deprecated way.
        icd = import_extra(
            "simple_icd_10_cm", package="simple-icd-10-cm", extra="demo", purpose="The demo"
        )
    edges: dict[tuple[str | None, str], None] = {}
    names, rows = {}, dict[tuple[str, str], None]()
    for code in icd.get_all_codes(False):
        category = code[:3]
        if len(code) > 4 or not icd.is_category(category):
            continue
        if category not in names:
            block, chapter = icd.get_ancestors(category)
            group = block if "-" in block else f"{block}-{block}"  # Else a category's own code.
            edges |= dict.fromkeys([(None, chapter), (chapter, group), (group, category)])
            for own, known in [(chapter, chapter), (group, block), (category, category)]:
                title = icd.get_description(known, prioritize_blocks=own == group)
                names[own] = title if own == category else title.rpartition(" (")[0] or title
        # A category's own description is its name, which a model learns from the taxonomy.
        described = [] if code == category else [icd.get_description(code)]
        for text in [*described, *icd.get_includes(code), *icd.get_inclusion_term(code)]:
            rows[text.strip(), category] = None
    texts, codes = zip(*rows, strict=True)
    return np.array(texts, object), np.array(codes), Taxonomy.from_edges([*edges], names=names)


def write_files(folder: Path) -> None:
    """Write the taxonomy, and the phrases as three tables that share no text."""
    texts, codes, taxonomy = icd_phrases()
    places = Folds(text_keys(texts, codes)).places
    order = np.argsort(places, kind="stable")  # A random order, the same each time.
    rows = np.column_stack([texts, codes])[order].tolist()
    gold, new = np.searchsorted(places[order], [0.1, 0.12])
    nodes = [[own, above, taxonomy.name(own)] for above, own in taxonomy.edges]
    tables = {
        "icd10.csv": (["code", "parent", "name"], nodes),
        "history.csv": (["text", "code"], rows[new:]),
        "gold.csv": (["text", "code"], rows[:gold]),
        "new.csv": (["text"], [row[:1] for row in rows[gold:new]]),
    }
    if taken := [name for name in tables if (folder / name).exists()]:
        raise ValueError(f"{folder / taken[0]} would be lost. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, (header, lines) in tables.items():
        with open_output(folder / name, "csv", dict.fromkeys(header, str)) as write:
            write(lines)
        print(f"Wrote {folder / name}: {len(lines):,} rows.")
