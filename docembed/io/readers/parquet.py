"""Parquet, through PyArrow. The result does not depend on whether pandas is installed."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from docembed.io.content import MAX_BYTES, check_ratio, get_size
from docembed.io.document import Document
from docembed.io.readers.input_file import InputFile
from docembed.io.readers.rows import Row, convert_rows

_MAX_BATCH_ROWS = 1024
_MAX_BATCH_BYTES = 1 << 24
_ROW_OVERHEAD_BYTES = 100


def read_parquet(file: InputFile) -> Iterator[Document]:
    return convert_rows(file, _iter_rows(file), "row")


def _iter_rows(file: InputFile) -> Iterator[Row]:
    import pyarrow.parquet

    compressed_size = get_size(file.content)
    table = pyarrow.parquet.ParquetFile(file.content, buffer_size=1 << 20, pre_buffer=False)
    encoded_size = sum(table.metadata.row_group(n).total_byte_size for n in range(table.num_row_groups))
    check_ratio(encoded_size, compressed_size)
    # Repeated values are stored once, so the decoded size needs its own, higher limit.
    allowed_size = max(compressed_size, MAX_BYTES // 1000)
    check_ratio(size := _ROW_OVERHEAD_BYTES * table.metadata.num_rows, allowed_size)
    names = [name for name in table.schema_arrow.names if not name.startswith("__index_level_")]
    # pandas stores a named index of consecutive integers in the metadata only.
    ranges = {
        index["name"]: range(index["start"], index["stop"], index["step"])
        for index in (table.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict) and index.get("name") not in (None, *names)
    }
    batch_size = _MAX_BATCH_BYTES * table.metadata.num_rows // max(encoded_size, 1)
    start = 0
    for batch in table.iter_batches(
        max(1, min(batch_size, _MAX_BATCH_ROWS)), columns=names, use_threads=False
    ):
        check_ratio(size := size + batch.nbytes, allowed_size)
        columns = dict(zip(batch.schema.names, map(_convert_column, batch.columns), strict=True))
        for name, index in ranges.items():
            if len(index) == table.metadata.num_rows:  # otherwise the metadata describes another table
                columns[str(name)] = list(index[start : start + len(batch)])
        for number, values in enumerate(zip(*columns.values(), strict=True), start + 1):
            yield number, dict(zip(columns, values, strict=False))
        start += len(batch)


def _convert_column(column: Any) -> list[Any]:
    """A value that Python cannot represent, such as a date after the year 9999, becomes None."""
    if "[ns" in str(column.type):
        column = column.cast(_replace_nanoseconds(column.type), safe=False)
    with suppress(ValueError, OverflowError):
        return list(column.to_pylist())
    values = [None] * len(column)
    for row, scalar in enumerate(column):
        with suppress(ValueError, OverflowError):
            values[row] = scalar.as_py()
    return values


def _replace_nanoseconds(data_type: Any) -> Any:
    """Return the type with microseconds, which is the resolution of `datetime`."""
    import pyarrow
    from pyarrow import types

    if types.is_struct(data_type):
        return pyarrow.struct([field.with_type(_replace_nanoseconds(field.type)) for field in data_type])
    if types.is_map(data_type):
        return pyarrow.map_(*map(_replace_nanoseconds, (data_type.key_type, data_type.item_type)))
    if types.is_nested(data_type):
        return pyarrow.large_list(_replace_nanoseconds(data_type.value_type))
    if types.is_timestamp(data_type):
        return pyarrow.timestamp("us", data_type.tz)
    if types.is_duration(data_type):
        return pyarrow.duration("us")
    return pyarrow.time64("us") if types.is_time64(data_type) else data_type
