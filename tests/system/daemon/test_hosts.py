"""Hosts that lack a kernel feature or a capability: what pmud still does, and what it says."""

import subprocess

import pytest

from support.harness import HANG_TIMEOUT_S, perf_event_paranoid
from support.sampling import EVERY_FAULT, configure, run_sampled, write_profile
from support.seccomp import refusing
from support.tenants import in_mount_namespace

pytestmark = pytest.mark.usefixtures("drop_samples")

PARANOID = perf_event_paranoid()
FOR_SYMBOLS = "CHECKPOINT_RESTORE", "DAC_READ_SEARCH", "SYS_PTRACE", "SYSLOG"
OF_THE_UNIT = "BPF", "PERFMON", "SYS_ADMIN", *FOR_SYMBOLS
GRANT = "AmbientCapabilities="
PAGES = 1000

admits_perfmon = pytest.mark.skipif(PARANOID >= 3, reason="here events need CAP_SYS_ADMIN")


def without(*names):
    """Root keeps only what the unit grants, less these."""
    kept = [f"+{name.lower()}" for name in OF_THE_UNIT if name not in names]
    return ["setpriv", f"--bounding-set={','.join(['-all', *kept])}", "--inh-caps=-all"]


class Host:
    """What a user sees of a daemon that counts and samples the faults of one cgroup."""

    def __init__(self, daemon, cgroups, wrapper, samples=True):
        configure(daemon)
        cgroups.make("a")
        path = cgroups.path("a")
        write_profile(daemon, path, f"[Count]\nEvents=page-faults\n{EVERY_FAULT}")
        daemon.start(wrapper=wrapper)
        run_sampled(cgroups, "a", "fault", PAGES)
        self.counter = daemon.counter(path)
        self.status = daemon.pmuctl("status").stdout
        self.read = daemon.pmuctl("read").stdout
        done = daemon.pmuctl("report", "memory", path, status=0 if samples else 1)
        self.report = done.stdout + done.stderr
        self.log = daemon.log()

    def counts_and_samples(self):
        is_whole = self.counter["state"] == "counted" and self.counter["value"] >= PAGES
        return is_whole and "made from page-faults" in self.report


def says(text, *words):
    return any(all(word in line for word in words) for line in text.splitlines())


def test_with_only_cgroup_v1_it_does_not_start_and_names_the_boot_option(daemon):
    command = [*in_mount_namespace("umount --all --lazy --types cgroup2"), *daemon.command()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.returncode == 1
    assert says(done.stderr, "no cgroup v2", "systemd.unified_cgroup_hierarchy=1")
    assert "pmud is not running" in daemon.pmuctl("status", status=1).stderr


@pytest.mark.parametrize(
    "wrapper, words",
    [
        (
            lambda: in_mount_namespace("mount -t tmpfs none /sys/kernel"),
            ["CONFIG_DEBUG_INFO_BTF", "boot a kernel"],
        ),
        (lambda: refusing("bpf"), ["seccomp", "allow bpf()"]),
        pytest.param(lambda: without("BPF"), ["CAP_BPF", GRANT], marks=admits_perfmon),
    ],
    ids=["BTF hidden", "call refused", "no capability"],
)
def test_without_bpf_the_kernel_back_end_counts_and_the_cause_is_named(
    daemon, cgroups, wrapper, words
):
    host = Host(daemon, cgroups, wrapper())
    assert host.counts_and_samples()
    assert says(host.status, "kernel, because", *words) and says(host.log, *words)


@pytest.mark.parametrize(
    "names", [(), ("PERFMON",), pytest.param(("SYS_ADMIN",), marks=admits_perfmon)]
)
def test_either_of_two_capabilities_opens_events_and_nothing_is_asked_for(daemon, cgroups, names):
    host = Host(daemon, cgroups, without(*names))
    assert host.counts_and_samples() and "touch_pages" in host.report
    assert "lacks" not in host.log + host.status + host.report


@pytest.mark.parametrize("name", FOR_SYMBOLS)
def test_a_missing_capability_for_symbols_is_named(daemon, cgroups, name):
    if name == "CHECKPOINT_RESTORE" and PARANOID >= 3:
        pytest.skip("here pmud keeps CAP_SYS_ADMIN, which does as well")
    host = Host(daemon, cgroups, without(name))
    assert host.counts_and_samples()
    for text in host.log, host.status, host.report:
        assert says(text, f"lacks CAP_{name}, so", GRANT)


@pytest.mark.skipif(PARANOID < 1, reason="this host lets anyone count")
@pytest.mark.parametrize("names", [("PERFMON", "SYS_ADMIN"), OF_THE_UNIT], ids=["both", "all"])
def test_without_the_right_to_events_every_output_names_the_capability(daemon, cgroups, names):
    host = Host(daemon, cgroups, without(*names), samples=False)
    assert (host.counter["state"], host.counter.get("value")) == ("unsupported", None)
    needed = "CAP_SYS_ADMIN" if PARANOID >= 3 else "CAP_PERFMON"
    for text in host.log, host.status, host.read:
        assert says(text, "cannot open page-faults", needed, GRANT)
    for text in host.log, host.status, host.report:
        assert says(text, "cannot sample page-faults", needed, GRANT)


def test_where_a_filter_refuses_events_no_capability_is_blamed(daemon, cgroups):
    host = Host(daemon, cgroups, refusing("perf_event_open"), samples=False)
    for text in host.log, host.status, host.read, host.report:
        assert says(text, "seccomp filter", "allow perf_event_open()") and GRANT not in text


def test_a_cgroup_that_cannot_be_listed_is_named_until_it_can(daemon, cgroups):
    cgroups.make("a/closed/inner")
    (cgroups.directory / "a/closed").chmod(0)
    write_profile(daemon, cgroups.path("a"), EVERY_FAULT)
    daemon.start(wrapper=without("DAC_READ_SEARCH"))
    words = f"cannot list the cgroup {cgroups.path('a/closed')}", "not sampled", "make it readable"
    report = daemon.pmuctl("report", "memory", cgroups.path("a")).stdout
    for text in daemon.log(), daemon.pmuctl("status").stdout, report:
        assert says(text, *words)

    (cgroups.directory / "a/closed").chmod(0o755)
    daemon.reload()
    assert not says(daemon.pmuctl("status").stdout, *words)
