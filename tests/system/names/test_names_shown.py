"""Every verb and format shows pods and containers by name, also once they have gone."""

import csv
import json
import shutil
import time
from types import SimpleNamespace

import pytest

from support.harness import CPUS, PMUCTL, CGroups, Daemon, pmuctl, socket_directory
from support.harness import wait_for_exit
from support.history_store import keep_history, query, readings_of, total, wait_until_written
from support.node import SECRET, Node, names_of
from support.pprof import Profile
from support.sampling import EVERY_FAULT, run_sampled
from support.terminal import candidates

PAGES = 300
APP, HOG = ("shop", "web-1", "app"), (None, None, "hog")
LABEL = "container:shop/web-1/app"


@pytest.fixture(scope="module")
def live(hierarchy):
    """A pod whose container has been restarted, and has waited behind one of Docker's.

    No profile counts the latter. The pod's first container has gone, with its link.
    """
    cgroups = CGroups(hierarchy, f"pmud-test-names-{time.monotonic_ns()}.slice")
    with socket_directory() as directory:
        daemon = Daemon(directory, "shared")
        try:
            yield stage(daemon, cgroups)
        finally:
            if daemon.process:
                daemon.process.terminate()
                wait_for_exit(daemon.process)
            cgroups.close()


def stage(daemon, cgroups):
    node = Node(daemon, cgroups)
    state = keep_history(daemon, CPUBudget="100%")
    pod = node.pod("shop", "web-1")
    first, app = (node.container("cri-containerd-{}.scope", pod, "app") for _ in range(2))
    sandbox = node.container("cri-containerd-{}.scope", pod)
    hog, cache = node.container("hogs/docker/{}"), node.container("docker-{}.scope")
    node.name_in_docker(hog, "hog")
    node.name_in_docker(cache, "cache", "redis:7")
    (daemon.profiles / "p.conf").write_text(
        f"[Match]\nCGroup={cgroups.root}/**/*.scope\n"
        f"[Count]\nEvents=cpu-clock,run-delay,page-faults\n{EVERY_FAULT}"
    )
    daemon.start(wrapper=node.wrapper)

    times = [time.time()]
    for container in (first, app):
        run_sampled(cgroups, container.cgroup, "fault", PAGES)
        wait_until_written(daemon)
        times.append(time.time())
    cgroups.remove(first.cgroup)
    next((node.log / "containers").glob(f"*{first.id}.log")).unlink()
    rivals = [cgroups.start(each.cgroup, "compute", 200, cpu=CPUS[0]) for each in (app, hog)]
    assert [wait_for_exit(process) for process in rivals] == [0, 0]
    wait_until_written(daemon)
    times.append(time.time())
    return SimpleNamespace(**locals())


def hogs_waits(readings):
    return [wait for r in readings for wait in r.get("waits", ()) if names_of(wait) == HOG]


def window(live, first, last):
    return "--since", f"@{live.times[first]}", "--until", f"@{live.times[last]}"


def test_read_and_top_show_names_in_place_of_paths(live):
    shown = {line.split()[0] for line in live.daemon.pmuctl("read").stdout.splitlines()[1:] if line}
    assert {LABEL, f"pod:shop/web-1/{live.sandbox.id[:12]}", "container:cache"} <= shown
    assert not [name for name in shown if name.startswith("/")]

    rows = csv.DictReader(live.daemon.pmuctl("read", "--csv", live.app.id[:12]).stdout.splitlines())
    assert set(map(names_of, rows)) == {APP}
    text = live.daemon.pmuctl("top", "--count", "1", "--interval", "50ms", "pod:shop/*").stdout
    assert LABEL in text and "cache" not in text


@pytest.mark.slow
def test_tops_filter_finds_a_name(live, terminal):
    terminal.start(PMUCTL, "top", "--socket", live.daemon.socket, "--interval", "100ms")
    terminal.shows("shop/web-1/app", "cache")
    terminal.type("/shop app")
    terminal.until(lambda text: "shop/web-1/app" in text and "cache" not in text)


def test_completion_offers_names(live):
    assert candidates(live.daemon.directory, "read", "pod:")[1:] == ["pod:shop/web-1"]
    assert "container:cache" in candidates(live.daemon.directory, "why", "cont")


def test_reports_and_pprof_have_the_names(live, tmp_path):
    text = live.daemon.pmuctl("report", "memory", "pod:shop/web-1", "--by", "cgroup").stdout
    assert LABEL in text
    live.daemon.pmuctl("export", "pprof", "container:app", "-o", tmp_path / "pprof")
    profile = Profile((tmp_path / "pprof").read_bytes())
    assert {names_of(sample.labels) for sample in profile.samples} == {APP}
    assert profile.total() >= 2 * PAGES


@pytest.mark.parametrize("options", [(), ("--repeat", "2")])
def test_stat_counts_a_container_that_no_profile_does(live, options):
    command = "stat", "-e", "page-faults", "--for", "10ms", *options, "container:hog"
    assert "container:hog" in live.daemon.pmuctl(*command).stdout


def test_a_name_without_its_prefix_gets_the_spelling_that_works(live):
    for text, meant in {
        "cache": "container:cache",
        "web-1": "pod:web-1",
        "shop/web-1": "pod:shop/web-1",
        f"containerd://{live.app.id}": f"container:{live.app.id}",
    }.items():
        assert f"try '{meant}'" in live.daemon.pmuctl("read", text).stderr
    assert "try" not in live.daemon.pmuctl("read", "absent").stderr


def test_prometheus_series_have_the_names(live, serve):
    metrics = serve(live.daemon, "--cadvisor").scrape("/metrics?cpu=sum")
    for family in ("pmud_events_total", "pmud_self_events_total", "pmud_samples_total"):
        ((labels, _),) = metrics.select(family, container_id=live.app.id, event="page-faults")
        assert names_of(labels) == APP

    def cadvisors(container):
        path = live.cgroups.path(container.cgroup)
        ((labels, _),) = metrics.select("container_perf_events_total", id=path, event="page-faults")
        return labels

    assert names_of(cadvisors(live.app)) == APP
    assert cadvisors(live.cache).items() >= {"name": "cache", "image": "redis:7"}.items()


def test_a_wait_names_the_neighbour_that_no_profile_counts(live):
    # The name also selects the container that has gone, which the daemon reads in another way.
    for cgroup in ("container:app", live.cgroups.path(live.app.cgroup)):
        assert hogs_waits(live.daemon.read(cgroup=cgroup, waits=True))
    assert hogs_waits(readings_of(query(live.daemon, cgroup="container:app", waits=True)))


@pytest.mark.parametrize("subject", ["pod:shop/web-1", "container:app"])
def test_why_takes_a_name_as_one_subject_and_names_the_neighbour(live, mock_daemon, subject):
    """On a busy machine others are the larger neighbours, so the hog's time is raised."""
    past = query(live.daemon, cgroup=subject, waits=True)
    for reading in readings_of(past):
        for wait in hogs_waits([reading]):
            wait["ns"] = 10**10
    unsampled = {"error": "io.pmud.reports.NotSampled", "parameters": {"reason": "none"}}
    mock_daemon.replies = {"Query": {"parameters": past}, "Stacks": unsampled, "OffCPU": unsampled}
    command = ("--json", "--socket", mock_daemon.socket, "why", subject, *window(live, 0, 3))
    answer = json.loads(pmuctl(*command).stdout)
    assert names_of(answer) == (APP if subject == "container:app" else (*APP[:2], None))
    (finding,) = (f for f in answer["findings"] if names_of(f) == HOG)
    assert finding["cgroup"] == live.cgroups.path(live.hog.cgroup)
    assert "behind container:hog" in finding["text"]
    assert finding["command"].startswith("pmuctl report stacks container:hog ")


def test_diff_sets_a_restarted_container_against_its_former_self(live):
    ranges = [f"@{live.times[i]}..@{live.times[i + 1]}" for i in (0, 2)]
    command = ["diff", "counters", "container:app", "--before", ranges[0], "--after", ranges[1]]
    assert LABEL in live.daemon.pmuctl(*command).stdout


@pytest.mark.slow
def test_the_names_outlive_the_containers_their_files_and_the_daemon(live, tmp_path):
    """It comes last, since it removes the node's files."""
    daemon = live.daemon
    daemon.process.terminate()
    assert wait_for_exit(daemon.process) == 0
    for directory in (*live.node.log.iterdir(), *live.node.lib.iterdir()):
        shutil.rmtree(directory)
    daemon.start(wrapper=live.node.wrapper)
    wait_until_written(daemon)

    past = query(daemon, cgroup="container:shop/*/app")
    assert {(r["cgroup"], names_of(r)) for r in readings_of(past)} == {
        (live.cgroups.path(container.cgroup), APP) for container in (live.first, live.app)
    }
    assert total(past) >= 2 * PAGES
    assert not [path for path in live.state.iterdir() if SECRET.encode() in path.read_bytes()]

    file = tmp_path / "history"
    daemon.pmuctl("export", "history", "pod:shop/web-1", "-o", file)
    for source in (("--socket", daemon.socket), ("--input", file)):
        assert LABEL in pmuctl("history", live.first.id[:12], *source).stdout
        by_cgroup = ("report", "memory", live.pod.uid, "--by", "cgroup", *window(live, 0, 3))
        assert LABEL in pmuctl(*by_cgroup, *source).stdout
