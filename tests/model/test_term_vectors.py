import numpy as np
import pytest

from docembed import Doc2Vec


@pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")
@pytest.mark.parametrize("corpus", [["fox"], ["red fox"], ["red fox", "fox red"], ["red fox jumps high"]])
def test_document_with_corpus_frequencies_has_a_vector(corpus):
    reversed_text = " ".join(reversed(corpus[0].split()))
    first, second = Doc2Vec().fit(corpus).transform([corpus[0], reversed_text])
    assert np.dot(first, second) == pytest.approx(1, abs=1e-3)
