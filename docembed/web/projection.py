"""Projecting vectors to two dimensions, and clustering the projected points."""

from typing import NamedTuple

import numpy as np
from openTSNE import TSNE
from openTSNE.affinity import PerplexityBasedNN
from openTSNE.nearest_neighbors import PrecomputedNeighbors
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from docembed.index.analysis.topics import assign_clusters
from docembed.utils.arrays import Floats, Ids, normalize_rows
from docembed.utils.progress import ProgressCallback

_MAX_LANDMARKS = 8000  # t-SNE projects this many rows; the others are interpolated from their nearest ones
_PCA_DIMENSIONS, _PERPLEXITY, _NEIGHBOR_COUNT = 64, 20, 6
_EARLY_ITERATIONS, _ITERATIONS, _CALLBACK_INTERVAL = 125, 275, 25
_MIN_TSNE_ROWS = 12
_BATCH_SIZE = 10_000


class Layout(NamedTuple):
    points: Floats  # centered, with coordinates from -1 to 1
    clusters: Ids  # numbered by size, largest first


def compute_layout(vectors: Floats, report_progress: ProgressCallback) -> Layout:
    row_count = len(vectors)
    if row_count < 3 or vectors.shape[1] < 2 or not np.ptp(vectors, axis=0).any():
        angles = np.arange(row_count) * 2 * np.pi / max(row_count, 1)
        return Layout(
            np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32),
            np.zeros(row_count, np.int32),
        )
    rng = np.random.default_rng(0)
    landmark_rows = np.sort(rng.permutation(row_count)[:_MAX_LANDMARKS])
    tsne_fraction = 1.0 if row_count == len(landmark_rows) else 0.7
    pca = PCA(min(_PCA_DIMENSIONS, len(landmark_rows), vectors.shape[1]), random_state=0).fit(
        vectors[landmark_rows]
    )
    reduced = pca.transform(vectors[landmark_rows])
    points = landmarks = reduced[:, :2]
    if row_count >= _MIN_TSNE_ROWS:
        neighbor_index = NearestNeighbors(algorithm="brute").fit(normalize_rows(reduced.copy()))
        points = landmarks = _run_tsne(
            neighbor_index, reduced[:, :2], lambda fraction: report_progress(tsne_fraction * fraction)
        )
    if row_count > len(landmark_rows):
        points = np.empty((row_count, 2), np.float32)
        for start in range(0, row_count, _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            nearest = neighbor_index.kneighbors(
                normalize_rows(pca.transform(vectors[batch])), _NEIGHBOR_COUNT, False
            )
            points[batch] = _interpolate_points(landmarks[nearest], rng)
            report_progress((1 - tsne_fraction) * len(nearest) / row_count)
        points[landmark_rows] = landmarks
    clusters = assign_clusters(points, landmarks)
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    return Layout((points / (np.abs(points).max() or 1)).astype(np.float32), clusters)


def _run_tsne(
    neighbor_index: NearestNeighbors, initial_points: Floats, report_progress: ProgressCallback
) -> Floats:
    perplexity = min(_PERPLEXITY, (len(initial_points) - 1) // 3)
    distances, neighbors = neighbor_index.kneighbors(n_neighbors=3 * perplexity)
    precomputed = PrecomputedNeighbors(neighbors, distances.astype(np.float64))

    def report_iterations(*_state: object) -> None:
        report_progress(_CALLBACK_INTERVAL / (_EARLY_ITERATIONS + _ITERATIONS))

    tsne = TSNE(
        early_exaggeration_iter=_EARLY_ITERATIONS,
        n_iter=_ITERATIONS,
        theta=0.8,
        negative_gradient_method="bh",
        callbacks=report_iterations,
        callbacks_every_iters=_CALLBACK_INTERVAL,
        random_state=0,
    )
    # Without jitter, identical documents would have identical gradients and never separate.
    jitter = np.random.default_rng(0).normal(0, 0.01, initial_points.shape)
    jittered_points = initial_points / (initial_points.std() or 1) + jitter
    affinities = PerplexityBasedNN(perplexity=perplexity, knn_index=precomputed)
    return np.asarray(tsne.fit(affinities=affinities, initialization=jittered_points * 1e-4), np.float32)


def _interpolate_points(neighbor_points: Floats, rng: np.random.Generator) -> Floats:
    """Return the medoid of each point's neighbors, with jitter. Their mean could lie between clusters."""
    distances = np.linalg.norm(neighbor_points[:, :, None] - neighbor_points[:, None], axis=3)
    medoids = np.sqrt(distances).sum(axis=2).argmin(axis=1)
    jitter_scale = np.median(np.partition(distances, 1, axis=2)[:, :, 1]) / 2
    return np.asarray(
        neighbor_points[np.arange(len(distances)), medoids] + rng.normal(0, jitter_scale, (len(distances), 2))
    )
