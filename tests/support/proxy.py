"""A loopback proxy that connects the official Elasticsearch client to the test server.

That client rejects OpenSearch. The proxy adds the product header, rewrites Elastic's vendor media
types and responds to `GET /` as Elasticsearch. All other responses come from the upstream server.
Forwarded requests are validated against Elastic's API specification; a violation fails the test.
"""

import http.client
import json
import re
import ssl
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support.specification import find_violations

ELASTIC_MEDIA_TYPE = re.compile(r"application/vnd\.elasticsearch\+([a-z-]+); ?compatible-with=\d+")


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes


class Proxy(ThreadingHTTPServer):
    """Replace `handle_request` to record requests or to inject faults.

    A handler takes a `Request` and returns (status, body), or None to drop the connection.
    """

    def __init__(self, upstream, certificate=None):
        """Proxy to the URL `upstream`. `certificate`, a PEM file with its key, enables TLS."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream = urlsplit(upstream).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.violations = []
        self.version = "9.5.0"
        self.handle_request = self.forward_request

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert not self.violations, f"Elasticsearch would reject: {sorted(set(self.violations))}"

    def forward_request(self, request):
        """Send `request` to the upstream server and return the response's (status, body)."""
        self.violations += find_violations(request.method, request.path, request.body)
        if request.path == "/":
            return 200, json.dumps({"version": {"number": self.version}}).encode()
        headers = {
            name: ELASTIC_MEDIA_TYPE.sub(r"application/\1", value)
            for name, value in request.headers.items()
            if name in ("accept", "content-type")
        }
        connection = http.client.HTTPConnection(self.upstream)
        try:
            connection.request(request.method, request.path, request.body or None, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay_request(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.handle_request(Request(self.command, self.path, headers, body))
        if response is None:
            self.close_connection = True
            return
        status, body = response
        self.send_response(status)
        self.send_header("X-Elastic-Product", "Elasticsearch")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PUT = do_POST = do_DELETE = relay_request  # noqa: N815

    def log_message(self, *_):
        pass
