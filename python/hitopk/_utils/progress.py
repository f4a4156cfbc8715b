"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(
    title: str, *, total: int | None = None, shown: bool | None = None
) -> Iterator[Callable[[int], None]]:
    """Show a bar, or with no `total` a spinner, and yield a function that counts rows done.

    By default it is shown only on a terminal, where it disappears when the work ends.
    """
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        SpinnerColumn,
        TaskProgressColumn,
        TextColumn,
        TimeElapsedColumn,
    )

    with Progress(
        SpinnerColumn() if total is None else BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        console=Console(file=sys.stderr),
        transient=sys.stderr.isatty(),
        redirect_stdout=False,
    ) as display:
        task, done = display.add_task(title, total=total), 0

        def count(rows: int) -> None:
            nonlocal done
            done += rows
            counted = title if total else f"{title}: {done:,} rows"
            display.update(task, completed=done, description=counted)

        yield count
