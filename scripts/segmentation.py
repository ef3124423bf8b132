"""Compare `rmir segment` with NLTK's TextTiling on concatenated stories."""

import argparse
import re
import string
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from itertools import accumulate, islice, product
from pathlib import Path
from typing import Any

import numpy as np
import rjieba
from nltk.metrics.segmentation import pk, windowdiff
from nltk.tokenize import texttiling

from rmir.readers.reader import read_stories
from rmir.segmentation.segmenter import find_story_offsets
from rmir.utils.numeric import Array

HAN = re.compile("[\u4e00-\u9fff]")
# Datelines and credits reveal boundaries in print, but do not occur in speech.
BOILERPLATE = re.compile(
    r"\A[^\n]{0,60}\(Reuters\) -|\([^()]*(?:[Rr]eporting by|[Ee]diting by|编辑)[^()]*\)"
    r"|\A央视网消息\s*[(（]新闻联播[)）]\s*[:：]?"
)
SENTENCE_END = re.compile(r"[.?!。？！]\W*$")
BLOCK_SIZES = (3, 6, 12, 24)
PARAMETER_GRID = list(
    product((10, 20, 40, 80, 160), BLOCK_SIZES, (2, 6), (texttiling.LC, texttiling.HC))
)
STOP_WORDS = files("rmir.analysis").joinpath("stop_words.txt").read_text("utf-8").split()


type Setting = tuple[int, int, int, int]  # TextTiling's w, k, smoothing width and cutoff policy


class Transcript:
    def __init__(self, stories: list[list[str]], *, bare: bool) -> None:
        words = [word for story in stories for word in story]  # with trailing separators
        self.text, self.ends = "".join(words), np.cumsum([len(word) for word in words])
        self.gold_boundaries = self.mark_boundaries(
            list(accumulate(sum(map(len, story)) for story in stories))
        )
        self.window = round(len(words) / len(stories) / 2)
        # TextTiling splits only at paragraphs: end one per sentence, or per 10 words if `bare`.
        parts = [
            encode_word(word)
            + ("\n\n" if (word_number % 10 == 0 if bare else SENTENCE_END.search(word)) else " ")
            for word_number, word in enumerate(words, 1)
        ]
        self.tiling_text, self.tiling_ends = "".join(parts), np.cumsum(list(map(len, parts)))

    def mark_boundaries(self, offsets: list[int], *, for_tiling: bool = False) -> Array:
        """Return 1 for each word that ends a segment, given the character `offsets`.

        With `for_tiling`, they index `tiling_text` instead of `text`.
        """
        boundaries = np.zeros(len(self.ends), np.int64)
        boundaries[np.searchsorted(self.tiling_ends if for_tiling else self.ends, offsets)] = 1
        boundaries[-1] = 0
        return boundaries

    def compute_errors(self, boundaries: Array) -> tuple[float, float]:
        """Return Pk and WindowDiff of `boundaries`, with a window of half the mean story length."""
        sums = np.pad([self.gold_boundaries, boundaries], ((0, 0), (1, 0))).cumsum(axis=1)
        expected, actual = sums[:, self.window :] - sums[:, : -self.window]
        return np.mean((expected > 0) != (actual > 0)), np.mean(expected != actual)


def build_transcript(texts: list[str], *, bare: bool) -> Transcript:
    stories = []
    for text in texts:
        text = BOILERPLATE.sub(" ", text)
        text = re.sub(r"[^\w\s]", "", text).lower() if bare else text
        if HAN.search(text):
            stories.append(rjieba.cut("".join(text.split())))
        else:
            stories.append([f"{word} " for word in text.split()])
    return Transcript(stories, bare=bare)


@cache
def encode_word(word: str) -> str:
    """Encode a Chinese `word` in the letters a to z, since TextTiling drops other characters."""
    letters = word.encode().hex().translate(str.maketrans(string.digits, "ghijklmnop"))
    return letters if HAN.search(word) else word.strip()


class CountingTokenizer(texttiling.TextTilingTokenizer):
    """Captures TextTiling's cumulative term counts, for reuse across the parameter grid."""

    def _block_comparison(self, tokseqs: list[Any], token_table: dict[str, Any]) -> list[float]:
        counts = np.zeros((len(tokseqs) + 1, len(token_table)), np.float32)
        for column, field in enumerate(token_table.values()):
            for row, count in field.ts_occurences:
                counts[row + 1, column] += count
        self.sums = counts.cumsum(axis=0)
        raise StopIteration


@cache
def compute_gap_scores(text: str, w: int) -> dict[int, list[float]]:
    """Return TextTiling's gap scores for `text` and pseudosentence size `w`, by block size.

    This is a vectorized form of NLTK's block comparison; `verify_against_nltk` compares the two.
    """
    counter = CountingTokenizer(w, stopwords=set(map(encode_word, STOP_WORDS)))
    with suppress(StopIteration):
        counter.tokenize(text)
    sums, scores = counter.sums, {}
    gaps = np.arange(len(sums) - 2)
    for k in BLOCK_SIZES:
        sizes = np.where(gaps < k - 1, gaps + 1, np.minimum(k, len(gaps) - gaps))
        left = sums[gaps + 1] - sums[gaps + 1 - sizes]
        right = sums[np.minimum(gaps + 1 + sizes, len(sums) - 1)] - sums[gaps + 1]
        norms = np.vecdot(left, left).astype(float) * np.vecdot(right, right)
        scores[k] = (np.vecdot(left, right) / np.sqrt(norms).clip(min=1)).tolist()
    return scores


def build_tokenizer(setting: Setting) -> Any:
    w, k, smoothing, cutoff = setting
    stop_words = set(map(encode_word, STOP_WORDS))
    return texttiling.TextTilingTokenizer(
        w, k, stopwords=stop_words, smoothing_width=smoothing, cutoff_policy=cutoff
    )


def run_text_tiling(transcript: Transcript, setting: Setting) -> Array:
    tokenizer, text = build_tokenizer(setting), transcript.tiling_text
    depths = tokenizer._depth_scores(
        tokenizer._smooth_scores(compute_gap_scores(text, tokenizer.w)[tokenizer.k])
    )
    gaps, breaks = tokenizer._identify_boundaries(depths), tokenizer._mark_paragraph_breaks(text)
    offsets = tokenizer._normalize_boundaries(text, gaps, breaks)
    return transcript.mark_boundaries([offset for offset in offsets if offset], for_tiling=True)


def measure_cpu_time[T](function: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def compare_segmenters(transcripts: list[Transcript]) -> Setting:
    """Print both segmenters' errors on `transcripts`, and return TextTiling's best setting."""
    tiling_errors = np.mean(
        [
            [
                transcript.compute_errors(run_text_tiling(transcript, setting))
                for setting in PARAMETER_GRID
            ]
            for transcript in transcripts
        ],
        0,
    )
    rmir_errors = np.mean(
        [
            transcript.compute_errors(
                transcript.mark_boundaries(find_story_offsets(transcript.text)[1:])
            )
            for transcript in transcripts
        ],
        0,
    )
    for name, rmir_error, column in zip(
        ("Pk", "WindowDiff"), rmir_errors, tiling_errors.T, strict=True
    ):
        best, setting = column.min(), PARAMETER_GRID[column.argmin()]
        print_line(
            f"{name}: rmir {rmir_error:.3f}, TextTiling {best:.3f} at {setting}, "
            f"ratio {rmir_error / best:.2f}"
        )
    return PARAMETER_GRID[tiling_errors[:, 0].argmin()]


def verify_against_nltk(transcript: Transcript, setting: Setting) -> None:
    """Time unmodified NLTK on `transcript` with `setting`, and check that our errors match."""
    tiles, nltk_seconds = measure_cpu_time(
        partial(build_tokenizer(setting).tokenize, transcript.tiling_text)
    )
    boundaries = transcript.mark_boundaries(list(accumulate(map(len, tiles))), for_tiling=True)
    strings = ["".join(map(str, row)) for row in (transcript.gold_boundaries, boundaries)]
    errors = [metric(*strings, transcript.window) for metric in (pk, windowdiff)]
    if not np.allclose(errors, transcript.compute_errors(run_text_tiling(transcript, setting))):
        raise SystemExit("This script's results differ from NLTK's own.")
    _, rmir_seconds = measure_cpu_time(partial(find_story_offsets, transcript.text))
    print_line(
        f"CPU for {len(boundaries):,} words: rmir {rmir_seconds:.3f} s, NLTK {nltk_seconds:.2f} s"
    )


def print_line(line: str) -> None:
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="a stream of stories")
    parser.add_argument(
        "--skip", type=int, default=20_000, help="number of leading stories to skip"
    )
    parser.add_argument("--transcripts", type=int, default=4)
    parser.add_argument("--stories", type=int, default=20, help="stories per transcript")
    parser.add_argument("--timed", type=int, default=100, help="time N and 10 N stories")
    parser.add_argument("--bare", action="store_true", help="remove punctuation and capitals")
    options = parser.parse_args()
    size, bare = options.stories, options.bare
    stream = (story.text for story in islice(read_stories(options.file), options.skip, None))
    texts = list(islice(filter(None, stream), max(size * options.transcripts, 10 * options.timed)))
    transcripts = [
        build_transcript(texts[n * size :][:size], bare=bare) for n in range(options.transcripts)
    ]
    verify_against_nltk(build_transcript(texts[:10], bare=bare), compare_segmenters(transcripts))
    for count in (options.timed, 10 * options.timed):
        text = build_transcript(texts[:count], bare=bare).text
        _, seconds = measure_cpu_time(partial(find_story_offsets, text))
        print_line(f"CPU for {count:,} stories, {len(text):,} characters: rmir {seconds:.2f} s")


if __name__ == "__main__":
    main()
