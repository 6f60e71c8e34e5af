"""A text classifier on top of a fitted model: one SVM on its vectors, and one on words and word pairs."""
