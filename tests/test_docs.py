import json
import re
import shlex
import shutil
from pathlib import Path

import docx
import pandas as pd
import pytest

from docembed import Word2Vec

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def extract_examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def extract_commands(page):
    """Return the arguments of each command that terminates and needs no other package."""
    lines = (line for example in extract_examples(page, "sh") for line in example.splitlines())
    invocations = (shlex.split(line, comments=True)[1:] for line in lines if line.startswith("docembed "))
    return [
        arguments for arguments in invocations if not {"serve", "squared-error", "--encoder"} & set(arguments)
    ]


def parametrize_pages(predicate):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if predicate(page)], ids=lambda page: page.name
    )


@parametrize_pages(lambda page: extract_examples(page, "python"))
def test_python_examples_run(page, factbook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = factbook[::4]
    namespace = {"texts": [row["text"] for row in rows], "labels": [row["topic"] for row in rows]}
    initial_size = len(namespace)
    for example in extract_examples(page, "python"):
        exec(example, namespace)
    assert len(namespace) > initial_size + 1


@pytest.fixture(scope="module")
def example_files(tmp_path_factory, factbook):
    directory, rows = tmp_path_factory.mktemp("examples"), factbook[:60]
    words = "king man woman queen cat dog red green tuesday sea river " * 9
    lines = "".join(json.dumps(row | {"sentiment": n % 2}) + "\n" for n, row in enumerate(rows))
    queries, judgement = '{"id": "1", "text": "desert"}\n', f"1\t{rows[1]['id']}\t1\n"
    files = dict.fromkeys(["reviews.jsonl", "docs.jsonl", "scifact/corpus.jsonl"], lines)
    files |= dict.fromkeys(["notes/2024/plan.md", "notes/old.md", "books/a.txt"], words)
    files |= dict.fromkeys(["queries.jsonl", "scifact/queries.jsonl"], queries)
    files |= dict.fromkeys(["qrels.tsv", "qrels.txt", "scifact/qrels/test.tsv"], judgement)
    files |= dict.fromkeys(["wordsim353.tsv", "SimLex-999.txt"], "cat dog 8\nking sea 1\nred green 6\n")
    files |= {"topics.txt": "1\tdesert\n", "questions-words.txt": ": family\nman king woman queen\n"}
    files |= {f"mail/{n % 2}/{n}.txt": row["text"] for n, row in enumerate(rows)}
    files["exports/tickets.csv"] = (
        pd.DataFrame(rows).assign(date="2024-05-01", status="open").to_csv(index=False)
    )
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, "utf-8")
    draft = docx.Document()
    draft.add_paragraph(rows[0]["text"])
    draft.save(directory / "draft.docx")
    model = Word2Vec().fit([words])
    model.save(directory / "words.model")
    model.word_vectors_.save(directory / "start.bin")
    return directory


@parametrize_pages(extract_commands)
def test_shell_examples_run(page, cli, example_files, tmp_path):
    shutil.copytree(example_files, tmp_path, dirs_exist_ok=True)
    if extract_commands(page)[0][0] != "index":
        cli("index", "docs.jsonl")
    for arguments in extract_commands(page):
        result = cli(*(argument.removeprefix("~/") for argument in arguments))
        assert result.out or result.err


def test_internal_links_resolve():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target_page = page.parent / target if target else page
            headings = re.findall(r"(?m)^#+ (.*)", target_page.read_text("utf-8", "replace"))
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
