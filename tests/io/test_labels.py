import pytest

from docembed import DocembedError
from docembed.io.document import Document
from docembed.io.labels import extract_labels


def test_labels_come_from_field_or_directory():
    documents = [Document("in/a/1.md", "", None, {"Topic": 3.0}), Document("in/b/2.txt", "")]
    assert extract_labels(documents, "topic") == ["3", None]
    assert extract_labels(documents) == extract_labels(documents, "folder") == ["a", "b"]
    with pytest.raises(DocembedError, match="Topic"):
        extract_labels(documents, "topics")


def test_directory_labels_are_immediate_subdirectories():
    def extract_from_ids(*ids):
        return extract_labels([Document(document_id, "") for document_id in ids], "folder")

    assert extract_from_ids("spam/1.txt", "ham/2.txt") == ["spam", "ham"]
    assert extract_from_ids("in/a/1.txt", "in/b/2.txt", "in/3.txt") == ["a", "b", None]
    assert extract_from_ids("in/a/2023/1.txt", "in/a/2024/2.txt", "in/b/2023/3.txt") == ["a", "a", "b"]
    assert extract_from_ids("train/a/x/1.txt", "test/b/2.txt") == ["a", "b"]
    with pytest.raises(DocembedError, match="subdirectory"):
        extract_from_ids("in/a/2023/1.txt", "in/a/2024/2.txt")
    with pytest.raises(DocembedError, match="subdirectory"):
        extract_from_ids("in/1.txt", "in/2.txt")


def test_blank_label_is_missing_and_several_are_rejected():
    documents = [Document("id", "", None, {"label": value}) for value in (" ", [], ["a"], ["a", "b"])]
    assert extract_labels(documents[:3]) == [None, None, "a"]
    with pytest.raises(DocembedError, match="one label for each"):
        extract_labels(documents)


def test_nested_and_boolean_labels_are_read():
    values = {"l": True}, [{"l": False}], {"l": None}, None
    documents = [Document("id", "", None, {"m": value}) for value in values]
    assert extract_labels(documents, "M.l") == ["true", "false", None, None]
    with pytest.raises(DocembedError, match=r"nested field, such as 'm\.l'"):
        extract_labels(documents, "m")
