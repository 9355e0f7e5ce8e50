"""An editor's correction of a topic or a key point: an entry of `justify.corrections`."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\p{Cc}]*$")]
_SCOPE_KEYS = ("item", "category")
_TARGET_KEYS = ("topic", "key_point")


class Correction(BaseModel):
    """A scope (`item` or `category`), a target (`topic` or `key_point`), and what to do with the target."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    item: _Name | None = None
    category: _Name | None = None
    topic: _Name | None = None
    key_point: _Name | None = None  # a `key_point_id` or a `label`
    hide: bool = False
    rename: _Name | None = None
    polarity: Literal["positive", "negative"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict) and (unknown_keys := sorted(values.keys() - cls.model_fields.keys())):
            raise ValueError(f"there is no key `{unknown_keys[0]}`; the keys are {', '.join(cls.model_fields)}")
        return values

    @model_validator(mode="after")
    def _validate_key_combination(self) -> Self:
        for first, second in (_SCOPE_KEYS, _TARGET_KEYS):
            if (getattr(self, first) is None) == (getattr(self, second) is None):
                raise ValueError(f"a correction needs either `{first}` or `{second}`, and not both")
        if self.hide == bool(self.rename or self.polarity):
            raise ValueError("a correction needs either `hide = true`, or one or both of `rename` and `polarity`")
        return self

    def format_target(self) -> str:
        """Return the target and its scope, such as "topic 'door' of item 'i7'". Equal targets give equal strings."""
        target = f"topic {self.topic!r}" if self.topic else f"key point {self.key_point!r}"
        scope = f"item {self.item!r}" if self.item else f"category {self.category!r}"
        return f"{target.lower()} of {scope}"


def reject_duplicate_targets(corrections: tuple[Correction, ...]) -> tuple[Correction, ...]:
    """Return `corrections`, or raise `ValueError` if two of them have the same target and scope."""
    for target, count in Counter(correction.format_target() for correction in corrections).items():
        if count > 1:
            raise ValueError(f"the {target} is corrected {count} times; combine those entries")
    return corrections
