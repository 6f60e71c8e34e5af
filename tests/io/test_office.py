import docx
import pytest
from sample_files import (
    STRICT,
    TRANSITIONAL,
    create_docx,
    create_opendocument,
    create_pptx,
    get_texts,
    save_to_bytes,
)


def create_run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def create_alternatives(choice, fallback):
    return (
        f"<w:r><mc:AlternateContent><mc:Choice>{choice}</mc:Choice><mc:Fallback>{fallback}</mc:Fallback>"
        "</mc:AlternateContent></w:r>"
    )


TEXT_BOX = f"<w:txbxContent><w:p>{create_run('box')}</w:p></w:txbxContent>"


def test_python_docx_output(read_source):
    word = docx.Document()
    word.add_paragraph("un").add_run("broken\tword").bold = True
    word.add_table(1, 2).cell(0, 1).text = "cell"
    word.add_paragraph("last")
    [document] = read_source("report.docx", save_to_bytes(word)).documents
    assert (document.title, document.text.split()) == ("report.docx", ["unbroken", "word", "cell", "last"])
    word.core_properties.title = "The plan"
    assert read_source("report.docx", save_to_bytes(word)).documents[0].title == "The plan"


@pytest.mark.parametrize(
    ("paragraph", "expected"),
    [
        (create_alternatives(TEXT_BOX, TEXT_BOX) + create_run("anchor"), "box anchor"),
        (create_alternatives("<w:symEx/>", "<w:t>😀</w:t>"), "😀"),
        (
            f"<w:moveFrom>{create_run('a ')}</w:moveFrom>"
            f"{create_run('b ')}<w:moveTo>{create_run('a')}</w:moveTo>",
            "b a",
        ),
        (f"<w:del><w:r><w:delText>x</w:delText></w:r></w:del><w:ins>{create_run('new')}</w:ins>", "new"),
        (
            "<w:r><w:t>a</w:t><w:cr/><w:t>b</w:t><w:ptab/><w:t>e</w:t><w:noBreakHyphen/><w:t>mail</w:t></w:r>",
            "a b e-mail",
        ),
        (create_run("x", "<w:vanish/>") + create_run("a", '<w:vanish w:val="0"/>'), "a"),
        (
            f"<w:pPr><w:rPr><w:vanish/></w:rPr></w:pPr>{create_run('a')}<w:r><w:instrText>X</w:instrText></w:r>",
            "a",
        ),
        (
            f"<w:ruby><w:rt>{create_run('とう')}</w:rt><w:rubyBase>{create_run('東')}</w:rubyBase></w:ruby>",
            "東",
        ),
    ],
)
@pytest.mark.parametrize("namespace", [TRANSITIONAL, STRICT], ids=["transitional", "strict"])
def test_word_text_is_read_once(read_source, paragraph, expected, namespace):
    data = create_docx(f"<w:p>{paragraph}</w:p>", namespace, f"<w:p>{create_run('footnote')}</w:p>")
    assert get_texts(read_source("a.docx", data))[0].split() == [*expected.split(), "footnote"]


def test_slides_are_pages_in_presentation_order(read_source):
    [document] = read_source("a.pptx", create_pptx(("Targets", "Speak up"), ("Costs", ""))).documents
    assert (document.text, document.unit) == ("Targets\n\nSpeak up\fCosts", "page")


def test_opendocument_text_omits_comments_and_deletions(read_source):
    body = (
        "<text:tracked-changes><text:p>x</text:p></text:tracked-changes><text:h>Bees</text:h><text:p>a<text:s/>"
        "b<text:tab/>c<text:note><text:note-citation>1</text:note-citation><text:p>note</text:p></text:note>"
        "or<office:annotation><text:p>x</text:p></office:annotation><text:span>chard</text:span></text:p>"
    )
    [document] = read_source("a.odt", create_opendocument(body)).documents
    assert (document.title, document.text.split()) == ("Minutes", ["Bees", "a", "b", "c", "note", "orchard"])


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (
            rb"\ansicpg1252{\fonttbl{\f0 Arial;}}\f0 The caf\'e9 in \b May\b0 .\par End",
            "The café in May.\nEnd",
        ),
        (rb"\ansicpg1251 \'cf\'f0" + b"\xe8" + rb" {\pict 0011aa}\u-10179?\u-8704?", "При 😀"),
    ],
)
def test_rtf_control_words_are_removed(read_source, markup, expected):
    assert get_texts(read_source("a.rtf", rb"{\rtf1\ansi" + markup + b"}")) == [expected]
