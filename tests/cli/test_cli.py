import gzip
import json
import lzma
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from docembed import Doc2Vec


def encode_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.fixture
def corpus_file(factbook, tmp_path):
    (tmp_path / "facts.jsonl").write_bytes(encode_json_lines(factbook[:300]))
    return "facts.jsonl"


@pytest.fixture
def notes_directory(tmp_path):
    (tmp_path / "notes" / "2024").mkdir(parents=True)
    (tmp_path / "notes" / "2024" / "plan.txt").write_text("Plant tomatoes in spring.")
    (tmp_path / "notes" / "trip.txt").write_text("Take the night train to Vienna.")
    return tmp_path / "notes"


def test_demo(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    assert "Natural hazards" in cli("demo").out
    assert cli("demo", "Barbary pirates", "--json").ids[0] == "ag-background"


def test_demo_runs_without_cache_directory(cli, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "file" / "cache")
    assert "Natural hazards" in cli("demo").out


@pytest.mark.parametrize(
    ("suffix", "compress"), [("", bytes), (".gz", gzip.compress), (".xz", lzma.compress)]
)
def test_index_search_similar_info(cli, factbook, suffix, compress):
    Path(f"facts.jsonl{suffix}").write_bytes(compress(encode_json_lines(factbook[:300])))
    assert "300 added" in cli("index", f"facts.jsonl{suffix}").err
    assert cli("search", "Barbary pirates", "--json", "-k", 3).ids[0] == "ag-background"
    filtered = cli("search", "red", "--where", "topic=Flag", "--where", "country=Angola", "--json")
    assert filtered.ids == ["ao-flag"]
    similar = cli("similar", "ag-flag", "--json", "-k", 5).rows
    assert [row["metadata"]["topic"] for row in similar] == ["Flag"] * 5
    assert cli("info", ".docembed", "--json").rows[0]["documents"] == 300
    assert "sampled-softmax" in cli("info").out


def test_search_works_from_subdirectory_after_source_moved(cli, notes_directory, monkeypatch):
    assert cli("index", notes_directory).err.count("more text") == 1
    before = cli("search", "tomato", "--json").rows
    assert (before[0]["id"], before[0]["title"]) == ("notes/2024/plan.txt", "plan.txt")
    monkeypatch.chdir(shutil.move(notes_directory, "elsewhere"))
    assert cli("search", "tomato", "--json").rows == [row | {"file_state": "missing"} for row in before]
    assert cli("similar", "trip.txt", "--json").ids[0] == "notes/trip.txt"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_other_encodings_decode_like_utf8(cli, notes_directory, encoding):
    text = "The café serves crème brûlée – “naïve” but good."
    (notes_directory / "menu.txt").write_bytes(text.encode(encoding))
    cli("index", notes_directory)
    assert cli("search", "café", "--json").rows[0]["snippet"] == text


def test_row_ids_and_field_options(cli, notes_directory):
    (notes_directory / "rows.jsonl").write_bytes(
        encode_json_lines([{"id": "007", "text": "hen"}, {"text": "frog"}])
    )
    Path("own.jsonl").write_bytes(encode_json_lines([{"key": 7, "body": "owl", "id": "x"}, {"body": "newt"}]))
    cli("index", notes_directory)
    cli("index", "own.jsonl", "--text-field", "body", "--id-field", "key")
    cli("index", "-", stdin=encode_json_lines([{"id": "piped", "text": "toad"}]))
    top_ids = [cli("search", word, "--json").ids[0] for word in ("hen", "frog", "owl", "newt", "toad")]
    assert top_ids == ["notes/rows.jsonl#007", "notes/rows.jsonl#2", "7", "own.jsonl#2", "piped"]


def test_invalid_rows_are_reported_and_others_indexed(cli):
    Path("rows.jsonl").write_bytes(b'{"text": "red fox"}\n{oops\n\n{"text": 5}\n{"text": "blue hen"}\n')
    errors = cli("index", "rows.jsonl", status=1).err
    assert "line 2" in errors
    assert "line 4" in errors
    assert cli("info", "--json").rows[0]["documents"] == 2


def test_duplicate_id_is_rejected(cli):
    Path("rows.jsonl").write_bytes(encode_json_lines([{"id": "a", "text": "fox"}] * 2))
    assert "'a' occurs twice" in cli("index", "rows.jsonl", status=1).err


def test_control_characters_are_not_printed(cli):
    row = {"id": "a\x1b]0;x\x07", "title": "\x1b[2J[bold]", "text": "fox \x1b[31m\x9b\u202e [red]hen"}
    cli("index", "-", stdin=encode_json_lines([row]))
    result = cli("search", "fox")
    assert not set("\x1b\x07\x9b\u202e") & set(result.out + result.err)
    assert "[red]hen" in result.out


def test_train_and_infer_match_the_estimator(cli, corpus_file, factbook):
    cli("train", corpus_file, "-o", "model", "--loss", "negative-sampling", "--vector-size", 8, "--epochs", 2)
    texts, ids = ([row[name] for row in factbook[:300]] for name in ("text", "id"))
    expected = Doc2Vec(loss="negative-sampling", vector_size=8, epochs=2).fit_transform(texts)
    for output in ("out.npy", "out.jsonl", "out.txt", "out.parquet"):
        cli("infer", "model", corpus_file, "-o", output)
    rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert json.loads(Path("out.ids.json").read_text()) == [row["id"] for row in rows] == ids
    assert_array_equal(np.load("out.npy"), expected)
    assert_array_equal(np.stack(pd.read_parquet("out.parquet").set_index("id")["vector"][ids]), expected)
    assert_array_equal(np.array([row["vector"] for row in rows], np.float32), expected)
    assert_array_equal(np.loadtxt("out.txt", np.float32, skiprows=1, usecols=range(1, 9)), expected)
    assert cli("info", "model", "--json").rows[0]["plan"]["epochs"] == 2


def test_no_input_is_overwritten(cli, notes_directory):
    for _ in range(2):
        cli("train", notes_directory, "-o", notes_directory / "own.model")
    cli("train", notes_directory, "-o", notes_directory / "trip.txt", status=2)
    cli("infer", notes_directory / "own.model", notes_directory, "-o", notes_directory / "trip.txt", status=2)
    assert "Vienna" in (notes_directory / "trip.txt").read_text()


def test_blank_line_gets_zero_vector(cli, fitted):
    fitted.save("model")
    Path("lines.txt").write_text("c1 c2\n\nt0w1 c2\n")
    assert "lines.txt#2" in cli("infer", "model", "lines.txt", "--lines", "-o", "out.npy").err
    vectors = np.load("out.npy")
    assert vectors.any(axis=1).tolist() == [True, False, True]
    assert_array_equal(vectors[[0, 2]], fitted.transform(["c1 c2", "t0w1 c2"]))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("search fox", 1, "docembed index SOURCE"),
        ("index nothing", 1, "no file or directory nothing"),
        ("index facts.jsonl --text-field body", 1, "title, country"),
        ("index facts.jsonl -i facts.jsonl", 1, "is a file"),
        ("index facts.jsonl --language klingon", 2, "english"),
        ("train facts.jsonl -o missing/model", 1, "no directory missing"),
        ("train facts.jsonl -o facts.jsonl", 2, "also an input"),
        ("train facts.jsonl -o model --loss hinge", 2, "negative-sampling"),
        ("train facts.jsonl -o model --threads 0", 2, "threads"),
        ("infer facts.jsonl facts.jsonl -o out.npy", 1, "not a docembed model"),
        ("infer facts.jsonl facts.jsonl -o out.doc", 2, ".npy"),
        ("train facts.jsonl -o model --architecture dm --ngram-range 1 2", 2, "--ngram-range 1 1."),
        ("info nothing", 1, "nothing"),
        ("search fox -k 0", 2, "-k"),
        ("search fox --where year", 2, "FIELD=VALUE"),
    ],
)
def test_errors_name_the_cause(cli, corpus_file, arguments, status, message):
    result = cli(*arguments.split(), status=status)
    assert message in result.err
    assert not result.out


def test_search_without_hits_exits_with_zero(cli, notes_directory):
    cli("index", notes_directory)
    result = cli("search", "zebra", "--json")
    assert (result.out, "No word" in result.err) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "unused"), [("--help", "numba numpy"), ("search tomato", "sklearn joblib chardet pyarrow")]
)
def test_commands_import_only_what_they_use(cli, notes_directory, python, arguments, unused):
    cli("index", notes_directory)
    script = """
import atexit, sys
from docembed.cli.app import main
atexit.register(lambda: print(*sys.modules))
main()
"""
    assert not set(unused.split()) & set(python(script, *arguments.split()).splitlines()[-1].split())


@pytest.mark.parametrize(
    ("command", "usage"),
    [
        ("index", "[SOURCE]..."),
        ("search", "[QUERY]..."),
        ("infer", "MODEL SOURCE..."),
        ("words", "MODEL [WORDS]..."),
        ("evaluate word-pairs", "MODEL FILE..."),
    ],
)
def test_help_shows_plain_usage_without_python_types(cli, command, usage):
    output = cli(*command.split(), "--help").out
    assert output.startswith(f"Usage: docembed {command} [OPTIONS] {usage}\n")
    assert not re.search(r"<[a-z]", output)
