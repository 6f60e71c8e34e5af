"""The kernels from text to bags against plain Python, compiled and interpreted, on any number of threads."""

import sys
import unicodedata
from collections import Counter
from contextlib import contextmanager
from itertools import chain, pairwise

import numpy as np
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from docembed.backends.cpu import LocalDataset
from docembed.kernels import jit
from docembed.kernels.thread_pool import ThreadPool
from docembed.text import normalization
from docembed.text.counting import _sort_terms, build_vocabulary
from docembed.text.interning import PADDING, UNKNOWN, Interner, Spans
from docembed.text.normalization import normalize_text, normalize_texts
from docembed.text.tokenizer import Tokenizer

IDEOGRAPH = r"[[\p{L}\p{Nl}]&&[\p{Ideographic}\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Yi}]]"
UNSPACED = r"[\p{L}&&[\p{Line_Break=Complex_Context}\p{Javanese}\p{Balinese}]]"
EMOJI = r"[\p{Emoji_Presentation}--\p{Emoji_Component}]"
LETTER = rf"[[\p{{L}}\p{{N}}]--{IDEOGRAPH}--{UNSPACED}--{EMOJI}--\u02bc]"
SEGMENT = regex.compile(
    rf"({LETTER}[{LETTER}\p{{M}}]*|{EMOJI}\p{{M}}*)|({IDEOGRAPH}\p{{M}}*)+|({UNSPACED}\p{{M}}*)+", regex.V1
)
# Case folding, expansion, composition, reordering, invisible characters, surrogates and each script class.
ALPHABET = "aAiIzZ@[`{09 .\0éÉßẞİıΣςᾳǅ½´…™ﬁﷺ㍿Ｆｶﾞㄱㅏ가\u1100\u1161\u11a8"
ALPHABET += "\u0301\u0307\u0323\u0345\u09c7\u09be\u00ad\u200b"
ALPHABET += "\u200d\ufe0f\U000e0100\ud800\u02bc中文かー\U00020000กขัำ😀🏽\U00016d63\U00016d67\U0010ffff"
texts_strategy = st.lists(st.text(st.sampled_from(ALPHABET), max_size=12) | st.text(max_size=30), max_size=12)


def tokenize_reference(text):
    tokens = []
    for match in SEGMENT.finditer(normalize_text(text)):
        words, ideographs, letters = match.captures(1, 2, 3)
        tokens += words + ideographs[:1]
        tokens += chain.from_iterable((first + second, second) for first, second in pairwise(ideographs))
        tokens += [first + second for first, second in pairwise(letters)] or letters
    return tokens


def to_lists(corpus, values=None):
    values = corpus.ids if values is None else values
    return [values[start:stop].tolist() for start, stop in pairwise(corpus.offsets)]


@contextmanager
def configure_execution(mode):
    """Force compilation or interpretation, with tasks so small that any input has several."""
    limits = "documents._CHUNK_LENGTH corpus._TOKENS_PER_TASK vocabulary._TOKENS_PER_TASK"
    limits += " documents._FIRST_CHUNK_LENGTH counting._TOKENS_PER_TASK"
    limits += " counting._MIN_TOKENS_PER_BUCKET ngrams._NGRAMS_PER_BATCH"
    with pytest.MonkeyPatch.context() as patch:
        for limit in limits.split():
            patch.setattr(f"docembed.text.{limit}", 10)
        patch.setattr("docembed.text.tokenizer._MAX_INITIAL_CAPACITY", 1)
        patch.setattr("docembed.text.documents._MIN_BULK_COUNT", 1)
        if mode == "compiled":
            patch.setattr(jit._TieredKernel, "_interpreted_seconds", np.inf)
        else:
            patch.setattr(
                jit._TieredKernel, "__call__", np.errstate(over="ignore")(jit._LazyFunction.__call__)
            )
        yield


execution_modes = pytest.mark.parametrize(
    ("mode", "thread_count"), [("interpreted", 1), ("compiled", 1), ("compiled", 3)]
)


@execution_modes
@given(texts_strategy, st.sampled_from([list, iter]))
def test_tokens_and_ids_match_reference(mode, thread_count, texts, container):
    expected = list(map(tokenize_reference, texts))
    with configure_execution(mode), ThreadPool(thread_count) as pool:
        tokens = Tokenizer()(container(texts), pool)
    assert tokens.to_lists() == expected
    assert tokens.words == list(dict.fromkeys(chain.from_iterable(expected)))
    assert tokens.corpus.size == len(tokens.words)


def test_table_normalization_matches_definition_for_all_character_pairs():
    texts = [first + second for first in ALPHABET for second in ALPHABET]
    characters = [chr(code) for code in range(sys.maxunicode + 1)]
    texts += [f"a{c}" for c in characters if unicodedata.combining(c) or c.casefold() != c]
    for character in filter(unicodedata.decomposition, characters):
        parts = [
            chr(int(code, 16)) for code in unicodedata.decomposition(character).split() if code[0] != "<"
        ]
        texts += [f"a{character}", "".join(parts)]
    expected = [normalize_text(text).encode(errors="replace") for text in texts]
    data, sizes = normalize_texts(texts)
    assert sizes.tolist() == list(map(len, expected))
    assert data[:-PADDING].tobytes() == b"".join(expected)


def test_precomposed_text_is_not_normalized_in_python(monkeypatch):
    texts = ["Café ‘Straße’ ½…", "ΟΔΟΣ 中文 한국어 ❤\ufe0f"]
    expected = Tokenizer()(texts).to_lists()
    monkeypatch.setattr(normalization, "normalize_text", None)
    assert Tokenizer()(texts).to_lists() == expected


@execution_modes
@settings(max_examples=30)
@given(
    st.lists(st.lists(st.sampled_from("aaabbcdefg"), max_size=15), max_size=10),
    st.sampled_from([(1, 1), (1, 2), (2, 3), (1, 5)]),
    st.sampled_from([None, 3]),
)
def test_vocabulary_and_bags_match_reference(mode, thread_count, documents, ngram_range, max_features):
    documents, (min_n, max_n) = [*documents, ["a"] * 6, []], ngram_range
    with configure_execution(mode), ThreadPool(thread_count) as pool:
        dataset = LocalDataset(Tokenizer()(documents, pool), Tokenizer(), pool)
        vocabulary = build_vocabulary(
            dataset.count_words(), dataset.count_ngrams, 2, ngram_range, max_features
        )
        corpus = vocabulary.encode(dataset.tokens, pool)
        bags, bag_counts = corpus.bags(pool)
        counts, document_counts = corpus.counts(pool), corpus.count_documents(pool)
    ngrams = [
        [
            tuple(words[i : i + n])
            for i in range(len(words))
            for n in range(min_n, max_n + 1)
            if words[i + n - 1 :]
        ]
        for words in documents
    ]
    totals = Counter(chain.from_iterable(ngrams))
    terms = sorted(
        (term for term in totals if totals[term] >= 2),
        key=lambda term: (
            -totals[term],
            len(term),
            [dataset.tokens.words.index(word) for word in term[::-1]],
        ),
    )[:max_features]
    assert vocabulary.names == [" ".join(term) for term in terms]
    assert set(vocabulary.words) == set(chain.from_iterable(terms))
    assert vocabulary.counts.tolist() == counts.tolist() == [totals[term] for term in terms]
    expected = [[terms.index(term) for term in document if term in terms] for document in ngrams]
    assert to_lists(corpus) == expected
    assert to_lists(bags) == [list(Counter(ids)) for ids in expected]
    assert to_lists(bags, bag_counts) == [list(Counter(ids).values()) for ids in expected]
    assert document_counts.tolist() == [sum(term in document for document in ngrams) for term in terms]


def test_term_order_matches_lexsort_when_packed_keys_would_overflow():
    random, word_count = np.random.default_rng(0), 2**31 - 1
    terms = np.unique(random.choice([-1, 0, 7, word_count - 1], (300, 5)).astype(np.int32), axis=0)
    counts = random.integers(1, 4, len(terms))
    assert _sort_terms(terms, counts, word_count).tolist() == np.lexsort((*terms.T, -counts)).tolist()


@pytest.mark.parametrize("mode", ["interpreted", "compiled"])
def test_interner_distinguishes_strings_that_differ_in_one_byte_or_in_size(mode):
    strings = [bytes(size) for size in range(27)]
    strings += [
        bytes(index) + b"\xff" + bytes(size - index - 1) for size in range(27) for index in range(size)
    ]
    offsets = np.cumsum([0, *map(len, strings)])
    edges = np.column_stack([offsets[:-1], offsets[1:]])
    data = np.frombuffer(b"".join(strings) + b"\xaa" * PADDING, np.uint8).copy()
    interner = Interner(0)
    with configure_execution(mode):
        assert interner.add(Spans(edges[::2].copy(), data)).tolist() == list(range(len(strings[::2])))
        actual = interner.find(Spans(edges, data))
    assert actual.tolist() == [UNKNOWN if index % 2 else index // 2 for index in range(len(strings))]


SMALL_INPUT_SCRIPT = """
import sys, numpy as np
from docembed.kernels import jit
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.tokenizer import Tokenizer
from docembed.text.vocabulary import Vocabulary

def encode(text, terms):
    vocabulary = Vocabulary(["café", "fox"], np.array(terms, np.int32), np.ones(len(terms), np.int64))
    corpus = vocabulary.encode(Tokenizer(stemmer="english")([text]), ThreadPool(1))
    return corpus.bags(ThreadPool(1))[1].tolist()

default_threshold, jit._LOAD_THRESHOLD = jit._LOAD_THRESHOLD, np.inf
assert encode("Foxes, CAFÉ fox", [[0], [1]]) == [2, 1]
assert "numba" not in sys.modules
jit._LOAD_THRESHOLD = default_threshold
assert encode("the café fox " * 1500, [[0, -1], [0, 1]]) == [1500, 1500]
"""


def test_small_input_compiles_no_kernel(python, tmp_path):
    python(SMALL_INPUT_SCRIPT, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert not list(tmp_path.rglob("*.nbc"))
