import pytest
from hypothesis import given
from hypothesis import strategies as st

from docembed.index.search.grammar import parse_query
from docembed.text.tokenizer import Tokenizer

PIECES = [*"\"“”«»'*-+#._?\0 \n", " OR ", " -", "sea", "Wi", "15", "é", "读书", "how ", "do ", "\ud800", "😀"]
queries = st.lists(st.sampled_from(PIECES), max_size=16).map("".join)


def format_atoms(query):
    """`+` marks a required atom, `!` an excluded one, `?` a question word, and `|` joins alternatives."""
    clauses = {}
    for atom in parse_query(query):
        flags = "+" * atom.is_required + "!" * atom.is_excluded + "?" * atom.is_question_word
        clauses.setdefault(atom.clause, []).append(flags + "_".join(atom.words) + "%" * atom.is_prefix)
    return " ".join(map("|".join, clauses.values()))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ('flood "river bank" -coast dam*', "flood +river_bank !coast dam%"),
        ('"a b" OR c OR "d" e', "+a_b|+c|+d e"),
        ("OR a or b OR", "OR a or b OR"),
        ('15" by 24"', "15 by 24"),
        ('an "open quote', "an open quote"),
        ("ls -l --all -5 x-ray - y", "ls l all 5 x-ray y"),
        ("*very* 2*3 a*", "very 2 3 a"),
        ('The so-called "dark matter" problem.', "The so-called dark_matter problem"),
        ("the result -oddly enough- held in each test", "the result oddly enough held in each test"),
        ('who wrote "to be or not"', "?who wrote +to_be_or_not"),
        ("how do I copy a tree", "?how ?do ?I copy a tree"),
        ("what is vitamin A", "?what ?is vitamin A"),
        ("WHO tin can doctor who", "WHO tin can doctor who"),
        ("the who", "the who"),
        ("他说“你好”", "他说 +你好"),
    ],
)
def test_query_is_parsed(query, expected):
    assert format_atoms(query) == expected


@given(queries | st.text())
def test_any_text_parses_into_ordered_atoms(query):
    atoms = parse_query(query)
    bounds = [offset for atom in atoms for offset in (atom.start, atom.stop)]
    assert bounds == sorted(bounds)
    assert not atoms or not all(atom.is_excluded or atom.is_question_word for atom in atoms)
    assert not any(atom.is_excluded and atom.is_required for atom in atoms)


@given(queries, st.booleans())
def test_no_token_but_operator_is_lost(query, plain):
    words = [word for atom in parse_query(query, plain=plain) for word in atom.words]
    actual, expected = Tokenizer()([" ".join(words), query]).to_lists()
    assert [token for token in actual if token != "or"] == [token for token in expected if token != "or"]


@given(queries)
def test_plain_query_has_only_words(query):
    for atom in parse_query(query, plain=True):
        assert not any([atom.is_quoted, atom.is_required, atom.is_excluded, atom.is_prefix])
