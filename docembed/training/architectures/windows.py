"""Context windows: the examples of all window models, each a center word and its neighbors."""

from typing import NamedTuple

import numpy as np

from docembed.kernels.arena import Arena, allocate
from docembed.kernels.functions import random_bits, uniform
from docembed.kernels.jit import helper, kernel
from docembed.kernels.sparse import Bags, allocate_bags, trim_bags
from docembed.text.corpus import Corpus
from docembed.utils.arrays import Floats, Ids, Longs, compute_offsets

MAX_PIECE_TOKENS = 256
_INFERENCE_TILE_SIZE = 16
_MAX_SCAN_TOKENS = 1000  # subsampled tokens to skip in search of a neighbor in an adjacent piece

# The ways to select words of a window. ORDERED gives a bag for each offset, and the center's is empty.
CENTER, NEIGHBORS, ORDERED = range(3)


class WindowSource(NamedTuple):
    """A corpus in pieces, and the rules for sampling its windows."""

    ids: Ids
    offsets: Longs
    owners: Longs  # each piece's document
    piece_starts: Longs  # and its position in that
    keep: Floats
    window_size: int
    shrink: bool
    tile_size: int


class Windows(NamedTuple):
    """Example i has its center at `tokens[centers[i]]`, and the window `tokens[starts[i] : stops[i]]`."""

    tokens: Ids
    centers: Ids
    starts: Ids
    stops: Ids
    piece_offsets: Longs  # each piece's first example
    token_offsets: Longs  # and its first token
    tiles: Longs
    seeds: Longs


def create_window_source(
    corpus: Corpus, keep: Floats, window_size: int, shrink: bool, tile_size: int
) -> WindowSource:
    piece_counts = -(-corpus.lengths // MAX_PIECE_TOKENS)
    owners = np.repeat(np.arange(len(corpus)), piece_counts)
    starts = (np.arange(len(owners)) - compute_offsets(piece_counts)[owners]) * MAX_PIECE_TOKENS
    return WindowSource(corpus.ids, corpus.offsets, owners, starts, keep, window_size, shrink, tile_size)


@helper
def sample_windows(source: WindowSource, pieces: Longs, seed: int, arena: Arena) -> Windows:
    capacity = _count_tokens(source, pieces)
    max_tile_count = capacity // _INFERENCE_TILE_SIZE + len(pieces) + 1
    out = Windows(
        allocate(arena, capacity + 2 * source.window_size * len(pieces) + 1, np.int32),
        allocate(arena, capacity, np.int32),
        allocate(arena, capacity, np.int32),
        allocate(arena, capacity, np.int32),
        allocate(arena, len(pieces) + 1, np.int64),
        allocate(arena, len(pieces) + 1, np.int64),
        allocate(arena, max_tile_count, np.int64),
        allocate(arena, max_tile_count, np.int64),
    )
    tile_count = _extract_windows(source, pieces, seed, out)
    count = out.piece_offsets[-1]
    return Windows(
        out.tokens[: out.token_offsets[-1]],
        out.centers[:count],
        out.starts[:count],
        out.stops[:count],
        out.piece_offsets,
        out.token_offsets,
        out.tiles[: tile_count + 1],
        out.seeds[:tile_count],
    )


@helper
def select_words(windows: Windows, selection: int, window_size: int, scales: Floats, arena: Arena) -> Bags:
    """Bags of each window's words, weighted by `scales`, or by 1 if that is empty."""
    count = len(windows.centers)
    bag_count = count * (2 * window_size + 1) if selection == ORDERED else count
    bags = allocate_bags(arena, bag_count, count if selection == CENTER else 2 * window_size * count)
    _select_words(windows, selection, window_size, scales, bags)
    return trim_bags(bags)


@kernel
def _count_tokens(source: WindowSource, pieces: Longs) -> int:
    count = 0
    for piece in pieces:
        length = source.offsets[source.owners[piece] + 1] - source.offsets[source.owners[piece]]
        count += min(length - source.piece_starts[piece], MAX_PIECE_TOKENS)
    return count


@helper
def _is_kept(ids: Ids, position: int, document_start: int, keep: Floats, seed: int) -> bool:
    """Subsampling. A document's first token is always kept, so that no document becomes empty."""
    return bool(
        (uniform(seed, position - document_start) < keep[np.uint32(ids[np.uintp(position)])])
        | (position == document_start)
    )


@kernel
def _extract_windows(source: WindowSource, pieces: Longs, seed: int, out: Windows) -> int:
    """In inference, where `seed` is negative, random numbers depend only on positions in the document."""
    ids, offsets, owners, piece_starts, keep, window_size, shrink, tile_size = source
    tile_size = _INFERENCE_TILE_SIZE if seed < 0 else tile_size
    token_count = count = tile_count = out.piece_offsets[0] = out.token_offsets[0] = 0
    for i, piece in enumerate(pieces):
        document_start, document_stop = offsets[owners[piece]], offsets[owners[piece] + 1]
        start = document_start + piece_starts[piece]
        stop = min(start + MAX_PIECE_TOKENS, document_stop)
        document_seed = np.int64(random_bits(seed, owners[piece] if seed >= 0 else 0))
        # Windows extend into adjacent pieces, but not beyond the document.
        position, left_count = start, 0
        while position > max(document_start, start - _MAX_SCAN_TOKENS) and left_count < window_size:
            position -= 1
            left_count += _is_kept(ids, position, document_start, keep, document_seed)  # type: ignore[arg-type]
        piece_base = token_count
        for index in range(position, stop):
            out.tokens[np.uintp(token_count)] = ids[np.uintp(index)]
            token_count += _is_kept(ids, index, document_start, keep, document_seed)  # type: ignore[arg-type]
        first, last, position = piece_base + left_count, token_count, stop
        while position < min(document_stop, stop + _MAX_SCAN_TOKENS) and token_count - last < window_size:
            out.tokens[token_count] = ids[position]
            token_count += _is_kept(ids, position, document_start, keep, document_seed)  # type: ignore[arg-type]
            position += 1
        for center in range(first, last):
            counter = piece_starts[piece] + center - first
            width = window_size
            if shrink:
                width = 1 + int(uniform(document_seed + 1, counter) * window_size)  # type: ignore[arg-type]
            out.centers[count] = center
            out.starts[count], out.stops[count] = (
                max(piece_base, center - width),
                min(token_count, center + width + 1),
            )
            starts_tile = tile_count == 0 or count - out.tiles[tile_count - 1] == tile_size
            if starts_tile or (seed < 0 and center == first):
                out.tiles[tile_count] = count
                out.seeds[tile_count] = random_bits(document_seed + 2, counter) >> np.uint64(1)  # type: ignore[arg-type]
                tile_count += 1
            count += 1
        out.piece_offsets[i + 1], out.token_offsets[i + 1] = count, token_count
    out.tiles[tile_count] = count
    return tile_count


@kernel
def _select_words(windows: Windows, selection: int, window_size: int, scales: Floats, out: Bags) -> None:
    count = 0
    for i in range(len(windows.centers)):
        center, start, stop = windows.centers[i], windows.starts[i], windows.stops[i]
        if selection == ORDERED:
            for j in range(2 * window_size + 1):
                position = center - window_size + j
                if start <= position < stop and position != center:
                    out.ids[count] = windows.tokens[position]
                    count += 1
                out.offsets[i * (2 * window_size + 1) + j + 1] = count
            continue
        if selection == CENTER:
            out.ids[np.uintp(count)] = windows.tokens[np.uintp(center)]
            count += 1
        else:
            for position in range(start, stop - 1):
                out.ids[np.uintp(count)] = windows.tokens[np.uintp(position + (position >= center))]
                count += 1
        out.offsets[i + 1] = count
    for p in range(count):
        out.weights[p] = scales[np.uint32(out.ids[p])] if len(scales) else 1
