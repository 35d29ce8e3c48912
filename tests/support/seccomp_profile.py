"""Runs a command under a container's seccomp profile, as an engine would.

python seccomp_profile.py PROFILE COMMAND...
"""

import ctypes
import json
import os
import sys
from pathlib import Path

ALLOW, ERRNO = 0x7FFF0000, 0x00050000
EQUALS = 4


class Comparison(ctypes.Structure):
    _fields_ = (
        ("index", ctypes.c_uint),
        ("op", ctypes.c_int),
        ("value", ctypes.c_uint64),
        ("unused", ctypes.c_uint64),
    )


def install(profile):
    library = ctypes.CDLL("libseccomp.so.2")
    library.seccomp_init.restype = ctypes.c_void_p
    assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
    context = ctypes.c_void_p(library.seccomp_init(ERRNO | profile["defaultErrnoRet"]))
    for rule in profile["syscalls"]:
        assert rule["action"] == "SCMP_ACT_ALLOW"
        conditions = rule.get("args", [])
        assert all(each["op"] == "SCMP_CMP_EQ" for each in conditions)
        comparisons = (Comparison * len(conditions))(
            *(Comparison(each["index"], EQUALS, each["value"]) for each in conditions)
        )
        for name in rule["names"]:
            number = library.seccomp_syscall_resolve_name(name.encode())
            assert number != -1, f"libseccomp knows no call named {name}"
            added = library.seccomp_rule_add_array(
                context, ALLOW, number, len(conditions), comparisons
            )
            assert added == 0, name
    assert library.seccomp_load(context) == 0


if __name__ == "__main__":
    install(json.loads(Path(sys.argv[1]).read_text()))
    os.execv(sys.argv[2], sys.argv[2:])
