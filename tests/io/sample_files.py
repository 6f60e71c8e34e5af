"""Builders of input files."""

import io
import zipfile

import openpyxl
import pandas as pd
from fpdf import FPDF

ROWS = [
    ("007", "The café opens at nine, sharp; bring “cash”.", "2024"),
    ("8", 'She said "no".\nThen she left.', "2025"),
]
PRIVATE_KEY = (
    "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "notARealKey0" * 5 + "\n-----END OPENSSH PRIVATE KEY-----\n"
)
TRANSITIONAL = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
STRICT = "http://purl.oclc.org/ooxml/officeDocument/relationships"


def get_texts(result):
    return [document.text for document in result.documents]


def write_files(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def create_frame(rows=ROWS, columns=("id", "text", "year")):
    return pd.DataFrame(rows, columns=columns)


def create_csv(frame=None, **options):
    return (create_frame() if frame is None else frame).to_csv(index=False, lineterminator="\n", **options)


def create_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return save_to_bytes(book)


def save_to_bytes(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def create_pdf(*pages):
    pdf = FPDF()
    pdf.set_font("Helvetica")
    for text in pages:
        pdf.add_page()
        pdf.multi_cell(0, text=text, align="L")
    return bytes(pdf.output())


def create_zip(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def create_relationships(*targets, namespace=TRANSITIONAL):
    entries = (
        f'<Relationship Id="r{number}" Type="{namespace}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets)
    )
    return f"<Relationships>{''.join(entries)}</Relationships>"


def create_docx(body, namespace=TRANSITIONAL, footnotes=""):
    return create_zip(
        {
            "_rels/.rels": create_relationships(("officeDocument", "/word/main.xml"), namespace=namespace),
            "word/main.xml": f'<w:document xmlns:w="w" xmlns:mc="mc"><w:body>{body}</w:body></w:document>',
            "word/_rels/main.xml.rels": create_relationships(("footnotes", "notes.xml"), namespace=namespace),
            "word/notes.xml": f'<w:footnotes xmlns:w="w">{footnotes}</w:footnotes>',
        }
    )


def create_pptx(*slides):
    """Each slide is a pair of its text and its notes. The parts are numbered in reverse order."""
    entries = "".join(f'<sldId id="{256 + number}" r:id="r{number}"/>' for number in range(len(slides)))
    names = [f"slide{len(slides) - number}.xml" for number in range(len(slides))]
    members = {
        "_rels/.rels": create_relationships(("officeDocument", "ppt/main.xml")),
        "ppt/main.xml": f'<presentation xmlns:r="r"><sldIdLst>{entries}</sldIdLst></presentation>',
        "ppt/_rels/main.xml.rels": create_relationships(*(("slide", f"slides/{name}") for name in names)),
    }
    for name, (text, notes) in zip(names, slides, strict=True):
        members[f"ppt/slides/{name}"] = f"<sld><p><r><t>{text}</t></r></p></sld>"
        members[f"ppt/slides/_rels/{name}.rels"] = create_relationships(("notesSlide", f"../notes/{name}"))
        members[f"ppt/notes/{name}"] = f"<notes><p><r><t>{notes}</t></r><fld><t>7</t></fld></p></notes>"
    return create_zip(members)


def create_opendocument(body, kind="text"):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "text", "table")
    )
    content = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return create_zip(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {namespaces}>{content}</office:document-content>",
            "meta.xml": "<meta><title>Minutes</title></meta>",
        }
    )


def create_epub(*chapters, **members):
    numbers = range(len(chapters))
    items = "".join(f'<item id="c{n}" href="part%20{n}.xhtml"/>' for n in reversed(numbers))
    spine = "".join(f'<itemref idref="c{n}"/>' for n in numbers)
    members["META-INF/container.xml"] = '<container><rootfile full-path="book/main.opf"/></container>'
    members["book/main.opf"] = (
        f"<package><metadata><title>Coast</title></metadata><manifest>{items}</manifest><spine>{spine}</spine>"
        "</package>"
    )
    return create_zip(members | {f"book/part {n}.xhtml": text for n, text in enumerate(chapters) if text})
