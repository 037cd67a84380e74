"""What pmuctl serve makes of counters."""

import os
import time
from pathlib import Path

import pytest

from support.exporter import cgroup_reading
from support.harness import CPUS, both_backends, wait_for, write_tree

TOTAL = "pmud_events_total"
CADVISOR = "container_perf_events_total"
PAGES = 20000
SLACK = 300
ID = "0123456789abcdef" * 4
UID = "2c48913c-b29f-11e7-9350-020968147796"
POD_SLICE = f"kubepods-burstable-pod{UID.replace('-', '_')}.slice"
POD = f"/kubepods.slice/kubepods-burstable.slice/{POD_SLICE}"


@both_backends
def test_a_known_workload_is_summed_over_cpus_and_fresh_in_each_scrape(daemon, cgroups, serve):
    cgroups.make("web.service")
    daemon.write("web", cgroups.path("*"), "page-faults,cpu-clock")
    exporter = serve(daemon.start())
    idle = exporter.scrape()
    assert idle.value(TOTAL, event="page-faults") == 0
    assert not idle.select("pmud_event_running_ratio")

    for cpu in CPUS[0], CPUS[-1]:
        cgroups.run("web.service", "faults", PAGES, cpu=cpu)
    metrics = exporter.scrape().lint()
    ((labels, faults),) = metrics.select(TOTAL, event="page-faults")
    assert 2 * PAGES <= faults <= 2 * (PAGES + SLACK)
    assert labels == {
        "profile": "web",
        "cgroup": cgroups.path("web.service"),
        "unit": "web.service",
        "event": "page-faults",
    }
    assert metrics.by("state", "pmud_event_state", **labels) == {"counted": 1}
    assert metrics.value("pmud_event_running_ratio", **labels) == 1


def test_an_event_that_cannot_open_has_a_state_and_no_value(daemon, cgroups, serve):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults,software/config=9999,name=nothing/")
    metrics = serve(daemon.start(), "--cadvisor").scrape()
    found = [(name, dict(labels)) for name, labels in metrics.series]
    assert [(name, own["state"]) for name, own in found if own.get("event") == "nothing"] == [
        ("pmud_event_state", "unsupported")
    ]


def test_odd_names_come_back_as_read_gives_them(daemon, cgroups, serve):
    cgroups.make('q"uo,te}', r"a\x2db.service", "tab\there", "日本語", os.fsdecode(b"\xff"), "%FF")
    daemon.write('pro"file', cgroups.path("*"), "page-faults")
    metrics = serve(daemon.start(), "--cadvisor").scrape().lint()
    paths = {one["cgroup"] for one in daemon.read()}
    assert len(paths) == 6
    assert metrics.by("cgroup", TOTAL, profile='pro"file').keys() == paths
    assert metrics.value(TOTAL, unit=r"a\x2db.service") == 0


def test_of_cgroups_with_one_path_the_live_one_or_else_the_last_is_exported(daemon, cgroups, serve):
    daemon.write("p", cgroups.path("*"), "page-faults")
    exporter = serve(daemon.start(), "--cadvisor")
    for pages in 3000, 1000, 2000:
        cgroups.make("a")
        cgroups.run("a", "faults", pages)
        for remove in (), ("a",):
            cgroups.remove(*remove)
            metrics = exporter.scrape()
            assert pages <= metrics.value(TOTAL) <= pages + SLACK
            assert sum(metrics.by("cpu", CADVISOR).values()) == metrics.value(TOTAL)
    assert len(daemon.read()) == 3


def test_a_sum_without_the_nested_counts_each_event_once(daemon, cgroups, serve):
    cgroups.make("a/x/deep", "a-b/x", "ab")
    daemon.write("p", cgroups.path("*/**"), "page-faults")
    daemon.write("q", cgroups.path("a/x"), "page-faults")
    exporter = serve(daemon.start())
    cgroups.run("a/x/deep", "faults", PAGES)
    metrics = exporter.scrape()
    nested = metrics.by("cgroup", TOTAL, nested="true")
    assert nested.keys() == {cgroups.path(name) for name in ("a/x", "a/x/deep", "a-b/x")}
    outer = [value for own, value in metrics.select(TOTAL, profile="p") if "nested" not in own]
    assert PAGES <= sum(outer) <= PAGES + SLACK


def test_the_root_has_every_other_cgroup_beneath_it(scraped, serve):
    scraped.set_readings(
        cgroup_reading("/a"),
        cgroup_reading("/"),
        cgroup_reading("/a", "q"),
        cgroup_reading("/b/c", gone=True),
    )
    nested = serve(scraped).scrape().by("cgroup", TOTAL, nested="true")
    assert nested.keys() == {"/a", "/b/c"}


def test_labels_name_the_unit_the_container_and_the_pod(scraped, serve):
    expected = {
        "/": (None, None, None),
        "/system.slice": ("system.slice", None, None),
        "/system.slice/_cpu.service/sub/x.service": ("cpu.service", None, None),
        "/system.slice/directory/x.service": (None, None, None),
        "/user.slice/user-1.slice/user@1.service/app.slice": ("user@1.service", None, None),
        f"/system.slice/docker-{ID}.scope": (f"docker-{ID}.scope", ID, None),
        f"/machine.slice/libpod-{ID}.scope/container": (f"libpod-{ID}.scope", ID, None),
        f"/docker/{ID}": (None, ID, None),
        f"/docker/{ID}/kubepods/pod{UID}/{'f' * 64}": (None, ID, None),
        f"/docker/f{ID}": (None, None, None),
        f"/docker/{ID[1:]}": (None, None, None),
        f"/other/pod{UID}": (None, None, None),
        f"/kubepods/besteffort/pod{UID}/{ID}": (None, ID, UID),
        f"/kubepods/pod{ID[:32]}": (None, None, ID[:32]),
        POD: (POD_SLICE, None, UID),
        f"{POD}/cri-containerd-{ID}.scope": (f"cri-containerd-{ID}.scope", ID, UID),
        f"{POD}/crio-conmon-{ID}.scope": (f"crio-conmon-{ID}.scope", None, UID),
        f"/system.slice/c.service/{POD_SLICE}:cri-containerd:{ID}": ("c.service", ID, UID),
    }
    scraped.set_readings(*map(cgroup_reading, expected))
    assert {
        own["cgroup"]: (own.get("unit"), own.get("container_id"), own.get("pod_uid"))
        for own, _ in serve(scraped).scrape().select(TOTAL)
    } == expected


def test_shares_and_times_are_exported_and_unknown_values_are_not(scraped, serve):
    def counter(event, state, value, enabled, running, missed=0):
        times = {"enabledNs": enabled, "runningNs": running, "missedNs": missed}
        return {"event": event, "state": state, "value": value, **times}

    counters = [
        counter("quarter", "estimated", 2**63 - 1, 10**10, 25 * 10**8),
        counter("nearly", "estimated", 5, 10**10, 10**10 - 1),
        counter("never", "notScheduled", None, 1500, 0, None),
        counter("held\n", "partial", 7, 10**9, 10**9, 120 * 10**9),
    ]
    scraped.set_readings(cgroup_reading("/a", counters=counters))
    metrics = serve(scraped).scrape().lint()
    assert metrics.by("event", TOTAL) == {"quarter": 2**63 - 1, "nearly": 5, "held\n": 7}
    assert metrics.by("event", "pmud_event_running_ratio") == {
        "quarter": 0.25,
        "nearly": 0.999999,
        "never": 0,
        "held\n": 1,
    }
    running = metrics.by("event", "pmud_event_running_seconds_total")
    assert running == {"quarter": 2.5, "nearly": 9.999999999, "never": 0}
    assert metrics.value("pmud_event_enabled_seconds_total", event="never") == 1.5e-6
    assert metrics.by("event", "pmud_event_missed_seconds_total") == {"held\n": 120}


def test_devices_have_their_own_total_and_a_scale(scraped, serve):
    reads = {"event": "reads", "state": "counted", "value": 9, "scale": 2**-14, "unit": "MiB"}
    stuck = {"event": "errors", "state": "saturated", "value": 65535}
    scraped.set_readings(
        cgroup_reading(None, device="uncore_imc_0", counters=[reads]),
        cgroup_reading(None, device="mlx4_0/1", counters=[{**stuck, "value": 3}], gone=True),
        cgroup_reading(None, device="mlx4_0/1", counters=[stuck]),
        *(cgroup_reading(path, counters=[reads]) for path in ("/a", "/b")),
    )
    metrics = serve(scraped, "--cadvisor").scrape("/metrics?cpu=sum").lint()
    assert metrics.select("pmud_device_events_total") == [
        ({"profile": "p", "device": "mlx4_0/1", "event": "errors"}, 65535),
        ({"profile": "p", "device": "uncore_imc_0", "event": "reads"}, 9),
    ]
    assert metrics.by("state", "pmud_event_state", device="mlx4_0/1") == {"saturated": 1}
    scales = metrics.by("device", "pmud_event_scale", scaled_unit="MiB")
    assert scales == {"uncore_imc_0": 2**-14, None: 2**-14}
    assert metrics.by("cgroup", TOTAL).keys() == metrics.by("id", CADVISOR).keys() == {"/a", "/b"}


def test_an_rdma_port_is_a_device(daemon, serve, tmp_path):
    port = {"port_xmit_data": 1000, "link_downed": 255}
    write_tree(tmp_path / "sys/class/infiniband/mlx4_0/ports/1/counters", port)
    for name in "bus", "devices":
        (tmp_path / "sys" / name).symlink_to(f"/sys/{name}")
    (daemon.profiles / "ib.conf").write_text("[RDMA]\nPort=*/*\n")
    metrics = serve(daemon.start("--sysfs", tmp_path / "sys"), "--cadvisor").scrape().lint()
    totals = metrics.by("event", "pmud_device_events_total", profile="ib", device="mlx4_0/1")
    assert totals == {"port_xmit_data": 4000, "link_downed": 255}
    assert metrics.by("state", "pmud_event_state", event="link_downed") == {"saturated": 1}
    assert not metrics.select("pmud_event_running_ratio") and not metrics.select(CADVISOR)


def test_profiles_that_are_installed_over_the_socket_are_left_out(daemon, cgroups, serve):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    exporter = serve(daemon.start(), "--cadvisor")
    count = "[Count]\nEvents=page-faults,cpu-clock\n"
    for parameters in (
        {"text": f"[Match]\nCGroup={cgroups.path('a')}\n{count}[Stacks]\n"},
        {"text": count, "children": True},
    ):
        assert daemon.connect().call("io.pmud.profiles.Install", parameters, more=True)["continues"]
    assert len(daemon.read()) == 3
    metrics = exporter.scrape("/metrics?cpu=sum")
    assert {dict(labels).get("profile") for _, labels in metrics.series} == {"p", None}
    assert metrics.by("event", CADVISOR).keys() == {"page-faults"}


def test_cadvisors_names_are_opt_in_and_once_for_each_cpu(daemon, cgroups, serve):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    daemon.write("q", cgroups.path("a"), "cpu-clock,page-faults")
    exporter = serve(daemon.start(), "--cadvisor")
    cgroups.run("a", "faults", PAGES, cpu=CPUS[-1])
    assert "container_" not in serve(daemon).scrape().text

    metrics = exporter.scrape().lint()
    labels = {"id": cgroups.path("a"), "cpu": str(CPUS[-1]), "event": "page-faults"}
    ((own, faults),) = metrics.select(CADVISOR, **labels)
    assert own == labels and PAGES <= faults <= PAGES + SLACK
    assert metrics.value("container_perf_events_scaling_ratio", **labels) == 1
    assert metrics.by("event", CADVISOR, cpu=labels["cpu"]).keys() == {"page-faults", "cpu-clock"}

    summed = exporter.scrape("/metrics?cpu=sum").lint()
    total = metrics.value(TOTAL, profile="p")
    assert summed.by("cpu", CADVISOR, event="page-faults") == {"": total}


def test_a_cgroup_without_counts_for_each_cpu_has_its_sum_for_cadvisor(daemon, cgroups, serve):
    cgroups.make("a")
    daemon.config.write_text("[Daemon]\nPerCPUMemoryMax=1\n")
    daemon.write("p", cgroups.path("a"), "page-faults")
    exporter = serve(daemon.start(), "--cadvisor")
    cgroups.run("a", "faults", PAGES)
    ((cpu, faults),) = exporter.scrape().lint().by("cpu", CADVISOR, event="page-faults").items()
    assert cpu == "" and PAGES <= faults <= PAGES + SLACK


def test_an_answer_in_many_parts_is_whole(daemon, cgroups, serve):
    cgroups.make(*map(str, range(500)))
    daemon.write("p", cgroups.path("*"), "page-faults,cpu-clock,context-switches")
    assert len(serve(daemon.start()).scrape().select(TOTAL)) == 1500


def test_health_agrees_with_the_status_and_the_kernel(daemon, cgroups, serve):
    cgroups.make("a", "b", "c")
    daemon.write("good", cgroups.path("*"), "page-faults")
    (daemon.profiles / "bad.conf").write_text("[Nonsense\n")
    before = time.time()
    exporter = serve(daemon.start())
    cgroups.remove("c")
    wait_for(lambda: daemon.status()["cgroups"]["gone"])
    metrics, status = exporter.scrape(), daemon.status()

    states = metrics.select("pmud_profile_state")
    assert [tuple(own[key] for key in ("profile", "state")) for own, _ in states] == [
        ("bad", "broken"),
        ("good", "active"),
    ]
    assert [metrics.value(f"pmud_{name}") for name in ("cgroups", "gone_cgroups")] == [2, 1]
    assert metrics.value("pmud_build_info", version=status["version"]) == 1
    assert metrics.value("pmud_descriptors_limit") == status["descriptors"]["limit"]
    assert before <= metrics.value("pmud_start_time_seconds") <= time.time()

    proc = Path(f"/proc/{daemon.process.pid}")
    cpu = int((proc / "schedstat").read_text().split()[0]) / 1e9
    resident = int((proc / "status").read_text().split("VmRSS:")[1].split()[0]) * 1024
    assert metrics.value("pmud_cpu_seconds_total") == pytest.approx(cpu, rel=0.5)
    assert metrics.value("pmud_resident_memory_bytes") == pytest.approx(resident, rel=0.3)
