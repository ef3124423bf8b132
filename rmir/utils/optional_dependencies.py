"""Checks for optional extras. rmir is not on PyPI, so install commands need its origin URL."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Literal
lazy from importlib import metadata
lazy from urllib.parse import quote, urlsplit

from rmir.errors import RmirError

type Extra = Literal["dense", "opensearch", "pandas", "parquet", "plot"]

_EXTRA_MODULES: dict[Extra, str] = {
    "dense": "sentence_transformers",
    "opensearch": "opensearchpy",
    "pandas": "pandas",
    "parquet": "pyarrow",
    "plot": "matplotlib",
}


def require_extra(extra: Extra, subject: str, error: type[Exception] = RmirError) -> None:
    """Raise `error` unless `extra` is installed. `subject` names the feature, such as "A plot"."""
    if find_spec(_EXTRA_MODULES[extra]) is None:
        command = _build_install_command(extra)
        raise error(f"{subject} needs rmir's extra '{extra}'. Install it with: {command}")


def _build_install_command(extra: Extra) -> str:
    if origin := _get_install_origin():
        url, editable = origin
        return f'pip install {"--editable " * editable}"rmir[{extra}] @ {url}"'
    return f'pip install "/path/to/rmir[{extra}]", or pip install "rmir[{extra}] @ git+URL"'


def _get_install_origin() -> tuple[str, bool] | None:
    """Return the install URL recorded under PEP 610 and the editable flag, or None if unusable."""
    try:
        record = json.loads(metadata.distribution("rmir").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url = record.get("url")
    if not url or (url.startswith("file:") and not Path.from_uri(url).exists()):
        return None
    if urlsplit(url).password or urlsplit(url).query:  # either may contain a secret
        return None
    if vcs_info := record.get("vcs_info"):
        url = f"{vcs_info['vcs']}+{url}@{vcs_info['commit_id']}"
    return quote(url, safe=":/@%+"), bool(record.get("dir_info", {}).get("editable"))
