"""Connect a client to a TCP server in this process, without ever letting another process reach the server.

The server binds to loopback's broadcast address, on which Linux refuses every TCP connection. The client connects to a
separate listener, which nothing serves yet. Once the client's connection is the only one in that listener's queue, the
listener is sealed against new ones and replaces the server's own socket. After the first request, it is closed.
"""

import ctypes
import errno
import os
import platform
import re
import select
import socket
import stat
import struct
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from whyrec.util.errors import UserError

Address = tuple[str, int]
Client = TypeVar("Client")

UNREACHABLE_HOST = "127.255.255.255"
_LOOPBACK = "127.0.0.1"
_TIMEOUT_SECONDS = 30
_POLL_SECONDS = 0.001
_SO_BINDTOIFINDEX = 62
_NONEXISTENT_INTERFACE = 2**31 - 1
_TCP_TABLE = Path("/proc/net/tcp")
_SYN_RECEIVED = "03"  # a state in `_TCP_TABLE`
_EPOLL_CTL_ADD = 1
_EPOLL_EVENT = struct.Struct("=IQ" if platform.machine() == "x86_64" else "IQ")  # packed only on x86-64
_TCP_INFO = struct.Struct("24xI92xQ")  # `tcpi_unacked` and `tcpi_bytes_acked`


class _TcpInfo(NamedTuple):
    queue_length: int  # of a listener: the connections that wait to be accepted
    acknowledged_bytes: int  # of a connection; the handshake counts as 1


class _EpollRegistration(NamedTuple):
    epoll_descriptor: int
    events: int
    data: int


@cache
def is_supported() -> bool:
    """Return whether the operating system behaves as this module requires. An emulation of Linux may not."""
    if sys.platform != "linux":
        return False
    with suppress(OSError), socket.create_server((UNREACHABLE_HOST, 0)) as listener, select.epoll() as epoll:
        epoll.register(listener)
        with socket.socket() as client:
            is_unreachable = client.connect_ex(listener.getsockname()) == errno.ENETUNREACH
        _seal_listener(listener)
        return (
            is_unreachable
            and os.access(_TCP_TABLE, os.R_OK)
            and _find_epoll_registration(listener.fileno()) is not None
        )
    return False


def connect_privately(server_address: Address, connect: Callable[[Address], Client]) -> Client:
    """Return the result of `connect`, whose argument leads only this process to the server on `server_address`.

    `connect` must send a request and wait for the response, and the server must wait for connections with epoll.
    On return, nothing listens on either address.
    """
    (server_descriptor,) = _find_sockets(lambda candidate: candidate.getsockname() == server_address)
    # With a backlog of 0, the queue holds one connection.
    with socket.create_server((_LOOPBACK, 0), backlog=0) as listener, ThreadPoolExecutor(1) as pool:
        client = pool.submit(connect, listener.getsockname())
        try:
            _wait_for_own_connection(listener, client)
            _seal_listener(listener)
            _require_single_connection(listener)
            _replace_listener(server_descriptor, listener)
            return client.result()
        finally:  # after an error, this also ends the client's request
            listener.close()
            with Path(os.devnull).open("rb") as null_device:  # the server still owns the descriptor, so do not free it
                os.dup2(null_device.fileno(), server_descriptor, inheritable=False)


def _wait_for_own_connection(listener: socket.socket, client: Future[Client]) -> None:
    """Return once `listener` has queued a connection of this process. Close those of other processes unread."""
    host, port = listener.getsockname()
    peer_addresses = [(host, port), (f"::ffff:{host}", port)]  # gRPC connects from an IPv6 socket
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline and not client.done():
        if _read_tcp_info(listener).queue_length:
            own_descriptors = _find_sockets(lambda candidate: candidate.getpeername()[:2] in peer_addresses)
            if not own_descriptors:
                listener.accept()[0].close()
            elif any(map(_has_delivered_data, own_descriptors)):
                return
        time.sleep(_POLL_SECONDS)
    raise UserError(
        f"whyrec could not connect to the embedded engine on {host}:{port}. Run again, or use --set spark.engine=spark."
    ) from (client.exception() if client.done() else None)


def _has_delivered_data(descriptor: int) -> bool:
    """A client can consider itself connected although the queue was full. Only a queued connection receives data."""
    with _borrow_socket(descriptor) as client:
        return _read_tcp_info(client).acknowledged_bytes > 1


def _seal_listener(listener: socket.socket) -> None:
    """Make `listener` refuse new connections. Without privileges, this needs Linux 5.7."""
    listener.setsockopt(socket.SOL_SOCKET, _SO_BINDTOIFINDEX, _NONEXISTENT_INTERFACE)


def _require_single_connection(listener: socket.socket) -> None:
    """Raise `UserError` if the sealed `listener` has a second connection, or a handshake that could still complete."""
    host, port = listener.getsockname()
    local_address = f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
    has_handshake = re.search(rf": {local_address} \S+ {_SYN_RECEIVED} ", _TCP_TABLE.read_text())
    if has_handshake or _read_tcp_info(listener).queue_length != 1:
        raise UserError("Another process tried to connect to the embedded engine, and was not served. Run again.")


def _replace_listener(descriptor: int, listener: socket.socket) -> None:
    """Point the server's `descriptor` at `listener`. epoll tracks the old socket, so repeat its registration."""
    registration = _find_epoll_registration(descriptor)
    if registration is None:
        raise RuntimeError(f"The server's descriptor {descriptor} is not registered with epoll.")
    listener.setblocking(False)
    os.dup2(listener.fileno(), descriptor, inheritable=False)
    event = _EPOLL_EVENT.pack(registration.events, registration.data)
    if ctypes.CDLL(None, use_errno=True).epoll_ctl(registration.epoll_descriptor, _EPOLL_CTL_ADD, descriptor, event):
        raise OSError(ctypes.get_errno(), f"epoll_ctl failed for descriptor {descriptor}")


def _find_epoll_registration(descriptor: int) -> _EpollRegistration | None:
    inode = os.fstat(descriptor).st_ino
    pattern = re.compile(rf"^tfd: +{descriptor} events: +(\w+) data: +(\w+) .*ino:{inode:x} ", re.MULTILINE)
    for candidate in _list_descriptors():
        with suppress(OSError):  # the descriptor has been closed since the listing
            if match := pattern.search(Path(f"/proc/self/fdinfo/{candidate}").read_text()):
                return _EpollRegistration(candidate, int(match[1], 16), int(match[2], 16))
    return None


def _find_sockets(predicate: Callable[[socket.socket], bool]) -> list[int]:
    """Return the descriptors of this process's sockets that satisfy `predicate`."""
    descriptors = []
    for descriptor in _list_descriptors():
        with suppress(OSError):  # the descriptor has been closed since the listing, or has no peer
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                with _borrow_socket(descriptor) as candidate:
                    if predicate(candidate):
                        descriptors.append(descriptor)
    return descriptors


def _list_descriptors() -> list[int]:
    return [int(path.name) for path in Path("/proc/self/fd").iterdir()]


def _read_tcp_info(tcp_socket: socket.socket) -> _TcpInfo:
    return _TcpInfo(*_TCP_INFO.unpack(tcp_socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)))


@contextmanager
def _borrow_socket(descriptor: int) -> Iterator[socket.socket]:
    """Wrap `descriptor` without closing it. SOCK_NONBLOCK keeps a default timeout from changing its mode."""
    wrapper = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK, fileno=descriptor)
    try:
        yield wrapper
    finally:
        wrapper.detach()
