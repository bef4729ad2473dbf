"""What the operations ask of a scheme. All bytes are in wire format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from curverig_common.curves import Curve

MESSAGE_BYTES = 32


class Signed(NamedTuple):
    """The inputs of a verification."""

    signature: bytes
    public_key: bytes
    message: bytes


class EdgeCase(NamedTuple):
    note: str
    signed: Signed
    may_refuse: bool = False
    """The reference accepts it, and the standard lets a verifier refuse."""


@dataclass(frozen=True)
class Keys(ABC):
    curve: Curve

    @property
    @abstractmethod
    def key_bytes(self) -> tuple[int, int]:
        """Of the secret key and of the public one."""

    @abstractmethod
    def public_key(self, secret_key: bytes) -> bytes | None:
        """None for a secret key that must be refused."""

    @abstractmethod
    def secret_scalars(self, secret_key: bytes) -> dict[str, int]:
        """What a build multiplies the base point by, in each form that it might take."""

    def random_key(self, rng: Random) -> bytes:
        return rng.randbytes(self.key_bytes[0])

    def special_keys(self) -> list[bytes]:
        size = self.key_bytes[0]
        return [bytes(size), b"\xff" * size, b"\1".ljust(size, b"\0"), b"\1".rjust(size, b"\0")]

    def sparse_key(self) -> bytes:
        return b"\1".ljust(self.key_bytes[0], b"\0")

    def invalid_keys(self) -> dict[str, bytes]:
        """By what is wrong with each."""
        return {}

    def in_memory(self, public: bytes) -> list[bytes]:
        """The parts of a public key or a signature, in each byte order."""
        return [public, public[::-1]]


class Scheme(Keys):
    @property
    def signature_bytes(self) -> int:
        return 2 * self.key_bytes[0]

    @abstractmethod
    def sign(self, secret_key: bytes, message: bytes) -> bytes:
        """For a valid key. The same inputs give the same signature."""

    @abstractmethod
    def verify(self, signed: Signed) -> bool: ...

    @abstractmethod
    def is_right(self, signature: bytes, secret_key: bytes, message: bytes) -> bool:
        """Whether a signer may give this signature."""

    @abstractmethod
    def nonces(self, signature: bytes, secret_key: bytes, message: bytes) -> dict[str, int]:
        """What the signer multiplied the base point by, in each form that it might take."""

    @abstractmethod
    def edge_cases(self, secret_key: bytes, valid: Signed) -> Iterator[EdgeCase]:
        """Signatures and keys at the edges that the standard names, on either side."""

    def chosen_nonce(self, signature: bytes, secret_key: bytes, message: bytes) -> int | None:
        """None where the standard leaves the signer no choice."""
        return None

    def signature_in_memory(self, signature: bytes) -> list[bytes]:
        half = len(signature) // 2
        return [*Keys.in_memory(self, signature[:half]), *Keys.in_memory(self, signature[half:])]
