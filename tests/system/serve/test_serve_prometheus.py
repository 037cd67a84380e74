"""The exporter as it is deployed: with the real Prometheus, its rules and its unit."""

import re
import subprocess
from contextlib import ExitStack, closing

from support.exporter import metric_names
from support.harness import BUILD, SOURCE, Daemon, socket_directory, tool, wait_for
from support.prometheus import RULE_FILES, RULES, Prometheus


def test_prometheus_scrapes_two_daemons_and_promql_gives_the_workloads_count(
    daemon, cgroups, serve, tmp_path
):
    with ExitStack() as stack:
        second = Daemon(stack.enter_context(socket_directory()), "kernel")
        stack.callback(second.close)
        cgroups.make("one/web.service", "two/web.service/worker")
        daemon.write("web", cgroups.path("one/*"), "page-faults")
        second.write("web", cgroups.path("two/*/**"), "page-faults")
        one, two = (serve(each.start(), "--cadvisor").address for each in (daemon, second))
        prometheus = stack.enter_context(closing(Prometheus(tmp_path, [one, two])))
        cgroups.run("one/web.service", "faults", 30000)
        cgroups.run("two/web.service/worker", "faults", 50000)

        faults = 'pmud_events_total{event="page-faults",nested!="true"}'
        # On a busy machine a scrape may be late, and its series absent for a moment.
        latest = f"sum by (instance) (last_over_time({faults}[5m]))"
        wait_for(lambda: sum(prometheus.query(latest).values()) >= 80000)
        counts = prometheus.query(latest)
        assert 30000 <= counts[one] <= 30300 and 50000 <= counts[two] <= 50300
        by_cpu = 'sum by (instance) (container_perf_events_total{id=~".*/web.service"})'
        assert 30000 <= wait_for(lambda: prometheus.query(by_cpu).get(one)) <= 30300

        wait_for(lambda: len(prometheus.query("pmud:events:rate5m")) == 2)
        rules = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
        assert rules and not [rule for rule in rules if rule["health"] == "err"]

        second.close()
        wait_for(lambda: prometheus.query("up") == {one: 1, two: 0})
        assert two not in prometheus.query(faults)


def test_the_rules_pass_their_cases():
    for command in ["check", "rules", *RULE_FILES], ["test", "rules", RULES / "pmud-tests.yml"]:
        subprocess.run([tool("promtool"), *command], check=True)


def test_the_manual_and_the_rules_name_the_metrics_that_there_are():
    def names(pattern, paths):
        return {name for path in paths for name in re.findall(pattern, path.read_text())}

    served = metric_names()
    assert names(r"\*(pmud_\w+)\*", [SOURCE / "docs/pmuctl-serve.1.scd"]) == served
    assert {name.removesuffix("_bucket") for name in names(r"pmud_\w+", RULE_FILES)} <= served


def test_the_unit_is_exposed_less_than_1_5():
    unit = BUILD / "systemd/pmud-exporter.service"
    command = [tool("systemd-analyze"), "security", "--offline=true", "--threshold=15", unit]
    subprocess.run(command, check=True)
