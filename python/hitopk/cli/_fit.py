"""`hitopk fit`: from labelled rows to a saved model."""

import sys
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import hitopk
from hitopk._decoding.decoder import Decoder
from hitopk._taxonomy.taxonomy import Taxonomy
from hitopk._training.holdout import hold_out
from hitopk._training.seeds import seed_texts
from hitopk.cli._comparison import print_comparison, tell
from hitopk.cli._console import progress
from hitopk.cli._features import FeatureReader
from hitopk.cli._labelled import labelled_rows, labels_as_paths, labels_in
from hitopk.cli._pipeline import fit_pipeline, is_usable
from hitopk.cli._saved import Notes
from hitopk.io._labels import NodeFinder
from hitopk.io._names import fold, unify
from hitopk.io._score_files import batch_size
from hitopk.io._source import warn
from hitopk.io._table import Reading, open_table
from hitopk.report import Evaluation
from hitopk.serving._encoder import Encoder, one_text

_LEAST_HELD_OUT, _MOST_HELD_OUT = 10, 20_000


class Training(NamedTuple):
    """How to train, and how to compare."""

    taxonomy: Taxonomy | None
    descriptions: Mapping[Any, list[str]]
    sep: str
    costs: list[float] | None
    k: int
    holdout: float
    jobs: int | None
    encoder: Encoder | None = None


class Examples(NamedTuple):
    """Labelled rows. `X` has a column for each of `kinds`."""

    X: NDArray[Any]
    y: NDArray[Any]
    kinds: dict[str, str]
    taxonomy: Taxonomy


def run(
    path: Path | None,
    reading: Reading,
    features: Mapping[str, list[str]],
    labels: list[str],
    training: Training,
    encoder: str | None,
    output: Path,
) -> None:
    """Compare on held-out rows, then train on all of them and save the model.

    With no table, the model learns from the taxonomy's names and descriptions alone.
    """
    if path is None and (labels or features["category"] or features["number"]):
        raise ValueError("--label, --category and --number need a table, whose columns they name")
    if path is None and not features["text"]:
        features = {"text": ["text"]}
    if path is not None and not labels:
        raise ValueError("name the column of labels, with --label")
    named = [*labels, *(name for names in features.values() for name in names)]
    if len(named) == len(labels):
        raise ValueError("name a column to learn from, with --text, --category or --number")
    for name, count in Counter(map(fold, named)).items():
        if count > 1:
            raise ValueError(f"the column {name!r} is named twice, and it can have only one role")
    if not training.sep:
        raise ValueError("--sep cannot be empty")
    kinds = {name: kind for kind, names in features.items() for name in names}
    if path is not None:
        with progress(f"Reading {path.name}".replace("[", r"\[")):
            examples = _read(path, reading, kinds, labels, training)
    elif training.taxonomy is not None:
        X, y = np.empty((0, len(kinds)), object), np.empty(0, object)
        examples = Examples(X, y, kinds, training.taxonomy)
    else:
        raise ValueError("give a table of labelled rows, or a --taxonomy to learn the names of")
    named_classes = examples.taxonomy.classes if features["text"] else ()
    classes, source = list(dict.fromkeys([*examples.y, *named_classes])), path or "the taxonomy"
    if len(classes) < 2:
        what = "every row" if path else "its one class"
        raise ValueError(f"{source}: {what} is {classes[0]!r}, so there is nothing to learn")
    Decoder(examples.taxonomy, classes=classes, costs=training.costs)  # Wrong costs fail now.
    if examples.taxonomy.depth == 1:
        warn(
            f"{source}: no label holds {training.sep!r}, so there is one level, and K-H is the "
            "plain top-K. Pass --sep or --taxonomy, or a --label for each level."
        )

    if encoder is not None:
        training = training._replace(encoder=_embed(examples, encoder, training.descriptions))
    evaluation = _compare(examples, training) if training.holdout and path else None
    with progress(f"Training on all {len(examples.y):,} rows" if path else "Training"):
        pipeline, weight = _train(examples, slice(None), training)
        categories = {
            name: sorted(set(column))
            for (name, kind), column in zip(kinds.items(), examples.X.T, strict=True)
            if kind == "category"
        }
        notes = Notes(labels, training.sep, categories).as_metadata()
        hitopk.compile(pipeline, columns=list(kinds), metadata=notes).save(output)
    learnt = f"{len(examples.y):,} rows" if path else "their names alone"
    learnt = "their names and descriptions" if not path and training.descriptions else learnt
    tell(
        f"Saved {output}: {len(classes):,} classes in a taxonomy of depth "
        f"{examples.taxonomy.depth}, from {learnt}."
    )
    if training.encoder is not None and weight:
        tell(
            f"The embedding of {training.encoder.name} weighs {weight:.2g} times as much as "
            "the other features."
        )
    if evaluation is not None:
        rows = len(evaluation.losses["kh"])
        heading = f"On {rows:,} held-out rows, by a model of the others, K = {evaluation.k}:"
        print_comparison(heading, evaluation)


def _read(
    path: Path, reading: Reading, kinds: dict[str, str], labels: Sequence[str], training: Training
) -> Examples:
    with open_table(path, [*kinds, *labels], reading) as table:
        features = FeatureReader(table, kinds, reading.decimal)
        places = [table.find(name) for name in labels]
        rows = labelled_rows(table, list(table.rows), places)
    if training.taxonomy is None:
        y, taxonomy = labels_as_paths(table.file, rows, places, training.sep)
    else:
        taxonomy = training.taxonomy
        y = labels_in(NodeFinder(taxonomy, training.sep), table.file, rows, places)

    columns, lines = features.columns(rows), [row.line for row in rows]
    for name, kind in kinds.items():
        if kind == "category":
            spelled = unify([(x,) for x in columns[name]], lines, f"{table.file}, column {name!r}")
            columns[name] = [value for (value,) in spelled]
        if not is_usable(columns[name], kind):
            raise ValueError(f"{table.file}: the column {name!r} is empty in every labelled row")
    X = np.array(list(columns.values()), dtype=object).T
    return Examples(X, np.array(y, dtype=object), kinds, taxonomy)


def _embed(examples: Examples, name: str, descriptions: Mapping[Any, list[str]]) -> Encoder:
    """Load an encoder, and embed every text under one bar. It keeps the vectors for both fits."""
    columns = [kind == "text" for kind in examples.kinds.values()]
    names = seed_texts(examples.taxonomy, examples.y, descriptions).texts
    encoder = Encoder(name)
    encoder.memory = {}
    encoder.encode([*map(one_text, examples.X[:, columns]), *names], verbose=sys.stderr.isatty())
    return encoder


def _train(examples: Examples, rows: Any, training: Training) -> tuple[Any, float]:
    classifier = hitopk.HierarchicalClassifier(
        taxonomy=examples.taxonomy, costs=training.costs, n_jobs=training.jobs or -1
    )
    X, y, kinds = examples.X[rows], examples.y[rows], list(examples.kinds.values())
    return fit_pipeline(X, y, kinds, classifier, training.descriptions, training.encoder)


def held_out(X: NDArray[Any], kinds: Sequence[str], share: float) -> NDArray[np.bool_]:
    """Choose rows to compare on. Rows with one text go together, or the model would know them."""
    texts = [place for place, kind in enumerate(kinds) if kind == "text"]
    keys = [fold("\n".join(row)) if texts else "" for row in X[:, texts]]
    return hold_out([key or i for i, key in enumerate(keys)], min(share, _MOST_HELD_OUT / len(X)))


def _compare(examples: Examples, training: Training) -> Evaluation | None:
    kinds = list(examples.kinds.values())
    test = held_out(examples.X, kinds, training.holdout)
    usable = any(is_usable(x, kind) for x, kind in zip(examples.X[~test].T, kinds, strict=True))
    if test.sum() < _LEAST_HELD_OUT or len(set(examples.y[~test])) < 2 or not usable:
        warn(f"too few rows to compare methods on: fewer than {_LEAST_HELD_OUT} can be held out.")
        return None
    with progress(f"Training on {(~test).sum():,} rows, to compare on the rest"):
        with warnings.catch_warnings():  # That is for the saved model to say.
            warnings.filterwarnings("ignore", "the encoder .* did not help")
            pipeline, _ = _train(examples, ~test, training)
        decoder, X = pipeline[-1].decoder_, examples.X[test]
        size = batch_size(len(decoder.classes))
        batches = (pipeline.predict_proba(X[i : i + size]) for i in range(0, len(X), size))
        return Evaluation(examples.y[test], batches, training.k, decoder=decoder)
