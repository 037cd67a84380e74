"""Where the names of pods and containers come from, and what they select."""

import os
import signal
import socket
import time
from pathlib import Path

import pytest

from support.harness import READ, backends, counters_of, wait_for
from support.history_store import keep_history, query_with, readings_of
from support.node import SECRET, Node, names_of
from support.processes import named_children
from support.sampling import EVERY_FAULT, configure, live_report, run_sampled
from support.tenants import ALICE, ClientInCGroup, connect_as

PAGES = 300
COUNT = "[Count]\nEvents=page-faults\n"
CONTAINERD = "cri-containerd-{}.scope"


@pytest.fixture
def node(daemon, cgroups):
    return Node(daemon, cgroups)


def write(daemon, name, match, sections=COUNT):
    (daemon.profiles / f"{name}.conf").write_text(f"[Match]\n{match}\n{sections}")


def count_everything(daemon, cgroups):
    write(daemon, "all", f"CGroup={cgroups.root}/**")


def selected(daemon, cgroups, cgroup=None, **parameters):
    readings = daemon.read(**({"cgroup": cgroup} if cgroup else {}), **parameters)
    return {reading["cgroup"].removeprefix(f"{cgroups.root}/") for reading in readings}


def faults(reading):
    return counters_of(reading)["page-faults"]["value"]


def reader_of(daemon):
    children = named_children(daemon.process.pid)
    return next((pid for pid, name in children.items() if name == "pmud-names"), None)


def test_every_runtimes_layout_is_named_and_selected(daemon, cgroups, node):
    expected, pods = {}, []
    layouts = [
        ("systemd", CONTAINERD),
        ("systemd", "crio-{}.scope"),
        ("systemd", "docker-{}.scope"),
    ]
    for qos in ("guaranteed", "burstable", "besteffort"):
        for driver, form in [*layouts, ("cgroupfs", "{}"), ("cgroupfs", "crio-{}")]:
            pod = node.pod(qos, f"web-{len(pods)}", qos, driver, static=len(pods) % 4 == 0)
            app, sandbox = node.container(form, pod, "my-app"), node.container(form, pod)
            pods.append((pod, app, sandbox))
            expected[app.cgroup] = (qos, pod.name, "my-app")
            expected[pod.cgroup] = expected[sandbox.cgroup] = (qos, pod.name, None)
    # The kubelet cuts this one's ID short.
    long_pod = node.pod("n" * 63, "p" * 100)
    expected[long_pod.cgroup] = ("n" * 63, "p" * 100, None)
    expected[node.container(CONTAINERD, long_pod, "c" * 63).cgroup] = (
        "n" * 63,
        "p" * 100,
        "c" * 63,
    )

    engines = [
        (node.name_in_docker, "system.slice/docker-{}.scope"),
        (node.name_in_docker, "docker/{}"),
        (node.name_in_podman, "machine.slice/libpod-{}.scope"),
        (node.name_in_podman, "libpod_parent/libpod-{}"),
        (node.name_in_podman, f"libpod_parent/{'a' * 64}/libpod-{{}}"),
        (node.name_in_podman, "system.slice/quadlet.service/libpod-payload-{}"),
    ]
    for number, (give_name, form) in enumerate(engines):
        last = node.container(form)
        give_name(last, f"plain_{number}")
        expected[last.cgroup] = (None, None, f"plain_{number}")
    cgroups.make(f"{last.cgroup}/inner", f"machine.slice/libpod-conmon-{last.id}.scope")
    expected[f"{last.cgroup}/inner"] = expected[last.cgroup]
    count_everything(daemon, cgroups)
    daemon.start(wrapper=node.wrapper)

    named = {r["cgroup"]: names_of(r) for r in daemon.read() if any(names_of(r))}
    assert named == {cgroups.path(cgroup): names for cgroup, names in expected.items()}
    assert daemon.reading("container:plain_0")["image"] == "nginx:1.25"
    assert daemon.reading("container:plain_2")["image"] == "docker.io/library/redis:7"

    for pod, app, sandbox in pods:
        whole = {pod.cgroup, app.cgroup, sandbox.cgroup}
        for text in (f"pod:{pod.namespace}/{pod.name}", f"pod:{pod.name}", pod.uid):
            assert selected(daemon, cgroups, text) == whole
        for text in (f"container:{pod.namespace}/{pod.name}/my-app", app.id[:12], app.id):
            assert selected(daemon, cgroups, text) == {app.cgroup}
    assert len(selected(daemon, cgroups, "pod:best*/web-?*")) == 3 * 5
    assert selected(daemon, cgroups, "container:my-*") == {app.cgroup for _, app, _ in pods}
    assert selected(daemon, cgroups, last.id[:12]) == {last.cgroup}
    for text in (last.id[:11], "pod:burstable/web-0", "container:my", "container:a/b/plain_0"):
        assert selected(daemon, cgroups, text) == set()
    assert "a pod is NAMESPACE/NAME" in daemon.pmuctl("read", "pod:a/", status=2).stderr


@backends("shared", "kernel")
def test_a_profile_loses_no_count_to_a_name_that_comes_late(daemon, cgroups, node):
    write(daemon, "pods", "Pod=shop/web-*\nExclude=pod:*/web-secret")
    write(daemon, "containers", "Container=app db")
    daemon.start(wrapper=node.wrapper)
    pods = [node.pod("shop", name, named=False) for name in ("web-1", "web-secret", "other")]
    apps = [node.container(CONTAINERD, pod) for pod in pods]
    brief = node.container("docker/{}")
    for container in (*apps, brief):
        cgroups.run(container.cgroup, "faults", PAGES)
    cgroups.remove(brief.cgroup)
    assert daemon.read() == []

    for pod, app, name in zip(pods, apps, ("app", "sidecar", "sidecar")):
        node.name_pod(pod)
        node.name_in_pod(app, pod, name)
    node.name_in_docker(brief, "db")
    wait_for(lambda: len(daemon.read()) == 3)
    assert selected(daemon, cgroups, profile="pods") == {pods[0].cgroup}
    assert selected(daemon, cgroups, profile="containers") == {apps[0].cgroup, brief.cgroup}
    for reading in daemon.read():
        assert PAGES <= faults(reading) < PAGES + 30


def test_a_profile_loses_no_sample_to_a_name_that_comes_late(daemon, cgroups, node, drop_samples):
    configure(daemon)
    write(daemon, "sampled", "Container=wanted", EVERY_FAULT)
    daemon.start(wrapper=node.wrapper)
    containers = {name: node.container("docker/{}") for name in ("wanted", "other")}
    for name, container in containers.items():
        run_sampled(cgroups, container.cgroup, "fault", PAGES)
    daemon.call("io.pmud.reports.GetTotals")
    for name, container in containers.items():
        node.name_in_docker(container, name)

    wait_for(lambda: daemon.call("io.pmud.reports.GetTotals")["totals"])
    report = live_report(daemon, "Memory", f"{cgroups.root}/**", by="cgroup")
    (owner,) = report["owners"]
    assert owner["container"] == "wanted" and owner["samples"] >= PAGES


@pytest.mark.slow
def test_a_renamed_container_changes_profiles(daemon, cgroups, node):
    container = node.container("docker/{}")
    node.name_in_docker(container, "old")
    for name in ("old", "new"):
        write(daemon, name, f"Container={name}")
    daemon.start(wrapper=node.wrapper)
    assert daemon.reading(container.id)["profile"] == "old"
    node.name_in_docker(container, "new")
    wait_for(lambda: [(r["profile"], r["container"]) for r in daemon.read()] == [("new", "new")])


def test_odd_files_name_nothing_and_hide_no_other_name(daemon, cgroups, node):
    good, quoted, linked, fifo, huge, deep, cut, long = (
        node.container("docker/{}") for _ in range(8)
    )
    node.name_in_docker(good, "good")
    node.name_in_docker(quoted, 'a"b\\c\n\x1b[2J%41')
    node.docker_file(linked).symlink_to(f"../{good.id}/config.v2.json")
    os.mkfifo(node.docker_file(fifo))
    node.docker_file(huge).touch()
    os.truncate(node.docker_file(huge), 1 << 40)
    node.docker_file(deep).write_text('{"Name":"/deep","x":' + "[" * 100_000)
    node.docker_file(cut).write_text('{"Name":"/cut","Config":{"Env":["' + SECRET)
    node.name_in_docker(long, "x" * 100_000)
    podman = node.container("machine.slice/libpod-{}.scope")
    node.podman_entries += [None, 7, {"id": podman.id, "names": {"a": 1}, "metadata": "{"}]
    node.name_in_podman(podman, "among-odd-ones")
    pod = node.pod("", "", named=False)
    for entry in (pod.uid, f"_{pod.uid}", f"__{pod.uid}", f"a_b_c_{pod.uid}", f"a_b_{pod.uid}0"):
        (node.log / "pods" / entry).mkdir(parents=True)
    os.mkfifo(node.log / "containers")
    count_everything(daemon, cgroups)
    daemon.start(wrapper=node.wrapper)

    def named():
        return {names_of(reading) for reading in daemon.read()} - {(None, None, None)}

    wait_for(lambda: len(named()) >= 3)
    odd = 'a"b\\c\n\x1b[2J%2541'
    assert named() == {(None, None, name) for name in ("good", "among-odd-ones", odd)}
    assert selected(daemon, cgroups, f"container:{odd}") == {quoted.cgroup}
    assert "\x1b" not in daemon.pmuctl("read").stdout
    for container, cause in ((fifo, "not a regular"), (huge, "too large"), (cut, "not the JSON")):
        assert daemon.log().count(f"{container.id}/config.v2.json: it is {cause}") == 1

    assert SECRET not in daemon.log()
    if not daemon.is_sanitized():
        for pid in (daemon.process.pid, reader_of(daemon)):
            memory = writable_memory(pid)
            assert b"among-odd-ones" in memory and SECRET.encode() not in memory


def writable_memory(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        parts = []
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, permissions = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if permissions == "rw-p":
                parts.append(os.pread(memory.fileno(), end - start, start))
    return b"".join(parts)


def test_a_tenant_learns_of_no_other_name(daemon, cgroups, node):
    keep_history(daemon)
    own, other = node.pod("mine", "web"), node.pod("theirs", "vault")
    app, hidden = node.container(CONTAINERD, own, "app"), node.container(CONTAINERD, other, "keys")
    # In a subtree that is delegated to it, a tenant can make a cgroup with another's IDs.
    cgroups.make("delegated")
    os.chown(cgroups.directory / "delegated", ALICE, ALICE)
    forged = f"delegated/{hidden.cgroup}"
    cgroups.make(forged)
    for directory, _, _ in os.walk(cgroups.directory / "delegated"):
        os.chown(directory, ALICE, ALICE)
    count_everything(daemon, cgroups)
    access = f"{COUNT}[Access]\nUser={ALICE}\n"
    write(daemon, "alice", f"Pod=mine/*\nCGroup={cgroups.path(forged)}", access)
    write(daemon, "self", "Container=*", f"{COUNT}[Access]\nSelf=yes\n")
    daemon.start(wrapper=node.wrapper)
    assert selected(daemon, cgroups, "container:keys") == {hidden.cgroup}

    alice, inside = connect_as(daemon, ALICE), ClientInCGroup(daemon, cgroups, app.cgroup)
    for client, expected in (
        (alice, {("mine", "web", None), (None, None, None)}),
        (inside, {("mine", "web", "app")}),
    ):
        assert set(map(names_of, client.call(READ)["parameters"]["readings"])) == expected
        assert set(map(names_of, wait_for(lambda: readings_of(query_with(client))))) == expected
        for text in ("pod:theirs/vault", "container:keys", "container:absent"):
            assert client.call(READ, {"cgroup": text})["parameters"]["readings"] == []
            assert query_with(client, cgroup=text)["known"] is False


@pytest.mark.parametrize("files_remain", [False, True])
def test_a_pods_totals_go_on_through_a_restart(daemon, cgroups, node, manager, files_remain):
    pod = node.pod("shop", "web")
    write(daemon, "pods", "Pod=shop/web")
    manager.start(wrapper=node.wrapper)
    cgroups.run(pod.cgroup, "faults", PAGES)
    # A daemon that is killed so soon has not saved the names.
    manager.end(signal.SIGKILL if files_remain else signal.SIGTERM)
    if not files_remain:
        next((node.log / "pods").iterdir()).rmdir()
    cgroups.run(pod.cgroup, "faults", PAGES)
    manager.start(wrapper=node.wrapper)
    assert 2 * PAGES <= faults(daemon.reading("pod:shop/web")) < 2 * PAGES + 60


def test_a_reload_is_answered_once_the_names_are_known(daemon, cgroups, node):
    first = node.container("docker/{}")
    node.name_in_docker(first, "first")
    write(daemon, "first", f"CGroup={cgroups.path(first.cgroup)}")
    daemon.start(wrapper=node.wrapper)
    wait_for(lambda: daemon.read(cgroup="container:first"))
    reader = reader_of(daemon)
    os.kill(reader, signal.SIGSTOP)
    node.name_in_docker(node.container("docker/{}"), "second")
    count_everything(daemon, cgroups)
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(str(daemon.socket))
        began = time.monotonic()
        caller.sendall(b'{"method":"io.systemd.service.Reload"}\0')
        wait_for(lambda: daemon.read(profile="all"))
        os.kill(reader, signal.SIGCONT)
        assert b"error" not in caller.recv(4096)
    # It waits for half a second at most, which a busy machine may have used up.
    assert daemon.read(cgroup="container:second") or time.monotonic() - began > 0.5


@pytest.mark.slow
def test_a_reader_that_hangs_or_dies_delays_only_names(daemon, cgroups, node):
    node.container("docker/{}")
    count_everything(daemon, cgroups)
    daemon.start(wrapper=node.wrapper)
    reader = reader_of(daemon)
    os.kill(reader, signal.SIGSTOP)
    # More than the socket has room for.
    containers = [node.container("docker/{}") for _ in range(600)]
    node.name_in_docker(containers[-1], "last")
    wait_for(lambda: "does not answer" in str(daemon.status()["problems"]))
    assert daemon.read(cgroup=containers[-1].id) and not daemon.read(cgroup="container:last")

    os.kill(reader, signal.SIGKILL)
    wait_for(lambda: daemon.read(cgroup="container:last"))
    wait_for(lambda: daemon.status()["problems"] == [])


@pytest.mark.slow
def test_a_name_is_awaited_for_30_seconds_and_the_reader_ends_with_the_last_container(
    daemon, cgroups, node
):
    write(daemon, "most", f"CGroup={cgroups.root}/docker/*\nExclude=container:noisy")
    write(daemon, "late", "Container=late")
    daemon.start(wrapper=node.wrapper)
    container = node.container("docker/{}")
    cgroups.run(container.cgroup, "faults", PAGES)
    time.sleep(25)
    assert daemon.read() == []
    (reading,) = wait_for(daemon.read)
    assert reading["profile"] == "most" and faults(reading) >= PAGES

    node.name_in_docker(container, "late")
    assert faults(wait_for(lambda: daemon.read(profile="late"))[0]) == 0
    cgroups.remove(container.cgroup)
    wait_for(lambda: not reader_of(daemon))
    assert daemon.reading("container:late", profile="late")["gone"]
