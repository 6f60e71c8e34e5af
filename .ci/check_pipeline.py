"""Fit and score a Pipeline on the Factbook's topics with the installed package."""

import json
import sys
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from docembed import Doc2Vec

rows = [json.loads(line) for line in Path(sys.argv[1]).read_text("utf-8").splitlines()]
texts, test_texts, labels, test_labels = train_test_split(
    [row["text"] for row in rows], [row["topic"] for row in rows], random_state=0
)
pipeline = make_pipeline(Doc2Vec(), LogisticRegression(alpha=0.1, max_iter=300)).fit(texts, labels)
accuracy = pipeline.score(test_texts, test_labels)
print(f"Pipeline accuracy on Python {sys.version.split()[0]}: {accuracy:.3f}")
assert accuracy > 0.8
