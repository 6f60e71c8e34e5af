"""Ranking quality and large-index performance, compared with bm25s."""

import json
import random
import re
import statistics
import string
import warnings

import bm25s
import numpy as np
import Stemmer
from common import print_row, read_rows, run_command
from measurement import measure_time
from sklearn.metrics import roc_auc_score

from docembed import DocembedWarning, Index
from docembed.evaluation.retrieval import read_judgements, read_queries, score_ranking
from docembed.text.tokenizer import Tokenizer

LARGE_DOCUMENT_COUNT, FILE_COUNT = 1_000_000, 10_000
JUDGED_COLLECTIONS = ("cranfield", "med", "nfcorpus")
TITLE_FRACTION, TYPO_COUNT = 0.6, 200


class Bm25Baseline:
    def __init__(self, rows):
        self.ids, self.stemmer, self.model = (
            [row["id"] for row in rows],
            Stemmer.Stemmer("english"),
            bm25s.BM25(),
        )
        texts = [f"{row.get('title', '')} {row['text']}" for row in rows]
        self.model.index(self.tokenize_texts(texts, return_ids=True), show_progress=False)

    def tokenize_texts(self, texts, return_ids=False):
        options = {
            "stopwords": None,
            "stemmer": self.stemmer,
            "token_pattern": r"[^\W_]+",
            "show_progress": False,
        }
        return bm25s.tokenize(texts, return_ids=return_ids, **options)

    def rank(self, query):
        scores = self.model.get_scores(self.tokenize_texts([query])[0])
        return [self.ids[row] for row in np.argsort(-scores, kind="stable")]

    def search(self, query):
        return self.model.retrieve(self.tokenize_texts([query]), k=10, show_progress=False)


def load_judged_queries(corpora_directory, name):
    queries = read_queries(corpora_directory / f"{name}.queries.jsonl")
    judgements = read_judgements(corpora_directory / f"{name}.qrels.tsv")
    return [(text, judgements[key]) for key, text in queries.items()]


def create_known_item_queries(rows, create_query):
    """Return 200 (query, grades) pairs. A query's only relevant document is its source row."""
    candidates = [(create_query(row), {row["id"]: 1}) for row in random.Random(1).sample(rows, 1000)]
    return [(query, grades) for query, grades in candidates if query][:200]


def extract_longest_name(row):
    names = re.findall(r"(?<=[a-z] )[A-Z][a-z]{3,}(?: [A-Z][a-z]+)?", row["text"])
    return max(names, key=len, default=None)


def reduce_to_titles(rows):
    """Replace `TITLE_FRACTION` of the texts by their first sentence, of at most 20 words."""
    rng = random.Random(0)
    titles = ({"id": row["id"], "text": " ".join(row["text"].split(". ")[0].split()[:20])} for row in rows)
    return [
        row if rng.random() < 1 - TITLE_FRACTION else title for row, title in zip(rows, titles, strict=True)
    ]


def create_typo(word, rng):
    """One deletion, insertion, substitution or transposition."""
    index, letter = rng.randrange(len(word) - 1), rng.choice(string.ascii_lowercase)
    head, tail = word[:index], word[index:]
    typo = head + rng.choice([tail[1:], letter + tail, letter + tail[1:], tail[1] + tail[0] + tail[2:]])
    return typo if typo != word else create_typo(word, rng)


def measure_typo_recall(index, rows):
    """The fractions of typos that have the intended word's top hit first, and among the first ten."""
    rng, vocabulary = random.Random(0), Tokenizer()(row["text"] for row in rows).words
    words = rng.sample([word for word in vocabulary if len(word) >= 5 and word.isalpha()], TYPO_COUNT)
    pairs = [(index.rank(word)[0], index.rank(create_typo(word, rng))) for word in words]
    return [statistics.mean(expected in ids[:k] for expected, ids in pairs) for k in (1, 10)]


def measure_relevance(index, name, queries):
    """For each of `queries`, by collection: whether it is one of `name`, and its top hit's relevance."""
    return [
        (other == name, hits[0].relevance if hits else 0)
        for other, judged in queries.items()
        for hits in index.search_many([text for text, _ in judged], k=1)
    ]


def benchmark_matching(corpora_directory, temporary_directory):
    queries = {name: load_judged_queries(corpora_directory, name) for name in JUDGED_COLLECTIONS}
    print_row("collection", "typos, first", "typos, top ten", "relevance AUC")
    pooled = []
    for name in JUDGED_COLLECTIONS:
        rows = read_rows(corpora_directory / f"{name}.docs.jsonl.xz")
        with Index.build(temporary_directory / f"{name}-matching", rows) as index:
            pooled += (pairs := measure_relevance(index, name, queries))
            print_row(name, *measure_typo_recall(index, rows), roc_auc_score(*zip(*pairs, strict=True)))
    print_row("pooled", "", "", roc_auc_score(*zip(*pooled, strict=True)))


def benchmark_quality(corpora_directory, temporary_directory):
    names = JUDGED_COLLECTIONS
    collections = {name: read_rows(corpora_directory / f"{name}.docs.jsonl.xz") for name in names}
    collections["factbook"] = read_rows(corpora_directory / "factbook.jsonl")
    tasks = {name: {name: load_judged_queries(corpora_directory, name)} for name in names}
    for name in names:
        collections[f"{name}-bare"] = reduce_to_titles(collections[name])
        tasks[f"{name}-bare"] = {f"{name}, bare titles": tasks[name][name]}
    tasks["cranfield"]["cranfield titles"] = create_known_item_queries(
        collections["cranfield"], lambda row: row["text"].split(" . ")[0]
    )
    tasks["factbook"] = {
        "factbook titles": create_known_item_queries(collections["factbook"], lambda row: row["title"]),
        "factbook names": create_known_item_queries(collections["factbook"], extract_longest_name),
    }
    print_row("nDCG@10 / MAP", "hybrid", "vector", "keyword", "bm25s", "MAP ratio", "on unseen half")
    for name, rows in collections.items():
        with Index.build(temporary_directory / name, rows) as index:
            rankers = [
                lambda query, mode=mode: index.rank(query, mode) for mode in ("hybrid", "vector", "keyword")
            ]
            rankers.append(Bm25Baseline(rows).rank)
            for task, queries in tasks[name].items():
                scores = np.array(
                    [[score_ranking(rank(text), grades) for text, grades in queries] for rank in rankers]
                )
                cells = (f"{ndcg:.3f} / {precision:.3f}" for ndcg, precision in scores.mean(axis=1))
                ratios = (
                    scores[0, query_slice, 1].mean() / scores[-1, query_slice, 1].mean()
                    for query_slice in (slice(None), slice(1, None, 2))
                )
                print_row(task, *cells, *ratios)


def benchmark_scale(corpora_directory, temporary_directory):
    reviews = read_rows(corpora_directory / "imdb.jsonl.xz")
    (temporary_directory / "files").mkdir()
    for row_index, row in enumerate(reviews[:FILE_COUNT]):
        (temporary_directory / "files" / f"{row_index}.txt").write_text(row["text"], "utf-8")
    print_row("task", "seconds", "GB")
    print_row(
        "index 10,000 files",
        *run_command("index", temporary_directory / "files", "-i", temporary_directory / "files-index"),
    )
    (temporary_directory / "files" / "7.txt").write_text("A different review.")
    print_row("refresh them, one changed", *run_command("index", "-i", temporary_directory / "files-index"))
    print_row("bm25s: tokenise and index IMDb, in memory", measure_time(lambda: Bm25Baseline(reviews))[0], "")

    # A million distinct documents: windows of 60 words from the reviews.
    words, rng = " ".join(row["text"] for row in reviews).split(), random.Random(0)
    offsets = range(0, len(words) - 60, len(words) // LARGE_DOCUMENT_COUNT)[:LARGE_DOCUMENT_COUNT]
    queries = [" ".join(words[offset : offset + rng.randint(2, 8)]) for offset in rng.sample(offsets, 100)]
    with (temporary_directory / "million.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(
            json.dumps({"id": str(offset), "text": " ".join(words[offset : offset + 60])}) + "\n"
            for offset in offsets
        )
    del words
    print_row(
        "index 1,000,000 documents",
        *run_command(
            "index",
            temporary_directory / "million.jsonl",
            "-i",
            temporary_directory / "large-index",
            memory_limit=2 * 10**9,
        ),
    )
    print_row(
        "search them, whole process",
        *run_command(
            "search", "a cold war submarine", "-i", temporary_directory / "large-index", repeat_count=3
        ),
    )
    with Index.open(temporary_directory / "large-index") as index:
        searches = {
            mode: lambda query, mode=mode: index.search(query, mode=mode) for mode in ("hybrid", "keyword")
        }
        searches["corrected"] = lambda query: index.search(
            re.sub(r"\b([a-z]{2})([a-z]{3})", r"\1q\2", query, count=1)
        )
        searches["prefix"] = lambda query: index.search(re.sub(r"\b([a-z]{4})[a-z]+", r"\1*", query, count=1))
        searches["bm25s"] = Bm25Baseline(read_rows(temporary_directory / "million.jsonl")).search
        for name, search in searches.items():
            search("warm up")
            median_seconds = statistics.median(
                measure_time(lambda query=query, search=search: search(query))[0] for query in queries
            )
            print_row(f"warm query, {name}", f"{median_seconds:.4f}", "")


def main(corpora_directory, temporary_directory, cases):
    warnings.simplefilter("ignore", DocembedWarning)
    benchmarks = {"quality": benchmark_quality, "matching": benchmark_matching, "scale": benchmark_scale}
    for case in cases or benchmarks:
        benchmarks[case](corpora_directory, temporary_directory)
