"""Who may read from pmuctl serve, and who it runs as."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.exporter import cgroup_reading
from support.harness import HANG_TIMEOUT_S, PMUCTL, TIMEOUT_S, pmuctl, tool, wait_for
from support.tenants import ALICE, MEMBER, PMUD_GROUP, STRANGER, in_mount_namespace

NOBODY = 65534
TOKEN = "6OhvXr0pLq3+mT8/aZ1cNe5w"
PPROF = "/debug/pprof/profile"

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as other users needs root")


class Accounts:
    """Users and groups that only the programs started with the wrapper see."""

    def __init__(self, directory):
        self.group = directory / "group"
        self.admit("prometheus")
        users = {"alice": ALICE, "prometheus": MEMBER, "nobody": NOBODY}
        lines = [f"{name}:x:{uid}:{uid}::/:/bin/false\n" for name, uid in users.items()]
        (directory / "passwd").write_text("".join(lines))
        self.wrapper = in_mount_namespace(
            f"for name in group passwd; do mount --bind {directory}/$name /etc/$name; done"
        )

    def admit(self, *names):
        self.group.write_text(f"pmud:x:{PMUD_GROUP}:{','.join(names)}\n")


@pytest.fixture
def accounts(tmp_path):
    return Accounts(tmp_path)


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    return tmp_path / "token"


def socket_of(uid, family=socket.AF_INET):
    """A socket belongs to the user who makes it."""
    os.seteuid(uid)
    try:
        made = socket.socket(family)
    finally:
        os.seteuid(0)
    made.settimeout(TIMEOUT_S)
    return made


def get(connection, address, path="/metrics", token=None):
    """The status and the body."""
    header = f"Authorization: Bearer {token}\r\n" if token else ""
    with connection:
        connection.connect(address)
        connection.sendall(f"GET {path} HTTP/1.0\r\n{header}\r\n".encode())
        head, _, body = connection.makefile().read().partition("\n\n")
    return int(head.split()[1]), body


def get_as(uid, exporter, *arguments, **options):
    return get(socket_of(uid), ("127.0.0.1", exporter.port), *arguments, **options)


def test_on_this_host_only_root_and_the_group_read(scraped, serve, accounts):
    scraped.set_readings(cgroup_reading("/secret"))
    exporter = serve(scraped, "--pprof", wrapper=accounts.wrapper)
    for uid in 0, MEMBER:
        status, body = get_as(uid, exporter)
        assert status == 200 and "/secret" in body
    for uid in ALICE, STRANGER, NOBODY:
        for path in "/metrics", PPROF, "/debug/pprof/targets":
            status, body = get_as(uid, exporter, path)
            assert status == 403 and "usermod -aG pmud" in body and "/secret" not in body
    assert get_as(ALICE, exporter, "/")[0] == 200


def test_the_command_in_the_refusal_admits_at_once(scraped, serve, accounts):
    exporter = serve(scraped, wrapper=accounts.wrapper)
    assert get_as(ALICE, exporter)[1].endswith("run: usermod -aG pmud alice\n")
    accounts.admit("alice")
    assert [get_as(uid, exporter)[0] for uid in (ALICE, MEMBER)] == [200, 403]


@pytest.mark.parametrize(
    "family, host", [(socket.AF_INET6, "::1"), (socket.AF_INET, "127.0.0.1")], ids=["v6", "mapped"]
)
def test_callers_of_a_dual_stack_socket_are_told_apart(scraped, serve, accounts, family, host):
    with socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True) as listener:
        wrapper = [*accounts.wrapper, "sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0', "-"]
        address = host, serve(scraped, listen=(), wrapper=wrapper, stdin=listener).port
    assert [get(socket_of(uid, family), address)[0] for uid in (MEMBER, ALICE)] == [200, 403]


def test_a_socket_that_the_lookup_misses_is_not_taken_for_a_listener_of_roots(scraped, serve):
    exporter = serve(scraped)
    with socket.socket() as listener:
        # Bound to a device, it is found only by those who ask with that device.
        hidden = socket_of(ALICE)
        hidden.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        for each in listener, hidden:
            each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        hidden.bind(("127.0.0.1", 0))
        listener.bind(hidden.getsockname())
        listener.listen()
        status, body = get(hidden, ("127.0.0.1", exporter.port))
    assert status == 403 and "does not say who owns" in body


def test_a_socket_that_was_closed_is_not_taken_for_roots(scraped, serve):
    exporter = serve(scraped)
    exporter.scrape()
    scraped.stalls.release()
    exporter.process.send_signal(signal.SIGSTOP)
    with socket_of(ALICE) as closed:
        closed.connect(("127.0.0.1", exporter.port))
        closed.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
    exporter.process.send_signal(signal.SIGCONT)
    assert exporter.get("/").status == 200
    assert not scraped.stalled.wait(0.3), "the daemon was asked"


@pytest.fixture
def two_hosts(cgroups):
    """Wrappers for two network namespaces, 192.0.2.1 and 192.0.2.2, joined by a cable."""
    hosts = [subprocess.Popen(["unshare", "--net", "sleep", "infinity"]) for _ in range(2)]
    cgroups.processes += hosts
    wait_for(lambda: all(Path(f"/proc/{h.pid}/comm").read_text() == "sleep\n" for h in hosts))
    wrappers = [["nsenter", f"--net=/proc/{host.pid}/ns/net"] for host in hosts]
    cable = f"link add eth0 type veth peer name eth0 netns {hosts[1].pid}\n"
    for number, wrapper in enumerate(wrappers, 1):
        script = f"address add 192.0.2.{number}/24 dev eth0\nlink set eth0 up\nlink set lo up\n"
        command = [*wrapper, tool("ip"), "-batch", "-"]
        subprocess.run(command, input=cable * (number == 1) + script, text=True, check=True)
    return wrappers


def curl(wrapper, exporter, *arguments, uid=0):
    user = ["setpriv", f"--reuid={uid}"]
    options = ["--silent", "--noproxy", "*", "--output", "/dev/null", "--write-out", "%{http_code}"]
    command = [*wrapper, *user, "curl", *options, *arguments, f"{exporter.address}/metrics"]
    return int(subprocess.run(command, capture_output=True, timeout=HANG_TIMEOUT_S).stdout)


def test_other_hosts_need_the_token_if_one_is_set(scraped, serve, two_hosts, token_file):
    here, there = two_hosts
    options = {"listen": ("--listen", "192.0.2.1:0"), "wrapper": here}
    exporter = serve(scraped, **options)
    assert curl(there, exporter) == 200
    # The host's own address is no way around the check.
    assert [curl(here, exporter, uid=uid) for uid in (0, ALICE)] == [200, 403]

    exporter = serve(scraped, "--token-file", token_file, **options)
    assert curl(there, exporter) == 401
    for wrong in TOKEN[:-1], TOKEN + "x", TOKEN.swapcase():
        assert curl(there, exporter, "--oauth2-bearer", wrong) == 401
    assert curl(there, exporter, "--oauth2-bearer", TOKEN) == 200
    assert curl(here, exporter) == 200


@pytest.mark.parametrize("text", [TOKEN, f"\ufeff  {TOKEN} \r\n\r\n"], ids=["bare", "windows"])
def test_the_token_admits_a_local_caller_too(scraped, serve, token_file, text):
    token_file.write_bytes(text.encode())
    token_file.chmod(0o600)
    exporter = serve(scraped, "--token-file", token_file)
    assert [get_as(STRANGER, exporter, token=token)[0] for token in (TOKEN, None)] == [200, 403]
    assert "token is missing or wrong" in get_as(STRANGER, exporter, token=TOKEN[1:])[1]


@pytest.mark.parametrize("text", ["", "short", f"{TOKEN}\n{TOKEN}", None])
def test_a_bad_token_file_is_named(token_file, text):
    token_file.unlink() if text is None else token_file.write_text(text)
    done = pmuctl("serve", "--listen", "127.0.0.1:0", "--token-file", token_file, status=1)
    assert str(token_file) in done.stderr and "serving" not in done.stderr


@pytest.mark.parametrize("has_group", [True, False])
def test_root_becomes_nobody_and_still_reads(daemon, cgroups, serve, accounts, has_group):
    if not has_group:
        accounts.group.write_text("")
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    exporter = serve(daemon.start(wrapper=accounts.wrapper), wrapper=accounts.wrapper)
    assert exporter.scrape().value("pmud_events_total") == 0

    assert ("groupadd" in get_as(ALICE, exporter)[1]) != has_group

    status = Path(f"/proc/{exporter.process.pid}/status").read_text()
    group = PMUD_GROUP if has_group else 65520
    assert "Uid:" + f"\t{NOBODY}" * 4 in status and "Gid:" + f"\t{group}" * 4 in status


def test_it_ends_rather_than_stay_root(daemon, accounts):
    daemon.start().socket.chmod(0o600)
    command = [PMUCTL, "serve", "--socket", daemon.socket, "--listen", "127.0.0.1:0"]
    done = subprocess.run(
        [*accounts.wrapper, *command], capture_output=True, text=True, timeout=HANG_TIMEOUT_S
    )
    assert done.returncode == 1 and f"{daemon.socket} is closed to" in done.stderr
