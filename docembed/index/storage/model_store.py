"""The index's model, and the index-wide values."""

import json
import secrets

import msgspec

from docembed.index.storage.database import Database
from docembed.index.storage.schema import FACTS, MODEL, Facts
from docembed.index.storage.table import Table
from docembed.model.model import Model
from docembed.model.serialization import model_from_bytes, model_to_bytes

_PART_BYTES = 1 << 26  # SQLite limits the size of a value
_GENERATION, _NEEDS_VACUUM = "generation", "needs_vacuum"  # rows of `facts` beside those of `Facts`


def read_facts(database: Database) -> Facts:
    rows = Table(database, FACTS).select_all()
    with database.translate_decode_errors(FACTS.name):
        return msgspec.convert({name: json.loads(value) for name, value in rows}, Facts)


def write_facts(database: Database, facts: Facts) -> None:
    Table(database, FACTS).write(
        (name, json.dumps(value)) for name, value in msgspec.to_builtins(facts).items()
    )


def update_facts(database: Database, **changes: object) -> None:
    write_facts(database, msgspec.structs.replace(read_facts(database), **changes))


def read_version(database: Database) -> tuple[int, int]:
    """The format version and a number that differs after each write, by any process."""
    if database.format_version == 1:
        return 1, database.path.stat().st_ctime_ns
    return database.format_version, int(Table(database, FACTS).get("name", _GENERATION)[1])


def renew_version(database: Database) -> None:
    Table(database, FACTS).write([(_GENERATION, str(secrets.randbits(63)))])


def needs_vacuum(database: Database) -> bool:
    return Table(database, FACTS).find("name", _NEEDS_VACUUM) == (_NEEDS_VACUUM, "true")


def set_needs_vacuum(database: Database, value: bool = True) -> None:
    """Stored, so that the next write repeats a vacuum that was interrupted."""
    Table(database, FACTS).write([(_NEEDS_VACUUM, json.dumps(value))])


def read_model(database: Database) -> Model | None:
    rows = Table(database, MODEL).select_all()
    with database.translate_decode_errors(MODEL.name):
        data = b"".join(part for _, part in rows)
    return model_from_bytes(data, f"The model in {database.directory}") if data else None


def write_model(database: Database, model: Model | None) -> bytes:
    """Returns the stored bytes."""
    table, data = Table(database, MODEL), model_to_bytes(model) if model else b""
    table.clear()
    starts = range(0, len(data), _PART_BYTES)
    table.write(enumerate(memoryview(data)[start : start + _PART_BYTES] for start in starts))
    return data
