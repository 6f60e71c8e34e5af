"""Computing the pretrained encoder's vectors of passages, and reusing the stored ones."""

from collections.abc import Iterable, Iterator
from itertools import batched

import numpy as np

from docembed.errors import warn
from docembed.index.encoder_loading import EncoderLoader
from docembed.index.passages import Passage
from docembed.index.storage.database import Database
from docembed.index.storage.model_store import read_facts, update_facts
from docembed.index.storage.schema import EncoderRecord, hash_string
from docembed.index.storage.snapshot import Snapshot
from docembed.kernels.thread_pool import ThreadPool
from docembed.utils.arrays import Floats, Longs
from docembed.utils.progress import open_progress_bar
from docembed.utils.spill import allocate_zeros

_BATCH_SIZE = 128


class PassageEncoder:
    """For one transaction. It encodes each distinct text once, and loads the encoder only for a new one."""

    def __init__(
        self, database: Database, loader: EncoderLoader, thread_pool: ThreadPool, verbose: bool
    ) -> None:
        self._database, self._loader = database, loader
        self._thread_pool, self._verbose = thread_pool, verbose
        self._vectors_by_hash: dict[bytes, Floats] = {}

    def apply_argument(self) -> None:
        """Add, replace or remove the index's encoder, as the loader's argument requests."""
        snapshot, loader = Snapshot(self._database), self._loader
        if loader.argument is None and not loader.is_removal:
            return
        stored, encoder = snapshot.facts.encoder, None if loader.is_removal else loader.load_argument()
        if stored and encoder and encoder.matches(stored):
            loader.load(stored)  # registers its directory, which may have moved
            return
        if stored and encoder:
            warn(f"The encoder differs from the index's, {stored.name!r:.200}. Encoding all passages.")
        update_facts(self._database, encoder=encoder and encoder.record)
        vectors = None
        if encoder:
            loader.load(encoder.record)
            slots = np.flatnonzero(snapshot.occupied_mask)
            vectors = allocate_zeros((len(snapshot.passages), encoder.record.vector_size), np.float32)
            vectors[slots] = self.encode(_read_passages(snapshot, slots), len(slots))
        Snapshot(self._database).vector_store.replace_encoder_vectors(vectors)

    def cache_stored_vectors(self, snapshot: Snapshot, slots: Longs) -> None:
        """Call it before `slots`, which are whole documents in order, are erased."""
        if snapshot.facts.encoder:
            hashes = (hash_string(format_passage(passage)) for passage in _read_passages(snapshot, slots))
            vectors = snapshot.vector_store.read_encoder_rows(slots)
            self._vectors_by_hash.update(zip(hashes, vectors, strict=True))

    def encode(self, passages: Iterable[Passage], count: int) -> Floats | None:
        """None if the index has no encoder. A blank passage has a zero vector."""
        if (record := read_facts(self._database).encoder) is None:
            return None
        vectors = allocate_zeros((count, record.vector_size), np.float32)
        with open_progress_bar("Encoding", count, self._verbose) as report_progress:
            for batch in batched(enumerate(map(format_passage, passages)), _BATCH_SIZE, strict=False):
                hashes = {text: hash_string(text) for _, text in batch if text}
                new_texts = [text for text, key in hashes.items() if key not in self._vectors_by_hash]
                new_vectors = dict(zip(new_texts, self._encode_texts(record, new_texts), strict=True))
                for row, text in batch:
                    if text:  # the cache holds views of `vectors`, which may be on disk
                        vectors[row] = self._vectors_by_hash.get(hashes[text], new_vectors.get(text))
                        self._vectors_by_hash[hashes[text]] = vectors[row]
                report_progress(len(batch))
        return vectors

    def _encode_texts(self, record: EncoderRecord, texts: list[str]) -> Iterable[Floats]:
        return self._loader.load(record).encode(texts, "document", self._thread_pool.count) if texts else ()


def format_passage(passage: Passage) -> str:
    """The encoder's input. The title gives each passage its context, and may be a document's only text."""
    title, text = passage.document.title, passage.text
    return (f"{title}\n{text}" if title and not text.startswith(title) else text).strip()


def _read_passages(snapshot: Snapshot, slots: Longs) -> Iterator[Passage]:
    """`slots` are whole documents, in order."""
    for first_slot in slots[snapshot.document_slots[slots] == slots].tolist():
        stored = snapshot.documents.read(first_slot)
        yield from map(stored.get_passage, range(stored.passage_count))
