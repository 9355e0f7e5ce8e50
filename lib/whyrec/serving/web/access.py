"""Decide which requests are admitted, and which may read a user's data."""

import re
import secrets
from http import HTTPStatus

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from whyrec.serving.web.responses import build_error_response
from whyrec.serving.web.settings import MAX_HEADER_BYTES, MAX_URL_BYTES, TOKEN_VARIABLE, ServerSettings, is_loopback

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")


class AdmissionMiddleware:
    """Rejects oversized requests and foreign host names, and prepares the others for routing."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._is_loopback = is_loopback(settings.host)
        self._allowed_hosts = {host.lower() for host in settings.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif rejection := self._find_rejection(scope):
            await build_error_response(*rejection)(scope, receive, send)
        else:
            # Routes match the encoded path, so that `%2F` in an id is no separator. The server omits a HEAD's body.
            method = "GET" if scope["method"] == "HEAD" else scope["method"]
            await self._app({**scope, "path": scope["raw_path"].decode("latin-1"), "method": method}, receive, send)

    def _find_rejection(self, scope: Scope) -> tuple[HTTPStatus, str] | None:
        headers = Headers(scope=scope)
        if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
            return HTTPStatus.REQUEST_URI_TOO_LONG, f"The URL exceeds {MAX_URL_BYTES} bytes."
        if sum(len(name) + len(value) for name, value in headers.raw) > MAX_HEADER_BYTES:
            return HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, f"The headers exceed {MAX_HEADER_BYTES} bytes."
        if scope["method"] not in ("GET", "HEAD"):
            return None  # the router answers 405, and reads no body
        if headers.get("content-length", "0") != "0" or "transfer-encoding" in headers:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "A request must not have a body."
        # In DNS rebinding, a foreign page reaches a loopback server under the page's own host name.
        host = _get_host_name(headers)
        if self._is_loopback and not is_loopback(host) and host not in self._allowed_hosts:
            return HTTPStatus.BAD_REQUEST, "The header `Host` is not a loopback name. Add it with --allow-host."
        return None


def authorize_user_request(settings: ServerSettings, headers: Headers, token: str | None) -> None:
    """Raise `HTTPException` unless a request with these `headers` and this bearer `token` may read a user's data."""
    if settings.token:
        if not secrets.compare_digest((token or "").encode(), settings.token.encode()):
            message = "The header `Authorization` must be `Bearer` and the server's token."
            raise HTTPException(HTTPStatus.UNAUTHORIZED, message, {"WWW-Authenticate": "Bearer"})
        return
    is_proxied = any(name in headers for name in _PROXY_HEADERS) or not is_loopback(_get_host_name(headers))
    if is_proxied or not is_loopback(settings.host):
        message = f"Beyond loopback, a user's data needs a token. Start the server with {TOKEN_VARIABLE} set."
        raise HTTPException(HTTPStatus.FORBIDDEN, message)


def _get_host_name(headers: Headers) -> str:
    """Return the header `Host` without its port, and without the brackets of an IPv6 address."""
    return re.sub(r":\d+$", "", headers.get("host", "")).strip("[]").lower()
