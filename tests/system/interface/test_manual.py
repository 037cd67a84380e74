"""Every example in the README, under docs/ and in --help, taken from there and run."""

import os
import re
import shlex
import struct
import subprocess
import textwrap
from collections import namedtuple

import pytest

from support.core_files import three_threads
from support.exports import BASE, HEAP, LOAD_HITM, known_recording
from support.harness import (
    BUILD,
    HANG_TIMEOUT_S,
    SOURCE,
    TIMEOUT_S,
    pmuctl,
    pmuctl_verbs,
    tool,
    wait_for,
    write_tree,
    x86_only,
)
from support.history_store import keep_history, wait_for_tick
from support.machines import MACHINES, pmu_files
from support.mock_sampling_pmu import MADE_UP_PID, MockSamplingPmu, Ring
from support.perfmon import perfmon_directory
from support.sampling import cgroup_id, write_profile

# By how they begin. Whatever is not here is run, and must succeed.
CANNOT_RUN = {
    r"(sudo )?\./dev |autoreconf ": "builds, tests or installs the project itself",
    r"(sudo )?(systemctl|systemd-sysusers) ": "needs systemd, which tests/vm has",
    r"usermod |sudo -u prometheus ": "changes the host's users; see test_serve_access.py",
    r"kubectl |docker |podman ": "needs a cluster or an engine; test_container.py runs the like",
    r"mkdir -p /etc/pmud |rm -r /sys/fs/bpf/": "changes the host; see test_pin.py",
    r"git clone ": "needs the network",
    r"sudo pmuctl selftest$": "its status depends on the hardware; see test_selftest.py",
    r"pmuctl hold -- perf stat -a -e '{cycles": "pins events on a hardware PMU",
    r"(sudo )?pmuctl topdown ": "needs a hardware PMU; see test_topdown.py",
    r"pmuctl export .*--event offcpu-time": "needs real sleeps; test_offcpu.py runs the like",
    r"pmuctl ri show \d": "needs an s390 processor",
    r"cc read-totals\.c ": "needs an installed library; test_clients.py builds it so",
    r"gdb -batch ": "needs the reader's own program",
    r"(clang|llvm-|perf2bolt|merge-fdata|PATH=/usr/lib/llvm)": (
        "needs real branch records; test_export_optimisers.py single-steps for them"
    ),
}
# The same for whole blocks.
NO_COMMANDS = {
    r"\[(Socket|Service)\]": "a file of systemd's",
    r"rule_files:": "a file of Prometheus's; test_serve_prometheus.py runs the like",
    r"discovery\.http ": "a file of Alloy's; test_serve_pulls.py asks as Alloy would",
    r"sum by ": "a query; test_serve_prometheus.py runs the like",
    r"void \*buffer ": "C for an s390 processor",
    r"(Cache line 0x|Where the data was| TOTAL |pmud  \d\d:)": "output, which depends on the host",
    r"/system\.slice/\S+, \d{4}-": "output, which depends on the load",
    r"Top-down of ": "output, which depends on the processor",
    r"flowchart |[\w. ]+ -> \w+.* -> ": "a diagram",
}

Example = namedtuple("Example", "page text output")


def blocks(path):
    text = re.sub(
        r"^# cat >\S+ <<END\n(.*?)^END$", r"\1```\n```", path.read_text(), flags=re.M | re.S
    )
    fenced = re.compile(r"^[ \t]*```\w*\n(.*?)^[ \t]*```$", re.M | re.S)
    found = fenced.findall(text)
    if path.suffix == ".md":
        found += re.findall(r"\n\n((?:    .*\n)+)", fenced.sub("", text))
    return [textwrap.dedent(block) for block in found]


def examples_in(page, block):
    """A block is a file, a session with prompts and output, or a command on each line."""
    if re.match(r"[$#] (?![A-Z])", block):
        for step in re.split(r"^[$#] ", block, flags=re.M)[1:]:
            yield Example(page, *step.split("\n", 1))
    elif re.match(r"#|\[|[A-Z][a-z]+=|cycles:u\n", block) or reason_to_skip(block, NO_COMMANDS):
        yield Example(page, block, None)
    else:
        for line in block.replace("\\\n", "").replace("|\n", "|").splitlines():
            yield Example(page, line, "")


def reason_to_skip(text, table=CANNOT_RUN | NO_COMMANDS):
    return next((start for start in table if re.match(start, text)), None)


def collect():
    for path in [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.[ms]*d"))]:
        for block in blocks(path):
            yield from examples_in(path.name, block)
    for verb in pmuctl_verbs():
        text = pmuctl(verb, "--help").stdout.split("Examples:\n")[1]
        yield from examples_in("--help", textwrap.dedent(text))


ALL = list(collect())
RUNNABLE = [example for example in ALL if not reason_to_skip(example.text)]
FILES = [example for example in RUNNABLE if example.output is None]


def kind_of(example):
    """What it needs."""
    if "~/perfmon" in example.text:
        return "tables"
    if example.text.startswith("varlinkctl"):
        return "varlinkctl"
    if re.search(r"pmuctl (stat|hold) |--for ", example.text):
        return "kernel"
    return "samples"


def commands(kind):
    found = [each for each in RUNNABLE if each.output is not None and kind_of(each) == kind]
    assert found
    return found


def test_every_exception_is_needed_and_every_page_was_read():
    assert {reason_to_skip(example.text) for example in ALL} >= {*CANNOT_RUN, *NO_COMMANDS}
    with_examples = {p.name for p in (SOURCE / "docs").glob("*.*d") if "```" in p.read_text()}
    assert {example.page for example in ALL} >= with_examples | {"README.md", "howto-bolt.md"}


@x86_only
@pytest.mark.parametrize("example", FILES, ids=lambda example: example.page)
def test_a_profile_passes_the_check(example, hierarchy, tmp_path):
    text = example.text
    if "=" not in text.split("\n")[0] and not text.startswith(("[", "#")):
        # A list of events. Tracepoints are the host's own.
        text = "".join(f"Events={line}\n" for line in text.split() if "sched:" not in line)
    if not text.startswith(("[", "#")):
        text = f"[Count]\n{text}"
    if text.startswith("[Count]"):
        text = f"[Match]\nUnit=a.service\n{text}"
    # What the reader is to fill in.
    text = text.replace("=OFFSET", "=0").replace("=web-team", "=root")
    text = re.sub("File=.*", f"File={write_tree(tmp_path, {'card': 'x' * 16}) / 'card'}", text)

    machine = "alder-lake" if "cpu_atom" in text else "sapphire-rapids"
    formats = {"event": "config:0-7", "umask": "config:8-15"}
    aliases = {"cas_count_read": "event=4", "cas_count_write": "event=5"}
    files = pmu_files("uncore_imc_0", 20, formats, aliases, cpumask=0)
    files |= pmu_files("power", 21, formats, {"energy-pkg": "event=2"}, cpumask=0)
    for counter in "port_xmit_data", "port_xmit_packets", "symbol_error":
        files[f"class/infiniband/mlx4_0/ports/1/counters/{counter}"] = 1
    options = ["--sysfs", write_tree(tmp_path / "sys", MACHINES[machine][0] | files)]
    if re.search(r"^Metric=[^=]*$|[A-Z]\.[A-Z]", text, re.M):
        options += ["--tables", perfmon_directory()]
    (tmp_path / "a.conf").write_text(text)
    (tmp_path / "a.conf").chmod(0o644)
    said = pmuctl("check", *options, tmp_path / "a.conf").stderr.splitlines()
    assert [line for line in said if "has never run on a card" not in line] == []


class Host:
    """A directory, a daemon and cgroups that stand for the reader's."""

    UNITS = "nginx", "redis", "postgresql", "server"

    def __init__(self, daemon, cgroups, directory):
        self.daemon, self.directory = daemon, directory
        # A unit's name matches in every slice of the machine, so each gets a suffix.
        self.units = [f"system.slice/{name}-{os.getpid()}.service" for name in self.UNITS]
        cgroups.make(*self.units, "kubepods.slice/pod")
        self.edits = [
            (r"\s+# .*|^sudo ", ""),
            (rf"(?<=[ \"=])({'|'.join(self.UNITS)})(?=\.service| |$)", rf"\1-{os.getpid()}"),
            (r"/(system|kubepods)\.slice", rf"{cgroups.root}\g<0>"),
            (r"/etc/pmud/profiles\.d", str(directory / "profiles.d")),
            (r"/run/pmud/io\.pmud", str(daemon.socket)),
            (r"\./server \|", "./server 100000 100 |"),
            (r"\^route", "^count_steps"),
            # What would take seconds, or never end.
            (r"--for \w+", "--for 50ms"),
            (r"pmuctl stat (?!.*(--for| -- )).*", r"\g<0> --for 50ms"),
            (r"--interval \w+", ""),
            # The history is a moment long.
            (r"--(before|after) ('.*?'|\S+)", r"--\1 1h.."),
            (r"--since ('.*?'|\S+:\S+)", "--since 1h"),
            (r"--until ('.*?'|\S+)", "--until now"),
            (r"--at \S+", "--at now"),
            (r"(?<=--event )run-delay", "cs"),
            (r"pmuctl (watch|top)", r"\g<0> --interval 10ms --count 1"),
            (r"sleep \d+", "sleep 0"),
            (r"(varlinkctl call -E.*)5000(.*)", r"{ \g<1>10\2 || :; } | grep -q readings"),
            # These two would succeed whatever the answer.
            (r"^curl ", "curl --fail "),
            (r"socat (- .*)", rf"socat -t {TIMEOUT_S} \1 | grep -a readings"),
            # The host's own processor may have no such event.
            (r"pmuctl list (?!.*--cpu)", r"\g<0>--cpu GenuineIntel-6-8F "),
        ]
        self.environment = {
            **{key: value for key, value in os.environ.items() if not re.match("MAKE|MF", key)},
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "PMUD_SOCKET": str(daemon.socket),
            "HOME": str(directory),
            "no_proxy": "*",
        }
        self.preamble = ""
        keep_history(daemon, CPUBudget="100%")
        for name, place in ("default", "system"), ("web", "system"), ("pods", "kubepods"):
            metric = "ipc = page-faults / cs"
            daemon.write(name, cgroups.path(f"{place}.slice/*"), "page-faults,cs", metric)

    def run(self, example):
        line = example.text
        for pattern, replacement in self.edits:
            line = re.sub(pattern, replacement, line)
        for program in set(re.findall(r"\b(curl|go|jq|perf|socat|xxd) [-a-z']", line)):
            tool(program)
        return subprocess.run(
            ["bash", "-o", "pipefail", "-O", "failglob", "-c", self.preamble + line],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            cwd=self.directory,
            env=self.environment,
            timeout=HANG_TIMEOUT_S,
        )

    def check(self, example, done=None):
        done = done or self.run(example)
        assert done.returncode == 0, f"{example.page}: {example.text}\n{done.stderr}"
        assert not re.search("no (counted )?cgroup|Sanitizer|runtime error", done.stderr), example
        if example.output and re.match("pmuctl (encode|decode|compose) ", example.text):
            assert done.stdout == example.output, example.text

    def close(self):
        """Empties the sample store before the check for leaks, since its DSOs hold descriptors."""
        if self.daemon.process:
            for path in self.daemon.profiles.iterdir():
                path.unlink()
            self.daemon.reload()


@pytest.fixture
def host(daemon, cgroups, tmp_path):
    made = Host(daemon, cgroups, tmp_path)
    yield made
    made.close()


def put_samples(processor, cgroup, collatz):
    file, ip = collatz.path.stat(), collatz.at("count_steps")
    processor.sideband().comm(MADE_UP_PID, b"server")
    place = BASE, 1 << 20, 0, bytes(collatz.path), file.st_dev, file.st_ino
    processor.sideband().map(MADE_UP_PID, *place)
    branch = struct.pack("3Q", ip + 8, ip, 1)
    for event in processor.events(cpu=0):
        if event["fields"] & 1:
            fields = dict(addr=HEAP, data_src=LOAD_HITM, weight=300, branches=branch * 2)
            Ring(processor.daemon, event).sample(cgroup, MADE_UP_PID, ip, **fields)


@x86_only
def test_the_commands_on_samples_and_files_succeed(host, daemon, cgroups, collatz, serve):
    """The daemon has a mock Intel PMU. The examples run in their pages' order."""
    web = (SOURCE / "examples/profiles/web.conf").read_text()
    files = {"web.conf": web, "profiles.d/web.conf": web}
    write_tree(host.directory, files | {"perf.json": '{"core": {"events": ["cycles"]}}'})
    (host.directory / "server").symlink_to(collatz.path)
    (host.directory / "block.bin").write_bytes(bytes(64))
    (host.directory / "core.4711").write_bytes(three_threads())
    for name in "perf", "old", "new":
        known_recording(collatz).write(host.directory / f"{name}.data")

    write_tree(
        daemon.directory / "sys", {"class/infiniband/mlx4_0/ports/1/counters/symbol_error": 1}
    )
    sections = "[Memory]\n[Branches]\n[Stacks]\n[RDMA]"
    write_profile(daemon, cgroups.path("system.slice/*"), sections)
    processor = MockSamplingPmu(daemon, "skylake", "sideband")
    for unit in host.units:
        put_samples(processor, cgroup_id(cgroups, unit), collatz)
    host.edits.append((r"127\.0\.0\.1:7683", serve(daemon, "--pprof").address))
    wait_for_tick(daemon)

    for example in commands("samples"):
        if example.text.startswith("pmuctl serve"):
            # The last --listen counts, and any port will do.
            words = [*shlex.split(example.text)[2:], "--listen", "127.0.0.1:0"]
            serve(daemon, *words, listen=()).scrape()
        else:
            host.check(example)


def test_the_commands_that_measure_now_succeed(host, daemon, cgroups):
    write_tree(host.directory, {"Makefile": "all:;"})
    daemon.start()
    for example in commands("kernel"):
        # An export needs a sample, and on a busy machine a short time may pass without one.
        if " export " in example.text:
            worker = cgroups.start(host.units[1], "compute", 60000)
            host.check(example, wait_for(lambda: (d := host.run(example)).returncode == 0 and d))
            worker.kill()
        else:
            host.check(example)


@x86_only
def test_the_commands_on_intels_tables_succeed(host):
    (host.directory / "perfmon").symlink_to(perfmon_directory())
    for example in commands("tables"):
        host.check(example)


def test_the_commands_of_varlinkctl_succeed(host, daemon, varlinkctl):
    host.preamble = f'varlinkctl() {{ command {shlex.join(map(str, varlinkctl))} "$@"; }}; '
    daemon.start()
    for example in commands("varlinkctl"):
        host.check(example)
