"""`hitopk serve`: a saved model as a web service, with a page for people."""

import os
from pathlib import Path
from typing import Annotated

from hitopk.cli import _options as opt
from hitopk.cli._command import Option
from hitopk.cli._table_options import TableOptions


def serve(
    model: opt.Model,
    store: Annotated[
        str, Option(metavar="FILE|URL", help="Where picks go: an SQLite file, or a PostgreSQL URL.")
    ] = "picks.db",
    review: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Queue the rows of this table that need a person."),
    ] = None,
    hold: Annotated[
        int,
        Option(
            min=1, metavar="SECONDS", help="How long before an unanswered row goes to someone else."
        ),
    ] = 600,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Beyond loopback, set HITOPK_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    workers: Annotated[int, Option(min=1, metavar="N", help="How many processes answer.")] = 1,
    encoder: opt.Encoder = None,
    *,
    tables: TableOptions,
) -> None:
    """Serve suggestions and a review screen, and keep what people pick.

    When the model's file is replaced, the new model is served. If the variable HITOPK_TOKEN is
    set, every request but /health must carry it.
    """
    from hitopk.server._run import run

    run(
        model,
        encoder=encoder,
        store=store,
        review=review,
        reading=tables.reading,
        hold=hold,
        token=os.environ.get("HITOPK_TOKEN"),
        host=host,
        port=port,
        workers=workers,
    )
