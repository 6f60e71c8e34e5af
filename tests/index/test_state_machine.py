"""Random sequences of file operations and index commands, against a dictionary.

`--hypothesis-profile=thorough` runs many more sequences.
"""

import json
import os
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from docembed import Index, Word2Vec
from docembed.index.ingestion import sync

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")

SOURCES = ["notes", "single.txt", "keyed.jsonl", "plain.jsonl"]  # only "keyed" tables have ids
TEXT_FILES = ["notes/a.txt", "notes/b.txt", "notes/sub/a.txt", "notes/sub/c.txt", "single.txt"]
TABLES = [
    "notes/keyed.jsonl",
    "notes/sub/keyed.jsonl",
    "notes/plain.jsonl",
    "notes/sub/plain.jsonl",
    *SOURCES[2:],
]
FILES = TEXT_FILES + TABLES
CHOICE = st.integers(0, 19)


@dataclass(eq=False)
class Row:
    """A row of a table, or the content of a text file. A deleted one keeps its position."""

    key: str
    text: str
    state: str = "valid"  # or "invalid" or "deleted"
    is_synced: bool = False  # it was valid at the last sync


@dataclass
class Expected:
    file: str | None
    id: str | None  # None for a row without an id
    row: Row | None = None
    is_optional: bool = False  # it is deleted, but an invalid row may be it


def choose(items, choice):
    return items[choice % len(items)] if items else None


def get_source(file):
    return file and file.split("/")[0]


def get_id(file, row):
    if file in TEXT_FILES:
        return file
    return None if "plain" in file else row.key if file in SOURCES else f"{file}#{row.key}"


class IndexMachine(RuleBasedStateMachine):
    def __init__(self, model):
        super().__init__()
        self.model, self.numbers, self.stack = model, count(1), ExitStack()
        self.project = Path(self.stack.enter_context(tempfile.TemporaryDirectory())) / "project"
        self.data_name, self.files, self.denied = "data", {}, set()
        self.expected, self.removed_texts, self.removed_ids = {}, set(), set()  # `expected` is by text
        self.removed_rows = set()  # pairs of key and text, which identify a row in a renamed file
        self.stack.enter_context(
            patch.object(sync, "_FINE_TICK_NS", -(10**18))
        )  # unchanged files are not read
        self.stack.enter_context(patch.object(os, "scandir", self.deny_access(os.scandir)))
        self.stack.enter_context(patch.object(Path, "open", self.deny_access(Path.open)))

    @initialize()
    def create_index(self):
        for file in [
            "notes/a.txt",
            "notes/sub/c.txt",
            "notes/keyed.jsonl",
            "notes/plain.jsonl",
            *SOURCES[1:],
        ]:
            self.write(file, [self.create_row() for _ in range(3 if file in TABLES else 1)])
        self.sync(SOURCES, model=self.model)

    @rule(file=st.sampled_from(FILES), position=CHOICE, removed=st.none() | CHOICE)
    def add_row(self, file, position, removed):
        row, rows = self.create_row(), list(self.files.get(file, [])) if file in TABLES else []
        if removed is not None:
            row.text = choose(sorted(self.removed_texts), removed) or row.text
        rows.insert(position % (len(rows) + 1), row)
        self.write(file, rows)

    @rule(choice=CHOICE, action=st.sampled_from(["edit", "deleted", "invalid", "valid"]))
    def change_row(self, choice, action):
        rows = [(file, row) for file, rows in self.files.items() for row in rows if row.state != "deleted"]
        file, row = choose(rows, choice) or (None, None)
        if not row or (file in TEXT_FILES and action != "edit"):
            return
        if action != "edit":
            row.state = action
        elif "plain" in file:
            row.state = "deleted"
            self.files[file].insert(self.files[file].index(row), self.create_row())
        else:
            row.text = self.create_row().text
        self.write(file, self.files[file])

    @rule(choice=CHOICE)
    def edit_metadata(self, choice):
        if file := choose(list(self.files), choice):
            self.write(file, self.files[file], note=next(self.numbers))

    @rule(choice=CHOICE)
    def delete_file(self, choice):
        if file := choose(list(self.files), choice):
            self.get_path(file).unlink()
            del self.files[file]

    @rule(choice=CHOICE, target_choice=CHOICE)
    def rename_file(self, choice, target_choice):
        self.denied.clear()  # otherwise a document may be retained under both names
        if file := choose([file for file in self.files if file not in SOURCES], choice):
            kind = ".txt" if file in TEXT_FILES else Path(file).name
            target = choose(
                [name for name in FILES if name.endswith(kind) and name not in SOURCES], target_choice
            )
            self.get_path(file).rename(self.get_path(target))
            self.files[target] = self.files.pop(file)
            self.sync()

    @rule(path=st.sampled_from(["notes", "notes/sub", *FILES]))
    def toggle_readability(self, path):
        self.denied ^= {path}

    @rule(with_index=st.booleans())
    def move_sources(self, with_index):
        self.sync()
        if not self.is_recognizable():
            return
        if with_index:
            self.project = self.project.rename(self.project.with_name(f"project{next(self.numbers)}"))
        else:
            previous, self.data_name = self.get_path(""), f"data{next(self.numbers)}"
            previous.rename(self.get_path(""))
        self.sync([] if with_index else SOURCES)

    @rule(choice=CHOICE)
    def remove_document(self, choice):
        with Index.open(self.project / "index", n_jobs=1) as index:
            if identifier := choose(sorted(index.ids()), choice):
                text = index.get(identifier).text
                assert index.remove([identifier]).removed == 1
                if (expected := self.expected.pop(text)).file:
                    self.removed_texts.add(text)
                    if "keyed" in expected.file:
                        self.removed_ids.add(identifier)
                        self.removed_rows.add((expected.row.key, text))
                self.check_index(index)
                stored = b"".join(path.read_bytes() for path in (self.project / "index").iterdir())
                assert text.split()[-1].encode() not in stored
                assert identifier not in TEXT_FILES or identifier.encode() not in stored

    @rule(identifier=st.sampled_from(["manual", "notes/a.txt"]))
    def add_document(self, identifier):
        for text, expected in list(self.expected.items()):
            if expected.id == identifier:
                del self.expected[text]
                self.removed_texts |= {text} if expected.file else set()
                break
        else:
            if identifier != "manual":
                return  # a source that later has this id would conflict with it
        self.expected[text := self.create_row().text] = Expected(None, identifier)
        with Index.open(self.project / "index", n_jobs=1) as index:
            index.add([{"id": identifier, "text": text}])
            self.check_index(index)

    @rule(source=st.none() | st.sampled_from(SOURCES))
    def refresh(self, source):
        self.sync([source] if source and self.get_path(source).exists() else [])

    def teardown(self):
        with self.stack:
            if self.files:
                self.sync()

    def sync(self, sources=(), **options):
        Index.sync(self.project / "index", list(map(self.get_path, sources)), n_jobs=1, **options)
        for source in sources or SOURCES:
            self.update_expected(source)
        with Index.open(self.project / "index", n_jobs=1) as index:
            self.check_index(index)

    def update_expected(self, source):
        previous = {text: item for text, item in self.expected.items() if get_source(item.file) == source}
        files = {file: rows for file, rows in self.files.items() if get_source(file) == source}
        readable = {file: rows for file, rows in files.items() if not self.is_denied(file)}
        is_empty = not any(row.state == "valid" for rows in readable.values() for row in rows)
        has_errors = len(readable) < len(files) or self.is_denied(f"{source}/sub/")
        has_errors |= any(row.state == "invalid" for rows in files.values() for row in rows)
        for text, item in previous.items():
            rows = readable.get(item.file, [])
            is_unlisted = self.is_denied(item.file.rpartition("/")[0])
            if (
                is_unlisted
                or (item.file in files and item.file not in readable)
                or (is_empty and not has_errors)
            ):
                continue
            if item.row in rows and item.row.state == "invalid" and not item.is_optional:
                continue
            item.is_optional = is_empty or self.may_be_invalid_row(item, rows)
            if not item.is_optional:
                del self.expected[text]
        manual_ids = {item.id for item in self.expected.values() if item.file is None}
        for file, rows in readable.items():
            for row in rows:
                row.is_synced, identifier = row.state == "valid", get_id(file, row)
                if row.is_synced and (row.key, row.text) in self.removed_rows:
                    self.removed_ids.add(identifier)
                if row.is_synced and identifier in self.removed_ids:
                    self.removed_rows.add((row.key, row.text))
                    self.removed_texts.add(row.text)
                if row.is_synced and row.text not in self.removed_texts and identifier not in manual_ids:
                    self.expected[row.text] = Expected(file, identifier, row)

    def may_be_invalid_row(self, item, rows):
        """Whether no unchanged row separates it from an invalid one."""
        if item.is_optional or item.row not in rows:
            return any(row.state == "invalid" for row in rows)
        position = rows.index(item.row)
        for neighbors in (rows[position:], reversed(rows[:position])):
            for row in neighbors:
                if row.state == "invalid":
                    return True
                if row.state == "valid" and row.is_synced and row.text not in self.removed_texts:
                    break
        return False

    def check_index(self, index):
        with index.snapshot():
            actual = {index.get(identifier).text: identifier for identifier in index.ids()}
            assert len(actual) == len(index)
        self.expected = {
            text: item for text, item in self.expected.items() if text in actual or not item.is_optional
        }
        assert actual.keys() == self.expected.keys()
        assert all(item.id in (None, actual[text]) for text, item in self.expected.items())

    def is_recognizable(self):
        """Whether each source has documents, all of which are readable."""
        items = [item for item in self.expected.values() if item.file]
        is_current = all(
            item.row in self.files.get(item.file, []) and item.row.state == "valid" for item in items
        )
        return is_current and not self.denied and {get_source(item.file) for item in items} == set(SOURCES)

    def is_denied(self, path):
        return any(f"{path}/".startswith(f"{denied}/") for denied in self.denied)

    def deny_access(self, function):
        def call(path, *arguments, **options):
            if not isinstance(path, int) and any(
                Path(path) == self.get_path(denied) for denied in self.denied
            ):
                raise PermissionError(13, "Permission denied", str(path))
            return function(path, *arguments, **options)

        return call

    def get_path(self, file):
        return self.project / self.data_name / file

    def create_row(self):
        number = next(self.numbers)
        return Row(f"k{number}", f"common word{number}x")

    def write(self, file, rows, note=0):
        self.files[file], path = rows, self.get_path(file)
        lines = [
            json.dumps({"text": row.text, "note": note} | ({"id": row.key} if "keyed" in file else {}))
            for row in rows
        ]
        lines = [
            line if row.state == "valid" else f"{{{row.key}" for line, row in zip(lines, rows, strict=True)
        ]
        content = "".join(
            f"{line}\n" for line, row in zip(lines, rows, strict=True) if row.state != "deleted"
        )
        self.get_path("notes/sub").mkdir(parents=True, exist_ok=True)
        with open(path, "w") as stream:  # noqa: PTH123  (`Path.open` may be denied)
            stream.write(content if file in TABLES else rows[0].text)
        os.utime(path, ns=(0, next(self.numbers) * 10**6 + 1))


def train_tiny_model():
    return Word2Vec(vector_size=2, epochs=1, n_jobs=1).fit(["common text"] * 5)


def test_index_matches_dictionary():
    model = train_tiny_model()
    run_state_machine_as_test(lambda: IndexMachine(model), settings=settings(stateful_step_count=15))


def test_file_hidden_by_removed_replacement_is_indexed():
    machine = IndexMachine(train_tiny_model())
    machine.create_index()
    machine.add_document("notes/a.txt")
    machine.add_row("notes/a.txt", 0, None)
    machine.sync()
    with Index.open(machine.project / "index") as index:
        machine.remove_document(sorted(index.ids()).index("notes/a.txt"))
    machine.teardown()
    assert "notes/a.txt" in {item.id for item in machine.expected.values()}
