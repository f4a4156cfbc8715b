"""`hitopk evaluate`: a saved model against labelled rows."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk.cli._comparison import print_comparison, print_diagnosis, tell
from hitopk.cli._console import progress, say
from hitopk.cli._labelled import labelled_rows, labels_in
from hitopk.cli._saved import SavedModel
from hitopk.cli._threshold import find_threshold
from hitopk.io._labels import NodeFinder
from hitopk.io._score_files import batch_size
from hitopk.io._table import Reading, open_table
from hitopk.metrics._evaluator import labels_are_paths
from hitopk.report import Evaluation, write_report
from hitopk.report._figures import figures
from hitopk.report._page import template_engine


class Asked(NamedTuple):
    """Which picks to score, and what to give back."""

    k: int
    min_reward: float | None
    precision: float | None
    report: Path | None
    as_json: bool


def run(
    model_path: Path,
    path: Path,
    reading: Reading,
    labels: list[str],
    costs: list[float] | None,
    asked: Asked,
    encoder: str | None,
) -> None:
    """Print how the model did, and write the report if asked."""
    if asked.report is not None:
        template_engine()
    model = SavedModel(model_path, costs, encoder)
    finder = NodeFinder(model.decoder.taxonomy, model.notes.sep)
    labels = labels or model.notes.labels
    if not labels:
        raise ValueError(f"{model_path} was not made by `hitopk fit`, so name the labels: --label")
    with open_table(path, [*model.kinds, *labels], reading) as table:
        features = model.reader(table, reading)
        places, rows = [table.find(name) for name in labels], list(table.rows)
    rows = labelled_rows(table, rows, places)
    grow = labels_are_paths(finder.taxonomy._graph)
    truths = labels_in(finder, table.file, rows, places, grow=grow)
    if all(truth not in finder.taxonomy for truth in truths):
        raise ValueError(
            f"{table.file}: no label is in the model's taxonomy, whose classes are like "
            f"{model.decoder.classes[0]!r}. Check --label."
        )

    size = batch_size(len(model.decoder.classes))

    def batches(chosen: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], Any]]:
        for start in range(0, len(chosen), size):
            some = chosen[start : start + size]
            yield some, model.proba(features, [rows[i] for i in some])

    with progress(f"Scoring {len(rows):,} rows"):
        inputs = (model.inputs(features, rows[i : i + size]) for i in range(0, len(rows), size))
        blind = np.concatenate([model.picker().topk(some, 1).no_features for some in inputs])
        evaluation = Evaluation(
            truths,
            (proba for _, proba in batches(np.arange(len(rows)))),
            asked.k,
            decoder=model.decoder,
            min_reward=asked.min_reward,
            texts=[" · ".join(filter(None, (r.cells[i] for i in features.places))) for r in rows],
            no_features=blind,
        )
        threshold = None
        if asked.precision is not None:
            threshold = find_threshold(asked.precision, truths, batches, blind, model.decoder)

    if asked.as_json:
        found = figures(evaluation) | {"threshold": threshold and threshold._asdict()}
        print(json.dumps(found, indent=2, allow_nan=False))
        if threshold and threshold.confidence is None:
            say("Warning", threshold)
    else:
        print_diagnosis(f"On {len(rows):,} rows, K = {evaluation.k}:", evaluation)
        print_comparison("K-H against its baselines:", evaluation)
        if threshold:
            tell(f"\n{threshold}")
    if asked.report is not None:
        with progress("Drawing the report"):
            write_report(evaluation, asked.report, title=f"{model_path.name} on {path.name}")
        if not asked.as_json:
            tell(f"Wrote {asked.report}.")
