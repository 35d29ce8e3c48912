"""Base64, in the standard and the URL-safe alphabet."""

import binascii


def b64encode(data: bytes) -> bytes:
    return binascii.b2a_base64(data, newline=False)


def b64decode(data: bytes | str) -> bytes:
    return binascii.a2b_base64(data)


def urlsafe_b64encode(data: bytes) -> bytes:
    return b64encode(data).replace(b"+", b"-").replace(b"/", b"_")


def urlsafe_b64decode(data: bytes | str) -> bytes:
    raw = data.encode() if isinstance(data, str) else data
    return b64decode(raw.replace(b"-", b"+").replace(b"_", b"/"))
