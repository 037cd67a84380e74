"""Starting, stopping and privileges."""

import socket
import subprocess
from pathlib import Path

import pytest

from support.harness import HANG_TIMEOUT_S, TIMEOUT_S, Client, perf_event_paranoid, wait_for
from support.tenants import in_mount_namespace

CAP_SYS_ADMIN = 21
RELOAD = "io.systemd.service.Reload"


def fails(command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_TIMEOUT_S)
    assert done.returncode != 0
    return done.returncode, done.stderr


def test_cap_sys_admin_is_kept_only_where_the_kernel_demands_it(daemon):
    status = Path(f"/proc/{daemon.start().process.pid}/status").read_text()
    permitted = int(status.split("CapPrm:")[1].split()[0], 16)
    if permitted >> CAP_SYS_ADMIN & 1:
        assert perf_event_paranoid() >= 3


def test_without_capabilities_it_says_which_is_missing(daemon, cgroups):
    if perf_event_paranoid() < 1:
        pytest.skip("this host lets anyone count")
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    daemon.start(wrapper=["setpriv", "--bounding-set=-perfmon,-sys_admin"])
    counter = daemon.counter(cgroups.path("a"))
    assert counter["state"] == "unsupported"
    assert ("CAP_SYS_ADMIN" if perf_event_paranoid() >= 3 else "CAP_PERFMON") in counter["reason"]


def test_a_second_daemon_leaves_the_first_ones_socket_alone(daemon):
    assert "already listens" in fails(daemon.start().command())[1]
    assert daemon.answers()


def test_a_dead_daemons_socket_is_replaced_and_its_own_removed(daemon):
    daemon.start().process.kill()
    daemon.process.wait()
    assert daemon.socket.exists()
    daemon.start().close()
    assert not daemon.socket.exists()


def test_a_file_in_the_sockets_place_is_not_removed(daemon):
    daemon.socket.write_text("precious")
    assert "not a socket" in fails(daemon.command())[1]
    assert daemon.socket.read_text() == "precious"


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--backend", "kernal"], 2, "did you mean 'kernel'"),
        (["stray"], 2, "unexpected argument"),
        (["--profiles", "/no/such"], 1, "/no/such"),
        (["--config", "/no/such"], 1, "/no/such"),
        (["--sysfs", "/no/such"], 1, "/no/such"),
        (["--socket", "/" + "x" * 200], 1, "107 bytes"),
    ],
)
def test_a_bad_argument_is_named(daemon, arguments, status, message):
    code, text = fails(daemon.command(*arguments))
    assert code == status and message in text


def test_without_cgroup_v2_it_says_what_to_change(daemon):
    unmount = in_mount_namespace("umount --lazy $(findmnt -nl -t cgroup2 -o TARGET)")
    assert "systemd.unified_cgroup_hierarchy=1" in fails(unmount + daemon.command())[1]


@pytest.mark.parametrize("own_mount", [True, False], ids=["own mount", "the host's"])
def test_a_private_cgroup_namespace_is_pointed_out_if_it_hides_the_hosts_paths(
    daemon, cgroups, hierarchy, own_mount
):
    enter = f'echo $$ >{cgroups.directory}/cgroup.procs; exec unshare --cgroup --mount "$@"'
    remount = f"umount {hierarchy}; mount -t cgroup2 none {hierarchy};" if own_mount else ""
    daemon.start(wrapper=["sh", "-ec", enter, "sh", "sh", "-ec", f'{remount} exec "$@"', "sh"])
    assert ("private cgroup namespace" in daemon.pmuctl("status").stdout) == own_mount


def test_it_takes_a_socket_from_systemd_and_keeps_it_informed(daemon):
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.settimeout(TIMEOUT_S)
    manager.bind(str(daemon.directory / "notify"))
    listener = socket.create_server(str(daemon.socket), family=socket.AF_UNIX)
    daemon.environment.update(
        NOTIFY_SOCKET=str(daemon.directory / "notify"), WATCHDOG_USEC="900000", LISTEN_FDS="1"
    )

    with manager, listener, Client(daemon.socket) as early:
        early.send(RELOAD)
        activate = f'exec 3<&{listener.fileno()}; LISTEN_PID=$$ exec "$@"'
        daemon.start(wrapper=["bash", "-c", activate, "bash"], pass_fds=[listener.fileno()])
        assert early.receive() == {"parameters": {}}
        notes = []
        wait_for(lambda: notes.append(manager.recv(999).split(b"=")[0]) or b"WATCHDOG" in notes)
        states = [note for note in notes if not note.startswith((b"FDSTORE", b"WATCHDOG"))]
        assert states == [b"READY", b"RELOADING", b"READY"]
    daemon.close()
    assert daemon.socket.exists()
