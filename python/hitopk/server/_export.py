"""Writes what a store holds as tables."""

import os
import warnings
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import select

from hitopk._utils.checks import abridge
from hitopk.io._output import EXPORT_COLUMNS, distinct, open_extended, open_output, output_format
from hitopk.io._records import Row
from hitopk.io._source import warn
from hitopk.io._table import Reading, Records, Table, open_table
from hitopk.server._intake import file_digest
from hitopk.server._schema import picks, queue_rows, queues
from hitopk.server._store import Store

_BATCH_ROWS = 1000
_CODE_COLUMNS = dict.fromkeys(["code", "code_name", "code_status", "coded_by"], str)


def export_picks(
    store: str | os.PathLike[str],
    output: str | os.PathLike[str] | None,
    *,
    review: str | os.PathLike[str] | None = None,
    format: str | None = None,
) -> int:
    """Write a store's picks as a table to fit on, and return its number of rows.

    The table has the model's input and label columns. Where rows have equal inputs, only
    the latest pick is written.

    Parameters
    ----------
    store : str or path
        An SQLite file, or a PostgreSQL URL.
    output : str, path or None
        None is standard output.
    review : str or path, optional
        A table that was reviewed, or its name if the file is gone. Write that table instead,
        with each row's code and who or what gave it.
    format : {"csv", "tsv", "jsonl", "xlsx", "parquet"}, optional
        By default, what the output's name implies, or CSV.
    """
    path = None if output is None else Path(output)
    form = output_format(path, format)
    with closing(Store(store, create=False)) as opened:
        if review is None:
            return _write_picks(opened, path, form)
        source = Path(review) if Path(review).is_file() else None
        queue_id = _find_queue(opened, Path(review))
        total, unfinished = write_queue(opened, queue_id, path, form, source)
    if unfinished:
        warn(f"{unfinished:,} of {total:,} rows have not been reviewed yet, and have no code.")
    return total


def write_queue(
    store: Store, queue_id: str, path: Path | None, form: str, source: Path | None = None
) -> tuple[int, int]:
    """Write a queue's table with its codes. Return how many rows it has, and how many are open.

    With the table's file as `source`, the result keeps all that `predict` would. The store has
    only the cells' texts.
    """
    rows = select(queue_rows).where(queue_rows.c.queue == queue_id).order_by(queue_rows.c.number)
    unfinished = 0
    with store.transaction(writes=False) as connection, ExitStack() as stack:
        queue = connection.execute(select(queues).where(queues.c.id == queue_id)).one()
        table = Table(Records(queue.name, iter(())), queue.header, iter(()))
        if source:
            wanted = list(connection.execute(rows.limit(1)).one().inputs)
            stack.enter_context(warnings.catch_warnings(action="ignore"))  # `serve` gave them.
            table = stack.enter_context(open_table(source, wanted, Reading(**queue.reading)))
        write = stack.enter_context(open_extended(path, form, table, _CODE_COLUMNS))
        sources = {"index": "index", "auto": f"model {queue.model}", "open": None}
        for batch in connection.execute(rows.execution_options(yield_per=_BATCH_ROWS)).partitions():
            unfinished += sum(row.status == "open" for row in batch)
            given = islice(table.rows, len(batch)) if source else (Row(0, x.cells) for x in batch)
            codes = [[x.label, x.name, x.status, sources.get(x.status, x.coder)] for x in batch]
            write(list(given), codes)
    return queue.row_count, unfinished


def _find_queue(store: Store, path: Path) -> str:
    """Return the latest queue of a file or, if the file is gone, of any that had its name."""
    with store.transaction(writes=False) as connection:
        found = connection.execute(select(queues).order_by(queues.c.opened_at)).all()
    digest = file_digest(path) if path.is_file() else None
    own = [x for x in found if (x.id.startswith(digest) if digest else x.name == str(path))]
    if not own:
        known = (
            f"It has {abridge(list({x.name: 0 for x in found}), 12)}." if found else "It has none."
        )
        if any(x.name == path.name for x in found):
            known = "Serve it again with --review, which keeps people's codes, and then export it."
        raise ValueError(f"{store.name} has no review of {path} as that file now is. {known}")
    return own[-1].id


def _write_picks(store: Store, path: Path | None, form: str) -> int:
    latest: dict[frozenset[Any], Any] = {}
    kept = [column for column in picks.c if column.name not in ("id", "shown")]
    in_order = select(*kept).order_by(picks.c.number).execution_options(yield_per=_BATCH_ROWS)
    with store.transaction(writes=False) as connection:
        for pick in connection.execute(in_order):
            key = _inputs_key(pick.inputs)
            latest.pop(key, None)
            latest[key] = pick
    if not latest:
        raise ValueError(f"{store.name} has no picks yet")

    inputs = list(dict.fromkeys(name for pick in latest.values() for name in pick.inputs))
    labels = list(dict.fromkeys(name for pick in latest.values() for name in pick.label_cells))
    if len({(*pick.inputs, *pick.label_cells) for pick in latest.values()}) > 1:
        warn("the picks are from models with different columns, so some cells are empty.")
    header = distinct([*inputs, *labels], EXPORT_COLUMNS)
    rows = [
        [
            *map(pick.inputs.get, inputs),
            *map(pick.label_cells.get, labels),
            pick.picked_by,
            datetime.fromtimestamp(pick.picked_at, UTC).isoformat(timespec="seconds"),
            pick.model,
        ]
        for pick in latest.values()
    ]
    with open_output(path, form, dict.fromkeys(header, str)) as write:
        write(rows)
    return len(rows)


def _inputs_key(inputs: dict[str, Any]) -> frozenset[Any]:
    """Return what is equal for rows that a table would hold alike: it has no outer spaces."""
    cells = {name: x.strip() if isinstance(x, str) else x for name, x in inputs.items()}
    return frozenset((name, x) for name, x in cells.items() if x not in (None, ""))
