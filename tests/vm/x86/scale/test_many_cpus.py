"""A host with 64 CPUs, the last of which is nohz_full: interrupts, memory and the store."""

from pytest import approx

from machine import x86

N_CPUS = 64
N_EVENTS = 6
MACHINES = x86("icx", kernels=["6.12"], systemd=True, cpus=N_CPUS, arguments="nohz_full=63")
SECONDS = 900


def calls_between(records, first, second):
    before, after = (map(int, records[x].text().split()[1 : 1 + N_CPUS]) for x in (first, second))
    calls = [b - a for a, b in zip(before, after)]
    print(first, second, calls)
    return calls


def test_no_timer_interrupts_a_nohz_full_cpu(records):
    assert calls_between(records, "spinning", "spun")[-1] == 0


def test_a_client_gets_what_runs_there_all_the_same(records):
    clock = records["spin"].counters()["cpu-clock"]
    assert clock["state"] == "counted" and clock["value"] > 1.4e9


def test_the_history_does_not_pass_off_what_it_could_not_read(records):
    intervals = records["history"].json()["intervals"]
    assert "partial" in {
        c["state"] for i in intervals for r in i["readings"] for c in r["counters"]
    }


def test_readings_leave_idle_cpus_alone(records):
    # Starting a client interrupts some CPUs too. Ten readings of every CPU would be 630.
    assert sum(calls_between(records, "idle", "read")) < 200


def test_an_event_takes_under_28_bytes_for_each_cpu(records):
    before, after = (int(records[f"memory-{x}"].text().split()[1]) for x in ("before", "after"))
    size = (after - before) * 1024 / (500 * N_CPUS * N_EVENTS)
    print(f"{size:.1f} bytes")
    assert size < 28


def test_the_store_does_not_grow_with_cpus_or_events(records):
    few, more = (
        int(records[x].fields()["NFileDescriptorStore"]) for x in ("stored", "stored-more")
    )
    print(few, more)
    assert more <= few < 32


def test_a_kill_loses_no_cpus_counts(records):
    readings = records["before-kill"].readings()
    assert sum(r["counters"][0]["value"] > 0 for r in readings) == N_CPUS
    assert {c["state"] for r in readings for c in r["counters"]} == {"counted"}
    assert records["after-kill"].readings() == readings


def test_a_light_multiplexed_job_of_ten_seconds_gets_its_metric(records, expect):
    reading = records["light"].reading()
    for counter in reading["counters"]:
        assert counter["state"] == "estimated"
        assert counter["runningNs"] < 0.5 * counter["enabledNs"]
        expect(counter, 130, percent=5)
    assert reading["metrics"][0]["value"] == approx(1, rel=0.05)
