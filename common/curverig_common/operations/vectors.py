"""Known answers: our own for each curve, and users' files in the same format."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from curverig_common.curves import Curve
from curverig_common.errors import InputError, nearest_name
from curverig_common.user_files import about_file, read_json

_KEYS = ("note", "scalar", "point", "result", "may_refuse")
_RESULT_BY_ANOTHER_NAME = re.compile(r"result|expect|answer|output|shared|product|^(out|res|want)$")


@dataclass(frozen=True)
class Vector:
    note: str
    scalar: bytes
    point: bytes
    result: bytes | None
    """None is a refusal."""
    may_refuse: bool = False
    has_result: bool = True
    """False if nothing is expected."""

    def judge(self, answer: bytes | None) -> bool | None:
        """Whether the answer is right, or None if nothing is expected. Either side may be x alone."""
        if not self.has_result:
            return None
        if answer is None or self.result is None:
            return answer is None and (self.result is None or self.may_refuse)
        return answer[: len(self.result)] == self.result[: len(answer)]


def known_answers(curve: Curve) -> list[Vector]:
    data = files("curverig_common").joinpath(f"data/vectors/{curve.name}.json").read_bytes()
    return _parse_vectors(json.loads(data), curve)


def read_vectors(path: Path, curve: Curve) -> list[Vector]:
    """A JSON list of {note, scalar, point, result, may_refuse}, of which only scalar and point are needed."""
    with about_file(path):
        return _parse_vectors(read_json(path), curve)


def parse_hex(text: object, what: str, *lengths: int) -> bytes:
    """Hex in either case, with or without 0x, spaces and colons, of one of the given lengths in bytes."""
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string of hex digits")
    digits = "".join(text.lower().replace(":", "").split()).removeprefix("0x")
    if stray := set(digits) - set("0123456789abcdef"):
        raise InputError(f"{what} is not hex: it holds {min(stray)!r}")
    if len(digits) not in [2 * length for length in lengths]:
        raise InputError(f"{what} has {len(digits)} hex digits, and needs {2 * lengths[0]}")
    return bytes.fromhex(digits)


def _parse_vectors(entries: object, curve: Curve) -> list[Vector]:
    if not isinstance(entries, list) or not entries:
        raise InputError("expected a JSON list of one or more objects, each with a scalar and a point")
    return [_parse_vector(entry, f"vector {number}", curve) for number, entry in enumerate(entries, 1)]


def _parse_vector(entry: object, where: str, curve: Curve) -> Vector:
    if not isinstance(entry, dict):
        raise InputError(f"{where} is not an object with a scalar and a point")
    fields = {key.strip().lower(): value for key, value in entry.items()}
    if len(fields) < len(entry):
        raise InputError(f"{where} has a key twice, in two spellings")
    for key in ("scalar", "point"):
        if key not in fields:
            misspelt = nearest_name(key, fields)
            hint = f", but has {misspelt!r}: did you mean {key!r}?" if misspelt else ""
            raise InputError(f"{where} has no {key}{hint}")
    scalar = parse_hex(fields["scalar"], f"{where}'s {curve.name} scalar", curve.scalar_bytes)
    point = parse_hex(fields["point"], f"{where}'s {curve.name} point", curve.point_bytes)
    _check_other_keys(fields, where, curve)
    result, may_refuse = fields.get("result"), fields.get("may_refuse")
    if result is not None:
        result = parse_hex(result, f"{where}'s {curve.name} result", curve.point_bytes, curve.bytes)
    if may_refuse not in (True, False, None):
        raise InputError(f"{where}'s may_refuse must be true or false, without quotes")
    return Vector(str(fields.get("note", where)), scalar, point, result, bool(may_refuse), "result" in fields)


def _check_other_keys(fields: dict[str, object], where: str, curve: Curve) -> None:
    """Other keys are passed over, unless one seems to be meant for a key that is missing."""
    missing = [key for key in ("result", "may_refuse") if key not in fields]
    for key in sorted(fields.keys() - _KEYS):
        meant = nearest_name(key, missing)
        if "result" in missing and (_RESULT_BY_ANOTHER_NAME.search(key) or _is_result(fields[key], curve)):
            meant = "result"
        if meant:
            raise InputError(
                f"{where} has {key[:80]!r} and no {meant}: rename it {meant!r}, or else take it out"
            )


def _is_result(value: object, curve: Curve) -> bool:
    """Whether it is one in hex, or a list or an object with one in it."""
    parts = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    for part in parts:
        with suppress(InputError):
            return bool(parse_hex(part, "", curve.point_bytes, curve.bytes))
    return False
