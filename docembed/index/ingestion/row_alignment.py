"""Deciding which stored documents an unreadable row may be.

A file's record has a key for each row, in order. Rows that are in both the previous and the current version
are anchors. An absent document may be an invalid row if both lie between the same two anchors.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

from docembed.index.storage.document_store import DocumentState, DocumentStore
from docembed.index.storage.schema import compute_digest, compute_text_hash, hash_string
from docembed.io.document import Document
from docembed.io.report import InvalidRow, ReadReport

KEY_SIZE = 8

type Row = tuple[Document | None, bytes]  # a document to index, and the key to store; either may be empty
type _Documents = list[tuple[bytes, DocumentState]]  # stored documents, with their keys


def compute_row_key(document: Document) -> bytes:
    """A row is identified by its own id, or else by its text."""
    if not document.has_positional_id:
        return hash_string(document.id)[:KEY_SIZE]
    digest = b"" if document.text.strip() else compute_digest(document)
    return compute_text_hash(document.text, digest)[:KEY_SIZE]


def merge_retained_rows(
    documents: Iterable[Document],
    report: ReadReport,
    stored: list[DocumentState],
    previous_keys: bytes,
    store: DocumentStore,
) -> Iterator[Row]:
    """`documents`, with the stored ones that an invalid row may be in its position.

    The key of an invalid row that is none of them is stored, so that the next sync recognizes it.
    """
    keys, ids = [], set()
    for document in documents:
        keys.append(compute_row_key(document))
        ids.add(document.id)
    invalid_rows = report.invalid_rows
    if len(invalid_rows) != len(report.problems) or report.valid_row_count != len(keys):
        invalid_rows, previous_keys = [InvalidRow(len(keys), None, "")], b""  # their positions are unknown
    old_keys = [previous_keys[start : start + KEY_SIZE] for start in range(0, len(previous_keys), KEY_SIZE)]
    groups = _group_absent_documents(_find_absent(stored, keys), invalid_rows, old_keys, keys)
    insertions = defaultdict[int, list[Row]](list)
    for rows, absent in groups.values():
        for key, state in absent:
            document = store.read_without_file_fields(state)
            while document.id in ids:  # another row has moved to its position
                document = replace(document, id=f"{document.id}~")
            ids.add(document.id)
            # A document that may be several rows has no position, so any new invalid row retains it.
            insertions[rows[0].position].append((document, key if len(rows) == 1 else b""))
    retaining_rows = {row for rows, _ in groups.values() for row in rows}
    for row in invalid_rows:
        if row not in retaining_rows:
            insertions[row.position].append((None, _compute_invalid_row_key(row)))
    for position, (document, key) in enumerate(zip(documents, keys, strict=True)):
        yield from insertions.get(position, ())
        yield document, key
    yield from insertions[len(keys)]


def _find_absent(stored: list[DocumentState], keys: list[bytes]) -> _Documents:
    """The stored documents that no readable row accounts for."""
    counts, absent = Counter(keys), []
    for state in stored:
        id_key, text_key = hash_string(state.id)[:KEY_SIZE], state.text_hash[:KEY_SIZE]
        key = text_key if state.has_positional_id or counts[text_key] > 0 >= counts[id_key] else id_key
        counts[key] -= 1
        if counts[key] < 0:
            absent.append((key, state))
    return absent


def _group_absent_documents(
    absent: _Documents, rows: list[InvalidRow], old_keys: list[bytes], keys: list[bytes]
) -> dict[object, tuple[list[InvalidRow], _Documents]]:
    """Groups of invalid rows, each with the `absent` documents that may be one of them."""
    old_counts, new_counts = Counter(old_keys), Counter(keys)
    anchors = [key for key in keys if new_counts[key] == old_counts[key] == 1]
    ranks = {key: rank for rank, key in enumerate(anchors)}
    old_gaps, new_gaps = (_count_preceding_anchors(sequence, ranks) for sequence in (old_keys, keys))
    is_reordered = any(first > second for first, second in pairwise(ranks[k] for k in old_keys if k in ranks))
    gaps_by_key = defaultdict[bytes, list[int | None]](list)
    for key, gap in zip(old_keys, old_gaps, strict=False):
        gaps_by_key[key].append(gap)
    invalid_counts = Counter(map(_compute_invalid_row_key, rows))
    candidates = defaultdict[object, list[InvalidRow]](list)  # by id, by gap, and under None for any gap
    for row in rows:
        key = _compute_invalid_row_key(row)
        if row.id is not None:
            candidates[row.id].append(row)
        elif not row.content or invalid_counts[key] > old_counts[key]:  # the previous sync has not seen it
            candidates[new_gaps[row.position]].append(row)
            candidates[None].append(row)
    groups: dict[object, tuple[list[InvalidRow], _Documents]] = {}
    for key, state in absent:
        gaps = gaps_by_key.get(key, [None])
        for group in (state.id, *([None] if is_reordered else gaps)):
            if group in candidates:
                groups.setdefault(group, (candidates[group], []))[1].append((key, state))
                break
    return groups


def _count_preceding_anchors(keys: list[bytes], anchors: dict[bytes, int]) -> list[int]:
    """For each position, including the end."""
    return list(accumulate((key in anchors for key in keys), initial=0))


def _compute_invalid_row_key(row: InvalidRow) -> bytes:
    return hash_string(f"\0{row.content}")[:KEY_SIZE]
