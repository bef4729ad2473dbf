"""Shorthands for scalar multiplication."""

from curverig_common.operations.scalarmult import ScalarMult


def known_answers(curve):
    return ScalarMult(curve).known_answers()
