from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from docembed.kernels.thread_pool import ThreadPool
from docembed.testing import generate_topic_corpus
from docembed.text.tokenizer import Tokenizer
from docembed.training.architecture import Material
from docembed.training.architectures.dbow import Dbow


@pytest.mark.parametrize(("lightest", "rate_fraction"), [(0.8, 1), (0.4, 0.5), (0.2, 0.01)])
def test_subsampling_preserves_expected_weights(fitted, lightest, rate_fraction):
    model, pieces = fitted.model_, np.arange(3)
    corpus = model.vocabulary.encode(Tokenizer()(generate_topic_corpus(3)[0]), ThreadPool(1))
    feed = Dbow(replace(model.plan, lightest=lightest)).feed(
        Material(corpus, ThreadPool(1)), model.term_weights
    )
    feed = feed.for_rate(rate_fraction)
    full_bags, *sampled_bags = (feed.examples(pieces, seed).targets.bags for seed in (None, *range(3000)))
    totals = [np.bincount(bags.ids, bags.weights, corpus.size) for bags in (full_bags, *sampled_bags)]
    assert len(sampled_bags[0].ids) < len(full_bags.ids)
    assert sampled_bags[0].weights.min() == pytest.approx(0.8)
    assert_allclose(np.mean(totals[1:], axis=0), totals[0], atol=0.04)
