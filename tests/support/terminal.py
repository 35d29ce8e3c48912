"""A pseudo-terminal, from the side of the person at its keyboard."""

import fcntl
import os
import select
import struct
import termios
import time


class Terminal:
    """Give `slave` to the program as its standard streams."""

    def __init__(self, rows, columns):
        self.master, self.slave = os.openpty()
        self.unread = b""
        self.resize(rows, columns)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        os.close(self.master)
        os.close(self.slave)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(self, text):
        """Waits for `text`, and returns what came before it."""
        deadline = time.monotonic() + 60
        while text.encode() not in self.unread:
            left = deadline - time.monotonic()
            ready = left > 0 and select.select([self.master], [], [], left)[0]
            assert ready, f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.master, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def type(self, keys):
        os.write(self.master, keys.encode())

    def press(self, keys, until):
        self.type(keys)
        return self.expect(until)
