"""A mock of Kibana's import API, on loopback."""

import json
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, self.headers))
        status, response = (
            self.server.responses.pop(0) if self.server.responses else self.import_objects(body)
        )
        data = response if isinstance(response, bytes) else json.dumps(response).encode()
        self.send_response(status)
        self.send_header("content-length", len(data))
        self.send_header("location", "/login")
        self.end_headers()
        self.wfile.write(data)

    def import_objects(self, body):
        header = f"content-type: {self.headers['content-type']}\n\n".encode()
        (part,) = message_from_bytes(header + body, policy=policy.HTTP).iter_parts()
        if not (self.headers["kbn-xsrf"] and part.get_filename().endswith(".ndjson")):
            return 400, {"message": "bad request"}
        imported, errors = [], []
        for saved_object in map(json.loads, part.get_payload(decode=True).splitlines()):
            if saved_object["id"] in self.server.objects and "overwrite=true" not in self.path:
                errors.append({"id": saved_object["id"], "error": {"type": "conflict"}})
                continue
            self.server.objects[saved_object["id"]] = saved_object
            destination = (
                {"destinationId": f"new-{saved_object['id']}"}
                if self.path.startswith("/s/")
                else {}
            )
            imported.append({"id": saved_object["id"], "type": saved_object["type"]} | destination)
        response = {
            "success": not errors,
            "successCount": len(imported),
            "successResults": imported,
        }
        return 200, response | {"errors": errors}

    def log_message(self, *_):
        pass


@contextmanager
def run_mock_kibana():
    """Yield the server. Any (status, body) pairs in its `responses` are sent first."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.objects, server.requests, server.responses = {}, [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
