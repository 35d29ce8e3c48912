"""client.py TIER: prints 42 by way of the server on loopback, once that listens."""

import os
import socket
import sys
import time

import cloche

for _ in range(3000):
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", 3000)) == 0:
            # A new server installs the jail's IPython before it answers.
            probe.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert probe.recv(4) == b"HTTP"
            break
    time.sleep(0.1)

assert cloche._native.__file__.endswith(".py")
server = {"url": "http://127.0.0.1:3000", "api_key": os.environ["CLOCHE_API_KEY"]}
with cloche.Session(**server, tier=sys.argv[1]) as session:
    print(session.run("6 * 7").value)
