import gzip

import numpy as np
import pytest

from docembed import DocembedError
from docembed.io.word2vec_format import read_word2vec


@pytest.mark.parametrize("header", ["2 3\n", ""])
@pytest.mark.parametrize("phrase", ["ice cream", "route 66"])
def test_text_format_with_phrases(tmp_path, header, phrase):
    (tmp_path / "a.txt").write_text(f"{header}{phrase} 0.3 0.1 0.2\ndog 0.1 0.2 0.4\n")
    words, vectors = read_word2vec(tmp_path / "a.txt")
    assert words == [phrase, "dog"]
    np.testing.assert_array_equal(vectors, np.float32([[0.3, 0.1, 0.2], [0.1, 0.2, 0.4]]))


def test_malformed_text_is_not_decoded_as_binary(tmp_path):
    (tmp_path / "a.txt").write_text("2 3\ncat 0,300 0,100 0,200\ndog 0,100 0,200 0,400\n")
    with pytest.raises(DocembedError, match="row 1 is not a word and 3 numbers"):
        read_word2vec(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x80\x04\x95\x10\0\0\0\0\0\0\0\x8c\x16gensim.models.word2vec", "gensim pickle"),
        (b"\xba\x16\x4f\x2f\x0c\0\0\0" + bytes(100), "fastText model"),
    ],
)
def test_foreign_models_are_recognized(cli, tmp_path, data, message):
    (tmp_path / "a.bin").write_bytes(data)
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress(data))
    for command in (["words", "a.bin", "dog"], ["words", "a.bin.gz", "dog"], ["info", "a.bin"]):
        errors = cli(*command, status=1).err
        assert message in errors
        assert "save_word2vec_format" in errors
