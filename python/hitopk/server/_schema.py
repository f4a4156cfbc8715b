"""The store's tables. They are a stored format: a change needs a new version and a migration."""

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    func,
    inspect,
    select,
)

VERSION = 1
_CREATION_LOCK = int.from_bytes(b"hitopk")

_tables = MetaData()
# Times are seconds since 1970, in UTC. Users' texts are in JSON, since PostgreSQL's text
# cannot hold every character.
versions = Table("hitopk_version", _tables, Column("version", Integer, nullable=False))
picks = Table(
    "hitopk_picks",
    _tables,
    Column("number", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("inputs", JSON, nullable=False),
    Column("label", Text, nullable=False),
    Column("label_cells", JSON, nullable=False),
    Column("shown", JSON(none_as_null=True)),
    Column("model", Text, nullable=False),
    Column("picked_by", Text),
    Column("picked_at", Double, nullable=False),
)
queues = Table(
    "hitopk_queues",
    _tables,
    Column("id", Text, primary_key=True),  # A hash of the file, and of the model and reading.
    Column("name", Text, nullable=False),
    Column("reading", JSON, nullable=False),  # The options that the file was read with.
    Column("header", JSON, nullable=False),
    Column("model", Text, nullable=False),
    Column("row_count", Integer, nullable=False),
    Column("review_count", Integer, nullable=False),
    Column("opened_at", Double, nullable=False),
)
queue_rows = Table(
    "hitopk_queue_rows",
    _tables,
    Column("queue", ForeignKey(queues.c.id), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("cells", JSON, nullable=False),
    Column("inputs", JSON, nullable=False),
    Column("status", Text, nullable=False),  # "index", "auto", "open" or "reviewed".
    Column("label", Text),
    Column("name", Text),
    Column("coder", Text),  # Who holds an open row, or reviewed it.
    Column("held_until", Double, nullable=False, default=0),
    Column("pick", Integer),  # The number of a reviewed row's pick.
    Index("hitopk_rows_by_status", "queue", "status", "number"),
    Index("hitopk_rows_by_coder", "queue", "coder", "status", "pick"),
)
skips = Table(
    "hitopk_skips",
    _tables,
    Column("queue", ForeignKey(queues.c.id), primary_key=True),
    Column("coder", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("skipped_at", Double, nullable=False),
)


def stored_version(connection: Connection, *, create: bool) -> int | None:
    """Return the version of a database's tables. With `create`, make them if there are none."""
    if create and connection.dialect.name == "postgresql":  # Machines may start together.
        connection.execute(select(func.pg_advisory_xact_lock(_CREATION_LOCK)))
    if not inspect(connection).has_table(versions.name):
        if not create:
            return None
        _tables.create_all(connection)
        connection.execute(versions.insert().values(version=VERSION))
    return connection.scalar(select(versions.c.version))
