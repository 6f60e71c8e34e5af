"""Creating the tables, and converting format 1. Both run within the caller's transaction."""

import sqlite3

from docembed.index.storage import schema
from docembed.index.storage.database import Database
from docembed.index.storage.table import Row, Table


def has_tables(database: Database) -> bool:
    return bool(database.fetch_value("SELECT count(*) FROM sqlite_master"))


def create_tables(database: Database) -> None:
    """Drops any existing tables."""
    for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        database.execute('DROP TABLE "{}"'.format(name.replace('"', '""')))
    for table in schema.TABLES:
        database.execute(table.format_create_statement())
    database.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
    _finish_schema(database)


def migrate_format_1(database: Database) -> None:
    """Add checksums and text hashes, and replace the names of removed documents by hashes."""
    if database.fetch_value("PRAGMA integrity_check(1)") != "ok":
        raise database.create_damage_error("it fails SQLite's integrity check")
    database.register_function("compute_checksum", schema.compute_checksum)
    database.register_function("compute_text_hash", schema.compute_text_hash)
    with database.translate_decode_errors("files"):
        _migrate_sync_state(database)
    for table in schema.TABLES:
        if table not in (schema.FILES, schema.TOMBSTONES, schema.ENCODER_VECTORS):
            _add_checksums(database, table)
    database.execute(schema.ENCODER_VECTORS.format_create_statement())
    _finish_schema(database)


def _add_checksums(database: Database, table: schema.TableSchema) -> None:
    text = "SELECT CAST(text AS TEXT) FROM texts WHERE slot = previous.slot"
    added_values = {
        "text_hash": f"compute_text_hash(coalesce(({text}), ''), digest)",
        "positional": "0",
        "name_hash": "NULL",
    }
    values = ", ".join(f"{added_values.get(name, name)} AS {name}" for name in table.column_names)
    database.execute(f"ALTER TABLE {table.name} RENAME TO previous")
    database.execute(table.format_create_statement())
    try:
        database.execute(
            f"INSERT INTO {table.name} SELECT *, compute_checksum({', '.join(table.column_names)}) "
            f"FROM (SELECT {values} FROM previous)"
        )
    except sqlite3.IntegrityError as error:
        raise database.create_damage_error(error) from None
    database.execute("DROP TABLE previous")


def _migrate_sync_state(database: Database) -> None:
    """The files have reader version 0, so the next sync reads them, and finds the tombstones' text hashes."""
    stamps = {
        (source, file): (int(stamp.split()[0]), stamp.split()[1])
        for source, file, stamp in database.execute("SELECT source, file, stamp FROM files")
    }
    indexed_files = database.execute("SELECT DISTINCT source, file FROM documents WHERE source NOT NULL")
    files: list[Row] = [
        (source, schema.hash_string(file), *stamps.get((source, file), (None, None)), None, 0, "{}", b"")
        for source, file in indexed_files
    ]
    tombstones: list[Row] = [
        (number, source, schema.hash_string(name), digest, None, 0, *stamps.get((source, name), (None, None)))
        for number, (source, name, digest) in enumerate(database.execute("SELECT * FROM withheld"))
    ]
    for old_name, table, rows in (
        ("files", schema.FILES, files),
        ("withheld", schema.TOMBSTONES, tombstones),
    ):
        database.execute(f"DROP TABLE {old_name}")
        database.execute(table.format_create_statement())
        Table(database, table).write(rows)


def _finish_schema(database: Database) -> None:
    for statement in schema.INDEXES:
        database.execute(statement)
    database.execute(f"PRAGMA user_version = {schema.FORMAT_VERSION}")
    database.check_format()
