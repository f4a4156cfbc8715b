"""`hitopk compare`: a new model against the old one, on the same labelled rows."""

import json
import sys
from pathlib import Path
from typing import Annotated

import numpy as np

from hitopk.cli import _options as opt
from hitopk.cli._columns import LabelOptions
from hitopk.cli._command import Argument, Option
from hitopk.cli._comparison import print_listing, tell
from hitopk.cli._console import say
from hitopk.cli._saved import SavedModel
from hitopk.cli._table_options import TableOptions
from hitopk.metrics._truths import as_pairs
from hitopk.report._both import Both
from hitopk.report._diagnosis import Listing
from hitopk.report._models import ModelComparison, compare_on


def compare(
    old: Annotated[Path, Argument(help="The model in use.")],
    new: Annotated[Path, Argument(help="The model that may replace it.")],
    table: Annotated[Path, Argument(help="Labelled rows that neither was trained on.")],
    k: opt.K = 5,
    fail_if_worse: Annotated[
        bool, Option(help="Exit with the status 1 if the new loss is significantly higher.")
    ] = False,
    new_rows: opt.NewRows = False,
    as_json: Annotated[
        bool, Option("--json", help="Print the figures as one JSON object.")
    ] = False,
    encoder: opt.Encoder = None,
    *,
    labels: LabelOptions,
    tables: TableOptions,
) -> None:
    """Say whether a new model is better than the old one, and where it got worse."""
    before, after = (SavedModel(path, None, encoder) for path in (old, new))
    labels = labels.or_those_of(after.model._fit).or_those_of(before.model._fit)
    both = Both(before.decoder, after.decoder)
    labelled, truths = after.labelled(table, labels, tables.reading, both.decoder.taxonomy)
    nodes = both.decoder._graph.find_all(as_pairs(truths).labels)
    for path, saved, own in (
        (old, before, both.of_old),
        (new, after, range(len(after.decoder._graph))),
    ):
        if not np.isin(nodes, own).any():
            raise ValueError(
                f"{path} has none of the labels in {table}, so the models cannot be compared. Its "
                f"classes are like {saved.model.classes[0]!r}."
            )
    rows, inputs = labelled.rows, []
    for path, saved in ((old, before), (new, after)):
        features = saved.reader(labelled.table, tables.reading)
        inputs.append(saved.inputs(features, rows))
        keys = saved.keys(features, rows, truths)
        if new_rows:
            continue
        overlap = saved.model._overlap(keys.rows)
        if caution := saved.caution(overlap):
            if fail_if_worse:
                raise ValueError(f"{table} cannot judge {path}: {caution}")
            say("Warning", f"these figures flatter {path}: {caution}")
        elif overlap is None:
            doubt = f"{path} cannot tell which rows it was trained on."
            say("Warning", f"{doubt} If it never saw {table}, pass --new-rows.")
    found = compare_on(before.model, after.model, inputs, truths, k, keys.groups)
    if as_json:
        figures = {name: getattr(found, name)._asdict() for name in ("old", "new", "difference")}
        worse = [branch._asdict() for branch in found.worse]
        print(
            json.dumps(
                {"rows": len(rows), **figures, "is_worse": found.is_worse, "worse": worse}, indent=2
            )
        )
    else:
        _print(found, f"On {len(rows):,} rows, K = {k}")
    if fail_if_worse and found.is_worse:
        say("Error", f"{new} is significantly worse than {old}")
        sys.exit(1)


def _print(found: ModelComparison, title: str) -> None:
    mean, low, high = found.difference
    verdict = "worse" if low > 0 else "better" if high < 0 else "not clearly better or worse"
    points = 100 * (found.new.automatic - found.old.automatic)
    tell(
        f"The new model is {verdict}: its loss changes by {mean:+.4f} "
        f"(95% interval: {low:+.4f} to {high:+.4f})."
    )
    tell(f"The share of automatic rows changes by {points:+.1f} points.\n")
    rows = [
        (name, f"{loss:.4f}", f"{automatic:.1%}", "-" if precision is None else f"{precision:.1%}")
        for name, (loss, automatic, precision) in (("old", found.old), ("new", found.new))
    ]
    print_listing(Listing(title, "", ("Model", "Loss", "Automatic", "Precision"), rows, 1))
    worse = [
        (name, f"{count:,}", f"{old:.4f}", f"{new:.4f}") for name, count, old, new in found.worse
    ]
    caption = "By the rows' true classes." if worse else "No branch got significantly worse."
    print_listing(
        Listing(
            "Branches that got worse", caption, ("Branch", "Rows", "Old loss", "New loss"), worse, 1
        )
    )
