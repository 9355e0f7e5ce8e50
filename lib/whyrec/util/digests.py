"""Digests of texts that must not be stored in plain text, or are too long for an identifier."""

import hashlib
from dataclasses import dataclass, field


def digest_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class DigestKey:
    """A store's secret. Without it, a guessed user id or text cannot be tested against a stored digest."""

    secret: bytes = field(repr=False)

    @property
    def key_id(self) -> str:
        return self.digest_values("key id")

    def digest_values(self, *values: str) -> str:
        """Return the keyed BLAKE2b of `values`, as 32 hex digits. The first value names the kind of digest."""
        return hashlib.blake2b("\0".join(values).encode(), key=self.secret, digest_size=16).hexdigest()

    def digest_user(self, user_id: str) -> str:
        return self.wrap_user_digest(digest_text(user_id))

    def wrap_user_digest(self, unkeyed_digest: str) -> str:
        """Return the keyed digest of `unkeyed_digest`. With two layers, a stored digest migrates without the id."""
        return self.digest_values("user", unkeyed_digest)
