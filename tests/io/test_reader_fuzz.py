"""Mutated files give documents or clear errors. `--hypothesis-profile=thorough` runs more examples."""

import io
import zipfile
from contextlib import suppress
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_files import create_csv, create_docx, create_epub, create_opendocument, create_pptx, create_zip

from docembed import DocembedError
from docembed.io.document import ReadOptions
from docembed.io.readers.formats import parse_file
from docembed.io.readers.input_file import InputFile
from docembed.io.report import ReadReport, SkipError

MESSAGE = (
    "From: =?utf-8?q?Ann?= <a@x>\nDate: 5 Mar 2024 10:00 +0100\nContent-Type: multipart/mixed; boundary=B\n\n"
    "--B\nContent-Type: text/html; charset=gbk\n\n<p>a\n--B\nContent-Type: message/rfc822\n"
    "Content-Transfer-Encoding: base64\n\nQTogYg==\n--B--\n"
)
TEXT_SAMPLES = {
    ".csv": "Title\n" + create_csv(),
    ".tsv": 'id\tnote\n1\t"a b\n2\tc d"\n3\te f\n',
    ".json": '{"columns": ["text"], "data": [["a"]], "rows": [{"text": {"a": 1}}]}',
    ".jsonl": '{"id": 1, "text": "a b"}\n{"id": [], "body": "\\ud800"}\n',
    ".md": "---\ntitle: a\ntags: [b, {c: !!int 1}]\n---\n# Heading\n",
    ".html": '<?xml?><meta charset="gbk"><title/><div hidden><p style="display:none">a</div><![CDATA[b]]>',
    ".eml": MESSAGE,
    ".mbox": f"From a\n{MESSAGE}\nFrom b\n{MESSAGE}",
}
ARCHIVE_SAMPLES = {
    ".docx": create_docx(
        "<w:p><mc:AlternateContent><mc:Choice><w:t>a</w:t></mc:Choice></mc:AlternateContent></w:p>"
    ),
    ".pptx": create_pptx(("a", "b")),
    ".odt": create_opendocument("<text:p>a</text:p>"),
    ".epub": create_epub("<p>a</p>"),
}
TOKENS = st.sampled_from([*"\"',;\t|\n\r\\ <>{}[]:=?*&#-\0", "text", "9" * 30, "é", "```\n"]).map(str.encode)
MUTATIONS = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 8), TOKENS | st.binary(max_size=3)), max_size=6
)


def mutate(data, mutations):
    for offset, length, replacement in mutations:
        offset %= len(data) + 1
        data = data[:offset] + replacement + data[offset + length :]
    return data


def check_parser(suffix, data, *expected_errors):
    """`read_file` reports any exception as damage, so this calls the parser directly."""
    report = ReadReport()
    with suppress(DocembedError, SkipError, UnicodeDecodeError, *expected_errors):
        for document in parse_file(InputFile("a", io.BytesIO(data), suffix, False, ReadOptions(), report)):
            assert msgspec.json.encode(document)  # fails on a lone surrogate
    assert not any("damaged" in problem for problem in report.problems)


@pytest.mark.parametrize("suffix", TEXT_SAMPLES)
@given(MUTATIONS)
def test_mutated_text_formats(suffix, mutations):
    check_parser(suffix, mutate(TEXT_SAMPLES[suffix].encode(), mutations))


@pytest.mark.parametrize("suffix", ARCHIVE_SAMPLES)
@given(st.integers(0, 9), MUTATIONS)
def test_mutated_archive_members(suffix, index, mutations):
    with zipfile.ZipFile(io.BytesIO(ARCHIVE_SAMPLES[suffix])) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = list(members)[index % len(members)]
    data = create_zip(members | {name: mutate(members[name], mutations)})
    check_parser(suffix, data, ExpatError, ParseError, KeyError)  # invalid XML, or a missing part
