"""Trains `TextClassifier`'s model, stage by stage, and writes it as a compiled one."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitopk import _core
from hitopk._decoding.decoder import Decoder
from hitopk._training.default import DefaultFit
from hitopk._training.embedding import embed
from hitopk._training.features import TableFeatures
from hitopk._training.names import NameRows
from hitopk._training.nodes import plan
from hitopk._training.problem import FeatureRows
from hitopk._training.rerank import fit_rerank
from hitopk._training.rules import index_stage, unknown_stage
from hitopk._training.scaling import Scaling
from hitopk._training.static import PieceTable
from hitopk._training.targets import encode
from hitopk._training.wide import split_wide
from hitopk._utils.folds import Folds
from hitopk.serving._encoder import Encoder
from hitopk.serving._inputs import Inputs
from hitopk.serving._model import CompiledModel
from hitopk.serving._seen import make_filter, table_keys
from hitopk.serving._writer import Stage, decoder_stage, linear_stage


class Labelled(NamedTuple):
    """Labelled rows: a table with a column for each input, the labels, and their weights."""

    table: NDArray[np.object_]
    y: NDArray[Any]
    weights: NDArray[np.float64]


class TextModel(NamedTuple):
    """A trained model, its classes, and the embedding's weight relative to the terms."""

    model: CompiledModel
    classes: NDArray[Any]
    decoder: Decoder
    encoder_weight: float


def text_table(inputs: Inputs, texts: list[str]) -> NDArray[np.object_]:
    """Return a row for each text, which has it as its first text input and nothing else."""
    table = np.full((len(texts), len(inputs.kinds)), None)
    if texts:
        table[:, inputs.kinds.index("text")] = texts
    return table


def train_text_model(
    inputs: Inputs,
    rows: Labelled,
    index: Labelled,
    names: NameRows,
    labels: NDArray[Any],
    make_decoder: Callable[[NDArray[Any]], Decoder],
    record: dict[str, Any],
    *,
    encoder: Encoder | PieceTable | None,
    distilled: bool,
    n_jobs: int | None,
    verbose: bool,
) -> TextModel:
    """Fit on the labelled rows, the index and the names. `record` goes into the file.

    Each of `labels` is a class, even if all its rows were held out.
    """
    rows = Labelled(*map(np.concatenate, zip(rows, index, strict=True)))
    record = dict(record)
    y = np.concatenate([rows.y.astype(names.labels.dtype), names.labels])
    absent = np.array(sorted({*labels.tolist()} - {*y.tolist()}), y.dtype)
    blank = np.array(["" if kind == "text" else None for kind in inputs.kinds], object)
    blanks = np.tile(blank, (len(absent), 1))
    labelled, extra = len(rows.y), np.vstack([text_table(inputs, names.texts), blanks])
    cells = np.vstack([rows.table, extra]).ravel().tolist()
    classes, codes = encode(np.concatenate([y, absent]))
    decoder, features = make_decoder(classes), TableFeatures(inputs, cells)
    X, has_text = features.transform(cells), "text" in inputs.kinds
    if has_text and not X.nnz:
        raise ValueError("every text is empty, and the labels are no words to learn from")

    known = codes[:labelled]
    keys = table_keys(inputs, cells[: rows.table.size], known.tolist())
    folds = Folds(keys.groups, known, rows.weights)
    folds.add_fixed(len(extra))
    depths = np.hstack([np.full(labelled, np.inf), names.depths, np.full(len(absent), np.inf)])
    tasks = plan(decoder._graph, decoder._class_nodes.tolist(), codes)
    tasks = [task.subset(depths[task.rows] > len(task.model.path)) for task in tasks]
    tasks = split_wide(tasks, X, folds.examples, len(decoder._graph))

    embedding = None
    if encoder is not None:
        embedding = embed(encoder, inputs, cells, names.texts, distilled=distilled, verbose=verbose)
    vectors, scaling = embedding.vectors if embedding else None, Scaling(X, folds.weights)
    fit = DefaultFit(tasks, scaling, codes, folds, vectors=vectors, n_jobs=n_jobs, verbose=verbose)
    trained = fit.run(decoder, terms=features.term_count)
    C, weight = trained.setting
    record |= {"encoder": embedding and embedding.name, "distill": bool(distilled)}
    if isinstance(encoder, Encoder):
        record["encoder_origin"] = {"source": encoder.source, "prompt": encoder.prompt}
    elif encoder:
        record["encoder_origin"] = {"source": "static"}
    record |= {"C": C, "pruned_below": trained.threshold}
    if embedding and not weight:
        warnings.warn(
            f"the encoder {embedding.name!r} did not help on held-out rows, so the model leaves "
            "it out, and needs none to predict.",
            stacklevel=3,
        )
        embedding = None

    size = embedding.vectors.shape[1] if embedding else 0
    stages = [
        features.stage,
        linear_stage(trained.models, fit.nodes, X.shape[1], size, single=True),
    ]
    stages += [embedding.stage] if embedding else []
    if features.term_count and fit.tasks:
        sketch = None
        if embedding is None or vectors is None:
            vectors = _core.sketch(FeatureRows.of(X), features.term_count)
            sketch = (features.term_count, (vectors.shape[1] * features.text_parts) ** 0.5)
        # An inner node's description is an example of no class.
        is_example = depths >= len(decoder._graph)
        rerank, cosines = fit_rerank(fit, trained.held_out, decoder, vectors, is_example, sketch)
        stages += [rerank, unknown_stage(X, features, trained.held_out, cosines)]
    if index.y.size:
        entries = index.table[:, inputs.kinds.index("text")].tolist()
        stages.append(index_stage(entries, index.y.tolist(), decoder))
    stages.append(Stage({"fit": record}, {"fit.seen": make_filter(keys.stems)}))
    contents = decoder_stage(decoder, classes.dtype).join(*stages).pack()
    return TextModel(
        CompiledModel(contents, embedding and embedding.encoder), classes, decoder, weight
    )
