import json
import os
import shutil
import sqlite3
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from docembed import Index


def get_ids(hits):
    return [hit.id for hit in hits]


def read_stored_ids(directory=".docembed"):
    with Index.open(directory) as index:
        return set(index.ids())


def write_rows(path, **texts_by_id):
    rows = (json.dumps({"id": key, "text": text}) + "\n" for key, text in texts_by_id.items())
    Path(path).write_text("".join(rows))


def read_stored_texts(directory=".docembed"):
    with Index.open(directory) as index:
        return {identifier: index.get(identifier).text for identifier in index.ids()}


def read_all_bytes(directory=".docembed"):
    return b"".join(path.read_bytes() for path in Path(directory).iterdir())


def copy_fixture(name, directory):
    return shutil.copytree(Path(__file__).parents[1] / "formats" / name, directory / name)


@contextmanager
def open_read_only():
    """Simulate a read-only disk. Permissions would not stop a test that runs as root."""
    connect = sqlite3.connect
    with patch.object(
        sqlite3, "connect", lambda name, **options: connect(name.replace("=rw", "=ro"), **options)
    ):
        yield


@contextmanager
def deny_access(function_name, path_part):
    """Make a function of `os` raise PermissionError for each path that has the component `path_part`."""
    function = getattr(os, function_name)

    def call(path, **options):
        if not isinstance(path, int) and path_part in Path(path).parts:
            raise PermissionError(13, "Permission denied", str(path))
        return function(path, **options)

    with patch.object(os, function_name, call):
        yield
