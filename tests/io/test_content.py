import gzip
import io
from compression import zstd

import pytest
from sample_files import create_zip

from docembed import DocembedError
from docembed.io import content
from docembed.io.readers import plain_text


@pytest.mark.parametrize("name", ["a.txt.gz", "a.txt.zst", "a.docx", "a.pptx", "a.odt", "a.epub", "a.xlsx"])
def test_expansion_limit(read_source, monkeypatch, name):
    monkeypatch.setattr(content, "_UNCHECKED_BYTES", 100_000)
    compress = {"gz": gzip.compress, "zst": zstd.compress}.get(name.rpartition(".")[2])
    data = compress(b"a" * 10**7) if compress else create_zip({"word/document.xml": "a" * 10**7})
    with pytest.raises(DocembedError, match="limit of 200 times"):
        read_source(name, data)


def test_expansion_limit_applies_before_the_end_of_the_input(monkeypatch):
    monkeypatch.setattr(content, "_UNCHECKED_BYTES", 100_000)
    file = io.BytesIO(data := gzip.compress(b"a" * 10**6) * 5000)
    with pytest.raises(DocembedError, match="limit"), content.open_decompressed(file, "a.gz"):
        pass
    assert file.tell() < len(data) / 10


@pytest.mark.parametrize("depth", [100, 100_000])
def test_metadata_nesting_limit(read_source, depth):
    with pytest.raises(DocembedError, match="deep"):
        read_source("deep.jsonl", '{"text": "a", "b": ' + "[" * depth + "]" * depth + "}")


def test_directory_nesting_limit(read_directory):
    with pytest.raises(DocembedError, match="limit of 64 directories"):
        read_directory({"d/" * 70 + "a.txt": "text"})


@pytest.mark.parametrize(("module", "limit"), [(content, "MAX_BYTES"), (plain_text, "MAX_DOCUMENT_LENGTH")])
def test_size_limit(read_source, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 100_000)
    with pytest.raises(DocembedError, match=r"(more|longer) than the limit"):
        read_source("big.txt", "a " * 100_000)
