"""seeds.py DIRECTORY TARGET...: makes each target's directory, with seeds and made-up machines."""

import lzma
import struct
import subprocess
import sys
import tempfile
from json import dumps
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from support import perfdata as pd  # noqa: E402

TERMS = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23"}
TERMS |= {"cmask": "config:24-31", "offcore_rsp": "config1:0-63", "ldlat": "config1:0-15"}

MAP = "".join(
    f"GenuineIntel-6-8F,V1,/{name}.json,{kind},,,\n"
    for name, kind in (("events", "core"), ("events", "uncore"), ("metrics", "metrics"))
)
EVENTS = [
    dict(EventName="A.B", EventCode="0x2a,0x2b", UMask="0x01", Counter="0,1", CounterMask="2"),
    dict(EventName="A.C", EventCode="0xcd", UMask="1", MSRIndex="0x3F6", MSRValue="0x80"),
    dict(EventName="A.D", EventCode="0", UMask="3", Counter="Fixed counter 2", Invert="1"),
    dict(EventName="UNC_M.RD", Unit="iMC", EventCode="5", UMask="0xcf", UMaskExt="0", Filter="na"),
]
METRICS = [
    dict(MetricName="m", MetricExpr="A.B / cpu@A.C\\,cmask\\=1@", ScaleUnit="100%"),
    dict(MetricName="n", MetricExpr="m * #num_cores if #SMT_on else A.D:R", ScaleUnit="1MB/s"),
]
NODE = {
    "MetricName": "Retiring",
    "LegacyName": "metric_TMA_Retiring(%)",
    "Category": "TMA",
    "UnitOfMeasure": "percent",
    "Events": [{"Name": "cycles:c1:ocr_msr_val=0x1:one_unit", "Alias": "a"}],
    "Constants": [{"Name": "HYPERTHREADING_ON", "Alias": "b"}],
    "Formula": "100 * ( a[0] / DURATIONTIMEINSECONDS if b else #NA )",
    "Threshold": {"Formula": "metric_TMA_Retiring(%) > 0.7"},
    "LocateWith": " cycles;#NA",
}
TABLES = {
    "mapfile.csv": MAP,
    "events.json": dumps({"Events": EVENTS}),
    "perf/metrics_perf.json": dumps(METRICS),
    "metrics.json": dumps({"Metrics": [NODE, NODE | {"ParentCategory": "Retiring"}]}),
}


def pmu(name, number, **files):
    files |= {"type": number, "events/reads": "event=4,umask=3", "events/reads.scale": "0.5"}
    files |= {f"format/{term}": bits for term, bits in TERMS.items()}
    return {f"bus/event_source/devices/{name}/{path}": text for path, text in files.items()}


def machine(model, pmus):
    return pmus | {
        "devices/system/cpu/modalias": f"cpu:type:x86,ven0000fam0006mod{model:04X}:feature:,0000",
        "devices/system/cpu/online": "0-1",
        "devices/system/cpu/smt/active": 1,
        "kernel/tracing/events/sched/sched_switch/id": 7,
        "kernel/tracing/events/sched/sched_waking/id": 8,
    }


UNCORE = pmu("uncore_imc_0", 20, cpumask=0) | pmu("uncore_imc_1", 21, cpumask=0)
TREES = {
    "server": machine(0x8F, pmu("cpu", 4) | UNCORE),
    "hybrid": machine(0x97, pmu("cpu_core", 4, cpus=0) | pmu("cpu_atom", 10, cpus=1)),
    "tables": TABLES,
}


def events():
    for text in (
        "{cycles,instructions:k}:uW,r1c2:pp,L1-dcache-load-misses",
        "cpu/event=0x3c,umask=1,cmask=2,inv,name='a,b',period=9/u",
        "cpu_atom/cycles/,cpu_core/reads/k,uncore_imc/reads/,software/config=2/",
        "mem:0x1000/8:rw,sched:sched_*,sched:sched_switch:u",
        "A.B:c1:e1,UNC_M.RD,INST_RETIRED:ANY_P:c=1,skl::BR_INST_RETIRED.NEAR_CALL",
        "skl::OFFCORE_RESPONSE_0:mg=0" + 5 * ":ANY_REQUEST",
        "perfevtsel:0x5300c0,cpu/r1a8,config1=3/,cs/name=x/",
    ):
        yield from (text, text + " ")


def expressions():
    for text in (
        "x = (a + 1e3) / -b * duration_time\ny = min(x, 2) if a >= b else d_ratio(x, cycles:u)",
        "x = a < 1 && b != 2 || max(a, .5) ^ #num_cpus_online",
        'x = m + n + cpu@event\\=0x3c@ + "A.B" + source_count(a) + has_event(b)',
    ):
        yield from (text, text + " ")


def profiles():
    match = "[Match]\nUnit=*.service\nCGroup=/a/**/[b-d]%20?\nExclude=/a/b\n"
    count = "[Count]\nEvents={cycles,instructions},\\\n cs\nMetric=i = instructions / cycles\n"
    yield match + count + "Preset=basic topdown\nMetric=m n\n[Access]\nUser=root 7\nSelf=yes\n"
    yield (match + count).replace("\n", "\r\n").encode("utf-16")
    yield match + "CPU=AuthenticAMD-25-*\n[Count]\nPreset=basic\n"
    yield match + "[Memory]\nMinLatency=50\n[Branches]\nFilter=any,u\nPeriod=100000\n"
    yield match + "[Stacks]\nEvent=cpu-clock\nFrequency=99\nCallGraph=lbr\n"
    yield "[Uncore]\nEvents=uncore_imc/reads,name=r/\nMetric=x = r / duration_time\n"
    yield "[RDMA]\nPort=mlx4_*/1\nCounters=port_*_data\nMetric=x = port_xmit_data / 2\n"
    yield "[Hermon]\nFile=/window\nOffset=0x100\nEvents=5,17\n"
    yield "[Daemon]\nBackend=shared\nKernelMemoryMax=1.5G\nMaxCGroups=9\nKeepGone=1min 5s\n"
    yield "[Daemon]\nTables=/t\nHistory=5min\nHistoryMemoryMax=64M\nCPUBudget=1%\n"
    custom = [{"type": 4, "config": ["0x5300c0", "1"], "name": "own"}]
    core = {"events": [["cycles", "own"], "A.B"], "custom_events": custom}
    yield dumps({"core": core, "uncore": {"events": ["uncore_imc/reads"]}})


def tables():
    yield "\f".join(TABLES.values())


def messages(*items):
    return "".join(dumps(item) + "\0" for item in items)


def calls():
    parameters = {"cgroup": "/a/**/[a-c]%41*", "perCpu": True, "sinceMs": 5}
    yield messages({"method": "a.b.Once", "parameters": parameters, "oneway": False})
    yield messages({"method": "a.b.Stream", "parameters": {"cgroup": "\u00e9*"}, "more": True})
    bare = {"method": "a.b.Bare", "parameters": None, "upgrade": False}
    yield messages(bare, {"method": "a.b.Denied"}, bare | {"oneway": True})


def replies():
    counter = dict(event="cs", state="counted", value=1, raw=1, scale=0.5, unit="J")
    metric = dict(name="m", value=0.5, sinceNs=None)
    reading = dict(profile="p", cgroup="/a", gone=False, counters=[counter], metrics=[metric])
    whole = dict(timeNs=1, readings=[reading, dict(profile="p", device="d")])
    first = dict(continues=True, parameters=whole | dict(incomplete=True))
    yield messages(first, dict(parameters=whole))
    for error in "io.pmud.counters.LimitExceeded", "org.varlink.service.InvalidParameter", "a.B":
        yield messages(dict(error=error, parameters=dict(limit="a", maximum=1, reason="r")))


def json():
    yield '{"a":[{"value":18,"b":{"c":[1,"\\n"]}},null,true,false,-1.5e3], "a" : "\\u00e9"}'
    yield from ('"\\ud83d\\ude00\\t"', "9223372036854775807", "0.125e-2")


def recording(fields, order, **attr):
    """Has a record of each kind that a report uses."""
    dummy = pd.Event("dummy", fields, type=1, config=9, **attr)
    made = pd.Recording(pd.Event("e", fields, **attr), dummy, order=order, release="6.1")
    made.build_ids["/bin/a"] = b"i" * 20
    made.comm(1, "a", is_exec=True)
    made.mmap(1, 0x1000, 0x1000, "/bin/a", build_id=b"i" * 20)
    made.mmap(1, 0x4000, 0x1000, "//anon", data=True)
    made.mmap(-1, 2**63, 0x1000, "[kernel.kallsyms]_text", 2**63, mode=pd.KERNEL)
    made.fork(1, 2)
    made.sideband(pd.KSYMBOL, made.pack("QIHH", 2**63 + 0x2000, 64, 1, 0) + pd.padded("bpf_a"))
    made.sideband(pd.CGROUP, made.words([5]) + pd.padded("/a"))
    made.sideband(pd.LOST, made.words([100, 3]))
    for pid in 1, 2:
        made.sample(
            pid=pid,
            cpu=pid,
            ip=0x1010,
            addr=0x4000 + 8 * pid,
            weight=70,
            data_src=0x1000000000 >> 13 | 0x842 * pid,
            cgroup=5,
            read=[1, 10 * pid, 100],
            regs_user=True,
            stack_user=True,
            callchain=[pd.CONTEXT_KERNEL, 2**63 + 8, pd.CONTEXT_USER, 0x1010, 0x1200],
            branches=[(0x1100, 0x1000, dict(mispred=1, cycles=5)), (0x1020, 0x1080, {})],
        )
        made.end_round()
    return made


def made_recordings():
    base = "identifier ip tid time cpu period "
    group = pd.FORMAT_GROUP | pd.FORMAT_ID
    for order in "<>":
        yield recording(base + "addr weight data_src phys_addr cgroup", order)
        yield recording(base + "branches callchain", order)
        yield recording(base + "branches", order, branch_filter=pd.BRANCH_CALL_STACK)
        rare = "read raw regs_user stack_user weight_struct aux"
        yield recording(base + rare, order, read_format=group, registers=3)


def recordings():
    for made in made_recordings():
        yield from (made.as_file(), made.as_pipe(), made.as_file(finished=False))
        # A zstd frame with one block, which is stored as it is.
        data, made.records = b"".join(made.records), []
        block = (len(data) << 3 | 1).to_bytes(3, "little")
        made.record(pd.COMPRESSED, b"\x28\xb5\x2f\xfd\x00\x38" + block + data)
        yield made.as_file()


def records():
    for made in made_recordings():
        event = made.events[0]
        fields = sum(1 << pd.SAMPLE_BITS.index(name) for name in event.fields)
        layout = [event.attr[name] for name in ("read_format", "branch_filter", "registers")]
        foreign = (made.order == "<") != (sys.byteorder == "little")
        for record in made.records:
            header = struct.unpack_from(made.order + "IHH", record)
            yield struct.pack("=4QIIIHH", fields, *layout, 1, foreign, *header) + record[8:]


def cores():
    def note(owner, kind, body):
        return struct.pack(">III8s", len(owner) + 1, len(body), kind, owner) + body

    notes = 2 * (note(b"CORE", 1, bytes(120)) + note(b"LINUX", 0x30D, bytes(range(64))))
    start = b"\x7fELF%c\x02\x01" + bytes(9) + struct.pack(">HHI", 4, 22, 1)
    wide = struct.pack(">3QI6H", 0, 64, 0, 0, 64, 56, 1, 0, 0, 0)
    yield start % 2 + wide + struct.pack(">II6Q", 4, 0, 120, 0, 0, len(notes), 0, 4) + notes
    narrow = struct.pack(">4I6H", 0, 52, 0, 0, 52, 32, 1, 0, 0, 0)
    yield start % 1 + narrow + struct.pack(">8I", 4, 84, 0, 0, len(notes), 0, 0, 4) + notes


PROGRAM = """
static inline __attribute__((always_inline)) void inner(volatile char *p) { *p = 1; }
void exit(int status) { for (;;) inner(__builtin_alloca(status)); }
void _start(void) { _Alignas(64) char a[9]; inner(a); exit(a[1]); }
"""


def go_table(text):
    """A pclntab of Go 1.20 with one function of 8 bytes, which has frame sizes and lines."""
    names, units, files = b"\0main.f\0", bytes(4), b"f.go\0\0\0\0"
    values = bytes([0, 2, 4, 32, 4, 0, 2, 8, 0, 20, 8, 0])
    function = struct.pack("<10I4B", 0, 1, 0, 0, 1, 6, 9, 3, 0, 1, 0, 0, 0, 4)
    function += struct.pack("<7I", 0, 0, 6, 0, 0, 0, 0)
    parts = [names, units, files, values, struct.pack("<3I", 0, 12, 8) + function]
    offsets = [72 + sum(map(len, parts[:count])) for count in range(len(parts))]
    return struct.pack("<I4B8Q", 0xFFFFFFF1, 0, 0, 1, 8, 1, 1, text, *offsets) + b"".join(parts)


def elf():
    """Small programs: with DWARF, with .debug_frame, with MiniDebugInfo, and with Go's table."""

    def build(*flags, **sections):
        with tempfile.TemporaryDirectory() as name:
            source = PROGRAM
            for section, content in sections.items():
                Path(name, section).write_bytes(content)
                source += f'__asm__(".section .{section}; .incbin \\"{section}\\"; .text");'
            link = "-nostdlib -static -Wl,-N,-Ttext=0x10000,--eh-frame-hdr,--build-id=none".split()
            command = ["clang", "-w", "-O1", *link, "-fdebug-compilation-dir=/", *flags, "-xc", "-"]
            subprocess.run(
                command, input=source.encode(), cwd=name, check=True, capture_output=True
            )
            return Path(name, "a.out").read_bytes()

    tables = "-fasynchronous-unwind-tables"
    yield build("-g", tables)
    yield build("-g", "-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    yield build("-s", tables, gnu_debugdata=lzma.compress(build(), preset=0))
    yield build("-s", gopclntab=go_table(0x10000))


def unwinder():
    """Registers, the machine, a table with one rule of each kind after its size, and a stack."""
    rules = [struct.pack("=BBH3i2h", kind, 64, 0, 16, -8, -16, 0, 0) for kind in range(7)]
    rows = [16 * kind << 20 | kind for kind in range(7)]
    table = struct.pack("=2H4I9I", 62, 0, 0, 1, 7, 7, 0, 7, *rows) + b"".join(rules)
    stack = struct.pack("<16Q", *(word for kind in range(8) for word in (0x1040, 16 * kind + 1)))
    for is_arm64, pc, sp in (0, 8, 7), (1, 32, 31):
        registers = [{pc: 20, sp: 0x1000}.get(number, 0x1010) for number in range(33)]
        yield struct.pack("=33Q2I", *registers, is_arm64, len(table)) + table + stack


def state():
    """As docs/saved-state.md has it. Every number is below 128, and so is one byte."""

    def encode(*items):
        return b"".join(
            bytes([item]) if isinstance(item, int) else b"%c%s\0" % (len(item), item)
            for item in items
        )

    for flags in 0, 16:
        cs = b"cs", b"software", 0, 1, 3, 0, 0, flags
        faults = b"faults", b"software", 1, 1, 2, 0, 0, flags
        series = b"/a", 9, 1, 50, 0, 7, 0, 7, 3, 1, 0, 5, 0, 9, 0, 0, 5, 2, 9, 4, 1
        yield encode(1, b"p", 2, *cs, *faults, *series, 1, *series, 0)
    checksum = 0xCBF29CE484222325 * 0x100000001B3 % 2**64
    yield b"pmudsave" + struct.pack("<4Q", 1, 1, 1, checksum) + b"\0"


def history():
    """Chunks of counters, as docs/history-format.md has them."""

    def sized(content):
        return bytes([len(content)]) + content

    def bits(*fields):
        number = length = 0
        for value, width in fields:
            number, length = number | value << length, length + width
        return number.to_bytes(-(-length // 8), "little")

    one = b"\xbf\xe0\x03"
    metric = b"m\0%\0" + one + bytes([1, 0, 3, 1, 0, 2, 7, 0, 1])
    layout = b"p\0\1e\0ns\0" + one + b"\0\1" + metric
    texts = bytes([4]) + b"".join(map(sized, (layout, b"\x38\0", b"\x4awhy\0", b"quota\0/b\0")))
    zero, constant_one, copy = [(0, 2)], [(2, 2), (1, 6)], [(1, 2), (1, 1), (0, 2)]
    errors = [(2, 2), (1, 1), (1, 1), (0, 1)]
    previous = [(3, 2), (1, 2), (1, 6), (3, 6), (1, 2), *errors]
    ratio = [(3, 2), (2, 2), (1, 6), (34, 6), (0, 33), (1, 1), (0, 2), *errors]
    rows = sized(bits(*zero, *constant_one, *previous, *copy, *ratio, *copy, *zero * 3))
    ticks = bytes([3, 0, 100, 2, 0, 100, 2, 50, 100, 2])
    runs = bytes([3, 1, 1, 0, 2, 0, 3, 2]) + rows + bytes([0, 2, 0, 3, 0, 1, 1])
    runs += sized(bits(*zero, *constant_one)) + bytes([1, 4, 0, 1, 0, 3, 2, len(rows) - 1])
    yield ticks + texts + runs


def samples():
    """A block of samples, as docs/history-format.md has it: two stacks, a load and a branch."""

    def sized(*numbers):
        content = b""
        for number in numbers:
            while number > 127:
                content, number = content + bytes([number & 127 | 128]), number >> 7
            content += bytes([number])
        return bytes([len(content)]) + content

    text = b"set\0about\0p/\0/bin/x\0main\0x.c\0[kernel.kallsyms]\0event\0comm\0"
    window = [1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 100, 0, 1, 0, 1, 100]
    program = [2, 0, 24, 1, 0, 0, 0, 0, 1, 7, 16, 4, 17, 0, 1, 1, 2, 2, 1, 0, 1, 20]
    program += [33, 0, 2, 2, 2, 2, 2, 6]
    kernel = [1, 4, 0, 1, 0, 0, 0, 0, 0, 64, 0]
    columns = [
        (0, 0, 0, 0),
        (17, 18, 1, 4),
        (1, 1, 0, 7, 4, 0, 0, 0, 0x48A2B, 8, 1, 2, 2, 2),
        (1, 9, 2, 1, 2, 2, 2, 2),
        (2, 2, 1, 0),
        (0, 0, 0x800002, 1),
        (0, 0, 1, 0),
        (0x1000,),
        (0, 4, 0, 1),
        (100, 0, 0, 0),
        (0, 3, 0, 0),
        (0, 0, 90, 40),
    ]
    head = bytes([1, 0, 4, len(text)]) + text + bytes([1, *window, *program, *kernel, 0])
    yield head + sized(0, 0, 0) + sized(0, 1, 2) + b"".join(sized(*each) for each in columns)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else str(content).encode())


def main(root, *targets):
    for target in targets:
        for tree, files in TREES.items():
            for name, content in files.items():
                write(Path(root, target, tree, name), content)
        for number, seed in enumerate(globals()[target]()):
            write(Path(root, target, "seeds", str(number)), seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
