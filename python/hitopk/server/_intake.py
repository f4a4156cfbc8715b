"""Loads a table into the store, as a queue to review."""

import hashlib
import os
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from hitopk.io._features import FeatureReader
from hitopk.io._table import Reading, Table, open_table
from hitopk.server._schema import picks, queue_rows, queues
from hitopk.server._store import Store, insert_new
from hitopk.server._suggester import Suggester

_BATCH_ROWS = 1000


def load_queue(
    store: Store, suggester: Suggester, path: str | os.PathLike[str], reading: Reading
) -> str:
    """Return the id of a table's queue. A table that the store has seen goes on where it was.

    A changed table or another model starts a new queue, in which rows keep their people's codes.
    """
    if (Path(path).exists() and not Path(path).is_file()) or str(path) == "-":
        raise ValueError(f"{path} is not a file, and a table to review is read twice")
    wanted, name = list(suggester.inputs), Path(path).name
    with open_table(path, wanted, reading) as table:
        queue_id = f"{file_digest(Path(path))}-{suggester.id}"
    queue = {"name": name, "opened_at": time.time()}
    start = {"header": table.columns, "model": suggester.id, "row_count": 0, "review_count": 0}

    with store.transaction() as connection:
        if insert_new(connection, queues, {"id": queue_id, **queue, **start}):
            total = 0
            with open_table(path, wanted, reading) as table:
                for rows in _decided(table, suggester, reading):
                    connection.execute(queue_rows.insert().values(queue=queue_id), rows)
                    total += len(rows)
            if not total:
                raise ValueError(f"{table.file} has no rows to review")
            queue["row_count"] = total
        _keep_reviews(connection, queue_id, name)
        left = (queue_rows.c.queue == queue_id, queue_rows.c.status.in_(["open", "reviewed"]))
        queue["review_count"] = connection.scalar(select(func.count()).where(*left))
        connection.execute(queues.update().where(queues.c.id == queue_id).values(queue))
    return queue_id


def file_digest(path: Path) -> str:
    """Return what starts the id of each queue of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _keep_reviews(connection: Connection, queue_id: str, name: str) -> None:
    """Give rows the codes that people gave to equal rows, in other queues of this table."""
    row, same_file = queue_rows.c, queues.c.id.startswith(queue_id.partition("-")[0])
    earlier = select(queue_rows).join(queues).join(picks, picks.c.number == row.pick)
    earlier = earlier.where((queues.c.name == name) | same_file, queues.c.id != queue_id)
    reviewed = {tuple(x.cells): x for x in connection.execute(earlier.order_by(row.pick))}
    own = select(row.number, row.cells).where(row.queue == queue_id, row.status != "reviewed")
    for number, cells in connection.execute(own).all() if reviewed else ():
        if found := reviewed.get(tuple(cells)):
            kept = {
                key: getattr(found, key) for key in ("status", "label", "name", "coder", "pick")
            }
            connection.execute(
                queue_rows.update().filter_by(queue=queue_id, number=number).values(kept)
            )


def _decided(table: Table, suggester: Suggester, reading: Reading) -> Iterator[list[Any]]:
    """Yield batches of a table's rows, each with the model's label or open to people."""
    features, numbers = FeatureReader(table, suggester.inputs, reading.decimal), count(1)
    for rows in table.batches(_BATCH_ROWS):
        records = [
            {name: x if x == x else None for name, x in record.items()}  # JSON has no NaN.
            for record in features.records(rows)
        ]
        yield [
            {
                "number": next(numbers),
                "cells": row.cells,
                "inputs": record,
                "status": "open" if label is None else status,
                "label": None if label is None else str(label),
                "name": None if label is None else str(name),
            }
            for row, record, (status, label, name) in zip(
                rows, records, suggester.decide(records), strict=True
            )
        ]
