"""The history against what knows nothing of it: a real Prometheus, and the released daemon."""

import signal
import time
from contextlib import closing
from urllib.parse import urlencode

import pytest
from pytest import approx

from support import harness
from support.harness import backends, wait_for
from support.history_store import S, gaps_of, keep_history, query, store_status, total
from support.prometheus import Prometheus
from support.released import released_pmud

pytestmark = pytest.mark.slow
N = 5000


def test_every_phase_agrees_with_prometheus(daemon, cgroups, serve, tmp_path):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    keep_history(daemon)
    exporter = serve(daemon.start())
    series = 'pmud_events_total{event="page-faults"}'

    def scraped_at(ns):
        (row,) = prometheus.ask(f"query?{urlencode({'query': series, 'time': ns / S})}")["result"]
        return int(row["value"][1])

    def quiet_moment():
        """A time that has a scrape and a tick between it and all the work."""
        counted = daemon.counter(cgroups.path("a"))["value"]
        wait_for(lambda: list(prometheus.query(series).values()) == [counted])
        time.sleep(0.3)
        moment = time.time_ns()
        time.sleep(0.3)
        return moment

    with closing(Prometheus(tmp_path, [exporter.address])) as prometheus:
        moments = [quiet_moment()]
        for phase in range(1, 4):
            cgroups.run("a", "faults", phase * N)
            moments.append(quiet_moment())
        for i, start in enumerate(moments):
            for end in moments[i + 1 :]:
                for step in (S // 10, S, 60 * S):
                    recorded = total(query(daemon, fromNs=start, toNs=end, stepNs=step))
                    assert recorded == scraped_at(end) - scraped_at(start) >= N


@backends("shared")
def test_an_upgrade_from_the_release_starts_the_history_without_a_spike(manager, daemon, cgroups):
    cgroups.make("a")
    daemon.write("p", cgroups.path("*"), "page-faults")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "PMUD", released_pmud())
        manager.start()
    cgroups.run("a", "faults", 3 * N)
    before = daemon.counter(cgroups.path("a"))["value"]
    manager.end(signal.SIGTERM)

    keep_history(daemon)
    manager.start()
    cgroups.run("a", "faults", N)
    answer = query(daemon)
    assert total(answer) == daemon.counter(cgroups.path("a"))["value"] - before
    assert total(answer) == approx(N, rel=0.05) and gaps_of(answer) == []
    assert store_status(daemon)["state"] == "recording"
    keep_history(daemon, Retention="0")
