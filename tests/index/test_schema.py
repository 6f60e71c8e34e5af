import re
import shutil
from pathlib import Path

import pytest

import docembed
from docembed import Index
from docembed.index.storage.schema import compute_digest
from docembed.io.document import Document

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_only_storage_package_contains_sql():
    package = Path(docembed.__file__).parent
    sql = re.compile(r"import sqlite3|\b(SELECT|INSERT|REPLACE|UPDATE|DELETE|CREATE|DROP|PRAGMA) ")
    directories = {path.parent for path in package.rglob("*.py") if sql.search(path.read_text("utf-8"))}
    assert directories == {package / "index" / "storage"}


def test_digest_equals_that_of_format_1():
    assert (
        compute_digest(Document("a", "red fox", "Fox", {"year": 2024})).hex()
        == "ca360a303435ea492df5debaecb35c42"
    )


def test_settings_added_since_format_1_do_not_retrain(tmp_path):
    directory = (
        shutil.copytree(Path(__file__).parents[1] / "formats" / "index-1", tmp_path / "copy") / "index"
    )
    assert not Index.sync(directory, vector_size=8).trained
    assert Index.sync(directory, vector_size=6).trained
