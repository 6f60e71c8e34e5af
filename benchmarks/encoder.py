"""Ranking quality with a pretrained encoder, compared with bm25s and with that encoder alone."""

import subprocess
from pathlib import Path

import numpy as np
from common import print_row, read_rows
from search import Bm25Baseline, load_judged_queries

from docembed import Index
from docembed.evaluation.retrieval import score_ranking

MODEL_NAME = "sentence-transformers/all-MiniLM-L6-v2"
# Paraphrases that avoid the name of their command.
NPM_QUESTIONS = {
    "take back a release I pushed by mistake": "unpublish",
    "are any of my libraries insecure": "audit",
    "which of my libraries have newer releases": "outdated",
    "get rid of a library I no longer need": "uninstall",
    "warn people not to use an old release": "deprecate",
    "which account am I signed in as": "whoami",
    "start a brand new project from scratch": "init",
    "let a colleague maintain my library too": "owner",
    "why is this library in my project": "explain",
    "how can I donate to the authors of my libraries": "fund",
    "is the server reachable": "ping",
    "sign out of my account": "logout",
    "report a problem to the authors": "bugs",
    "make a compressed archive of my project": "pack",
    "raise the release number": "version",
    "is my setup healthy": "doctor",
    "what changed between two releases": "diff",
    "bookmark a library that I like": "star",
    "try my local library in another project while developing it": "link",
    "change my password or email address": "profile",
}


def load_npm_manual():
    root = Path(subprocess.check_output(["npm", "root", "--global"], text=True).strip())
    paths = sorted((root / "npm/docs/content/commands").glob("*.md"))
    rows = [{"id": path.stem, "text": path.read_text("utf-8")} for path in paths]
    return rows, [(question, {f"npm-{command}": 1}) for question, command in NPM_QUESTIONS.items()]


def load_collection(corpora_directory, name):
    if name == "npm":
        return load_npm_manual()
    rows = read_rows(corpora_directory / f"{name}.docs.jsonl.xz")
    return rows, load_judged_queries(corpora_directory, name)


def create_encoder_ranker(index, model):
    """Ranks documents by their best passage's cosine, with the index's vectors of the encoder."""
    with index.snapshot() as snapshot:
        vectors, first_slots, ids = snapshot.encoder_vectors, snapshot.first_slots, index.ids()

    def rank_ids(query):
        scores = np.maximum.reduceat(vectors @ model.encode([query])[0], first_slots)
        return [ids[row] for row in np.argsort(-scores)]

    return rank_ids


def benchmark_collection(name, rows, queries, model, directory):
    with (
        Index.build(directory / name, rows) as default_index,
        Index.build(directory / f"{name}-encoder", rows, encoder=model) as index,
    ):
        rankers = index.rank, default_index.rank, create_encoder_ranker(index, model), Bm25Baseline(rows).rank
        rankings = [[(rank(text), grades) for text, grades in queries] for rank in rankers]
    precisions = np.array([[score_ranking(*pair)[1] for pair in pairs] for pairs in rankings])
    top_counts = [sum(not grades.keys().isdisjoint(ids[:5]) for ids, grades in pairs) for pairs in rankings]
    cells = [f"{value:.3f} / {count}" for value, count in zip(precisions.mean(1), top_counts, strict=True)]
    ratios = (precisions[0, part].mean() / precisions[-1, part].mean() for part in np.s_[:, 1::2])
    print_row(name, *cells, *(f"{ratio:.3f}" for ratio in ratios))


def main(corpora_directory, temporary_directory, cases):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MODEL_NAME, device="cpu")
    columns = "with MiniLM", "default", "MiniLM alone", "bm25s", "MAP ratio", "on unseen half"
    print_row("MAP / queries answered in the top five", *columns)
    for name in cases or ["cranfield", "med", "nfcorpus", "npm"]:
        benchmark_collection(name, *load_collection(corpora_directory, name), model, temporary_directory)
