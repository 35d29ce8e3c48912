"""Reading annotations, which may be text that names things that do not exist at run time."""

import dataclasses
import sys
import types
import typing
from typing import Any, NamedTuple


class Field(NamedTuple):
    name: str
    annotation: object
    required: bool
    default: object = dataclasses.MISSING


def evaluate(annotation: object, names: dict[str, Any]) -> object:
    """The annotation with its text resolved in `names`, or `Any` if that cannot be done."""
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    try:
        return typing.get_type_hints(holder, names, {}, include_extras=True)["it"]
    except Exception:
        return Any


def unwrap(annotation: Any) -> tuple[Any, list[object]]:
    """The type within `Annotated`, `NewType` and the like, and what `Annotated` added."""
    notes: list[object] = []
    while True:
        if typing.get_origin(annotation) in (typing.Annotated, typing.Required, typing.NotRequired):
            annotation, *more = typing.get_args(annotation)
            notes += more
        elif isinstance(annotation, typing.NewType):
            annotation = annotation.__supertype__
        else:
            return types.NoneType if annotation is None else annotation, notes


def is_model(kind: type) -> bool:
    """Whether it is a pydantic model, or behaves as one."""
    return hasattr(kind, "model_json_schema")


def is_typed_dict(kind: type) -> bool:
    # `typing.is_typeddict` does not know those of `typing_extensions`.
    return issubclass(kind, dict) and hasattr(kind, "__required_keys__")


def fields_of(kind: Any) -> list[Field] | None:
    """The fields of a dataclass or a TypedDict; None for any other class."""
    if not dataclasses.is_dataclass(kind) and not is_typed_dict(kind):
        return None
    module = sys.modules.get(kind.__module__)
    names = (vars(module) if module else {}) | {kind.__name__: kind}
    if dataclasses.is_dataclass(kind):
        return [
            Field(
                field.name,
                evaluate(field.type, names),
                field.default is field.default_factory is dataclasses.MISSING,
                field.default,
            )
            for field in dataclasses.fields(kind)
            if field.init
        ]
    fields = []
    for name, written in kind.__annotations__.items():
        annotation = evaluate(written, names)
        # With annotations as text, the class itself has not seen these markers.
        marker = typing.get_origin(annotation)
        required = name in kind.__required_keys__ and marker is not typing.NotRequired
        fields.append(Field(name, annotation, required or marker is typing.Required))
    return fields
