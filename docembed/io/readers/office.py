"""Word, PowerPoint, OpenDocument and RTF: the text that the application displays, in document order.

The XML formats share one streaming extractor. The libraries for them join words, repeat moved text, or
include hidden text and comments.
"""

import posixpath
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from docembed.errors import DocembedError
from docembed.io.content import open_zip
from docembed.io.document import Document
from docembed.io.readers.input_file import InputFile
from docembed.io.readers.plain_text import read_plain_text

_READ_SIZE = 1 << 20
_DEFAULT_TITLES = ("Word Document", "PowerPoint Presentation")


class _Schema(NamedTuple):
    """Elements are identified by local name, which covers both transitional and strict OOXML."""

    text: set[str]  # elements whose character data is displayed
    hidden: set[str]  # elements that are skipped with their descendants
    separators: dict[str, str]  # the text for the start of an element


_OOXML = _Schema(
    text={"t"},
    hidden={"del", "moveFrom", "rt", "pPr"},
    separators={
        "p": "\n\n",
        "br": "\n",
        "cr": "\n",
        "tab": " ",
        "ptab": " ",
        "sym": " ",
        "noBreakHyphen": "-",
    },
)
_OPENDOCUMENT = _Schema(
    text={"p", "h", "span", "a", "ruby-base"},
    hidden={"annotation", "tracked-changes", "note-citation", "ruby-text", "title", "desc", "binary-data"},
    separators={"p": "\n\n", "h": "\n\n", "line-break": "\n", "tab": " ", "s": " "},
)


class _TextExtractor:
    def __init__(self, schema: _Schema) -> None:
        self._schema = schema
        self.parts: list[str] = []
        self._stack: list[str] = []
        self._text_depth = 0  # the number of open text elements
        self._hidden_depth = 0  # the stack depth of the hidden element, or 0
        self._text_count = 0
        self._choice_starts = [0]  # for each open AlternateContent, `_text_count` at its start

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        self._stack.append(tag := name.rpartition(":")[2])
        self._text_depth += tag in self._schema.text
        if self._hidden_depth:
            return
        if tag in self._schema.separators:
            self.parts.append(self._schema.separators[tag])
        elif tag in self._schema.hidden:
            self._hidden_depth = len(self._stack)
        elif tag == "vanish" and self._stack[-3:-1] == ["r", "rPr"]:
            if not {"0", "false", "off"} & set(attributes.values()):
                self._hidden_depth = len(self._stack) - 2  # the rest of the run
        elif tag == "AlternateContent":
            self._choice_starts.append(self._text_count)
        elif tag in ("Choice", "Fallback") and self._text_count > self._choice_starts[-1]:
            self._hidden_depth = len(self._stack)  # an earlier alternative had the text

    def end_element(self, _name: str) -> None:
        depth, tag = len(self._stack), self._stack.pop()
        self._text_depth -= tag in self._schema.text
        if self._hidden_depth:
            self._hidden_depth *= depth != self._hidden_depth
        elif tag == "AlternateContent":
            self._choice_starts.pop()
        elif tag == "p":  # a paragraph can be nested in another one, in a text box or a footnote
            self.parts.append("\n\n")

    def append_text(self, text: str) -> None:
        if self._text_depth and not self._hidden_depth:
            self.parts.append(text)
            self._text_count += 1


def read_word(file: InputFile) -> list[Document]:
    """Read the body, footnotes and endnotes. Page headers, page footers and comments are omitted."""
    with open_zip(file.content) as archive:
        body = _find_main_part(archive)
        parts = [body, *_list_related_parts(archive, body, "footnotes", "endnotes", "diagramData").values()]
        return [file.create_document(_extract_text(archive, parts, _OOXML), _read_ooxml_title(archive))]


def read_powerpoint(file: InputFile) -> list[Document]:
    """Read each slide, with its diagrams and speaker notes, as a page."""
    with open_zip(file.content) as archive:
        presentation = _find_main_part(archive)
        slides, pages = _list_related_parts(archive, presentation, "slide"), []
        for entry in ElementTree.fromstring(archive.read(presentation)).iterfind("{*}sldIdLst/{*}sldId"):
            slide = slides.pop("".join(value for name, value in entry.items() if name.endswith("}id")))
            parts = [slide, *_list_related_parts(archive, slide, "diagramData", "notesSlide").values()]
            pages.append(_extract_text(archive, parts, _OOXML._replace(hidden={"fld"})))  # slide numbers
        return [file.create_document("\f".join(pages), _read_ooxml_title(archive), "page")]


def read_opendocument(file: InputFile) -> list[Document]:
    with open_zip(file.content) as archive:
        text = _extract_text(archive, ["content.xml"], _OPENDOCUMENT)
        return [file.create_document(text, _read_title(archive, "meta.xml"))]


def read_rtf(file: InputFile) -> list[Document]:
    from striprtf.striprtf import rtf_to_text

    data = file.read_bytes()
    if b"{\\rtf" not in data[:100]:
        return read_plain_text(file)
    # Escape raw bytes, so that the document's code page decodes them too.
    markup = re.sub(rb"[\x80-\xff]", lambda byte: b"\\'" + byte[0].hex().encode(), data).decode()
    text = rtf_to_text(markup, errors="replace")
    return [file.create_document(text.replace("\xad", "").rstrip("\0").strip())]


def _extract_text(archive: ZipFile, parts: list[str], schema: _Schema) -> str:
    extractor = _TextExtractor(schema)
    for part in parts:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = extractor.start_element
        parser.EndElementHandler = extractor.end_element
        parser.CharacterDataHandler = extractor.append_text
        with archive.open(part) as stream:
            while chunk := stream.read(_READ_SIZE):
                parser.Parse(chunk)
        parser.Parse(b"", True)
    return re.sub(r"\n\n\s+", "\n\n", "".join(extractor.parts).replace("\xad", "")).strip()


def _list_related_parts(archive: ZipFile, part: str, *types: str) -> dict[str, str]:
    """Return the paths of the parts with these relationship types, by relationship id. "" is the package."""
    directory, name = posixpath.split(part)
    try:
        relationships = ElementTree.fromstring(
            archive.read(posixpath.join(directory, "_rels", f"{name}.rels"))
        )
    except KeyError:
        return {}
    return {
        entry.attrib["Id"]: posixpath.normpath(
            posixpath.join(directory, unquote(entry.attrib["Target"]))
        ).lstrip("/")
        for entry in relationships
        if entry.get("Type", "").rpartition("/")[2] in types
    }


def _find_main_part(archive: ZipFile) -> str:
    for part in _list_related_parts(archive, "", "officeDocument").values():
        return part
    raise DocembedError("it is a ZIP archive without a document. Check its suffix, or save it again.")


def _read_ooxml_title(archive: ZipFile) -> str | None:
    part = next(iter(_list_related_parts(archive, "", "core-properties").values()), "")
    return None if (title := _read_title(archive, part)) in _DEFAULT_TITLES else title


def _read_title(archive: ZipFile, part: str) -> str | None:
    with suppress(KeyError, ElementTree.ParseError):  # missing or invalid properties cost only the title
        return ElementTree.fromstring(archive.read(part)).findtext(".//{*}title")
    return None
