"""Opens a file, whatever its compression, and turns its bytes into lines."""

import io
import os
import re
import shutil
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
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WESTERN_UTF8 = re.compile("[\xa0-\xff\u2000-\u20ff]")
_STRICT = re.compile(rb'(=")http://purl\.oclc\.org/ooxml/(\w+)/')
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


def warn(message: str | Warning) -> None:
    """Report something in a file that was read, but that its owner should see."""
    warnings.warn(message, UserWarning, stacklevel=2)


@contextmanager
def blamed(fault: str) -> Iterator[None]:
    """Put a library's failure down to the file: each codec and parser has errors of its own."""
    try:
        yield
    except MemoryError:
        raise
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
    if "xl/workbook.xml" in members:
        if _STRICT.search(archive.open("xl/workbook.xml").read(_BLOCK)):
            stream = stack.enter_context(_transitional(archive))
        return Source(name, "xlsx", stream, path)
    if "format.npy" in members:
        return Source(name, "sparse", stream, path)
    if len(members) != 1 or zips:
        held = "archives" if zips else f"{len(members)} files"
        raise ValueError(f"it is an archive of {held}. Unpack it, or save the table as CSV.")
    return _identify(name, stack.enter_context(archive.open(members[0])), None, stack, 1)


@contextmanager
def _transitional(book: zipfile.ZipFile) -> Iterator[Any]:
    """Copy a Strict Open XML workbook with the usual namespaces, which alone openpyxl knows."""
    usual = rb"\1http://schemas.openxmlformats.org/\2/2006/"
    with tempfile.TemporaryFile() as copy:
        with zipfile.ZipFile(copy, "w") as new:
            for name in book.namelist():
                with book.open(name) as part, new.open(name, "w", force_zip64=True) as out:
                    out.write(_STRICT.sub(usual, part.read(2**20)))
                    shutil.copyfileobj(part, out)
        yield copy


def read_lines(source: Source, encoding: str | None = None) -> Iterator[str]:
    """Yield a text file's lines. Windows-1252 may show late, or only in a few pasted lines."""
    import chardet

    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"{encoding!r} is not an encoding. Try utf-8, cp1251 or gbk.") from None
    with blamed(f"{source.name} is damaged or cut short"):
        start = source.stream.peek(_BLOCK)
    found = chardet.detect(start[: len(start) // 4 * 4], include_encodings=_ENCODINGS)["encoding"]
    encoding = encoding or (found if re.match("(?i)utf-(16|32)", found or "") else None)
    text = io.TextIOWrapper(source.stream, encoding or "utf-8", "surrogateescape")
    number, warned = 1, False
    try:
        while line := text.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                limit = f"the limit of {MAX_LINE:,} characters"
                raise ValueError(f"{source.name}, line {number}: longer than {limit}")
            line = line.lstrip("\ufeff").replace("\0", "")
            if not line.isascii() and _STRAY_BYTE.search(line):
                if encoding or _WESTERN_UTF8.search(line):
                    raise UnicodeError
                line = line.encode(errors="surrogateescape").decode("cp1252")
                if not warned:
                    warned = True
                    warn(
                        f"{source.name}, line {number}: not UTF-8, so it was read as Windows-1252: "
                        f"{line.strip()[:60]!r}. If that looks wrong, give the file's encoding."
                    )
            yield line.removesuffix("\n") + "\n"
            number += 1
    except UnicodeError as error:
        raise ValueError(
            f"{source.name}, line {number}: not {encoding or 'UTF-8 or Windows-1252'} text. "
            "Give the file's encoding, or save it as UTF-8."
        ) from error
    except (ValueError, Warning):
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise ValueError(f"{source.name} is damaged or cut short: {error}") from error
    finally:
        if not text.closed:
            text.detach()  # The stream is its opener's to close.
