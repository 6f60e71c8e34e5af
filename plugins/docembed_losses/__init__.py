"""The built-in losses. They use only `docembed.plugin`, as any other plugin would."""

from docembed_losses.cosine import Cosine
from docembed_losses.hierarchical_softmax import HierarchicalSoftmax
from docembed_losses.negative_sampling import NegativeSampling
from docembed_losses.sampled_softmax import SampledSoftmax
from docembed_losses.softmax import Softmax

__all__ = ["Cosine", "HierarchicalSoftmax", "NegativeSampling", "SampledSoftmax", "Softmax"]
