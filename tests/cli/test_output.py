import pytest

from docembed.cli.app import format_exception
from docembed.cli.output import print_table
from docembed.errors import DocembedError, DocembedWarning, Parameter


@pytest.mark.parametrize("diagnostic_type", [DocembedError, DocembedWarning])
@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("min_count"), "--min-count"),
        (Parameter("min_count", 5), "--min-count 5"),
        (Parameter("ngram_range", (1, 2)), "--ngram-range 1 2"),
        (Parameter("architecture", "dbow"), "--architecture dbow"),
        (Parameter("text_field", "message body"), "--text-field 'message body'"),
        (Parameter("train_words", True), "--train-words"),
        (Parameter("train_words", False), "--no-train-words"),
        (Parameter("n_jobs", 0), "--threads 0"),
        (Parameter("max_words", 0), "--max-words 0"),
        (Parameter("overwrite", True), "overwrite=True"),
    ],
)
def test_parameters_are_formatted_as_options(diagnostic_type, parameter, expected):
    diagnostic = diagnostic_type("The id min_count=5 needs ", parameter, ".")
    assert format_exception(diagnostic) == f"The id min_count=5 needs {expected}."


def test_table_has_one_unstyled_line_per_row(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    long_text = "word " * 99 + "end"
    print_table([("[bold]a", ":smile:"), ("  b\n\x1b", long_text), ("日本", 1), ("c", "")])
    print_table([])
    assert capsys.readouterr().out == f"[bold]a  :smile:\n  b      {long_text}\n日本     1\nc\n"
