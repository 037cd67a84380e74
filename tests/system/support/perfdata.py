"""Writes perf.data files from the kernel's and perf's documented formats, in either byte order."""

import struct

SAMPLE_BITS = (
    "ip tid time addr read callchain id cpu period stream_id raw branches regs_user stack_user "
    "weight data_src identifier transaction regs_intr phys_addr aux cgroup data_page_size "
    "code_page_size weight_struct"
).split()
SAMPLE_ORDER = (
    "identifier ip tid time addr id stream_id cpu period read callchain raw branches regs_user "
    "stack_user weight weight_struct data_src transaction regs_intr phys_addr cgroup "
    "data_page_size code_page_size aux"
).split()
TRAILER_ORDER = "tid time id stream_id cpu identifier".split()
BRANCH_WIDTHS = dict(
    mispred=1, predicted=1, in_tx=1, abort=1, cycles=16, type=4, spec=2, new_type=4, priv=3
)

MMAP, LOST, COMM, EXIT, THROTTLE, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 1, 2, 3, 4, 5, 7, 9, 10, 13
KSYMBOL, CGROUP, ATTR, FINISHED_ROUND, AUXTRACE, FEATURE = 17, 19, 64, 68, 71, 80
BPF_EVENT, CALLCHAIN_DEFERRED, COMPRESSED, COMPRESSED2 = 18, 22, 81, 83
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
BRANCH_ANY, BRANCH_CALL_STACK, BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 3, 1 << 11, 1 << 17, 1 << 19
FORMAT_TIMES, FORMAT_ID, FORMAT_GROUP, FORMAT_LOST = 3, 4, 8, 16


def features_of(data):
    """{bit: content} of a little-endian file."""
    offset, size = struct.unpack_from("<QQ", data, 40)
    bitmap = int.from_bytes(data[72:104], "little")
    bits = [bit for bit in range(256) if bitmap >> bit & 1]
    table = struct.iter_unpack("<QQ", data[offset + size :][: 16 * len(bits)])
    return {bit: data[start : start + length] for bit, (start, length) in zip(bits, table)}


def records_of(data):
    """The type and the body of each record."""
    at = 0
    while at + 8 <= len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        yield kind, data[at + 8 : at + size]
        at += size


def padded(text, unit=8):
    data = text if isinstance(text, bytes) else text.encode()
    return data + bytes(unit - len(data) % unit)


class Event:
    """fields is a string of names from SAMPLE_BITS."""

    def __init__(self, name, fields, **attr):
        self.name = name
        self.fields = fields.split()
        self.id = None
        defaults = dict(type=0, config=0, period=1000, read_format=0, branch_filter=BRANCH_ANY)
        self.attr = {**defaults, "precise": 0, "registers": 0, "sample_id_all": 1, **attr}


class Recording:
    """Records are added in the file's order. The time goes up by itself unless it is given."""

    def __init__(self, *events, order="<", attr_size=128, hostname=None, release=None):
        self.events = events
        self.order = order
        self.attr_size = attr_size
        self.texts = {3: hostname, 4: release}
        self.build_ids = {}
        self.more_features = {}
        self.records = []
        self.time = 1000
        for index, event in enumerate(events):
            event.id = 100 + index

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def bit_fields(self, fields):
        """A word of (width, value), laid out as a C compiler for this byte order would."""
        word = used = 0
        for width, value in fields:
            word |= int(value) << (used if self.order == "<" else 64 - used - width)
            used += width
        return word

    def attr(self, event):
        attr = event.attr
        flags = self.bit_fields(
            [
                (10, 0),
                (1, attr.get("freq", 0)),
                (4, 0),
                (2, attr["precise"]),
                (1, 0),
                (1, attr["sample_id_all"]),
            ],
        )
        sample_type = sum(1 << SAMPLE_BITS.index(name) for name in event.fields)
        head = attr["config"], attr["period"], sample_type, attr["read_format"], flags
        branch_filter = attr["branch_filter"] if "branches" in event.fields else 0
        data = self.pack("II5Q24x", attr["type"], self.attr_size, *head)
        data += self.pack("QQ8xQ", branch_filter, attr["registers"], attr["registers"])
        return data.ljust(self.attr_size, b"\0")[: self.attr_size]

    def branches(self, event, entries):
        data = self.pack("Q", len(entries))
        if event.attr["branch_filter"] & BRANCH_HW_INDEX:
            data += self.pack("Q", 7)
        for source, target, flags in entries:
            word = self.bit_fields((w, flags.get(name, 0)) for name, w in BRANCH_WIDTHS.items())
            data += self.words([source, target, word])
        if event.attr["branch_filter"] & BRANCH_COUNTERS:
            data += self.words([5] * len(entries))
        return data

    def field(self, event, name, values):
        value = values.get(name)
        if name == "tid":
            return self.pack("ii", values["pid"], values.get("tid", values["pid"]))
        if name == "cpu":
            return self.pack("II", value or 0, 0)
        if name in ("id", "identifier"):
            return self.pack("Q", event.id)
        if name == "read":
            return self.words(value)
        if name == "callchain":
            return self.words([len(value or ()), *(value or ())])
        if name == "raw":
            return self.pack("I", 12) + b"R" * 12
        if name == "branches":
            return self.branches(event, value or ())
        if name == "regs_user" and isinstance(value, list):
            return self.words([2, *value])
        if name == "stack_user" and isinstance(value, bytes):
            return self.words([len(value)]) + value + self.words([len(value)])
        if name in ("regs_user", "regs_intr"):
            count = bin(event.attr["registers"]).count("1")
            return self.words([2, *[9] * count] if value else [0])
        if name == "stack_user":
            return self.words([16, 1, 2, 16] if value else [0])
        if name == "aux":
            return self.words([8, 3])
        return self.pack(
            "Q", event.attr["period"] if name == "period" and not value else value or 0
        )

    def record(self, kind, body, misc=0):
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def fields(self, event, order, values):
        self.time += 10
        values = {"time": self.time, "pid": 1, **values}
        return b"".join(self.field(event, name, values) for name in order if name in event.fields)

    def sample(self, event=None, mode=USER, **values):
        self.record(SAMPLE, self.fields(event or self.events[0], SAMPLE_ORDER, values), mode)

    def sideband(self, kind, body, misc=0, **values):
        first = self.events[0]
        order = TRAILER_ORDER if first.attr["sample_id_all"] else ()
        self.record(kind, body + self.fields(first, order, values), misc)

    def mmap(self, pid, start, length, path, offset=0, *, mode=USER, data=False, **identity):
        """identity may hold build_id or inode and generation, shared, and time."""
        misc = mode | data << 13
        body = self.pack("iiQQQ", pid, pid, start, length, offset)
        if build_id := identity.pop("build_id", None):
            misc |= 1 << 14
            body += self.pack("B3x20s", len(build_id), build_id)
        else:
            body += self.pack("IIQQ", 0, 0, identity.pop("inode", 0), identity.pop("generation", 0))
        body += self.pack("II", 3 if data else 5, 1 if identity.pop("shared", False) else 2)
        self.sideband(MMAP2, body + padded(path), misc, pid=pid, **identity)

    def comm(self, pid, name, tid=None, is_exec=False, **values):
        body = self.pack("ii", pid, tid or pid) + padded(name)
        self.sideband(COMM, body, is_exec << 13, pid=pid, **values)

    def fork(self, parent, pid, tid=None):
        body = self.pack("iiiiQ", pid, parent, tid or pid, parent, self.time)
        self.sideband(FORK, body, pid=parent)

    def deferred(self, cookie, chain, **values):
        self.sideband(CALLCHAIN_DEFERRED, self.words([cookie, len(chain), *chain]), USER, **values)

    def end_round(self):
        self.record(FINISHED_ROUND, b"")

    def text(self, text):
        return self.pack("I", len(padded(text, 64))) + padded(text, 64)

    def features(self):
        features = {bit: self.text(text) for bit, text in self.texts.items() if text}
        for path, build_id in self.build_ids.items():
            body = self.pack("i20sB3x", -1, build_id, len(build_id)) + padded(path, 64)
            misc = 1 << 15 | (KERNEL if path.startswith("[kernel") else USER)
            features[2] = features.get(2, b"") + self.pack("IHH", 0, misc, 8 + len(body)) + body
        features[12] = self.pack("II", len(self.events), self.attr_size) + b"".join(
            self.attr(event) + self.pack("I", 1) + self.text(event.name) + self.pack("Q", event.id)
            for event in self.events
        )
        features |= self.more_features
        return {bit: features[bit] for bit in sorted(features) if features[bit] is not None}

    def magic(self):
        return self.pack("Q", int.from_bytes(b"PERFILE2", "little"))

    def data_offset(self):
        return 104 + len(self.events) * (8 + self.attr_size + 16)

    def offset_of(self, index):
        """Where a record is in as_file()."""
        return self.data_offset() + sum(map(len, self.records[:index]))

    def as_file(self, finished=True):
        count, data, features = len(self.events), b"".join(self.records), self.features()
        entry = self.attr_size + 16
        sections = 104 + 8 * count, entry * count, self.data_offset(), len(data) * finished, 0, 0
        out = self.magic() + self.words([104, entry, *sections])
        bitmap = sum(1 << bit for bit in features)
        out += self.words([bitmap >> shift & (2**64 - 1) for shift in range(0, 256, 64)])
        out += self.words([event.id for event in self.events])
        for index, event in enumerate(self.events):
            out += self.attr(event) + self.words([104 + 8 * index, 8])
        out += data
        if not finished:
            return out
        offset = len(out) + 16 * len(features)
        for content in features.values():
            out += self.words([offset, len(content)])
            offset += len(content)
        return out + b"".join(features.values())

    def as_pipe(self):
        head = Recording(order=self.order)
        for event in self.events:
            head.record(ATTR, self.attr(event) + self.pack("Q", event.id))
        for bit, content in self.features().items():
            head.record(FEATURE, self.pack("Q", bit) + content)
        return self.magic() + self.pack("Q", 16) + b"".join(head.records + self.records)

    def write(self, path):
        path.write_bytes(self.as_file())
        return path
