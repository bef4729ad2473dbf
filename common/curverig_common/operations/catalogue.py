"""Every operation, found by its module."""

from curverig_common import operations
from curverig_common.curves import Curve
from curverig_common.discovery import defined_in
from curverig_common.errors import InputError, unknown_name
from curverig_common.operations.base import Operation

DEFAULT_OPERATION = "scalarmult"

OPERATIONS: dict[str, type[Operation]] = {
    each.name: each for each in defined_in(operations, "OPERATION", skip=("catalogue",))
}


def operation_named(name: str, curve: Curve, x_only: bool = False) -> Operation:
    if name not in OPERATIONS:
        raise unknown_name("operation", name, OPERATIONS)
    operation = OPERATIONS[name](curve, x_only)
    if obstacle := operation.obstacle():
        raise InputError(obstacle)
    return operation
