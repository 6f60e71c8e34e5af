import json
from pathlib import Path

import pytest

from docembed.index.storage.document_store import DocumentHeader
from docembed.web.redaction import find_identifying_fields, get_public_title


@pytest.fixture
def export_map(cli):
    """Run `docembed map`, and return the file's JSON and the command's message."""

    def run_command(*options):
        message = cli("map", "-o", "map.html", *options).err
        page = Path("map.html").read_text("utf-8")
        return json.loads(page.split('id="atlas">')[1].split("</script>")[0]), message

    return run_command


@pytest.mark.usefixtures("factbook_index")
def test_map_contains_only_titles_by_default(cli, export_map, factbook):
    map_json, message = export_map()
    assert map_json["titles"][0] == factbook[0]["title"]
    assert not any(map_json[key] for key in ("ids", "texts", "fields"))
    assert message == (
        "map.html contains the positions of 300 documents; the words that label their clusters; 300 titles.\n"
    )
    map_json, message = export_map("--colour", "Topic")
    assert [field for field, _ in map_json["fields"]] == ["topic"]
    assert message.endswith("300 titles; the values of 'topic'.\n")
    map_json, message = export_map("--with-text")
    assert map_json["texts"][0] == factbook[0]["text"][:2000]
    assert "the first 2,000 characters of each text" in message
    assert {"topic", "country"} <= {field for field, _ in map_json["fields"] if repr(field) in message}
    assert "topic" in cli("map", "-o", "map.html", "--colour", "nothing", status=2).err


def test_map_discloses_no_id_or_path_by_default(cli, export_map, texts):
    rows = [
        {
            "id": f"secret{n}@example.org",
            "text": texts[n],
            "manager": "secret0@example.org",
            "team": "ab"[n % 2],
        }
        for n in range(6)
    ]
    Path("secret-rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("secret-lines.txt").write_text("\n".join(texts[6:9]))
    files = {
        "secret-plan.txt": texts[9],
        "secret": texts[10],
        "secret #2.md": texts[11],
        "secret.html": f"<p>{texts[12]}",
        "secret.eml": f"From: ann@example.org\nDate: Mon, 1 Jan 2024 00:00:00 +0000\n\n{texts[13]}",
        "secret.jsonl": json.dumps({"text": texts[14]}),
    }
    Path("secret-notes").mkdir()
    for name, content in files.items():
        Path("secret-notes", name).write_text(content)
    cli("index", "secret-rows.jsonl", "secret-notes")
    cli("index", "secret-lines.txt", "--lines")

    map_json, message = export_map()
    assert "secret" not in Path("map.html").read_text("utf-8")
    assert map_json["titles"] == [f"Document {n}" for n in range(1, 16)]
    assert "title" not in message
    assert "the names of 15 documents" in message

    map_json, message = export_map("--with-text")
    assert "secret" not in Path("map.html").read_text("utf-8")
    assert "team" in dict(map_json["fields"])
    assert "'manager'" in message.splitlines()[1]

    map_json, message = export_map("--colour", "manager")
    assert dict(map_json["fields"])["manager"]["names"] == ["secret0@example.org"]
    assert "'manager'" in message.splitlines()[0]

    map_json, message = export_map("--with-ids")
    assert {"secret1@example.org", "secret-notes/secret-plan.txt"} < set(map_json["ids"])
    assert {"secret1@example.org", "secret-plan.txt"} < set(map_json["titles"])
    assert "their ids" in message
    assert "Omitted" not in message


@pytest.mark.parametrize(
    ("document_id", "title", "metadata", "is_public"),
    [
        ("ann", None, {}, False),
        ("ann", "ann", {"title": "ann"}, False),
        ("notes/README", "README", {}, False),
        ("notes/a.md", "a.md", {}, False),
        ("notes/a.md", "a.md", {"path": "notes/a.md"}, False),
        ("mail/inbox.mbox#1@host", "inbox.mbox#1@host", {}, False),
        ("data/rows.csv#ann", "ann", {"title": "ann"}, False),
        ("ann@example.org", "Reply to Ann@example.org", {"title": "Reply to Ann@example.org"}, False),
        ("x/" + "long" * 99 + ".bin", "long" * 99 + ".bin", {}, False),
        ("a.pdf", "Microsoft Word - salaries.docx", {}, False),
        ("a.pdf", r"C:\Users\ann\draft", {}, False),
        ("a.pdf", "/home/ann/draft", {}, False),
        ("notes/plan.md", "Plan", {}, True),
        ("1", "Chapter 1: Node.js and/or TCP/IP", {}, True),
        ("wiki/Paris", "Paris", {"title": "Paris"}, True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_title_derived_from_id_or_path_is_private(document_id, title, metadata, is_public):
    assert get_public_title(DocumentHeader(0, document_id, title, metadata)) == (title if is_public else None)


def test_fields_that_disclose_ids_or_paths_are_found():
    rows = [
        {"Path": "a", "login": name, "rating": rating, "source": f"/srv/{name}/x", "tags": [f"t.csv#{name}"]}
        for name, rating in (("ann", 5), ("bob", 4), ("3", 3))
    ]
    headers = [DocumentHeader(0, f"t.csv#{row['login']}", None, row) for row in rows]
    assert find_identifying_fields(headers, rows[0]) == ["Path", "login", "source", "tags"]
