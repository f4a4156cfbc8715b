"""Loads a table into the store, as a queue to review."""

import hashlib
import json
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, select

from hitopk._utils.checks import without_surrogates
from hitopk.io._features import FeatureReader
from hitopk.io._names import fold
from hitopk.io._output import full_text
from hitopk.io._table import Reading, Table, open_table
from hitopk.server._schema import queue_rows, queues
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
        options = hashlib.sha256(json.dumps(reading).encode()).hexdigest()[:8]
        queue_id = f"{file_digest(Path(path))}-{suggester.id}-{options}"
    queue = {"name": name, "opened_at": time.time()}
    start: dict[str, Any] = {
        "reading": reading._asdict(),
        "header": table.columns,
        "model": suggester.id,
    }
    start |= {"row_count": 0, "review_count": 0}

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
        _keep_reviews(connection, queue_id, name, table.columns)
        left = (queue_rows.c.queue == queue_id, queue_rows.c.status.in_(["open", "reviewed"]))
        queue["review_count"] = connection.scalar(select(func.count()).where(*left))
        connection.execute(queues.update().where(queues.c.id == queue_id).values(queue))
    return queue_id


def file_digest(path: Path) -> str:
    """Return what starts the id of each queue of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _keep_reviews(connection: Connection, queue_id: str, name: str, header: list[str]) -> None:
    """Give rows the codes that people gave them in this table's other queues, the latest first."""
    row, same_file = queue_rows.c, queues.c.id.startswith(queue_id.partition("-")[0])
    others = select(queues).where((queues.c.name == name) | same_file, queues.c.id != queue_id)
    own = select(row.pick).where(row.queue == queue_id, row.pick.is_not(None))
    for other in connection.execute(others.order_by(queues.c.opened_at.desc())).all():
        unused = select(queue_rows).where(row.queue == other.id, row.status == "reviewed")
        reviewed = {x.number: x for x in connection.execute(unused.where(row.pick.not_in(own)))}
        shared = [column for column in other.header if column in header]
        inputs = {fold(column) for each in reviewed.values() for column in each.inputs}
        if not reviewed or inputs.intersection(map(fold, set(other.header) - set(shared))):
            continue
        before = _by_cells(connection, other.id, map(other.header.index, shared))
        for key, number in _by_cells(connection, queue_id, map(header.index, shared)).items():
            if found := reviewed.get(before.get(key)):
                kept = {x: getattr(found, x) for x in ("status", "label", "name", "coder", "pick")}
                update = queue_rows.update().filter_by(queue=queue_id, number=number, pick=None)
                connection.execute(update.values(kept))


def _by_cells(connection: Connection, queue_id: str, columns: Iterable[int]) -> dict[Any, int]:
    """Return each row's number, by its cells in some columns and its place among equal rows."""
    row, places, counts, numbers = queue_rows.c, list(columns), Counter[Any](), {}
    rows = select(row.number, row.cells).where(row.queue == queue_id).order_by(row.number)
    for number, cells in connection.execute(rows):
        counts[key := tuple(cells[place] for place in places)] += 1
        numbers[key, counts[key]] = number
    return numbers


def _decided(table: Table, suggester: Suggester, reading: Reading) -> Iterator[list[Any]]:
    """Yield batches of a table's rows, each with the model's label or open to people."""
    features, numbers = FeatureReader(table, suggester.inputs, reading.decimal), count(1)
    for rows in table.batches(_BATCH_ROWS):
        records = [
            {name: _for_json(x) for name, x in record.items()} for record in features.records(rows)
        ]
        yield [
            {
                "number": next(numbers),
                "cells": [_for_json(full_text(cell)) for cell in row.cells],
                "inputs": record,
                "status": "open" if label is None else status,
                "label": None if label is None else str(label),
                "name": None if label is None else str(name),
            }
            for row, record, (status, label, name) in zip(
                rows, records, suggester.decide(records), strict=True
            )
        ]


def _for_json(value: Any) -> Any:
    """Replace what JSON in UTF-8 cannot hold: NaN, and half of a surrogate pair."""
    return (
        without_surrogates(value) if isinstance(value, str) else value if value == value else None
    )
