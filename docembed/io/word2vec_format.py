"""The text and binary files of word2vec, which gensim, fastText and GloVe also use."""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from docembed.errors import DocembedError
from docembed.io.content import DECOMPRESSION_ERRORS, open_decompressed, read_all
from docembed.utils.arrays import Floats
from docembed.utils.atomic_write import StrPath, write_atomically

type Rows = Iterator[tuple[bytes, Floats]]

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_NUMBER = re.compile(rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf)", re.IGNORECASE)
_PROBE_SIZE = 4096
_SAMPLE_ROWS = 10


def write_word2vec(path: StrPath, names: Iterable[str], vectors: Floats) -> None:
    """The suffix .bin selects the binary format."""
    if invalid_names := [name for name in names if " " in name or "\n" in name or not name]:
        raise DocembedError(
            f"The word2vec format cannot store the name {invalid_names[0]!r}. Write .npy or .jsonl."
        )
    binary = Path(path).suffix.lower() == ".bin"
    with write_atomically(path) as file:
        file.write(f"{len(vectors)} {vectors.shape[1]}\n".encode())
        for name, vector in zip(names, vectors, strict=True):
            values = vector.astype("<f4").tobytes() if binary else format_vector(vector, " ").encode()
            file.write(name.encode() + b" " + values + b"\n")


def format_vector(vector: Floats, separator: str) -> str:
    """Nine significant digits round-trip any float32."""
    return separator.join(["%.9g"] * len(vector)) % tuple(vector.tolist())


def check_not_foreign_model(data: bytes, name: StrPath) -> None:
    """Recognize a gensim or fastText model by its first bytes, and name the export command."""
    if data.startswith(_FASTTEXT_MAGIC):
        raise DocembedError(
            f"{name} is a fastText model. For its word vectors, use the .vec file beside it, or run "
            "gensim.models.fasttext.load_facebook_vectors(PATH).save_word2vec_format('vectors.txt')."
        )
    if re.match(rb"\x80[\x02-\x05].{0,40}gensim", data, re.DOTALL):
        raise DocembedError(
            f"{name} is a gensim pickle, which is not loaded because a pickle can run code. For its word "
            "vectors, load it in gensim and run model.wv.save_word2vec_format('vectors.txt'); for "
            "KeyedVectors, omit .wv."
        )


def read_word2vec(path: StrPath) -> tuple[list[str], Floats]:
    """Read the text or binary format, optionally compressed. A repeated word keeps its first vector."""
    with Path(path).open("rb") as file:
        try:
            with open_decompressed(file, Path(path).name) as content:
                check_not_foreign_model(content.read(_PROBE_SIZE), path)
                data = read_all(content)
        except DECOMPRESSION_ERRORS as error:
            raise DocembedError(f"Cannot read the word2vec file {path}: {error}. Check the file.") from None
    try:
        return _parse_vectors(data.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise DocembedError(f"{path} is not a valid word2vec file: {error}. Check the file.") from None


def _parse_vectors(data: bytes) -> tuple[list[str], Floats]:
    lines = BytesIO(data)
    header = lines.readline().split()
    if len(header) == 2 and all(field.isdigit() for field in header):
        count, size = map(int, header)
        start = lines.tell()
        is_text = _is_text_format(data[start : start + max(_PROBE_SIZE, 32 * size)], size)
        rows = _parse_text_rows(lines, size) if is_text else _parse_binary_rows(data, start, size)
    else:  # GloVe writes no header. A phrase adds fields, so the shortest row has the dimension.
        count = sum(1 for line in BytesIO(data) if line.strip())
        sample = islice(filter(bytes.strip, BytesIO(data)), _SAMPLE_ROWS)
        size = min((_count_trailing_numbers(line) for line in sample), default=0)
        rows = _parse_text_rows(BytesIO(data), size)
    if size < 1 or not 0 < count * size * 2 <= len(data):
        raise ValueError(f"it is too short for {count:,} vectors of {max(size, 0):,} values")
    vectors, positions, row_count = np.empty((count, size), np.float32), dict[str, int](), 0
    for word, vector in islice(rows, count):
        # The original tool truncates long words, sometimes within a character.
        name, row_count = word.decode(errors="replace"), row_count + 1
        if name not in positions:
            vectors[len(positions)] = vector
            positions[name] = len(positions)
    if row_count < count:
        raise ValueError(f"it ends after {row_count:,} of its {count:,} vectors")
    if not np.isfinite(vectors[: len(positions)]).all():
        raise ValueError("some of its values are not finite")
    return list(positions), vectors[: len(positions)]


def _is_text_format(probe: bytes, size: int) -> bool:
    """Any text counts, so that a malformed row is an error and is not decoded as binary floats."""
    if _count_trailing_numbers(probe.lstrip().partition(b"\n")[0]) >= size:
        return True
    return not re.search("[\0-\x08\x0e-\x1f\ufffd]", probe.decode(errors="replace")[:-1])


def _count_trailing_numbers(line: bytes) -> int:
    """The first field is the word, even if it is a number."""
    return len(list(takewhile(_NUMBER.fullmatch, reversed(line.split()[1:]))))


def _parse_text_rows(lines: BytesIO, size: int) -> Rows:
    for number, line in enumerate(filter(None, map(bytes.rstrip, lines)), 1):
        word, *values = line.rsplit(None, size)
        try:
            with np.errstate(over="ignore"):
                vector = np.array(values, np.float32).reshape(size)
        except ValueError:
            raise ValueError(f"row {number:,} is not a word and {size:,} numbers") from None
        yield word, vector


def _parse_binary_rows(data: bytes, offset: int, size: int) -> Rows:
    while 0 <= (space := data.find(b" ", offset)) < len(data) - 4 * size:
        yield data[offset:space].lstrip(b"\n"), np.frombuffer(data, "<f4", size, space + 1)
        offset = space + 1 + 4 * size
