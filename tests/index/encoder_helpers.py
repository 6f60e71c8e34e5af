import re
import zlib

import numpy as np

SYNONYMS = {"automobile": "car", "physician": "doctor"}
ROWS = [
    {"id": "car", "text": "The car needs new tires and oil."},
    {"id": "doctor", "text": "The doctor treats a patient with fever."},
    {"id": "bread", "text": "The baker kneads dough for my bread."},
    {"id": "river", "text": "The river floods the valley in spring."},
]


class FakeEncoder:
    """Sums a random vector for each word, and knows `SYNONYMS`."""

    def __init__(self, seed=0, size=64):
        self.word_vectors = np.random.default_rng(seed).normal(size=(1009, size))
        self.texts = []

    def encode(self, texts):
        self.texts += texts
        return np.array([self.embed_text(text) for text in texts])

    def embed_text(self, text):
        words = [SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower())]
        vector = self.word_vectors[list(map(self.get_row, words))].sum(axis=0)
        return vector / (np.linalg.norm(vector) or 1)

    @staticmethod
    def get_row(word):
        return zlib.crc32(word.encode()) % 1009

    def pop_texts(self):
        """The texts encoded since the last call, without the probe."""
        texts, self.texts = self.texts, []
        return [text for text in texts if "Größe" not in text]
