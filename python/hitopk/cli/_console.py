"""What the commands say on standard error: warnings, errors and progress."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from hitopk._utils.files import is_read_only


def say(kind: str, message: object) -> None:
    """Print a "Warning" or an "Error". A file's text in it is never read as markup."""
    from rich.console import Console
    from rich.text import Text

    label = (f"{kind}: ", {"Error": "bold red", "Warning": "yellow"}.get(kind, "dim"))
    Console(stderr=True).print(Text.assemble(label, printable(message)), soft_wrap=True)


def printable(message: object) -> str:
    """Escape what a terminal would act on."""
    return "".join(x if x.isprintable() or x == "\n" else ascii(x)[1:-1] for x in str(message))


def check_output(output: Path | None, *inputs: Path | None, streams: bool = False) -> None:
    """Refuse, before any long work, an output that cannot be written or that is an input.

    With `streams`, "-" stands for standard output.
    """
    sources = [_stat(sys.stdin if str(path) == "-" else path) for path in inputs if path]
    if streams and str(output or "-") == "-":
        if _is_among(_stat(sys.stdout), sources):
            raise ValueError("standard output goes to one of the inputs. Send it to another file.")
        return
    if output is None:
        return
    if str(output) == "-":
        raise ValueError("a model or a report cannot go to standard output. Name a file.")
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give the name of a file to write.")
    if not output.parent.is_dir():
        raise ValueError(f"{output} cannot be written: there is no folder {output.parent}")
    if not output.exists() and not os.access(output.parent, os.W_OK):
        raise ValueError(f"{output} cannot be written: its folder is read-only")
    if _is_among(_stat(output), sources):
        raise ValueError(f"{output} is one of the inputs, and would be lost. Choose another name.")
    if is_read_only(output):
        raise ValueError(f"{output} is read-only. Choose another name, or make it writable.")


def _stat(file: Path | TextIO | None) -> os.stat_result | None:
    """Describe a regular file. A terminal may well be both an input and the output."""
    with suppress(OSError, ValueError):
        if file is not None:
            found = os.stat(file if isinstance(file, Path) else file.fileno())
            return found if stat.S_ISREG(found.st_mode) else None
    return None


def _is_among(file: os.stat_result | None, others: list[os.stat_result | None]) -> bool:
    return file is not None and any(other and os.path.samestat(file, other) for other in others)
