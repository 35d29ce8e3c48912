"""Tenants of a server that a test has started."""

import dataclasses

from support.cli import cloche


def make_key(state, name, *flags):
    made = cloche("keys", "create", name, "--state-dir", state, *flags)
    assert made.returncode == 0, made.stderr
    return made.stdout.decode().removesuffix("\n")


def as_tenant(server, state, name, *flags):
    """The server as the holder of a new key reaches it."""
    return dataclasses.replace(server, key=make_key(state, name, *flags))


def revoke(state, name):
    assert cloche("keys", "revoke", name, "--state-dir", state).returncode == 0
