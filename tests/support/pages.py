"""Parses an HTML or Markdown page into its tags, attributes and text."""

from html.parser import HTMLParser
from pathlib import Path

from markdown_it import MarkdownIt


class ParsedReport(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        source = Path(path).read_text(encoding="utf-8")
        self.feed(MarkdownIt().render(source) if path.endswith(".md") else source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data
