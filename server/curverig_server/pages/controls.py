"""A form's controls, made from models' fields, so that each option is described once."""

from typing import Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo


class Control(NamedTuple):
    name: str
    about: str
    kind: Literal["tick", "choice", "text"]
    default: str
    choices: tuple[str, ...]


def controls_of(*models: type[BaseModel]) -> list[Control]:
    """Each sends text, or nothing for its default. The model parses and checks it."""
    return [_control(name, field) for model in models for name, field in model.model_fields.items()]


def _control(name: str, field: FieldInfo) -> Control:
    about, default = field.description or "", field.get_default(call_default_factory=True)
    if default is False:
        return Control(name, about, "tick", "", ())
    if default is True:  # An unticked box sends nothing, and so could not turn it off.
        return Control(name, about, "choice", "true", ("false",))
    shown = (
        ",".join(map(str, default)) if isinstance(default, tuple) else "" if default is None else str(default)
    )
    named = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    choices = tuple(str(choice) for choice in named if choice != default)
    return Control(name, about, "choice" if choices else "text", shown, choices)
