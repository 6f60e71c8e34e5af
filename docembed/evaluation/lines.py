"""Line-oriented evaluation files: questions, word pairs, queries and judgements."""

from pathlib import Path

from docembed.errors import DocembedError
from docembed.index.search.values import parse_number
from docembed.io.content import DECOMPRESSION_ERRORS, open_decompressed
from docembed.io.encoding import open_text
from docembed.io.readers.delimited import detect_dialect, split_records
from docembed.io.report import SkipError
from docembed.utils.atomic_write import StrPath


def read_lines(path: StrPath) -> list[tuple[int, str]]:
    """Return (line number, line) for each line that is neither empty nor a comment."""
    with Path(path).open("rb") as file:
        try:
            with open_decompressed(file, Path(path).name) as content, open_text(content, None) as text:
                lines = enumerate(map(str.strip, text), 1)
                return [(number, line) for number, line in lines if line.strip(",;\t ") and line[0] != "#"]
        except (DocembedError, SkipError, UnicodeError, *DECOMPRESSION_ERRORS) as error:
            raise DocembedError(
                f"Cannot read {path}: {str(error).rstrip('.')}. Provide a UTF-8 text file."
            ) from None


def read_records(path: StrPath) -> list[tuple[int, list[str]]]:
    """Return (line number, non-empty fields). A line with fewer than three fields is split on whitespace."""
    lines = read_lines(path)
    dialect = detect_dialect([line for _, line in lines[-100:]])
    records = []
    for number, line in lines:
        rows = split_records([line], dialect)
        fields = [cell for _, cells in rows if isinstance(cells, list) for cell in cells if cell]
        records.append((number, fields if len(fields) > 2 else line.split()))
    return records


def parse_score(field: str) -> float | None:
    """Scores are small numbers, so a comma is a decimal separator."""
    return parse_number(field.replace(",", "."))
