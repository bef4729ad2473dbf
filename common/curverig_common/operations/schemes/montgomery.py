"""The keys of X25519 and X448 (RFC 7748)."""

from curverig_common import reference
from curverig_common.operations.scalarmult import ScalarMult
from curverig_common.operations.schemes.base import Keys


class MontgomeryKeys(Keys):
    @property
    def key_bytes(self) -> tuple[int, int]:
        return self.curve.bytes, self.curve.bytes

    def public_key(self, secret_key: bytes) -> bytes | None:
        return ScalarMult(self.curve).expected({"scalar": secret_key, "point": self.curve.base})

    def secret_scalars(self, secret_key: bytes) -> dict[str, int]:
        return ScalarMult(self.curve).processed_scalars({"scalar": secret_key}, b"")

    def special_keys(self) -> list[bytes]:
        return reference.special_scalars(self.curve)
