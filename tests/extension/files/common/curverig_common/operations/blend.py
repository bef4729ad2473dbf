"""`blend`: adds a secret pad to a text, byte by byte, and refuses a pad of zeros. A toy operation."""

from curverig_common.operations.base import Buffer, Inputs, Operation, Vector

SIZE = 12


class Blend(Operation):
    name = "blend"

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        return Buffer("text", "public", SIZE), Buffer("mix", "output", SIZE), Buffer("pad", "secret", SIZE)

    def expected(self, inputs: Inputs) -> bytes | None:
        if not any(inputs["pad"]):
            return None
        return bytes((one + other) % 256 for one, other in zip(inputs["text"], inputs["pad"], strict=True))

    def known_answers(self) -> list[Vector]:
        return [Vector("a pad of zeros", {"text": bytes(SIZE), "pad": bytes(SIZE)}, None)]


OPERATION = Blend
