"""Documents as arrays of integers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from docembed.kernels.jit import tiered_kernel
from docembed.kernels.thread_pool import ThreadPool
from docembed.utils import spill
from docembed.utils.arrays import Floats, Ids, Longs, compute_offsets, split_offsets

MAX_INTERPRETED_TOKENS = 40_000

_TOKENS_PER_TASK = 1 << 19
_MAX_PARTIAL_COUNTS = 1 << 23  # summed over the tasks of one count
_NO_IDS = np.empty(0, np.int32)


@dataclass(frozen=True)
class Corpus:
    """Document d is `ids[offsets[d] : offsets[d + 1]]`. Every id is below `size`."""

    offsets: Longs
    ids: Ids
    size: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Longs:
        return self.offsets[1:] - self.offsets[:-1]

    def counts(self, pool: ThreadPool | None = None) -> Longs:
        """The number of occurrences of each id."""
        return self._count_ids(pool, once_per_document=False)

    def count_documents(self, pool: ThreadPool | None = None) -> Longs:
        """The document frequency of each id."""
        return self._count_ids(pool, once_per_document=True)

    def slice_documents(self, documents: slice) -> Corpus:
        offsets = self.offsets[documents.start : documents.stop + 1]
        return Corpus(offsets - offsets[0], self.ids[offsets[0] : offsets[-1]], self.size)

    def split_documents(self, token_count: int) -> list[Corpus]:
        """At least one part, each of about `token_count` tokens."""
        if len(self.ids) <= token_count:
            return [self]
        return [self.slice_documents(documents) for documents in split_offsets(self.offsets, token_count)]

    def take_documents(self, documents: Longs) -> Corpus:
        offsets = compute_offsets(self.offsets[documents + 1] - self.offsets[documents])
        ids = spill.allocate_empty(int(offsets[-1]), np.int32)
        _copy_documents(ids, self.offsets, self.ids, documents)
        return Corpus(offsets, ids, self.size)

    def remap_ids(self, new_ids: Ids | None, size: int, pool: ThreadPool | None = None) -> Corpus:
        """Replace each id by `new_ids[id]`, unless `new_ids` is None, and drop the negative results."""
        new_ids = _NO_IDS if new_ids is None else new_ids
        offsets = np.zeros(len(self.offsets), np.int64)
        if pool is None or len(self.ids) <= _TOKENS_PER_TASK or pool.count == 1:
            ids = spill.allocate_empty(len(self.ids), np.int32)
            return Corpus(offsets, ids[: _remap_ids(self.ids, self.offsets, new_ids, ids, offsets, 0)], size)

        def remap_part(documents: slice, output: Ids, start: int) -> int:
            part = self.slice_documents(documents)
            return _remap_ids(part.ids, part.offsets, new_ids, output, offsets[documents.start :], start)

        # The first pass only counts, so that the second can write each part to its final position.
        parts = split_offsets(self.offsets, _TOKENS_PER_TASK)
        starts = compute_offsets(pool.map(lambda part: remap_part(part, _NO_IDS, 0), parts)).tolist()
        ids = spill.allocate_empty(starts[-1], np.int32)
        pool.map(lambda i: remap_part(parts[i], ids[starts[i] : starts[i + 1]], starts[i]), range(len(parts)))
        return Corpus(offsets, ids, size)

    def bags(self, pool: ThreadPool) -> tuple[Corpus, Floats]:
        """Each document's distinct ids, in order of first occurrence, and their counts in the document."""
        parts = self.split_documents(max(_TOKENS_PER_TASK, self.size))
        if len(parts) == 1:
            return self._build_bags()
        bags, counts = CorpusBuilder(), spill.ArrayBuilder(np.float32)
        for part_bags, part_counts in pool.stream(Corpus._build_bags, parts):
            bags.append(part_bags)
            counts.append(part_counts)
        return bags.to_corpus(pool), counts.to_array(pool.map)

    def _build_bags(self) -> tuple[Corpus, Floats]:
        offsets = np.zeros(len(self.offsets), np.int64)
        ids, counts = np.empty(len(self.ids), np.int32), np.empty(len(self.ids), np.float32)
        count = _build_bags(self.ids, self.offsets, np.zeros(self.size, np.int32), offsets, ids, counts)
        return Corpus(offsets, ids[:count], self.size), counts[:count]

    def _count_ids(self, pool: ThreadPool | None, once_per_document: bool) -> Longs:
        def count_part(part: Corpus) -> Longs:
            counts = np.zeros(self.size, np.int64)
            _count_ids(part.ids, part.offsets, np.zeros(self.size * once_per_document, np.int32), counts)
            return counts

        if pool is None or len(self.ids) <= _TOKENS_PER_TASK:
            return count_part(self)
        task_count = min(pool.count, _MAX_PARTIAL_COUNTS // self.size + 1)
        parts = self.split_documents(max(len(self.ids) // task_count + 1, _TOKENS_PER_TASK))
        total, *partial_counts = pool.map(count_part, parts)
        for counts in partial_counts:
            total += counts
        return total


class CorpusBuilder:
    """Concatenates corpora, and spills their ids to disk if they are large."""

    def __init__(self) -> None:
        self._ids, self._lengths, self._size = spill.ArrayBuilder(np.int32), spill.ArrayBuilder(np.int64), 0

    def append(self, part: Corpus) -> None:
        self._ids.append(part.ids)
        self._lengths.append(part.lengths)
        self._size = max(self._size, part.size)

    def to_corpus(self, pool: ThreadPool) -> Corpus:
        return Corpus(compute_offsets(self._lengths.to_array()), self._ids.to_array(pool.map), self._size)


def concatenate_corpora(parts: Iterable[Corpus], pool: ThreadPool) -> Corpus:
    builder = CorpusBuilder()
    for part in parts:
        builder.append(part)
    return builder.to_corpus(pool)


@tiered_kernel(MAX_INTERPRETED_TOKENS)
def _count_ids(ids: Ids, offsets: Longs, last_documents: Ids, counts: Longs) -> None:
    """Count an id once per document, unless `last_documents` is empty."""
    for document in range(1, len(offsets)):
        for p in range(np.uintp(offsets[document - 1]), np.uintp(offsets[document])):
            term_id = np.uint32(ids[p])
            if len(last_documents):
                counts[term_id] += last_documents[term_id] != document
                last_documents[term_id] = document
            else:
                counts[term_id] += 1


@tiered_kernel(MAX_INTERPRETED_TOKENS)
def _copy_documents(output: Ids, offsets: Longs, ids: Ids, documents: Longs) -> None:
    count = 0
    for i in range(len(documents)):
        for p in range(np.uintp(offsets[documents[i]]), np.uintp(offsets[documents[i] + 1])):
            output[np.uintp(count)] = ids[p]
            count += 1


@tiered_kernel(MAX_INTERPRETED_TOKENS)
def _remap_ids(ids: Ids, offsets: Longs, new_ids: Ids, output: Ids, output_offsets: Longs, start: int) -> int:
    """Write as many of the kept ids as fit in `output`, and return their total count."""
    count = 0
    for document in range(1, len(offsets)):
        for p in range(np.uintp(offsets[document - 1]), np.uintp(offsets[document])):
            term_id = new_ids[np.uint32(ids[p])] if len(new_ids) else ids[p]
            if count < len(output):
                output[np.uintp(count)] = term_id
            count += term_id >= 0
        output_offsets[document] = start + count
    return count


@tiered_kernel(MAX_INTERPRETED_TOKENS)
def _build_bags(
    ids: Ids, offsets: Longs, term_counts: Ids, bag_offsets: Longs, bag_ids: Ids, bag_counts: Floats
) -> int:
    count = 0
    for document in range(1, len(offsets)):
        for p in range(np.uintp(offsets[document - 1]), np.uintp(offsets[document])):
            term_id = np.uint32(ids[p])
            bag_ids[np.uintp(count)] = term_id
            count += term_counts[term_id] == 0
            term_counts[term_id] += 1
        for p in range(np.uintp(bag_offsets[document - 1]), np.uintp(count)):
            bag_counts[p] = term_counts[np.uint32(bag_ids[p])]
            term_counts[np.uint32(bag_ids[p])] = 0
        bag_offsets[document] = count
    return count
