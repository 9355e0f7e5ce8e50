"""A proxy for the test's S3 server, which fails selected requests with the errors that AWS documents."""

import os
import re
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit


class _Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        faults = self.server
        if self.headers.get("If-None-Match") == "*" and faults.conflicts:
            faults.conflicts -= 1
            return self.write_response(409, b"<Error><Code>ConditionalRequestConflict</Code></Error>")
        if faults.denied_prefix and self.path.startswith(faults.denied_prefix):
            return self.write_response(403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
        if faults.denies_deletes and "?delete" in self.path:
            errors = (
                b"<Error>%s<Code>AccessDenied</Code></Error>" % key for key in re.findall(b"<Key>.*?</Key>", body)
            )
            return self.write_response(200, b"<DeleteResult>%s</DeleteResult>" % b"".join(errors))
        server = HTTPConnection(urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc)
        server.request(self.command, self.path, body, dict(self.headers))
        response = server.getresponse()
        headers = {name: value for name, value in response.getheaders() if name != "Transfer-Encoding"}
        return self.write_response(response.status, response.read(), headers)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward_request

    def write_response(self, status, body, headers=None):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serve_faulty_s3(conflicts=0, denies_deletes=False, denied_prefix=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Proxy) as server:
        server.conflicts = conflicts
        server.denies_deletes = denies_deletes
        server.denied_prefix = denied_prefix
        server.address = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
