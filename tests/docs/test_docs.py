"""The manual and the help pages match the product."""

import inspect
import re
import runpy
from annotationlib import Format

import pytest
from markdown_it import MarkdownIt
from support.command import isolated_directory, run_cli  # noqa: F401
from support.manual import PAGES, ROOT, read_page

from rmir import Archive

GENERATOR = runpy.run_path(str(ROOT / "scripts/document_commands.py"))
ARCHIVE_METHODS = [name for name in dir(Archive) if not name.startswith("_")]
METHOD_BY_COMMAND = {"briefing": "build_briefing", "split": "split_topic"}


@pytest.mark.parametrize("name", GENERATOR["get_commands"]())
def test_command_has_help_example_and_archive_method(name):
    assert f"rmir {name}" in run_cli(*name.split(), "--help").out.partition("Examples:")[2]
    assert METHOD_BY_COMMAND.get(name, name.replace(" ", "_")) in ARCHIVE_METHODS


def test_commands_page_is_up_to_date():
    assert read_page("docs/commands.md") == GENERATOR["render_page"](), (
        "run python scripts/document_commands.py"
    )


@pytest.mark.parametrize("name", ARCHIVE_METHODS)
def test_archive_method_signature_is_documented(name):
    signature = inspect.signature(getattr(Archive, name), annotation_format=Format.STRING)
    _, *parameters = signature.parameters.values()
    unannotated = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    expected = f"`{name}{inspect.Signature(unannotated)}`".replace("'", '"')
    assert expected in re.findall(rf"`{name}\(.*?\)`", read_page("docs/python.md"))


def get_links(name):
    return [
        child.attrs.get("href") or child.attrs["src"]
        for token in MarkdownIt().parse(read_page(name))
        for child in token.children or []
        if child.type in ("link_open", "image")
    ]


def get_anchors(path):
    tokens = MarkdownIt().parse(path.read_text(encoding="utf-8"))
    headings = [
        tokens[index + 1].content
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", PAGES)
def test_relative_links_resolve(name):
    for link in get_links(name):
        if "://" not in link:
            file, _, anchor = link.partition("#")
            target = (ROOT / name).parent / file if file else ROOT / name
            assert target.exists(), link
            assert not anchor or anchor in get_anchors(target), link


def test_readme_links_every_page():
    assert set(PAGES) - set(get_links("README.md")) == {"README.md"}


def test_architecture_lists_every_package_and_only_existing_files():
    text = read_page("ARCHITECTURE.md")
    for package in ROOT.glob("rmir/*/__init__.py"):
        assert f"`{package.parent.name}/`" in text
    for file in re.findall(r"`([\w/]+\.py)`", text):
        assert (ROOT / file).exists() or any(ROOT.glob(f"rmir/**/{file}")), file
