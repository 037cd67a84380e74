"""The exporter as it is deployed: with the real Prometheus, its rules, dashboard and unit."""

import errno
import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import pytest
from pytest import approx

from support.exporter import Exporter, metric_names
from support.harness import (
    BUILD,
    CPUS,
    PMUCTL,
    SOURCE,
    CGroups,
    Daemon,
    run,
    socket_directory,
    tool,
    two_cpus,
    wait_for,
    wait_for_exit,
)
from support.mock_counting_pmu import MockCountingPmu
from support.pprof import Profile
from support.prometheus import RULE_FILES, RULES, Prometheus
from support.sampling import drop_profiles, write_profile

DASHBOARD = SOURCE / "grafana/pmud.json"
TOKEN = "6OhvXr0pLq3+mT8/aZ1cNe5w"
UID = "2c48913c-b29f-11e7-9350-020968147796"
POD = f"kubepods/pod{UID}"
CONTAINER = f"{POD}/{'0123456789abcdef' * 4}"
SOFTWARE = "cpu-clock,run-delay,context-switches,page-faults"
PAGES = 5000
COMPUTE_S = 0.1
COUNTED, ESTIMATED, PARTIAL, NOT_COUNTED = range(4)
# For each service of the host with a PMU, the config of cycles. The next two are the other events.
CONFIGS = {"fast": 10, "shared": 20, "broken": 30, "starved": 40}


def start_plain_host(daemon, cgroups):
    """Its cycles never open, as on a host without a PMU."""
    cgroups.make("web.service/worker", CONTAINER)
    events = f"{SOFTWARE},software/config=9999,name=cycles/"
    daemon.write("services", cgroups.path("web.service/**"), events)
    daemon.write("containers", cgroups.path(f"{POD}/*"), events)
    write_profile(daemon, f"{cgroups.path('web.service')}\nCGroup={cgroups.path(POD)}", "[Stacks]")
    daemon.start()


def start_pmu_host(pmu, cgroups):
    """Each service has its own events. Another profile counts a part of one, at another IPC."""

    def events(config):
        names = "cycles", "instructions", "cache-misses"
        return ",".join(f"cpu/config={config + i},name={name}/" for i, name in enumerate(names))

    for name, config in CONFIGS.items():
        cgroups.make(f"{name}.service")
        pmu.daemon.write(name, cgroups.path(f"{name}.service"), events(config))
    cgroups.make("fast.service/part")
    pmu.daemon.write("part", cgroups.path("fast.service/part"), events(50))
    pmu.set("open", CONFIGS["broken"] + 1, CPUS[-1], errno.ENOENT)
    pmu.daemon.start("--sysfs", pmu.directory)


def count_on_pmu_host(pmu):
    second = 10**9
    for config, counts, running in [
        (CONFIGS["fast"], (1000, 2000, 10), (second,) * 3),
        (50, (500, 100, 5), (second,) * 3),
        (CONFIGS["shared"], (1000, 250, 20), (second, second // 2, second)),
        (CONFIGS["broken"], (1000, 1000, 10), (second,) * 3),
        (CONFIGS["starved"], (1000, 0, 10), (second, 0, second)),
    ]:
        for i in range(3):
            pmu.advance(config + i, counts[i] * 10**6, second, running[i])


def work_on_plain_host(daemon, cgroups, scraped):
    """Profiles come and go meanwhile, on the same cgroups and on the pod around one."""
    for process in [cgroups.start("web.service", "compute", 100, CPUS[0]) for _ in range(2)]:
        assert wait_for_exit(process) == 0
    cgroups.run("web.service/worker", "faults", 2 * PAGES)
    cgroups.run(CONTAINER, "faults", PAGES)
    daemon.write("again", cgroups.path(f"{POD}/*"), f"{SOFTWARE},minor-faults")
    daemon.write("pods", cgroups.path(POD), SOFTWARE)
    daemon.reload()
    scraped()
    cgroups.run(CONTAINER, "faults", PAGES)
    (daemon.profiles / "containers.conf").unlink()
    daemon.reload()
    cgroups.run(CONTAINER, "faults", PAGES)


@pytest.fixture(scope="module")
def fleet(hierarchy, tmp_path_factory):
    """One Prometheus that has scraped known work on two hosts, of which one has a PMU."""
    directory = tmp_path_factory.mktemp("fleet")
    (directory / "token").write_text(TOKEN)
    with ExitStack() as stack:

        def host(backend):
            made = Daemon(stack.enter_context(socket_directory()), backend)
            return stack.enter_context(closing(made))

        def serve(daemon, *options):
            command = [PMUCTL, "serve", "--socket", daemon.socket, "--listen", "127.0.0.1:0"]
            made = Exporter(daemon.directory / "exporter.log", [*command, *options])
            return stack.enter_context(closing(made))

        name = f"pmud-test-{os.getpid()}-fleet.slice"
        cgroups = stack.enter_context(closing(CGroups(hierarchy, name)))
        plain, pmu = host("shared"), MockCountingPmu(host("kernel"), cgroups, directory / "sys")
        start_plain_host(plain, cgroups)
        stack.callback(drop_profiles, plain)
        start_pmu_host(pmu, cgroups)
        exporter = serve(plain, "--cadvisor", "--pprof", "--token-file", directory / "token")
        hosts = exporter.address, serve(pmu.daemon).address
        discovery = {"url": f"http://{hosts[0]}/debug/pprof/targets"}
        discovery["authorization"] = {"credentials": TOKEN}
        # Prometheus cannot read a profile, and is only asked which targets it has found.
        job = {"job_name": "pprof", "scrape_interval": "1d", "http_sd_configs": [discovery]}
        prometheus = stack.enter_context(closing(Prometheus(directory, hosts, job)))

        def scraped():
            return prometheus.next_scrapes(hosts)

        first = scraped()
        count_on_pmu_host(pmu)
        work_on_plain_host(plain, cgroups, scraped)
        last = scraped()
        plain_host, pmu_host = (Dashboard(prometheus, at, first[at], last[at]) for at in hosts)
        yield SimpleNamespace(
            prometheus=prometheus,
            hosts=hosts,
            plain_host=plain_host,
            pmu_host=pmu_host,
            cgroups=cgroups,
            exporter=exporter,
            pmu=pmu,
        )


class Dashboard:
    """Runs queries as Grafana would for one host, with the time of its work as their window."""

    def __init__(self, prometheus, instance, first, last):
        self.prometheus = prometheus
        self.instance = instance
        self.time = last
        self.seconds = last - first + 0.002
        self.model = json.loads(DASHBOARD.read_text())
        self.variables = {
            "__rate_interval": f"{round(self.seconds * 1000)}ms",
            "job": "pmud",
            "instance": instance,
            "namespace": ".*",
            "miss": "cache-misses",
        }

    def expand(self, query):
        return re.sub(r"\$([a-z_]+)", lambda found: self.variables[found[1]], query)

    def rows(self, query):
        return self.prometheus.rows(self.expand(query), time=f"{self.time + 0.001:.3f}")

    def values(self, query):
        """By the values of the labels, in the order of their names."""
        return {" ".join(own[key] for key in sorted(own)): value for own, value in self.rows(query)}

    def panels(self):
        """{title: values}. Each column of the first table counts as a panel."""
        table, *others = self.model["panels"]
        columns = table["transformations"][-1]["options"]["renameByName"]
        found = {columns[f"Value #{t['refId']}"]: self.values(t["expr"]) for t in table["targets"]}
        for panel in others:
            (target,) = panel["targets"]
            found[panel["title"]] = self.values(target["expr"])
        return found

    def choices(self):
        """{variable: the values that it offers}."""
        found = {}
        for variable in self.model["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            parameters = urlencode({"match[]": self.expand(series)})
            found[variable["name"]] = self.prometheus.ask(f"label/{label}/values?{parameters}")
        return found

    def totals(self, rates):
        return {key: rate * self.seconds for key, rate in rates.items()}


def test_the_documented_sum_has_each_event_once_through_reloads(fleet):
    (query,) = re.findall(r"^sum by .*", (SOURCE / "docs/pmuctl-serve.1.scd").read_text(), re.M)
    host = fleet.plain_host
    totals = host.totals(host.values(query.replace("5m", "$__rate_interval")))
    assert totals[f"page-faults {UID}"] == approx(3 * PAGES, rel=0.05)
    # Only the profile that came late has this event, and its series spans less than the window.
    assert host.values('sum by (pod_uid) (pmud_self_events_total{event="minor-faults"})') == {
        UID: approx(2 * PAGES, rel=0.05)
    }
    assert not host.values("resets(pmud_self_events_total[1h]) > 0")
    doubled = f'sum(pmud_events_total{{event="page-faults", pod_uid="{UID}", nested!="true"}})'
    assert host.values(doubled) == {"": approx(4 * PAGES, rel=0.05)}


def test_the_rules_run_and_count_each_event_once(fleet):
    def rate(labels):
        return f'sum(pmud:self_events:rate5m{{event="page-faults", {labels}}})'

    ratio = " / ".join(map(rate, [f'pod_uid="{UID}"', 'unit="web.service"']))
    wait_for(lambda: fleet.prometheus.query(ratio) == {None: approx(3 / 2, rel=0.05)})
    rules = [rule for group in fleet.prometheus.ask("rules")["groups"] for rule in group["rules"]]
    assert rules and not [rule for rule in rules if rule["health"] == "err"]


def test_cadvisors_name_has_the_workloads_count(fleet):
    faults = 'sum(container_perf_events_total{id=~".*/worker", event="page-faults"})'
    assert fleet.plain_host.values(faults) == {"": approx(2 * PAGES, rel=0.03)}


def test_the_dashboard_without_a_pmu(fleet):
    host = fleet.plain_host
    panels = host.panels()
    container, pod = fleet.cgroups.path(CONTAINER), fleet.cgroups.path(POD)
    assert panels.pop("CPU") == panels["CPUs"]
    assert panels.pop("Waiting for a CPU") == panels["Waiting"]
    assert 2 * COMPUTE_S <= host.totals(panels.pop("CPUs"))["web.service"] <= 4 * COMPUTE_S
    # Two tasks share a CPU, so one waits while the other runs. So do other programs, if any.
    assert COMPUTE_S / 2 <= host.totals(panels.pop("Waiting"))["web.service"] <= 3 * host.seconds
    assert host.totals(panels.pop("Page faults")) == {
        "web.service": approx(2 * PAGES, rel=0.05),
        container: approx(3 * PAGES, rel=0.05),
        pod: 0,
    }
    assert host.totals(panels.pop("Context switches"))["web.service"] >= 3
    # Switches that the kernel hides from BPF make a count an estimate.
    assert panels.pop("Times are").keys() == {"web.service", container, pod}
    assert panels.pop("In doubt")["unsupported"] == 2
    assert panels.pop("Why")[f"cycles {host.instance} unsupported"] == 2
    assert {title: values for title, values in panels.items() if values} == {
        "Counters are": {"web.service": NOT_COUNTED}
    }


@two_cpus
def test_the_dashboard_with_a_pmu_shows_doubt_and_no_false_ratio(fleet):
    host = fleet.pmu_host
    ipc = {"fast.service": approx(2), "shared.service": approx(0.5)}
    mpki = {"fast.service": approx(5), "shared.service": approx(40)}
    states = {"estimated": 1, "partial": 1, "notScheduled": 1}
    assert {title: values for title, values in host.panels().items() if values} == {
        "IPC": ipc,
        "Instructions per cycle": ipc,
        "MPKI": mpki,
        "Misses in 1,000 instructions": mpki,
        "Counters are": {
            "fast.service": COUNTED,
            "shared.service": ESTIMATED,
            "broken.service": PARTIAL,
            "starved.service": NOT_COUNTED,
        },
        "In doubt": states,
        "Why": {f"instructions {host.instance} {state}": 1 for state in states},
    }


def test_the_dashboards_variables(fleet):
    offered = {"job": ["pmud"], "instance": sorted(fleet.hosts), "namespace": [], "miss": []}
    assert fleet.plain_host.choices() == offered
    assert fleet.pmu_host.choices() == {**offered, "miss": ["cache-misses"]}


def test_prometheus_discovers_a_target_for_each_service(fleet):
    found = wait_for(lambda: fleet.prometheus.ask("targets?scrapePool=pprof")["activeTargets"])
    by_path = {target["labels"]["cgroup"]: target for target in found}
    web, container = (by_path[fleet.cgroups.path(name)] for name in ("web.service", CONTAINER))
    assert len(found) == 2 and container["labels"]["pod_uid"] == UID
    assert web["labels"] == {
        "job": "pprof",
        "instance": fleet.hosts[0],
        "cgroup": fleet.cgroups.path("web.service"),
        "unit": "web.service",
        "service_name": "web.service",
    }
    url = urlsplit(web["scrapeUrl"])
    assert url.netloc == fleet.hosts[0]
    profile = Profile(fleet.exporter.get(f"{url.path}?{url.query}&seconds=300").body)
    assert profile.samples and all("web.service" in s.labels["cgroup"] for s in profile.samples)


def test_a_host_whose_daemon_has_gone_has_no_series_and_is_shown(fleet):
    """It stops a daemon. The other tests ask about the time before."""
    plain, stopped = fleet.hosts
    # The exporter keeps its connection, which close() would take for a leak.
    process, fleet.pmu.daemon.process = fleet.pmu.daemon.process, None
    process.terminate()
    assert process.wait() == 0
    wait_for(lambda: fleet.prometheus.query('up{job="pmud"}') == {plain: 1, stopped: 0})
    assert stopped not in fleet.prometheus.query("pmud_events_total")
    now = Dashboard(fleet.prometheus, stopped, time.time() - 1, time.time())
    assert now.panels()["Scrapes that fail"] == {f"{stopped} pmud": 1}


def test_the_dashboard_calls_pods_and_containers_by_their_names(tmp_path):
    pod = 'unit="u", namespace="shop", pod="web-1"'
    cpus = {pod: 1, f'{pod}, container="app"': 2, 'unit="u", container="redis"': 4}
    common = 'job="pmud", instance="a", event="cpu-clock"'
    series = [
        {
            "series": f'pmud_self_events_total{{{common}, cgroup="/{count}", {labels}}}',
            "values": f"0+{60 * count * 10**9}x5",
        }
        for labels, count in cpus.items()
    ]
    host = Dashboard(None, "a", 0, 300)
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in host.model["panels"]}
    expected = {
        "CPU": {'service="shop/web-1"': 1, 'service="shop/web-1/app"': 2, 'service="redis"': 4},
        "CPU by pod": {'namespace="shop", pod="web-1"': 3},
    }
    cases = [
        {
            "expr": f"round({host.expand(queries[title])}, 0.5)",
            "eval_time": "5m",
            "exp_samples": [{"labels": f"{{{key}}}", "value": rows[key]} for key in rows],
        }
        for title, rows in expected.items()
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": cases}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    run("promtool", "test", "rules", tmp_path / "test.yml")


def test_the_dashboard_offers_the_presets_events_for_misses():
    query = json.loads(DASHBOARD.read_text())["templating"]["list"][-1]["query"]
    offered = re.compile(re.search('event=~"(.*?)"', query)[1]).fullmatch
    misses = "L1D.REPLACEMENT L2_LINES_IN.ALL MEM_LOAD_RETIRED.L3_MISS l1d_cache_refill dtlb_walk"
    assert all(map(offered, misses.split()))
    assert not any(map(offered, ["cycles", "instructions", "branches", *SOFTWARE.split(",")]))


def test_the_dashboard_is_what_its_source_prints():
    assert run(sys.executable, SOURCE / "grafana/dashboard.py") == DASHBOARD.read_text()


def test_the_rules_pass_their_cases():
    for command in ["check", "rules", *RULE_FILES], ["test", "rules", RULES / "pmud-tests.yml"]:
        subprocess.run([tool("promtool"), *command], check=True)


def test_the_manual_and_the_rules_name_the_metrics_that_there_are():
    def names(pattern, paths):
        return {name for path in paths for name in re.findall(pattern, path.read_text())}

    served = metric_names()
    assert names(r"\*(pmud_\w+)\*", [SOURCE / "docs/pmuctl-serve.1.scd"]) == served
    used = names(r"pmud_\w+", [*RULE_FILES, DASHBOARD])
    assert {name.removesuffix("_bucket") for name in used} <= served


def test_the_unit_is_exposed_less_than_1_5():
    unit = BUILD / "systemd/pmud-exporter.service"
    command = [tool("systemd-analyze"), "security", "--offline=true", "--threshold=15", unit]
    subprocess.run(command, check=True)
