"""The words that make a query a question, and say nothing about its subject."""

from itertools import groupby
from typing import NamedTuple


class _WordClasses(NamedTuple):
    """Each is a list of words, separated by spaces."""

    interrogatives: str
    auxiliaries: str
    pronouns: str
    others: str


_WORD_CLASSES = {
    "english": _WordClasses(
        "how what when where which who whom whose why",
        "am is are was were do does did can could should would will shall must has have had want need",
        "i we you one me us it there anyone someone",
        "a an the to my our any s m be been please tell show many much about",
    ),
    "german": _WordClasses(
        "wie was wann wo wer wen wem warum wieso welche welcher welches",
        "ist sind kann können muss soll gibt habe hat wird",
        "ich wir man es",
        "ein eine einen der die das den mein meine meinen",
    ),
    "french": _WordClasses(
        "comment que qu quoi quand où qui pourquoi quel quelle quels quelles est-ce puis-je peut-on",
        "est sont peux peut faut dois",
        "je j on nous il",
        "un une le la les l des mon ma mes",
    ),
    "spanish": _WordClasses(
        "cómo qué cuándo dónde quién cuál cuáles",
        "es son puedo puede hay debo",
        "yo se me",
        "un una el la los las por mi",
    ),
}


def find_question_words(words: list[str], language: str | None) -> set[int]:
    """The indexes of the runs of function words that ask, such as "how do I" and "is there a".

    A single function word is kept, as in "tin can" and "doctor who", and so is an acronym such as WHO.
    """
    classes = _WORD_CLASSES.get(language or "", _WORD_CLASSES["english"])
    interrogatives, auxiliaries, pronouns, others = (set(names.split()) for names in classes)
    function_words = interrogatives | auxiliaries | pronouns | others
    has_lowercase = not "".join(words).isupper()
    keys = ["" if (has_lowercase and len(word) > 1 and word.isupper()) else word.lower() for word in words]
    indexes: set[int] = set()
    for is_function_word, group in groupby(range(len(keys)), lambda index: keys[index] in function_words):
        run = list(group) if is_function_word else []
        # In "what is vitamin A" and "type I is there", a capital letter follows the noun that it belongs to.
        if run and run[0] > 0 and words[run[0]].isupper() and has_lowercase:
            run = run[1:]
        run_words = {keys[index] for index in run}
        is_final_word = run == [len(keys) - 1]
        if (run_words & interrogatives and not is_final_word) or (
            run_words & auxiliaries and run_words & pronouns
        ):
            indexes.update(run)
    return indexes
