"""With the perf_event controller on cgroup v1, samples would carry that hierarchy's cgroups."""

from machine import CGROUP_V1

MACHINES = [CGROUP_V1]


def test_nothing_is_sampled_and_the_remedy_is_given(records):
    assert (records["report"].status, records["report"].out) == (1, "")
    assert "cgroup_no_v1=perf_event" in records["report"].err
