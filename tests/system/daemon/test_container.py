"""The image's file system under runc, with what the DaemonSet gives it."""

import json
import re
import shutil
import subprocess

import pytest
from pytest import approx

from support.exporter import Metrics
from support.harness import (
    BUILD,
    SOURCE,
    Client,
    counters_of,
    perf_event_paranoid,
    run,
    socket_directory,
    wait_for,
    write_tree,
)
from support.pins import mounted_bpffs
from support.pod import Node, in_network_of, publish
from support.sampling import SAMPLED

pytestmark = pytest.mark.slow

N = 20000
TOKEN = "a-token-for-this-test-alone"
POD_UID = "0f9c1d3e-5a7b-4c2d-8e6f-1a2b3c4d5e6f"
CONTAINER_ID = "c0ffee" + "12" * 29
TENANT = f"kubepods/burstable/pod{POD_UID}/{CONTAINER_ID}"
UID = 4321


@pytest.fixture(scope="module")
def image(hierarchy):
    with socket_directory() as directory:
        run(SOURCE / "deploy/make-root", BUILD, directory / "root")
        yield directory / "root"


@pytest.fixture
def node(cgroups, image):
    with socket_directory() as directory, mounted_bpffs(directory / "host/sys/fs/bpf"):
        made = Node(directory, cgroups, image)
        if perf_event_paranoid() >= 3:
            capabilities_of(made).append("SYS_ADMIN")
        yield made
        made.close()


def capabilities_of(node):
    return node.container("pmud")["securityContext"]["capabilities"]["add"]


def socket_of(node):
    return node.volume_path("socket") / "io.pmud"


def start_daemon(node):
    """Returns whether it runs."""
    process = node.start("pmud")
    wait_for(lambda: process.poll() is not None or " counted\n" in node.log("pmud"))
    return process.poll() is None


def pmuctl(node, *arguments):
    done = node.execute("pmud", "pmuctl", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Tenant:
    """Another pod's container, with its own root and PIDs. Only its user can read its programs."""

    def __init__(self, node):
        self.root = node.directory / "tenant"
        self.cgroup = node.cgroups.path(TENANT)
        for library in re.findall(r"(/\S+) \(0x", run("ldd", SAMPLED)):
            (self.root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, self.root / library[1:])
        (self.root / "app").mkdir(0o700)
        shutil.copy(SAMPLED, self.root / "app/server")
        (self.root / "app/server").chmod(0o700)
        run("chown", "-R", f"{UID}:{UID}", self.root / "app")

        link = f"web-0_shop_server-{CONTAINER_ID}.log"
        write_tree(node.host_path("/var/log"), {f"pods/shop_web-0_{POD_UID}/server/0.log": ""})
        node.host_path("/var/log/containers").mkdir(exist_ok=True)
        node.host_path(f"/var/log/containers/{link}").symlink_to(
            f"/var/log/pods/shop_web-0_{POD_UID}/server/0.log"
        )
        private = "mount", "pid", "network", "ipc", "uts", "cgroup"
        config = {
            "root": {"path": str(self.root)},
            "process": {"args": ["/app/server", "serve", "-"], "user": {"uid": UID, "gid": UID}},
            "linux": {"namespaces": [{"type": kind} for kind in private]},
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = node.run_container("tenant", TENANT, config, **pipes)
        assert self.process.stdout.readline() == "\n", node.log("tenant")

    def do(self, command):
        print(command, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "\n"


def faults(node, tenant, *options):
    readings = json.loads(pmuctl(node, "--json", "read", tenant.cgroup, *options))["readings"]
    return counters_of(readings[0])["page-faults"]


def test_it_counts_through_a_kill_and_names_the_stacks_of_another_container(node):
    assert start_daemon(node)
    tenant = Tenant(node)
    first = faults(node, tenant)
    tenant.do(f"fault {N}")
    assert faults(node, tenant)["value"] - first["value"] == approx(N, rel=0.005)

    (reading,) = json.loads(pmuctl(node, "--json", "read", "container:server"))["readings"]
    assert (reading["cgroup"], reading["namespace"], reading["pod"]) == (
        tenant.cgroup,
        "shop",
        "web-0",
    )

    tenant.do("spin 700")
    folded = pmuctl(node, "export", "folded", tenant.cgroup, "-o", "-")
    assert re.search(r";main;.*call_hot_loop;hot_loop \d+$", folded, re.M), folded

    for total, signal in enumerate(["KILL", "TERM"], 1):
        assert node.kill("pmud", signal) == {"KILL": 137, "TERM": 0}[signal]
        tenant.do(f"fault {N}")
        assert start_daemon(node)
        counter = faults(node, tenant)
        assert (counter["state"], counter["sinceNs"]) == ("counted", first["sinceNs"])
        assert counter["value"] - first["value"] == approx((total + 1) * N, rel=0.005)

    status = json.loads(pmuctl(node, "--json", "status"))
    assert not status["problems"]
    assert node.host_path("/var/lib/pmud/history.db").stat().st_size > 0
    assert "page-faults" in pmuctl(node, "history", tenant.cgroup, "--since", "10min")
    assert "CGROUP" in pmuctl(node, "top", "--count", "1", "--interval", "100ms")
    pmuctl(node, "hold", "--", "sleep", "0")


def test_a_reload_follows_the_config_map(node):
    assert start_daemon(node)
    tenant = Tenant(node)
    profile = f"[Match]\nCGroup={tenant.cgroup}\n[Count]\nEvents=page-faults"
    for events, total in ("", N), (",minor-faults", 2 * N):
        publish(node.volume_path("profiles"), {"shop.conf": profile + events})
        pmuctl(node, "reload")
        tenant.do(f"fault {N}")
        assert faults(node, tenant, "--profile", "shop")["value"] == approx(total, rel=0.005)
    assert "minor-faults" in pmuctl(node, "read", "--profile", "shop")


def test_the_token_guards_the_exporter(node):
    def get(path, *options):
        curl = "curl", "--silent", "--noproxy", "*", "--write-out", "%{http_code}", *options
        text = run(*in_network_of(node.other_network, *curl, f"http://{address}:{port}{path}"))
        return int(text[-3:]), text[:-3]

    exporter = node.container("exporter")
    address, port = node.connect_networks(), exporter["ports"][0]["containerPort"]
    publish(node.volume_path("token"), {"token": TOKEN})
    assert start_daemon(node)
    tenant = Tenant(node)
    tenant.do(f"fault {N}")
    node.start("exporter")
    wait_for(lambda: "serving" in node.log("exporter"))

    assert get(exporter["readinessProbe"]["httpGet"]["path"])[0] == 200
    for path in "/metrics", "/debug/pprof/profile":
        assert get(path)[0] == get(path, "--oauth2-bearer", TOKEN[::-1])[0] == 401
    status, text = get("/metrics", "--oauth2-bearer", TOKEN)
    total = Metrics(text).value("pmud_events_total", cgroup=tenant.cgroup, event="page-faults")
    assert (status, total) == (200, faults(node, tenant)["value"])
    assert get("/debug/pprof/profile", "--oauth2-bearer", TOKEN, "-o", "/dev/null")[0] == 200
    assert node.execute("exporter", "pmuctl", "reload").returncode == 1


def what_is_lost(node):
    """Of a tenant that was there before the daemon, and whose program has been deleted."""
    tenant = Tenant(node)
    (tenant.root / "app/server").unlink()
    publish(
        node.volume_path("profiles"),
        {
            "default.conf": "[Match]\nCGroup=/**/kubepods/*/pod*/*\n[Count]\nEvents=page-faults\n"
            "[Stacks]\nEvent=cpu-clock\nFrequency=999"
        },
    )
    if not start_daemon(node):
        return {"daemon"}
    tenant.do(f"fault {N}")
    tenant.do("spin 100")

    with Client(socket_of(node)) as client:
        readings = client.call("io.pmud.counters.Read")["parameters"]["readings"]
    counted = [counters_of(r)["page-faults"] for r in readings if r["cgroup"] == tenant.cgroup]
    if not counted or counted[0].get("value") != approx(N, rel=0.005):
        return {"counts"}

    folded = node.execute("pmud", "pmuctl", "export", "folded", tenant.cgroup, "-o", "-").stdout
    status = node.execute("pmud", "pmuctl", "status").stdout
    print(folded, status)
    kept = {
        "names": "call_hot_loop;hot_loop" in folded,
        "kernel's names": "handle_mm_fault" in folded,
        "ring buffers": "locked memory" not in status,
    }
    return {name for name in kept if not kept[name]}


def test_with_all_its_privileges_nothing_is_lost(node):
    assert what_is_lost(node) == set()


@pytest.mark.skipif(perf_event_paranoid() != 2, reason="other levels need other capabilities")
@pytest.mark.parametrize(
    "capability, lost",
    [
        ("PERFMON", "counts"),
        ("BPF", "daemon"),
        ("SYS_PTRACE", "names"),
        ("DAC_READ_SEARCH", "names"),
        ("CHECKPOINT_RESTORE", "names"),
        ("SYSLOG", "kernel's names"),
        ("IPC_LOCK", "ring buffers"),
    ],
)
def test_each_capability_is_needed(node, capability, lost):
    assert len(capabilities_of(node)) == 7
    capabilities_of(node).remove(capability)
    assert lost in what_is_lost(node)


def test_the_pid_namespace_of_the_host_is_needed(node):
    del node.pod["hostPID"]
    assert "names" in what_is_lost(node)


@pytest.mark.parametrize(
    "volume, lost, message",
    [("cgroups", "counts", "private cgroup namespace"), ("bpffs", "daemon", "BPF file system")],
)
def test_each_of_the_kernels_file_systems_is_needed(node, volume, lost, message):
    mounts = node.container("pmud")["volumeMounts"]
    mounts[:] = [mount for mount in mounts if mount["name"] != volume]
    assert lost in what_is_lost(node) and message in node.log("pmud")


@pytest.mark.skipif(perf_event_paranoid() >= 3, reason="here it has SYS_ADMIN anyway")
def test_under_the_seccomp_profile_of_podman_it_names_the_filter(node):
    node.like_containerd = False
    assert not start_daemon(node) and "seccomp" in node.log("pmud")
    node.kill("pmud")
    capabilities_of(node).append("SYS_ADMIN")
    assert what_is_lost(node) == set()
