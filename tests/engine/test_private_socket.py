"""Only this process can reach a server that `connect_privately` connects to. The other client is a subprocess."""

import asyncio
import socket
import sys
from threading import Thread

import pytest

from tests.conftest import run_command
from whyrec.engine import private_socket
from whyrec.engine.private_socket import UNREACHABLE_HOST, connect_privately
from whyrec.util.errors import UserError

pytestmark = pytest.mark.skipif(not private_socket.is_supported(), reason="needs Linux")

IP_MINTTL = 21
UNPRIVILEGED_SCRIPT = """
import ctypes, encodings.idna, os, select, socket, threading
from whyrec.engine import private_socket

if os.getuid() == 0:
    os.setuid(65534)
    ctypes.CDLL(None).prctl(4, 1)  # PR_SET_DUMPABLE, so that /proc/self belongs to the new user
listener = socket.create_server((private_socket.UNREACHABLE_HOST, 0))
epoll = select.epoll()
epoll.register(listener, select.EPOLLIN)

def serve_request():
    epoll.poll()
    with listener.accept()[0] as connection:
        connection.sendall(connection.recv(100))

def send_request(address):
    with socket.create_connection(address, timeout=30) as client:
        client.sendall(b"request")
        return client.recv(100)

threading.Thread(target=serve_request, daemon=True).start()
print(private_socket.is_supported(), private_socket.connect_privately(listener.getsockname(), send_request))
"""
OTHER_CLIENT_SCRIPT = """
import socket, sys
with socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=0.3) as client:
    client.sendall(b"other request")
"""


class EchoServer:
    """Waits for connections with epoll, as Sail does, and records each request."""

    def __init__(self):
        self.requests = []
        self.loop = asyncio.new_event_loop()
        self.listener = socket.create_server((UNREACHABLE_HOST, 0))
        self.address = self.listener.getsockname()
        self.loop.add_reader(self.listener, self.serve_request)

    def serve_request(self):
        with self.listener.accept()[0] as connection:
            self.requests.append(connection.recv(100))
            connection.sendall(self.requests[-1])


@pytest.fixture
def server():
    server = EchoServer()
    thread = Thread(target=server.loop.run_forever)
    thread.start()
    yield server
    server.loop.call_soon_threadsafe(server.loop.stop)
    thread.join()
    server.loop.close()
    server.listener.close()


def run_other_client(address):
    """Return the name of the client's exception, or an empty string if it sent its request."""
    stderr = run_command(sys.executable, "-S", "-c", OTHER_CLIENT_SCRIPT, *address).stderr
    return stderr and stderr.splitlines()[-1].partition(":")[0]


def send_request(address):
    with socket.create_connection(address, timeout=30) as client:
        client.sendall(b"own request")
        return client.recv(100)


def test_the_server_is_unreachable_before_its_client_connects(server):
    assert run_other_client(server.address) == "OSError"
    assert run_other_client(("127.0.0.1", server.address[1])) == "ConnectionRefusedError"
    assert connect_privately(server.address, send_request) == b"own request"
    assert server.requests == [b"own request"]


def test_a_process_that_connects_first_is_not_served(server):
    def connect_second(address):
        assert run_other_client(address) in ("", "ConnectionResetError")
        return send_request(address)

    assert connect_privately(server.address, connect_second) == b"own request"
    assert server.requests == [b"own request"]


def test_no_process_can_connect_once_the_server_accepts_connections(server):
    def connect_first(address):
        send_request(address)
        return address, run_other_client(address)

    address, error_name = connect_privately(server.address, connect_first)
    assert error_name == "ConnectionRefusedError"
    assert run_other_client(address) == "ConnectionRefusedError"
    assert server.requests == [b"own request"]


def test_a_second_queued_connection_is_an_error_and_neither_is_served(server, monkeypatch):
    seal_listener = private_socket._seal_listener

    def admit_other_client(listener):
        listener.listen(5)
        assert run_other_client(listener.getsockname()) == ""
        seal_listener(listener)

    monkeypatch.setattr(private_socket, "_seal_listener", admit_other_client)
    with pytest.raises(UserError, match="Another process tried to connect"):
        connect_privately(server.address, send_request)
    assert server.requests == []


def test_an_incomplete_handshake_is_an_error_and_nothing_is_served(server):
    def connect_second(address):
        other_client.connect_ex(address)
        return send_request(address)

    with socket.socket() as other_client:
        other_client.setblocking(False)
        other_client.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255)  # so it ignores the listener's response
        with pytest.raises(UserError, match="Another process tried to connect"):
            connect_privately(server.address, connect_second)
    assert server.requests == []


def test_no_privilege_is_needed():
    process = run_command(sys.executable, "-c", UNPRIVILEGED_SCRIPT)
    assert process.stdout == "True b'request'\n", process.stderr


def test_a_client_that_stops_without_connecting_is_an_error(server):
    with pytest.raises(UserError, match="could not connect to the embedded engine"):
        connect_privately(server.address, lambda _: None)
