import io

import pyarrow as pa
import pyarrow.parquet
from sample_files import create_frame, get_texts


def create_parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_nanoseconds_are_read_without_pandas(python, tmp_path):
    timestamp = pa.timestamp("ns")
    data = create_parquet(
        text=["red fox"],
        sent=pa.array([1_700_000_000_123_456_789], timestamp),
        nested=pa.array([{"times": [1001]}], pa.struct({"times": pa.list_(timestamp)})),
        delay=pa.array([1001], pa.duration("ns")),
    )
    (tmp_path / "a.parquet").write_bytes(data)
    script = """
import sys
class PandasBlocker:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, PandasBlocker())
from docembed.io.reading import ReadOptions, read_sources
print(*read_sources(["a.parquet"], ReadOptions()).documents[0].metadata.values())
"""
    expected = "2023-11-14T22:13:20.123456 {'times': ['1970-01-01T00:00:00.000001']} 0:00:00.000001\n"
    assert python(script) == expected


def test_binary_columns_are_decoded_or_dropped(read_source):
    images = [{"bytes": b"\x89PNG\0", "path": "x.png"}] * 3
    data = create_parquet(
        id=[b"a1", b"\xff\x01", b"c"], text=["café".encode(), b"two", b"\xff"], image=images
    )
    documents, report = read_source("a.parquet", data)
    assert [(document.id, document.text) for document in documents] == [("a1", "café"), ("ff01", "two")]
    assert documents[0].metadata == {"image": {"bytes": None, "path": "x.png"}}
    assert report.problems[0].startswith("a.parquet, row 3")
    assert get_texts(read_source("b.parquet", create_parquet(body=[b"red fox"]))) == ["red fox"]


def test_range_index_provides_ids(read_source):
    frame = create_frame([(number, "red fox") for number in range(10, 1510)], ("id", "text")).set_index("id")
    documents, _ = read_source("a.parquet", frame.to_parquet())
    assert [document.id for document in documents] == list(map(str, range(10, 1510)))


def test_unrepresentable_value_affects_only_its_field(read_source):
    data = create_parquet(text=["one", "two"], day=pa.array([2**30, 0], pa.date32()))
    documents, _ = read_source("a.parquet", data)
    assert [document.metadata["day"] for document in documents] == [None, "1970-01-01"]
