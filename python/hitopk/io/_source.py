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

from hitopk._utils.errors import HitopkError, Line, Remedy

StrPath: TypeAlias = str | os.PathLike[str]

STDIN = "-"
MAX_LINE = 2**24
MAX_UNPACKED = 2**32

_BLOCK = 2**15
_SAMPLED_BYTES = 2**24
_ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp932", "cp949"]
_ENCODINGS += ["cp1250", "cp1251", "cp1252", "cp1253"]
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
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
    is_live: bool = False
    """Whether it is a pipe or a terminal, whose writer may not have finished."""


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
    piped = os.fspath(path) == STDIN
    name = "standard input" if piped else os.fspath(path)
    if piped and sys.stdin is None:
        raise ValueError("standard input is closed. Name a file to read.")
    with ExitStack() as stack:
        raw: Any = sys.stdin.buffer if piped else stack.enter_context(open(path, "rb"))
        if not piped:  # By descriptor, so that it has no name for `xopen` to go by.
            raw = stack.enter_context(open(raw.fileno(), "rb", _BLOCK, closefd=False))
        raw = raw if hasattr(raw, "peek") else io.BufferedReader(raw)
        stream = raw
        if not raw.peek(6)[:6].isascii() or raw.peek(3).startswith(b"BZh"):  # May be compressed.
            from xopen import xopen  # Its import would take a tenth of `predict`'s start.

            stream = xopen(raw, "rb", threads=0)
        on_disk = Path(path) if stream is raw and not piped and Path(path).is_file() else None
        with blamed(f"{name} cannot be read"):
            source = _identify(name, stream, on_disk, stack)
        yield source._replace(is_live=not raw.seekable())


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
    """Yield a text file's lines. A byte that does not fit the encoding is an error."""
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"{encoding!r} is not an encoding. Try utf-8, cp1251 or gbk.") from None
    stream = source.stream if source.is_live else io.BufferedReader(source.stream, _SAMPLED_BYTES)
    with blamed(f"{source.name} is damaged or cut short"):
        start = stream.peek(_SAMPLED_BYTES)
    found = encoding or _detect(start)
    is_guess = not (encoding or found.lower().startswith("utf"))
    text, number = io.TextIOWrapper(stream, found, "surrogateescape"), 1
    try:
        while line := text.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                limit = f"the limit of {MAX_LINE:,} characters"
                raise ValueError(f"{source.name}, line {number}: longer than {limit}")
            if not line.isascii() and _STRAY_BYTE.search(line):
                raise UnicodeError
            if is_guess and not line.isascii():
                is_guess = False
                warn(
                    f"{source.name}, line {number}: not UTF-8, so the file was read as {found}: "
                    f"{line.strip()[:60]!r}. If that looks wrong, give its encoding."
                )
            yield line.lstrip("\ufeff").replace("\0", "").removesuffix("\n") + "\n"
            number += 1
    except UnicodeError as error:
        fault = f": not {found} text. Save the whole file in one encoding, or name it with "
        remedy = Remedy({"encoding": None})
        raise HitopkError(Line(source.name, number), fault, remedy, kind="encoding") from error
    except (ValueError, Warning):
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise ValueError(f"{source.name} is damaged or cut short: {error}") from error
    finally:
        if not text.closed:  # The stream is its opener's to close.
            text.detach() if source.is_live else text.detach().detach()


def _detect(start: bytes) -> str:
    """Name the encoding of a file's first bytes."""
    text = start.decode(errors="replace")
    # UTF-8 with a few stray bytes is still UTF-8. As anything else, every accent would be garbled.
    if 2 * text.count("\ufffd") + text.count("\0") <= len(text) - len(
        text.encode("ascii", "ignore")
    ):
        return "utf-8"
    import chardet

    if b"\0" not in start:  # Lines of plain ASCII would outvote the few that matter.
        start = b"\n".join(line for line in start.splitlines() if not line.isascii())
    found = chardet.detect_all(start, True, max_bytes=len(start), include_encodings=_ENCODINGS)
    if found[0]["encoding"] is None:
        return "cp1252" if "\ufffd" in text else "utf-8"
    # A word or two, such as "naïve", fit several encodings alike, so the commonest has a start.
    western = sum(x["confidence"] for x in found if x["encoding"] == "Windows-1252")
    return found[0]["encoding"] if found[0]["confidence"] > 1.5 * western + 0.012 else "cp1252"
