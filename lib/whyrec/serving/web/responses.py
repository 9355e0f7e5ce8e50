"""Build responses: their headers, ETags and errors."""

import hashlib
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from whyrec.serving.json_values import encode_json

JSON = "application/json"
HTML = "text/html"
_SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; form-action 'self'",
}


class Content(NamedTuple):
    body: bytes
    media_type: str
    release_number: int


def build_public_response(request: Request, content: Content) -> Response:
    """Return `content` with an ETag of its body, or status 304 if `request` names that ETag."""
    etag = f'"{hashlib.blake2b(content.body, digest_size=16).hexdigest()}"'
    # A cache must revalidate, or it would keep serving text that has been pulled or erased.
    headers = _build_headers(content, "no-cache") | {"ETag": etag}
    cached_etags = {tag.strip().removeprefix("W/") for tag in request.headers.get("if-none-match", "").split(",")}
    if cached_etags & {etag, "*"}:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
    return Response(content.body, headers=headers, media_type=content.media_type)


def build_private_response(content: Content) -> Response:
    """Return `content` with headers that keep it out of every cache."""
    return Response(content.body, headers=_build_headers(content, "private, no-store"), media_type=content.media_type)


def build_error_response(
    status: int, message: str, field: str | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an error with `message`. `field` is the invalid parameter, if any."""
    all_headers = {**_SECURITY_HEADERS, "Cache-Control": "no-store", **(headers or {})}
    return Response(encode_json({"error": message, "field": field}), status, all_headers, JSON)


def _build_headers(content: Content, cache_control: str) -> dict[str, str]:
    return _SECURITY_HEADERS | {"Cache-Control": cache_control, "Whyrec-Release": str(content.release_number)}
