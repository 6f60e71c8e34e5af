"""Corruption of the file never changes a result without an error."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from docembed import DocembedError, Index
from docembed.index.storage.directory import FILE_NAME

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def list_operations(rows):
    """Each has its own outcome, so that an error in one does not hide a wrong result of another."""
    words = " ".join(row["text"] for row in rows).split()
    return [
        lambda index: index.to_arrays()[1].tobytes(),
        lambda index: (index.ids(), len(index)),
        lambda index: index.search("desert climate", where={"topic": "Climate"}),
        lambda index: index.similar(rows[3]["id"], explain=True),
        lambda index: index.info(),
        *(lambda index, row=row: index.get(row["id"]) for row in rows[::8]),
        *(lambda index, word=word: index.search(word, 2, "keyword") for word in sorted(set(words))[::100]),
    ]


def run_operations(directory, operations):
    """The result of each operation, or None where it raises DocembedError."""
    results = [None] * len(operations)
    with suppress(DocembedError), Index.open(directory) as index:
        for position, operation in enumerate(operations):
            with suppress(DocembedError):
                results[position] = operation(index)
    return results


def corrupt_block(data, generator):
    size = generator.choice([1, 512, 4096, 4096])
    start = generator.randrange(len(data) // size) * size
    block = generator.choice([bytes(size), generator.randbytes(size)])
    return data[:start] + block + data[start + size :]


def count_outcomes(directory, rows, corruption_count):
    Index.build(directory, rows, vector_size=32, epochs=1).close()
    operations, data = list_operations(rows), (directory / FILE_NAME).read_bytes()
    expected, generator, outcomes = run_operations(directory, operations), random.Random(0), Counter()
    for _ in range(corruption_count):
        (directory / FILE_NAME).write_bytes(corrupt_block(data, generator))
        results = run_operations(directory, operations)
        is_wrong = any(result not in (None, value) for result, value in zip(results, expected, strict=True))
        outcomes["wrong" if is_wrong else "error" if None in results else "unchanged"] += 1
    return outcomes


def test_block_corruption_changes_no_result_silently(factbook, tmp_path):
    outcomes = count_outcomes(tmp_path, factbook[:100], 200)
    assert outcomes["wrong"] == 0
    assert outcomes["error"] > 40


@pytest.mark.parametrize("replacement", [b"aaaaaa", b"quokkb", b"zzzzzz", b"\0" * 6])
def test_corrupt_key_is_not_taken_for_absence(rows, tmp_path, fitted, replacement):
    Index.build(tmp_path, [*rows, {"id": "quokka", "text": "Quokka"}], model=fitted).close()
    path = tmp_path / FILE_NAME
    path.write_bytes(path.read_bytes().replace(b"quokka", replacement))
    with Index.open(tmp_path) as index:
        for operation in (index.get, index.search):
            with pytest.raises(DocembedError, match="is damaged"):
                operation("quokka")


@pytest.mark.parametrize("error_type", [ValueError, TypeError, IndexError])
def test_program_error_is_not_reported_as_damage(shared_index, error_type):
    with pytest.raises(error_type) as raised, shared_index.snapshot():
        raise error_type
    assert raised.type is error_type
