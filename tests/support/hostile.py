"""Made-up stories with injected markup, scripts and terminal escape sequences."""

MARKUP = (
    '</summary></title><script>window.ran=1</script><img src=x onerror="window.ran=1"> '
    "[click](javascript:window.ran=1) ![seen](pixel.png) <javascript:window.ran=1> "
    "\x1b[31m\u202e {{7*7}} *em* `code`"
)
UNSAFE_URLS = [
    "javascript:window.ran=1",
    " JaVa\tScript:window.ran=1",
    "data:text/html,<script>window.ran=1</script>",
    'https://me:secret@news.example/a"onmouseover="x) [b](javascript:y',
]


def make_injection_stories():
    return [
        {
            "id": f"{index}{MARKUP}",
            "time": f"2026-03-13T0{index}:00:00Z",
            "title": f"Zorbium {MARKUP}",
            "text": f"The zorbium mine at Quenby flooded {MARKUP} again.\n\n# Heading {index}",
            "source": f"{index}{MARKUP}",
            "url": url,
        }
        for index, url in enumerate(UNSAFE_URLS)
    ]
