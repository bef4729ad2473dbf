"""SHA-512's constants, from their definition: 64 bits of the fractions of roots of the first primes."""

from curverig_firmware.sources import header

_PRIMES = [n for n in range(2, 410) if all(n % divisor for divisor in range(2, n))]


def constants_header() -> str:
    return header(
        {
            "SHA512_INITIAL_STATE": _fractions(_PRIMES[:8], degree=2),
            "SHA512_ROUND_CONSTANTS": _fractions(_PRIMES[:80], degree=3),
        }
    )


def _fractions(primes: list[int], degree: int) -> str:
    return ", ".join(f"{_root(prime << 64 * degree, degree) % 2**64:#018x}" for prime in primes)


def _root(value: int, degree: int) -> int:
    """Rounded down."""
    root = 0
    for bit in reversed(range(value.bit_length() // degree + 1)):
        if (root | 1 << bit) ** degree <= value:
            root |= 1 << bit
    return root
