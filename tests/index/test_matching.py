"""What a typed query finds, among the Factbook and a few notes."""

import random
import shutil
import string
from collections import Counter

import pytest
from encoder_helpers import ROWS, FakeEncoder
from index_helpers import get_ids

from docembed import Doc2Vec, Index
from docembed.errors import capture_warnings
from docembed.index.search.relevance import LOW_RELEVANCE
from docembed.text.tokenizer import Tokenizer

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")

NOTES = {
    "accents": "José Muñoz ate phở in a bistró in Zürichberg, with Müllerin, Søren and Łukasz.",
    "plain": "Jose Munoz, Jose Munoz.",
    "scripts": "ёлка καφές مَدْرَسَة أحمد שָׁלוֹם ज़रूर",
    "letters": "мой かぎ किताब",
    "bread": "Feed the sourdough starter. The thermostat is set for running internationalisation.",
    "cluster": "Kubernetes schedules pods. Stromausfall im Keller.",
    "vitamin": "Vitamin C, vitamin C and more vitamin C.",
    "cpp": "Templates in C++17 compile slowly, as this long note about the language and its tools explains.",
    "csharp": "Records in C# run on ASP.NET.",
    "code": "Call refreshInvoiceCache, parseXMLDocument or shutil.copy_tree over Wi-Fi with sha256.",
    "joined": "The webhook was late.",
    "korean": "도서관에서 책을 읽고 Python으로 공부했다",
    "korean-other": "책상",
    "garlic": "Garlic soup: a soup with garlic bread.\n-garlic",
    "leek": "Leek soup, served with bread and without garlic.",
    "tomato": "Tomato soup.",
    "screens": "A monitor of 24 inches for a laptop of 15 inches.",
    "heap": "Use heappush on the queue.",
    "mail": "Send it by smtp relay.",
    "option": "Delete a subdirectory with rm -rf.",
    "other-option": "rm unlinks.",
    "howto": "HOW TO INSTALL. How do I begin? How do I go on? What do I do?",
}


@pytest.fixture(scope="module")
def notes_index(built_directory, tmp_path_factory):
    with Index.open(shutil.copytree(built_directory, tmp_path_factory.mktemp("notes") / "index")) as index:
        index.add([{"id": name, "text": text} for name, text in NOTES.items()])
        yield index


def search_notes(index, query, **options):
    return [name for name in get_ids(index.search(query, k=3000, mode="keyword", **options)) if name in NOTES]


FIRST_HITS = {
    "accents": 'pho|bistro|Zurichberg|Mullerin|Muellerin|Soren|Lukasz|José Muñoz|Muñoz|"ate pho"|zurichb*',
    "scripts": "елка|καφες|مدرسة|احمد|שלום|जरूर",
    "bread": "sourdogh|termostat|sourdoguh|runni* sourdough|internationalis*",
    "cluster": "kubernates|kuber*|Stroma*|kubernetes*",
    "cpp": 'C++|"C++"|c++|"in C++"',
    "csharp": "C#|.NET|aspnet",
    "code": "invoice|wifi|wi-fi|xml|copytree|copyTree|refresh_invoice_cache|InvoiceCache|sha-256|sha|invoi*",
    "joined": "web-hook",
    "korean": '도서관|도서관을|"도서관"|책|Python|Python을|공부',
    "screens": 'laptop 15" monitor 24"|laptop 15” monitor 24”|laptop 15 " monitor 24 "'
    '|Which monitor is "really the best" for a laptop?',
    "option": "rm -rf|-rf",
}


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
@pytest.mark.parametrize("expected", FIRST_HITS)
def test_first_hit_is_found_and_highlighted(notes_index, expected, mode):
    for query in FIRST_HITS[expected].split("|"):
        hits = notes_index.search(query, k=1, mode=mode)
        assert get_ids(hits) == [expected], query
        assert hits[0].highlights, query


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Jose Munoz", "accents plain"),
        ("José Muñoz", "accents plain"),
        ('"Jose Munoz"', "accents plain"),
        ("мои कताब*", ""),
        ("C++", "cpp"),
        ("F#", ""),
        ("책", "korean"),
        ("soup -garlic", "tomato"),
        ("soup -garl*", "tomato"),
        ('soup -"garlic bread"', "leek tomato"),
        ('soup -"garlic bread" -tomato', "leek"),
        ("how do I cook soup with leek -garlic -with", "tomato"),
        ('rm -"rf"', "other-option"),
        ('"heappush" OR "smtp"', "heap mail"),
        ('"smtp relay" OR "use heappush" OR "relay smtp"', "heap mail"),
        ('"smtp relay" OR heappush', "heap mail"),
        ('"tomato soup" OR "leek soup" "bread"', "leek"),
        ('"sourdogh"', ""),
        ('"refreshInvoice"', ""),
        ("sourdough fead", "bread"),
        ("how do I use heappush", "heap"),
    ],
)
def test_query_matches_exactly_these_notes(notes_index, query, expected):
    assert sorted(search_notes(notes_index, query)) == expected.split()


def test_plain_query_has_no_operators(notes_index):
    query = '"soup tomato" -garlic kuber*'
    assert sorted(search_notes(notes_index, query, plain=True)) == ["garlic", "leek", "tomato"]
    assert notes_index.rank(query, plain=True) == notes_index.rank("soup tomato garlic kuber")


def test_exclusion_applies_to_whole_document_in_every_mode(index):
    index.add([{"id": "long", "text": "Quokkas and volcanoes. " * 200 + "Finally garlic bread."}])
    for mode in ("hybrid", "vector", "keyword"):
        assert "long" in index.rank("quokkas volcanoes", mode)
        assert "long" not in index.rank("quokkas volcanoes -garlic", mode)
        assert "long" not in index.rank('quokkas volcanoes -"garlic bread"', mode)


@pytest.mark.parametrize("question", ["how do I {}", "How can we {}?", "is there a {}", "what is the {}"])
def test_question_words_do_not_change_ranking(notes_index, question):
    assert notes_index.rank(question.format("copy tree")) == notes_index.rank("copy tree")


def test_corrections_and_unknown_words_are_reported(notes_index):
    with capture_warnings() as notes:
        [hit] = notes_index.search("Sourdogh zzyzx qwfpg starter", k=1)
    assert (hit.corrections, hit.unknown_words) == ({"Sourdogh": "sourdough"}, ("zzyzx", "qwfpg"))
    assert "'sourdough' instead of 'Sourdogh'" in notes[0]
    assert "'zzyzx', 'qwfpg'" in notes[1]


def create_typo(word, generator):
    index, letter = generator.randrange(len(word) - 1), generator.choice(string.ascii_lowercase)
    head, tail = word[:index], word[index:]
    edits = tail[1:], letter + tail, letter + tail[1:], tail[1] + tail[0] + tail[2:]
    return head + generator.choice(edits)


def test_typos_find_top_hit_and_known_words_are_not_corrected(shared_index, factbook):
    generator, vocabulary = random.Random(0), Tokenizer()(row["text"] for row in factbook).words
    words = generator.sample([word for word in vocabulary if len(word) >= 5 and word.isalpha()], 200)
    outcomes = Counter()
    for word in words:
        [expected] = shared_index.search(word, k=1)
        assert not expected.corrections
        outcomes[get_ids(shared_index.search(create_typo(word, generator), k=1)) == [expected.id]] += 1
    assert outcomes[True] >= 180


def test_relevance_separates_fitting_from_unrelated_queries(shared_index):
    fitting = ["volcanoes and earthquakes on islands", "which countries export oil", "Barbary pirates"]
    unrelated = ["what is a good recipe for banana bread", "python list comprehension syntax error"]
    for queries, is_fitting in ((fitting, True), (unrelated, False)):
        for hits in shared_index.search_many(queries):
            assert all(0 <= hit.relevance <= 1 for hit in hits)
            assert (max((hit.relevance for hit in hits), default=0) >= LOW_RELEVANCE) == is_fitting


def test_short_word_is_corrected_only_with_support(notes_index):
    assert notes_index.search("sourdough feeb")[0].corrections == {"feeb": "feed"}
    assert notes_index.search("heappush feeb")[0].unknown_words == ("feeb",)


def test_word_of_provided_model_is_not_corrected(tmp_path):
    model = Doc2Vec(epochs=1, min_count=1).fit(["boating river", "coating paint"] * 10)
    with Index.build(tmp_path, [{"id": "a", "text": "coating paint"}], model=model) as index:
        assert [index.search(word)[0].corrections for word in ("boating", "coatng")] == [
            {},
            {"coatng": "coating"},
        ]


def test_encoder_gets_query_without_exclusions_and_raises_relevance(tmp_path):
    encoder = FakeEncoder()
    with Index.build(tmp_path, ROWS, encoder=encoder) as index:
        encoder.pop_texts()
        hits = index.search("where is a physician -bread")
        assert encoder.pop_texts() == ["where is a physician"]
        assert "bread" not in get_ids(hits)
        [hit] = index.search("physician", k=1)
        assert (hit.id, hit.unknown_words) == ("doctor", ("physician",))
        assert hit.relevance >= LOW_RELEVANCE
        assert index.search("oven bred")[0].corrections == {}


@pytest.mark.parametrize(
    ("word", "plain"), [("bistró", "bistro"), ("Müllerin", "Muellerin"), ("ёлка", "елка")]
)
def test_other_spelling_follows_exact_spelling(factbook, tmp_path, word, plain):
    rows = [{"id": "plain", "text": f"A plain {plain} downtown"}]
    rows += [{"id": "exact", "text": f"{word} on volcanic islands with earthquakes"}]
    rows += [{**row, "text": f"{row['text']} {word}"} for row in factbook[:3]]
    with Index.build(tmp_path, rows + factbook[3:200]) as index:
        ids = get_ids(index.search(word, k=6))
    assert set(ids[:4]) == {row["id"] for row in rows[1:]}
    assert ids[4] == "plain"


def test_unquoted_alternatives_are_optional(notes_index):
    assert notes_index.rank("heappush OR volcano") == notes_index.rank("heappush volcano")
    [either], [both] = notes_index.search_many(["heappush OR sourdough", "heappush sourdough"], k=1)
    assert either.relevance > both.relevance
    assert sorted(notes_index.rank('"heappush" OR sourdough')) == ["bread", "heap"]


@pytest.mark.parametrize(
    ("query", "plain", "expected"),
    [("k*", False, True), ("k*", True, False), ("ku* *k* 5* 2*k", False, False)],
)
def test_short_prefix_is_reported(notes_index, query, plain, expected):
    with capture_warnings() as notes:
        notes_index.search(query, plain=plain)
    assert any("a prefix needs two letters" in note for note in notes) == expected
