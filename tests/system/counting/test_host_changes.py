"""Counts and metrics whose text does not hold on the host as it is now."""

from support.harness import CPUS, backends, counters_of, metrics_of, two_cpus, wait_for, write_tree

CPU = "devices/system/cpu"


def replace(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)


@two_cpus
@backends("kernel")
def test_constants_follow_when_smt_is_switched_off(daemon, cgroups, tmp_path):
    tree = write_tree(tmp_path, {f"{CPU}/online": f"{CPUS[0]},{CPUS[1]}", f"{CPU}/smt/active": 1})
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "cs", "smt = #smt_on", "cpus = #num_cpus_online")
    daemon.start("--sysfs", tree)
    assert metrics_of(daemon.reading(cgroups.path("a"))) == {"smt": 1, "cpus": 2}
    replace(tree / CPU / "smt/active", "0")
    replace(tree / CPU / "online", str(CPUS[0]))
    wait_for(lambda: metrics_of(daemon.reading(cgroups.path("a"))) == {"smt": 0, "cpus": 1})


def test_a_clock_that_is_named_for_one_mode_is_not_believed(daemon, cgroups):
    """Linux adds all of a task's time to the clock, whatever the exclude flags are."""
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "cpu-clock:u,cpu-clock:uk,{task-clock,faults}:u")
    daemon.start()
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert [name for name, counter in counters.items() if counter["state"] == "implausible"] == [
        "cpu-clock:u"
    ]
