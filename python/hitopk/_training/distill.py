"""Distils a transformer into a static embedding, which needs no PyTorch to serve.

Each word piece starts as the encoder's vector for that piece alone, weighted down if it is
common. The table then moves towards the encoder's own vectors of the training texts.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from hitopk._training.static import PieceTable, leading_directions, special_pieces
from hitopk._utils.files import atomic_write
from hitopk._utils.progress import progress
from hitopk.serving._encoder import Encoder, Vectors, unit
from hitopk.serving._inputs import Inputs

# A piece with the probability p gets the weight a / (a + p).
_SMOOTHING = 1e-3
_RIDGE, _STEPS, _SIZE = 0.1, 24, 192
_BATCH = 512


def distill(encoder: Encoder, inputs: Inputs, cells: list[Any], *, verbose: bool) -> PieceTable:
    """Return a table that embeds the texts among `cells` much as `encoder` does."""
    model = encoder._model
    backend = getattr(getattr(model, "tokenizer", None), "backend_tokenizer", None)
    if backend is None:
        raise ValueError(
            f"distill=True needs a sentence-transformers model with a fast tokenizer, and the "
            f"encoder {encoder.name!r} has none. Pass such a model's name or folder."
        )
    tokenizer, count = json.loads(backend.to_str()), backend.get_vocab_size()
    vectors = _piece_vectors(model, tokenizer, count, verbose)
    vectors -= vectors.mean(axis=0)
    zipf = 1 / np.arange(2, count + 2)
    vectors *= (_SMOOTHING / (_SMOOTHING + zipf / zipf.sum()))[:, None].astype(np.float32)
    vectors[special_pieces(tokenizer)] = 0
    table = PieceTable(encoder.name, tokenizer, vectors, encoder.max_length or 512)

    # Over the distinct texts in order, so that neither copies nor a shuffle can move the table.
    rows = {text: row for row, text in enumerate(inputs.texts(cells)) if text}
    texts = sorted(rows)
    counts = table.count_pieces(inputs, cells)[[rows[text] for text in texts]]
    counts = counts.multiply(vectors.any(axis=1)).tocsr()
    targets = unit(encoder.encode(texts, verbose=verbose))
    targets = unit(targets - targets.mean(axis=0) / 2)
    lengths = np.linalg.norm(counts @ vectors, axis=1)
    counts = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ counts
    used = np.unique(counts.indices)
    vectors[used] += _ridge(counts[:, used], targets - counts @ vectors)
    fitted = unit(counts @ vectors)
    return table._replace(vectors=leading_directions(vectors, fitted - fitted.mean(axis=0), _SIZE))


def _ridge(X: Any, Y: Vectors) -> Vectors:
    """Return the ridge regression of each column of Y on X, by some conjugate gradient steps."""
    residual = X.T @ Y
    solution, direction = np.zeros_like(residual), residual.copy()
    squares = np.square(residual).sum(axis=0)
    for _ in range(_STEPS):
        moved = X.T @ (X @ direction) + _RIDGE * direction
        step = squares / np.maximum((direction * moved).sum(axis=0), 1e-20)
        solution += step * direction
        residual -= step * moved
        squares, before = np.square(residual).sum(axis=0), squares
        direction = residual + squares / np.maximum(before, 1e-20) * direction
    return solution


def _piece_vectors(model: Any, tokenizer: dict[str, Any], count: int, verbose: bool) -> Vectors:
    """Return the unit vector of each piece alone, from the cache if it has this model's."""
    probes = np.linspace(0, count - 1, 16).astype(int)
    found = _run(model, probes)
    known_by = json.dumps([tokenizer["model"], np.sign(found[:, :2].round(2)).tolist()])
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    path = Path(home, "hitopk", f"pieces-{hashlib.sha256(known_by.encode()).hexdigest()[:16]}.npy")
    with suppress(OSError, ValueError, EOFError):
        cached = np.load(path)
        if cached.shape == (count, found.shape[1]) and abs(cached[probes] - found).max() < 1e-3:
            return cached.astype(np.float32)
    halves = np.empty((count, found.shape[1]), np.float16)
    title = f"Embedding the encoder's {count:,} word pieces, once"
    with progress(title, total=count, shown=verbose or None) as advance:
        for pieces in np.array_split(np.arange(count), -(-count // _BATCH)):
            halves[pieces] = _run(model, pieces)
            advance(len(pieces))
    with suppress(OSError):  # With no cache, the next fit is only slower.
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            np.save(file, halves)
    return halves.astype(np.float32)


def _run(model: Any, pieces: Any) -> Vectors:
    """Return the unit vectors of some pieces, each between the tokens that frame a text."""
    import torch

    frame = model.tokenizer("")["input_ids"]
    start, end = frame[:-1], frame[-1:]
    ids = torch.tensor([[*start, piece, *end] for piece in pieces.tolist()], device=model.device)
    with torch.inference_mode():
        found = model.eval()({"input_ids": ids, "attention_mask": torch.ones_like(ids)})
    return unit(found["sentence_embedding"].float().cpu().numpy())
