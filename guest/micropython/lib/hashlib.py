"""SHA-256, the only hash that MicroPython has without a TLS library."""

import uhashlib


class sha256:
    name = "sha256"
    digest_size = 32

    def __init__(self, data: bytes = b"") -> None:
        self._state = uhashlib.sha256(data)
        self._digest = b""
        self.update = self._state.update

    def digest(self) -> bytes:
        # The native hash can be finished only once.
        self._digest = self._digest or self._state.digest()
        return self._digest

    def hexdigest(self) -> str:
        return self.digest().hex()
