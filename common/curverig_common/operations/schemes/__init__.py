"""The key and signature schemes that `keygen`, `sign` and `verify` share."""

from curverig_common.curves import Curve
from curverig_common.operations.schemes.base import Keys, Scheme
from curverig_common.operations.schemes.ecdsa import Ecdsa
from curverig_common.operations.schemes.eddsa import Eddsa
from curverig_common.operations.schemes.montgomery import MontgomeryKeys
from curverig_common.reference import eddsa

__all__ = ["Keys", "Scheme", "keys_for", "scheme_for"]


def scheme_for(curve: Curve) -> Scheme | None:
    if curve.form == "weierstrass":
        return Ecdsa(curve)
    return Eddsa(curve) if eddsa.is_defined_for(curve) else None


def keys_for(curve: Curve) -> Keys | None:
    return MontgomeryKeys(curve) if curve.form == "rfc7748" else scheme_for(curve)
