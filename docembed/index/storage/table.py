"""Row access with checksums. SQLite detects an invalid page structure, but not a changed value."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from docembed.index.storage.database import Database
from docembed.index.storage.schema import TableSchema, compute_checksum

type Row = tuple[Any, ...]


class Table:
    def __init__(self, database: Database, schema: TableSchema) -> None:
        self._database, self._schema = database, schema

    def select(self, clause: str = "", *values: object) -> Iterator[Row]:
        """The verified rows that an SQL `clause` selects."""
        has_checksums = self._database.format_version != 1
        for row in self._database.execute(f"{_format_select(self._schema, has_checksums)} {clause}", *values):
            if has_checksums and compute_checksum(*row[:-1]) != row[-1]:
                raise self.create_damage_error("fails its checksum")
            yield row[:-1]

    def select_all(self) -> list[Row]:
        """For a small table: its structure is verified too, which detects lost rows."""
        if self._database.fetch_value(f"PRAGMA quick_check({self._schema.name})") != "ok":
            raise self.create_damage_error("fails SQLite's check")
        return list(self.select("ORDER BY rowid"))

    def select_from(self, key: str, *values: object) -> Iterator[Row]:
        """The rows in the order of the unique columns `key`, from `values` on.

        A damaged key misdirects a B-tree search to a position next to it. So the preceding row is verified,
        and the caller must read up to the first row beyond its range.
        """
        bound = ", ".join("?" * len(values))
        descending = ", ".join(f"{column} DESC" for column in key.split(", "))
        list(self.select(f"WHERE ({key}) < ({bound}) ORDER BY {descending} LIMIT 1", *values))
        return self.select(f"WHERE ({key}) >= ({bound}) ORDER BY {key}", *values)

    def find(self, key: str, *values: object) -> Row | None:
        """The row whose unique columns `key` have `values`. Its absence is verified too."""
        condition, indexes = _parse_key(self._schema, key)
        if not (rows := list(self.select(condition, *values))):
            next(self.select_from(key, *values), None)
            return None
        if tuple(rows[0][index] for index in indexes) != values:
            raise self.create_damage_error("has the wrong key")
        return rows[0]

    def get(self, key: str, *values: object) -> Row:
        """As `find`, for a row that other stored data refers to."""
        if (row := self.find(key, *values)) is None:
            raise self.create_damage_error("is missing")
        return row

    def write(self, rows: Iterable[Row], replace: bool = True) -> None:
        """Insert `rows`. `replace=False` is faster, for rows whose keys are new."""
        sql = _format_write(self._schema, "REPLACE" if replace else "INSERT")
        self._database.execute_many(sql, ((*row, compute_checksum(*row)) for row in rows))

    def delete(self, key: str, keys: Iterable[Row]) -> None:
        self._database.execute_many(
            f"DELETE FROM {self._schema.name} {_parse_key(self._schema, key)[0]}", keys
        )

    def clear(self) -> None:
        self._database.execute(f"DELETE FROM {self._schema.name}")

    def create_damage_error(self, predicate: str) -> Exception:
        return self._database.create_damage_error(f"a row of the table {self._schema.name!r} {predicate}")


@cache
def _format_select(schema: TableSchema, has_checksums: bool) -> str:
    missing = () if has_checksums else (*schema.added_columns, "checksum")
    columns = ("NULL" if name in missing else name for name in (*schema.column_names, "checksum"))
    return f"SELECT {', '.join(columns)} FROM {schema.name}"


@cache
def _format_write(schema: TableSchema, verb: str) -> str:
    return f"{verb} INTO {schema.name} VALUES ({'?, ' * len(schema.column_names)}?)"


@cache
def _parse_key(schema: TableSchema, key: str) -> tuple[str, list[int]]:
    """The condition that selects by `key`, and the indexes of its columns."""
    names = key.split(", ")
    return "WHERE " + " AND ".join(f"{name} = ?" for name in names), list(
        map(schema.column_names.index, names)
    )
