"""Render an item's page as HTML. Every value is escaped."""

from importlib.resources import files

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from whyrec.serving.pages import Page, PageTables

_PACKAGE = "whyrec.serving.web"
STYLESHEET = (files(_PACKAGE) / "templates" / "snippet.css").read_bytes()
_INDEX_ITEM_COUNT = 50
_environment = Environment(
    loader=PackageLoader(_PACKAGE),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def render_snippet(page: Page) -> bytes:
    """Return `page` as an HTML fragment without scripts, styles or element ids."""
    return _environment.get_template("snippet.html").render(page=page).encode()


def render_preview(pages: PageTables, page: Page | None) -> bytes:
    """Return a complete document with the styled snippet of `page`, or else with links to the most reviewed items."""
    items = [] if page else pages.items.sort(-pl.col("reviews"), "item_id").head(_INDEX_ITEM_COUNT).to_dicts()
    return _environment.get_template("preview.html").render(page=page, items=items).encode()
