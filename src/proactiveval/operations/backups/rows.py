"""Rows as JSON that either database can take, whatever the version of its tables."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import product
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    DateTime,
    LargeBinary,
    MetaData,
    Table,
    TableClause,
    Text,
    cast,
    column,
    func,
    select,
)

VERSION_TABLE = "alembic_version"
PASSING = {"chores", "rate_counters", "uploads", "workers"}
"""Tables about running processes, which mean nothing to a restored site."""
ROWS_AT_ONCE = 200

Row = list[Any]


def tables_in(connection: Connection) -> MetaData:
    tables = MetaData()
    tables.reflect(connection)
    return tables


def lasting(tables: MetaData) -> list[Table]:
    """Each after those that it refers to."""
    return [table for table in tables.sorted_tables if table.name not in {VERSION_TABLE, *PASSING}]


def count_rows(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()


def read_rows(connection: Connection, table: Table) -> Iterator[list[Row]]:
    """A JSON column stays text, since parsing it would be most of the work."""
    columns = (cast(c, Text) if isinstance(c.type, JSON) else c for c in table.c)
    query = select(*columns).order_by(*table.primary_key).execution_options(yield_per=ROWS_AT_ONCE)
    for rows in connection.execute(query).partitions():
        yield _converted(rows, table.c, {DateTime: _utc_text, LargeBinary: _base64})


def write_rows(connection: Connection, table: Table, names: Sequence[str], rows: list[Row]) -> None:
    columns = [table.c[name] for name in names]
    rows = _converted(rows, columns, {DateTime: datetime.fromisoformat, LargeBinary: b64decode})
    as_text = (column(c.name, None if isinstance(c.type, JSON) else c.type) for c in columns)
    values = [dict(zip(names, row, strict=True)) for row in rows]
    connection.execute(TableClause(table.name, *as_text).insert(), values)


def resume_numbering(connection: Connection, table: Table) -> None:
    """PostgreSQL would otherwise hand out the ids of the restored rows again."""
    if connection.dialect.name == "postgresql" and "id" in table.c:
        sequence = func.pg_get_serial_sequence(f'"{table.name}"', "id")
        connection.execute(select(func.setval(sequence, func.max(table.c.id))))


def _converted(
    rows: Iterable[Sequence[Any]],
    columns: Iterable[Column[Any]],
    ways: Mapping[type, Callable[[Any], object]],
) -> list[Row]:
    converted = [list(row) for row in rows]
    for (place, each), (kind, convert) in product(enumerate(columns), ways.items()):
        for row in converted if isinstance(each.type, kind) else ():
            if row[place] is not None:
                row[place] = convert(row[place])
    return converted


def _utc_text(moment: datetime) -> str:
    # SQLite keeps UTC, and no zone.
    return moment.astimezone(UTC).isoformat() if moment.tzinfo else f"{moment.isoformat()}+00:00"


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
