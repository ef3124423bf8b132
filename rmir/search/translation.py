"""Extends a query with translations, so that it matches stories in either language."""

from dataclasses import replace
from functools import cache

from rmir.analysis.language import detect_text_language
from rmir.facets import encode_language_facet
from rmir.search.query import QueryTerm, SearchQuery
from rmir.storage.full_text import Phrase
from rmir.storage.protocol import Store
from rmir.storage.records import SummaryFilter
from rmir.translation.glossary import load_glossary
from rmir.translation.queries import QueryTranslator

_MAX_TRANSLATED_WORDS = 32


def translate_query(store: Store, query: SearchQuery) -> SearchQuery:
    """Add translations to the single words of `query` that are not quoted.

    A word is translated only if `store` has stories in the other language.
    """
    if query.has_only_stop_words:
        return query
    translator = QueryTranslator(load_glossary(store))
    phrases = query.phrases + query.excluded
    eligible = [phrase for phrase in phrases if len(phrase.words) == 1][:_MAX_TRANSLATED_WORDS]
    query_words = {word for phrase in phrases for word in phrase.words}

    @cache
    def has_language(code: str) -> bool:
        summary_filter = SummaryFilter(facet_groups=((encode_language_facet(code),),))
        return bool(list(store.iter_summaries("topic", limit=1, summary_filter=summary_filter)))

    def translate_phrase(phrase: Phrase) -> list[str]:
        word = phrase.words[0]
        if phrase not in eligible:
            return []
        if detect_text_language(word) == "zh":
            english = translator.translate_chinese(word) if has_language("en") else []
            return english + translator.find_regional_forms(word)
        return translator.translate_english(word, query_words) if has_language("zh") else []

    def translate_term(term: QueryTerm) -> QueryTerm:
        return term.add_translations(
            text
            for phrase in term.alternatives
            if phrase not in query.quoted
            for text in translate_phrase(phrase)
        )

    return replace(
        query,
        terms=tuple(map(translate_term, query.terms)),
        excluded=translate_term(QueryTerm(query.excluded)).alternatives,
    )
