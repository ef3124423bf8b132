"""Made-up news in English and Chinese, for trying rmir. None of it happened."""

from pathlib import Path

SAMPLE = Path(__file__).with_name("sample.jsonl")
