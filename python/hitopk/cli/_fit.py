"""`hitopk fit`: from labelled rows to a saved model."""

import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

import hitopk
from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._utils.folds import hold_out, scramble
from hitopk._utils.progress import progress
from hitopk.cli import _options as opt
from hitopk.cli._command import Argument, Option
from hitopk.cli._comparison import print_comparison, tell
from hitopk.cli._console import check_output
from hitopk.cli._features import FeatureReader
from hitopk.cli._labelled import labelled_rows, labels_as_paths, labels_in
from hitopk.cli._table_options import TableOptions
from hitopk.cli._taxonomy_options import TaxonomyOptions
from hitopk.io._labels import NodeFinder
from hitopk.io._names import fold
from hitopk.io._score_files import batch_size
from hitopk.io._source import warn
from hitopk.io._table import Reading, open_table
from hitopk.report import Evaluation
from hitopk.serving._encoder import Encoder
from hitopk.serving._seen import table_keys

_LEAST_HELD_OUT, _MOST_HELD_OUT = 10, 20_000


def fit(
    output: Annotated[Path, Option("--output", "-o", help="Where to write the model.")],
    table: Annotated[
        Path | None,
        Argument(
            help="Labelled rows: CSV, TSV, xlsx, Parquet or JSON Lines. Without them, the model "
            "learns from the names in --taxonomy."
        ),
    ] = None,
    label: Annotated[
        opt.Columns,
        Option(
            metavar="COLUMN",
            help="A column of paths, or of ids with --taxonomy. Or repeat it for each level.",
        ),
    ] = None,
    text: Annotated[
        opt.Columns, Option(metavar="COLUMN", help="A column of text. Repeat it for more.")
    ] = None,
    category: Annotated[
        opt.Columns, Option(metavar="COLUMN", help="A column of categories.")
    ] = None,
    number: Annotated[opt.Columns, Option(metavar="COLUMN", help="A column of numbers.")] = None,
    taxonomy: Annotated[Path | None, Option(help="The file that the labels are ids of.")] = None,
    description: Annotated[
        opt.Columns,
        Option(
            metavar="COLUMN",
            help="A column of definitions or synonyms in the taxonomy. Repeat it for more.",
        ),
    ] = None,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A sentence-transformers or model2vec model, by name or folder.",
        ),
    ] = None,
    encoder_prompt: Annotated[
        str | None,
        Option(metavar="TEXT", help="What goes before each text, such as 'query: ' for e5."),
    ] = None,
    distill: Annotated[
        bool,
        Option("--distill", help="Put a small, fast copy of the encoder in the model's file."),
    ] = False,
    costs: opt.Costs = None,
    k: Annotated[
        int, Option("-k", min=1, metavar="K", help="The number of picks in the comparison.")
    ] = 5,
    holdout: Annotated[
        float,
        Option(min=0, max=0.5, metavar="SHARE", help="Rows held out to compare on. 0 skips that."),
    ] = 0.2,
    jobs: Annotated[
        int | None,
        Option(min=1, metavar="N", help="How many cores to train on. By default all."),
    ] = None,
    *,
    file: TaxonomyOptions,
    tables: TableOptions,
) -> None:
    """Train a model on labelled rows, and compare K-H with the plain top-K."""
    check_output(output, table, taxonomy)
    sep = file.sep
    if description and not taxonomy:
        raise ValueError("--description names a column of a taxonomy's file, so pass --taxonomy")
    if description and table and not text:
        raise ValueError("descriptions are text to learn from, so --description needs --text")
    if encoder is not None and table and not text:
        raise ValueError("an encoder embeds text, so --encoder needs --text")
    if encoder is None and (distill or encoder_prompt is not None):
        raise ValueError("--distill and --encoder-prompt need --encoder")
    tree, descriptions = file.read_optional(taxonomy, descriptions=description)
    if not sep:
        raise ValueError("--sep cannot be empty")
    labels = label or []
    inputs = _inputs(table, labels, {"text": text, "category": category, "number": number})
    if table is not None:
        with progress(f"Reading {table.name}"):
            X, y, tree = _read(table, tables.reading, inputs, labels, tree, sep)
    elif tree is None:
        raise ValueError("give a table of labelled rows, or a --taxonomy to learn the names of")
    else:
        X, y = np.empty((2, 0), object)
    loss = opt.parse_costs(costs)
    _check_classes(
        table, tree, [*y, *(tree.classes if "text" in inputs.values() else ())], loss, sep
    )

    classifier = hitopk.TextClassifier(
        tree, inputs=inputs, costs=loss, sep=sep, descriptions=descriptions, n_jobs=jobs or -1
    )
    if encoder is not None:
        from hitopk._training.embedding import load_encoder

        loaded = load_encoder(encoder, encoder_prompt, distilled=distill)
        if isinstance(loaded, Encoder):
            loaded.memory = {}  # It keeps the vectors for both fits.
        classifier.set_params(encoder=loaded, distill=distill, verbose=sys.stderr.isatty())
    evaluation = _compare(classifier, X, y, holdout, k) if holdout and table else None
    with progress(f"Training on all {len(y):,} rows" if table else "Training"):
        model = classifier.fit(X, y)._model
        record = {"labels": labels, "taxonomy": "given" if taxonomy else "labels"}
        model._amended({"fit": model._fit | record}).save(output)

    learnt = "their names and descriptions" if descriptions else "their names alone"
    tell(
        f"Saved {output}: {len(model.classes):,} classes in a taxonomy of depth {tree.depth}, "
        f"from {f'{len(y):,} rows' if table else learnt}."
    )
    if classifier.encoder_weight_:
        tell(
            f"The embedding of {model._fit['encoder']} weighs {classifier.encoder_weight_:.2g} "
            "times as much as the other features."
        )
    if evaluation is not None:
        rows = len(evaluation.losses["kh"])
        heading = f"On {rows:,} held-out rows, by a model of the others, K = {evaluation.k}:"
        print_comparison(heading, evaluation)


def _inputs(table: Path | None, labels: list[str], columns: dict[str, Any]) -> dict[str, str]:
    """Return each input's kind, given the columns that were named for each kind."""
    inputs = [(name, kind) for kind, names in columns.items() for name in names or ()]
    if table is None and (labels or columns["category"] or columns["number"]):
        raise ValueError("--label, --category and --number need a table, whose columns they name")
    if table is not None and not labels:
        raise ValueError("name the column of labels, with --label")
    if table is not None and not inputs:
        raise ValueError("name a column to learn from, with --text, --category or --number")
    for name, count in Counter(map(fold, [*labels, *(name for name, _ in inputs)])).items():
        if count > 1:
            raise ValueError(f"the column {name!r} is named twice, and it can have only one role")
    return dict(inputs) or {"text": "text"}


def _read(
    path: Path,
    reading: Reading,
    inputs: dict[str, str],
    labels: list[str],
    taxonomy: Taxonomy | None,
    sep: str,
) -> tuple[NDArray[Any], NDArray[Any], Taxonomy]:
    """Return the labelled rows as dicts, their labels, and the taxonomy of those."""
    with open_table(path, [*inputs, *labels], reading) as table:
        features = FeatureReader(table, inputs, reading.decimal)
        places = [table.find(name) for name in labels]
        rows = labelled_rows(table, list(table.rows), places)
    if taxonomy is None:
        y, taxonomy = labels_as_paths(table.file, rows, places, sep)
    else:
        y = labels_in(NodeFinder(taxonomy, sep), table.file, rows, places)
    records = features.records(rows)
    for name in inputs:
        if not _has_values(records, [name]):
            raise ValueError(f"{table.file}: the column {name!r} is empty in every labelled row")
    return np.array(records, object), np.array(y, object), taxonomy


def _has_values(records: Any, names: Any) -> bool:
    return any(row[name] != "" and row[name] == row[name] for row in records for name in names)


def _check_classes(
    table: Path | None, taxonomy: Taxonomy, labels: list[Any], costs: Any, sep: str
) -> None:
    """Refuse, before any training, a single class or costs that do not suit the taxonomy."""
    classes, source = list(dict.fromkeys(labels)), table or "the taxonomy"
    if len(classes) < 2:
        what = "every row" if table else "its one class"
        raise ValueError(f"{source}: {what} is {classes[0]!r}, so there is nothing to learn")
    Decoder(taxonomy, classes=classes, costs=costs)
    if taxonomy.depth == 1:
        warn(
            f"{source}: no label holds {sep!r}, so there is one level, and K-H is the plain "
            "top-K. Pass --sep or --taxonomy, or a --label for each level."
        )


def _compare(classifier: Any, X: Any, y: Any, share: float, k: int) -> Evaluation | None:
    """Fit without a share of the rows, and evaluate on those. Copies go together."""
    from hitopk._training.table import as_table, check_inputs

    inputs = check_inputs(classifier.inputs)
    keys = scramble(np.arange(len(X), dtype=np.uint64))  # Rows with no text may repeat by chance.
    if "text" in inputs.kinds:
        keys = table_keys(inputs, as_table(X, inputs), y).groups
    test = hold_out(keys, min(share, _MOST_HELD_OUT / len(X)))
    usable = len(set(y[~test])) > 1 and _has_values(X[~test], classifier.inputs)
    if test.sum() < _LEAST_HELD_OUT or not usable:
        warn(f"too few rows to compare methods on: fewer than {_LEAST_HELD_OUT} can be held out.")
        return None
    with progress(f"Training on {(~test).sum():,} rows, to compare on the rest"):
        with warnings.catch_warnings():  # That is for the saved model to say.
            warnings.filterwarnings("ignore", "the encoder .* did not help")
            classifier.fit(X[~test], y[~test])
        held, size = X[test], batch_size(len(classifier.classes_))
        batches = (classifier.predict_proba(held[i : i + size]) for i in range(0, len(held), size))
        return Evaluation(y[test], batches, k, decoder=classifier.decoder_, groups=keys[test])
