"""Rebuild rmir/translation/lexicon.tsv.zst from CC-CEDICT and static multilingual word vectors.

    pip install huggingface_hub safetensors tokenizers
    python scripts/build_lexicon.py cedict_1_0_ts_utf-8_mdbg.txt.gz

CC-CEDICT is at https://www.mdbg.net/chinese/dictionary?page=cc-cedict. Its glosses provide the
translations. The word vectors rank a word's senses, and add the synonyms and recent words that the
dictionary lacks.
"""

import argparse
import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from compression import zstd
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import wordfreq
from huggingface_hub import hf_hub_download
from nltk.stem.snowball import EnglishStemmer
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from rmir.analysis.stop_words import load_stop_words
from rmir.analysis.words import split_words
from rmir.translation.phonetics import compute_latin_keys, compute_pinyin_keys

OUTPUT_PATH = Path(__file__).resolve().parent.parent / "rmir/translation/lexicon.tsv.zst"
VECTOR_MODEL = "minishlab/potion-multilingual-128M"
ENGLISH_VOCABULARY_SIZE, CHINESE_VOCABULARY_SIZE = 45_000, 70_000
NEIGHBOR_COUNT = 8
SENSE_DECAY = 0.9  # per sense, in dictionary order
MAX_TRANSLATIONS, MIN_PROBABILITY = 6, 0.08
MIN_TRANSLITERATION_RATE = 0.012  # of the entries that contain a character
HEADER = """\
# Adapted from CC-CEDICT ({date}), published by MDBG at https://cc-cedict.org, which is based on
# CEDICT, copyright 1997, 1998 Paul Andrew Denisowski. Glosses were reduced to weighted words, and
# extended with the nearest neighbors in {model} (MIT License).
# This file is licensed under CC BY-SA 4.0: https://creativecommons.org/licenses/by-sa/4.0/"""

ENTRY_PATTERN = re.compile(r"\S+ (\S+) \[(.*?)\] /(.*)/")
HAN_WORD = re.compile("[\u3400-\u9fff]+")
REFERENCE = re.compile(r"(?:variant of|see|abbr\. (?:for|of)|same as) (?:\S+\|)?([\u3400-\u9fff]+)")
NOTE = re.compile(
    r"CL:|(Taiwan|also) pr\.|see |used in |also written|classifier |surname |.*variant of"
)
GLOSS_MARKUP = {"sb", "sth", "etc", "lit", "fig", "esp", "abbr", "one", "oneself", "idiom"}
stem_word = cache(EnglishStemmer().stem)


class Entry(NamedTuple):
    word: str  # normalized to Simplified
    syllables: list[str]  # lowercase pinyin without tones
    senses: list[str]
    is_name: bool


def simplify_words(words: list[str]) -> list[str]:
    return [" ".join(split_words(word)) for word in words]


def read_entries(text: str) -> list[Entry]:
    rows = [match.groups() for match in map(ENTRY_PATTERN.match, text.splitlines()) if match]
    words = simplify_words([word.replace("·", "") for word, _, _ in rows])
    return [
        Entry(
            word,
            re.findall("[a-z]+", pinyin.lower()),
            re.split("[/;] *", re.sub(r"\([^()]*\)", lambda m: m[0].replace(";", ","), senses)),
            pinyin[0].isupper(),
        )
        for word, (_, pinyin, senses) in zip(words, rows, strict=True)
        if HAN_WORD.fullmatch(word)
    ]


def parse_sense(sense: str, is_name: bool) -> list[str]:
    """Return the content words of `sense`, without its usage notes and definition."""
    if is_name:
        sense = re.sub(r"^\(Tw\) surname ", "", sense)
    text = re.sub(r"\([^()]*\)|\[.*?\]", " ", sense).strip()
    if NOTE.match(text):
        return []
    if is_name:
        text = re.split(r",| in ", text.removeprefix("abbr. for "))[0]
    words = re.findall(r"[A-Za-z]{2,}", re.sub(r"\b([A-Z])\.(?=[A-Z]\b)", r"\1", text))
    if is_name:
        words = [word for word in words if word[0].isupper()] or words
    excluded = load_stop_words() | GLOSS_MARKUP
    return [word.lower() for word in words if word.lower() not in excluded]


def score_glosses(entries: list[Entry]) -> dict[str, dict[str, float]]:
    """Return scores by Chinese word and English word. Early and short senses score highest."""
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for entry in entries:
        senses = filter(None, (parse_sense(sense, entry.is_name) for sense in entry.senses))
        for rank, words in enumerate(senses):
            score = SENSE_DECAY**rank / len(words) ** 0.5
            for word in words:
                scores[entry.word][word] = max(score, scores[entry.word].get(word, 0))
    for entry in entries:
        if entry.word not in scores and (match := REFERENCE.search(entry.senses[0])):
            scores[entry.word] = scores.get(match[1], {})
    return scores


@cache
def load_vector_model() -> tuple[Tokenizer, np.ndarray]:
    """Return the tokenizer and the (token_count, dimension) vectors of VECTOR_MODEL."""
    table = load_file(hf_hub_download(VECTOR_MODEL, "model.safetensors"))["embeddings"]
    tokenizer = Tokenizer.from_file(hf_hub_download(VECTOR_MODEL, "tokenizer.json"))
    tokenizer.padding = None
    return tokenizer.compile(), table


def embed_words(words: list[str]) -> np.ndarray:
    """Return the unit vectors of `words`, centered on the mean of the first, frequent ones."""
    tokenizer, table = load_vector_model()
    word_boundary = tokenizer.encode("灪", add_special_tokens=False).ids[0]
    vectors = np.array(
        [
            table[[token for token in encoding.ids if token != word_boundary]].sum(axis=0)
            for encoding in tokenizer.encode_batch(words, add_special_tokens=False)
        ]
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    vectors -= vectors[:20_000].mean(axis=0)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def list_frequent_words(language: str, pattern: str, count: int) -> list[str]:
    words = filter(re.compile(pattern).fullmatch, wordfreq.iter_wordlist(language, "large"))
    return [word for word in words if word not in load_stop_words()][:count]


def find_nearest(cosines: np.ndarray) -> np.ndarray:
    return np.argpartition(cosines, -NEIGHBOR_COUNT)[-NEIGHBOR_COUNT:].copy()


class Candidate(NamedTuple):
    english: str
    gloss_score: float  # 0 if no gloss has the word
    cosine: float


def iter_candidates(glosses: dict[str, dict[str, float]]) -> Iterator[tuple[str, list[Candidate]]]:
    """Yield each Chinese word with its `glosses` and, if it is frequent, its nearest neighbors."""
    frequent_chinese = list_frequent_words("zh", HAN_WORD.pattern, CHINESE_VOCABULARY_SIZE)
    frequent_english = list_frequent_words("en", "[a-z]{2,}", ENGLISH_VOCABULARY_SIZE)
    chinese = list(dict.fromkeys([*simplify_words(frequent_chinese), *glosses]))
    gloss_words = (word for words in glosses.values() for word in words)
    english = list(dict.fromkeys([*frequent_english, *gloss_words]))
    english_indices = {word: index for index, word in enumerate(english)}
    chinese_vectors, english_vectors = embed_words(chinese), embed_words(english)
    for start in range(0, len(chinese), 1000):
        vectors = chinese_vectors[start : start + 1000]
        neighbors = np.zeros((len(vectors), 0), int)
        if start < CHINESE_VOCABULARY_SIZE:
            cosines = vectors @ english_vectors[:ENGLISH_VOCABULARY_SIZE].T
            neighbors = np.array([find_nearest(row) for row in cosines])
        for word, vector, nearest in zip(
            chinese[start : start + 1000], vectors, neighbors.tolist(), strict=True
        ):
            scores = glosses.get(word, {})
            indices = sorted({*nearest, *(english_indices[gloss] for gloss in scores)})
            word_cosines = (english_vectors[indices] @ vector).tolist()
            yield (
                word,
                [
                    Candidate(english[index], scores.get(english[index], 0), cosine)
                    for index, cosine in zip(indices, word_cosines, strict=True)
                ],
            )


def estimate_probability(word: str, candidate: Candidate, is_name: bool, has_gloss: bool) -> float:
    """Estimate P(an English story has `candidate` | its Chinese translation has `word`).

    The constants approximate the rates in parallel news articles.
    """
    cosine = max(candidate.cosine, 0)
    if candidate.gloss_score and is_name and len(word) > 1:
        return min(0.35 + 0.35 * candidate.gloss_score + 0.25 * cosine, 0.8)
    if candidate.gloss_score:
        probability = 0.07 + 0.13 * candidate.gloss_score + 0.6 * cosine**1.5
    else:
        # A rare neighbor mostly shares a subword with a true translation, by accident.
        prior = min(wordfreq.zipf_frequency(candidate.english, "en") / 4, 1) ** 3
        probability = prior * cosine**2 * (0.15 if is_name else 0.45 if has_gloss else 0.7)
    return probability / 2 if len(word) == 1 else probability


def select_translations(word: str, candidates: list[Candidate], is_name: bool) -> dict[str, float]:
    """Return the most probable translations of `word` in `candidates`, one for each stem."""
    glosses = [candidate.english for candidate in candidates if candidate.gloss_score]
    by_stem: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        by_stem[stem_word(candidate.english)].append(candidate)
    translations = {}
    for group in by_stem.values():
        best = max(group, key=lambda candidate: (candidate.gloss_score, candidate.cosine))
        best = best._replace(cosine=max(candidate.cosine for candidate in group))
        is_derived = any(len(gloss) > 4 and gloss[:4] == best.english[:4] for gloss in glosses)
        if is_name and is_derived and not best.gloss_score and best.cosine > 0.5:
            is_common = wordfreq.zipf_frequency(best.english, "en") > 3.3
            translations[best.english] = 0.5 * is_common  # a demonym: Mexico, Mexican
        else:
            translations[best.english] = estimate_probability(word, best, is_name, bool(glosses))
    ranked = sorted(translations.items(), key=lambda item: -item[1])[:MAX_TRANSLATIONS]
    return {english: value for english, value in ranked if value >= MIN_PROBABILITY}


def find_transliteration_characters(entries: list[Entry]) -> set[str]:
    """Return the characters that often spell foreign names in `entries`."""
    totals, counts = Counter[str](), Counter[str]()
    for entry in entries:
        totals.update(set(entry.word))
        words = parse_sense(entry.senses[0], True) if entry.is_name else []
        if words and words[-1] not in "".join(entry.syllables):
            is_match = compute_latin_keys(words)[-1] in compute_pinyin_keys(entry.syllables)
            counts.update(set(entry.word) if is_match else ())
    return {
        character
        for character, count in counts.items()
        if count >= MIN_TRANSLITERATION_RATE * totals[character]
    }


def build_lines(entries: list[Entry]) -> Iterator[str]:
    """Yield the lines of the lexicon, in the format that rmir/translation/lexicon.py reads."""
    is_name_by_word: dict[str, bool] = {}
    readings: dict[str, Counter[str]] = defaultdict(Counter)
    surnames: dict[str, str] = {}
    for entry in entries:
        is_name_by_word[entry.word] = entry.is_name and is_name_by_word.get(entry.word, True)
        if len(entry.word) == len(entry.syllables):
            for character, syllable in zip(entry.word, entry.syllables, strict=True):
                readings[character][syllable] += 10 if entry.is_name else 1
        if len(entry.word) == 1 and any(sense.startswith("surname ") for sense in entry.senses):
            surnames[entry.word] = entry.syllables[0]
    transliterating = find_transliteration_characters(entries)
    for word, candidates in iter_candidates(score_glosses(entries)):
        is_name = is_name_by_word.get(word, False) and len(word) > 1
        translations = select_translations(word, candidates, is_name)
        kind = "name" if is_name else "word" if word in is_name_by_word else "inferred"
        if translations:
            pairs = (f"{english} {round(100 * value)}" for english, value in translations.items())
            yield f"{word}\t{kind}\t{' '.join(pairs)}"
    yield ""
    for character, syllables in sorted(readings.items()):
        syllable, is_transliterating = syllables.most_common(1)[0][0], character in transliterating
        yield f"{character}\t{syllable}\t{surnames.get(character, '')}\t{is_transliterating:d}"


def write_lexicon(dictionary_text: str) -> None:
    date = re.search(r"#! date=([\d-]+)", dictionary_text)
    header = HEADER.format(date=date[1] if date else "unknown date", model=VECTOR_MODEL)
    text = "\n".join([header, "", *build_lines(read_entries(dictionary_text))])
    OUTPUT_PATH.write_bytes(zstd.compress(text.encode(), level=15))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dictionary", type=Path, help="CC-CEDICT, as text or gzip")
    path = parser.parse_args().dictionary
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        write_lexicon(file.read())
