"""A pretrained encoder: loading one, embedding texts, and knowing it again."""

import os
import re
from types import ModuleType
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hitopk._utils.checks import import_extra
from hitopk._utils.errors import HitopkError, Remedy
from hitopk._utils.progress import progress

Vectors: TypeAlias = NDArray[np.float32]

_BATCH = 256
# Far more characters than a token has, and the most tokens, for a model that has no limit.
_TOKEN_LENGTH, _MOST_TOKENS = 64, 32_768
HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")
# How far a unit vector may move between machines. Half precision moves one by about 0.01.
_ROUNDING = 0.03


class Encodes(Protocol):
    """Anything that gives a list of texts a vector each."""

    def encode(self, texts: list[str], /) -> Any: ...


GivenEncoder: TypeAlias = str | os.PathLike[str] | Encodes


class Fingerprint(NamedTuple):
    """What a model keeps of its encoder: a name, and the unit vectors of a few texts."""

    name: str
    source: str
    """Whether that names a model on the "hub", a "folder", or the class of an "object"."""
    texts: list[str]
    vectors: Vectors
    revision: str | None = None
    """The commit of a model on the hub."""
    max_length: int | None = None
    """The most tokens of a text that it read."""
    prompt: str | None = None

    def find(self, given: GivenEncoder | None) -> "Encoder":
        """Return the `given` encoder, or else the cached one, if it is this one."""
        if given is None:
            encoder = self._from_cache()
        elif isinstance(given, Encoder):
            encoder = given
        else:
            named = isinstance(given, str) and given == self.name
            encoder = Encoder(given, revision=self.revision if named else None)
        if encoder.fingerprint and np.array_equal(encoder.fingerprint.vectors, self.vectors):
            return encoder  # It was checked, and is checked again whenever it is loaded.
        encoder.prompt = self.prompt
        found = unit(encoder.encode(self.texts))
        if self.max_length and encoder.max_length not in (None, self.max_length):
            how = f"maximum length is {encoder.max_length} tokens, not {self.max_length}"
        elif found.shape != self.vectors.shape:
            how = f"vectors have {found.shape[1]} numbers, not {self.vectors.shape[1]}"
        elif (moved := np.linalg.norm(found - self.vectors, axis=1)).max() > _ROUNDING:
            how = (
                f"unit vector for {self.texts[moved.argmax()]!r:.60} is {moved.max():.2f} away "
                f"from the one in training, and rounding explains only {_ROUNDING}"
            )
        else:
            encoder.fingerprint = self
            return encoder
        raise ValueError(
            f"the model was fitted with the encoder {self.name!r}, and this {encoder.name!r} is "
            f"a different one: its {how}. Pass the original, or fit the model again."
        )

    def _from_cache(self) -> "Encoder":
        """Return the encoder on a file's word alone: so never a download, and never a folder."""
        if self.source == "hub" and HUB_NAME.fullmatch(self.name):
            return Encoder(self.name, cached=True, revision=self.revision)
        kind = "a Python object" if self.source == "object" else "a folder"
        raise HitopkError(
            f"the model needs the encoder {self.name!r}, which was {kind}. Pass it as ",
            Remedy({"encoder": None}),
            kind="missing_encoder",
        )


class Encoder:
    """A model's name or folder, or any object with `encode`, with its results checked.

    One that was loaded pickles as its name, and is loaded again on its first use.
    """

    fingerprint: Fingerprint | None = None
    """What it must match when it is loaded again."""
    memory: dict[str, Vectors] | None = None
    """Set this to a dict, and no text is embedded twice, even in two calls."""

    revision: str | None = None
    max_length: int | None = None
    prompt: str | None = None

    def __init__(
        self,
        given: GivenEncoder,
        prompt: str | None = None,
        *,
        cached: bool = False,
        revision: str | None = None,
    ) -> None:
        if not isinstance(prompt, str | None):
            raise TypeError(f"encoder_prompt must be a str, not {type(prompt).__name__}")
        self._cached, self._size = cached, 0
        self._path: str | None = None
        self._model: Any = given
        if isinstance(given, str | os.PathLike):
            self.name, self.source = os.fspath(given), "hub"
            if not cached and os.path.isdir(given):
                self._path = os.path.abspath(given)
                self.name, self.source = os.path.basename(self._path), "folder"
            elif isinstance(given, str) and HUB_NAME.fullmatch(given):
                self._path = given
            else:
                raise ValueError(
                    f"the encoder {self.name!r} is neither a folder nor a model's name"
                )
            self._model, self.revision = _load(self._path, cached, revision)
        elif callable(getattr(given, "encode", None)) and not isinstance(given, type):
            self.name, self.source = type(given).__name__, "object"
        else:
            raise TypeError(
                "encoder must be a model's name, a folder, or an object with encode(texts), not "
                f"{given!r:.60}"
            )
        self.prompt = _configured_prompt(self._model) if prompt is None else prompt
        length = getattr(self._model, "max_seq_length", None)
        self.max_length = length if isinstance(length, int) and length < 2**32 else None

    def encode(self, texts: list[str], *, verbose: bool = False) -> Vectors:
        """Return a vector for each text, and zeros for a blank one.

        Each distinct text is embedded once. Batches go by length, so that little is padding,
        and so that the order of the texts changes nothing.
        """
        if len(texts) == 1 and self.memory is None and texts[0].strip():
            return self._batch(texts)
        known = {} if self.memory is None else self.memory
        new = sorted({text for text in texts if text.strip() and text not in known})
        new.sort(key=len, reverse=True)
        title, shown = f"Embedding {len(new):,} texts", verbose and bool(new)
        with progress(title, total=len(new), shown=shown) as count:
            for start in range(0, len(new), _BATCH):
                batch = new[start : start + _BATCH]
                vectors = self._batch(batch).copy()  # An encoder may use its array again.
                for row in np.flatnonzero(~np.isfinite(vectors).all(axis=1)):
                    raise ValueError(
                        f"the encoder {self.name!r} gave NaN or inf for {batch[row]!r:.60}"
                    )
                known.update(zip(batch, vectors, strict=True))
                count(len(batch))
        blank = np.zeros(self._size, np.float32)
        rows = [known.get(text, blank) for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), self._size)

    def __sklearn_clone__(self) -> "Encoder":
        return self  # A clone would load the model again, and forget its vectors.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"memory": None} | ({"_model": None} if self._path else {})

    def _batch(self, texts: list[str]) -> Vectors:
        if self._model is None and self._path is not None:
            again = Encoder(self._path, cached=self._cached, revision=self.revision)
            self._model = (self.fingerprint.find(again) if self.fingerprint else again)._model
        options: dict[str, Any] = {}
        if self._path is not None:
            # It reads only its first tokens, but would cut up the whole of a text to find them.
            most = _TOKEN_LENGTH * min(self._model.max_seq_length or _MOST_TOKENS, _MOST_TOKENS)
            texts, options = [text[:most] for text in texts], {"show_progress_bar": False}
        if self.prompt is not None and hasattr(self._model, "prompts"):
            options["prompt"] = self.prompt  # It may leave the prompt out of its pooling.
        elif self.prompt:
            texts = [self.prompt + text for text in texts]
        found = self._model.encode(texts, **options)
        try:
            vectors = np.asarray(found, np.float32, order="C")
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(
                f"the encoder {self.name!r} must return an array with a vector for each text, and "
                f"its {type(found).__name__} is not one: {error}"
            ) from error
        if not self._size and vectors.ndim == 2:
            self._size = vectors.shape[1]
        if vectors.shape != (len(texts), self._size) or not self._size:
            raise ValueError(
                f"the encoder {self.name!r} returned the shape {vectors.shape}, and it must be "
                f"({len(texts)}, {self._size or 'size'}): a vector for each text"
            )
        return vectors


def as_encoder(given: GivenEncoder, prompt: str | None = None) -> Encoder:
    """Return `given` as an `Encoder`, with this prompt or else its own."""
    if not isinstance(given, Encoder):
        return Encoder(given, prompt)
    if prompt in (None, given.prompt):
        return given
    other = Encoder(
        given._path or given._model, prompt, cached=given._cached, revision=given.revision
    )
    other.name, other.source = given.name, given.source
    return other


def unit(vectors: Vectors) -> Vectors:
    """Return the vectors at unit length. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))[:, None]
    if not np.isfinite(lengths).all():
        raise ValueError("the encoder gave NaN or inf")
    return np.divide(vectors, np.where(lengths > 0, lengths, 1), out=np.empty_like(vectors))


def _configured_prompt(model: Any) -> str | None:
    """Return the prompt that a sentence-transformers model names for texts such as ours."""
    prompts = getattr(model, "prompts", None)
    names = (getattr(model, "default_prompt_name", None), "classification", "query")
    return next(filter(None, map(prompts.get, names)), None) if isinstance(prompts, dict) else None


def _load(path: str, cached: bool, revision: str | None) -> tuple[Any, str | None]:
    """Load a name or a folder, or if `cached`, only what the local cache has under that name.

    Return the model, and its commit if it came from the hub.
    """

    def library(module: str) -> ModuleType:
        purpose = f"the encoder {path!r}"
        return import_extra(
            module, package="sentence-transformers", extra="encoder", purpose=purpose
        )

    hub, source = library("huggingface_hub"), path
    pinned = {"revision": revision} if revision and _COMMIT.fullmatch(revision) else {}
    if cached:  # Another revision will do if it passes the fingerprint.
        source, pinned = _in_cache(hub, path, pinned) or _in_cache(hub, path, {}), {}
    if not source:
        raise HitopkError(
            f"the model needs the encoder {path!r}, which is not in the local cache. Pass its "
            "folder, or to download it, pass ",
            Remedy({"encoder": path}),
            kind="missing_encoder",
        )
    load, local = library("sentence_transformers").SentenceTransformer, os.path.isdir(source)
    try:
        model = load(source, local_files_only=local, trust_remote_code=False, **pinned)
    except Exception as error:  # Its many layers share no type of error.
        raise ValueError(f"cannot load the encoder {path!r}: {error}") from error
    commit = os.path.basename(source if local else _in_cache(hub, path, pinned))
    return model, commit if _COMMIT.fullmatch(commit) else None


def _in_cache(hub: ModuleType, name: str, pinned: dict[str, str]) -> str:
    """Return a model's folder in the cache, or "".

    Given the name itself, the library would prefer a folder of that name in the working one,
    and would send the Hub a request even under `local_files_only`.
    """
    cache = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    for model in [name] if "/" in name else [f"sentence-transformers/{name}", name]:
        for file in ("modules.json", "config.json"):
            if isinstance(found := hub.try_to_load_from_cache(model, file, cache, **pinned), str):
                return os.path.dirname(os.path.abspath(found))
    return ""
