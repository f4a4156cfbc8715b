"""Static embeddings: a table with a vector for each word piece, which travels in the file."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hitopk import _core
from hitopk._utils.checks import import_extra
from hitopk.serving._encoder import HUB_NAME, Vectors
from hitopk.serving._format import f32, read_safetensors, small_vectors
from hitopk.serving._inputs import Inputs
from hitopk.serving._writer import Stage, inputs_stage

# A larger table gives up its least used directions.
MOST_BYTES = 24_000_000
_MOST_PIECES = 512


class PieceTable(NamedTuple):
    """A tokenizer, as the parsed `tokenizer.json`, and a vector for each of its pieces."""

    name: str
    tokenizer: dict[str, Any]
    vectors: Vectors
    max_length: int = _MOST_PIECES

    def stage(self, mean: Vectors) -> Stage:
        """Describe the embedding, which is a text's unit vector less `mean`."""
        unused = dict.fromkeys(["padding", "truncation", "post_processor", "decoder"])
        text = json.dumps(self.tokenizer | unused, ensure_ascii=False, separators=(",", ":"))
        tensors = {"pieces.tokenizer": np.frombuffer(text.encode(), "u1"), "pieces.mean": f32(mean)}
        keys = {"pieces": {"max_length": min(self.max_length, _MOST_PIECES)}}
        return Stage(keys, tensors | small_vectors("pieces.vectors", self.vectors))

    def count_pieces(self, inputs: Inputs, cells: list[Any]) -> sparse.csr_array:
        """Return how often each row has each piece, as the model will cut it."""
        stage = self._replace(vectors=self.vectors[:, :1]).stage(np.zeros(1, np.float32))
        contents = inputs_stage(inputs).join(Stage({"parts": []}, {}), stage).pack()
        parts = _core.Vectorizer(contents).pieces(cells)
        counts = sparse.csr_array(parts, shape=(len(parts[2]) - 1, len(self.vectors)))
        counts.sum_duplicates()
        return counts


def special_pieces(tokenizer: dict[str, Any]) -> list[int]:
    """Return the pieces that say nothing of a text, such as the unknown one."""
    return [piece["id"] for piece in tokenizer.get("added_tokens") or () if piece["special"]]


def leading_directions(vectors: Vectors, texts: Vectors, most: int) -> Vectors:
    """Return the table in the directions in which the `texts`' vectors and its own vary most."""
    most = max(min(most, MOST_BYTES // len(vectors)), 1)
    if vectors.shape[1] <= most:
        return vectors
    spreads = [(x.T @ x).astype(np.float64) for x in (vectors, texts)]
    _, directions = np.linalg.eigh(sum(each / (np.trace(each) or 1) for each in spreads))
    return vectors @ directions[:, ::-1][:, :most].astype(np.float32)


def read_static(given: Any) -> PieceTable | None:
    """Return the table of a model2vec or sentence-transformers static model, or else None."""
    if not isinstance(given, str | os.PathLike):
        return given if isinstance(given, PieceTable) else None
    is_folder = os.path.isdir(given)
    name = os.path.basename(os.path.abspath(given)) if is_folder else os.fspath(given)
    if not is_folder and not HUB_NAME.fullmatch(name):
        return None
    folder = Path(given) if is_folder else _download(name, ["modules.json", "config.json"])
    if folder is None or (inner := _static_part(folder)) is None:
        return None
    try:
        if not is_folder:
            _download(
                name,
                [(inner / file).as_posix() for file in ("tokenizer.json", "model.safetensors")],
            )
        tokenizer = json.loads((folder / inner / "tokenizer.json").read_text("utf-8"))
        _, tensors = read_safetensors((folder / inner / "model.safetensors").read_bytes())
        vectors = f32(tensors["embeddings" if "embeddings" in tensors else "embedding.weight"])
        # model2vec may share vectors among pieces, and keep their weights apart.
        vectors = (
            vectors[tensors.get("mapping", slice(None))] * f32(tensors.get("weights", 1))[..., None]
        )
        vectors[[piece for piece in special_pieces(tokenizer) if piece < len(vectors)]] = 0
    except (OSError, ValueError, LookupError) as error:
        raise ValueError(f"cannot read the static encoder {name!r}: {error!r}") from error
    if vectors.ndim != 2 or not np.isfinite(vectors).all():
        raise ValueError(f"the static encoder {name!r} needs a finite vector for each piece")
    vectors /= np.abs(vectors).max() or 1
    return PieceTable(name, tokenizer, leading_directions(vectors, vectors, vectors.shape[1]))


def _static_part(folder: Path) -> Path | None:
    """Return where in a model's folder its table is, or None if it is another kind of model."""
    with suppress(OSError, ValueError, LookupError):
        first, *rest = json.loads((folder / "modules.json").read_text("utf-8"))
        if first["type"].endswith("StaticEmbedding") and all(
            x["type"].endswith("Normalize") for x in rest
        ):
            return Path(Path(first["path"]).name)
    with suppress(OSError, ValueError, LookupError):
        if json.loads((folder / "config.json").read_text("utf-8"))["model_type"] == "model2vec":
            return Path()
    return None


def _download(name: str, files: list[str]) -> Path | None:
    hub = import_extra(
        "huggingface_hub",
        package="huggingface-hub",
        extra="static",
        purpose=f"the encoder {name!r}",
    )
    try:
        return Path(hub.snapshot_download(name, allow_patterns=files))
    except Exception:  # Loading it as any other model will say what is wrong.
        return None
