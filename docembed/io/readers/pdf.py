"""PDF, through PDFium."""

import re
import threading
from contextlib import closing, suppress

from docembed.io.document import Document
from docembed.io.readers.input_file import InputFile
from docembed.io.report import SkipError, SkipReason

# PDFium replaces a hyphen at the end of a line, and the line break, with one of these characters.
_BREAK_MARKER = re.compile("[\x02\ufffe]")
_BROKEN_WORD = re.compile(r"(?<![\w\x02\ufffe])\w*+(?:[\x02\ufffe]\w*+)++")
_pdfium_lock = threading.Lock()  # PDFium is not thread-safe


def read_pdf(file: InputFile) -> list[Document]:
    import pypdfium2

    title = None
    with _pdfium_lock, closing(pypdfium2.PdfDocument(file.read_bytes())) as pdf:
        pages = [page.get_textpage().get_text_bounded() for page in pdf]
        with suppress(UnicodeError):
            title = pdf.get_metadata_value("Title")
    text = "\f".join(page.replace("\r", "").replace("\f", "\n") for page in pages)
    if not text.strip():
        raise SkipError(SkipReason.PDF_WITHOUT_TEXT)
    return [file.create_document(_resolve_hyphens(text), title, "page")]


def _resolve_hyphens(text: str) -> str:
    """Spell each word that is broken across lines as the rest of the document does.

    Without such evidence, "inter-national" cannot be told from "well-known". The hyphen then stays, and
    the joined spelling is appended to the page, so that a search finds both the parts and the whole.
    """
    if "\x02" not in text and "\ufffe" not in text:
        return text
    words = {word.strip(".,;:!?()[]\"'“”‘’") for word in set(text.lower().split())}
    joined_words: list[str] = []

    def resolve_word(match: re.Match[str]) -> str:
        joined, hyphenated = _BREAK_MARKER.sub("", match[0]), _BREAK_MARKER.sub("-", match[0])
        if hyphenated.lower() in words:
            return hyphenated
        if joined.lower() in words:
            return joined
        joined_words.append(joined)
        return hyphenated

    pages = []
    for page in text.split("\f"):
        page = _BROKEN_WORD.sub(resolve_word, page)
        pages.append(f"{page}\n\n{' '.join(joined_words)}" if joined_words else page)
        joined_words.clear()
    return "\f".join(pages)
