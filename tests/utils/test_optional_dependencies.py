"""The error message for a missing optional extra."""

import json
import sys
from importlib import metadata
from pathlib import Path

import pytest
from support.command import isolated_directory  # noqa: F401

from rmir import RmirError
from rmir.utils.optional_dependencies import require_extra

GENERIC_COMMAND = 'pip install "/path/to/rmir[plot]", or pip install "rmir[plot] @ git+URL"'
GIT_ORIGIN = {"vcs_info": {"vcs": "git", "commit_id": "c0ffee"}}


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        ({}, GENERIC_COMMAND),
        ({"url": "file:///no/longer/rmir.whl"}, GENERIC_COMMAND),
        ({"url": "https://me:secret@example.org/rmir.git"} | GIT_ORIGIN, GENERIC_COMMAND),
        (
            {"url": "https://example.org/rmir.git"} | GIT_ORIGIN,
            'pip install "rmir[plot] @ git+https://example.org/rmir.git@c0ffee"',
        ),
    ],
)
def test_missing_extra_error_gives_install_command_for_origin(monkeypatch, origin, command):
    Path("direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(Path()))
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(RmirError) as raised:
        require_extra("plot", "A plot")
    assert str(raised.value).endswith(f"Install it with: {command}")
