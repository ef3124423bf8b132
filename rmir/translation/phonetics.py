"""Phonetic keys, which are equal for a Latin-script name and its Chinese transliteration.

A key is the class of the name's first vowel, then the classes of its consonants. Other vowels are
ignored, since Chinese inserts one after every consonant: Zelensky and ze-lian-si-ji share "eslnsk".
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice, product

MIN_KEY_LENGTH = 4  # a shorter key matches too many names
_MAX_KEY_COUNT = 4  # per transliteration

# Applied in order. An uppercase replacement is final.
_SPELLING_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("ph|v|w(?=h?[aeiouy])", "F"),
        ("x", "KS"),
        ("ch(?=[lr])", "K"),
        ("t?s?ch|[sz]h|t[sz]|d?j|z|c(?=[eiy])", "S"),
        ("kh", "H"),
        ("n(?=[bpm])", "M"),
        ("ng(?![aeioulr])", "N"),
        ("(?<![aeiouy])[cgq]h?|[cq]|g(?!h)", "K"),
        ("(?<![^aeiouy\n])h(?=[aeiouy])", "H"),
        ("r+(?=[aeiouy])", "L"),
        ("[aeiouyghrw]", ""),
    )
]
_VOWEL_CLASSES = {"a": "a", "e": "e", "i": "e", "y": "e", "o": "o", "u": "o"}
_REPEATED_LETTER = re.compile(r"(.)(?=\1)")
_SYLLABLE = re.compile("([zcs]h|[^aeiou]?)(.*?)(ng?)?")
# The consonants that a pinyin initial transliterates, most frequent first.
_CONSONANTS_BY_INITIAL = {
    **dict.fromkeys(("z", "c", "zh", "ch", "sh", "r"), ("s",)),
    **dict.fromkeys("jq", ("s", "k")),
    **{"x": ("s", "h"), "g": ("k",), "w": ("f",), "y": ("",)},
}
_CONSONANTS_BY_SYLLABLE = {"er": ("", "l"), "wu": ("", "f"), "ji": ("k", "s"), "rui": ("l",)}
_VOWELS_BY_RIME = {"ai": "ea", "ao": "oa", "ia": "a", "ua": "a", "iao": "o", "e": "eo", "a": "ao"}


def compute_latin_keys(names: Sequence[str]) -> list[str]:
    """Return the key of each of `names`, or "" if it is shorter than MIN_KEY_LENGTH."""
    # Each rule runs once, over all names.
    decomposed = unicodedata.normalize("NFKD", "\n".join([*names, ""]).lower())
    text = re.sub("[^a-z\n]", "", decomposed)
    vowels = re.findall("[^aeiouy\n]*(.?).*\n", text)
    for pattern, replacement in _SPELLING_RULES:
        text = pattern.sub(replacement, text)
    consonants = _merge_consonants(text.lower()).splitlines()
    keys = (
        _VOWEL_CLASSES.get(vowel, "") + rest for vowel, rest in zip(vowels, consonants, strict=True)
    )
    return [key if len(key) >= MIN_KEY_LENGTH else "" for key in keys]


def compute_pinyin_keys(syllables: Sequence[str]) -> list[str]:
    """Return the keys of the names that the toneless pinyin `syllables` may transliterate."""
    parts = [match.groups("") for match in map(_SYLLABLE.fullmatch, syllables) if match]
    alternatives: list[Sequence[str]] = []
    for index, (initial, _, coda) in enumerate(parts):
        default = _CONSONANTS_BY_INITIAL.get(initial, (initial,))
        alternatives.append(_CONSONANTS_BY_SYLLABLE.get(syllables[index], default))
        if coda:
            is_before_labial = index + 1 < len(parts) and parts[index + 1][0] in ("b", "p", "m")
            alternatives.append("m" if is_before_labial else "n")
    # These syllables usually stand for a bare consonant, as in te-lang-pu (Trump).
    has_cluster = syllables[0] in ("si", "shi", "ke", "ge", "te", "de", "bu", "pu", "fu")
    vowels = _get_vowel_classes(parts[0][1])
    if has_cluster and len(parts) > 1 and (syllables[0][0] == "s" or parts[1][0] == "l"):
        vowels = _get_vowel_classes(parts[1][1]) + vowels
    keys = dict.fromkeys(
        vowel + _merge_consonants("".join(consonants))
        for vowel, *consonants in islice(product(vowels, *alternatives), 4 * _MAX_KEY_COUNT)
    )
    return [key for key in keys if len(key) >= MIN_KEY_LENGTH][:_MAX_KEY_COUNT]


def _get_vowel_classes(rime: str) -> str:
    return _VOWELS_BY_RIME.get(rime) or _VOWEL_CLASSES.get(rime.removesuffix("r")[-1:], "e")


def _merge_consonants(consonants: str) -> str:
    """Drop the voicing and the repetitions in `consonants`."""
    return _REPEATED_LETTER.sub("", consonants.replace("b", "p").replace("d", "t"))
