"""The server's settings and request limits. This module imports no web framework."""

from ipaddress import ip_address

from pydantic import BaseModel

TOKEN_VARIABLE = "WHYREC_TOKEN"
MIN_TOKEN_LENGTH = 16
MAX_URL_BYTES = 16 << 10  # the path and the query
MAX_HEADER_BYTES = 16 << 10
MAX_IDS = 100  # in a basket, and in `exclude`
MAX_TOP = 100


class ServerSettings(BaseModel):
    output_directory: str
    host: str = "127.0.0.1"  # the address that the server binds to
    allowed_hosts: tuple[str, ...] = ()  # further names that a loopback server accepts in the header `Host`
    token: str | None = None


def is_loopback(host: str) -> bool:
    """Return whether `host`, a name or an address, always means this machine. No name is resolved."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
