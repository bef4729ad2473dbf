"""EdDSA, on `ed25519` and `ed448`."""

import itertools
from collections.abc import Iterator

from curverig_common.operations.schemes.base import EdgeCase, Scheme, Signed
from curverig_common.reference import eddsa


class Eddsa(Scheme):
    @property
    def key_bytes(self) -> tuple[int, int]:
        return eddsa.key_bytes(self.curve), eddsa.key_bytes(self.curve)

    def public_key(self, secret_key: bytes) -> bytes:
        return eddsa.public_key(self.curve, secret_key)

    def secret_scalars(self, secret_key: bytes) -> dict[str, int]:
        scalar = eddsa.secret_scalar(self.curve, secret_key)
        return {"the clamped scalar": scalar, "the scalar modulo the order": scalar % self.curve.order}

    def sign(self, secret_key: bytes, message: bytes) -> bytes:
        return eddsa.sign(self.curve, secret_key, message)

    def verify(self, signed: Signed) -> bool:
        return eddsa.verify(self.curve, *signed)

    def is_right(self, signature: bytes, secret_key: bytes, message: bytes) -> bool:
        return signature == self.sign(secret_key, message)

    def nonces(self, signature: bytes, secret_key: bytes, message: bytes) -> dict[str, int]:
        return {"the nonce": eddsa.nonce(self.curve, secret_key, message)}

    def edge_cases(self, secret_key: bytes, valid: Signed) -> Iterator[EdgeCase]:
        curve, (size, _) = self.curve, self.key_bytes

        def number(value: int) -> bytes:
            return value.to_bytes(size, "little")

        commitment, s = valid.signature[:size], int.from_bytes(valid.signature[size:], "little")
        off_curve = next(number(y) for y in itertools.count(2) if eddsa.decode(curve, number(y)) is None)
        neutral, order_two = number(1), number(curve.p - 1)
        signatures = {
            "S = 0": commitment + number(0),
            "S = order": commitment + number(curve.order),
            "S plus the order": commitment + number(s + curve.order),
            "S plus twice the order": commitment + number(s + 2 * curve.order),
            "S with its top bit set": commitment + number(s | 1 << 8 * size - 1),
            "R off the curve": off_curve + number(s),
            "R of small order": order_two + number(s),
            "all-zero signature": bytes(2 * size),
        }
        for note, signature in signatures.items():
            yield EdgeCase(note, valid._replace(signature=signature))
        for note, key in {"key off the curve": off_curve, "key of small order": order_two}.items():
            yield EdgeCase(note, valid._replace(public_key=key))

        # Under the neutral key, S = 1 and R = the base point sign any message.
        forged = valid._replace(signature=eddsa.encode(curve, eddsa.times(curve, 1)) + number(1))
        yield EdgeCase("may be refused: the neutral key", forged._replace(public_key=neutral), True)
        yield EdgeCase("may be refused: a key of order 2", forged._replace(public_key=order_two), True)
        # A verifier that reduces y, or takes x = -0, reads these as the neutral point.
        for note, false in (("y not below p", curve.p + 1), ("x = -0", 1 | 1 << 8 * size - 1)):
            yield EdgeCase(f"key with {note}", forged._replace(public_key=number(false)))
            challenge = eddsa.hashed(curve, number(false) + valid.public_key + valid.message)
            fitting = challenge * eddsa.secret_scalar(curve, secret_key) % curve.order
            yield EdgeCase(f"R with {note}", valid._replace(signature=number(false) + number(fitting)))
