"""The features that a pretrained encoder gives a row."""

from collections.abc import Sequence

import numpy as np

from hitopk.serving._encoder import Encoder, Fingerprint, Vectors, unit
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


def embed(
    encoder: Encoder, texts: list[str], names: Sequence[str], *, verbose: bool
) -> tuple[Vectors, Stage]:
    """Return each text's unit vector less their mean, and the stage that does so in a model.

    A blank text gets zeros. `names` lend the encoder's fingerprint its texts.
    """
    probes = sorted(set(names)) or _OTHER_PROBES
    probes = probes[:: -(-len(probes) // _PROBES)] + _LONG_PROBES
    vectors = unit(encoder.encode([*texts, *probes], verbose=verbose))
    vectors, probed = vectors[: len(texts)], vectors[len(texts) :].copy()
    encoder.fingerprint = Fingerprint(
        encoder.name,
        encoder.source,
        probes,
        probed,
        encoder.revision,
        encoder.max_length,
        encoder.prompt,
    )

    # Over the distinct texts in order, so that neither copies nor a shuffle can move it.
    rows = {texts[row]: row for row in np.flatnonzero(vectors.any(axis=1)).tolist()}
    total = vectors[[rows[text] for text in sorted(rows)]].sum(axis=0, dtype=np.float64)
    mean = (total / max(len(rows), 1)).astype(np.float32)
    return centre(vectors, mean), encoder_stage(encoder.fingerprint, mean)


def centre(vectors: Vectors, mean: Vectors) -> Vectors:
    """Subtract `mean` in place from the vectors that are not zeros."""
    return np.subtract(vectors, mean, out=vectors, where=vectors.any(axis=1, keepdims=True))
