"""What one user may take of the daemon, which runs under a cap on memory and CPU time."""

import contextlib
import json
import os
import select
import signal
import socket
import struct
import time

import pytest

from support.harness import PING, READ, TIMEOUT_S, WATCH, wait_for
from support.processes import children
from support.sampling import (
    EVERY_FAULT,
    configure,
    events_in,
    live_report,
    run_sampled,
    sampling_status,
    write_profile,
)
from support.tenants import (
    ALICE,
    BOB,
    MEMBER,
    OLD_KERNEL,
    PMUD_GROUP,
    TEAM,
    connect_as,
    last_reply,
    limit_of,
    limit_resources,
    with_accounts,
)

pytestmark = pytest.mark.usefixtures("drop_samples")

OPEN = f"[Access]\nUser={ALICE} {BOB}\n"
IDLE = {"intervalMs": 3600000}


def start_capped(daemon):
    daemon.start(wrapper=with_accounts(daemon))
    limit_resources(daemon.process.pid)


def member(daemon):
    return connect_as(daemon, MEMBER, [PMUD_GROUP])


def write_wide(daemon, cgroups, count):
    """Each reading has 200 counters, is about 80 kB, and takes no descriptor."""
    events = ",".join(f"no-such-event-{i}-{'x' * 150}" for i in range(200))
    cgroups.make(*(f"c{i}" for i in range(count)))
    write_profile(daemon, cgroups.path("*"), f"[Count]\nEvents={events}\n{OPEN}")


def test_a_request_may_nest_16_deep(daemon):
    start_capped(daemon)
    client = connect_as(daemon, ALICE)
    assert client.call(PING, ignored=[json.loads("[" * 14 + "]" * 14), '"' + "[" * 99]) == {
        "parameters": {}
    }
    assert limit_of(client.call(PING, ignored=json.loads("[" * 16 + "]" * 16))) == (
        "requestDepth",
        16,
    )
    assert client.receive() is None


def test_connections_are_kept_for_other_tenants_for_the_group_and_for_root(daemon):
    daemon.start(wrapper=["prlimit", "--nofile=256", *with_accounts(daemon)])

    def fill(uid, groups=()):
        clients = []
        while "error" not in (reply := ping(client := connect_as(daemon, uid, groups))):
            clients.append(client)
        return len(clients), limit_of(reply)[1]

    def ping(client):
        try:
            client.send(PING)
        except BrokenPipeError:
            pass
        return client.receive()

    assert [fill(ALICE + i) for i in range(10, 15)] == [(4, 4)] * 4 + [(0, 16)]
    assert [fill(MEMBER + i, [PMUD_GROUP]) for i in range(2)] == [(16, 16), (0, 32)]
    assert fill(0) == (32, 64)
    for client in daemon.clients:
        client.socket.close()
    wait_for(lambda: "error" not in ping(connect_as(daemon, ALICE + 10)))


def test_callers_with_no_grant_give_way_to_those_with_one(daemon, cgroups):
    write_profile(daemon, cgroups.root, f"[Count]\nEvents=page-faults\n{OPEN}")
    daemon.start(wrapper=["prlimit", "--nofile=256", *with_accounts(daemon)])
    strangers = [connect_as(daemon, ALICE + 10 + i // 4) for i in range(16)]
    assert limit_of(connect_as(daemon, ALICE + 20).receive()) == ("connections", 16)
    assert f"refusing UID {ALICE + 20} at the limit on connections" in daemon.log()

    granted = [connect_as(daemon, uid) for uid in [ALICE, BOB] * 4]
    assert limit_of(connect_as(daemon, ALICE).receive()) == ("connections", 4)
    assert all(client.call(READ)["parameters"]["readings"] for client in granted)
    assert len(select.select([client.socket for client in strangers], [], [], 0)[0]) == 8


def test_a_tenants_reads_are_rate_limited_across_its_connections(daemon):
    start_capped(daemon)
    replies = []
    while not replies or "error" not in replies[-1]:
        with connect_as(daemon, ALICE) as client:
            replies.append(client.call(READ))
        assert len(replies) < 1000
    assert len(replies) > 50 and limit_of(replies[-1]) == ("readsPerSecond", 20)

    alice, bob, reader = connect_as(daemon, ALICE), connect_as(daemon, BOB), member(daemon)
    assert "error" not in bob.call(READ)
    assert not any("error" in reader.call(READ) for _ in range(200))
    assert limit_of(bob.call(WATCH, {"intervalMs": 99}, more=True)) == ("intervalsPerSecond", 10)
    wait_for(lambda: "error" not in alice.call(READ))


def test_a_costly_glob_is_cut_short_and_uses_up_its_tenants_time(daemon, cgroups):
    deep = "/".join(["a" * 250] * 12)
    cgroups.make(*(f"{deep}/{i}" for i in range(300)))
    write_profile(
        daemon, cgroups.path(f"{deep}/*"), f"[Count]\nEvents=no-such-event\n{EVERY_FAULT}{OPEN}"
    )
    start_capped(daemon)
    costly = {"cgroup": f"/**/*[{'b' * 4000}]"}
    assert limit_of(member(daemon).call(READ, costly)) == ("matchMs", 100)
    assert limit_of(member(daemon).call("io.pmud.reports.Memory", costly)) == ("matchMs", 1000)

    alice = connect_as(daemon, ALICE)
    for _ in range(40):
        if (limit := limit_of(alice.call(READ, costly))) != ("matchMs", 100):
            break
    assert limit == ("cpuPercent", 10) and alice.receive() is None
    assert len(connect_as(daemon, BOB).call(READ, {"cgroup": "/**/1"})["parameters"]["readings"])


def test_a_users_watches_share_a_limit_on_what_they_remember(daemon, cgroups):
    write_wide(daemon, cgroups, 700)
    start_capped(daemon)
    first, second = connect_as(daemon, ALICE), connect_as(daemon, ALICE)
    first.send(WATCH, IDLE, more=True)
    daemon.call(PING)
    assert limit_of(second.call(WATCH, IDLE, more=True)) == ("watchedCounters", 262144)
    first.socket.close()
    daemon.call(PING)
    again = {"cgroup": cgroups.path("c*"), **IDLE}
    second.send(WATCH, again, more=True)
    daemon.call(PING)
    assert limit_of(connect_as(daemon, ALICE).call(WATCH, again, more=True))
    second.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        second.receive()


@pytest.mark.slow
def test_a_users_queues_share_a_limit_and_cost_root_nothing(daemon, cgroups):
    write_wide(daemon, cgroups, 300)
    start_capped(daemon)
    clients = [daemon.connect()]
    clients[0].send(READ, more=True)

    def stall(uid):
        clients.append(connect_as(daemon, uid, [PMUD_GROUP]))
        clients[-1].send(READ, more=True)
        daemon.call(PING)

    # Each of these answers takes 3 MB while it waits.
    for _ in range(24):
        stall(MEMBER)
    assert limit_of(last_reply(clients[-1])) == ("queuedBytes", 64 << 20)

    # Together these pass the limit for all queues, and root's is the oldest.
    for number in range(66):
        stall(MEMBER + 1 + number // 10)
    assert "does not read" in daemon.log()
    assert "error" not in last_reply(clients[0])


def test_root_is_served_while_others_hold_all_that_they_can(daemon, cgroups):
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), f"[Count]\nEvents=cs\n{EVERY_FAULT}{OPEN}")
    start_capped(daemon)
    run_sampled(cgroups, "a", "fault", 20000)
    export = "io.pmud.exports.Export", {"cgroup": cgroups.path("a"), "format": "perf"}

    # Nobody reads these, so each keeps its worker. A tenant has one.
    for _ in range(1 + 8):
        connect_as(daemon, ALICE).send(*export, more=True)
        daemon.call(PING)
    assert limit_of(connect_as(daemon, ALICE).call(*export, more=True)) == ("waitingReports", 8)
    wait_for(lambda: len(children(daemon.process.pid)) == 1)
    for _ in range(7):
        member(daemon).send(*export, more=True)
    wait_for(lambda: len(children(daemon.process.pid)) == 8)

    daemon.process.send_signal(signal.SIGSTOP)
    for _ in range(50):
        connect_as(daemon, ALICE).socket.sendall(f'{{"method":"{READ}"}}\0'.encode() * 1000)
    daemon.process.send_signal(signal.SIGCONT)
    assert events_in(live_report(daemon, "Memory", cgroups.path("a"))) > 0
    assert daemon.counter(cgroups.path("a"), "cs")["value"] > 0
    daemon.reload()
    for client in daemon.clients:
        client.socket.close()


@pytest.mark.parametrize("n_tenants", [2, 10])
@pytest.mark.parametrize("drip", [0, 32768], ids=["never", "slowly"])
def test_tenants_who_do_not_read_their_exports_lock_nobody_out(daemon, cgroups, n_tenants, drip):
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), f"{EVERY_FAULT}{OPEN}Group={TEAM}\n")
    start_capped(daemon)
    while sampling_status(daemon)["history"]["samples"] < 100000:
        run_sampled(cgroups, "a", "fault", 50000)
    export = "io.pmud.exports.Export", {"cgroup": cgroups.path("a"), "format": "perf"}
    idlers = [connect_as(daemon, 65000 + number, [TEAM]) for number in range(n_tenants)]
    for idler in idlers:
        assert idler.call(*export, more=True)["continues"]

    alice = connect_as(daemon, ALICE)
    alice.send("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})
    deadline = time.monotonic() + TIMEOUT_S / 2
    while not select.select([alice.socket], [], [], 0.2)[0]:
        assert time.monotonic() < deadline
        for idler in idlers if drip else ():
            with contextlib.suppress(BlockingIOError):
                idler.pending += os.read(idler.socket.fileno(), drip)
    assert alice.receive()["parameters"]["samples"] >= 100000

    # Only for want of room is one ended, and it is told so.
    errors = [last_reply(idler).get("error") for idler in idlers]
    assert errors.count("io.pmud.reports.Failed") == max(n_tenants + 1 - 8, 0)
    assert set(errors) <= {None, "io.pmud.reports.Failed"}


def lingering_socket(listener):
    """Closing it takes minutes: it has unsent bytes, and its peer never reads."""
    made = socket.create_connection(listener.getsockname())
    made.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            made.send(bytes(1 << 20))
    made.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 10 * TIMEOUT_S))
    return made


@pytest.mark.parametrize(
    "before, flags",
    [(b"", 0), (b"", socket.MSG_OOB), (b"not JSON\0" + bytes(20000), 0)],
    ids=["read", "out-of-band", "unread"],
)
def test_a_descriptor_that_is_slow_to_close_does_not_stall_the_daemon(daemon, before, flags):
    daemon.environment.update(OLD_KERNEL)
    daemon.start()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Stopped, so that the daemon's reference to the descriptor is the last.
        daemon.process.send_signal(signal.SIGSTOP)
        alice = connect_as(daemon, ALICE)
        alice.socket.sendall(before)
        with lingering_socket(listener) as slow:
            rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", slow.fileno())
            alice.socket.sendmsg([b"{"], [rights], flags)
        alice.socket.sendall(b"}")
        daemon.process.send_signal(signal.SIGCONT)

        assert alice.receive() is None
        assert daemon.call(PING) == {}


def test_a_tenants_reports_are_rate_limited(daemon, cgroups):
    write_profile(daemon, cgroups.path("a"), EVERY_FAULT + OPEN)
    start_capped(daemon)
    alice = connect_as(daemon, ALICE)
    for count in range(200):
        reply = alice.call("io.pmud.reports.Memory", {"cgroup": "/none"})
        if not reply["error"].endswith("NotSampled"):
            break
    assert count >= 30 and limit_of(reply) == ("reportsPerSecond", 2)
