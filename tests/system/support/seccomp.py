"""A wrapper that starts a program with one system call refused."""

import sys

from support.harness import syscall_number

# A seccomp filter that answers one system call with EPERM, as a container's does.
REFUSE = """
import ctypes, os, struct, sys
steps = (0x20, 0, 0, 0), (0x15, 0, 1, int(sys.argv[1])), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
assert ctypes.CDLL(None).prctl(22, ctypes.c_ulong(2), program) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def refusing(call):
    return [sys.executable, "-c", REFUSE, str(syscall_number(call))]
