"""A FUSE server that shows one file, as "program": fuse.py MOUNTPOINT FILE. Stop it to hang it."""

import ctypes
import errno
import os
import struct
import subprocess
import sys
from pathlib import Path

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE = 1, 2, 3, 14, 15, 17, 18
FLUSH, INIT, INTERRUPT, BATCH_FORGET = 25, 26, 36, 42
ROOT, PROGRAM = 1, 2
HEADER_SIZE = 40
VALID_SECONDS = 3600


class Server:
    def __init__(self, mountpoint, file):
        self.mountpoint = mountpoint
        self.program = mountpoint / "program"
        mountpoint.mkdir()
        command = [sys.executable, __file__, mountpoint, file]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == b"\n"

    def close(self):
        self.process.kill()
        self.process.communicate()
        subprocess.run(["umount", "--lazy", "--no-canonicalize", self.mountpoint], check=True)


def attributes(node, size):
    mode = 0o40755 if node == ROOT else 0o100755
    return struct.pack("6Q10I", node, size, 0, 1, 1, 1, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(operation, node, body, content):
    """The bytes of the reply, or an errno."""
    if operation == INIT:
        return struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 4096)
    if operation == LOOKUP and body == b"program\0":
        entry = struct.pack("4Q2I", PROGRAM, 0, VALID_SECONDS, VALID_SECONDS, 0, 0)
        return entry + attributes(PROGRAM, len(content))
    if operation == GETATTR:
        return struct.pack("Q2I", VALID_SECONDS, 0, 0) + attributes(node, len(content))
    if operation == READ:
        _, offset, size = struct.unpack_from("QQI", body)
        return content[offset : offset + size]
    fixed = {LOOKUP: errno.ENOENT, OPEN: bytes(16), STATFS: bytes(80), FLUSH: b"", RELEASE: b""}
    return fixed.get(operation, errno.ENOSYS)


def serve(mountpoint, content):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"test", mountpoint.encode(), b"fuse", ctypes.c_ulong(0), options) != 0:
        raise OSError(ctypes.get_errno(), "mount")
    print(flush=True)
    while request := os.read(device, 1 << 17):
        _, operation, unique, node = struct.unpack_from("IIQQ", request)
        if operation in (FORGET, BATCH_FORGET, INTERRUPT):
            continue
        reply = answer(operation, node, request[HEADER_SIZE:], content)
        error, reply = (-reply, b"") if isinstance(reply, int) else (0, reply)
        try:
            os.write(device, struct.pack("IiQ", 16 + len(reply), error, unique) + reply)
        except FileNotFoundError:
            pass  # Whoever asked has been killed.


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]).read_bytes())
