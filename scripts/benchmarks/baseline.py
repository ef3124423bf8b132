"""The speed baseline: single-pass clustering by the nearest earlier neighbor under TF-IDF.

Usage: baseline.py FILE. The timing covers tokenization, weighting and clustering. It excludes
imports, loading dictionaries and parsing the file, and nothing is stored.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import jieba
import numpy as np
from nltk.stem.snowball import EnglishStemmer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

WINDOW_SIZE = 2000  # stories
BATCH_SIZE = 500
COSINE_THRESHOLD = 0.3

_WORD_PATTERN = re.compile(r"\w{2,}")
_HAN_PATTERN = re.compile(r"[\u4e00-\u9fff]")
_stem_word = cache(EnglishStemmer().stem)


def tokenize_english(text: str) -> list[str]:
    return [
        _stem_word(word)
        for word in _WORD_PATTERN.findall(text.lower())
        if word not in ENGLISH_STOP_WORDS
    ]


def tokenize_chinese(text: str) -> list[str]:
    return [word for word in jieba.cut(text.lower()) if len(word) >= 2 and word.isalnum()]


def cluster_texts(texts: list[str], tokenizers: list[Callable[[str], list[str]]]) -> list[int]:
    vectorizer = TfidfVectorizer(
        analyzer=lambda row: tokenizers[row](texts[row]), sublinear_tf=True, dtype=np.float32
    )
    matrix, labels = vectorizer.fit_transform(range(len(texts))), []
    for batch_start in range(0, len(texts), BATCH_SIZE):
        window_start, batch_end = max(batch_start - WINDOW_SIZE, 0), batch_start + BATCH_SIZE
        cosines = (matrix[batch_start:batch_end] @ matrix[window_start:batch_end].T).toarray()
        for row, scores in enumerate(cosines, batch_start):
            start = max(row - WINDOW_SIZE, 0)
            window_scores = scores[start - window_start : row - window_start]
            is_match = (
                row > 0 and window_scores[best_index := window_scores.argmax()] > COSINE_THRESHOLD
            )
            labels.append(labels[start + best_index] if is_match else row)
    return labels


def main(path: str) -> None:
    with Path(path).open("rb") as lines:
        rows = map(json.loads, lines)
        texts = [f"{row.get('title') or ''}\n{row.get('text') or ''}" for row in rows]
    tokenizers = [
        tokenize_chinese if _HAN_PATTERN.search(text[:100]) else tokenize_english for text in texts
    ]
    if tokenize_chinese in tokenizers:
        jieba.initialize()
    start_time = time.perf_counter()
    labels = cluster_texts(texts, tokenizers)
    rate = len(texts) / (time.perf_counter() - start_time)
    print(json.dumps({"stories_per_s": rate, "clusters": len(set(labels))}))  # noqa: T201


if __name__ == "__main__":
    main(*sys.argv[1:])
