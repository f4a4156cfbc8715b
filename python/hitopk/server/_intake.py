"""Loads a table into the store, as a queue to review."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from sqlalchemy import select

from hitopk.io._features import FeatureReader
from hitopk.io._source import warn
from hitopk.io._table import Reading, Table, open_table
from hitopk.server._schema import queue_rows, queues
from hitopk.server._store import Store, insert_new
from hitopk.server._suggester import Suggester

_BATCH_ROWS = 1000


def load_queue(
    store: Store, suggester: Suggester, path: str | os.PathLike[str], reading: Reading
) -> str:
    """Return the id of a table's queue. A table that the store has seen goes on where it was."""
    if (Path(path).exists() and not Path(path).is_file()) or str(path) == "-":
        raise ValueError(f"{path} is not a file, and a table to review is read twice")
    wanted, name = list(suggester.inputs), Path(path).name
    with open_table(path, wanted, reading) as table:
        digest = hashlib.sha256(json.dumps(table.columns).encode())
        for row in table.rows:
            digest.update(json.dumps(row.cells).encode())
    queue_id = digest.hexdigest()[:32]
    queue = {"name": name, "opened_at": time.time()}
    start = {"header": table.columns, "model": suggester.id, "row_count": 0, "review_count": 0}

    with store.transaction() as connection:
        if insert_new(connection, queues, {"id": queue_id, **queue, **start}):
            total = to_review = 0
            with open_table(path, wanted, reading) as table:
                for rows in _decided(table, suggester, reading):
                    connection.execute(queue_rows.insert().values(queue=queue_id), rows)
                    total += len(rows)
                    to_review += sum(row["status"] == "open" for row in rows)
            if not total:
                raise ValueError(f"{table.file} has no rows to review")
            queue |= {"row_count": total, "review_count": to_review}
            namesakes = select(queues.c.id).where(queues.c.name == name, queues.c.id != queue_id)
            if connection.scalar(namesakes):
                warn(
                    f"{name} has changed since it was last reviewed, so it starts a new queue. "
                    "The picks are kept, and the earlier table would resume its own queue."
                )
        connection.execute(queues.update().where(queues.c.id == queue_id).values(queue))
    return queue_id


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
