"""Access to the Markdown pages of the manual."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
)


def read_page(name):
    return (ROOT / name).read_text(encoding="utf-8")
