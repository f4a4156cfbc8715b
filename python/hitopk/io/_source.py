"""Opens a file, whatever its compression, and turns its bytes into lines."""

import codecs
import io
import os
import re
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]

STDIN = "-"
MAX_LINE = 2**24
MAX_UNPACKED = 2**32

_BLOCK = 2**15
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_KINDS = {b"PK\x03\x04": "zip", b"PAR1\x15": "parquet", b"\x93NUMPY": "npy"}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx or CSV",
    b"%PDF-": "a PDF, not a table",
}


class Source(NamedTuple):
    """An open file, already decompressed. Its kind is text, xlsx, parquet, npy or sparse."""

    name: str
    kind: str
    stream: Any
    path: Path | None
    """Where these very bytes lie on disk, if they do."""


def warn(message: str) -> None:
    """Report something in a file that was read, but that its owner should see."""
    warnings.warn(message, UserWarning, stacklevel=2)


@contextmanager
def blamed(fault: str) -> Iterator[None]:
    """Put a library's failure down to the file: each codec and parser has errors of its own."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{fault}: {error}") from error


@contextmanager
def open_source(path: StrPath) -> Iterator[Source]:
    """Open a file, or standard input for "-". Its content decides its kind, not its name."""
    from xopen import xopen

    piped = os.fspath(path) == STDIN
    name = "standard input" if piped else os.fspath(path)
    if piped and sys.stdin is None:
        raise ValueError("standard input is closed. Name a file to read.")
    with ExitStack() as stack:
        raw: Any = sys.stdin.buffer if piped else stack.enter_context(open(path, "rb"))
        if not piped:  # By descriptor, so that it has no name for `xopen` to go by.
            raw = stack.enter_context(open(raw.fileno(), "rb", _BLOCK, closefd=False))
        raw = raw if hasattr(raw, "peek") else io.BufferedReader(raw)
        stream = xopen(raw, "rb", threads=0)
        on_disk = Path(path) if stream is raw and not piped and Path(path).is_file() else None
        with blamed(f"{name} cannot be read"):
            source = _identify(name, stream, on_disk, stack)
        yield source


def _identify(name: str, stream: Any, path: Path | None, stack: ExitStack, zips: int = 0) -> Source:
    """Name a stream's kind. All but text need random access, so they go to disk."""
    with blamed("it is damaged or cut short"):
        start = stream.peek(16)
    too_large = f"it unpacks to more than the limit of {MAX_UNPACKED >> 30} GiB"
    for magic, what in _UNREADABLE.items():
        if start.startswith(magic):
            raise ValueError(f"it is {what}.")
    kind = next((kind for magic, kind in _KINDS.items() if start.startswith(magic)), "text")
    if kind != "text" and path is None:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "unpacked"
        with path.open("wb") as copy:
            while copy.write(stream.read(_BLOCK)):
                if copy.tell() > MAX_UNPACKED:
                    raise ValueError(too_large)
        stream = stack.enter_context(path.open("rb"))
    if kind != "zip":
        return Source(name, kind, stream, path)
    with blamed("it is damaged or cut short"):
        archive = stack.enter_context(zipfile.ZipFile(stream))
    members = [x for x in archive.namelist() if not re.search("/$|^__MACOSX/", x)]
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
        raise ValueError(too_large)
    if "xl/workbook.xml" in members or "format.npy" in members:
        return Source(name, "sparse" if "format.npy" in members else "xlsx", stream, path)
    if len(members) != 1 or zips:
        held = "archives" if zips else f"{len(members)} files"
        raise ValueError(f"it is an archive of {held}. Unpack it, or save the table as CSV.")
    return _identify(name, stack.enter_context(archive.open(members[0])), None, stack, 1)


def read_lines(source: Source, encoding: str | None = None) -> Iterator[str]:
    """Yield a text file's lines. Windows-1252 may show late, so each block is looked at."""
    import chardet

    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"{encoding!r} is not an encoding. Try utf-8, cp1251 or gbk.") from None
    decoders: dict[str, codecs.IncrementalDecoder] = {}
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    number, rest, block, warned = 0, "", b"\n", False
    while block:
        with blamed(f"{source.name} is damaged or cut short"):
            block = source.stream.read1(_BLOCK)
            block += source.stream.readline(_BLOCK) if block[-1:] not in b"\n" else b""
        # Whole code units; or more line ends, lest a last "é" pass for UTF-8 that was cut off.
        sample = block[: len(block) // 4 * 4] if b"\0" in block else block + b"\n" * 4
        found = encoding or chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
        name = codecs.lookup(found or "utf-8").name
        encoding = name if name.startswith(("utf-16", "utf-32")) else encoding
        decoder = decoders.setdefault(name, codecs.getincrementaldecoder(name)())
        try:
            text = rest + newlines.decode(decoder.decode(block, not block), not block)
        except UnicodeError as error:
            number += block[: getattr(error, "start", 0)].count(b"\n")
            raise ValueError(
                f"{source.name}, line {number + 1}: not {encoding or 'UTF-8 or Windows-1252'} "
                "text. Give the file's encoding, or save it as UTF-8."
            ) from error
        *lines, rest = text.split("\n") if block or not text else [text, ""]
        if len(lines[0] if lines else rest) > MAX_LINE:
            limit = f"the limit of {MAX_LINE:,} characters"
            raise ValueError(f"{source.name}, line {number + 1}: longer than {limit}")
        for line in lines:
            number += 1
            if name == "cp1252" and not (encoding or warned or line.isascii()):
                warned = True
                warn(
                    f"{source.name}, line {number}: not UTF-8, so it was read as Windows-1252: "
                    f"{line.strip()[:60]!r}. If that looks wrong, give the file's encoding."
                )
            yield line.lstrip("\ufeff").replace("\0", "") + "\n"
