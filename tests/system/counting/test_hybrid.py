"""Hybrid processors on the real kernel: both of the made-up core PMUs are its software PMU."""

import pytest

from support.harness import CPUS, both_backends, counters_of, two_cpus, write_tree
from support.machines import hybrid_files

pytestmark = [both_backends, two_cpus]

# The software PMU's page faults and minor faults.
BIG = {"touched": "event=2", "only-big": "event=2"}
SMALL = {"touched": "event=5"}
EVENTS = (
    "touched,only-big,cpu_atom/touched/,cpu_core/event=2,name=both/,cpu_atom/event=5,name=both/"
)


@pytest.fixture
def hybrid(daemon, cgroups, tmp_path):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), EVENTS)
    return "--sysfs", write_tree(tmp_path, hybrid_files(1, 1, BIG, SMALL))


def work(cgroups):
    cgroups.run("a", "faults", 3000, cpu=CPUS[0])
    cgroups.run("a", "faults", 1000, cpu=CPUS[1])


def states_and_values(daemon, cgroups):
    counters = counters_of(daemon.reading(cgroups.path("a")))
    return {
        name: (counter["state"], round(counter["value"], -3)) for name, counter in counters.items()
    }


def test_each_part_goes_on_through_a_reload_and_a_kill(daemon, cgroups, manager, hybrid):
    manager.start(*hybrid)
    work(cgroups)
    daemon.reload()
    before = states_and_values(daemon, cgroups)
    manager.end()
    manager.start(*hybrid)
    work(cgroups)
    after = states_and_values(daemon, cgroups)
    assert {name: value for name, (_, value) in after.items()} == {
        name: 2 * value for name, (_, value) in before.items()
    }
    if daemon.backend == "shared":
        assert [state for state, _ in after.values()] == [state for state, _ in before.values()]
