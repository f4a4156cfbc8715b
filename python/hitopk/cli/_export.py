"""`hitopk export`: from the service's store to a table."""

from pathlib import Path
from typing import Annotated

from hitopk.cli import _options as opt
from hitopk.cli._command import Argument, Option
from hitopk.cli._console import check_output


def export(
    store: Annotated[str, Argument(help="The SQLite file or PostgreSQL URL that `serve` used.")],
    output: opt.Output = None,
    review: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Write this reviewed table instead, with each row's code."),
    ] = None,
    format: opt.Formats = None,
) -> None:
    """Write the picks that people made, as a table that `fit --like` takes."""
    from hitopk.server import export_picks

    check_output(output, Path(store), review, streams=True)
    export_picks(store, None if str(output) == "-" else output, review=review, format=format)
