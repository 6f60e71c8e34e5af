import json
from pathlib import Path

import pytest
from index_helpers import read_stored_texts

from docembed import Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def format_row(name, suffix, has_ids):
    """A name that starts with "!" is an invalid row."""
    if suffix == ".csv":
        return f"{name},{name},1,2" if name[0] == "!" else f"{name},{name}"
    return name if name[0] == "!" else json.dumps({"text": name} | ({"id": name} if has_ids else {}))


@pytest.mark.parametrize(("suffix", "has_ids"), [(".jsonl", True), (".jsonl", False), (".csv", False)])
@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        (["a b c d", "a c d !x"], "a c d"),  # an unrelated invalid row
        (["a b !x c", "a !x c"], "a c"),  # a neighbor that was already invalid
        (["a b c d", "a !b c", "a !b c"], "a b c"),
        (["a b c d", "n m a !b c d"], "a b c d m n"),  # another row takes its position
        (["a b c d", "a !b"], "a b c d"),  # a truncated file
        (["a b c d", "a !b c d", "a c d"], "a c d"),
        (["a b c d", "a !b c d", "a b c d"], "a b c d"),
        (["a b c d", "a !b !c d", "a !b n !c d", "a !b n c d"], "a b c d n"),
        (["a b c d", "d c a !b"], "a b c d"),  # sorted at the same time
    ],
)
def test_only_rows_that_may_be_invalid_are_retained(tmp_path, fitted, suffix, has_ids, versions, expected):
    path = tmp_path / f"rows{suffix}"
    for version in versions:
        lines = [format_row(name, suffix, has_ids) for name in version.split()]
        path.write_text("\n".join(["text,note"] * (suffix == ".csv") + lines))
        result = Index.sync(tmp_path / "index", [path], model=fitted)
        assert len(result.report.problems) == version.count("!")
    assert sorted(read_stored_texts(tmp_path / "index").values()) == expected.split()


def test_invalid_row_with_readable_id_retains_only_that_id(cli):
    Path("rows.jsonl").write_text("\n".join(format_row(name, ".jsonl", True) for name in "abc"))
    cli("index", "rows.jsonl")
    Path("rows.jsonl").write_text('{"id": "a", "text": "a"}\n{"id": "c", "text": [5]}')
    cli("index", status=1)
    assert read_stored_texts() == {"a": "a", "c": "c"}
    cli("index", "--prune", status=1)
    assert read_stored_texts() == {"a": "a"}
