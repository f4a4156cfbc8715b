"""`hitopk evaluate`: a saved model against labelled rows."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from hitopk._utils.folds import without_copies
from hitopk._utils.progress import progress
from hitopk.cli import _options as opt
from hitopk.cli._columns import LabelOptions
from hitopk.cli._command import Argument, Option
from hitopk.cli._comparison import print_comparison, print_diagnosis, tell
from hitopk.cli._console import check_output, say
from hitopk.cli._saved import SavedModel
from hitopk.cli._table_options import TableOptions
from hitopk.io._score_files import batch_size
from hitopk.metrics import calibrate_confidence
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
    quote_rows: Annotated[
        bool, Option("--quote-rows", help="Quote a sample of the rows' texts in the report.")
    ] = False,
    new_rows: opt.NewRows = False,
    as_json: Annotated[
        bool, Option("--json", help="Print all the figures as one JSON object.")
    ] = False,
    costs: opt.Costs = None,
    min_reward: opt.MinReward = None,
    encoder: opt.Encoder = None,
    *,
    labels: LabelOptions,
    tables: TableOptions,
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
    decoder = saved.decoder
    (source, features, rows, *_), truths = saved.labelled(table, labels, tables.reading)
    keys = saved.keys(features, rows, truths)
    overlap = saved.model._overlap(keys.rows)
    caution = None if new_rows else saved.caution(overlap)
    caution = caution and f"These figures flatter the model: {caution}"
    texts = [f"{source.unit.title()} {row.line}" for row in rows]
    if quote_rows:
        read = features.places.values()
        texts = [" · ".join(filter(None, (row.cells[at] for at in read))) for row in rows]

    with progress(f"Scoring {len(rows):,} rows"):
        batches, picks, decisions = _batches(rows, len(decoder.classes)), [], []
        for inputs in (saved.inputs(features, batch) for batch in batches):
            picks.append(
                saved.model.predict_topk(inputs, max(PLOTTED_PICKS, k), min_reward=min_reward)
            )
            decisions.append(saved.model.decide(inputs))
        evaluation = Evaluation(
            truths,
            (saved.proba(features, batch) for batch in batches),
            k,
            decoder=decoder,
            min_reward=min_reward,
            texts=texts,
            groups=keys.groups,
            picks=picks,
            decisions=decisions,
        )
        threshold = None
        if precision is not None and caution:
            threshold = Threshold(precision, 0, "a proof needs rows that the model never saw.")
        elif precision is not None:
            threshold = _find_threshold(
                precision,
                evaluation,
                truths,
                lambda at: saved.proba(features, [rows[i] for i in at]),
            )._replace(assumes_new_rows=overlap is None and not new_rows)

    if as_json:
        found = figures(evaluation) | {"threshold": threshold and threshold._asdict()}
        found["trained_on"] = overlap and overlap._asdict()
        if caution:
            say("Warning", caution)
        print(json.dumps(found, indent=2, allow_nan=False))
        if threshold and threshold.confidence is None:
            say("Warning", threshold)
    else:
        if caution:
            tell(f"{caution}\n")
        print_diagnosis(f"On {len(rows):,} rows, K = {evaluation.k}:", evaluation)
        print_comparison("K-H against its baselines:", evaluation)
        if threshold:
            tell(f"\n{threshold}")
    if report is not None:
        with progress("Drawing the report"):
            write_report(evaluation, report, title=f"{model.name} on {table.name}", caution=caution)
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
    assumes_new_rows: bool = False
    """Whether the model's file cannot tell which rows it was trained on."""

    def __str__(self) -> str:
        if self.confidence is None:
            return f"There is no threshold for --precision {self.asked:g}: {self.reason}"
        caveat = ""
        if self.assumes_new_rows:
            caveat = " The proof assumes new rows: this model's file cannot tell which it has seen."
        # Every digit, since the proof is of that very number.
        return (
            f"For a precision of {self.asked:g}, use: hitopk predict --confidence "
            f"{self.confidence}\nThat is proved on {self.rows:,} rows, with 95% "
            f"confidence. Here it answers {self.coverage:.1%} of the rows, {self.precision:.1%} of "
            f"them rightly, at a mean depth of {self.mean_depth:.2f}.{caveat}"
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
    known = known[without_copies(evaluation._groups[known], evaluation._evaluator.nodes[known])]
    used = np.sort(known[: max(1, MOST_CELLS // width)])
    held = np.empty((len(used), width))
    for rows in _batches(used, width):
        held[np.searchsorted(used, rows)] = proba_of(rows)
    y = np.fromiter((truths[row] for row in used), object, len(used))
    try:
        confidence = calibrate_confidence(y, held, decoder=decoder, precision=precision)
    except ValueError as error:
        return Threshold(precision, len(used), str(error))

    coverage = Coverage(decoder, [confidence])
    for rows in _batches(np.arange(len(truths)), width):
        coverage.add(proba_of(rows), [truths[row] for row in rows], no_features[rows])
    return Threshold(precision, len(used), **coverage.points()[0])
