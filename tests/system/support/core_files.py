"""Core files of s390x processes, laid out as the kernel writes them."""

import struct

PRSTATUS, FPREGSET, RI_CB = 1, 2, 0x30D
PSW, PSW_RI = 0x0705200180000000, 0x0000008000000000
GOOD = struct.pack(">4Q32x", 0x5040, 0x5000, 0x6FFF, 0xE0A0000010000000)
BAD = struct.pack(">4Q32x", 0x5040, 0x5000, 0x6FFF, 0xE0A0000030000000)


def note(owner, kind, body):
    name = owner.encode() + b"\0"
    padded = (part + bytes(-len(part) % 4) for part in (name, body))
    return struct.pack(">III", len(name), len(body), kind) + b"".join(padded)


def thread(tid, block=None, on=False, bits=64):
    mask = PSW | PSW_RI * on
    if bits == 64:
        status = struct.pack(">32xI76xQ216x", tid, mask)
    else:
        status = struct.pack(">24xI44xI148x", tid, mask >> 32)
    notes = note("CORE", PRSTATUS, status) + note("CORE", FPREGSET, bytes(136))
    return notes + (note("LINUX", RI_CB, block) if block else b"")


def core(notes, bits=64, kind=4, machine=22):
    """Its one loadable segment lies past the end, as after a limit on the size of cores."""
    if bits == 64:
        header = struct.pack(">HHIQQQI6H", kind, machine, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0)
        header += struct.pack(">II6Q", 4, 0, 176, 0, 0, len(notes), 0, 0)
        header += struct.pack(">II6Q", 1, 6, 1 << 20, 0x5000, 0, 8192, 8192, 4096)
    else:
        header = struct.pack(">HH5I6H", kind, machine, 1, 0, 52, 0, 0, 52, 32, 2, 0, 0, 0)
        header += struct.pack(">8I", 4, 116, 0, 0, len(notes), 0, 0, 0)
        header += struct.pack(">8I", 1, 1 << 20, 0x5000, 0, 8192, 8192, 6, 4096)
    return b"\x7fELF" + bytes([bits // 32, 2, 1]) + bytes(9) + header + notes


def three_threads(bits=64):
    threads = thread(70, GOOD, True, bits), thread(71, bits=bits), thread(72, BAD, bits=bits)
    return core(b"".join(threads), bits)
