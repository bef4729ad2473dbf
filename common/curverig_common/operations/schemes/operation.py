"""What `sign` and `verify` have in common."""

from curverig_common.operations.base import Operation
from curverig_common.operations.schemes import Scheme, scheme_for


class SignatureOperation(Operation):
    @property
    def scheme(self) -> Scheme:
        scheme = scheme_for(self.curve)
        assert scheme
        return scheme

    def obstacle(self) -> str | None:
        if scheme_for(self.curve) is None:
            return f"{self.name} is for the Weierstrass curves, ed25519 and ed448, not {self.curve.name}"
        return super().obstacle()
