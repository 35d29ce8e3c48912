"""The password database, which has one user."""

import os
from typing import NamedTuple


class struct_passwd(NamedTuple):
    pw_name: str
    pw_passwd: str
    pw_uid: int
    pw_gid: int
    pw_gecos: str
    pw_dir: str
    pw_shell: str


def getpwall() -> list[struct_passwd]:
    return [struct_passwd(os.getlogin(), "x", os.getuid(), os.getgid(), "", "/work", "")]


def getpwuid(uid: int, /) -> struct_passwd:
    return {user.pw_uid: user for user in getpwall()}[uid]


def getpwnam(name: str, /) -> struct_passwd:
    return {user.pw_name: user for user in getpwall()}[name]
