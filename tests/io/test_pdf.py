from sample_files import create_pdf, get_texts, write_files


def test_hits_have_pages_and_bad_files_are_reported(cli, tmp_path, factbook):
    pages = [row["text"].encode("ascii", "ignore").decode()[:1500] for row in factbook[:100:10]]
    pages[6] += " A quokka lives here."
    files = {"book.pdf": create_pdf(*pages), "scan.pdf": create_pdf(""), "torn.pdf": create_pdf("text")[:200]}
    write_files(tmp_path / "in", files)
    errors = cli("index", "in", status=1).err
    assert "in/torn.pdf: it is damaged" in errors
    assert "in/scan.pdf has no text" in errors
    assert [(hit["id"], hit["page"]) for hit in cli("search", "quokka", "--json").rows] == [
        ("in/book.pdf", 7)
    ]
    assert cli("info", "--json").rows[0]["documents"] == 1


def test_parts_and_whole_of_broken_words_are_found(cli, tmp_path):
    data = create_pdf("A well-\nknown inter-\nnational fact, for Hewlett-\nPackard.")
    write_files(tmp_path / "in", {"a.pdf": data, "b.txt": "Other words entirely"})
    cli("index", "in")
    for query in ("known", "international", "Hewlett", "Packard", '"well known"'):
        assert cli("search", query, "--mode", "keyword", "--json").ids == ["in/a.pdf"]


def test_broken_words_follow_spelling_elsewhere_in_document(read_source):
    data = create_pdf("A well-\nknown inter-\nnational fact", "Well-known and international.")
    assert get_texts(read_source("a.pdf", data))[0].startswith("A well-known international fact\f")


def test_invalid_title_is_ignored(read_source):
    data = create_pdf("red fox").replace(b"/CreationDate", b"/Title <FEFFD800> /CreationDate")
    [document] = read_source("a.pdf", data).documents
    assert (document.title, document.text) == ("a.pdf", "red fox")
