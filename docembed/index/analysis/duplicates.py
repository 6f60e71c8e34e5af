"""Groups of near-duplicate documents in an index."""

import numpy as np

from docembed.index.analysis.minhash import LinkCriteria, label_duplicates
from docembed.index.analysis.neighbors import compute_document_vectors
from docembed.index.storage.snapshot import Snapshot
from docembed.utils.arrays import Flags


def find_duplicates(snapshot: Snapshot, threshold: float, allowed_mask: Flags) -> list[list[str]]:
    """The ids of each group in slot order, largest group first."""
    is_allowed = allowed_mask[snapshot.first_slots]
    slots = snapshot.first_slots[is_allowed].tolist()
    if not slots:
        return []

    def read_text(slot: int) -> str:
        return snapshot.documents.read(slot).document.text

    corpus = snapshot.tokenizer(map(read_text, slots)).corpus
    criteria = LinkCriteria.from_threshold(threshold)
    labels = label_duplicates(corpus, compute_document_vectors(snapshot)[is_allowed], criteria)
    first_rows: dict[str, int] = {}
    for row in np.flatnonzero(corpus.lengths == 0).tolist():  # without words, only equal texts are linked
        if text := read_text(slots[row]).strip():
            labels[row] = first_rows.setdefault(text, row)
    groups: dict[int, list[str]] = {}
    for row in np.flatnonzero(np.bincount(labels)[labels] > 1).tolist():
        groups.setdefault(int(labels[row]), []).append(snapshot.ids[slots[row]])
    return sorted(groups.values(), key=len, reverse=True)
