import importlib.metadata
import pickle
import unicodedata
from collections import Counter

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from docembed import DocembedError
from docembed.backends.cpu import LocalDataset
from docembed.kernels.thread_pool import ThreadPool
from docembed.text import counting
from docembed.text.normalization import normalize_text
from docembed.text.tokenizer import Tokenizer, resolve_stop_words
from docembed.utils import validation


def tokenize(text, **settings):
    return Tokenizer(**settings)([text]).to_lists()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The quick, brown FOX!", "the quick brown fox"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("我喜欢", "我 我喜 喜 喜欢 欢"),
        ("iPhone手机2台", "iphone 手 手机 机 2 台"),
        ("ｺｰﾋｰ", "コ コー ー ーヒ ヒ ヒー ー"),
        ("ฉันชอบ ก", "ฉัน นช ชอ อบ ก"),
        ("한국어 문장", "한국어 문장"),
        ("Café Cafe\u0301", "café café"),
        ("Straße STRASSE ΟΔΟΣ οδος", "strasse strasse οδοσ οδοσ"),
        ("İstanbul", "istanbul"),
        ("ﬁnance Ｆｕｌｌ", "finance full"),
        ("co\u00adoperate a\u200bb می\u200cروم", "cooperate a b میروم"),
        ("don't don’t donʼt", "don t don t don t"),
        ("Acme™ snake_case", "acme snake case"),
        ("great😀👍🏽", "great 😀 👍"),
        ("\ufeffa\x00b\ud800c", "a b c"),
        ("", ""),
    ],
)
def test_text_splits_into_expected_tokens(text, expected):
    assert tokenize(text) == expected.split()


def test_thai_tokens_preserve_combining_marks():
    text = "ฉันชอบอ่านหนังสือ"
    tokens = tokenize(text)
    assert len(tokens) > 3
    assert set("".join(tokens)) == set(text)
    assert not any(unicodedata.category(token[0]) == "Mn" for token in tokens)


spaced_text = st.text(
    st.characters(max_codepoint=0x9FF, exclude_characters="\u02bc\u0149\u02c7\u02c9\u02ca\u02cb")
)


@given(st.lists(spaced_text))
def test_spaced_scripts_match_a_regular_expression(texts):
    word = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
    assert Tokenizer()(texts).to_lists() == [word.findall(normalize_text(text)) for text in texts]


@given(st.text())
def test_composed_and_decomposed_text_agree(text):
    assert tokenize(unicodedata.normalize("NFD", text)) == tokenize(unicodedata.normalize("NFC", text))


@given(st.lists(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20))))
def test_token_lists_are_used_as_given(lists):
    assert Tokenizer()(lists).to_lists() == lists


def test_words_with_common_prefix_get_distinct_ids():
    lists = [[f"prefix-shared-{i * j % 70_001}" for i in range(2000)] for j in range(100)]
    with ThreadPool(3) as pool:
        tokens = Tokenizer()(lists, pool)
    assert tokens.to_lists() == lists
    assert tokens.words == list(dict.fromkeys(word for words in lists for word in words))


def test_strings_and_token_lists_may_be_mixed():
    assert Tokenizer()(["A b", ["A b"], "c"]).to_lists() == [["a", "b"], ["A b"], ["c"]]


def test_stop_words_are_removed_before_stemming():
    settings = {"stop_words": resolve_stop_words(["The", "being"]), "stemmer": "english"}
    assert tokenize("The foxes being running", **settings) == ["fox", "run"]


def test_custom_tokenizer_receives_normalized_text():
    assert tokenize("Sci-Fi, too", split=str.split) == ["sci-fi,", "too"]


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ("red fox", "list of documents"),
        (["fox", None], "position 1"),
        (["fox", float("nan")], "position 1"),
        ([b"fox"], "position 0"),
        (["fox", ["a", 3]], "position 1"),
        ([["a\0b"]], "null character"),
        (np.array([["a"], ["b"]]), "not a table"),
        (7, "not int"),
    ],
)
def test_invalid_input_error_names_the_cause(documents, message):
    with pytest.raises(DocembedError, match=message):
        Tokenizer()(documents)


@pytest.mark.parametrize("repeat_count", [1, 1000])
def test_document_above_length_limit_is_rejected(monkeypatch, repeat_count):
    monkeypatch.setattr(validation, "MAX_DOCUMENT_LENGTH", 10)
    with pytest.raises(DocembedError, match=r"position 1.*limit of 10"):
        Tokenizer()(["short", "far too long a text"] * repeat_count)


documents = st.lists(st.lists(st.sampled_from("abcde"), max_size=12), min_size=1, max_size=12)


@given(documents, documents, st.sampled_from([(1, 1), (1, 2), (1, 3), (2, 3), (3, 3)]), st.integers(1, 3))
def test_ngram_counts_match_count_vectorizer(train_documents, test_documents, ngram_range, min_count):
    analyze = CountVectorizer(token_pattern=r"\w", ngram_range=ngram_range).build_analyzer()
    counts = Counter(term for words in train_documents for term in analyze(" ".join(words)))
    expected = {term: count for term, count in counts.items() if count >= min_count}
    if not expected:
        with pytest.raises(DocembedError):
            fit_vocabulary(train_documents, min_count, ngram_range)
        return
    vocabulary = fit_vocabulary(train_documents, min_count, ngram_range)
    assert dict(zip(vocabulary.names, vocabulary.counts, strict=True)) == expected
    assert list(vocabulary.counts) == sorted(expected.values(), reverse=True)
    bags, term_counts = vocabulary.encode(Tokenizer()(test_documents), ThreadPool(1)).bags(ThreadPool(1))
    for row, words in enumerate(test_documents):
        actual = {vocabulary.names[bags.ids[p]]: term_counts[p] for p in range(*bags.offsets[row : row + 2])}
        assert actual == Counter(term for term in analyze(" ".join(words)) if term in expected)


def test_max_features_keeps_the_most_frequent():
    assert fit_vocabulary(["a b b c c c"], 1, max_features=2).names == ["c", "b"]


def fit_vocabulary(texts, *args, **kwargs):
    dataset = LocalDataset(Tokenizer()(texts), Tokenizer(), ThreadPool(1))
    return counting.build_vocabulary(dataset.count_words(), dataset.count_ngrams, *args, **kwargs)


def test_stemmer_version_is_recorded_only_when_known():
    tokenizer = Tokenizer(stemmer="english")
    assert pickle.loads(pickle.dumps(tokenizer)).stemmer_version == importlib.metadata.version("pystemmer")
    assert Tokenizer().stemmer_version is None
    del vars(tokenizer)["stemmer_version"]  # as in a pickle of 0.1.0
    assert pickle.loads(pickle.dumps(tokenizer)).stemmer_version is None


@pytest.mark.parametrize(
    "documents",
    [
        [("the plot was far too slow", "negative")],
        [["negative", "the plot was far too slow"]] * 3,
        [("far too slow", "negative")] * 20,
        np.array([("这部电影的情节太慢了" * 4, "negative")] * 8),
        [("far too slow", 0)],
        [(["far", "too", "slow"], "negative")],
    ],
)
def test_text_label_pairs_are_rejected(documents):
    with pytest.raises(DocembedError, match=r"\(text, label\) pairs"):
        Tokenizer()(iter(documents))


@pytest.mark.parametrize(
    "documents",
    [
        [("new york city", "hotels")],
        [("new york", "hotels")] * 20,
        [("see", "https://example.org/a/long/path/to/a/page")],
        [("the lord of the rings", "trilogy"), ("a", "b", "c")],
    ],
)
def test_documents_of_two_tokens_are_accepted(documents):
    assert Tokenizer()(documents).to_lists() == list(map(list, documents))


def test_string_subclasses_are_tokenized_as_strings():
    assert Tokenizer()([np.str_("Red fox"), "Hen"]).to_lists() == [["red", "fox"], ["hen"]]
