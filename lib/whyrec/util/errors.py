"""The errors that users see."""

import re
from importlib.util import find_spec

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def strip_control_characters(text: str) -> str:
    """Replace terminal control and text direction characters with spaces. Line feeds are kept."""
    return _CONTROL_CHARACTERS.sub(" ", text)


class UserError(Exception):
    """A mistake that the user can fix. The message names the cause and the fix; the command exits with 2."""


class InsufficientDataError(UserError):
    """A stage has too little input. The run skips that stage, unless the user requested it by name."""


class ReleaseDeletedError(UserError):
    """`gc` has deleted the release that a reader has open."""

    def __init__(self, subject: object) -> None:
        super().__init__(
            f"Files of {subject} are gone. If `whyrec gc` has deleted this release, open it again for the latest: "
            "call whyrec.open, or repeat the command. Otherwise restore the files."
        )


def require_torch(feature: str) -> None:
    """Raise a `UserError` that names `feature` if torch is not installed. Call it on a Spark worker."""
    if not find_spec("torch"):
        raise UserError(
            f"{feature} needs torch, and Spark's workers lack it. "
            "Give them an environment from: make environment EXTRAS=s3,train"
        )
