"""E-mail: single messages and mbox files. Attachments are omitted, except for attached messages.

The parser uses the `compat32` policy, which leaves headers undecoded and accepts any of them. Charset labels
are then resolved as browsers do.
"""

import base64
import binascii
import codecs
import email
import re
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from itertools import chain, groupby
from pathlib import PurePath
from typing import Any

from docembed.errors import DocembedError
from docembed.io.document import Document, escape_surrogates
from docembed.io.encoding import decode_text
from docembed.io.readers.html import extract_html_text
from docembed.io.readers.input_file import InputFile
from docembed.io.report import SkipError

# A body line can also start with "From ", but no header follows it.
_MESSAGE_SEPARATOR = re.compile(rb"From (?<![^\n]From )[^\n]*\n(?=[\w-]+:)")
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")
_ENCODED_WORD = re.compile(r"=\?([\w.:-]+)(?:\*[\w-]+)?\?([bqBQ])\?([^?]*)\?=")
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD.pattern}(?:\s*{_ENCODED_WORD.pattern})*")
_UNRELIABLE_CHARSETS = ("us-ascii", "ascii")  # mail programs declare these for any text


def read_message(file: InputFile) -> list[Document]:
    return [_create_document(_parse_message(file.read_bytes()), file, file.id)]


def read_mailbox(file: InputFile) -> Iterator[Document]:
    """An id contains the Message-ID, which unlike the position is stable when other messages are deleted."""
    keys = set()
    parts = _MESSAGE_SEPARATOR.split(file.read_bytes().removeprefix(codecs.BOM_UTF8))
    for number, part in enumerate(filter(bytes.strip, parts), 1):
        try:
            message = _parse_message(_ESCAPED_FROM.sub(rb"\n\1", part))
            message_id = _decode_header(_get_header(message, "message-id"), message).strip("<> ")
            keys.add(key := message_id if message_id and message_id not in keys else str(number))
            yield _create_document(message, file, f"{file.id}#{key}", not message_id)
        except Exception as error:  # for example, the recursion limit on nested parts
            file.report.add_invalid_row(
                f"{file.id}, message {number}: it is damaged ({error})", None, repr(part)
            )


def _parse_message(data: bytes) -> Message:
    return email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip())


def _create_document(
    message: Message, file: InputFile, identifier: str, has_positional_id: bool = False
) -> Document:
    metadata: dict[str, Any] = {}
    if subject := _decode_header(_get_header(message, "subject"), message):
        metadata["subject"] = subject
    for name in ("from", "to", "cc"):
        if value := _get_header(message, name):
            with suppress(RecursionError):  # deeply nested comments
                # A list, so that a filter matches any one name or address.
                parts = chain.from_iterable(getaddresses([value], strict=False))
                metadata[name] = [_decode_header(part, message) for part in parts if part]
    with suppress(ValueError, OverflowError):
        metadata["date"] = parsedate_to_datetime(_get_header(message, "date")).isoformat()
    title = subject or PurePath(identifier).name
    text = escape_surrogates(_extract_body(message, file, identifier) or title)
    return Document(identifier, text, title, metadata, None, has_positional_id)


def _extract_body(part: Message, file: InputFile, identifier: str) -> str:
    content_type = part.get_content_type()
    if content_type != "message/rfc822" and part.get_content_disposition() == "attachment":
        return ""
    if not part.is_multipart():
        is_text = content_type in ("text/plain", "text/html") or content_type.startswith("multipart/")
        return _decode_body(part, file, identifier) if is_text else ""
    children: list[Any] = list(part.get_payload())
    if content_type == "multipart/alternative":
        children.sort(key=lambda child: child.get_content_type() != "text/plain")
        return next(filter(None, (_extract_body(child, file, identifier) for child in children)), "")
    texts = []
    if content_type == "message/rfc822":
        if _get_header(part, "content-transfer-encoding").lower() == "base64":  # the parser ignores it
            children = [_parse_message(_decode_base64(str(children[0].get_payload())))]
        texts.append(_decode_header(_get_header(children[0], "subject"), children[0]))
    texts += (_extract_body(child, file, identifier) for child in children)
    return "\n\n".join(filter(None, texts))


def _decode_body(part: Message, file: InputFile, identifier: str) -> str:
    payload: Any = part.get_payload(decode=True)
    try:
        text = decode_text(payload or b"", _get_charset(part), file.options.encoding)
        if part.get_content_subtype() == "html":
            return extract_html_text(text)[0]
        return text.replace("\r\n", "\n").strip()
    except (DocembedError, SkipError, UnicodeError) as error:
        file.report.problems.append(f"{identifier}: a part of the message cannot be decoded: {error}")
        return ""


def _get_charset(part: Message) -> str | None:
    return None if (charset := part.get_content_charset()) in _UNRELIABLE_CHARSETS else charset


def _get_header(message: Message, name: str) -> str:
    """Return the raw value, with 8-bit bytes as surrogates. Repeated recipient headers are joined."""
    values = [value for key, value in message.raw_items() if key.lower() == name]
    return re.sub(r"[\r\n]", "", ", ".join(values if name in ("to", "cc") else values[:1])).strip()


def _decode_header(value: str, message: Message) -> str:
    if not value.isascii():
        data = value.encode(errors="surrogateescape")
        try:
            value = data.decode()
        except UnicodeDecodeError:
            value = _decode_field(data, next(filter(None, map(_get_charset, message.walk())), None))
    if "=?" in value:
        value = _ENCODED_WORDS.sub(_decode_words, value)
    return escape_surrogates(" ".join(value.split()))


def _decode_words(match: re.Match[str]) -> str:
    """Decode adjacent RFC 2047 words together, since one character can span two of them.

    `email.header.decode_header` corrupts a header that also has raw non-ASCII text.
    """
    texts = []
    for charset, words in groupby(_ENCODED_WORD.findall(match[0]), lambda word: word[0].lower()):
        chunks = (
            _decode_base64(text) if method in "bB" else binascii.a2b_qp(text.encode(), header=True)
            for _, method, text in words
        )
        texts.append(_decode_field(b"".join(chunks), charset))
    return "".join(texts)


def _decode_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text + "==")
    except ValueError:
        return b""


def _decode_field(data: bytes, charset: str | None) -> str:
    try:
        return decode_text(data, charset)
    except DocembedError, SkipError, UnicodeError:
        return data.decode(errors="replace")
