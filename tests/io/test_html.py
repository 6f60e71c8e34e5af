import pytest
from sample_files import create_epub, get_texts

from docembed import DocembedError


def test_title_entities_and_word_boundaries(read_source):
    page = "<title>Menu</title><h1>Caf&eacute;</h1><p>un<b>broken</b><br>line<script>x</script>"
    [document] = read_source("page.htm", page + "<table><tr><td>a<td>b</table><!-- note -->").documents
    assert (document.title, document.text.split()) == ("Menu", ["Café", "unbroken", "line", "a", "b"])


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (
            "<fieldset><legend>a</legend>b</fieldset><center>c</center><main>d</main><form>e</form>",
            "a b c d e",
        ),
        ("<figure>a</figure><label>b</label><textarea>c</textarea>d", "a b c d"),
        ("a<div hidden>x<p hidden>x</div><iframe>x <b>x</b></iframe><dialog>x</dialog>", "a"),
        ("<p style='color: red; DISPLAY: none'>x<p style='border: none'>a<p hidden=until-found>b", "a b"),
        ("<ruby>東<rp>(</rp><rt>とう</rt><rp>)</rp>京<rt>きょう</rt></ruby>", "東京"),
        ("<head><noscript><img src=p.gif>x</noscript><title>x</title></head><body>a&shy;b", "ab"),
        ("<svg><title>x</title><text>a</text><text>b</text></svg>", "a b"),
        ('<?xml version="1.0"?><html><head><title/><script src="a"/></head><p>a <![CDATA[<b>]]>', "a <b>"),
    ],
)
def test_text_is_what_a_browser_displays(read_source, markup, expected):
    assert get_texts(read_source("a.html", markup))[0].split() == expected.split()


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("iso-8859-2", "iso8859-2", "Zażółć gęślą jaźń"),
        ("iso-8859-1", "cp1252", "“café”"),
        ("gb2312", "gbk", "朱镕基"),
        ("utf-16", "utf-8", "café"),
        ("", "cp1252", "Schöne Tage"),
    ],
)
def test_declared_charset_has_its_standard_meaning(read_source, label, encoding, text):
    assert get_texts(read_source("a.html", f'<meta charset="{label}"><p>{text}'.encode(encoding))) == [text]


def test_invalid_byte_in_declared_utf8_is_replaced(read_source):
    data = '<meta charset="utf-8">café l'.encode() + b"\x92eau"
    assert get_texts(read_source("a.html", data)) == ["café l\ufffdeau"]


def test_nesting_limit(read_source):
    with pytest.raises(DocembedError, match="limit of 10,000"):
        read_source("a.html", "<div>" * 20_000 + "a" + "</div>" * 20_000)


def test_epub_chapters_are_in_spine_order(read_source):
    data = create_epub("<title/><p>The lighthouse</p>", None, "<p>stood&nbsp;dark.</p>")
    [document], report = read_source("a.epub", data)
    assert (document.title, document.text) == ("Coast", "The lighthouse\n\nstood dark.")
    assert report.problems == ["a.epub: its chapter book/part 1.xhtml is missing"]


def test_encrypted_epub_is_an_error(read_source):
    encryption = {"META-INF/encryption.xml": '<a><CipherReference URI="book/part%200.xhtml"/></a>'}
    with pytest.raises(DocembedError, match="DRM"):
        read_source("a.epub", create_epub("QUJD", **encryption))
