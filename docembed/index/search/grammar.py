"""The query grammar, in which no text is an error. `docs/searching.md` describes it.

query  = clause*
clause = atom ("OR" atom)*
atom   = ["-"] (phrase | word ["*"])
"""

from dataclasses import dataclass, replace

from docembed.index.search.question_words import find_question_words
from docembed.index.word_forms import COMPOUND, LETTER
from docembed.text.normalization import compile_pattern

# In scripts without spaces, a word is a whole clause.
_WORD = rf"{COMPOUND}|[^\x00-\x7f\s\p{{P}}{LETTER}]++"
# A quotation mark after a word or a number, such as an inch mark, opens no phrase.
_PHRASE = rf'(?<![{LETTER}.!?)])(?!(?<=\d )"(?!\S))["“„«](?P<phrase>[^"“”„«»]*+)["”“»]'
_PREFIX_MARK = rf"(?P<star>\*(?![*{LETTER}]))?"
_ATOM = rf"(?P<minus>(?<!\S)-)?(?:{_PHRASE}|(?P<word>{_WORD}){_PREFIX_MARK})"
_MIN_SENTENCE_WORDS, _MIN_PUNCTUATED_SENTENCE_WORDS = 7, 3  # outside quotation marks


@dataclass(frozen=True)
class Atom:
    words: tuple[str, ...]
    start: int  # of its text in the query, with any operators
    stop: int
    clause: int = 0  # equal for the alternatives of an OR
    is_quoted: bool = False
    is_required: bool = False  # its clause must occur
    is_excluded: bool = False
    is_prefix: bool = False
    is_short_prefix: bool = False  # one letter and a star, which is searched as a word
    is_question_word: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.words)


def parse_query(text: str, language: str | None = None, plain: bool = False) -> list[Atom]:
    """With `plain`, every atom is a word."""
    if plain:
        matches = enumerate(compile_pattern(_WORD).finditer(text))
        atoms = [Atom((match[0],), *match.span(), clause) for clause, match in matches]
        return _mark_question_words(atoms, language)
    atoms = _mark_question_words(_group_alternatives(_scan_atoms(text)), language)
    if all(atom.is_excluded for atom in atoms):  # such as the name of an option
        atoms = [replace(atom, is_excluded=False) for atom in atoms]
    if _is_sentence(text, atoms):
        last = max(index for index, atom in enumerate(atoms) if not atom.is_excluded)
        return [replace(atom, is_excluded=False) for atom in atoms[:last]] + atoms[last:]
    required = {atom.clause for atom in atoms if atom.is_quoted and not atom.is_excluded}
    return [replace(atom, is_required=True) if atom.clause in required else atom for atom in atoms]


def _scan_atoms(text: str) -> list[Atom]:
    atoms = []
    for match in compile_pattern(_ATOM).finditer(text):
        if (word := match["word"]) is not None:
            is_long = len(word) > 1 or not word.isascii()  # not "-v" or "a*"
            is_excluded = bool(match["minus"]) and is_long and word[0].isalpha()
            has_star = bool(match["star"]) and text[match.start() - 1 : match.start()] != "*"
            atoms.append(
                Atom(
                    (word,),
                    *match.span(),
                    is_excluded=is_excluded,
                    is_prefix=has_star and is_long,
                    is_short_prefix=has_star and not is_long and word.isalpha(),
                )
            )
        elif words := tuple(compile_pattern(_WORD).findall(match["phrase"])):
            atoms.append(Atom(words, *match.span(), is_quoted=True, is_excluded=bool(match["minus"])))
    return atoms


def _group_alternatives(atoms: list[Atom]) -> list[Atom]:
    """Number the clauses. An OR that is not between two included atoms is a word."""
    grouped: list[Atom] = []
    follows_operator = False
    for index, atom in enumerate(atoms):
        is_inner = bool(grouped) and index + 1 < len(atoms) and not follows_operator
        is_or = atom.words == ("OR",) and atom.stop - atom.start == len("OR")
        if is_or and is_inner and not (grouped[-1].is_excluded or atoms[index + 1].is_excluded):
            follows_operator = True
            continue
        grouped.append(replace(atom, clause=grouped[-1].clause if follows_operator else index))
        follows_operator = False
    return grouped


def _mark_question_words(atoms: list[Atom], language: str | None) -> list[Atom]:
    words = ["" if atom.is_quoted or atom.is_excluded or atom.is_prefix else atom.text for atom in atoms]
    indexes = find_question_words(words, language)
    if all(index in indexes or atom.is_excluded for index, atom in enumerate(atoms)):
        return atoms
    return [replace(atom, is_question_word=True) if n in indexes else atom for n, atom in enumerate(atoms)]


def _is_sentence(text: str, atoms: list[Atom]) -> bool:
    word_count = sum(not (atom.is_quoted or atom.is_excluded) for atom in atoms)
    if len({atom.clause for atom in atoms}) < len(atoms):  # its author uses the syntax
        return False
    return word_count >= _MIN_SENTENCE_WORDS or (
        word_count >= _MIN_PUNCTUATED_SENTENCE_WORDS
        and (atoms[0].is_question_word or text.rstrip().endswith((".", "?", "!", "。", "？")))
    )
