"""Read a shop's own topics, merges and bans from a TOML file."""

import re
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from whyrec.util.errors import UserError

_WORD = r"[^\W_][\w'-]*"
_ASPECT = re.compile(rf"{_WORD}(?: {_WORD})?|ease of (?:use|cleaning)")  # two general topics have three words
_SECTION_KEYS = {"topics", "merge", "ban"}
_CATEGORY_HEADER = re.compile(r"""\s*\[\s*categories\s*\.\s*(?:"([^"]*)"|'([^']*)'|([\w-]+))""")


@dataclass(frozen=True)
class Taxonomy:
    topics: dict[str, list[str]] = field(default_factory=dict)  # each topic's seed words
    merge: dict[str, list[str]] = field(default_factory=dict)  # an aspect, and the words that are counted as it
    ban: list[str] = field(default_factory=list)
    categories: dict[str, "Taxonomy"] = field(default_factory=dict)  # entries that apply to one category, and win there


def read_taxonomy(path: str | None) -> Taxonomy:
    """Return the taxonomy at `path`, or an empty one. Raise `UserError` with the line number if it is invalid."""
    if path is None:
        return Taxonomy()
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        values = tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the taxonomy {path}: {error}. Give a UTF-8 TOML file.") from None
    parser = _SectionParser(path, text)
    sections = values.pop("categories", {})
    if not isinstance(sections, dict) or not all(isinstance(section, dict) for section in sections.values()):
        problem = "categories must hold a table for each category, such as [categories.hotels.topics]"
        raise parser.create_error("categories", problem)
    categories = {name: replace(parser, category=name).parse(section) for name, section in sections.items()}
    return replace(parser.parse(values), categories=categories)


@dataclass(frozen=True)
class _SectionParser:
    """Validates the entries for one `category`, or those for every category if it is None."""

    path: str
    text: str
    category: str | None = None

    def parse(self, values: dict[str, Any]) -> Taxonomy:
        for key in sorted(values.keys() - _SECTION_KEYS):
            keys = "`ban`, `[topics]`, `[merge]` and `[categories]`"
            if self.category is not None:
                keys = f"`ban`, `topics` and `merge` for the category {self.category!r}"
            raise self.create_error(key, f"there is no key {key!r}. The keys are {keys}")
        ban = self._parse_words("ban", values.get("ban", []))
        topics = self._parse_lists("topics", values.get("topics", {}), ban)
        if any(not name.strip() for name in topics):
            raise self.create_error("topics", "a topic's name must not be blank")
        merge = self._parse_lists("merge", values.get("merge", {}), ban)
        merge = {self._parse_words(name, [name])[0]: words for name, words in merge.items()}
        for name, words in merge.items():
            for word in set(words) & merge.keys() - {name}:
                problem = f"{word!r} is merged into {name!r}, so nothing can be merged into it"
                raise self.create_error(word, problem, is_repeat=True)
        return Taxonomy(topics, merge, ban)

    def create_error(self, word: str, problem: str, is_repeat: bool = False) -> UserError:
        """Return an error for the first line with the key or value `word`, or for the last if `is_repeat`."""
        line_numbers = self._find_line_numbers(word) or [1]
        return UserError(f"{self.path}, line {line_numbers[-1 if is_repeat else 0]}: {problem}.")

    def _find_line_numbers(self, word: str) -> list[int]:
        """Return the lines that have `word`, in this section if any does. tomllib keeps no positions."""
        pattern = re.compile(rf"""(?i)(?:^|["'\[.])\s*{re.escape(word)}\s*["'\].=]""")
        line_categories = {}
        category = None
        for number, line in enumerate(self.text.splitlines(), 1):
            if line.lstrip().startswith("["):
                header = _CATEGORY_HEADER.match(line)
                category = "".join(header.groups("")) if header else None
            if pattern.search(line.split("#")[0]):
                line_categories[number] = category
        in_section = [number for number, category in line_categories.items() if category == self.category]
        return in_section or list(line_categories)

    def _parse_words(self, key: str, entries: Any) -> list[str]:
        if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
            raise self.create_error(key, f'{key} must be a list of words in quotes, such as ["lift", "car park"]')
        words = [" ".join(entry.lower().split()) for entry in entries]
        for entry, word in zip(entries, words, strict=True):
            if not _ASPECT.fullmatch(word):
                raise self.create_error(entry or key, f"{entry!r} is no aspect, which has one or two words")
        return words

    def _parse_lists(self, key: str, table: Any, ban: list[str]) -> dict[str, list[str]]:
        if not isinstance(table, dict):
            raise self.create_error(key, f'{key} must be a table: [{key}], and then lines like name = ["word"]')
        if "ban" in table:
            raise self.create_error("ban", f"`ban` must stand before [{key}]", is_repeat=True)
        lists = {name: self._parse_words(name, entries) for name, entries in table.items()}
        names_by_word: dict[str, str] = {}
        for name, words in lists.items():
            for word in words:
                if word in ban:
                    raise self.create_error(word, f"{word!r} is both banned and under {name!r}", is_repeat=True)
                if names_by_word.setdefault(word, name) != name:
                    problem = f"{word!r} is under both {names_by_word[word]!r} and {name!r}"
                    raise self.create_error(word, problem, is_repeat=True)
        return lists
