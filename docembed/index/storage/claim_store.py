"""Temporary tables for one sync, whose ids may not fit in memory."""

from collections.abc import Iterable, Iterator

from docembed.index.storage.database import Database


class ClaimStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        for table, columns in {
            "claimed": "(id TEXT PRIMARY KEY, source INTEGER)",  # the ids that were read
            "stale": "(source INTEGER, file TEXT, PRIMARY KEY (source, file))",  # read, or absent
            "transferred": "(id TEXT PRIMARY KEY, source INTEGER, file TEXT)",  # previous origins
        }.items():
            database.execute(f"DROP TABLE IF EXISTS temp.{table}")
            database.execute(f"CREATE TEMP TABLE {table} {columns} WITHOUT ROWID")

    def claim_id(self, identifier: str, source: int | None) -> bool:
        """Returns False if the id is already claimed."""
        sql = "INSERT OR IGNORE INTO claimed VALUES (?, ?)"
        return bool(self._database.execute(sql, identifier, source).rowcount)

    def get_claimant(self, identifier: str) -> int | None:
        source: int | None = self._database.fetch_value("SELECT source FROM claimed WHERE id = ?", identifier)
        return source

    def record_transfer(
        self, identifier: str, previous_source: int | None, previous_file: str | None
    ) -> None:
        sql = "INSERT INTO transferred VALUES (?, ?, ?)"
        self._database.execute(sql, identifier, previous_source, previous_file)

    def mark_stale(self, source: int, files: Iterable[str]) -> None:
        self._database.execute_many("REPLACE INTO stale VALUES (?, ?)", ((source, file) for file in files))

    def is_stale(self, source: int | None, file: str | None) -> bool:
        sql = "SELECT 1 FROM stale WHERE source = ? AND file = ?"
        return bool(self._database.fetch_value(sql, source, file))

    def find_conflicts(self) -> Iterator[tuple[str, int | None, int | None]]:
        """The transferred ids that their previous source may still have, with both sources."""
        return self._database.execute(
            "SELECT id, transferred.source, claimed.source FROM transferred JOIN claimed USING (id) WHERE "
            "NOT EXISTS (SELECT 1 FROM stale WHERE source = transferred.source AND file = transferred.file)"
        )

    def find_unclaimed_slots(self) -> list[int]:
        """The stored documents of stale files that were not read again."""
        sql = "SELECT slot FROM stale JOIN documents USING (source, file) "
        sql += "WHERE id NOT IN (SELECT id FROM claimed)"
        return [slot for (slot,) in self._database.execute(sql)]
