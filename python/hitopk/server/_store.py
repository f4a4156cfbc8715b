"""The database of picks, in SQLite or PostgreSQL."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, exc, make_url, select
from sqlalchemy.dialects import postgresql, sqlite

from hitopk._utils.checks import import_extra, without_surrogates
from hitopk.server._messages import Choice, Refusal
from hitopk.server._schema import VERSION, picks, stored_version
from hitopk.server._suggester import Record, Suggester

_WAIT_SECONDS = 5


class StoreError(OSError):
    """The database is down, full or locked."""


class Store:
    """A database, which is first opened when it is first used.

    Without `create`, one that hitopk has not written to is an error.
    """

    def __init__(self, place: str | os.PathLike[str], *, create: bool = True) -> None:
        url = _as_url(os.fspath(place))
        self.file = Path(url.database or "") if url.drivername == "sqlite" else None
        self.name = os.fspath(place) if self.file else f"the database {url.database!r}"
        if self.file and not create and not self.file.is_file():
            raise ValueError(f"there is no store at {self.name}")
        self._engine, self._create, self._is_checked = _engine(url), create, False
        self.is_failing = False
        """Whether the last use of the database failed."""

    def check(self) -> None:
        """Open the database, and refuse one that this version cannot use."""
        with self._connection(writes=self._create) as connection:
            version = stored_version(connection, create=self._create)
        if version is None:
            raise ValueError(f"{self.name} is not a store that `hitopk serve` wrote")
        if version != VERSION:
            raise ValueError(
                f"{self.name} is a store of version {version}, and this hitopk reads version "
                f"{VERSION}. Upgrade hitopk."
            )
        if self.file and self._create:
            # Readers then never hold up a pick. The file remembers the mode.
            with self._connection(writes=False) as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        self._is_checked = True

    @contextmanager
    def transaction(self, *, writes: bool = True) -> Iterator[Connection]:
        """Yield a connection. What was written is on disk once the block ends."""
        if not self._is_checked:
            self.check()
        with self._connection(writes=writes) as connection:
            yield connection

    def close(self) -> None:
        """Close the connections, which folds SQLite's log into its file. Use opens new ones."""
        self._engine.dispose()

    @contextmanager
    def _connection(self, *, writes: bool) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                if self.file and writes:  # SQLite has no row locks, so writers take turns.
                    connection.exec_driver_sql("PRAGMA synchronous = FULL")
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            self.is_failing = True
            # Later lines of a driver's message may quote a row.
            cause = str(getattr(error, "orig", "every connection is busy")).partition("\n")[0]
            raise StoreError(f"the store cannot be used ({self.name}): {cause}") from None
        self.is_failing = False


def insert_new(connection: Connection, table: Table, values: dict[str, Any]) -> Any:
    """Insert a row and return it, or return None if its key is taken."""
    insert: Any = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    statement = insert(table).values(values).on_conflict_do_nothing().returning(table)
    return connection.execute(statement).one_or_none()


def add_pick(
    connection: Connection,
    suggester: Suggester,
    pick_id: str,
    record: Record,
    choice: Choice,
    by: str | None,
) -> int | None:
    """Record a pick and return its number, or None if this is a retry."""
    catalog = suggester.catalog
    node = catalog.find(choice.label, "label")
    inputs = {
        name: without_surrogates(x) if isinstance(x, str) else x for name, x in record.items()
    }
    pick = {
        "id": pick_id,
        "inputs": inputs,
        "label": str(catalog.label(node)),
        "label_cells": catalog.label_cells(node),
        "shown": choice.shown,
        "model": choice.model or suggester.id,
        "picked_by": by,
        "picked_at": time.time(),
    }
    if added := insert_new(connection, picks, pick):
        return added.number
    first = connection.execute(select(picks).where(picks.c.id == pick_id)).one()
    # A new model may read fewer inputs, or call its one text otherwise.
    before = [first.inputs[name] for name in inputs if name in first.inputs]
    if (first.label, before or [*first.inputs.values()]) != (pick["label"], [*inputs.values()]):
        raise Refusal(409, "this id belongs to another row or label. Give each pick a new id.")
    return None


def _as_url(place: str) -> URL:
    if "://" not in place:
        return URL.create("sqlite", database=os.path.abspath(place))
    try:
        url = make_url(place)
    except (exc.ArgumentError, ValueError):  # Their messages may quote a password.
        url = URL.create("unreadable")
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise ValueError("a store is a file's name, or a URL such as postgresql://user@host/name")
    return url.set(drivername="postgresql+psycopg")


def _engine(url: URL) -> Engine:
    if url.drivername == "sqlite":
        # With no isolation level, the driver leaves BEGIN to `Store`.
        arguments: dict[str, Any] = {"timeout": _WAIT_SECONDS, "isolation_level": None}
    else:
        import_extra("psycopg", package="psycopg[binary]", extra="serve", purpose="PostgreSQL")
        waits = {
            "connect_timeout": _WAIT_SECONDS,
            "tcp_user_timeout": _WAIT_SECONDS * 1000,
            "options": f"-c lock_timeout={_WAIT_SECONDS}s",
        }
        arguments = {name: value for name, value in waits.items() if name not in url.query}
    return create_engine(
        url,
        connect_args=arguments,
        pool_pre_ping=True,
        pool_timeout=_WAIT_SECONDS,
        hide_parameters=True,
        json_serializer=lambda value: json.dumps(value, separators=(",", ":")),
    )
