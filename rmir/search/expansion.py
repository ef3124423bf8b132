"""Query expansion by pseudo-relevance feedback."""

from collections import Counter
from collections.abc import Sequence

from rmir.analysis.words import split_words
from rmir.index.records import Vectors, decode_surface_forms
from rmir.storage.full_text import Clause, Phrase

_MAX_EXPANSION_TERMS = 8


def compute_expansion(vectors: Vectors, scores: Sequence[float], query_phrases: Clause) -> Clause:
    """Return the top words of a relevance model, excluding the stems of `query_phrases`.

    P(w|R) is proportional to the sum over stories D of P(w|D) P(D|Q) (Lavrenko and Croft, 2001).
    P(w|D) comes from the normalized term weights in `vectors`, which already discount frequent
    words, and P(D|Q) from `scores`, which has one value per vector.
    """
    model: dict[str, float] = {}
    document_frequencies: Counter[str] = Counter()
    for vector, surface_forms, story_score in zip(
        vectors, decode_surface_forms(vectors), scores, strict=True
    ):
        weights = vector["weights"][: vector["size"]].tolist()
        for surface_form, weight in zip(surface_forms, weights, strict=False):
            for word in split_words(surface_form):
                model[word] = model.get(word, 0) + story_score * weight / sum(weights)
                document_frequencies[word] += 1
    candidates = [word for word in model if len(word) > 1 and not word[0].isdigit()]
    # Terms that occur in several feedback stories rank above terms that occur in one.
    candidates.sort(key=lambda word: (document_frequencies[word] == 1, -model[word]))
    seen_terms = {term for phrase in query_phrases for term in Phrase(phrase.words).terms}
    expansion = []
    for phrase in (Phrase((word,)) for word in candidates):
        if not seen_terms.issuperset(phrase.terms):
            seen_terms.update(phrase.terms)
            expansion.append(phrase)
    return tuple(expansion[:_MAX_EXPANSION_TERMS])
