"""Convert HTML and BBCode to the visible text."""

import html

import polars as pl

HIDDEN_PLACEHOLDER = "[hidden]"  # replaces struck-out text and spoilers, so that the words around them are not spliced

_MARKUP_CHARACTERS = r"[<\[&~☐□⬜🔲]"
_BLOCK_TAGS = "br|p|div|li|ul|ol|tr|td|th|table|hr|h[1-6]|blockquote|list|olist|quote|code|\\*"
_INLINE_TAGS = "a|b|i|u|s|em|strong|span|font|small|big|sub|sup|img|url|color|size|noparse|strike|del|spoiler"
_ENTITY = r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,9});"


def _build_tag_regex(names: str) -> str:
    return rf"</?(?:{names})(?:\s+[a-z-]+=[^<>]*)?\s*/?>|\[/?(?:{names})(?:=[^\[\]]*)?\]"


def _build_element_regex(name: str) -> str:
    # A tag that is never closed hides the rest of the review, as it does on the page.
    return rf"\[{name}\].*?(?:\[/{name}\]|\z)|<{name}>.*?(?:</{name}>|\z)"


_REWRITES = (
    ("(?is)" + "|".join(map(_build_element_regex, ("strike", "spoiler", "del"))), HIDDEN_PLACEHOLDER),
    (r"(?is)\[s\][^\[]*\[/s\]|<s>[^<]*</s>|~~\w[^~\n]*~~", HIDDEN_PLACEHOLDER),
    (r"(?is)<(?:script|style)[^<>]*>.*?(?:</(?:script|style)>|\z)|\[\[(?:VIDEOID|ASIN):\w+|\]\]", ""),
    (f"(?i){_build_tag_regex(_BLOCK_TAGS)}", "\n"),
    (f"(?i){_build_tag_regex(_INLINE_TAGS)}", ""),
    (r"(?m)[☐□⬜🔲][^\n☑☒✅✔✓■]*|^[ \t*+-]*(?:\[ *\]|\( +\)).*$", "\n"),  # a checklist's unticked line
    (r"(?m)^[ \t*+-]*[\[(][xX][\])]", ""),
)


def strip_markup(texts: pl.Series) -> pl.Series:
    """Return `texts` without tags, entities and unticked checklist lines. A text without markup is unchanged."""
    may_have_markup = texts.str.contains(_MARKUP_CHARACTERS) | texts.str.contains("( ", literal=True)
    cleaned = texts.filter(may_have_markup)
    for pattern, replacement in _REWRITES:
        cleaned = cleaned.str.replace_all(pattern, replacement)
    cleaned = _unescape_entities(_unescape_entities(cleaned))  # exports often escape twice: "&amp;quot;"
    return texts.clone().scatter(may_have_markup.arg_true(), cleaned)


def _unescape_entities(texts: pl.Series) -> pl.Series:
    entities = texts.str.extract_all(_ENTITY).explode(empty_as_null=False).drop_nulls().unique().to_list()
    return texts.str.replace_many(entities, [html.unescape(entity) for entity in entities]) if entities else texts
