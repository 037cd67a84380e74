"""The sample store: the time that a query covers, and what is evicted."""

import time

import pytest

from support.harness import wait_for
from support.sampling import (
    EVERY_FAULT,
    configure,
    events_in,
    notes,
    only_sampler,
    run_sampled,
    sampling_status,
    wait_for_readers,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("drop_samples")


def test_a_reports_time_begins_when_its_cgroup_was_first_matched(daemon, cgroups, fault_report):
    cgroups.make("b")
    daemon.start()
    began_ns = time.time_ns()
    write_profile(daemon, cgroups.path("b"), EVERY_FAULT, "later")
    daemon.reload()
    assert fault_report("a")["fromNs"] < began_ns < fault_report("b")["fromNs"]


def test_the_window_of_a_new_cgroup_is_not_cut_to_its_age(daemon, cgroups, fault_report):
    daemon.start()
    time.sleep(1)
    made_ns = time.time_ns()
    cgroups.make("a/new")
    run_sampled(cgroups, "a/new", "fault", 100)
    assert fault_report("a/new")["fromNs"] < made_ns - 900_000_000


def test_since_leaves_out_what_is_older(daemon, cgroups, fault_report):
    daemon.start()
    run_sampled(cgroups, "a", "fault", 100)
    time.sleep(1)
    began = time.monotonic()
    run_sampled(cgroups, "a", "fault", 200)
    recent = fault_report(sinceMs=int((time.monotonic() - began) * 1000) + 800)
    assert (events_in(recent), events_in(fault_report())) == (200, 300)
    assert "Sampling began only" in notes(fault_report(sinceMs=600_000))


def test_old_samples_go_and_take_their_dsos_with_them(daemon, cgroups, fault_report):
    daemon.start()
    run_sampled(cgroups, "a", "fault", 100)
    wait_for_readers(daemon)
    assert sampling_status(daemon)["history"]["binaries"] > 0
    configure(daemon, History="1s")
    daemon.reload()
    wait_for(lambda: sampling_status(daemon)["history"]["binaries"] == 0)
    assert sampling_status(daemon)["history"]["bytes"] == 0
    assert fault_report()["samples"] == 0


@pytest.mark.parametrize("n_children", [0, 100])
def test_a_noisy_cgroup_evicts_only_itself_however_many_children_it_makes(
    daemon, cgroups, fault_report, n_children
):
    configure(daemon, HistoryMemoryMax="1M")
    noisy = [f"a-noisy/{i}" for i in range(n_children)] or ["a-noisy"]
    cgroups.make(*noisy)
    daemon.start()
    run_sampled(cgroups, "a", "fault", 3000)
    for name in noisy:
        run_sampled(cgroups, name, "fault", 40000 // len(noisy))

    history = sampling_status(daemon)["history"]
    assert history["bytes"] <= 1 << 20 and history["evicted"] > 20000
    assert history["samples"] + history["evicted"] == only_sampler(daemon)["stored"]
    assert events_in(fault_report()) == 3000 and "HistoryMemoryMax" not in notes(fault_report())
    noisy = fault_report("a-noisy")
    assert events_in(noisy) == 40000 or "HistoryMemoryMax" in notes(noisy)


def test_what_no_longer_fits_raw_is_summed_and_only_the_perf_format_lacks_it(
    daemon, cgroups, fault_report, tmp_path
):
    configure(daemon, HistoryMemoryMax="1M")
    cgroups.make("a/quiet")
    daemon.start()
    run_sampled(cgroups, "a/quiet", "fault", 100)
    began_ns, rounds = time.time_ns(), 0
    while sampling_status(daemon)["history"]["evicted"] < 12000:
        run_sampled(cgroups, "a", "fault", 1500)
        rounds += 1
        wait_for(lambda: sampling_status(daemon)["history"]["bytes"] < 700_000)
    result = fault_report()
    assert result["fromNs"] < began_ns and (result["cgroups"], result["lost"]) == (2, 0)
    assert events_in(result) == 100 + 1500 * rounds
    done = daemon.pmuctl("export", "perf", cgroups.path("a"), "--since=1h", "-o", tmp_path / "p")
    assert "needs raw samples, which go back only to" in done.stderr


def test_a_cgroup_that_has_had_all_its_samples_dropped_is_not_called_idle(
    daemon, cgroups, fault_report
):
    configure(daemon, HistoryMemoryMax="256K")
    daemon.start()
    cgroups.run("a", "churn", 1000)
    result = fault_report("a/c*")
    assert 0 < result["cgroups"] < 1000 and "all their samples dropped" in notes(result)
