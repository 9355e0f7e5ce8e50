"""Encode a reader's results as JSON."""

import json
from typing import Any


def stringify_ids(value: Any, key: str = "") -> Any:
    """Convert the ids at any depth of `value` to strings, because JavaScript rounds 64-bit integers."""
    if isinstance(value, dict):
        return {name: stringify_ids(field, name) for name, field in value.items()}
    if isinstance(value, list):
        return [stringify_ids(element, key) for element in value]
    return str(value) if isinstance(value, int) and key.endswith(("_id", "_ids")) else value


def encode_json(value: Any) -> bytes:
    """Return `value` as one line of ASCII JSON, with its ids as strings."""
    return json.dumps(stringify_ids(value), separators=(",", ":")).encode()
