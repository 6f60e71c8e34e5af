from numpy.testing import assert_array_equal

from docembed import Doc2Vec
from docembed.training import inference


def test_inference_does_not_truncate_long_document(texts, monkeypatch):
    model = Doc2Vec(architecture="dm", vector_size=20, sample=0).fit(texts)
    start = " ".join(texts[::4] * 20)  # 48,000 tokens of topic 0
    long_texts = [start + " " + " ".join(texts[topic::4] * 20) for topic in (1, 2)]
    first, second = model.transform(long_texts)
    assert first @ second < 0.9
    monkeypatch.setattr(inference, "_MAX_CACHED_TASKS", 1000)
    assert_array_equal(model.transform(long_texts), [first, second])
