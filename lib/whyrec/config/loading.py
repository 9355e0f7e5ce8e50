"""Load the settings from a TOML file or a preset, and from `--set` overrides."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from whyrec.config.sections import Config, Section
from whyrec.util.errors import UserError


def load_config(
    source: str | None = None, overrides: Iterable[str] = (), settings: Mapping[str, Any] | None = None
) -> Config:
    """Return the defaults, overridden by `source`, then by `overrides`, then by `settings`.

    `source` is a TOML file or a preset name, `overrides` are KEY=VALUE strings, and `settings` has dotted keys.
    """
    values = _read_toml(source) if source else {}
    for key, value in (*map(_parse_override, overrides), *(settings or {}).items()):
        _set_nested_value(values, key, value)
    return _merge_exclusion_file(validate_config(values))


def _set_nested_value(values: dict[str, Any], key: str, value: Any) -> None:
    *section_names, name = key.strip().split(".")
    section = values
    for section_name in section_names:
        section = section.setdefault(section_name, {})
        if not isinstance(section, dict):
            raise UserError(f"There is no setting {key}: {section_name} is a value, not a section.")
    section[name] = value


def validate_config(values: dict[str, Any]) -> Config:
    """Return `values` as a `Config`, or raise a `UserError` that lists each invalid setting."""
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise UserError(
            "\n".join(_format_validation_error(details["loc"], details) for details in error.errors())
        ) from None


def _merge_exclusion_file(config: Config) -> Config:
    if not config.exclude.file:
        return config
    file_exclusions = validate_config({"exclude": _read_toml(config.exclude.file)}).exclude
    merged = {name: entries + getattr(file_exclusions, name) for name, entries in config.exclude if name != "file"}
    return config.model_copy(update={"exclude": config.exclude.model_copy(update=merged)})


def _read_toml(source: str) -> dict[str, Any]:
    preset = resources.files("whyrec.presets") / f"{source}.toml"
    try:
        return tomllib.loads((preset if preset.is_file() else Path(source)).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the settings in {source}: {error}. Give a UTF-8 TOML file.") from None


def _parse_override(override: str) -> tuple[str, Any]:
    key, separator, text = override.partition("=")
    if not separator:
        raise UserError(f"--set takes KEY=VALUE, such as group.min_size=3, not {override!r}.")
    return key, _parse_value(text)


def _parse_value(text: str) -> Any:
    """Parse `text` as a TOML value, or else return it as a string, so that names need no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def flatten_settings(section: Section, prefix: str = "") -> dict[str, tuple[Any, str | None]]:
    """Return the value and description of every setting in `section`, by `prefix` and its dotted name."""
    settings: dict[str, tuple[Any, str | None]] = {}
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section):
            settings |= flatten_settings(value, f"{prefix}{name}.")
        else:
            settings[prefix + name] = (value, field.description)
    return settings


def _format_validation_error(location: Sequence[str | int], details: Any) -> str:
    key = ".".join(map(str, location))
    if details["type"] != "extra_forbidden":
        return f"The setting {key} cannot be {details['input']!r}: {details['msg']}."
    if isinstance(details["input"], dict) and details["input"]:
        key += "." + next(iter(details["input"]))
    (closest_key,) = difflib.get_close_matches(key, flatten_settings(Config()), n=1, cutoff=0)
    return f"There is no setting {key}. Did you mean {closest_key}?"
