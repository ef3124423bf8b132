"""Translates the words of a search query, in either direction."""

import re
from collections.abc import Set
from functools import cached_property, lru_cache

from rmir.translation.lexicon import (
    Glossary,
    Lexicon,
    load_bundled_names,
    read_sections,
    split_form,
    split_forms,
)

_MAX_ALTERNATIVES = 4
_MIN_WEIGHT, _MIN_WEIGHT_RATIO = 0.25, 0.6
_MAX_SCANNED_ENTRIES = 40
_INFLECTIONS = ("", "s", "es", "d", "ed", "ing")


class QueryTranslator:
    """Translates query words with the bundled lexicon and `glossary`. Words are normalized."""

    def __init__(self, glossary: Glossary) -> None:
        self._glossary, self._names = glossary, {**load_bundled_names(), **glossary}

    @cached_property
    def _lexicon(self) -> Lexicon:
        return _build_lexicon(tuple(self._glossary.items()))

    def find_regional_forms(self, word: str) -> list[str]:
        """Return the other Chinese forms of the name `word`. This does not load the dictionary."""
        return [
            name
            for name, english in self._names.items()
            if english == self._names.get(word) and name != word and min(len(name), len(word)) > 1
        ]

    def translate_chinese(self, word: str) -> list[str]:
        """Return English words or phrases, any of which may stand for `word`."""
        if word in self._names:
            return split_forms(self._names[word])
        weights, is_name = self._lexicon.translate_word(word)
        best = _select_best({key: value for key, value in weights.items() if key.isalpha()})
        # A part of a name, such as "new" in New York, does not identify it. A demonym does.
        return [key for key in best if key[:4] == best[0][:4] or not is_name]

    def translate_english(self, word: str, query_words: Set[str]) -> list[str]:
        """Return Chinese words, any of which may stand for `word`, one of `query_words`.

        A name of several words is translated if `query_words` has all of them.
        """
        if len(word) < 2 or not word[0].isalpha():
            return []
        names = [
            name
            for name, english in self._names.items()
            if len(name) > 1 and word in english.lower()
            for parts in map(split_form, split_forms(english))
            if word in parts and query_words >= set(parts)
        ]
        return list(dict.fromkeys(names)) or self._search_dictionary(word)

    def _search_dictionary(self, word: str) -> list[str]:
        weights: dict[str, float] = {}
        stems = {word.removesuffix(suffix) for suffix in _INFLECTIONS}
        forms = {
            word,
            *(stem + suffix for stem in stems if len(stem) > 3 for suffix in _INFLECTIONS),
        }
        # A pattern that starts with a literal is found much faster than one that starts with a set.
        prefix = min(forms & stems, key=len)
        endings = "|".join(sorted(re.escape(form.removeprefix(prefix)) for form in forms))
        pattern = re.compile(rf"{re.escape(prefix)}(?<=[\t ].{{{len(prefix)}}})(?:{endings}) (\d+)")
        text = read_sections()[1]
        # The entries are in descending order of frequency, so a later one is discounted.
        for rank, match in zip(range(_MAX_SCANNED_ENTRIES), pattern.finditer(text), strict=False):
            start = text.rfind("\n", 0, match.start()) + 1
            chinese = text[start : text.index("\t", start)]
            if len(chinese) > 1:
                weights.setdefault(chinese, int(match[1]) / 70 * 0.95**rank)
        # Search matches Chinese by substring, so a word that contains another adds nothing.
        best = _select_best(weights)
        return [word for word in best if not any(other in word for other in best if other != word)]


@lru_cache(maxsize=1)  # a report runs many queries with one glossary
def _build_lexicon(glossary_items: tuple[tuple[str, str], ...]) -> Lexicon:
    return Lexicon(dict(glossary_items))


def _select_best(weights: dict[str, float]) -> list[str]:
    threshold = max(_MIN_WEIGHT_RATIO * max(weights.values(), default=0), _MIN_WEIGHT)
    ranked = sorted(weights, key=lambda word: -weights[word])[:_MAX_ALTERNATIVES]
    return [word for word in ranked if weights[word] >= threshold]
