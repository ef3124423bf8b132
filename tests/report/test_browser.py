"""The HTML report in Chromium, loaded from a file URL."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support.hostile import make_injection_stories
from support.news import load_sample

import rmir


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
        browser.close()


@pytest.mark.parametrize("method", ["build_briefing", "report"])
def test_briefing_and_dossier_fit_a_phone(page, tmp_path, method):
    output_path = tmp_path / "page.html"
    long_word_story = {"time": "2026-03-13", "title": f"Zorbium {'x' * 150}", "source": "y" * 99}
    with rmir.open(tmp_path / "news.db") as archive:
        archive.detect([*make_injection_stories(), long_word_story])
        getattr(archive, method)(out=output_path, query="zorbium")
    page.goto(output_path.as_uri())
    assert "<script>window.ran=1" in page.inner_text("body")
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_report_filters_offline_without_executing_injected_scripts(page, tmp_path):
    output_path = tmp_path / "page.html"
    with rmir.open(tmp_path / "news.db") as archive:
        archive.detect(load_sample() + make_injection_stories())
        topic_count = archive.report(output_path).shown.topics
    requests, console_messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))
    page.on("pageerror", console_messages.append)
    page.goto(output_path.as_uri())

    story = page.locator("li", has_text="Velmora quake flattens homes")
    assert not story.is_visible()
    page.locator(".topic", has=story).locator("summary").first.click()
    assert story.is_visible()

    for query, expected_count in [
        ("QUILLFEATHER", 1),
        ("竹简", 1),
        ("nowhere", 0),
        ("", topic_count),
    ]:
        page.fill("#filter", query)
        assert page.locator(".topic:visible").count() == expected_count
    page.fill("#filter", "zorbium")
    assert "<script>window.ran=1" in page.locator(".topic:visible").first.inner_text()

    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (requests, console_messages) == ([output_path.as_uri()], [])
