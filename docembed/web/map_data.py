"""The data from which the page draws the map of an index."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import safetensors.numpy

from docembed.errors import DocembedError
from docembed.index.analysis.neighbors import compute_document_vectors
from docembed.index.analysis.topics import extract_cluster_keywords
from docembed.index.api import Index
from docembed.index.storage.directory import MAP_CACHE_NAME
from docembed.index.storage.document_store import DocumentHeader
from docembed.utils.arrays import Floats, Longs
from docembed.utils.atomic_write import write_atomically
from docembed.utils.progress import ProgressCallback
from docembed.web.legends import Legend, build_field_legends
from docembed.web.projection import Layout, compute_layout

# The cache contains only numbers, so it retains no text of a removed document.
_KEYWORD_SAMPLE_SIZE, _KEYWORD_TEXT_LENGTH = 300, 5000
MAX_TITLE_LENGTH = 200


class DocumentMap(NamedTuple):
    headers: list[DocumentHeader]  # of the documents that have a vector, in the order of `layout`
    layout: Layout
    cluster_labels: list[str]
    unembedded_count: int


class MapJson(TypedDict):
    """The JSON schema of a map. The per-document lists have the same order."""

    ids: list[str]
    titles: list[str]
    texts: list[str] | None  # only in an exported map
    points: list[float]  # x and y, interleaved
    clusters: Legend
    centres: list[list[float]]  # of the clusters
    fields: list[tuple[str, Legend]]
    unplaced: int  # the number of documents without a vector


def compute_map(index: Index, report_progress: ProgressCallback) -> DocumentMap:
    """The amounts passed to `report_progress` add up to at most 1."""
    with index.snapshot() as snapshot:
        vectors, all_headers = compute_document_vectors(snapshot), list(snapshot.documents.iterate_headers())
        tokenizer, cache_path = snapshot.tokenizer, snapshot.directory / MAP_CACHE_NAME
    embedded_rows = np.flatnonzero(vectors.any(axis=1)).tolist()
    headers = [all_headers[row] for row in embedded_rows]
    layout = _load_or_compute_layout(vectors[embedded_rows], cache_path, report_progress)
    sample_rows: list[int] = []
    for rows in _group_rows(layout):
        sample_rows += rows[:: len(rows) // _KEYWORD_SAMPLE_SIZE + 1].tolist()
    texts = read_text_prefixes(index, [headers[row].id for row in sample_rows], _KEYWORD_TEXT_LENGTH)
    keywords = extract_cluster_keywords(texts, layout.clusters[sample_rows], tokenizer)
    labels = [", ".join(words) or f"group {number}" for number, words in enumerate(keywords, 1)]
    return DocumentMap(headers, layout, labels, len(all_headers) - len(headers))


def serialize_map(document_map: DocumentMap) -> MapJson:
    headers, layout = document_map.headers, document_map.layout
    cluster_points = (layout.points[rows] for rows in _group_rows(layout))
    return {
        "ids": [header.id for header in headers],
        "titles": [(header.title or header.id)[:MAX_TITLE_LENGTH] for header in headers],
        "texts": None,
        "points": layout.points.astype(np.float64).round(4).ravel().tolist(),
        "clusters": Legend(names=document_map.cluster_labels, ordered=False, codes=layout.clusters.tolist()),
        "centres": [
            np.median(points, axis=0).tolist() if len(points) else [0, 0] for points in cluster_points
        ],
        "fields": list(build_field_legends([header.metadata for header in headers])),
        "unplaced": document_map.unembedded_count,
    }


def read_text_prefixes(index: Index, ids: list[str], length: int) -> list[str]:
    with index.snapshot() as snapshot:
        return [snapshot.documents.read_text_prefix(document_id, length) for document_id in ids]


def _group_rows(layout: Layout) -> list[Longs]:
    """Return the rows of each cluster."""
    cluster_count = layout.clusters.max(initial=-1) + 1
    return [np.flatnonzero(layout.clusters == cluster) for cluster in range(cluster_count)]


def _load_or_compute_layout(vectors: Floats, path: Path, report_progress: ProgressCallback) -> Layout:
    with suppress(OSError, KeyError, safetensors.SafetensorError):
        stored = safetensors.numpy.load(path.read_bytes())
        layout = Layout(stored["points"], stored["clusters"])
        if np.array_equal(stored["key"], _compute_cache_key(vectors, layout)):
            return layout
    layout = compute_layout(vectors, report_progress)
    arrays = {"points": np.ascontiguousarray(layout.points), "clusters": layout.clusters}
    with suppress(OSError, DocembedError), write_atomically(path) as file:  # the disk may be read-only
        file.write(safetensors.numpy.save({"key": _compute_cache_key(vectors, layout), **arrays}))
    return layout


def _compute_cache_key(vectors: Floats, layout: Layout) -> Longs:
    """Return checksums that detect changed vectors and a corrupt cache file."""
    layout_checksum = zlib.crc32(b"".join(array.tobytes() for array in layout))
    return np.array([len(vectors), zlib.crc32(vectors.tobytes()), layout_checksum])
