"""Writes the file that docs/model-format.md specifies. Rust reads it, and checks it."""

import json
import zlib
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

VERSION = 3
KINDS = ("text", "category", "number")

Tensors: TypeAlias = dict[str, NDArray[Any]]

_DTYPES = {
    "<f8": "F64",
    "<f4": "F32",
    "<f2": "F16",
    "<u8": "U64",
    "<u4": "U32",
    "<u2": "U16",
    "|u1": "U8",
    "|i1": "I8",
    "<i4": "I32",
    "<i8": "I64",
}


def u8(values: ArrayLike) -> NDArray[np.uint8]:
    return np.asarray(values, "u1")


def u32(values: ArrayLike) -> NDArray[np.uint32]:
    if np.size(values) and np.max(values) >= 2**32 - 1:
        raise ValueError("the model is too large: a tensor must have fewer than 2**32 - 1 elements")
    return np.asarray(values, "<u4")


def f32(values: ArrayLike) -> NDArray[np.float32]:
    return np.asarray(values, "<f4")


def f64(values: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(values, "<f8")


def starts(lengths: ArrayLike) -> NDArray[np.uint32]:
    """Return where consecutive ranges of these lengths start, and where the last ends."""
    return u32(np.append(0, np.cumsum(lengths, dtype=np.int64)))


def small_vectors(name: str, vectors: NDArray[Any]) -> Tensors:
    """Return the tensors of some vectors at one byte a number, with a scale for each vector."""
    scales = f32(np.abs(vectors).max(axis=1) / 127)
    levels = np.rint(vectors / np.where(scales > 0, scales, 1)[:, None]).astype("i1")
    return {name: levels.ravel(), f"{name}.scales": scales}


def strings(name: str, items: Iterable[str]) -> Tensors:
    """Return the tensors of a list of strings."""
    encoded = [item.encode() for item in items]
    text = np.frombuffer(b"".join(encoded), "u1")
    return {f"{name}.text": text, f"{name}.starts": starts(list(map(len, encoded)))}


def values(name: str, items: Iterable[object]) -> Tensors:
    """Return the tensors of a list of None, strings and integers."""
    pairs = [_spell(item) for item in items]
    types = {f"{name}.types": u8([code for code, _ in pairs])}
    return types | strings(name, [spelling for _, spelling in pairs])


def _spell(item: object) -> tuple[int, str]:
    if item is None:
        return 0, ""
    if isinstance(item, str):
        return 1, item
    if isinstance(item, int | np.integer | np.bool_) and abs(int(item)) < 2**127:
        return 2, str(int(item))
    raise TypeError(f"{item!r} is not a str or an int of 128 bits")


def pack(model: object, tensors: Tensors, version: int = VERSION) -> bytes:
    """Return a whole file. Equal arguments give equal bytes."""
    # Wider elements go first, so that each tensor is aligned. The checksum goes last.
    ordered = sorted(tensors.items(), key=lambda item: (-item[1].itemsize, item[0]))
    metadata = {"format": "hitopk", "format_version": str(version), "model": json.dumps(model)}
    header: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name, tensor in [*ordered, ("checksum", u8([0] * 4))]:
        start, end = end, end + tensor.nbytes
        dtype = _DTYPES[tensor.dtype.str]
        header[name] = {"dtype": dtype, "shape": [tensor.size], "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)

    pieces: list[Any] = [len(text).to_bytes(8, "little"), text]
    pieces += [np.ascontiguousarray(tensor).data for _, tensor in ordered]
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return b"".join([*pieces, checksum.to_bytes(4, "little")])


def unpack(contents: bytes) -> tuple[Any, Tensors, int]:
    """Return the arguments of the `pack` that gave `contents`, with no copy and no check."""
    metadata, tensors = read_safetensors(contents)
    tensors.pop("checksum", None)
    return json.loads(metadata["model"]), tensors, int(metadata["format_version"])


def read_safetensors(contents: bytes) -> tuple[dict[str, str], Tensors]:
    """Return the metadata and the tensors of any safetensors file, with no copy."""
    body = 8 + int.from_bytes(contents[:8], "little")
    header, dtypes = json.loads(contents[8:body]), {name: key for key, name in _DTYPES.items()}
    metadata, tensors = header.pop("__metadata__", {}), {}
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        flat = np.frombuffer(memoryview(contents)[body:][start:end], dtypes[entry["dtype"]])
        tensors[name] = flat.reshape(entry["shape"])
    return metadata, tensors
