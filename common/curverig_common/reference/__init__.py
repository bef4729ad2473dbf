"""The reference arithmetic that every answer is checked against. All bytes are in wire format.

It is quick, and neither constant-time nor meant for real keys.
"""

from curverig_common.reference.inputs import random_point, random_scalar, special_scalars
from curverig_common.reference.multiply import scalarmult

__all__ = ["random_point", "random_scalar", "scalarmult", "special_scalars"]
