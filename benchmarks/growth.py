"""How the time of phrase search, `duplicates` and explained neighbors grows with ten times the input."""

import itertools
import random
from collections import defaultdict
from functools import partial

import numpy as np
from common import THREAD_COUNT, print_row, read_rows
from measurement import measure_time
from sklearn.feature_extraction.text import CountVectorizer

from docembed import Doc2Vec, Index
from docembed.text.tokenizer import Tokenizer

REPEAT_COUNT = 3
RECALL_SAMPLE_SIZE = 3000


class Workload:
    """Builds indexes from IMDb reviews. They share one small model, since training is not measured."""

    def __init__(self, corpora_directory, temporary_directory):
        self.reviews = [row["text"] for row in read_rows(corpora_directory / "imdb.jsonl.xz")]
        self._model = Doc2Vec(n_jobs=THREAD_COUNT).fit(self.reviews[:5000])
        self._directory = temporary_directory

    def build_index(self, texts):
        rows = [{"id": number, "text": text, "number": number} for number, text in enumerate(texts)]
        return Index.build(self._directory, rows, model=self._model, overwrite=True, n_jobs=THREAD_COUNT)

    def create_long_document(self, megabytes):
        return "\n\n".join(self.reviews)[: megabytes * 10**6]

    def create_variants(self, count):
        words = " ".join(self.reviews[:3]).split()[:60]
        return [" ".join([*words[: n % 60], f"variant{n}", *words[n % 60 + 1 :]]) for n in range(count)]

    def create_footer_stories(self, count):
        footer = " ".join(self.reviews[-3:]).split()[:60]
        return [" ".join(review.split()[:40] + footer) for review in self.reviews[:count]]

    def print_growth(self, size, create_texts, operations, include_repeated=False):
        """The first call opens the index, so it uses no cached data. Kernels are already loaded."""
        seconds = defaultdict(list)
        for factor in (1, 10):
            with self.build_index(create_texts(factor * size)) as index:
                for name, operation in operations.items():
                    operation(index)
                    seconds[name].append(
                        measure_time(partial(self._open_and_run, operation), REPEAT_COUNT)[0]
                    )
                    if include_repeated:
                        duration, _ = measure_time(partial(operation, index), REPEAT_COUNT)
                        seconds[f"{name}, repeated"].append(duration)
        for name, (small, large) in seconds.items():
            print_row(name, f"{size:,}", f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}")

    def _open_and_run(self, operation):
        with Index.open(self._directory) as index:
            operation(index)


def measure_long_document(workload):
    workload.print_growth(
        4,
        lambda megabytes: [workload.create_long_document(megabytes), workload.reviews[0]],
        {
            "frequent phrase, MB": lambda index: index.search('"of the"'),
            "absent phrase, MB": lambda index: index.search('"the of the of and"'),
            "explain, MB": lambda index: index.similar("1", explain=True),
        },
        include_repeated=True,
    )


def measure_reviews(workload):
    workload.print_growth(5000, lambda count: workload.reviews[:count], {"reviews": Index.duplicates})


def measure_clusters(workload):
    workload.print_growth(2000, lambda count: workload.reviews[:1] * count, {"identical": Index.duplicates})
    workload.print_growth(2000, workload.create_variants, {"one-word variants": Index.duplicates})
    workload.print_growth(
        2000, workload.create_footer_stories, {"shared footer, 0.8": lambda index: index.duplicates(0.8)}
    )


def measure_recall(workload):
    """Each sampled document is compared with every document, by the rule in `docs/searching.md`."""
    generator, texts = random.Random(0), workload.reviews[:48_000]
    for original in generator.choices(texts, k=2000):
        words, edit_rate = original.split(), generator.uniform(0, 0.25)
        texts.append(
            " ".join(generator.choice(words) if generator.random() < edit_rate else w for w in words)
        )
    pairs = [
        list(itertools.pairwise(["", *terms, ""])) for terms in Tokenizer(stemmer="english")(texts).to_lists()
    ]
    matrix = CountVectorizer(analyzer=iter, binary=True, dtype=np.int32).fit_transform(pairs)
    sizes, transposed, overlaps = np.diff(matrix.indptr).astype(float), matrix.T.tocsr(), {}
    for rows in np.arange(len(texts))[-RECALL_SAMPLE_SIZE:].reshape(-1, 100):
        block = (matrix[rows] @ transposed).toarray() / np.sqrt(np.outer(sizes[rows], sizes))
        overlaps |= {(rows[a], b): block[a, b] for a, b in np.argwhere(block >= 0.6) if rows[a] > b}
    with workload.build_index(texts) as index:
        vectors = index.to_arrays()[1]
        for threshold, min_overlap in ((0.95, 0.8), (0.8, 0.6)):
            expected = [
                (a, b)
                for (a, b), overlap in overlaps.items()
                if overlap >= 0.9
                or (
                    overlap >= min_overlap
                    and vectors[a] @ vectors[b] >= threshold
                    and not (
                        has_distinct_section(pairs[a], pairs[b]) and has_distinct_section(pairs[b], pairs[a])
                    )
                )
            ]
            labels = {int(name): n for n, group in enumerate(index.duplicates(threshold)) for name in group}
            found_count = sum(labels.get(a, -1) == labels.get(b) for a, b in expected)
            print(
                f"Threshold {threshold}: {found_count:,} of {len(expected):,} brute-force pairs", flush=True
            )


def has_distinct_section(pairs, other_pairs):
    other_set = set(other_pairs)
    sums = np.cumsum([0, *(-0.5 if pair in other_set else 1 for pair in pairs)])
    return (sums - np.minimum.accumulate(sums)).max() > max(8, len(pairs) / 5)


CASES = {
    "long-document": measure_long_document,
    "reviews": measure_reviews,
    "clusters": measure_clusters,
    "recall": measure_recall,
}


def main(corpora_directory, temporary_directory, cases):
    workload = Workload(corpora_directory, temporary_directory)
    print_row("case", "size", "seconds", "seconds at ten times the size", "ratio")
    for case in cases or CASES:
        CASES[case](workload)
