"""A connection to a search server, with product detection, failover and one-line errors."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import msgspec

from rmir.errors import StoreError
from rmir.transport.clients import (
    JSON,
    Client,
    ElasticsearchClient,
    NoResponseError,
    OpenSearchClient,
    Response,
)
from rmir.transport.credentials import CredentialResolver, ServerUrl
from rmir.transport.retry import RetryPolicy, is_transient_status
from rmir.utils.control_characters import replace_control_characters

MIN_ELASTICSEARCH_MAJOR = 9
NDJSON = "application/x-ndjson"
INITIAL_RETRY_SECONDS = 1.0  # before the first response, a failure is probably a wrong URL

type Json = dict[str, Any]


class Connection:
    """Connects lazily. The text of `self.url` has no credentials, so messages may include it."""

    def __init__(self, url: str) -> None:
        self.url = url if isinstance(url, ServerUrl) else CredentialResolver().resolve_primary(url)
        self.retry_policy = RetryPolicy(self.url.config.retry_for)
        self._headers = {"accept": JSON} | self.url.build_headers()
        self._open_clients: list[Client] = []
        self._node_index = 0  # of the node that receives the requests until it fails

    def send_request(
        self,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        *,
        params: Json | None = None,
        allow: tuple[int, ...] = (),
    ) -> Json:
        """Send an idempotent request, retry transient failures, and return the decoded body.

        Args:
            method: The HTTP method.
            path: The URL path, starting with a slash.
            body: A dict, sent as JSON, or bytes, sent as NDJSON.
            params: The query parameters.
            allow: Error statuses whose bodies are returned instead of raising `StoreError`.
        """
        headers = self._headers
        if body is not None:
            headers = headers | {"content-type": NDJSON if isinstance(body, bytes) else JSON}
        payload = msgspec.json.encode(body) if isinstance(body, dict) else body
        response = self._send_with_retries(
            self._clients,
            lambda client: client.send_request(method, path, params or {}, headers, payload),
            allow,
        )
        return self._check_response(*response, allow)

    def build_error(
        self,
        problem: str,
        detail: object = "",
        advice: str = "Check the server and its URL, then run the command again.",
    ) -> StoreError:
        """Build a one-line error of the form "The server at URL `problem` (`detail`). `advice`".

        `detail` is untrusted, so it is redacted, truncated and stripped of control characters.
        """
        if isinstance(detail, dict):
            cause = (detail.get("root_cause") or [detail])[0]
            detail = f"{cause.get('type')}: {cause.get('reason')}"
        text = self.url.redact_secrets(str(detail or ""))[:300]
        printable = replace_control_characters(text)
        return StoreError(
            f"The server at {self.url} {problem}{f' ({printable})' if printable else ''}. {advice}"
        )

    def close(self) -> None:
        while self._open_clients:
            self._open_clients.pop().close()
        vars(self).pop("_clients", None)

    def _send_with_retries[NodeClient](
        self,
        clients: Sequence[NodeClient],
        send: Callable[[NodeClient], Response],
        allow: tuple[int, ...] = (),
    ) -> Response:
        """Call `send` with one of `clients`, by node, until it succeeds or the retries time out."""
        result: Response | NoResponseError
        for elapsed in self.retry_policy.iter_attempts():
            try:
                result = self._send_with_failover(clients, send)
            except KeyboardInterrupt:
                # The connection pool may still be locked, so cleanup code must reconnect.
                self._open_clients.clear()
                vars(self).pop("_clients", None)
                raise
            except NoResponseError as error:
                result = error
                if error.is_certificate_error or (
                    "_clients" not in vars(self) and elapsed >= INITIAL_RETRY_SECONDS
                ):
                    break
            else:
                if result[0] in allow or not is_transient_status(result[0]):
                    break
        if not isinstance(result, NoResponseError):
            return result
        raise self._build_no_response_error(result)

    def _send_with_failover[NodeClient](
        self, clients: Sequence[NodeClient], send: Callable[[NodeClient], Response]
    ) -> Response:
        """Return the first response from `clients`, starting at the current node."""
        first_index = self._node_index
        for offset in range(len(clients)):
            index = (first_index + offset) % len(clients)
            try:
                status, body = send(clients[index])
            except NoResponseError as error:
                if error.is_certificate_error or offset == len(clients) - 1:
                    raise
            else:
                break
        # A node that has left the cluster still responds, with 503.
        if offset or is_transient_status(status):
            self._node_index = (index + is_transient_status(status)) % len(clients)
        return status, body

    def _build_no_response_error(self, error: NoResponseError) -> StoreError:
        if error.is_certificate_error:
            advice = "Check the host name, and pass the CA certificate with --ca-file."
            return self.build_error("has a certificate that is not trusted", error, advice)
        if "timed out" in str(error):
            advice = "Check the server and its URL, or increase --timeout."
            return self.build_error(
                f"did not respond within {self.url.config.timeout:g} seconds", error, advice
            )
        if error.may_be_wrong_scheme and "_clients" not in vars(self):
            advice = (
                "If it does not use TLS, start its URL with http://."
                if self.url.startswith("https:")
                else "If it uses TLS, as Elasticsearch does by default, start its URL with https://."
            )
            return self.build_error("cannot be reached", error, advice)
        return self.build_error("cannot be reached", error)

    def _check_response(self, status: int, body: Any, allow: tuple[int, ...] = ()) -> Json:
        detail = body.get("error") if isinstance(body, dict) else ""
        if status == 401:
            raise self._build_authentication_error()
        if status == 403 and status not in allow:
            advice = "Check the privileges of the user's role, and that the index is not blocked."
            raise self.build_error("denied the request with status 403", detail, advice)
        if status >= 300 and status not in allow:
            raise self.build_error(f"responded with status {status}", detail)
        if not isinstance(body, dict):
            raise self.build_error("did not return an Elasticsearch or OpenSearch response")
        return body

    def _build_authentication_error(self) -> StoreError:
        if self.url.credentials.api_key:
            return self.build_error(
                "rejected the API key", advice="Check that --api-key is still valid."
            )
        if "authorization" in self._headers:
            return self.build_error(
                "rejected the user name and password", advice="Check --user and --password."
            )
        return self.build_error(
            "requires an API key, or a user name and password",
            advice="Pass --api-key, or --user and --password. "
            "For a second server, set RMIR_OTHER_API_KEY, or RMIR_OTHER_USER and "
            "RMIR_OTHER_PASSWORD.",
        )

    @cached_property
    def _clients(self) -> Sequence[Client]:
        """A client for each node, of the library for the server's product."""
        default_clients = self._create_clients(ElasticsearchClient)
        status, body = self._send_with_retries(
            default_clients, lambda client: client.fetch_server_info(self._headers)
        )
        if status == 403:
            # Credentials with only index privileges cannot read the server version.
            return default_clients
        match self._check_response(status, body).get("version"):
            case {"distribution": "opensearch"}:
                return self._create_clients(OpenSearchClient)
            case {"build_flavor": "serverless"}:  # Its version number is meaningless.
                return default_clients
            case {"number": str(number)} if version := re.match(r"(\d+)[\d.]*", number):
                if int(version[1]) < MIN_ELASTICSEARCH_MAJOR:
                    raise StoreError(
                        f"The server at {self.url} is Elasticsearch {version[0]}, and rmir needs "
                        f"Elasticsearch {MIN_ELASTICSEARCH_MAJOR}. Upgrade it, or use a file store."
                    )
                return default_clients
        raise self.build_error("did not return an Elasticsearch or OpenSearch response")

    def _create_clients[NodeClient: Client](
        self, create_client: Callable[[ServerUrl, str], NodeClient]
    ) -> list[NodeClient]:
        clients = [create_client(self.url, node_url) for node_url in self.url.node_urls]
        self._open_clients += clients
        return clients
