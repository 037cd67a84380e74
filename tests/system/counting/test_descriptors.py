"""Running out of file descriptors."""

import os
import re
import resource

import pytest
from pytest import approx

from support.harness import backends, counters_of, wait_for

pytestmark = backends("kernel")

N = 5000
CGROUPS = 60
LIMIT = 110 + 8 * os.cpu_count()


def limited_to(limit):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))}


def not_counted(daemon):
    live = [r for r in daemon.read() if not r.get("gone")]
    return [r for r in live if any(c["state"] != "counted" for c in r["counters"])]


@pytest.fixture
def crowded(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "{page-faults,context-switches}")
    daemon.start(**limited_to(LIMIT))
    cgroups.make(*(f"c{i:02}" for i in range(CGROUPS)))


def test_the_daemon_stays_up_and_states_need_and_limit(daemon, cgroups, crowded):
    counter = daemon.counter(cgroups.path(f"c{CGROUPS - 1}"))
    assert (counter["state"], counter["value"]) == ("unsupported", None)
    assert re.search(rf"needs \d+ and its limit is {LIMIT}; raise LimitNOFILE=", counter["reason"])
    assert "out of file descriptors" in daemon.pmuctl("status").stdout

    clients = [daemon.connect() for _ in range(10)]
    assert all(client.call("io.systemd.service.Ping") == {"parameters": {}} for client in clients)
    daemon.pmuctl("reload")
    cgroups.run("c00", "faults", N)
    assert daemon.counter(cgroups.path("c00"))["value"] == approx(N, rel=0.01)


def test_the_stated_need_is_exactly_enough(daemon, crowded):
    needed = daemon.status()["descriptors"]["needed"]
    profile = (daemon.profiles / "p.conf").read_text()
    for limit, enough in (needed - 1, False), (needed, True):
        daemon.close()
        (daemon.profiles / "p.conf").write_text(profile)
        assert (not not_counted(daemon.start(**limited_to(limit)))) == enough


def test_counting_begins_once_descriptors_are_free(daemon, cgroups, crowded):
    last = f"c{CGROUPS - 1}"
    daemon.read()
    cgroups.remove(*(f"c{i:02}" for i in range(CGROUPS - 1)))
    wait_for(lambda: not not_counted(daemon))
    cgroups.run(last, "faults", N)
    counters = counters_of(daemon.reading(cgroups.path(last)))
    assert counters["page-faults"]["value"] == approx(N, rel=0.01)


def test_clients_past_the_limit_are_told_so(daemon, crowded):
    clients = [daemon.connect() for _ in range(LIMIT // 4 + 1)]
    assert clients[-1].receive() == {
        "error": "io.pmud.counters.LimitExceeded",
        "parameters": {"limit": "connections", "maximum": LIMIT // 4},
    }
    assert "connections" in daemon.pmuctl("status", status=1).stderr
    assert "error" not in clients[0].call("io.pmud.counters.Read")
