"""The Chinese-English lexicon: the bundled dictionary, the bundled names and a user's glossary.

lexicon.tsv.zst has three sections, separated by blank lines: its license; the words, most
frequent first (word, kind, then English words, each with a percentage); and the characters
(character, pinyin, pinyin as a surname, whether it spells foreign names). A kind is "name", "word"
or, without a dictionary entry, "inferred". scripts/build_lexicon.py generates the file.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from compression import zstd
from functools import cache
from importlib.resources import files
from itertools import compress, permutations
from typing import NamedTuple

import numpy as np

from rmir.analysis.cached_tables import load_character_table
from rmir.analysis.normalization import HAN, NORMALIZED_MASK, from_code_points, to_code_points
from rmir.translation.phonetics import MIN_KEY_LENGTH, compute_pinyin_keys

type Glossary = Mapping[str, str]  # Chinese word -> English forms, separated by commas

PHONETIC_PREFIX = "~"  # marks a phonetic key among English words
_WEIGHT_BY_PERCENTAGE = {str(percentage): min(percentage / 60, 1.0) for percentage in range(101)}
_MAX_NAMES_PER_BIGRAM = 6  # a more common bigram, such as 中国, identifies no name
_MAX_WORD_LENGTH = 8
_MAX_NAME_FRAGMENTS = 4  # per story
_NUMBER = re.compile(r"\d{1,6}(\.\d{1,3})?")


class Translation(NamedTuple):
    weights: dict[str, float]  # from 0 to 1, by English word or phonetic key
    is_name: bool


class _Dictionary(NamedTuple):
    indices: dict[str, int]  # by word
    kinds: list[str]  # by index; index -1 is for a word without an entry
    translations: list[str]  # by index
    pinyin: dict[str, str]
    surnames: dict[str, str]
    transliteration: re.Pattern[str]  # matches a run of characters that spell foreign names
    names: list[str]


def simplify_text(text: str) -> str:
    """Convert the Traditional characters of `text` to Simplified."""
    codes = to_code_points(text)
    entries = load_character_table().take(codes, mode="clip")
    return from_code_points(np.where(entries & HAN, entries & NORMALIZED_MASK, codes))


def split_forms(english: str) -> list[str]:
    """Return the alternative forms in `english`, a glossary value."""
    return [form.strip() for form in english.split(",") if form.strip()]


def split_form(form: str) -> list[str]:
    """Return the lowercase words of the English `form`."""
    return re.findall(r"\w+(?:\.\w\b)*", form.lower())


@cache
def load_bundled_names() -> dict[str, str]:
    lines = files(__package__).joinpath("names.tsv").read_text("utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {word: english for words, english in rows for word in words.split()}


@cache
def read_sections() -> list[str]:
    """Return the license, word and character sections of the dictionary file."""
    content = files(__package__).joinpath("lexicon.tsv.zst").read_bytes()
    return zstd.decompress(content).decode().split("\n\n")


@cache
def _load_dictionary() -> _Dictionary:
    _, words, characters = read_sections()
    # Splitting whole sections is several times faster than splitting each line.
    cells = words.replace("\t", "\n").split("\n")
    chinese, kinds, translations = cells[::3], cells[1::3], cells[2::3]
    cells = characters.replace("\t", "\n").split("\n")
    transliterating = "".join(compress(cells[::4], map("1".__eq__, cells[3::4])))
    return _Dictionary(
        dict(zip(chinese, range(len(chinese)), strict=True)),
        [*kinds, "inferred"],
        translations,
        dict(zip(cells[::4], cells[1::4], strict=True)),
        dict(zip(cells[::4], cells[2::4], strict=True)),
        re.compile(f"[{transliterating}]+"),
        [name for name in compress(chinese, map("name".__eq__, kinds)) if len(name) > 2],
    )


class Lexicon:
    """Translates Simplified Chinese words. `glossary` overrides the bundled entries."""

    def __init__(self, glossary: Glossary) -> None:
        self._dictionary = _load_dictionary()
        self._glossary = {**load_bundled_names(), **glossary}
        names_by_bigram: dict[str, list[str]] = defaultdict(list)
        for name in self._dictionary.names:
            for start in range(len(name) - 1):
                names_by_bigram[name[start : start + 2]].append(name)
        self._names_by_bigram = {
            bigram: names
            for bigram, names in names_by_bigram.items()
            if len(names) <= _MAX_NAMES_PER_BIGRAM
        }
        for name in sorted(self._glossary):
            for bigram in _iter_bigrams(name):
                self._names_by_bigram.setdefault(bigram, []).append(name)

    def translate_word(self, word: str) -> Translation:
        """Translate `word`. A Latin-script word or a number translates to itself."""
        if word[0] < "\u3400":
            return Translation(_rescale_number(word) | {word: 1.0}, not word[0].isdigit())
        if translation := self._look_up(word):
            return translation
        inferred = self._parse_entry(word).weights if word in self._dictionary.indices else {}
        phonetic = self._transliterate(word)
        weights = self._translate_parts(word, 0.5 if phonetic else 1.0)
        for source in (inferred, self._romanize(word), phonetic):
            weights |= {key: max(value, weights.get(key, 0)) for key, value in source.items()}
        return Translation(weights, bool(phonetic))

    def find_overlapping_names(self, word: str) -> list[str]:
        """Return the names, longest first, that segmentation may have cut `word` from."""
        if len(word) < 3 and word not in self._names_by_bigram:
            return []
        is_known = self.is_known(word)
        names = {
            name
            for bigram in _iter_bigrams(word)
            for name in self._names_by_bigram.get(bigram, ())
            if name != word and (word in name or not is_known)
        }
        return sorted(names, key=lambda name: (-len(name), name))

    def is_name_fragment(self, word: str) -> bool:
        """Return whether `word` is unknown and starts or ends like a transliteration."""
        return len(word) > 1 and not self.is_known(word) and len(self._get_sounds(word)) > 1

    def join_name_fragments(self, fragments: Sequence[str], words: Sequence[str]) -> list[str]:
        """Return the transliterations that each of `fragments` may form with another of `words`.

        A vector does not record word order, so both orders are returned.
        """
        is_transliteration = self._dictionary.transliteration.fullmatch
        parts = [
            word
            for word in words
            if word in fragments or (is_transliteration(word) and not self._is_common(word))
        ]
        return [
            self._get_sounds(first + second)
            for first, second in permutations(parts[:_MAX_NAME_FRAGMENTS], 2)
            if (first in fragments or second in fragments)
            and is_transliteration(first[-1] + second[0])
        ]

    def translate_sounds(self, word: str) -> Translation:
        """Translate `word` by its phonetic keys alone."""
        return Translation(self._transliterate(word), True)

    def _get_kind(self, word: str) -> str:
        return self._dictionary.kinds[self._dictionary.indices.get(word, -1)]

    def is_known(self, word: str) -> bool:
        """Return whether the glossary, the bundled names or the dictionary lists `word`."""
        return word in self._glossary or self._get_kind(word) != "inferred"

    def _is_common(self, word: str) -> bool:
        return len(word) > 1 and self._get_kind(word) == "word"

    def _look_up(self, word: str) -> Translation | None:
        if english := self._glossary.get(word):
            scale = 0.7 if len(word) == 1 else 1.0
            weights = {
                part: scale * (0.8 if parts[1:] else 1.0)
                for parts in map(split_form, split_forms(english))
                for part in parts
            }
            return Translation(weights, english != english.lower())
        return self._parse_entry(word) if self.is_known(word) else None

    def _parse_entry(self, word: str) -> Translation:
        index = self._dictionary.indices[word]
        fields = self._dictionary.translations[index].split()
        weights = zip(
            fields[::2], map(_WEIGHT_BY_PERCENTAGE.__getitem__, fields[1::2]), strict=True
        )
        return Translation(dict(weights), self._dictionary.kinds[index] == "name")

    def _translate_parts(self, word: str, scale: float) -> dict[str, float]:
        """Translate the longest known parts of `word`, weighted by `scale` and their length."""
        weights: dict[str, float] = {}
        start = 0
        while start < len(word):
            end = min(start + _MAX_WORD_LENGTH, len(word))
            while not (translation := self._look_up(word[start:end])) and end > start + 1:
                end -= 1
            fraction = scale * ((end - start) / len(word)) ** 0.5
            for english, weight in translation.weights.items() if translation else ():
                if fraction * weight > 0.15:
                    weights[english] = max(fraction * weight, weights.get(english, 0))
            start = end
        return weights

    def _romanize(self, word: str) -> dict[str, float]:
        """Return the pinyin spellings of `word` as a place name and as a personal name."""
        if not 2 <= len(word) <= 3:
            return {}
        syllables = [self._dictionary.pinyin.get(character, "") for character in word]
        if not all(syllables):
            return {}
        weights = {"".join(syllables): 0.8}
        if surname := self._dictionary.surnames.get(word[0]):
            if len(word) == 3:
                return {surname: 0.5, "".join(syllables[1:]): 0.8} | weights
            weights |= {surname: 0.3, syllables[1]: 0.3}
        return weights

    def _get_sounds(self, word: str) -> str:
        """Return the longest run of `word` that may spell a foreign name."""
        return max(self._dictionary.transliteration.findall(word), key=len, default="")

    def _transliterate(self, word: str) -> dict[str, float]:
        if len(sounds := self._get_sounds(word)[:_MAX_WORD_LENGTH]) < 2:
            return {}
        keys = compute_pinyin_keys([self._dictionary.pinyin[character] for character in sounds])
        return {PHONETIC_PREFIX + key: 0.6 if len(key) == MIN_KEY_LENGTH else 0.9 for key in keys}


def _iter_bigrams(word: str) -> Iterator[str]:
    return (word[start : start + 2] for start in range(len(word) - 1))


def _rescale_number(word: str) -> dict[str, float]:
    """Return the English forms of the number `word` if it counts 万 (1e4) or 亿 (1e8).

    380亿 is 38 billion, 1.2亿 is 120 million, 250万 is 2.5 million and 12万 is 120,000.
    """
    if not _NUMBER.fullmatch(word):
        return {}
    value = float(word)
    values = (
        value / 10 if value >= 10 else value * 100,
        value / 100 if value >= 100 else value * 1e4,
    )
    return {text: 0.7 for number in values if len(text := f"{number:g}") > 1}
