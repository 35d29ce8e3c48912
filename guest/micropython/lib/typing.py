"""Lets annotated programs import what they name. MicroPython does not evaluate annotations."""

TYPE_CHECKING = False


class _Anything:
    def __getitem__(self, parameters: object) -> object:
        return self

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self


class _GenericBase:
    def __getitem__(self, parameters: object) -> type:
        return object


Generic = _GenericBase()
Protocol = object


def cast(kind: object, value: object) -> object:
    return value


def __getattr__(name: str) -> object:
    # These make classes with behaviour, for which a placeholder would go wrong silently.
    if name in ("NamedTuple", "TypedDict") or not name[0].isupper():
        raise AttributeError(f"module 'typing' has no attribute '{name}'")
    return _Anything()
