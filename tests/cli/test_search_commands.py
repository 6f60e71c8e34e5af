import shutil
from pathlib import Path

import pytest

from docembed import Index

pytestmark = pytest.mark.filterwarnings("default::docembed.DocembedWarning")


@pytest.fixture
def note_path(cli):
    Path("a/notes").mkdir(parents=True)
    Path("a/notes/x.md").write_text("Baking\n\n\tFeed the sourdough \u202e daily.\n")
    Path("a/notes/y.txt").write_text("Water the garden.")
    cli("index", "a/notes", "-i", "a/index")
    return Path("a/notes/x.md").resolve()


def search(cli, *arguments, **options):
    return cli("search", *arguments, "-i", "a/index", "--mode", "keyword", **options)


def test_formats_print_path_that_opens(cli, note_path):
    assert search(cli, "sourdough", "--format", "paths").out == f"{note_path}\n"
    assert search(cli, "sourdough", "--format", "grep").out.startswith(f"{note_path}:3:Baking Feed")
    [row] = search(cli, "sourdogh zzyzx", "--json").rows
    assert (row["path"], row["file_state"], row["start"]) == (str(note_path), "unchanged", 0)
    assert (row["corrections"], row["unknown_words"]) == ({"sourdogh": "sourdough"}, ["zzyzx"])
    assert row["text"] == cli("show", note_path, "-i", "a/index", "--json").rows[0]["text"]


def test_path_follows_moved_index(cli, note_path):
    shutil.move("a", "b")
    [row] = cli("search", "sourdough", "-k", 1, "--json", "-i", "b/index").rows
    assert (row["path"], row["file_state"]) == (str(Path("b/notes/x.md").resolve()), "unchanged")


def test_hit_reports_changed_and_missing_file(cli, note_path):
    note_path.write_text("Another text.")
    assert "file changed" in search(cli, "sourdough").out
    note_path.unlink()
    assert "file is missing" in search(cli, "sourdough").out
    assert "file is missing" in search(cli, "sourdough", "--format", "paths").err


def test_each_input_line_is_answered(cli, note_path):
    rows = search(cli, "-", "--json", stdin=b"garden\n\nzzyzx\r\nzzyzx\n").rows
    assert [(row["query"], len(row["hits"]), len(row["notes"])) for row in rows] == [
        ("garden", 1, 0),
        ("", 0, 1),
        *[("zzyzx", 0, 1)] * 2,
    ]


def test_filter_without_query_lists(cli, note_path):
    assert search(cli, "--where", "path=*.txt", "--json").ids == ["notes/y.txt"]


def test_poor_fit_is_reported(cli, note_path):
    assert "Nothing fits" in cli("search", "the price of crude oil", "-i", "a/index").err
    assert "Nothing fits" not in cli("search", "sourdough", "-i", "a/index").err
    assert "Nothing fits" not in search(cli, "sourdough").err


def test_show_keeps_lines_and_replaces_control_characters(cli, note_path):
    assert cli("show", "notes/x.md", "-i", "a/index").out == "Baking\n\n\tFeed the sourdough   daily.\n"


@pytest.mark.parametrize("output_format", ["paths", "grep"])
def test_formats_omit_irrelevant_hits(cli, factbook, output_format):
    rows = [*factbook[:200], {"id": "titled", "title": "Volcanism", "text": "Unrelated words."}]
    Index.build(".docembed", rows).close()
    hits = cli("search", "volcanism", "-k", 50, "--json").rows
    expected = cli("search", "volcanism", "-k", 50, "--json", "--mode", "keyword").ids
    lines = cli("search", "volcanism", "-k", 50, "--format", output_format).out.splitlines()
    assert "titled" in expected
    assert len(hits) > len(expected)
    assert sorted(line.partition(":1:")[0] for line in lines) == sorted(expected)
