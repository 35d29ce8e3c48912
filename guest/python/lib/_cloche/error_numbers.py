"""Replaces WASI's error numbers and messages. errno.c does the same for the errors of C code."""

import errno
import json
import os

import _cloche_native as native


def use_those_of_linux() -> None:
    with open(os.path.join(os.path.dirname(__file__), "linux_errors.json")) as file:
        errors = {name: (number, message) for name, (number, message) in json.load(file).items()}
    # Of two names for one number, the first in the alphabet is the usual one, and wins.
    order = sorted(errors, reverse=True)
    known = (name for name in order if hasattr(errno, name))
    native.translate_errors({getattr(errno, name): errors[name] for name in known})

    numbers = {name: number for name, (number, _) in errors.items()}
    vars(errno).update(numbers, errorcode={numbers[name]: name for name in order})
    messages = dict(errors.values())
    vars(os)["strerror"] = lambda number: messages.get(number, f"Unknown error {number}")
