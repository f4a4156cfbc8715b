"""`hitopk fit`: from labelled rows to a saved model."""

import copy
import warnings
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from hitopk._utils.folds import hold_out
from hitopk._utils.progress import progress
from hitopk.cli._command import Argument, Option
from hitopk.cli._comparison import print_comparison, print_listing, tell
from hitopk.cli._console import check_output
from hitopk.cli._training import TrainingOptions, has_values
from hitopk.io._score_files import batch_size
from hitopk.io._source import warn
from hitopk.io._table import Reading
from hitopk.report import Evaluation
from hitopk.report._diagnosis import list_decisions
from hitopk.serving._model import load_to_describe
from hitopk.serving._seen import table_keys

_LEAST_HELD_OUT, _MOST_HELD_OUT = 10, 20_000
_DECIDING = "Automatic coding"


def fit(
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")],
    tables: Annotated[
        list[Path] | None,
        Argument(
            help="Labelled rows: CSV, TSV, xlsx, Parquet or JSON Lines. Without any, the model "
            "learns from the names in --taxonomy."
        ),
    ] = None,
    *,
    options: TrainingOptions,
    precision: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The share of automatic rows that must be right, such as 0.95. A fifth of the "
            "rows is held out to prove it. With --like, 0 turns it off.",
            section=_DECIDING,
        ),
    ] = None,
    min_depth: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Also give broader codes automatically, at this depth or deeper. The top is 1.",
            section=_DECIDING,
        ),
    ] = None,
    index: Annotated[
        Path | None,
        Option(
            help="A table of texts whose labels are settled: the first text column and the label.",
            section=_DECIDING,
        ),
    ] = None,
    index_sheet: Annotated[
        str | None, Option(help="As --sheet, for the index.", section=_DECIDING)
    ] = None,
    index_encoding: Annotated[
        str | None, Option(help="As --encoding, for the index.", section=_DECIDING)
    ] = None,
    no_index: Annotated[
        bool, Option(help="With --like: do without that model's index.", section=_DECIDING)
    ] = False,
    k: Annotated[
        int, Option("-k", min=1, metavar="K", help="The number of picks in the comparison.")
    ] = 5,
    holdout: Annotated[
        float,
        Option(min=0, max=0.5, metavar="SHARE", help="Rows held out to compare on. 0 skips that."),
    ] = 0.2,
) -> None:
    """Train a model on labelled rows, and compare K-H with the plain top-K."""
    paths = tables or []
    check_output(output, *paths, options.taxonomy, index)
    if precision is not None and not 0 <= precision < 1:
        raise ValueError(f"--precision is {precision:g}, and it must be above 0 and below 1")
    if index and no_index:
        raise ValueError("--index and --no-index say the opposite. Pass only one.")
    if options.like and not (index or no_index) and load_to_describe(options.like)._has_index:
        raise ValueError(
            f"{options.like} has an index, and a file keeps none of its texts. Pass --index "
            "again, or --no-index."
        )
    if (index_sheet or index_encoding) and not index:
        raise ValueError("--index-sheet and --index-encoding describe a file, so pass --index")
    settled = (index, Reading(encoding=index_encoding, sheet=index_sheet)) if index else None
    classifier, _, X, y, entries, record, picked = options.prepare(
        paths, settled, precision=precision, min_depth=min_depth
    )
    if classifier.min_depth and not classifier.precision:
        raise ValueError("--min-depth says which nodes may be automatic, so it needs --precision")
    rows, labels = np.fromiter(X, object, len(X)), np.fromiter(y, object, len(y))
    evaluation = (
        _compare(classifier, rows, labels, entries, holdout, k) if holdout and paths else None
    )
    with progress(f"Training on {len(y):,} rows" if paths else "Training"):
        model = classifier.fit(X, y, index=entries, train_only=picked)._model
        model._amended({"fit": model._fit | record}).save(output)

    learnt = "their names and descriptions" if classifier.descriptions else "their names alone"
    learnt = (
        f"{len(y):,} row{'s' if y[1:] else ''}" if paths else "their names" if entries else learnt
    )
    learnt += f" and an index of {len(entries):,}" if entries else ""
    size = f"{len(model.classes):,} classes in a taxonomy of depth {model.taxonomy.depth}"
    tell(f"Saved {output}: {size}, from {learnt}.")
    if classifier.encoder_weight_:
        tell(
            f"The embedding of {model._fit['encoder']} weighs {classifier.encoder_weight_:.2g} "
            "times as much as the other features."
        )
    if proof := classifier.proof_:
        count = sum(rate.rows for rate in proof)
        tell(f"A precision of {classifier.precision:g} is proved on {count:,} held-out rows.\n")
        print_listing(list_decisions(proof))
    if evaluation is not None:
        count = len(evaluation.losses["kh"])
        heading = (
            f"On {count:,} held-out rows, with a model trained on the rest, K = {evaluation.k}:"
        )
        print_comparison(heading, evaluation)


def _compare(
    classifier: Any, X: Any, y: Any, index: Any, share: float, k: int
) -> Evaluation | None:
    """Fit without a share of the rows, and evaluate on those. Copies go together."""
    from hitopk._training.table import as_table, check_inputs

    classifier = copy.copy(classifier).set_params(precision=None, min_depth=None)
    inputs = check_inputs(classifier.inputs)
    keys = table_keys(inputs, as_table(X, inputs), y).groups
    test = hold_out(keys, min(share, _MOST_HELD_OUT / len(X)))
    usable = len(set(y[~test])) > 1 and has_values(X[~test], classifier.inputs)
    if test.sum() < _LEAST_HELD_OUT or not usable:
        warn(f"too few rows to compare methods on: fewer than {_LEAST_HELD_OUT} can be held out.")
        return None
    with progress(f"Training on {(~test).sum():,} rows, to compare on the rest"):
        with warnings.catch_warnings():  # That is for the saved model to say.
            warnings.filterwarnings("ignore", "the encoder .* did not help")
            classifier.fit(X[~test], y[~test], index=index)
        held, size = X[test], batch_size(len(classifier.classes_))
        batches = (classifier.predict_proba(held[i : i + size]) for i in range(0, len(held), size))
        return Evaluation(
            y[test],
            batches,
            k,
            decoder=classifier.decoder_,
            groups=keys[test],
            picks=classifier.predict_topk(held, k),
        )
