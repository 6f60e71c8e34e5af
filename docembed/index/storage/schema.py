"""The index format: its tables, and the JSON values in them. `docs/formats.md` describes it.

Each struct spells out its stored keys, so renaming an attribute cannot change the format.
"""

import hashlib
import json
import zlib
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, field, msgpack

from docembed.index.passages import DEFAULT_PASSAGE_SIZE, MIN_PASSAGE_SIZE
from docembed.io.document import Document

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"demb")


class TableSchema(NamedTuple):
    """Each table has a `checksum` column after `columns`."""

    name: str
    columns: str  # the definitions, separated by ", "
    constraints: str = ""
    added_columns: tuple[str, ...] = ()  # those that format 1 lacks

    @property
    def column_names(self) -> list[str]:
        return [definition.split()[0] for definition in self.columns.split(", ")]

    def format_create_statement(self) -> str:
        definitions = filter(None, [self.columns, "checksum INTEGER", self.constraints])
        return f"CREATE TABLE {self.name} ({', '.join(definitions)}) STRICT"


FACTS = TableSchema("facts", "name TEXT PRIMARY KEY, value TEXT NOT NULL")
MODEL = TableSchema("model", "part INTEGER PRIMARY KEY, data BLOB NOT NULL")
DOCUMENTS = TableSchema(
    "documents",
    "slot INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, title TEXT, metadata TEXT NOT NULL, unit TEXT, "
    "digest BLOB NOT NULL, source INTEGER, file TEXT, text_hash BLOB, positional INTEGER",
    added_columns=("text_hash", "positional"),
)
TEXTS = TableSchema("texts", "slot INTEGER PRIMARY KEY, bounds BLOB NOT NULL, text TEXT NOT NULL")
PASSAGES = TableSchema("passages", "block INTEGER PRIMARY KEY, data BLOB NOT NULL")
VECTORS = TableSchema("vectors", "block INTEGER PRIMARY KEY, data BLOB NOT NULL")
ENCODER_VECTORS = TableSchema("encoder_vectors", "block INTEGER PRIMARY KEY, data BLOB NOT NULL")
POSTINGS = TableSchema(
    "postings", "block INTEGER NOT NULL, term TEXT NOT NULL, data BLOB NOT NULL", "PRIMARY KEY (block, term)"
)
SOURCES = TableSchema(
    "sources",
    "source INTEGER PRIMARY KEY, name TEXT NOT NULL, path BLOB NOT NULL, relative BLOB NOT NULL, "
    "options TEXT NOT NULL, name_hash BLOB",
    added_columns=("name_hash",),
)
FILES = TableSchema(
    "files",
    "source INTEGER, file_hash BLOB, size INTEGER, modified TEXT, changed TEXT, reader_version INTEGER, "
    "skipped TEXT, row_keys BLOB",
    "PRIMARY KEY (source, file_hash)",
)
TOMBSTONES = TableSchema(
    "tombstones",
    "number INTEGER PRIMARY KEY, source INTEGER, id_hash BLOB, digest BLOB, text_hash BLOB, "
    "positional INTEGER, size INTEGER, modified TEXT",
)
TABLES = (
    FACTS,
    MODEL,
    DOCUMENTS,
    TEXTS,
    PASSAGES,
    VECTORS,
    POSTINGS,
    SOURCES,
    FILES,
    TOMBSTONES,
    ENCODER_VECTORS,
)
INDEXES = (
    "CREATE INDEX IF NOT EXISTS documents_by_file ON documents (source, file)",
    "CREATE INDEX IF NOT EXISTS files_by_hash ON files (file_hash)",
)


class EncoderRecord(Struct, frozen=True):
    """A pretrained encoder. The probes are its unit vectors for a fixed text, which identify it."""

    name: str = field(name="name")  # a model's name or directory, or an object's class
    revision: str | None = field(name="revision")  # a commit or a hash of the directory; None for an object
    query_probe: tuple[float, ...] = field(name="query_probe")
    document_probe: Annotated[tuple[float, ...], Meta(min_length=1)] = field(name="document_probe")

    @property
    def vector_size(self) -> int:
        return len(self.document_probe)


class Facts(Struct, frozen=True):
    """The index-wide values."""

    settings: dict[str, Any] | None = field(name="settings", default=None)  # as in a model file's header
    language: str | None = field(name="language", default=None)
    provided_model_hash: str | None = field(name="given_model", default=None)  # None if the index trains
    vector_size: Annotated[int, Meta(ge=0, le=1 << 20)] = field(name="vector_size", default=0)
    passage_size: Annotated[int, Meta(ge=MIN_PASSAGE_SIZE)] = field(
        name="passage_size", default=DEFAULT_PASSAGE_SIZE
    )
    trained_slot_count: int = field(name="trained_slots", default=0)  # the model saw the slots below it
    trained_length: int | None = field(name="trained_length", default=None)  # their total `length` then
    auto_retrain: bool = field(name="auto_retrain", default=True)
    # The versions of the code that produced the terms of the inverted index. Format 1 has none.
    term_versions: dict[str, str] = field(name="term_versions", default_factory=dict)
    has_outdated_terms: bool = field(name="outdated_terms", default=False)  # in the model's vocabulary
    encoder: EncoderRecord | None = field(name="encoder", default=None)


class StoredReadOptions(Struct, frozen=True):
    """A source's `ReadOptions`. The attributes have the same names."""

    text_field: str | tuple[str, ...] | None = field(name="text_field", default=None)
    id_field: str | None = field(name="id_field", default=None)
    lines: bool = field(name="lines", default=False)
    encoding: str | None = field(name="encoding", default=None)
    include: tuple[str, ...] = field(name="include", default=())
    exclude: tuple[str, ...] = field(name="exclude", default=())


def compute_digest(document: Document) -> bytes:
    """Detects a changed document. Its input is fixed: another input would re-embed every stored index."""
    digest = hashlib.sha256(json.dumps([document.title, document.metadata, document.unit]).encode())
    digest.update(document.text.encode())
    return digest.digest()[:16]


def hash_string(text: str) -> bytes:
    """Identifies an id, a file name or a text without storing it."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def compute_text_hash(text: str, digest: bytes) -> bytes:
    """Identifies a document under any id and metadata. One without text is identified by its `digest`."""
    return hash_string(stripped) if (stripped := text.strip()) else digest


def compute_checksum(*values: object) -> int:
    return zlib.crc32(msgpack.encode(values))
