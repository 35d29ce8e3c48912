"""The key derivation functions that CPython has only with OpenSSL."""

import hashlib
from collections.abc import Buffer
from typing import Any

import _cloche_native as native

_DEFAULT_SCRYPT_MEMORY = 32 << 20


def pbkdf2_hmac(
    hash_name: str, password: Buffer, salt: Buffer, iterations: int, dklen: int | None = None
) -> bytes:
    """Password based key derivation function 2 (RFC 8018), with HMAC."""
    key, salt = bytes(memoryview(password)), bytes(memoryview(salt))
    name = hash_name.lower().replace("sha-", "sha").replace("-", "_")
    inner, outer = hashlib.new(name), hashlib.new(name)
    size = inner.digest_size if dklen is None else dklen
    if iterations < 1:
        raise ValueError("iteration value must be greater than 0.")
    if size < 1:
        raise ValueError("key length must be greater than 0.")
    if len(key) > inner.block_size:
        key = hashlib.new(name, key).digest()
    key = key.ljust(inner.block_size, b"\0")
    inner.update(bytes(byte ^ 0x36 for byte in key))
    outer.update(bytes(byte ^ 0x5C for byte in key))
    blocks = range(1, -(-size // inner.digest_size) + 1)
    return b"".join(
        native.pbkdf2_rounds(inner, outer, salt + block.to_bytes(4), iterations) for block in blocks
    )[:size]


def scrypt(
    password: Buffer, *, salt: Buffer, n: int, r: int, p: int, maxmem: int = 0, dklen: int = 64
) -> bytes:
    """The scrypt password-based key derivation function (RFC 7914)."""
    if n < 2 or n & (n - 1):
        raise ValueError("n must be a power of 2.")
    if r < 1 or p < 1 or dklen < 1 or maxmem < 0:
        raise ValueError("r, p and dklen must be greater than 0, and maxmem not negative.")
    size = 128 * r
    if size * (n + 2 + p) > (maxmem or _DEFAULT_SCRYPT_MEMORY):
        raise ValueError("memory limit exceeded")
    blocks = pbkdf2_hmac("sha256", password, salt, 1, size * p)
    mixed = (native.scrypt_mix(blocks[at : at + size], n) for at in range(0, size * p, size))
    return pbkdf2_hmac("sha256", password, b"".join(mixed), 1, dklen)


def adapt_hashlib(module: Any) -> None:
    module.pbkdf2_hmac = pbkdf2_hmac
    module.scrypt = scrypt
    module.__all__ += ("pbkdf2_hmac", "scrypt")
