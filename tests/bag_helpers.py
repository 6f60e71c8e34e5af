import numpy as np

from docembed.plugin import Bags
from docembed.training.optimizer import has_overflowed, restart_batch, stage_gradient, update_partition
from docembed.utils.arrays import compute_offsets


def apply_batch(optimizer, gradients, rate):
    """One update with a task for each gradient. Returns the optimizer, whose buffers may have grown."""
    while True:
        optimizer = restart_batch(optimizer)
        for task, gradient in enumerate(gradients):
            stage_gradient(optimizer, task, gradient, None)
        if not has_overflowed(optimizer):
            break
    for partition in range(len(optimizer.accumulators)):
        update_partition(optimizer, partition, rate)
    return optimizer


def generate_random_bags(rng, bag_count, row_count):
    offsets = compute_offsets(rng.integers(12, size=bag_count))
    ids = rng.integers(row_count, size=offsets[-1], dtype=np.int32)
    return Bags(offsets, ids, rng.standard_normal(len(ids), np.float32))
