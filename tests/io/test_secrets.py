import base64
import json

import pytest
from sample_files import (
    PRIVATE_KEY,
    create_csv,
    create_docx,
    create_frame,
    create_pdf,
    get_texts,
    write_files,
)

from docembed.io.report import SkipReason


def create_pem(label):
    return f"-----BEGIN {label}-----\n{'notARealKey0' * 5}\n-----END {label}-----".encode()


TOKEN = "ghp_" + "notARealKey0" * 3
SECRET_FILES = {
    "prod.env": "DB_PASSWORD=hunter two",
    "credentials": "[default]\nkey = hunter two",
    "secrets.yaml": "db: hunter two",
    "app-secrets.prod.yml": "db: hunter two",
    "terraform.tfstate": '{"db": "hunter two"}',
    "terraform.tfstate.backup": '{"db": "hunter two"}',
    "Chrome Passwords (1).csv": "name,text\na,hunter two",
    "export.csv": "name,url,username,password,note\nshop,x.org,ann,hunter2,my old shop account",
    **dict.fromkeys(
        ["secrets.yaml~", "prod.env copy", "secrets - Copy (2).yaml", "credentials (1)", "prod.env.save.1"],
        "db: hunter two",
    ),
    "vault.json": json.dumps([{"text": "my bank", "logins": [{"site": {"password": "hunter2"}}]}]),
    **{
        f"tls{len(kind)}.yaml": "tls.key: " + base64.b64encode(create_pem(f"{kind}PRIVATE KEY")).decode()
        for kind in ("", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED ")
    },
    "deploy.sh": f"export GITHUB_TOKEN={TOKEN}",
    "key.html": "<p>" + PRIVATE_KEY.replace("\n", "<br>"),
    "key.eml": "Subject: key\n\n> " + PRIVATE_KEY.replace("\n", "\n> "),
    "key.pdf": create_pdf(PRIVATE_KEY),
    "key.docx": create_docx(f"<w:p><w:t>{PRIVATE_KEY}</w:t></w:p>"),
    "key.md": f"---\nkey: {json.dumps(PRIVATE_KEY)}\n---\nText",
}


@pytest.mark.parametrize("name", SECRET_FILES)
def test_secret_file_is_skipped_unless_named(read_directory, read_source, name):
    result = read_directory({name: SECRET_FILES[name], "keep.txt": "words"})
    assert get_texts(result) == ["words"]
    assert result.report.skipped_files[f"in/{name}"].is_secret
    assert f"in/{name}" in result.report.notes[0]
    assert not result.report.problems
    assert len(read_source(name, SECRET_FILES[name]).documents) == 1


def test_text_about_secrets_is_read(read_directory):
    names = [
        "secrets.py",
        "credentials.md",
        "trade secrets.txt",
        "secret.txt",
        "environment.yml",
        "password-policy.json",
        "credentials copy.md",
        "secrets.py~",
    ]
    files = dict.fromkeys(names, "It starts with -----BEGIN RSA PRIVATE KEY-----. See internationalization.")
    files["aws.md"] = "aws_secret_access_key = " + "a" * 30 + "EXAMPLEKEY and ghp_" + "x" * 36
    files["schema.jsonl"] = json.dumps({"text": "login form", "fields": {"password": {"type": "string"}}})
    files["ca.yaml"] = "ca.crt: " + base64.b64encode(create_pem("CERTIFICATE")).decode()
    assert len(read_directory(files).documents) == len(files)


def test_only_rows_with_keys_are_skipped(read_directory):
    rows = [{"text": "fine"}, {"text": PRIVATE_KEY}, {"text": "a", "more": {"keys": [PRIVATE_KEY]}}]
    files = {
        "a.jsonl": "\n".join(map(json.dumps, rows)),
        "b.csv": create_csv(create_frame([PRIVATE_KEY, "good"], ["text"])),
        "c.mbox": f"From a\nSubject: a\n\n{PRIVATE_KEY}\nFrom b\nSubject: b\n\nnice",
    }
    result = read_directory(files)
    assert get_texts(result) == ["fine", "good", "nice"]
    assert result.report.skipped == {SkipReason.PRIVATE_KEY: 4}
    assert [note.split()[0] for note in result.report.notes] == [
        "in/a.jsonl#2",
        "in/a.jsonl#3",
        "in/b.csv#1",
        "in/c.mbox#1",
    ]


@pytest.mark.parametrize(
    "key",
    [
        PRIVATE_KEY,
        "-----BEGIN PGP PRIVATE KEY BLOCK-----\nComment: Tools - x.org\n\n" + "notARealKey0" * 5,
        "PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 1\nnotARealKey0",
    ],
)
def test_key_across_lines_skips_file_with_lines_option(read_directory, key):
    result = read_directory({"a.txt": f"first\n{key}", "keep.txt": "words"}, lines=True)
    assert get_texts(result) == ["words"]
    assert result.report.skipped_files == {"in/a.txt": SkipReason.PRIVATE_KEY}


@pytest.mark.parametrize("secret", [PRIVATE_KEY, TOKEN])
def test_refresh_removes_file_that_gained_a_secret(cli, tmp_path, secret):
    write_files(tmp_path / "in", {"a.txt": "red quokka", "b.txt": "blue fox"})
    cli("index", "in")
    write_files(tmp_path / "in", {"a.txt": f"red quokka {secret}"})
    assert "in/a.txt" in cli("index").err
    assert not cli("search", "quokka", "--mode", "keyword", "--json").ids
