"""Minimal S3 and SFTP servers on loopback, and a model of HDFS, each over a local directory."""

import ipaddress
import os
import socket
import ssl
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

import paramiko
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_storage_options

LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 0.01
_DEFAULT_CONTENT_TYPE = "binary/octet-stream"


class _S3Handler(BaseHTTPRequestHandler):
    """Answers PutObject, ListObjectsV2, HeadObject and GetObject, with ranges. It checks no signature."""

    protocol_version = "HTTP/1.1"  # an upload waits for "100 Continue"

    def _resolve_path(self):
        return self.server.directory / unquote(urlsplit(self.path).path).lstrip("/")

    def do_PUT(self):
        path = self._resolve_path()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.content_types[path] = self.headers.get("Content-Type", _DEFAULT_CONTENT_TYPE)
        self._send_response(200, {"ETag": '"1"'}, b"")

    def do_GET(self):
        path = self._resolve_path()
        query = dict(parse_qsl(urlsplit(self.path).query))
        if "list-type" in query:
            self._send_response(200, {}, _list_objects(path, query.get("prefix", ""), query.get("delimiter")))
            return
        content = path.read_bytes() if path.is_file() else b""
        status = 200 if content else 404
        content_type = self.server.content_types.get(path, _DEFAULT_CONTENT_TYPE)
        headers = {"ETag": '"1"', "Last-Modified": self.date_time_string(), "Content-Type": content_type}
        if content and "Range" in self.headers:
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            indexes = range(len(content))
            indexes = indexes[int(first) : int(last or len(content)) + 1] if first else indexes[-int(last) :]
            headers["Content-Range"] = f"bytes {indexes[0]}-{indexes[-1]}/{len(content)}"
            content = content[indexes.start : indexes.stop]
            status = 206
        self._send_response(status, headers, content)

    do_HEAD = do_GET

    def _send_response(self, status, headers, content):
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": len(content), "Connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)


def _list_objects(bucket, prefix, delimiter):
    """Return the XML listing of the files under the directory `bucket` whose keys start with `prefix`."""
    entries = set()
    for file in filter(Path.is_file, bucket.rglob("*")):
        key = file.relative_to(bucket).as_posix()
        if not key.startswith(prefix):
            continue
        if delimiter and delimiter in key[len(prefix) :]:
            common_prefix = key[: key.index(delimiter, len(prefix)) + 1]
            entries.add(f"<CommonPrefixes><Prefix>{escape(common_prefix)}</Prefix></CommonPrefixes>")
        else:
            entries.add(f"<Contents><Key>{escape(key)}</Key><Size>{file.stat().st_size}</Size></Contents>")
    listing = "".join(sorted(entries))
    return f"<ListBucketResult><KeyCount>{len(entries)}</KeyCount>{listing}</ListBucketResult>".encode()


@contextmanager
def serve_s3(directory, certificate_path=None):
    """Yield the endpoint of a server whose buckets are the subdirectories of `directory`."""
    with ThreadingHTTPServer((LOOPBACK, 0), _S3Handler) as server:
        server.directory = directory
        server.content_types = {}
        if certificate_path:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate_path)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
        try:
            yield f"{'https' if certificate_path else 'http'}://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


def write_certificate(path):
    """Write a self-signed certificate for the loopback address, followed by its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=whyrec tests")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))])
    certificate = builder.add_extension(addresses, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    key_text = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + key_text)


class _Login(paramiko.ServerInterface):
    def check_auth_password(self, username, password):
        return paramiko.AUTH_SUCCESSFUL if (username, password) == ("export", "test") else paramiko.AUTH_FAILED

    def check_channel_request(self, kind, channel_id):
        return paramiko.OPEN_SUCCEEDED


class _ReadOnlySftp(paramiko.SFTPServerInterface):
    def __init__(self, server, directory):
        super().__init__(server)
        self._directory = directory

    def _resolve_path(self, path):
        return self._directory / path.lstrip("/")

    def stat(self, path):
        file = self._resolve_path(path)
        return (
            paramiko.SFTPAttributes.from_stat(file.stat(), file.name) if file.exists() else paramiko.SFTP_NO_SUCH_FILE
        )

    def list_folder(self, path):
        if not self._resolve_path(path).is_dir():
            return paramiko.SFTP_NO_SUCH_FILE
        return [self.stat(f"{path}/{file.name}") for file in self._resolve_path(path).iterdir()]

    def open(self, path, flags, attributes):
        handle = paramiko.SFTPHandle(flags)
        handle.readfile = self._resolve_path(path).open("rb")
        handle.stat = lambda: self.stat(path)
        return handle


@contextmanager
def serve_sftp(directory):
    """Yield the port of a server whose root is `directory`. Its one login is `export`, with the password `test`."""
    host_key = paramiko.ECDSAKey.generate()
    transports = []

    def accept_connections():
        with suppress(OSError):  # the listener has been shut down
            while True:
                transport = paramiko.Transport(listener.accept()[0])
                transports.append(transport)
                transport.add_server_key(host_key)
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, _ReadOnlySftp, directory)
                transport.start_server(server=_Login())

    with socket.create_server((LOOPBACK, 0)) as listener:
        Thread(target=accept_connections, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            for transport in transports:
                transport.close()


class _Hdfs(LocalFileSystem):
    """The local disk, with the rename of Hadoop's file system specification. It ignores the address's host."""

    @classmethod
    def _strip_protocol(cls, path):
        return infer_storage_options(os.fspath(path))["path"]

    @staticmethod
    def _get_kwargs_from_urls(url):
        return {key: value for key, value in infer_storage_options(url).items() if key in ("host", "port")}

    def try_rename(self, source, destination):
        target = Path(destination, Path(source).name) if self.isdir(destination) else Path(destination)
        return not target.exists() and Path(source).rename(target)


class ArrowHdfs(_Hdfs):
    """Mimics pyarrow's client: if a rename from a file to a file fails, it deletes the destination and tries again."""

    protocol = "hdfs"

    def mv(self, source, destination):
        if self.try_rename(source, destination):
            return
        if not self.isfile(destination):
            raise OSError("HDFS Rename failed")
        Path(source).replace(destination)


class WebHdfs(_Hdfs):
    """Mimics fsspec's client: a refused rename raises no error, and times are in milliseconds."""

    protocol = "webhdfs"

    def mv(self, source, destination):
        self.try_rename(source, destination)

    def info(self, path, **options):
        info = super().info(path, **options)
        return {key: info[key] for key in ("name", "size", "type")} | {"modificationTime": int(info["mtime"] * 1000)}
