"""What the commands say on standard error: warnings, errors and progress."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text


def say(kind: str, message: object) -> None:
    """Print a "Warning" or an "Error". A file's text in it is never read as markup."""
    text = "".join(x if x.isprintable() or x == "\n" else ascii(x)[1:-1] for x in str(message))
    label = (f"{kind}: ", "bold red" if kind == "Error" else "yellow")
    Console(stderr=True).print(Text.assemble(label, text), soft_wrap=True)


@contextmanager
def progress(title: str, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Show that work goes on, if standard error is a terminal. Yields a counter of rows."""
    columns = (SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn())
    with Progress(
        *columns,
        console=Console(file=sys.stderr),
        transient=True,
        redirect_stdout=False,
        disable=not (shown and sys.stderr.isatty()),
    ) as display:
        task, done = display.add_task(title), 0

        def count(rows: int) -> None:
            nonlocal done
            done += rows
            display.update(task, description=f"{title}: {done:,} rows")

        yield count


def check_output(output: Path | None, *inputs: Path | None, streams: bool = False) -> None:
    """Refuse, before any long work, an output that cannot be written or that is an input.

    With `streams`, "-" stands for standard output.
    """
    if output is None or (streams and str(output) == "-"):
        return
    if str(output) == "-":
        raise ValueError("a model or a report cannot go to standard output. Name a file.")
    if output.is_dir():
        raise ValueError(f"{output} is a folder. Give the name of a file to write.")
    if not output.parent.is_dir():
        raise ValueError(f"{output} cannot be written: there is no folder {output.parent}")
    if not output.exists() and not os.access(output.parent, os.W_OK):
        raise ValueError(f"{output} cannot be written: its folder is read-only")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is one of the inputs, and would be lost. Choose another name.")
