"""A BPF file system of the test's own, and the little of bpf(2) that looks at its pins."""

import contextlib
import ctypes
import mmap
import os
import struct

from support.harness import run, syscall_number

BPF_MAP_CREATE, BPF_OBJ_PIN, BPF_OBJ_GET = 0, 6, 7
BPF_MAP_TYPE_ARRAY = 2


@contextlib.contextmanager
def mounted_bpffs(directory):
    """Unmounting it frees whatever is still pinned."""
    directory.mkdir(parents=True)
    run("mount", "-t", "bpf", "bpf", directory)
    try:
        yield directory
    finally:
        run("umount", "--lazy", directory)


def bpf(command, attributes):
    libc = ctypes.CDLL(None, use_errno=True)
    result = libc.syscall(syscall_number("bpf"), command, attributes, len(attributes))
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result


def with_path(command, path, fd=0):
    name = ctypes.create_string_buffer(bytes(path))
    return bpf(command, struct.pack("QII", ctypes.addressof(name), fd, 0))


def pin_foreign_map(path):
    """As another program would, in place of any pin of that name."""
    fd = bpf(BPF_MAP_CREATE, struct.pack("4I", BPF_MAP_TYPE_ARRAY, 4, 8, 1))
    path.unlink(missing_ok=True)
    with_path(BPF_OBJ_PIN, path, fd)
    os.close(fd)


def first_page(path):
    """Of a pinned file, which docs/saved-state.md describes."""
    fd = with_path(BPF_OBJ_GET, path)
    try:
        return mmap.mmap(fd, mmap.PAGESIZE)
    finally:
        os.close(fd)
