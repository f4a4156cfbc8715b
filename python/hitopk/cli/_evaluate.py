"""`hitopk evaluate`: a saved model against labelled rows."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from typer import Argument, Option

from hitopk._utils.progress import progress
from hitopk.cli import _options as opt
from hitopk.cli._comparison import print_comparison, print_diagnosis, tell
from hitopk.cli._console import check_output, say
from hitopk.cli._labelled import labelled_rows, labels_in
from hitopk.cli._saved import SavedModel
from hitopk.io._labels import NodeFinder
from hitopk.io._score_files import batch_size
from hitopk.io._table import Reading, open_table
from hitopk.metrics import calibrate_confidence
from hitopk.metrics._evaluator import labels_are_paths
from hitopk.report._coverage import Coverage
from hitopk.report._evaluation import PLOTTED_PICKS, Evaluation
from hitopk.report._figures import figures
from hitopk.report._page import template_engine, write_report

MOST_CELLS = 2**26
"""The probabilities that --precision holds at once, 512 MB. Past that, it samples the rows."""


def evaluate(
    model: opt.Model,
    table: Annotated[Path, Argument(help="Labelled rows that the model was not trained on.")],
    k: opt.K = 5,
    report: Annotated[Path | None, Option(help="Where to write a report, as HTML.")] = None,
    precision: Annotated[
        float | None,
        Option(
            help="Find the threshold for `predict --confidence` at which this share of the "
            "answered rows is right, as in 0.9."
        ),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print all the figures as one JSON object.")
    ] = False,
    label: Annotated[
        opt.Columns,
        Option(
            metavar="COLUMN",
            help="As in `fit`. By default, the columns that the model was fitted on.",
        ),
    ] = None,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    encoder: opt.Encoder = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    decimal: opt.Decimal = None,
) -> None:
    """Diagnose a model on labelled rows, and score K-H against its baselines.

    Algorithm K-H picks the K classes that together have the lowest expected
    loss, where a near miss costs less than a far one. The plain top-K takes the
    most probable, and H-only the K that would each be best alone.
    """
    check_output(report, model, table)
    if precision is not None and not 0 < precision < 1:
        raise ValueError(f"--precision is {precision:g}, and it must be above 0 and below 1")
    if report is not None:
        template_engine()
    saved = SavedModel(model, opt.parse_costs(costs), encoder)
    decoder, reading = saved.decoder, Reading(encoding, sheet, decimal)
    labels = label or saved.label_columns
    if not labels:
        raise ValueError(f"{model} was not made by `hitopk fit`, so name the labels: --label")
    with open_table(table, [*map(str, saved.kinds), *labels], reading) as source:
        features = saved.reader(source, reading)
        places = [source.find(name) for name in labels]
        rows = labelled_rows(source, list(source.rows), places)
    finder = NodeFinder(decoder.taxonomy, saved.sep)
    truths = labels_in(finder, source.file, rows, places, grow=labels_are_paths(decoder._graph))
    if all(truth not in decoder.taxonomy for truth in truths):
        raise ValueError(
            f"{source.file}: no label is in the model's taxonomy, whose classes are like "
            f"{decoder.classes[0]!r}. Check --label."
        )

    with progress(f"Scoring {len(rows):,} rows"):
        topk, batches = saved.picker().topk, _batches(rows, len(decoder.classes))
        picks = [
            topk(saved.inputs(features, batch), max(PLOTTED_PICKS, k), min_reward=min_reward)
            for batch in batches
        ]
        evaluation = Evaluation(
            truths,
            (saved.proba(features, batch) for batch in batches),
            k,
            decoder=decoder,
            min_reward=min_reward,
            texts=[
                " · ".join(filter(None, (r.cells[i] for i in features.places.values())))
                for r in rows
            ],
            picks=picks,
        )
        threshold = None
        if precision is not None:
            threshold = _find_threshold(
                precision,
                evaluation,
                truths,
                lambda at: saved.proba(features, [rows[i] for i in at]),
            )

    if as_json:
        found = figures(evaluation) | {"threshold": threshold and threshold._asdict()}
        print(json.dumps(found, indent=2, allow_nan=False))
        if threshold and threshold.confidence is None:
            say("Warning", threshold)
    else:
        print_diagnosis(f"On {len(rows):,} rows, K = {evaluation.k}:", evaluation)
        print_comparison("K-H against its baselines:", evaluation)
        if threshold:
            tell(f"\n{threshold}")
    if report is not None:
        with progress("Drawing the report"):
            write_report(evaluation, report, title=f"{model.name} on {table.name}")
        if not as_json:
            tell(f"Wrote {report}.")


def _batches(rows: Any, classes: int) -> list[Any]:
    """Split a list or an array of rows, so that one batch's probabilities fit in memory."""
    size = batch_size(classes)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


class Threshold(NamedTuple):
    """A confidence and how it does on all the rows, or else the reason that there is none."""

    asked: float
    """The precision. The fields' names are the keys of --json."""
    rows: int
    """How many rows the proof rests on."""
    reason: str | None = None
    confidence: float | None = None
    answered: int | None = None
    coverage: float | None = None
    precision: float | None = None
    mean_depth: float | None = None

    def __str__(self) -> str:
        if self.confidence is None:
            return f"There is no threshold for --precision {self.asked:g}: {self.reason}"
        # Every digit, since the proof is of that very number.
        return (
            f"For a precision of {self.asked:g}, use: hitopk predict --confidence "
            f"{self.confidence}\nThat is proved on {self.rows:,} rows, with 95% confidence. Here "
            f"it answers {self.coverage:.1%} of the rows, {self.precision:.1%} of them rightly, "
            f"at a mean depth of {self.mean_depth:.2f}."
        )


def _find_threshold(
    precision: float, evaluation: Evaluation, truths: list[Any], proba_of: Callable[[Any], Any]
) -> Threshold:
    """Calibrate on the rows with a known feature, which alone `predict` would answer.

    `proba_of` returns the probabilities of the rows with the given numbers.
    """
    decoder, no_features = evaluation._decoder, evaluation._no_features
    if not decoder.taxonomy.is_tree:
        return Threshold(precision, 0, "it needs a tree, and this taxonomy is a DAG.")
    if no_features.all():
        return Threshold(precision, 0, "the model knows nothing in any of the rows.")
    width = len(decoder.classes)
    known = np.random.default_rng(0).permutation(np.flatnonzero(~no_features))
    used = np.sort(known[: max(1, MOST_CELLS // width)])
    held = np.empty((len(used), width))
    for rows in _batches(used, width):
        held[np.searchsorted(used, rows)] = proba_of(rows)
    y = np.fromiter((truths[row] for row in used), object, len(used))
    try:
        confidence = calibrate_confidence(y, held, decoder=decoder, precision=precision)
    except ValueError as error:
        return Threshold(precision, len(used), str(error))

    coverage, nodes = Coverage(decoder, [confidence]), evaluation._evaluator.nodes
    for rows in _batches(np.arange(len(truths)), width):
        coverage.add(proba_of(rows), nodes[rows], no_features[rows])
    return Threshold(precision, len(used), **coverage.points()[0])
