"""Adapters that give elasticsearch-py and opensearch-py one interface, without retries.

A client connects to `node_url`, one of the nodes of `url`, which provides the options.
"""

import re
from typing import Any, Protocol
lazy import ssl

import msgspec
lazy import elastic_transport
lazy import elasticsearch
lazy import opensearchpy
lazy import urllib3

from rmir.errors import StoreError
from rmir.transport.credentials import ServerUrl
from rmir.utils.optional_dependencies import require_extra

JSON = "application/json"

type Json = dict[str, Any]
type Headers = dict[str, str]
type Response = tuple[int, Any]  # HTTP status and decoded body


class NoResponseError(Exception):
    """The connection failed or timed out."""

    def __init__(self, error: BaseException) -> None:
        # Strip the connection object's repr, which urllib3 prepends to its messages.
        super().__init__(re.sub(r"^HTTPS?Connection\w*\(.*?\): ", "", str(error)))
        # A TLS port drops a plain request, or answers it with an alert; TLS fails on a plain port.
        self.may_be_wrong_scheme = isinstance(
            error, urllib3.exceptions.ProtocolError | urllib3.exceptions.SSLError
        )
        self.is_certificate_error = "CERTIFICATE_VERIFY_FAILED" in str(error) or isinstance(
            error, ssl.SSLCertVerificationError
        )


class Client(Protocol):
    def send_request(
        self, method: str, path: str, params: Json, headers: Headers, body: bytes | None
    ) -> Response: ...

    def close(self) -> None: ...


class JsonCodec:
    """Replaces both libraries' JSON serializers. Request bodies are already encoded."""

    mimetype = JSON

    def dumps(self, data: bytes) -> bytes:
        return data

    def loads(self, data: bytes | str) -> Any:
        try:
            return msgspec.json.decode(data)
        except msgspec.DecodeError:
            return None  # such as a gateway's HTML error page; the caller checks the status


class ElasticsearchClient:
    def __init__(self, url: ServerUrl, node_url: str) -> None:
        codec: Any = JsonCodec()
        context = url.create_ssl_context()
        tls_options: Json = {"ssl_context": context} if context else {}
        self._client = elasticsearch.Elasticsearch(
            node_url,
            request_timeout=url.config.timeout,
            max_retries=0,
            serializers={JSON: codec, "application/vnd.elasticsearch+json": codec},
            **tls_options,
        )

    def fetch_server_info(self, headers: Headers) -> Response:
        """Send `GET /` with `headers` on the raw transport, which has no product check."""
        try:
            meta, body = self._client.transport.perform_request(
                "GET", "/", headers=headers, max_retries=0
            )
        except elastic_transport.TransportError as error:
            raise NoResponseError(error.__cause__ or error) from None
        return meta.status, body

    def send_request(
        self, method: str, path: str, params: Json, headers: Headers, body: bytes | None
    ) -> Response:
        try:
            response = self._client.perform_request(
                method, path, params=params, headers=headers, body=body
            )
        except elasticsearch.UnsupportedProductError:
            return 200, None
        except elasticsearch.ApiError as error:
            return error.meta.status, error.body
        except elastic_transport.TransportError as error:
            raise NoResponseError(error.__cause__ or error) from None
        return response.meta.status, response.body

    def close(self) -> None:
        self._client.close()


class OpenSearchClient:
    def __init__(self, url: ServerUrl, node_url: str) -> None:
        codec = JsonCodec()
        require_extra("opensearch", f"The server at {url} is OpenSearch, which", StoreError)
        self._client = opensearchpy.OpenSearch(
            node_url,
            timeout=url.config.timeout,
            max_retries=0,
            ssl_context=url.create_ssl_context(),
            serializer=codec,
            serializers={JSON: codec},
            pool_maxsize=10,
        )

    def send_request(
        self, method: str, path: str, params: Json, headers: Headers, body: bytes | None
    ) -> Response:
        try:
            return 200, self._client.transport.perform_request(
                method, path, params=dict(params), headers=headers, body=body
            )
        except opensearchpy.ConnectionError as error:
            raise NoResponseError(error.args[-1]) from None
        except opensearchpy.TransportError as error:
            return int(error.status_code), error.info
        except opensearchpy.SerializationError:
            return 200, None

    def close(self) -> None:
        self._client.close()
