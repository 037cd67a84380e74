"""[RDMA], on made-up trees and on those of real adapters. A FIFO stands for slow firmware."""

import errno
import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from support.harness import (
    READ,
    counters_of,
    either_signal,
    metrics_of,
    pmuctl,
    shared_data,
    wait_for,
    write_tree,
)

MAX_32 = 2**32 - 1
USUAL = {"port_xmit_data": 1000, "port_xmit_packets": 50, "symbol_error": 3}


class Fabric:
    """A sysfs with this host's CPUs and PMUs, and adapters of the test's own."""

    def __init__(self, daemon, root):
        self.daemon = daemon
        self.root = root
        self.adapters = root / "class/infiniband"
        root.mkdir()
        for name in ("bus", "devices"):
            (root / name).symlink_to(f"/sys/{name}")

    def place(self, device):
        return self.adapters / device.replace("/", "/ports/")

    def set(self, device, directory="counters", **counters):
        """Each file is replaced whole, as the daemon may be reading."""
        place = self.place(device) / directory
        place.mkdir(parents=True, exist_ok=True)
        write_tree(self.root / "new", counters)
        for name in counters:
            (self.root / "new" / name).rename(place / name)

    def hang(self, device, name):
        os.mkfifo(self.root / "fifo")
        (self.root / "fifo").rename(self.place(device) / "counters" / name)

    def take_query(self, device, name):
        """Opens that FIFO once the daemon is reading it. The read lasts until it is written to."""

        def connect():
            try:
                return os.open(self.place(device) / "counters" / name, os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                assert error.errno == errno.ENXIO

        return os.fdopen(wait_for(connect), "w")

    def write(self, *lines, name="ib"):
        (self.daemon.profiles / f"{name}.conf").write_text("\n".join(["[RDMA]", *lines, ""]))

    def start(self, *lines):
        self.write(*lines)
        self.daemon.start("--sysfs", self.root)

    def counters(self, device="mlx4_0/1"):
        return counters_of(self.daemon.reading(device))

    def devices(self, **parameters):
        return [reading["device"] for reading in self.daemon.read(**parameters)]


@pytest.fixture
def fabric(daemon, tmp_path):
    made = Fabric(daemon, tmp_path / "sys")
    made.set("mlx4_0/1", **USUAL)
    return made


def outcome(counter):
    return counter["state"], counter["value"]


def until(client, condition):
    """The counters of each interval, up to the first that meets the condition."""
    seen = []
    while not seen or not condition(seen[-1]):
        assert len(seen) < 500
        seen += [counters_of(reading) for reading in client.interval()["readings"]]
    return seen


def test_real_adapters_read_as_their_files(daemon, fabric):
    tree = shared_data("data/sysfs-infiniband")
    fabric.write("Port=*/*")
    daemon.start("--sysfs", tree)

    readings = daemon.read()
    assert [r["device"] for r in readings] == ["hfi1_0/1", "mlx4_0/1", "mlx4_0/2", "mlx5_0/1"]
    for reading in readings:
        port = tree / "class/infiniband" / reading["device"].replace("/", "/ports/")
        files = {p.name: int(p.read_text()) for p in port.glob("*counters/*")}
        files.pop("lifespan", None)
        assert {c["event"]: (c["state"], c["raw"], c["value"]) for c in reading["counters"]} == {
            name: ("counted", raw, raw * (4 if name.endswith("_data") else 1))
            for name, raw in files.items()
        }


def test_a_port_is_a_device_whose_data_is_in_bytes(daemon, fabric):
    fabric.set("mlx4_0/1", "hw_counters", lifespan=10, rq_num_rnr=7)
    fabric.start()
    whole = {"state": "counted", "missedNs": 0}
    expected = {
        "profile": "ib",
        "device": "mlx4_0/1",
        "counters": [
            dict(whole, event="port_xmit_data", value=4000, raw=1000, scale=1, unit="bytes"),
            dict(whole, event="port_xmit_packets", value=50, raw=50),
            dict(whole, event="symbol_error", value=3, raw=3),
            dict(whole, event="rq_num_rnr", value=7, raw=7),
        ],
    }
    assert daemon.read() == daemon.read(perCpu=True) == [expected]


def test_every_read_is_taken_after_its_request(fabric):
    fabric.start()
    for packets in range(100, 200):
        fabric.set("mlx4_0/1", port_xmit_packets=packets)
        assert fabric.counters()["port_xmit_packets"]["value"] == packets


def test_many_clients_at_once_each_get_fresh_answers_in_order(daemon, fabric):
    fabric.start()
    clients = [daemon.connect() for _ in range(20)]
    for packets, client in enumerate(clients, 100):
        fabric.set("mlx4_0/1", port_xmit_packets=packets)
        client.send(READ, oneway=True)
        client.send(READ)
        client.send("io.systemd.service.Ping")
    for packets, client in enumerate(clients, 100):
        (reading,) = client.receive()["parameters"]["readings"]
        counter = counters_of(reading)["port_xmit_packets"]
        assert counter["value"] >= packets, counter
        assert client.receive() == {"parameters": {}}


def test_the_answer_to_a_one_way_call_is_not_passed_off_as_fresh(daemon, fabric):
    fabric.start()
    before, client, after = (daemon.connect() for _ in range(3))
    assert fabric.counters()["port_xmit_packets"]["value"] == 50
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    fabric.set("mlx4_0/1", port_xmit_packets=100)
    before.send(READ, oneway=True)
    client.send(READ)
    after.send(READ, oneway=True)
    daemon.process.send_signal(signal.SIGCONT)
    (reading,) = client.receive()["parameters"]["readings"]
    assert outcome(counters_of(reading)["port_xmit_packets"]) == ("counted", 100)


def test_ports_and_adapters_are_selected_by_profile_and_by_argument(daemon, fabric):
    for port in ("mlx4_0/2", "mlx4_0/10", "mlx5_0/1"):
        fabric.set(port, **USUAL)
    fabric.set("mlx4_0", "hw_counters", num_cqovf=1)
    fabric.write("Port=mlx4_0", name="adapter")
    fabric.write("Port=mlx4_0/1", "Port=", "Port=mlx4_0/2, mlx5_*/1", name="listed")
    fabric.start("Port=mlx4_*/*")

    ports = ["mlx4_0/1", "mlx4_0/2", "mlx4_0/10"]
    assert fabric.devices(profile="ib") == ports
    assert fabric.devices(profile="adapter") == ["mlx4_0", *ports]
    assert fabric.devices(profile="listed") == ["mlx4_0/2", "mlx5_0/1"]
    assert fabric.devices(cgroup="mlx4_0/1") == ["mlx4_0/1"] * 2
    assert fabric.devices(cgroup="mlx5*") == fabric.devices(cgroup="mlx5_0") == ["mlx5_0/1"]
    assert fabric.devices(cgroup="**") == fabric.devices(cgroup="/mlx5_0/1") == []
    assert "cgroup or device matches" in daemon.pmuctl("read", "mlx4_0/3").stderr
    assert "4k bytes" in daemon.pmuctl("read", "mlx5_0/1").stdout.replace(".00", "")


def test_a_list_of_counters_takes_names_and_globs_and_says_what_a_port_lacks(daemon, fabric):
    fabric.start("Counters=SYMBOL_ERROR port_xmit_dta", "Events=*_packets")
    counters = fabric.counters()
    assert list(counters) == ["symbol_error", "port_xmit_dta", "port_xmit_packets"]
    assert outcome(counters["port_xmit_dta"]) == ("unsupported", None)
    assert "no such counter" in counters["port_xmit_dta"]["reason"]
    (problem,) = daemon.profile_status("ib")["problems"]
    assert problem["line"] == 2 and "did you mean 'port_xmit_data'" in problem["message"]


def test_the_64_bit_file_is_preferred_and_its_twin_serves_only_until_it_answers(fabric):
    wide = {"port_xmit_data_64": 2**40, "port_xmit_packets_64": "N/A (no PMA)"}
    fabric.set("mlx4_0/1", "counters_ext", port_unicast_rcv_packets=9, **wide)
    fabric.start()
    assert {name: c["value"] for name, c in fabric.counters().items()} == {
        "port_xmit_data": 2**42,
        "port_xmit_packets": 50,
        "symbol_error": 3,
        "port_unicast_rcv_packets": 9,
    }
    fabric.set("mlx4_0/1", "counters_ext", port_xmit_data_64="N/A (no PMA)")
    lost = fabric.counters()["port_xmit_data"]
    assert outcome(lost) == ("unsupported", None) and "no PMA" in lost["reason"]
    (fabric.place("mlx4_0/1") / "counters_ext/port_xmit_data_64").unlink()
    assert "ENOENT" in fabric.counters()["port_xmit_data"]["reason"]
    fabric.set("mlx4_0/1", "counters_ext", port_xmit_data_64=2**40 + 1)
    assert outcome(fabric.counters()["port_xmit_data"]) == ("counted", 2**42 + 4)


def test_an_extended_file_needs_no_suffix(fabric):
    fabric.set("mlx4_0/1", port_xmit_data=MAX_32)
    fabric.set("mlx4_0/1", "counters_ext", port_xmit_data=10**10)
    fabric.start()
    assert outcome(fabric.counters()["port_xmit_data"]) == ("counted", 4 * 10**10)


@pytest.mark.parametrize("before", [{}, {"port_xmit_data_64": "N/A (no PMA)"}])
def test_the_step_to_the_64_bit_file_is_no_traffic(daemon, fabric, before):
    fabric.set("mlx4_0/1", "counters_ext", **before)
    fabric.start("Metric=rate = port_xmit_data / duration_time")
    client = daemon.connect()
    client.watch()
    fabric.set("mlx4_0/1", "counters_ext", port_xmit_data_64=10**10)
    step = until(client, lambda c: c["port_xmit_data"]["value"] != 0)[-1]
    assert outcome(step["port_xmit_data"]) == ("partial", None)
    assert outcome(fabric.counters()["port_xmit_data"]) == ("counted", 4 * 10**10)
    assert metrics_of(daemon.reading("mlx4_0/1")) == {"rate": 0}


WIDTHS = {
    4: "local_link_integrity_errors excessive_buffer_overrun_errors",
    8: "link_error_recovery link_downed port_xmit_constraint_errors port_rcv_constraint_errors",
    16: "symbol_error port_rcv_errors port_rcv_remote_physical_errors port_xmit_discards "
    "port_rcv_switch_relay_errors VL15_dropped",
    32: "port_xmit_wait port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets",
}


def test_each_counter_is_saturated_at_its_own_width_and_only_there(fabric):
    maxima = {name: 2**width - 1 for width, names in WIDTHS.items() for name in names.split()}
    fabric.set("mlx4_0/1", **maxima)
    fabric.set("mlx4_0/2", **{name: maximum - 1 for name, maximum in maxima.items()})
    fabric.set("mlx4_0/3", **{name: maximum >> 4 or 1 for name, maximum in maxima.items()})
    fabric.start("Metric=size = port_xmit_data / port_xmit_packets")

    full = fabric.counters()
    assert {name: (c["state"], c["raw"]) for name, c in full.items()} == {
        name: ("saturated", maximum) for name, maximum in maxima.items()
    }
    assert all("resets" in counter["reason"] for counter in full.values())
    assert metrics_of(fabric.daemon.reading("mlx4_0/1")) == {"size": None}
    for port in ("mlx4_0/2", "mlx4_0/3"):
        assert {counter["state"] for counter in fabric.counters(port).values()} == {"counted"}


@pytest.mark.parametrize("proof", [{"unicast_rcv_packets": 0}, {"port_rcv_data": 2**32}])
def test_a_port_that_is_proven_64_bits_wide_does_not_saturate_at_32(fabric, proof):
    fabric.set("mlx4_0/1", port_xmit_data=MAX_32, **proof)
    fabric.start()
    assert outcome(fabric.counters()["port_xmit_data"]) == ("counted", 4 * MAX_32)


def test_a_saturated_counter_gives_no_difference_of_zero(daemon, fabric):
    fabric.set("mlx4_0/1", symbol_error=65535)
    fabric.start()
    counters = counters_of(daemon.connect().watch()["parameters"]["readings"][0])
    assert outcome(counters["symbol_error"]) == ("saturated", None)
    assert outcome(counters["port_xmit_data"]) == ("counted", 0)


def test_a_file_without_a_number_is_unsupported_with_the_reason(fabric):
    texts = {"na": "N/A (no PMA)", "empty": "", "minus": -1, "huge": 2**64, "word": "12 apples"}
    fabric.set("mlx4_0/1", **texts)
    (fabric.place("mlx4_0/1") / "counters/failing").symlink_to("/proc/self/mem")
    fabric.start()
    counters = fabric.counters()
    assert {outcome(counters[name]) for name in [*texts, "failing"]} == {("unsupported", None)}
    assert "N/A (no PMA)" in counters["na"]["reason"]
    assert "cannot read failing: " in counters["failing"]["reason"]
    assert "EIO" in counters["failing"]["reason"]
    assert outcome(counters["symbol_error"]) == ("counted", 3)


def test_a_total_outlives_a_failure_and_the_loss_of_its_file(fabric):
    fabric.start()
    fabric.counters()
    (fabric.place("mlx4_0/1") / "counters/symbol_error").unlink()
    assert outcome(fabric.counters()["symbol_error"]) == ("unsupported", None)
    fabric.set("mlx4_0/1", symbol_error=1, link_downed=2)
    counters = fabric.counters()
    assert (counters["symbol_error"]["value"], counters["link_downed"]["value"]) == (4, 2)


def test_a_reset_lowers_raw_but_never_the_value(daemon, fabric):
    fabric.start()
    client = daemon.connect()
    client.watch()
    fabric.set("mlx4_0/1", port_xmit_data=10)
    reset = until(client, lambda c: c["port_xmit_data"]["value"] != 0)[-1]["port_xmit_data"]
    assert (reset["state"], reset["value"], reset["raw"]) == ("partial", 40, 10)

    fabric.set("mlx4_0/1", port_xmit_data=15)
    later = until(client, lambda c: c["port_xmit_data"]["value"] != 0)[-1]["port_xmit_data"]
    assert (later["state"], later["value"], later["raw"]) == ("counted", 20, 5)

    total = fabric.counters()["port_xmit_data"]
    assert (total["state"], total["value"], total["raw"]) == ("partial", 4060, 15)
    assert "reset" in total["reason"] and total["missedNs"] > 0


def test_metrics_divide_totals_but_take_rates_only_over_time_that_pmud_saw(daemon, fabric):
    fabric.set("mlx4_0/1", port_xmit_data=10**9, port_xmit_packets=10**6)
    started = time.time()
    fabric.start(
        "Counters=symbol_error",
        "Metric=size = port_xmit_data / port_xmit_packets",
        "Metric=bits = 8 * size",
        "Metric=rate = port_xmit_packets / duration_time",
    )
    daemon.read()
    fabric.set("mlx4_0/1", port_xmit_data=2 * 10**9, port_xmit_packets=10**6 + 100)
    time.sleep(0.1)
    size, bits, rate = daemon.reading("mlx4_0/1")["metrics"]
    assert size == {"name": "size", "value": pytest.approx(8e9 / (10**6 + 100))}
    assert bits["value"] == pytest.approx(8 * size["value"])
    assert 100 / (time.time() - started) <= rate["value"] <= 100 / 0.1
    assert started <= rate["sinceNs"] / 1e9 <= time.time()


def test_ports_come_go_and_come_back(daemon, fabric):
    shutil.rmtree(fabric.adapters)
    fabric.start("Port=mlx4_*/*")
    assert daemon.read() == []
    assert "matches nothing" in daemon.pmuctl("status").stdout
    client = daemon.connect()
    client.watch()

    fabric.set("mlx4_0/1", symbol_error=30)
    assert outcome(until(client, bool)[0]["symbol_error"])[1] is None
    assert outcome(fabric.counters()["symbol_error"]) == ("counted", 30)
    status = daemon.profile_status("ib")
    assert (status["devices"], status["problems"]) == (["mlx4_0/1"], [])

    fabric.adapters.rename(fabric.root / "removed")
    daemon.reload()
    (reading,) = daemon.read()
    assert reading["gone"] and outcome(reading["counters"][0]) == ("partial", 30)
    assert daemon.status()["cgroups"]["gone"] == 0

    fabric.set("mlx4_0/1", symbol_error=2)
    (reading,) = daemon.read()
    assert "gone" not in reading and reading["counters"][0]["value"] == 32


def test_a_reload_keeps_totals_and_a_new_counter_is_no_spike(daemon, fabric):
    fabric.start("Counters=symbol_error")
    client = daemon.connect()
    client.watch()
    fabric.set("mlx4_0/1", symbol_error=1)
    assert fabric.counters()["symbol_error"]["value"] == 4

    fabric.write("Counters=port_xmit_data symbol_error")
    daemon.reload()
    assert [counter["value"] for counter in fabric.counters().values()] == [4000, 4]
    assert until(client, lambda c: "port_xmit_data" in c)[-1]["port_xmit_data"]["value"] is None

    fabric.write("Port=other")
    daemon.reload()
    assert daemon.read() == []


@either_signal
def test_a_restart_loses_nothing_and_no_value_falls(fabric, manager, end):
    fabric.write()
    manager.start("--sysfs", fabric.root)
    fabric.counters()
    fabric.set("mlx4_0/1", port_xmit_data=10)
    assert fabric.counters()["port_xmit_data"]["value"] == 4040

    manager.end(end)
    fabric.set("mlx4_0/1", port_xmit_data=11, port_xmit_packets=70, symbol_error=1)
    manager.start("--sysfs", fabric.root)
    assert {name: outcome(c) for name, c in fabric.counters().items()} == {
        "port_xmit_data": ("partial", 4044),
        "port_xmit_packets": ("counted", 70),
        "symbol_error": ("partial", 4),
    }


def test_a_slow_query_holds_up_only_those_who_asked_for_its_port(daemon, fabric, cgroups):
    fabric.set("mlx5_0/1", **USUAL)
    daemon.write("work", cgroups.root, "page-faults")
    fabric.start()
    daemon.read()
    fabric.hang("mlx4_0/1", "port_xmit_data")

    waiting, leaving = daemon.connect(), daemon.connect()
    waiting.send(READ, {"cgroup": "mlx4_0/1"})
    leaving.send(READ)
    with fabric.take_query("mlx4_0/1", "port_xmit_data") as firmware:
        leaving.socket.close()
        assert daemon.counter(cgroups.root)["state"] == "counted"
        assert outcome(fabric.counters("mlx5_0/1")["port_xmit_data"]) == ("counted", 4000)
        daemon.reload()

        late = counters_of(waiting.receive()["parameters"]["readings"][0])
        assert outcome(late["port_xmit_data"]) == ("partial", 4000)
        assert "has not answered" in late["port_xmit_data"]["reason"]

        fabric.set("mlx4_0/1", port_xmit_data=2000, symbol_error=9)
        counters = fabric.counters()
        assert outcome(counters["port_xmit_data"]) == ("partial", 4000)
        assert outcome(counters["symbol_error"]) == ("counted", 9)
        firmware.write("1500\n")
    assert wait_for(lambda: outcome(fabric.counters()["port_xmit_data"]) == ("counted", 8000))


def test_a_rate_is_over_the_time_between_its_counters_own_reads(daemon, fabric):
    fabric.start("Metric=rate = symbol_error / duration_time")
    client = daemon.connect()
    client.watch()
    fabric.set("mlx4_0/1", symbol_error=1003)
    reading = wait_for(
        lambda: next((r for r in client.interval()["readings"] if r["metrics"][0]["value"]), None)
    )
    span_ns = counters_of(reading)["symbol_error"]["enabledNs"]
    assert metrics_of(reading)["rate"] == pytest.approx(1000e9 / span_ns, rel=1e-9)


def test_a_query_so_slow_that_it_blurs_the_interval_gives_no_rate(daemon, fabric):
    fabric.start("Counters=symbol_error", "Metric=rate = symbol_error / duration_time")
    client = daemon.connect()
    client.watch()
    fabric.hang("mlx4_0/1", "symbol_error")
    with fabric.take_query("mlx4_0/1", "symbol_error") as firmware:
        time.sleep(0.2)
        # Else a quick second query would take the slow one's place.
        fabric.hang("mlx4_0/1", "symbol_error")
        firmware.write("1003\n")
    counter = until(client, lambda c: c["symbol_error"]["value"])[-1]["symbol_error"]
    assert outcome(counter) == ("partial", 1000)
    with fabric.take_query("mlx4_0/1", "symbol_error"):
        fabric.set("mlx4_0/1", symbol_error=1003)


def test_watch_divides_by_a_counters_own_time_and_not_by_the_interval(mock_daemon):
    counter = {"event": "link_downed", "state": "counted", "value": 30, "enabledNs": 10**9}
    reading = {"profile": "ib", "device": "mlx4_0/1", "counters": [counter]}
    mock_daemon.interval(reading)
    done = pmuctl("--socket", mock_daemon.socket, "watch", "--count", "1")
    assert done.stdout.split()[-3:] == ["30", "30", "counted"]


def test_a_port_that_never_answers_delays_neither_the_start_nor_the_end(daemon, fabric):
    for name in "abcdef":
        fabric.hang("mlx4_0/1", name)
    fabric.start("Counters=a b c d e f")
    counters = fabric.counters()
    assert {outcome(counter) for counter in counters.values()} == {("unsupported", None)}
    assert "has not answered" in counters["a"]["reason"]
    assert len(list(Path(f"/proc/{daemon.process.pid}/task").iterdir())) <= 1 + 4


def test_a_port_with_too_many_counters_keeps_the_standard_ones_and_says_so(daemon, fabric):
    fabric.set("mlx4_0/1", "hw_counters", **{f"Ovr{i}": i for i in range(300)})
    fabric.start()
    counters = fabric.counters()
    assert len(counters) == 256 and set(USUAL) <= set(counters)
    assert "only 256 of the 303 counters of mlx4_0/1" in daemon.pmuctl("status").stdout


def test_a_port_past_the_limit_pushes_out_no_port_that_is_counted(daemon, fabric):
    for number in range(2, 1025):
        fabric.set(f"mlx4_0/{number}", symbol_error=0)
    fabric.start("Counters=symbol_error")
    fabric.set("mlx4_0/0", symbol_error=0)
    daemon.reload()
    assert "1024" in daemon.pmuctl("status").stdout
    assert not daemon.reading("mlx4_0/999").get("gone")


def test_check_shows_each_port_and_its_files(fabric):
    fabric.write("Port=mlx4_*/* qib0/1", "Metric=size = port_xmit_data / port_xmit_packets")
    arguments = ["check", "--sysfs", fabric.root, fabric.daemon.profiles / "ib.conf"]
    done = pmuctl(*arguments)
    assert "ib.conf:2: warning: Port=qib0/1 matches nothing" in done.stderr
    assert "Device mlx4_0/1:" in done.stdout and "1/counters/symbol_error" in done.stdout
    (device,) = json.loads(pmuctl("--json", *arguments).stdout)["profiles"][0]["devices"]
    assert [event["name"] for event in device["events"]] == list(USUAL)
    assert device["metrics"][0]["events"] == ["port_xmit_data", "port_xmit_packets"]


@pytest.mark.parametrize(
    "line, message",
    [
        ("Port=mlx4_0:1", "not ADAPTER/PORT"),
        ("Port=/sys/class/infiniband/mlx4_0", "not ADAPTER/PORT"),
        ("Ports=mlx4_0/1", "did you mean 'Port'"),
        ("Counters=symbol_error # not port_xmit_data", "a comment needs a line of its own"),
        ("Counters=lifespan", "no counter"),
        ("Counters=hw_counters/out_of_buffer", "without its directory"),
        ("Counters=" + ",".join(f"c{i}" for i in range(257)), "more than 256"),
        ("Metric=x = port_rcv_data-port_xmit_data", "port_rcv_data-port_xmit_data"),
        ("Metric=x = inst_retired.any", "no counter of this section's device"),
        ("Metric=x = (a", "')'"),
    ],
)
def test_check_names_the_line_and_the_fault(tmp_path, line, message):
    (tmp_path / "ib.conf").write_text(f"[rdma]\r\n{line}")
    errors = pmuctl("check", tmp_path / "ib.conf", status=1).stderr
    assert "ib.conf:2: error: " in errors and message in errors
