"""For any input, each parser returns a result or raises `DocembedError`.

`--hypothesis-profile=thorough` runs many more examples.
"""

import json
import shutil
import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from docembed import Doc2Vec, DocembedError, Index, WordVectors
from docembed.index.search.filters import parse_conditions
from docembed.index.storage.database import DamagedIndexError
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.serialization import describe_model, model_from_bytes, model_to_bytes

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning", "ignore::RuntimeWarning")

EXTREMES = st.sampled_from([0, -1, 1, 2, 7, 2**31, 2**63, -(2**63), 10**400, 1e300, 0.5, "", "auto", "dm"])
JSON = st.recursive(
    EXTREMES | st.none() | st.booleans() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
PIECES = [
    "year",
    "day",
    "t0w1",
    "c1",
    "=",
    "<",
    ">=",
    "!=",
    '"',
    "-",
    "+",
    " ",
    "2024",
    "-01",
    "1e999",
    ",",
    "/",
    ":",
]
USER_INPUT = st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=3), max_size=8).map("".join)


@pytest.fixture(scope="module", params=["ngrams", "dm-concat"])
def model_bytes(request, texts):
    settings = {"ngram_range": (1, 2)} if request.param == "ngrams" else {"architecture": request.param}
    loss = "auto" if request.param == "ngrams" else "hierarchical-softmax"
    return model_to_bytes(
        Doc2Vec(vector_size=4, epochs=1, max_features=200, loss=loss, **settings).fit(texts).model_
    )


@pytest.fixture(scope="module")
def index_directory(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("index")
    rows = [
        {"id": n, "text": text, "year": 2020 + n, "day": f"2024-01-0{n + 1}"}
        for n, text in enumerate(texts[:8])
    ]
    Index.build(path, rows, vector_size=4, epochs=1, train_words=True).close()
    return path


@pytest.fixture(scope="module")
def index(index_directory):
    with Index.open(index_directory) as opened:
        yield opened


def iterate_json_entries(value):
    """Each container within a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from iterate_json_entries(value[key])


@given(data=st.data())
def test_mutated_model_with_valid_checksums_loads_or_raises(model_bytes, texts, data):
    arrays = safetensors.numpy.load(model_bytes)
    layout = json.loads(model_bytes[8 : 8 + int.from_bytes(model_bytes[:8], "little")])
    header = json.loads(layout["__metadata__"]["docembed"])
    del header["checksum"]
    name = data.draw(st.sampled_from([None] * 8 + sorted(name for name in arrays if arrays[name].size)))
    if name:
        mutated = arrays[name] = arrays[name].copy()
        value = data.draw(st.sampled_from([-2, -1, 0, 1, 3, 2**31 - 1, np.nan, np.inf, 1e-45]))
        mutated.flat[data.draw(st.integers(0, mutated.size - 1))] = np.array(value).astype(mutated.dtype)
        header["checksums"][name] = zlib.crc32(mutated.data)
    else:
        container, key = data.draw(st.sampled_from(list(iterate_json_entries(header))))
        container[key] = data.draw(JSON)
    header["checksum"] = zlib.crc32(json.dumps(header).encode())
    with suppress(DocembedError), ThreadPool(1) as pool:
        model = model_from_bytes(safetensors.numpy.save(arrays, {"docembed": json.dumps(header)}), "model")
        assert describe_model(model)["terms"] > 0
        assert model.embed(model.tokenizer(texts[:3]), pool).shape == (3, 4)


COLUMNS = ["facts.value", "documents.metadata", "documents.title", "documents.slot", "documents.id"]
COLUMNS += ["texts.bounds", "texts.text", "passages.data", "passages.block", "vectors.data", "vectors.block"]
COLUMNS += ["postings.data", "model.data"]
MUTATIONS = st.tuples(
    st.sampled_from(COLUMNS),
    st.integers(0, 7),
    JSON.map(json.dumps)
    | st.binary(max_size=100)
    | st.sampled_from([-1, 9, 10**12, b"\x7f" * 96, b"\xff" * 96]),
)


def copy_with_mutation(source, target, column, row, value):
    copy, (table, name) = shutil.copytree(source, target, dirs_exist_ok=True), column.split(".")
    with (
        closing(sqlite3.connect(copy / "docembed-index.sqlite")) as database,
        database,
        suppress(sqlite3.IntegrityError),
    ):
        rows = database.execute(f"SELECT rowid FROM {table}").fetchall()
        database.execute(f"UPDATE {table} SET {name} = ? WHERE rowid = ?", (value, *rows[row % len(rows)]))
    return copy


def collect_results(index):
    hits = index.search("c1 t0w1 t1w1", where={"year": {">": 0}}) + index.similar("1", explain=True)
    return index.info(), index.ids(), hits


@given(MUTATIONS)
def test_mutated_index_returns_same_results_or_reports_damage(
    index_directory, index, tmp_path_factory, mutation
):
    copy = copy_with_mutation(index_directory, tmp_path_factory.getbasetemp() / "mutated", *mutation)
    with suppress(DamagedIndexError), Index.open(copy) as mutated:
        assert collect_results(mutated) == collect_results(index)


@given(MUTATIONS)
def test_mutated_format_1_index_opens_or_raises(tmp_path_factory, mutation):
    """Format 1 has no checksums, so a result may differ."""
    source = Path(__file__).parent / "formats" / "index-1" / "index"
    copy = copy_with_mutation(source, tmp_path_factory.getbasetemp() / "mutated-1", *mutation)
    with suppress(DocembedError), Index.open(copy) as index:
        assert index.info()["documents"] <= 30
        assert len(index.search("dry desert", where={"topic": "climate"})) <= 10
        assert len(index.similar("by-hand", explain=True)) <= 10


@given(
    st.lists(
        st.sampled_from([b"2 2\n", b"1 9999999999\n", b"-1 2\n", b"0 0\n", b"a ", b"1 ", b"nan ", b"\n"])
        | st.binary(max_size=8)
    )
)
def test_arbitrary_vector_file_loads_or_raises(tmp_path_factory, chunks):
    path = tmp_path_factory.getbasetemp() / "vectors"
    path.write_bytes(b"".join(chunks))
    with suppress(DocembedError):
        vectors = WordVectors.load(path)
        assert len(vectors.words) == len(vectors.vectors)
        assert np.isfinite(vectors.vectors).all()


@given(USER_INPUT, st.sampled_from(["hybrid", "vector", "keyword"]))
def test_query_returns_finite_scores(index, query, mode):
    assert all(np.isfinite(hit.score) for hit in index.search(query, mode=mode))


@given(st.sampled_from(["year", "day", ""]), st.sampled_from(["=", "<", ">=", "!=", ""]), USER_INPUT | JSON)
def test_filter_matches_or_raises(index, field, operator, value):
    with suppress(DocembedError):
        where = (
            parse_conditions([field + operator + value])
            if isinstance(value, str)
            else {field: {operator: value}}
        )
        assert len(index.search("c1", where=where)) <= 8


@given(USER_INPUT)
def test_word_algebra(index, expression):
    with suppress(DocembedError):
        assert all(-1 <= cosine <= 1 for _, cosine in index.word_vectors().solve(expression))
