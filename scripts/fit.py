"""Train the detector's default weights on labelled datasets."""

import re
from pathlib import Path

import msgspec
from corpus import build_parser, read_corpus

from rmir.training.trainer import train_classifiers

DEFAULT_WEIGHTS_PATH = Path(__file__).resolve().parent.parent / "rmir/detection/weights.json"


def format_weights(weights: object) -> str:
    """Return `weights` as JSON with one line per feature."""
    text = msgspec.json.format(msgspec.json.encode(weights), indent=1).decode()
    return re.sub(r"\[[^]]*\]", lambda match: "".join(match[0].split()), text) + "\n"


if __name__ == "__main__":
    parser = build_parser(__doc__)
    parser.add_argument("--out", type=Path, default=DEFAULT_WEIGHTS_PATH)
    options = parser.parse_args()
    if not options.feed and not (options.event and options.topic):
        parser.error("pass --feed, or both --event and --topic")
    options.out.write_text(
        format_weights(train_classifiers(read_corpus(options).build_training_sets())),
        encoding="utf-8",
    )
