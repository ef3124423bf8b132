"""Server URLs, connection options, and the rules that scope credentials to one server."""

import math
import os
import re
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypedDict
from urllib.parse import unquote, urlsplit
lazy import ssl

from rmir.errors import UsageError

_SECONDARY_ENV_PREFIX = "RMIR_OTHER_"  # environment variables for a secondary server
_NODE_SEPARATOR = re.compile(r",(?=\s*\w+://)")  # A path or a password may contain a comma.
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


class ServerOptions(TypedDict, total=False):
    """Keyword options of `rmir.open`. Each has a CLI option and an environment variable."""

    api_key: str | None
    user: str | None
    password: str | None
    ca_file: str | os.PathLike[str] | None
    timeout: float | None
    retry_for: float | None
    shards: int | None
    replicas: int | None


@dataclass(frozen=True, repr=False)
class Credentials:
    api_key: str | None = None
    user: str | None = None
    password: str | None = None

    @classmethod
    def from_environment(cls, prefix: str) -> Self:
        """Read the environment variables `prefix` + API_KEY, USER and PASSWORD."""
        names = ("API_KEY", "USER", "PASSWORD")
        return cls(*(os.environ.get(prefix + name) or None for name in names))

    def with_fallback(self, fallback: Credentials) -> Credentials:
        """Fill missing fields from `fallback`, unless it belongs to a different user."""
        if self.api_key or self == Credentials():
            return self if self.api_key else fallback
        if self.user and fallback.user not in (None, self.user):
            return self
        return Credentials(None, self.user or fallback.user, self.password or fallback.password)

    def build_authorization_header(self) -> str | None:
        """Return the Authorization header value, or None. An API key takes precedence."""
        if self.api_key:
            key = self.api_key.strip().removeprefix("ApiKey ")
            if not re.fullmatch(r"[!-~]+", key):
                raise UsageError(
                    "--api-key ($RMIR_API_KEY) contains whitespace or a character that is not "
                    "printable ASCII. Copy the key again."
                )
            return f"ApiKey {_encode_base64(key) if ':' in key else key}"
        if self.user or self.password:
            return f"Basic {_encode_base64(f'{self.user or "elastic"}:{self.password or ""}')}"
        return None


@dataclass(frozen=True)
class ServerConfig:
    """The non-secret options, which apply to every server."""

    ca_file: str | None = None
    timeout: float = 120  # seconds per request
    retry_for: float = 60  # seconds; enough for a node to restart
    shards: int | None = None
    replicas: int | None = None

    @classmethod
    def from_options(cls, options: ServerOptions) -> Self:
        """Validate `options`, falling back to environment variables and then to the defaults."""
        ca_file = options.get("ca_file") or os.environ.get("RMIR_CA_FILE")
        numeric_options = {
            "timeout": _parse_numeric_option(options, "timeout", float, 0.001),
            "retry_for": _parse_numeric_option(options, "retry_for", float, 0),
            "shards": _parse_numeric_option(options, "shards", int, 1),
            "replicas": _parse_numeric_option(options, "replicas", int, 0),
        }
        return cls(
            str(Path(ca_file).expanduser().absolute()) if ca_file else None,
            **{name: value for name, value in numeric_options.items() if value is not None},
        )


class ServerUrl(str):
    """A normalized URL that is safe to log: credentials are an attribute, not part of the text.

    It may list several nodes of one cluster, separated by commas.
    """

    node_urls: tuple[str, ...]
    credentials: Credentials
    config: ServerConfig

    def __new__(cls, url: str) -> Self:
        nodes = list(map(_parse_node_url, _NODE_SEPARATOR.split(url)))
        node_urls = tuple(dict.fromkeys(node_url for node_url, _ in nodes))
        credentials = {credentials for _, credentials in nodes} - {Credentials()}
        if len(credentials) > 1 or len({urlsplit(node).scheme for node in node_urls}) > 1:
            raise UsageError(
                "The nodes of a cluster must have the same scheme, user and password. "
                "Use either http:// or https:// for all of them, and give the password once."
            )
        self = super().__new__(cls, ",".join(node_urls))
        self.node_urls, self.config = node_urls, ServerConfig()
        self.credentials = next(iter(credentials), Credentials())
        return self

    def get_last_segment(self) -> str:
        """Return the last segment of the path, or "" if the path is empty."""
        return urlsplit(self.node_urls[-1]).path.rpartition("/")[2]

    def get_parent(self) -> ServerUrl:
        """Return the URL without its last path segment, with the same credentials and config."""
        suffix = f"/{self.get_last_segment()}"
        parent = ServerUrl(",".join(node.removesuffix(suffix) for node in self.node_urls))
        parent.credentials, parent.config = self.credentials, self.config
        return parent

    def build_headers(self) -> dict[str, str]:
        authorization = self.credentials.build_authorization_header()
        return {"authorization": authorization} if authorization else {}

    def create_ssl_context(self) -> ssl.SSLContext | None:
        """Return a context that trusts the system CAs and `config.ca_file`, or None for HTTP."""
        if not self.startswith("https:"):
            return None
        context = ssl.create_default_context()
        if ca_file := self.config.ca_file:
            # Elasticsearch's auto-generated CA certificate may lack a key usage extension.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            try:
                context.load_verify_locations(ca_file)
            except OSError as error:
                cause = "not PEM" if isinstance(error, ssl.SSLError) else error.strerror
                raise UsageError(
                    f"--ca-file {ca_file} cannot be read ({cause}). "
                    "Pass the CA certificate, such as Elasticsearch's http_ca.crt."
                ) from None
        return context

    def redact_secrets(self, text: str) -> str:
        """Mask credentials in `text`, such as a server error that echoes the request."""
        token = (self.credentials.build_authorization_header() or "").partition(" ")[2]
        for secret in filter(None, (token, self.credentials.api_key, self.credentials.password)):
            text = text.replace(secret, "***")
        return text

    def is_same_origin(self, credential_url: ServerUrl, *, any_port: bool = False) -> bool:
        """Return whether credentials for `credential_url` may be sent to every node of this URL.

        With `any_port`, only the host must match, loopback names are equivalent, and a
        non-loopback host may not downgrade from HTTPS to HTTP.
        """
        return all(
            any(_is_same_origin(target, origin, any_port) for origin in credential_url.node_urls)
            for target in self.node_urls
        )


def _is_same_origin(target_url: str, origin_url: str, any_port: bool) -> bool:
    target, origin = urlsplit(target_url), urlsplit(origin_url)
    if not any_port:
        return (target.scheme, target.netloc) == (origin.scheme, origin.netloc)
    if target.hostname in _LOOPBACK_HOSTS and origin.hostname in _LOOPBACK_HOSTS:
        return True
    return target.hostname == origin.hostname and target.scheme in ("https", origin.scheme)


def _parse_node_url(url: str) -> tuple[str, Credentials]:
    """Split `url` into its normalized form and its credentials."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except ValueError, KeyError:
        parts = None
    # An "@" after the authority means that unescaped password punctuation ended it early.
    if (
        not parts
        or not parts.hostname
        or "," in parts.hostname
        or parts.scheme not in ("http", "https")
        or "@" in parts.path + parts.query + parts.fragment
    ):
        raise UsageError(
            "The server URL is not valid. Write it as http://HOST:PORT or https://HOST:PORT, "
            "or as several of those with commas, and percent-encode any punctuation in a password."
        )
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    user, password = (unquote(part or "") or None for part in (parts.username, parts.password))
    node_url = f"{parts.scheme}://{host}:{port}{parts.path.rstrip('/')}"
    return node_url, Credentials(None, user, password)


@dataclass(frozen=True)
class CredentialResolver:
    """Assigns credentials to each server of a command without leaking them across servers."""

    options: ServerOptions = field(default_factory=ServerOptions, repr=False)
    _url_by_credentials: dict[Credentials, ServerUrl] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if unknown := self.options.keys() - ServerOptions.__optional_keys__:
            raise TypeError(f"open() got an unexpected keyword argument {min(unknown)!r}")

    def resolve_primary(self, url: str) -> ServerUrl:
        """Resolve the store's `url`. Precedence: options, URL userinfo, environment."""
        server_url = self._parse_url(url)
        server_url.credentials = (
            self._get_option_credentials()
            .with_fallback(server_url.credentials)
            .with_fallback(_get_environment_credentials(server_url))
        )
        return server_url

    def resolve_secondary(self, url: str, store: str, *, any_port: bool = False) -> ServerUrl:
        """Resolve the `url` of an input index, a copy's source or destination, or Kibana.

        If `store` is a `ServerUrl` of the same origin, its credentials are reused. `any_port`
        relaxes the origin check, as in `ServerUrl.is_same_origin`.
        """
        server_url, secondary = (
            self._parse_url(url),
            Credentials.from_environment(_SECONDARY_ENV_PREFIX),
        )
        if not isinstance(store, ServerUrl):
            fallback = (
                self._get_option_credentials()
                .with_fallback(secondary)
                .with_fallback(_get_environment_credentials(server_url))
            )
        elif server_url.is_same_origin(store):
            fallback = store.credentials
        else:
            fallback = secondary.with_fallback(
                store.credentials
                if server_url.is_same_origin(store, any_port=any_port)
                else Credentials()
            )
        if not server_url.credentials.password:
            server_url.credentials = server_url.credentials.with_fallback(fallback)
            self._check_unambiguous(server_url, any_port)
        return server_url

    def _check_unambiguous(self, server_url: ServerUrl, any_port: bool) -> None:
        first_url = self._url_by_credentials.setdefault(server_url.credentials, server_url)
        if server_url.credentials != Credentials() and not server_url.is_same_origin(
            first_url, any_port=any_port
        ):
            raise UsageError(
                f"The credentials are ambiguous: they may be for {first_url} or {server_url}. "
                "Use one server at a time, or put a user and password in each URL."
            )

    def _get_option_credentials(self) -> Credentials:
        options = self.options
        return Credentials(options.get("api_key"), options.get("user"), options.get("password"))

    def _parse_url(self, url: str) -> ServerUrl:
        server_url = ServerUrl(url)
        server_url.config = ServerConfig.from_options(self.options)
        return server_url


def _get_environment_credentials(server_url: ServerUrl) -> Credentials:
    """Return the RMIR_* credentials, unless RMIR_STORE names a server other than `server_url`."""
    credentials = Credentials.from_environment("RMIR_")
    if not is_url(store_location := os.environ.get("RMIR_STORE", "")):
        return credentials
    try:
        store_url = ServerUrl(store_location)
    except UsageError:  # It names no server, so none gets its credentials.
        return Credentials()
    return (
        store_url.credentials.with_fallback(credentials)
        if server_url.is_same_origin(store_url)
        else Credentials()
    )


def is_url(location: object) -> bool:
    """Return whether `location` is a URL, even a malformed one.

    A mistyped URL may contain a password, so it must never be used as a file name.
    """
    pattern = r"\s*([a-z][\w+.-]+://|https?:|[^/\\]+:[^/\\]*@|(localhost|[\d.]+):\d+(/|$))"
    return isinstance(location, str) and bool(re.match(pattern, location, re.IGNORECASE))


def _encode_base64(text: str) -> str:
    return b64encode(text.encode(errors="surrogateescape")).decode()


def _parse_numeric_option(
    options: ServerOptions, name: str, number_type: type[int | float], minimum: float
) -> Any:
    """Parse option `name`, or its environment variable, as `number_type`; None if unset.

    Raises `UsageError` unless the value is between `minimum` and 1,000,000.
    """
    variable = f"RMIR_{name.upper()}"
    value = options.get(name)
    if value is None and not (value := os.environ.get(variable)):
        return None
    try:
        number = number_type(str(value))
    except ValueError:
        number = math.nan
    if not minimum <= number <= 1e6:
        expected = "an integer" if number_type is int else "a number of seconds"
        raise UsageError(
            f"--{name.replace('_', '-')} (${variable}) must be {expected} "
            f"between {minimum} and 1,000,000, got {value!r}."
        )
    return number
