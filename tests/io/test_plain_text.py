import json

import pytest
from sample_files import get_texts


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("a.md", "\n# The plan\n\nText", "The plan"),
        ("a.md", "Text\n\n# Later", "a.md"),
        ("a.md", "---\nProse between rules\n---\nText", "a.md"),
        ("a.rst", ".. _label:\n\n========\nThe plan\n========\n\nText", "The plan"),
        ("settings.json", '{"debug": true}', "settings.json"),
    ],
)
def test_text_is_unchanged_and_heading_is_title(read_source, name, text, title):
    [document] = read_source(name, text).documents
    assert (document.text, document.title) == (text, title)


@pytest.mark.parametrize(
    ("front_matter", "metadata", "title"),
    [
        ("---\ndate: 2024\ntitle: 'The plan'\n---\n", {"date": 2024, "title": "The plan"}, "The plan"),
        ("---\ntags: [garden]\ndate: 2023-01-09\n---\n", {"tags": ["garden"], "date": "2023-01-09"}, "Seeds"),
        ("---\na: no\nb: 007\nc: 2023-02-30\n---\n", {"a": "no", "b": "007", "c": "2023-02-30"}, "Seeds"),
        ("+++\ndraft = true\ndate = 2023-01-09\n+++\n", {"draft": True, "date": "2023-01-09"}, "Seeds"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_front_matter_is_metadata_and_keeps_line_numbers(read_source, front_matter, metadata, title, newline):
    [document] = read_source("a.MD", f"{front_matter}# Seeds\nText".replace("\n", newline)).documents
    assert (document.metadata, document.title) == (metadata, title)
    assert document.text == "\n" * front_matter.count("\n") + "# Seeds\nText"


@pytest.mark.parametrize(
    "source", ["title: a: b", "a: &x [1]\nb: [*x, *x]", "a: " + "[" * 5000, "a: !!int x"]
)
def test_invalid_front_matter_is_read_as_text(read_source, source):
    result = read_source("a.md", text := f"---\n{source}\n---\nText")
    assert get_texts(result) == [text]
    assert "front matter" in result.report.notes[0]


def test_terminal_codes_and_ctrl_z_are_removed(read_directory):
    files = {
        "a.log": "\x1b[32mINFO\x1b[0m started\n" * 3,
        "b.txt": "old note\r\n\x1a",
        "c.1": "N\bNA\bAME of it",
    }
    assert get_texts(read_directory(files)) == ["INFO started\n" * 3, "old note\n", "NAME of it"]


def test_notebook_gives_cell_sources(read_source):
    cells = [
        {"cell_type": "markdown", "source": ["# Rainfall\n", "Zürich ![](data:image/png;base64,QUJD)"]},
        {"cell_type": "code", "source": "plot(totals)", "outputs": [{"data": {"image/png": "QUJD"}}]},
    ]
    [document] = read_source("rain.ipynb", json.dumps({"cells": cells, "nbformat": 4})).documents
    assert (document.title, document.text) == ("Rainfall", "# Rainfall\nZürich ![]()\n\nplot(totals)")
