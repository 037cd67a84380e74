"""The wire protocol, and clients that misbehave."""

import json
import signal
import socket
import time

import pytest

from support.exporter import compact_readings
from support.harness import PING, READ, WATCH, both_backends, encode_message, wait_for

SERVICE = "org.varlink.service."


def wire(*messages):
    return b"".join(map(encode_message, messages))


@pytest.fixture
def client(daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    return daemon.start().connect()


def make_large(daemon, cgroups, count):
    """Each reading is about 80 kB, and takes no descriptor."""
    events = ",".join(f"no-such-event-{i}-{'x' * 150}" for i in range(200))
    cgroups.make(*(f"c{i}" for i in range(count)))
    daemon.write("p", cgroups.path("*"), events)
    daemon.start()


def test_absent_null_and_empty_parameters_are_the_same(client):
    flags = {"more": False, "oneway": False, "upgrade": False}
    nulls = {"cgroup": None, "profile": None, "perCpu": None}
    for rest in {}, {"parameters": None}, {"parameters": {}, **flags}, {"parameters": nulls}:
        client.socket.sendall(wire({"method": READ, **rest}))
        reply = client.receive()
        assert list(reply) == ["parameters"] and len(reply["parameters"]["readings"]) == 1


def test_messages_may_be_split_and_joined_and_replies_keep_their_order(client):
    names = [f"io.pmud.counters.M{i}" for i in range(50)]
    data = wire(*({"method": name} for name in names))
    for byte in data[:60]:
        client.socket.sendall(bytes([byte]))
        time.sleep(0.001)
    client.socket.sendall(data[60:])
    answered = [client.receive()["parameters"]["method"] for _ in names]
    assert answered == names


@pytest.mark.parametrize(
    "message, error, parameters",
    [
        ({"method": "no.such.Thing"}, "InterfaceNotFound", {"interface": "no.such"}),
        ({"method": f"{READ}x"}, "MethodNotFound", {"method": f"{READ}x"}),
        ({"method": WATCH}, "ExpectedMore", {}),
        ({"method": PING, "upgrade": True}, "InvalidParameter", {"parameter": "upgrade"}),
        ({"method": PING, "parameters": []}, "InvalidParameter", {"parameter": "parameters"}),
        ({"method": PING, "more": 1}, "InvalidParameter", {"parameter": "more"}),
    ],
)
def test_a_bad_call_gets_the_standard_error(client, message, error, parameters):
    client.socket.sendall(wire(message))
    assert client.receive() == {"error": SERVICE + error, "parameters": parameters}
    assert client.call(PING) == {"parameters": {}}


@pytest.mark.parametrize(
    "method, name, value",
    [
        (READ, "nonesuch", 1),
        (READ, "cgroup", 5),
        (READ, "cgroup", "a\0b"),
        (READ, "cgroup", ""),
        (READ, "cgroup", "/a/../b"),
        (READ, "perCpu", "yes"),
        (WATCH, "intervalMs", 1.5),
        (WATCH, "intervalMs", 0),
        (WATCH, "intervalMs", 2**62),
        ("io.systemd.service.SetLogLevel", "level", 8),
        (SERVICE + "GetInterfaceDescription", "interface", None),
    ],
)
def test_a_bad_parameter_is_named(client, method, name, value):
    assert client.call(method, {name: value}, more=True) == {
        "error": SERVICE + "InvalidParameter",
        "parameters": {"parameter": name},
    }


def test_an_unknown_profile_is_an_error(client):
    assert client.call(READ, {"profile": "q"}) == {
        "error": "io.pmud.counters.NoSuchProfile",
        "parameters": {"profile": "q"},
    }


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"{",
        b"[]",
        b"{}",
        b'{"method":1}',
        b'{"method":"\xff"}',
        b'{"method":"a.B","method":"a.C"}',
    ],
    ids="empty cut array no-method number not-utf8 duplicate".split(),
)
def test_what_is_not_a_call_closes_the_connection_after_earlier_replies(client, text):
    client.socket.sendall(wire({"method": PING}) + text + b"\0" + wire({"method": PING}))
    assert client.receive() == {"parameters": {}}
    assert client.receive() is None


def test_a_request_is_bounded(client):
    padded = json.dumps({"method": PING}).ljust(65536).encode()
    client.socket.sendall(padded + b"\0")
    assert client.receive() == {"parameters": {}}
    client.socket.sendall(padded + b" ")
    assert client.receive()["parameters"] == {"limit": "requestBytes", "maximum": 65536}
    assert client.receive() is None


def test_oneway_gets_no_reply_not_even_an_error(client):
    for method in PING, "no.such.Thing", WATCH:
        client.send(method, oneway=True, more=method == WATCH)
    assert "readings" in client.call(READ)["parameters"]


def test_oneway_calls_run_though_the_client_has_left(daemon, cgroups, client):
    daemon.write("q", cgroups.path("a"), "cs")
    reload = {"method": "io.systemd.service.Reload", "oneway": True}
    client.socket.sendall(wire({"method": READ}, {"method": READ}, reload))
    client.socket.close()
    wait_for(lambda: len(daemon.read()) == 2)


def test_replies_and_streams_go_on_after_a_half_close(client):
    client.send(READ)
    client.send(WATCH, {"intervalMs": 20}, more=True)
    client.socket.shutdown(socket.SHUT_WR)
    assert "continues" not in client.receive()
    assert all(client.interval()["elapsedNs"] > 0 for _ in range(3))


def test_closing_cancels_a_stream_at_once(daemon, client):
    client.send(WATCH, {"intervalMs": 3600000}, more=True)
    daemon.read()
    client.socket.close()
    wait_for(lambda: daemon.other_descriptors() == daemon.idle_descriptors)


def test_every_listed_interface_describes_itself(client):
    info = client.call(SERVICE + "GetInfo")["parameters"]
    assert set(info) == {"vendor", "product", "version", "url", "interfaces"}
    assert len(info["interfaces"]) >= 4
    for name in info["interfaces"]:
        reply = client.call(SERVICE + "GetInterfaceDescription", {"interface": name})
        assert f"\ninterface {name}\n" in reply["parameters"]["description"]


def test_the_log_level_can_be_raised(daemon, cgroups, client):
    daemon.call("io.systemd.service.SetLogLevel", level=7)
    cgroups.make("b")
    daemon.read()
    assert f"counts {cgroups.path('b')}" in daemon.log()
    assert f"counts {cgroups.path('a')}" not in daemon.log()


def test_a_large_answer_comes_in_parts_or_is_refused(daemon, cgroups):
    make_large(daemon, cgroups, 200)
    client = daemon.connect()
    assert client.call(READ)["parameters"] == {"limit": "replyBytes", "maximum": 16 << 20}

    replies = [client.call(READ, more=True)]
    while replies[-1].get("continues"):
        replies.append(client.receive())
    assert 1 < len(replies) <= 1024
    assert sum(len(reply["parameters"]["readings"]) for reply in replies) == 200

    for verb in ["read"], ["watch", "-n1", "-i10ms"]:
        assert len(json.loads(daemon.pmuctl("--json", *verb).stdout)["readings"]) == 200


def test_an_answer_of_too_many_counters_is_refused(daemon, cgroups):
    make_large(daemon, cgroups, 1320)
    reply = daemon.connect().call(READ, more=True)
    assert reply["parameters"] == {"limit": "counters", "maximum": 262144}


def test_stuck_clients_delay_nobody_and_queue_one_answer_each(daemon, cgroups):
    make_large(daemon, cgroups, 10)
    daemon.connect().socket.sendall(b'{"method":"io.pm')
    daemon.connect().socket.sendall(wire(*[{"method": READ}] * 1000))
    watcher = daemon.connect()
    watcher.send(WATCH, {"intervalMs": 10}, more=True)
    assert len(daemon.read()) == 10

    before = daemon.anonymous_kib()
    time.sleep(1)
    assert daemon.anonymous_kib() - before < 10000
    # What the watcher slept through is one long interval, not a backlog.
    assert max(watcher.interval()["elapsedNs"] for _ in range(3)) > 0.5e9


@pytest.mark.slow
def test_the_longest_stuck_client_is_dropped_when_queues_grow_too_large(daemon, cgroups):
    make_large(daemon, cgroups, 300)
    # Each of these answers takes 3 MB while it waits.
    clients = [daemon.connect() for _ in range(90)]
    for client in clients:
        client.send(READ, more=True)
        daemon.call(PING)

    def finishes(client):
        while (reply := client.receive()) and reply.get("continues"):
            pass
        return reply is not None

    assert finishes(clients[-1]) and not finishes(clients[0])


@both_backends
def test_clients_that_ask_together_share_one_reading_and_a_later_one_does_not(daemon, cgroups):
    cgroups.make("a", "b")
    daemon.write("p", cgroups.path("*"), "page-faults")
    daemon.start().process.send_signal(signal.SIGSTOP)
    *clients, other = [daemon.connect() for _ in range(11)]
    for client in clients:
        client.send("io.pmud.counters.Read")
    other.send("io.pmud.counters.Read", {"cgroup": cgroups.path("b")})
    daemon.process.send_signal(signal.SIGCONT)

    times = {client.receive()["parameters"]["timeNs"] for client in clients}
    assert len(times) <= 2
    assert len(other.receive()["parameters"]["readings"]) == 1
    asked = time.time_ns()
    assert clients[0].call("io.pmud.counters.Read")["parameters"]["timeNs"] > asked


def test_a_compact_read_has_a_full_ones_numbers_and_its_layout_only_if_that_is_new(daemon, cgroups):
    cgroups.make("idle", "ran")
    daemon.write("p", cgroups.path("*"), "page-faults,cpu-clock,software/config=9999/")
    daemon.start()
    cgroups.run("ran", "faults", 100)
    keys = "profiles", "series", "values"

    def check(layout):
        """Returns the new layout."""
        full = compact_readings({}, daemon.call("io.pmud.counters.Read")["readings"])
        given = daemon.call("io.pmud.counters.ReadCompact", layout=layout)
        assert [given[key] for key in keys] == [full[key] for key in keys]
        assert list(zip(*[iter(given["details"])] * 5)) == [
            (index, state, enabled, running, missed)
            for index, state, enabled, running, missed in zip(*[iter(full["details"])] * 5)
            if state or not enabled or running != enabled or missed
        ]
        again = daemon.call("io.pmud.counters.ReadCompact", layout=given["layout"])
        assert [again[key] for key in keys] == [[], [], full["values"]]
        return given["layout"]

    layout = check(None)
    cgroups.remove("ran")
    layout = check(layout)
    cgroups.make("ran")
    layout = check(layout)
    daemon.write("p", cgroups.path("*"), "page-faults,minor-faults,software/config=9999/")
    daemon.reload()
    check(layout)
