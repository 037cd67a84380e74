"""What a real PMU can do to a counter, on the mock counting PMU."""

import errno
import os
import time

import pytest

from support.harness import CPUS, backends, counters_of, metrics_of, two_cpus, wait_for, write_tree

pytestmark = backends("kernel")

S = 10**9
MS = 10**6


def test_a_reload_reopens_only_what_changed(pmu, daemon):
    pmu.start("r1,{r2,r3}")
    before = len(pmu.opened())
    daemon.write("p", pmu.cgroup, "r4,{r2,r3},r1")
    daemon.reload()
    assert {attr["config"] for attr in pmu.opened()[before:]} == {4}


def test_each_group_is_scaled_by_its_own_times(pmu):
    pmu.start("r1,r2")
    pmu.advance(1, 1000, 4 * S, 1 * S)
    pmu.advance(2, 3000, 4 * S, 3 * S)
    assert pmu.state_and_value("r1") == pmu.state_and_value("r2") == ("estimated", 4000)
    assert pmu.counter("r1")["raw"] == 1000


@two_cpus
def test_each_cpu_is_scaled_by_its_own_times(pmu):
    pmu.start("r1")
    pmu.advance(1, 1000, S, S, cpu=CPUS[0])
    pmu.advance(1, 10, S, S // 10, cpu=CPUS[1])
    assert pmu.state_and_value() == ("estimated", 1100)


def test_a_later_share_does_not_rescale_what_came_before(pmu):
    pmu.start("r1")
    pmu.advance(1, 1000, S, S // 10)
    assert pmu.state_and_value() == ("estimated", 10000)
    pmu.advance(1, 5, 9 * S, 9 * S)
    assert pmu.state_and_value() == ("estimated", 10005)


def test_windows_close_though_no_client_reads(pmu):
    pmu.start("r1")
    pmu.advance(1, 1000, S, S)
    time.sleep(1.5)
    pmu.advance(1, 100, S, S // 4)
    assert pmu.state_and_value() == ("estimated", 1400)


def test_enabled_but_never_running_is_neither_zero_nor_a_spike(pmu, daemon):
    pmu.start("r1")
    assert pmu.state_and_value() == ("counted", 0)
    pmu.advance(1, 0, 5 * S, 0)
    assert pmu.state_and_value() == ("notScheduled", None)
    assert "pinned events" in pmu.counter()["reason"]
    (state,) = daemon.profile_status("p")["events"][0]["states"]
    assert (state["state"], state["example"]) == ("notScheduled", pmu.cgroup)

    pmu.advance(1, 100, S, S)
    assert pmu.state_and_value() == ("partial", 100)
    assert pmu.counter()["missedNs"] == 5 * S


def test_a_short_wait_is_carried_and_scaled_when_the_event_next_runs(pmu):
    pmu.start("r1")
    pmu.advance(1, 0, 30 * MS, 0)
    assert pmu.state_and_value() == ("notScheduled", None)
    pmu.advance(1, 100, 10 * MS, 10 * MS)
    assert pmu.state_and_value() == ("estimated", 400)


def test_a_frozen_counter_stays_flat_and_its_ratios_are_null(pmu, daemon):
    pmu.start("r1,r2", "ratio = r1 / r2")
    for config in (1, 2):
        pmu.advance(config, 1000 * config, S, S)
    assert metrics_of(daemon.reading(pmu.cgroup)) == {"ratio": 0.5}
    for _ in range(4):
        pmu.advance(1, 0, S // 2, 0)
        pmu.advance(2, 1000, S // 2, S // 2)
        assert pmu.state_and_value() == ("notScheduled", 1000)
        assert metrics_of(daemon.reading(pmu.cgroup)) == {"ratio": None}


@two_cpus
def test_starvation_on_one_cpu_is_partial(pmu):
    pmu.start("r1")
    pmu.advance(1, 0, S // 2, 0, cpu=CPUS[1])
    pmu.advance(1, 1000, 20 * S, 20 * S, cpu=CPUS[0])
    assert pmu.state_and_value() == ("partial", 1000)


def test_watch_gives_the_state_of_each_interval(pmu, daemon):
    pmu.start("r1")
    client = daemon.connect()
    client.watch()

    def after(*difference):
        pmu.advance(1, *difference)
        while not (counter := client.interval()["readings"][0]["counters"][0])["enabledNs"]:
            assert (counter["state"], counter["value"]) == ("counted", 0)
        return counter["state"], counter["value"]

    assert after(100, S, S // 2) == ("estimated", 200)
    assert after(7, S, S) == ("counted", 7)
    assert after(0, 2 * S, 0) == ("notScheduled", None)
    assert after(9, S, S) == ("counted", 9)


@two_cpus
def test_a_failed_read_on_one_cpu_is_partial_until_it_works_again(pmu):
    pmu.start("r1")
    for cpu in CPUS[:2]:
        pmu.advance(1, 100, S, S, cpu=cpu)
    assert pmu.state_and_value() == ("counted", 200)
    pmu.set("read", 1, CPUS[1], errno.EIO)
    for cpu in CPUS[:2]:
        pmu.advance(1, 100, S, S, cpu=cpu)
    assert pmu.state_and_value() == ("partial", 300)
    assert f"cannot read r1 on CPU {CPUS[1]}" in pmu.counter()["reason"]
    pmu.set("read", 1, CPUS[1])
    assert pmu.state_and_value() == ("counted", 400)


@two_cpus
def test_an_event_that_one_cpu_lacks_is_partial(pmu):
    pmu.set("open", 1, CPUS[1], errno.ENOENT)
    pmu.start("r1")
    pmu.advance(1, 100, S, S)
    assert pmu.state_and_value() == ("partial", 100)
    assert f"on CPU {CPUS[1]}" in pmu.counter()["reason"]


def test_a_pinned_event_that_loses_its_counter_says_so(pmu):
    pmu.start("r1:D")
    assert pmu.opened()[0]["pinned"]
    pmu.set("read", 1, -1, 0)
    assert pmu.counter("r1:D")["value"] is None
    assert "pinned" in pmu.counter("r1:D")["reason"]


@two_cpus
def test_counts_that_go_offline_with_their_cpu_are_missed(pmu, cgroups):
    write_tree(pmu.directory, {"devices/system/cpu/online": f"{CPUS[0]},{CPUS[1]}"})
    pmu.start("{r1,r2}")
    pmu.advance(1, 100, S, S, cpu=CPUS[1])
    assert pmu.state_and_value() == ("counted", 100)
    pmu.set("read", 1, CPUS[1], errno.ENOSPC)
    cgroups.run("a", "compute", 20)
    write_tree(pmu.directory, {"devices/system/cpu/online": CPUS[0]})
    assert pmu.state_and_value() == ("partial", 100)
    assert "offline" in pmu.counter()["reason"] and pmu.counter()["missedNs"] > 10 * MS


CAUSES = {
    "EACCES": "has the capabilities that it needs",
    "EPERM": "has the capabilities that it needs",
    "EBUSY": "exclusive use",
    "EINVAL": "does not accept this encoding",
    "EIO": "the kernel refused it",
    "EMFILE": "out of file descriptors",
    "ENFILE": "fs.file-max",
    "ENODEV": "cannot count this",
    "ENOENT": "no such event",
    "ENOMEM": "out of memory",
    "ENOSPC": "is free",
    "ENOSYS": "CONFIG_PERF_EVENTS",
    "E2BIG": "too large",
    "ENOTSUP": "cannot count this",
}


@pytest.mark.parametrize("name", CAUSES)
def test_a_refusal_names_the_event_the_cpu_and_the_true_cause(pmu, name):
    code = getattr(errno, name)
    pmu.set("open", 1, -1, code)
    pmu.start("{r1,r2}")
    reason = pmu.counter()["reason"]
    assert pmu.state_and_value() == ("unsupported", None)
    assert reason.startswith("cannot open r1 on CPU ")
    assert CAUSES[name] in reason and os.strerror(code) in reason
    assert "paranoid" not in reason
    pmu.advance(2, 5, S, S)
    assert pmu.state_and_value("r2") == ("counted", 5)


def test_a_passing_refusal_is_tried_again(pmu):
    pmu.set("open", 1, -1, errno.EBUSY)
    pmu.start("r1")
    pmu.set("open", 1, -1)
    wait_for(lambda: pmu.state_and_value() == ("counted", 0))


def test_a_member_too_many_is_left_out_of_its_group(pmu, daemon):
    pmu.start("{r1,r2,r3,r4,r5,r6,r7}")
    counters = counters_of(daemon.reading(pmu.cgroup))
    assert [c["state"] for c in counters.values()] == ["counted"] * 6 + ["unsupported"]
    assert "split the group" in counters["r7"]["reason"]


def test_a_total_wraps_at_two_to_the_63(pmu):
    pmu.start("r1")
    pmu.advance(1, 2**63 - 1, S, S)
    assert pmu.state_and_value() == ("counted", 2**63 - 1)
    pmu.advance(1, 11, S, S)
    assert pmu.state_and_value() == ("counted", 10)


def test_an_uncore_event_is_never_passed_off_as_a_cgroups(pmu):
    imc = "bus/event_source/devices/uncore_imc"
    write_tree(pmu.directory, {f"{imc}/type": 4, f"{imc}/cpumask": 0})
    pmu.start("uncore_imc/config=1,name=x/")
    assert pmu.state_and_value("x") == ("unsupported", None)
