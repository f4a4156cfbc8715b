"""Opens a file, whatever its compression, and turns its bytes into lines."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]

STDIN = "-"
MAX_LINE = 2**24
MAX_UNPACKED = 2**32

_COMPRESSIONS = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ\x00": lzma}
_KINDS = {b"PK\x03\x04": "zip", b"PAR1\x15": "parquet", b"\x93NUMPY": "npy"}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip, bzip2, xz or zip",
    b"%PDF-": "a PDF, not a table",
}
# UTF-32's little-endian mark begins with UTF-16's, so the order matters.
_ENCODINGS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([^\0]\0){2}": "utf-16-le",
    rb"(\0[^\0]){2}": "utf-16-be",
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)


class Source(NamedTuple):
    """An open file, already decompressed."""

    name: str
    kind: str
    """One of "text", "xlsx", "parquet", "npy" and "sparse"."""
    stream: Any
    path: Path | None
    """Where these very bytes lie on disk, if they do."""


def warn(message: str) -> None:
    """Report something in a file that was read, but that its owner should see."""
    warnings.warn(message, UserWarning, stacklevel=2)


@contextmanager
def open_source(path: StrPath) -> Iterator[Source]:
    """Open a file, or standard input for "-". Its content decides its kind, not its name."""
    piped = os.fspath(path) == STDIN
    name = "standard input" if piped else os.fspath(path)
    if piped and sys.stdin is None:
        raise ValueError("standard input is closed. Name a file to read.")
    with ExitStack() as stack:
        try:
            stream: Any = sys.stdin.buffer if piped else stack.enter_context(open(path, "rb"))
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
            on_disk = Path(path) if not piped and Path(path).is_file() else None
            for magic, module in _COMPRESSIONS.items():
                if re.match(magic, stream.peek(16)):
                    stream, on_disk = stack.enter_context(module.open(stream)), None
            source = _identify(name, stream, on_disk, stack)
            if source.kind == "zip":
                source = _open_archive(source, stack)
            if source.kind == "zip":
                raise ValueError(f"{name} is an archive inside an archive. Unpack it first.")
            yield source
        except _DAMAGE as error:
            raise ValueError(f"{name} is damaged or cut short: {error}") from error


def _identify(name: str, stream: Any, path: Path | None, stack: ExitStack) -> Source:
    """Name a stream's kind. All but text need random access, so they go to disk."""
    start = stream.peek(16)
    for magic, what in _UNREADABLE.items():
        if start.startswith(magic):
            raise ValueError(f"{name} is {what}.")
    kind = next((kind for magic, kind in _KINDS.items() if start.startswith(magic)), "text")
    if kind != "text" and path is None:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "unpacked"
        with path.open("wb") as copy:
            while block := stream.read(2**20):
                copy.write(block)
                _check_unpacked(name, copy.tell())
        stream = stack.enter_context(path.open("rb"))
    if kind == "zip":
        with zipfile.ZipFile(stream) as archive:
            members = archive.namelist()
            _check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" in members:
            kind = "xlsx"
        elif "format.npy" in members:
            kind = "sparse"
        stream.seek(0)
    return Source(name, kind, stream, path)


def _open_archive(source: Source, stack: ExitStack) -> Source:
    archive = stack.enter_context(zipfile.ZipFile(source.stream))
    members = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
    if len(members) != 1:
        raise ValueError(
            f"{source.name} is an archive of {len(members)} files, and only one can be read. "
            "Unpack it, or save the table as .xlsx or CSV."
        )
    try:
        member = stack.enter_context(archive.open(members[0]))
    except RuntimeError as error:  # A password, or a compression that Python lacks.
        raise ValueError(f"{source.name} cannot be unpacked: {error}") from error
    return _identify(source.name, member, None, stack)


def _check_unpacked(name: str, size: int) -> None:
    if size > MAX_UNPACKED:
        raise ValueError(f"{name} unpacks to more than the limit of {MAX_UNPACKED >> 30} GiB")


def read_lines(source: Source, encoding: str | None = None) -> Iterator[str]:
    """Yield a text file's lines. Without a byte-order mark it is UTF-8, or else Windows-1252."""
    start = source.stream.peek(4)
    marked = next((name for mark, name in _ENCODINGS.items() if re.match(mark, start)), None)
    chosen = encoding or marked or "utf-8"
    try:
        "a".encode(chosen)
    except LookupError:
        raise ValueError(f"{chosen!r} is not an encoding. Try utf-8, cp1251 or gbk.") from None
    errors = "strict" if encoding or marked else "surrogateescape"
    text = io.TextIOWrapper(source.stream, chosen, errors)
    number, warned = 0, False
    try:
        while line := text.readline(MAX_LINE + 1):
            number += 1
            if len(line) > MAX_LINE:
                raise ValueError(
                    f"{source.name}, line {number}: longer than the limit of "
                    f"{MAX_LINE:,} characters"
                )
            if not line.isascii():
                if _STRAY_BYTE.search(line):
                    raw = line.encode("utf-8", "surrogateescape").removeprefix(codecs.BOM_UTF8)
                    line = raw.decode("cp1252")
                    if not warned:
                        warned = True
                        warn(
                            f"{source.name}, line {number}: not UTF-8, so it was read as "
                            f"Windows-1252: {line.strip()[:60]!r}. If that looks wrong, give the "
                            "file's encoding."
                        )
                line = line.lstrip("\ufeff")
            yield line.replace("\0", "")
    except UnicodeError as error:
        tried = encoding or marked or "UTF-8 or Windows-1252"
        raise ValueError(
            f"{source.name}, from line {max(number, 1)}: not {tried} text. Give the file's "
            "encoding, or save it as UTF-8."
        ) from error
    finally:
        if not text.closed:
            text.detach()  # The stream is its opener's to close.
