import base64
from email.message import EmailMessage

import pytest
from sample_files import get_texts

PLAIN = "Content-Type: text/plain\n\n"
HTML = "Content-Type: text/html\n\n"
IMAGE = "Content-Type: image/png\nContent-Disposition: inline\n\nAAAA"
FORWARDED = "Content-Type: message/rfc822\nContent-Disposition: "


def create_multipart(subtype, *parts):
    body = "".join(f"--{subtype}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{subtype}; boundary={subtype}\n\n{body}--{subtype}--\n"


def encode_base64(text, encoding="utf-8"):
    return base64.b64encode(text.encode(encoding)).decode()


def test_message_and_mailbox(read_source):
    plain, rich = EmailMessage(), EmailMessage()
    plain["Subject"], plain["Date"], plain["Message-ID"] = "Grüße", "Tue, 05 Mar 2024 10:00:00 +0100", "<a@b>"
    plain["To"] = "Ann <ann@x.org>, b@x.org"
    plain.set_content("Schöne Tage\n\nFrom here on", charset="latin-1", cte="quoted-printable")
    plain.add_attachment(b"secret", maintype="application", subtype="pdf")
    rich.set_content("<p>Only <i>HTML</i></p>", subtype="html")
    [single] = read_source("one.eml", plain.as_bytes()).documents
    assert (single.title, single.text) == ("Grüße", "Schöne Tage\n\nFrom here on")
    assert single.metadata["date"] == "2024-03-05T10:00:00+01:00"
    assert single.metadata["to"] == ["Ann", "ann@x.org", "b@x.org"]
    mailbox = b"".join(
        b"From a@b Tue Mar  5 10:00:00 2024\n" + message.as_bytes() + b"\n" for message in (plain, rich)
    )
    actual = [(document.id, document.text) for document in read_source("in.mbox", mailbox).documents]
    assert actual == [("in.mbox#a@b", single.text), ("in.mbox#2", "Only HTML")]
    [raw] = read_source("raw.eml", "Subject: Grüße\n\nSchöne Tage".encode()).documents
    assert (raw.title, raw.text) == ("Grüße", "Schöne Tage")


@pytest.mark.parametrize(
    "message",
    [
        create_multipart("mixed", PLAIN + "one", IMAGE, PLAIN + "two"),
        create_multipart("alternative", PLAIN, HTML + "<p>one<p>two"),
        create_multipart("alternative", PLAIN + "one two", HTML + "one two"),
        create_multipart("alternative", PLAIN, create_multipart("mixed", HTML + "one", IMAGE, HTML + "two")),
        create_multipart("mixed", PLAIN + "one", FORWARDED + "inline\n\nFrom: a@x\n\ntwo"),
        create_multipart("mixed", FORWARDED + "attachment\n\nSubject: one\n\ntwo"),
        create_multipart(
            "mixed",
            FORWARDED
            + "inline\nContent-Transfer-Encoding: base64\n\n"
            + encode_base64("Subject: one\n\ntwo"),
        ),
        create_multipart("mixed", PLAIN + "one two", "Content-Disposition: attachment\n\nx"),
    ],
)
def test_all_message_text_is_read_once(read_source, message):
    assert get_texts(read_source("a.eml", message))[0].split() == ["one", "two"]


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("windows-874", "cp874", "สวัสดีครับ"),
        ("gb2312", "gbk", "朱镕基 會議記錄"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("iso-8859-1", "cp1252", "“café”"),
        ("utf-7", "utf-7", "café"),
        ("no-such-charset", "utf-8", "café"),
    ],
)
def test_charset_label_has_its_standard_meaning(read_source, label, encoding, text):
    data = encode_base64(text, encoding)
    headers = f"Subject: =?{label}?B?{data}?=\nContent-Type: text/plain; charset={label}\n"
    [document] = read_source("a.eml", f"{headers}Content-Transfer-Encoding: base64\n\n{data}").documents
    assert (document.title, document.text) == (text, text)


def test_invalid_header_affects_only_its_field(read_source):
    headers = (
        "From: =?utf-8?q?Doe=2C=0AAnn?= <a@x>\nTo: a@x; b@x\nDate: soon\nCc: " + "(" * 5000 + "\n"
        "Subject: Ü =?utf-8?q?caf=C3?=\n =?utf-8?q?=A9?=\n"
    )
    [document] = read_source("a.eml", headers + "\nred fox").documents
    assert document.text == "red fox"
    assert document.metadata == {"subject": "Ü café", "from": ["Doe, Ann", "a@x"], "to": ["a@x", "b@x"]}
