import pytest
from sample_files import get_texts

from docembed import DocembedError

RUSSIAN = "Вчера мы ходили в магазин и купили хлеб, молоко и свежие овощи для ужина."
FRENCH = "Le café est très bon à côté de la vieille église où nous étions hier. "


@pytest.mark.parametrize("encoding", ["cp866", "iso8859-5", "koi8-r", "cp1251", "utf-16-le", "utf-32"])
def test_encoding_is_detected(read_source, encoding):
    assert get_texts(read_source("a.txt", RUSSIAN.encode(encoding))) == [RUSSIAN]


@pytest.mark.parametrize("text", [FRENCH * 3, "The café opens at nine, and closes in the evening. " * 20])
def test_utf8_with_invalid_byte_requires_encoding_option(read_source, text):
    data = text.encode() + b"l\x92eau"
    with pytest.raises(DocembedError, match=r"a\.txt: .* --encoding utf-8"):
        read_source("a.txt", data)
    assert get_texts(read_source("a.txt", data, encoding="utf-8")) == [text + "l\ufffdeau"]


def test_uncertain_encoding_requires_encoding_option(read_source):
    data = (text := "id 7: Łódź, źle").encode("cp1250")
    with pytest.raises(DocembedError, match=r"a\.txt: its encoding is uncertain.*--encoding"):
        read_source("a.txt", data)
    assert get_texts(read_source("a.txt", data, encoding="cp1250")) == [text]


def test_wrong_encoding_option_is_an_error(read_source):
    with pytest.raises(DocembedError, match="--encoding"):
        read_source("a.txt", FRENCH.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize("size", [10, 1000])
def test_binary_file_is_skipped_with_encoding_option(read_directory, size):
    result = read_directory(
        {"a.txt": FRENCH, "b.png": b"\x89PNG" + bytes(range(256)) * size}, encoding="utf-8"
    )
    assert (get_texts(result), result.report.skipped, result.report.problems) == ([FRENCH], {"binary": 1}, [])
