"""The scikit-learn adapters. Pickles of 0.1.0 name these classes by this module."""

from docembed.estimators.doc2vec import Doc2Vec
from docembed.estimators.word2vec import Word2Vec

__all__ = ["Doc2Vec", "Word2Vec"]
