"""Programs depend on the keys that 0.1.0 printed. Keys may be added, but none of these may disappear."""

import json
from pathlib import Path

import pytest


def add_prefix(prefix, keys):
    return " ".join(f"{prefix}.{key}" for key in keys.split())


TRAINING_KEYS = "vector_size epochs min_count window sample learning_rate weighting train_words"
HIT_KEYS = "id score title snippet metadata highlights line page shared_words"
MODEL_KEYS = " ".join(
    [
        "batch_size documents loss_curve pretrained_coverage terms tokens",
        add_prefix("loss", "name settings"),
        add_prefix("tokenizer", "custom stemmer stop_words"),
        add_prefix(
            "settings", f"{TRAINING_KEYS} architecture loss ngram_range max_features norm random_state"
        ),
        add_prefix("plan", f"{TRAINING_KEYS} lightest damping word_damping document_penalty seed whitening"),
        add_prefix("plan", "inference_rate inference_steps"),
    ]
)
INDEX_KEYS = "documents passages language sources given_model " + add_prefix("model", MODEL_KEYS)
RELEASED_KEYS = {
    "index": "added changed removed unchanged trained skipped.binary problems",
    "search c1": HIT_KEYS,
    "similar corpus/rows.jsonl#0 --explain": HIT_KEYS,
    "duplicates": "ids",
    "info": INDEX_KEYS,
    "train corpus -o model --epochs 1": MODEL_KEYS,
    "words .docembed c1": "word score",
    "words .docembed --similarity c1 c2": "similarity",
    "words .docembed --odd-one-out c1 c2 c3": "word",
    "plugins": "kind name package summary",
    "evaluate classify corpus --epochs 1 --vector-size 8": "method accuracy precision_at_10",
    "evaluate retrieval --queries queries.tsv --qrels qrels.tsv": "mode ndcg_at_10 map queries",
    "evaluate analogies .docembed analogies.txt": "section correct answered questions accuracy coverage",
    "evaluate word-pairs .docembed pairs.txt": "file spearman known pairs",
}


def flatten_keys(value, prefix=""):
    for key, item in value.items():
        yield prefix + key
        if isinstance(item, dict):
            yield from flatten_keys(item, f"{prefix}{key}.")


@pytest.fixture
def input_files(cli, texts, labels):
    rows = [{"id": n, "text": texts[n % 99], "label": str(labels[n % 99])} for n in range(100)]
    Path("corpus").mkdir()
    Path("corpus/rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("corpus/image.png").write_bytes(bytes(range(256)))
    Path("queries.tsv").write_text("1\tc1\n")
    Path("qrels.tsv").write_text("1\tcorpus/rows.jsonl#0\t1\n")
    Path("analogies.txt").write_text(": section\nc1 c2 c3 c4\n")
    Path("pairs.txt").write_text("c1 c2 1\nc1 c3 2\nc2 c4 3\n")
    cli("index", "corpus", "--train-words", "--epochs", 1, "--vector-size", 8)


@pytest.mark.usefixtures("input_files")
def test_commands_print_released_keys(cli):
    for command, expected_keys in RELEASED_KEYS.items():
        rows = cli(*command.split(), "--json").rows
        assert rows, command
        for row in rows:
            assert set(expected_keys.split()) - set(flatten_keys(row)) == set(), command
