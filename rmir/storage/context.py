"""The state of an open archive, which the feature packages receive."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from rmir.progress import Progress
from rmir.storage.factory import open_store
from rmir.storage.protocol import Store
from rmir.transport.credentials import CredentialResolver, ServerUrl, is_url
from rmir.writers.output import ROW_FORMATS, PathName, validate_output_path


class ArchiveContext:
    """An open store, with its location, its credentials and the progress listener."""

    def __init__(
        self, location: str, prefix: str, progress: Progress, resolver: CredentialResolver
    ) -> None:
        self._resolver = resolver
        self._requested_location = location if is_url(location) else _to_absolute_path(location)
        self.prefix = prefix
        self.progress = progress

    # These are lazy, so that an operation without a store ignores an invalid $RMIR_STORE.

    @cached_property
    def location(self) -> str:
        location = self._requested_location
        return self._resolver.resolve_primary(location) if is_url(location) else location

    @cached_property
    def store(self) -> Store:
        return self.reopen_store()

    def close(self) -> None:
        if "store" in vars(self):
            self.store.close()

    def reopen_store(self) -> Store:
        """Open a new connection to the same store. The caller closes it."""
        return open_store(self.location, self.prefix)

    def resolve_server_url(self, url: str, *, any_port: bool = False) -> ServerUrl:
        """Attach credentials to `url`, which names a server other than the store.

        It shares the store's credentials only at the store's origin or, with `any_port`, host.
        """
        return self._resolver.resolve_secondary(url, self.location, any_port=any_port)

    def resolve_store_location(self, location: PathName) -> str:
        """Convert a second store's `location` for `open_store`. The result is safe to print."""
        name = os.fspath(location)
        return self.resolve_server_url(name) if is_url(name) else _to_absolute_path(name)

    def validate_output(
        self,
        out: PathName | None,
        inputs: Iterable[PathName] = (),
        formats: Sequence[str] = ROW_FORMATS,
    ) -> None:
        """Raise `UsageError` unless `out` is None or safe to write.

        `out` must not overwrite the store or one of `inputs`, and its suffix must be in `formats`.
        """
        if out is not None:
            validate_output_path(
                out, store=self._requested_location, inputs=inputs, formats=formats
            )


def _to_absolute_path(name: str) -> str:
    # Results reopen the store, possibly after the working directory has changed.
    return str(Path(name).expanduser().absolute())
