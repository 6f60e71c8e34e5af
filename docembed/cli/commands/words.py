"""`docembed words`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from docembed import schemas
from docembed.cli.options import JsonOption, ResultCountOption, WordVectorsArgument
from docembed.cli.output import (
    print_json,
    print_message,
    print_result,
    print_table,
    replace_control_characters,
)
from docembed.cli.resources import (
    check_output_is_not_input,
    open_word_vectors,
)
from docembed.errors import SettingError


def run_words(
    model: WordVectorsArgument,
    expression: Annotated[
        list[str] | None,
        Argument(metavar="WORDS", description='A word, or a sum such as "king - man + woman".'),
    ] = None,
    k: ResultCountOption = 10,
    similarity: Annotated[bool, Option("--similarity", description="Print the cosine of two words.")] = False,
    odd_one_out: Annotated[
        bool, Option("--odd-one-out", description="Print the word that fits least.")
    ] = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", description="Write all word vectors, as `infer` does."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Nearest words, word algebra, similarity and the odd one out."""
    from docembed.io.table_writer import get_vector_writer

    text = " ".join(expression or [])
    words = [word.strip(",") for word in text.split() if word.strip(",")]
    if not words and not output:
        raise SettingError('Specify a word, a sum such as "king - man + woman", or -o to export the vectors.')
    if similarity and (odd_one_out or len(words) != 2):
        raise SettingError("--similarity takes exactly two words, and no --odd-one-out.")
    vectors = open_word_vectors(model)
    if output:
        check_output_is_not_input(output, [model])
        get_vector_writer(output)(output, vectors.words, vectors.vectors)
        print_message(f"{output}: {len(vectors):,} word vectors.")
    if similarity:
        _print_value("similarity", vectors.similarity(*words), as_json)
    elif odd_one_out:
        _print_value("word", vectors.odd_one_out(words), as_json)
    elif words and as_json:
        for word, cosine in vectors.solve(text, k):
            print_json(schemas.serialize_word_score(word, cosine))
    elif words:
        print_table([(word, f"{cosine:.3f}") for word, cosine in vectors.solve(text, k)])


def _print_value(key: str, value: str | float, as_json: bool) -> None:
    if as_json:
        print_json({key: value})
    else:
        print_result(f"{value:.3f}" if isinstance(value, float) else replace_control_characters(value))
