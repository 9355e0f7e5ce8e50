"""Match rows against the erased users and the pulled quotes."""

from collections.abc import Collection

import polars as pl

from whyrec.config.sections import Exclude
from whyrec.exclusions.content_digests import ErasureFilter, find_erasures_by_user

_BOUNDARY = "\x01"  # marks a word boundary, so that literal search can find whole words in lists of any length
_PLURAL_SUFFIXES = ("", "s", "es")


def is_erased(user_ids: pl.Series, erased: ErasureFilter) -> pl.Series:
    return find_erasures_by_user(user_ids, erased).is_not_null()


def is_excluded(exclude: Exclude) -> pl.Expr:
    """Return whether a row of `sentences` matches an entry of `exclude`."""
    return is_excluded_quote(exclude, pl.col("text"), pl.col("sentence_id"))


def is_excluded_quote(exclude: Exclude, text: pl.Expr, sentence_id: pl.Expr) -> pl.Expr:
    """Return whether the quote with this `text` and `sentence_id` matches an entry of `exclude`."""
    id_lists = (
        (sentence_id, [entry for entry in exclude.sentences if isinstance(entry, int)]),
        (pl.col("review_id"), exclude.reviews),
        (pl.col("item_id"), exclude.items),
    )
    tests = [column.is_in(list(ids)) for column, ids in id_lists if ids]
    tests += _build_text_tests(text, exclude.words, _list_passages(exclude))
    # With no tests, `fill_null` on the constant result would make a multi-threaded Polars filter raise a ShapeError.
    return pl.any_horizontal(False, *(test.fill_null(False) for test in tests))


def contains_excluded_text(column: str, exclude: Exclude) -> pl.Expr:
    """Return whether `column`, a text without an id or punctuation such as PETER's, matches `exclude`."""
    words = _strip_punctuation(exclude.words)
    passages = _strip_punctuation(_list_passages(exclude))
    tests = _build_text_tests(pl.col(column), [*exclude.words, *words], [*_list_passages(exclude), *passages])
    return pl.any_horizontal(pl.col("item_id").is_in(list(exclude.items)), *tests).fill_null(False)


def is_excluded_label(exclude: Exclude) -> pl.Expr:
    """Return whether a key point's `label` matches `exclude`, or is taken from a sentence or passage that it lists."""
    without_reviews = exclude.model_copy(update={"reviews": ()})  # their sentences are in `exclude.sentences`
    label = pl.col("label")
    is_in_passage = pl.lit("\n".join(_list_passages(exclude))).str.contains(label.str.to_lowercase(), literal=True)
    return (
        is_excluded_quote(without_reviews, label, pl.col("label_sentence_id"))
        | contains_excluded_text("topic", exclude)
        | is_in_passage
    )


def find_matching_entries(texts: pl.LazyFrame, exclude: Exclude) -> set[tuple[str, str]]:
    """Return the kind and entry of each word and passage of `exclude` that the column `text` holds, in one pass."""
    passages = [entry for entry in exclude.sentences if isinstance(entry, str)]
    matching_rows = texts.select("text").filter(is_excluded(Exclude(words=exclude.words, sentences=tuple(passages))))
    lower_case = pl.col("text").str.to_lowercase()
    word_patterns = dict(zip(exclude.words, _build_word_patterns(exclude.words), strict=True))
    entry_patterns = {("words", word): patterns for word, patterns in word_patterns.items()}
    entry_patterns |= {("sentences", passage): [passage.lower()] for passage in passages}
    if not entry_patterns:
        return set()
    all_patterns = sorted({pattern for patterns in entry_patterns.values() for pattern in patterns})
    searched_text = pl.concat_str(lower_case, _mark_boundaries(lower_case))
    matches = searched_text.str.extract_many(all_patterns, overlapping=True).explode(empty_as_null=False).unique()
    matched_patterns = set(matching_rows.select(matches).collect().to_series())
    return {entry for entry, patterns in entry_patterns.items() if not matched_patterns.isdisjoint(patterns)}


def _list_passages(exclude: Exclude) -> list[str]:
    return [sentence.lower() for sentence in exclude.sentences if isinstance(sentence, str)]


def _strip_punctuation(texts: Collection[str]) -> list[str]:
    words = pl.Series(list(texts), dtype=pl.String).str.replace_all("’", "'").str.extract_all(r"\w+(?:['-]\w+)*")
    return list(filter(None, words.list.join(" ")))


def _mark_boundaries(text: pl.Expr) -> pl.Expr:
    """Only ASCII letters and digits continue a word, so a word is also found in a script without spaces."""
    return _BOUNDARY + text.str.replace_all("[^0-9a-z_]", f"{_BOUNDARY}${{0}}{_BOUNDARY}") + _BOUNDARY


def _build_word_patterns(words: Collection[str]) -> list[list[str]]:
    lower_case = pl.lit(pl.Series(list(words), dtype=pl.String)).str.to_lowercase()
    forms = (_mark_boundaries(lower_case + suffix) for suffix in _PLURAL_SUFFIXES)
    return pl.select(pl.concat_list(forms)).to_series().to_list()


def _build_text_tests(text: pl.Expr, words: Collection[str], passages: list[str]) -> list[pl.Expr]:
    lower_case = text.str.to_lowercase()
    tests = [lower_case.str.contains_any(passages)] if passages else []
    if words:
        # Marking is the slow step, so it is limited to the texts that hold one of the words as a substring.
        candidates = pl.when(lower_case.str.contains_any([word.lower() for word in words])).then(lower_case)
        patterns = [pattern for forms in _build_word_patterns(words) for pattern in forms]
        tests.append(_mark_boundaries(candidates).str.contains_any(patterns).fill_null(False))
    return tests
