"""A wrapper that starts a program with one system call refused."""

import errno
import sys

from support.harness import syscall_number

# A seccomp filter that answers one system call with an errno, as a container's does.
REFUSE = """
import ctypes, os, struct, sys
call, refusal = int(sys.argv[1]), 0x50000 + int(sys.argv[2])
steps = (0x20, 0, 0, 0), (0x15, 0, 1, call), (6, 0, 0, refusal), (6, 0, 0, 0x7FFF0000)
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
assert ctypes.CDLL(None).prctl(22, ctypes.c_ulong(2), program) == 0
os.execv(sys.argv[3], sys.argv[3:])
"""


def refusing(call, code=errno.EPERM):
    return [sys.executable, "-c", REFUSE, str(syscall_number(call)), str(code)]
