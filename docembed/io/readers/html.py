"""HTML, XHTML and EPUB: the text that a browser displays."""

import codecs
import posixpath
import re
from html import escape
from itertools import accumulate
from urllib.parse import unquote
from xml.etree import ElementTree

from docembed.errors import DocembedError
from docembed.io.content import open_zip
from docembed.io.document import Document
from docembed.io.encoding import decode_text
from docembed.io.readers.input_file import InputFile

MAX_ELEMENT_DEPTH = 10_000  # the HTML parsing algorithm is quadratic in the depth

# The "Rendering" section of the HTML Standard defines both lists.
_HIDDEN_SELECTOR = (
    "script, style, template, noscript, noembed, noframes, iframe, datalist, rp, rt, title, audio, video,"
    "canvas, desc, metadata, annotation, annotation-xml, dialog:not([open]),"
    "[hidden]:not([hidden=until-found], body)"
)
_CONTAINER_TAGS = [
    "address",
    "article",
    "aside",
    "blockquote",
    "center",
    "details",
    "dialog",
    "dir",
    "div",
    "dl",
    "fieldset",
    "figcaption",
    "figure",
    "footer",
    "header",
    "hgroup",
    "main",
    "menu",
    "nav",
    "ol",
    "search",
    "section",
    "summary",
    "ul",
]
_BLOCK_TAGS = [
    "br",
    "button",
    "caption",
    "dd",
    "dt",
    "form",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "hr",
    "img",
    "input",
    "legend",
    "li",
    "listing",
    "optgroup",
    "option",
    "p",
    "plaintext",
    "pre",
    "select",
    "table",
    "td",
    "text",
    "textarea",
    "th",
    "tr",
    "xmp",
]
_BLOCK_SELECTOR = ", ".join(_CONTAINER_TAGS + _BLOCK_TAGS)
_CONTAINER_TAG = re.compile(rf"<(/?)(?:{'|'.join(_CONTAINER_TAGS)})[\s>]", re.IGNORECASE)
_DISPLAY_NONE = re.compile(r"(?:^|[;\s])display\s*:\s*none", re.IGNORECASE)
_SELF_CLOSING_TAG = re.compile(r"<(?!br\b)([\w:-]++)([^<>]*)/>")
_CDATA_SECTION = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_XHTML_DECLARATION = re.compile(r"<\?xml|xmlns=.http://www\.w3\.org/1999/xhtml")
_CHARSET_DECLARATION = re.compile(
    rb"<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*[\"']?(?!utf-?16)([\w.:-]+)", re.IGNORECASE
)
_PRESCAN_LENGTH = 1024  # as in the HTML Standard


def read_html(file: InputFile) -> list[Document]:
    markup = file.read_text() if file.options.encoding else decode_html(file.read_bytes())
    return [file.create_document(*extract_html_text(markup, file.suffix == ".xhtml"))]


def read_epub(file: InputFile) -> list[Document]:
    """Read the chapters in spine order."""
    with open_zip(file.content) as archive:
        container = ElementTree.fromstring(archive.read("META-INF/container.xml"))
        if (root_file := container.find(".//{*}rootfile")) is None:
            raise DocembedError("its container.xml names no package. Export the book again.")
        package_path = root_file.attrib["full-path"]
        package = ElementTree.fromstring(archive.read(package_path))
        items = {item.get("id"): item.attrib for item in package.iterfind("{*}manifest/{*}item")}
        names, encrypted, chapters = set(archive.namelist()), set(), []
        if (name := "META-INF/encryption.xml") in names:
            references = ElementTree.fromstring(archive.read(name)).iterfind(".//{*}CipherReference")
            encrypted = {unquote(reference.get("URI", "")) for reference in references}
        for key in dict.fromkeys(entry.get("idref") for entry in package.iterfind("{*}spine/{*}itemref")):
            item = items.get(key, {})
            path = posixpath.normpath(
                posixpath.join(posixpath.dirname(package_path), unquote(item.get("href", str(key))))
            )
            if path in encrypted:
                raise DocembedError("it is encrypted by DRM. Use a copy without it.")
            if path not in names:
                file.report.problems.append(f"{file.id}: its chapter {path} is missing")
            elif "ml" in item.get("media-type", "xhtml"):  # HTML, XHTML or SVG, but no bitmap
                chapters.append(extract_html_text(decode_html(archive.read(path)), is_xhtml=True)[0])
    return [file.create_document("\n\n".join(filter(None, chapters)), package.findtext(".//{*}title"))]


def decode_html(data: bytes) -> str:
    """selectolax's `encoding=True` is not used: it gives gb2312 and iso-8859-1 their Python meanings."""
    if data.startswith(codecs.BOM_UTF8):
        return data.decode("utf-8-sig", "replace")
    declaration = _CHARSET_DECLARATION.search(data, 0, _PRESCAN_LENGTH)
    return decode_text(data, declaration[1].decode() if declaration else None)


def extract_html_text(markup: str, is_xhtml: bool = False) -> tuple[str, str | None]:
    """Return the displayed text and the title."""
    from selectolax.lexbor import LexborHTMLParser

    if is_xhtml or _XHTML_DECLARATION.search(markup, 0, _PRESCAN_LENGTH):
        markup = _CDATA_SECTION.sub(lambda section: escape(section[1]), markup)
        markup = _SELF_CLOSING_TAG.sub(r"<\1\2></\1>", markup)
    _check_depth(markup)
    page = LexborHTMLParser(markup, scripting=True)
    title_node = page.css_first("title:not(svg title)")
    title = title_node.text() if title_node else None
    if (body := page.body) is None:
        return "", title
    for node in reversed(body.css(_HIDDEN_SELECTOR)):
        node.decompose(recursive=False)
    for node in reversed(body.css("[style*=none i]:not(body)")):
        if _DISPLAY_NONE.search(node.attrs.get("style") or ""):
            node.decompose(recursive=False)
    for node in body.css(_BLOCK_SELECTOR):  # other elements can occur within a word
        node.insert_before("\n")
        node.insert_after("\n")
    lines = map(_collapse_whitespace, body.text().replace("\xad", "").split("\n"))
    return re.sub(r"\n\n\n+", "\n\n", "\n".join(lines)).strip(), title


def _collapse_whitespace(line: str) -> str:
    line = line.strip()
    return line if "  " not in line and line.isprintable() else " ".join(line.split())


def _check_depth(markup: str) -> None:
    if markup.count("<") > MAX_ELEMENT_DEPTH:
        steps = (-1 if slash else 1 for slash in _CONTAINER_TAG.findall(markup))
        if max(accumulate(steps), default=0) > MAX_ELEMENT_DEPTH:
            raise DocembedError(f"its elements are nested deeper than the limit of {MAX_ELEMENT_DEPTH:,}")
