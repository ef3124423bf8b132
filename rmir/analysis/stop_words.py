"""The English and Chinese stop list."""

from functools import cache
from importlib.resources import files


@cache
def load_stop_words() -> frozenset[str]:
    lines = files("rmir.analysis").joinpath("stop_words.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
