"""Korean attaches particles and endings to a word, so a query word matches the tokens that start with it."""

import re

_HANGUL_WORD = re.compile("[가-힣]+")
_PARTICLE = (
    "에서|에게|한테|께서|으로|부터|까지|보다|처럼|마다|이나|이랑|이다|입니다|하고|"
    "은|는|이|가|을|를|에|의|와|과|도|만|로|랑|들"
)
_PARTICLES = re.compile(f"(?:{_PARTICLE}){{0,3}}")


def is_hangul_word(word: str) -> bool:
    return bool(_HANGUL_WORD.fullmatch(word))


def strip_particles(word: str) -> str:
    """Of a noun's length, at least one syllable remains; two unless the particle cannot end a noun."""
    min_length = 1 if word.endswith(("을", "를", "은", "는", "에", "에서", "으로")) else 2
    lengths = range(min_length, len(word))
    return next((word[:length] for length in lengths if _PARTICLES.fullmatch(word, length)), word)


def is_inflection(token: str, base: str) -> bool:
    """For a `token` that starts with `base`. One syllable also starts many unrelated words."""
    return len(base) > 1 or bool(_PARTICLES.fullmatch(token, 1))
