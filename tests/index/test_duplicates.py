import json

import pandas as pd
import pytest

from docembed import Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def find_groups(tmp_path, texts, threshold=0.95, **options):
    rows = [{"id": number, "text": text} for number, text in enumerate(texts)]
    with Index.build(tmp_path, rows, overwrite=True, **options) as index:
        return [list(map(int, group)) for group in index.duplicates(threshold)]


@pytest.mark.parametrize("threshold", [0, 0.95, 1])
def test_identical_texts_without_known_words_are_grouped(tmp_path, fitted, threshold):
    texts = ["qux zyx", "?!", "Qux, zyx.", "other", "?!", "...", "", " ", "qux zyx"]
    assert find_groups(tmp_path, texts, threshold, model=fitted) == [[0, 2, 8], [1, 4]]


@pytest.mark.parametrize(
    ("texts", "expected"), [([], []), (["?", "?"], [[0, 1]]), (["a b", "a b"], [[0, 1]])]
)
def test_tiny_collections_are_grouped(tmp_path, texts, expected):
    assert find_groups(tmp_path, texts) == expected


def test_one_word_variants_form_one_group(tmp_path):
    words = [f"w{number}" for number in range(60)]
    texts = [" ".join([*words[: n % 60], f"v{n % 700}", *words[n % 60 + 1 :]]) for n in range(5000)]
    assert find_groups(tmp_path, texts, epochs=1) == [list(range(5000))]


@pytest.mark.parametrize("footer_length", [20, 60, 120])
def test_stories_that_share_footer_are_not_grouped(tmp_path, factbook, footer_length):
    passages = [row["text"].split() for row in factbook if row["topic"] == "Background"]
    footer, *stories = [words for words in passages if len(words) >= 120][:57]
    texts = [" ".join(words[-40:] + footer[:footer_length]) for words in stories]
    assert find_groups(tmp_path, [*texts, "Updated: " + texts[0]], 0.8) == [[0, 56]]


def test_reordered_words_are_not_duplicates(tmp_path, texts):
    variants = {"a": texts[0], "b": texts[0] + " c1", "c": " ".join(sorted(texts[0].split()))}
    with Index.build(
        tmp_path, pd.DataFrame([*variants.items(), *enumerate(texts[1:])], columns=["id", "text"])
    ) as index:
        assert index.duplicates() == [["a", "b"]]


def test_duplicates_command_prints_groups(cli, factbook):
    rows = [row for row in factbook if row["topic"] == "Background"][:100]
    copies = [
        {"id": "copy", "text": rows[3]["text"]},
        {"id": "edit", "text": rows[3]["text"][:-40] + " The end."},
    ]
    blanks = [{"id": name, "text": ""} for name in "xy"]
    cli("index", "-", stdin=json.dumps(rows + copies + blanks).encode())
    assert cli("duplicates", "--json").rows == [{"ids": [rows[3]["id"], "copy", "edit"]}]
    assert cli("duplicates", "--threshold", 1).out == f"{rows[3]['id']}\ncopy\n\n"
