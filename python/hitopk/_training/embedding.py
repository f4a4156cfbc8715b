"""The features that a pretrained encoder gives a row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hitopk._training.distill import distill
from hitopk._training.static import PieceTable, read_static
from hitopk.serving._encoder import Encoder, Fingerprint, Vectors, as_encoder, unit
from hitopk.serving._inputs import Inputs
from hitopk.serving._writer import Stage, encoder_stage

_PROBES = 8
# For a taxonomy of codes. A model's file must not quote its training rows.
_OTHER_PROBES = ["a registered nurse", "Two red apples, please!", "Straße 42", "绿茶"]
# Long probes change their subject as they go, so that a cut anywhere moves their vectors.
_SUBJECTS = (
    "The ferry leaves the harbour at dawn, weather permitting.",
    "Whisk the eggs with sugar, then fold in the flour.",
    "Interest rates rose again, and bond prices fell by 2%.",
    "She scored twice in the second half of the final.",
    "The patient was given antibiotics for a chest infection.",
    "Compile the kernel with debugging symbols switched on.",
)
_LONG_PROBES = [
    " ".join(_SUBJECTS),
    " ".join(" ".join([subject] * 2**at) for at, subject in enumerate(_SUBJECTS)),
]


class Embedding(NamedTuple):
    """Each row's unit vector less their mean, and the stage that gives it in a model.

    A blank text gets zeros.
    """

    name: str
    vectors: Vectors
    stage: Stage
    encoder: Encoder | None = None
    """What a model needs beside its file: nothing, if the embedding is static."""


def load_encoder(given: Any, prompt: str | None, *, distilled: bool) -> Encoder | PieceTable:
    """Return a static encoder as its table, and any other as an `Encoder`."""
    if not isinstance(distilled, bool | np.bool_):
        raise TypeError(f"distill must be True or False, not {distilled!r}")
    if given is None:
        raise ValueError(
            "distill and encoder_prompt need an encoder, such as "
            "encoder='sentence-transformers/all-MiniLM-L6-v2'"
        )
    table = read_static(given)
    if table and prompt:
        raise ValueError(f"{table.name!r} is a static encoder, which takes no prompt")
    return table or as_encoder(given, prompt)


def embed(
    encoder: Encoder | PieceTable,
    inputs: Inputs,
    cells: list[Any],
    names: Sequence[str],
    *,
    distilled: bool,
    verbose: bool,
) -> Embedding:
    """Embed the rows of `cells`. `names` lend the encoder's fingerprint its texts."""
    texts = inputs.texts(cells)
    if isinstance(encoder, Encoder) and distilled:
        encoder = distill(encoder, inputs, cells, verbose=verbose)
    if isinstance(encoder, PieceTable):
        vectors = unit(encoder.count_pieces(inputs, cells) @ encoder.vectors)
        mean = _mean(vectors, texts)
        return Embedding(encoder.name, centre(vectors, mean), encoder.stage(mean))
    probes = sorted(set(names)) or _OTHER_PROBES
    probes = probes[:: -(-len(probes) // _PROBES)] + _LONG_PROBES
    vectors = unit(encoder.encode([*texts, *probes], verbose=verbose))
    vectors, probed = vectors[: len(texts)], vectors[len(texts) :].copy()
    pinned = (encoder.revision, encoder.max_length, encoder.prompt)
    encoder.fingerprint = Fingerprint(encoder.name, encoder.source, probes, probed, *pinned)
    mean = _mean(vectors, texts)
    stage = encoder_stage(encoder.fingerprint, mean)
    return Embedding(encoder.name, centre(vectors, mean), stage, encoder)


def _mean(vectors: Vectors, texts: list[str]) -> Vectors:
    """Average over the distinct texts in order, so that neither copies nor a shuffle count."""
    rows = {texts[row]: row for row in np.flatnonzero(vectors.any(axis=1)).tolist()}
    total = vectors[[rows[text] for text in sorted(rows)]].sum(axis=0, dtype=np.float64)
    return (total / max(len(rows), 1)).astype(np.float32)


def centre(vectors: Vectors, mean: Vectors) -> Vectors:
    """Subtract `mean` in place from the vectors that are not zeros."""
    return np.subtract(vectors, mean, out=vectors, where=vectors.any(axis=1, keepdims=True))
