"""Writing named vectors to the file formats that other tools read."""

import json
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from docembed.errors import SettingError
from docembed.io.word2vec_format import format_vector, write_word2vec
from docembed.utils.arrays import Floats
from docembed.utils.atomic_write import check_writable, write_atomically

_ROW_GROUP = 1 << 15

Writer = Callable[[Path, Iterable[str], Floats], None]


def get_vector_writer(path: Path) -> Writer:
    """Return the writer for the suffix of `path`. Call it first, so that an invalid path fails early."""
    if path.suffix.lower() not in WRITERS:
        raise SettingError(f"Cannot infer the format of {path}. End its name in {', '.join(WRITERS)}.")
    check_writable(path)
    return WRITERS[path.suffix.lower()]


def get_ids_path(path: Path) -> Path:
    return path.with_suffix(".ids.json")


def _write_npy(path: Path, names: Iterable[str], vectors: Floats) -> None:
    vectors = np.ascontiguousarray(vectors)
    with write_atomically(path) as file:
        # `np.save` discards the errno of a failed write.
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(vectors))
        file.write(vectors.data)
        file.flush()  # so that a full disk raises before the ids are replaced
        with write_atomically(get_ids_path(path)) as ids:
            ids.writelines(
                f"{',' if row else '['}\n{json.dumps(name)}".encode() for row, name in enumerate(names)
            )
            ids.write(b"\n]" if len(vectors) else b"[]")


def _write_json_lines(path: Path, names: Iterable[str], vectors: Floats) -> None:
    with write_atomically(path) as file:
        for name, vector in zip(names, vectors, strict=True):
            file.write(f'{{"id": {json.dumps(name)}, "vector": [{format_vector(vector, ", ")}]}}\n'.encode())


def _write_parquet(path: Path, names: Iterable[str], vectors: Floats) -> None:
    import pyarrow.parquet

    schema = pyarrow.schema(
        {"id": pyarrow.string(), "vector": pyarrow.list_(pyarrow.float32(), vectors.shape[1])}
    )
    pending = iter(names)
    with write_atomically(path) as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for start in range(0, len(vectors), _ROW_GROUP):
            batch = vectors[start : start + _ROW_GROUP]
            column = pyarrow.FixedSizeListArray.from_arrays(batch.ravel(), vectors.shape[1])
            writer.write_table(pyarrow.table([list(islice(pending, len(batch))), column], schema=schema))


WRITERS: dict[str, Writer] = {
    ".npy": _write_npy,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".txt": write_word2vec,
    ".bin": write_word2vec,
}
