"""The routes. Each response is computed from a single `LoadedRelease`."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import APIRouter, Depends, FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from whyrec.serving.arguments import InvalidFieldError
from whyrec.serving.following import LoadedRelease, ReleaseFollower
from whyrec.serving.json_values import encode_json
from whyrec.serving.pages import Page
from whyrec.serving.recommending import add_cited_texts
from whyrec.serving.web import rendering, schemas
from whyrec.serving.web.access import AdmissionMiddleware, authorize_user_request
from whyrec.serving.web.responses import (
    HTML,
    JSON,
    Content,
    build_error_response,
    build_private_response,
    build_public_response,
)
from whyrec.serving.web.settings import ServerSettings
from whyrec.store.releases import Store
from whyrec.util.errors import ReleaseDeletedError, UserError

_Page = TypeVar("_Page", Page, bytes)
EncodedId = Annotated[str, Path(description="The id, percent-encoded.")]
BearerCredentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]

# An `async` route reads memory only, and runs in the event loop. The others run in a thread pool.
router = APIRouter(responses={"4XX": {"model": schemas.Error}})


def create_app(settings: ServerSettings) -> FastAPI:
    """Load the latest release of `settings.output_directory`, and return an application that follows the store."""
    follower = ReleaseFollower(Store(settings.output_directory))

    @asynccontextmanager
    async def follow_releases(_: FastAPI) -> AsyncIterator[None]:
        with follower.poll_in_background():
            yield

    app = FastAPIOffline(
        title="whyrec",
        version=version("whyrec"),
        summary="Item pages and explained recommendations from the latest release.",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # the default sends the schema's address to another host
        redirect_slashes=False,
        lifespan=follow_releases,
    )
    app.include_router(router)
    app.state.settings = settings
    app.state.follower = follower
    app.add_middleware(AdmissionMiddleware, settings=settings)
    for error_type in (RequestValidationError, HTTPException, UserError):
        app.add_exception_handler(error_type, _handle_error)
    return app


@router.get("/items/{item_id:path}/snippet.html", response_class=HTMLResponse)
async def get_snippet(request: Request, item_id: EncodedId) -> Response:
    """The item's page as an HTML fragment."""
    decoded_id = _decode_id(item_id, "item_id")
    content = _read_content(request, HTML, lambda loaded: rendering.render_snippet(_require_page(loaded, decoded_id)))
    return build_public_response(request, content)


@router.get("/items/{item_id:path}/similar", response_model=schemas.get_list_type(schemas.SimilarItem))
def find_similar_items(
    request: Request, item_id: EncodedId, query: Annotated[schemas.SimilarItemsQuery, Query()]
) -> Response:
    """The item's substitutes, each with a quote."""
    decoded_id = _decode_id(item_id, "item_id")

    def find_rows(loaded: LoadedRelease) -> Any:
        _require_page(loaded, decoded_id)
        return loaded.reader.find_similar_items(decoded_id, query.better_on, query.top)

    return build_public_response(request, _read_json(request, find_rows))


@router.get("/items/{item_id:path}", response_model=schemas.Page)
async def get_page(request: Request, item_id: EncodedId) -> Response:
    """The item's summary, review counts, highlights, key points and quotes."""
    decoded_id = _decode_id(item_id, "item_id")
    content = _read_content(request, JSON, lambda loaded: _require_found(loaded.encode_page(decoded_id), decoded_id))
    return build_public_response(request, content)


@router.get("/recommendations", response_model=schemas.get_list_type(schemas.Recommendation))
def recommend_for_items(request: Request, query: Annotated[schemas.BasketQuery, Query()]) -> Response:
    """Recommendations for a basket or a session. Unknown items are ignored."""

    def find_rows(loaded: LoadedRelease) -> Any:
        return loaded.reader.recommend_for_items(query.item_id, query.category, query.exclude, query.top)

    return build_public_response(request, _read_json(request, find_rows))


@router.get("/users/{user_id:path}/recommendations", response_model=schemas.get_list_type(schemas.UserRecommendation))
def recommend_for_user(
    request: Request, user_id: EncodedId, query: Annotated[schemas.UserQuery, Query()], credentials: BearerCredentials
) -> Response:
    """The user's recommendations, or the most popular items for an unknown user. Beyond loopback, it needs a token."""
    token = credentials.credentials if credentials else None
    authorize_user_request(request.app.state.settings, request.headers, token)
    decoded_id = _decode_id(user_id, "user_id")

    def find_rows(loaded: LoadedRelease) -> Any:
        rows = loaded.reader.recommend(decoded_id, query.category, query.exclude, query.top)
        return add_cited_texts(loaded.snapshot, rows)

    return build_private_response(_read_json(request, find_rows))


@router.get("/health", response_model=schemas.Health)
async def get_health(request: Request) -> Response:
    """The release that this worker serves."""
    status = "ok" if request.app.state.follower.error is None else "stale"

    def describe_release(loaded: LoadedRelease) -> Any:
        published_at = loaded.release.published_at
        return {"status": status, "release": loaded.release.number, "published_at": f"{published_at:%FT%TZ}"}

    return build_private_response(_read_json(request, describe_release))


@router.get("/", include_in_schema=False)
def get_preview(request: Request, item_id: str | None = None) -> Response:
    def render_preview(loaded: LoadedRelease) -> bytes:
        return rendering.render_preview(loaded.snapshot.pages, _require_page(loaded, item_id) if item_id else None)

    return build_public_response(request, _read_content(request, HTML, render_preview))


@router.get("/snippet.css", include_in_schema=False)
async def get_stylesheet(request: Request) -> Response:
    return build_public_response(request, _read_content(request, "text/css", lambda _: rendering.STYLESHEET))


def _read_content(request: Request, media_type: str, render: Callable[[LoadedRelease], bytes]) -> Content:
    follower: ReleaseFollower = request.app.state.follower
    return follower.read(lambda loaded: Content(render(loaded), media_type, loaded.release.number))


def _read_json(request: Request, find_value: Callable[[LoadedRelease], Any]) -> Content:
    return _read_content(request, JSON, lambda loaded: encode_json(find_value(loaded)))


def _require_page(loaded: LoadedRelease, item_id: str) -> Page:
    return _require_found(loaded.reader.get_page(item_id), item_id)


def _require_found(page: _Page | None, item_id: str) -> _Page:
    if page is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, f"There is no item {item_id!r}.")
    return page


def _decode_id(encoded_id: str, field: str) -> str:
    if not encoded_id:
        raise InvalidFieldError(field, "must not be empty.")
    try:
        return unquote(encoded_id, errors="strict")
    except UnicodeDecodeError:
        raise InvalidFieldError(field, "must be percent-encoded UTF-8.") from None


async def _handle_error(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first_error = error.errors()[0]
        field = str(first_error["loc"][1])  # the first element is `query` or `path`
        return build_error_response(HTTPStatus.BAD_REQUEST, f"`{field}`: {first_error['msg']}.", field)
    if isinstance(error, InvalidFieldError):
        return build_error_response(HTTPStatus.BAD_REQUEST, str(error), error.field)
    if isinstance(error, HTTPException):
        return build_error_response(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, ReleaseDeletedError):  # its message has a path of the server
        return build_error_response(HTTPStatus.SERVICE_UNAVAILABLE, "Files of the latest release are missing.")
    return build_error_response(HTTPStatus.NOT_FOUND, str(error))  # the release lacks a table
