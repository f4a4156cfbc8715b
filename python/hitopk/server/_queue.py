"""A queue of rows that people work through. All its state is in the store."""

import time
import uuid
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from hitopk.server._messages import MAX_TEXT, Accept, Refusal, Turn
from hitopk.server._schema import picks, queue_rows, queues, skips
from hitopk.server._store import Store, add_pick
from hitopk.server._suggester import Suggester

_row = queue_rows.c


class Queue:
    """A person holds one row at a time, and after `hold_seconds` another may take it."""

    def __init__(self, store: Store, queue_id: str, hold_seconds: float) -> None:
        self._store, self.id, self._hold_seconds = store, queue_id, hold_seconds
        self._rows = select(queue_rows).where(_row.queue == queue_id)

    def next(self, coder: str) -> dict[str, Any]:
        """Return the row that a person holds or can take, and the progress."""
        with self._store.transaction() as connection:
            row = self._available(connection, coder)
            if row is not None:
                self._hold(connection, row.number, coder)
            return self._screen(connection, row, coder)

    def accept(self, suggester: Suggester, turn: Accept) -> bool:
        """Give a held row its label, and record the pick. Return False for a retry."""
        entry = suggester.catalog.entry(suggester.catalog.find(turn.label, "label"))
        label = str(entry["label"])
        with self._store.transaction() as connection:
            row = self._own(connection, turn)
            if row.status == "reviewed":
                if row.label != label:
                    raise Refusal(409, f"row {row.number} has a label already. Undo it first.")
                return False
            pick = add_pick(connection, suggester, uuid.uuid4().hex, row.inputs, turn, turn.by)
            changes = {"status": "reviewed", "label": label, "name": entry["name"], "pick": pick}
            self._update(connection, _row.number == row.number, **changes)
        return True

    def skip(self, turn: Turn) -> None:
        """Leave a row to the others. It returns to this person when no other row is left."""
        skip = {"queue": self.id, "coder": turn.by, "number": turn.number}
        with self._store.transaction() as connection:
            if self._release(connection, turn.by, _row.number == turn.number):
                connection.execute(skips.delete().filter_by(**skip))
                connection.execute(skips.insert().values(**skip, skipped_at=time.time()))

    def undo(self, turn: Turn) -> None:
        """Delete a person's pick for a row, and hand the row back to them."""
        with self._store.transaction() as connection:
            row = self._own(connection, turn)
            connection.execute(picks.delete().where(picks.c.number == row.pick))
            self._release(connection, turn.by)
            changes = {"status": "open", "label": None, "name": None, "pick": None}
            if row.pick is not None:  # The table's other queues may have it too.
                others = queue_rows.update().where(_row.pick == row.pick)
                connection.execute(others.values(**changes, coder=None, held_until=0))
            self._hold(connection, row.number, turn.by, **changes)

    def _available(self, connection: Connection, coder: str) -> Any:
        """Lock and return a person's own row, or else a free one, or else one that they skipped."""
        open_rows = self._rows.where(_row.status == "open").limit(1)
        free = open_rows.where(_row.held_until < time.time())
        free = free.with_for_update(skip_locked=True, of=queue_rows)
        skipped = (skips.c.queue == self.id) & (skips.c.coder == coder)
        skipped &= skips.c.number == _row.number
        for query in (
            open_rows.where(_row.coder == coder).with_for_update(),
            free.where(~select(skips).where(skipped).exists()).order_by(_row.number),
            free.join(skips, skipped).order_by(skips.c.skipped_at),
        ):
            if row := connection.execute(query).first():
                return row
        return None

    def _own(self, connection: Connection, turn: Turn) -> Any:
        """Lock and return a row that a person holds or has reviewed."""
        query = self._rows.where(_row.number == turn.number, _row.coder == turn.by)
        if row := connection.execute(query.with_for_update()).first():
            return row
        raise Refusal(409, f"row {turn.number} is not yours: it may have gone to someone else")

    def _hold(self, connection: Connection, number: int, coder: str, **changes: Any) -> None:
        until = time.time() + self._hold_seconds
        self._update(connection, _row.number == number, coder=coder, held_until=until, **changes)

    def _release(self, connection: Connection, coder: str, *where: ColumnElement[bool]) -> int:
        held = (_row.coder == coder, _row.status == "open")
        return self._update(connection, *held, *where, coder=None, held_until=0)

    def _update(self, connection: Connection, *where: ColumnElement[bool], **changes: Any) -> int:
        statement = queue_rows.update().where(_row.queue == self.id, *where).values(changes)
        return connection.execute(statement).rowcount

    def _screen(self, connection: Connection, row: Any, coder: str) -> dict[str, Any]:
        queue = connection.execute(select(queues).where(queues.c.id == self.id)).one()
        reviewed = self._rows.where(_row.status == "reviewed")
        own, count = reviewed.where(_row.coder == coder), func.count(_row.number)
        last = connection.execute(own.order_by(_row.pick.desc()).limit(1)).first()
        return {
            "table": queue.name,
            "row": row and _describe(row, queue.header),
            "last": last and {"number": last.number, "label": last.label, "name": last.name},
            "progress": {
                "automatic": queue.row_count - queue.review_count,
                "to_review": queue.review_count,
                "reviewed": connection.scalar(reviewed.with_only_columns(count)),
                "yours": connection.scalar(own.with_only_columns(count)),
            },
        }


def _describe(row: Any, header: list[str]) -> dict[str, Any]:
    # The page sends the inputs back for suggestions, so they must be within a request's limits.
    inputs = {name: x[:MAX_TEXT] if isinstance(x, str) else x for name, x in row.inputs.items()}
    cells = list(zip(header, row.cells, strict=True))
    return {"number": row.number, "inputs": inputs, "cells": cells}
