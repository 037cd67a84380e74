"""The workers: the child processes in which the daemon makes reports."""

import os
import select
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from support.harness import wait_for
from support.processes import children, process_field
from support.sampling import events_in, run_sampled

pytestmark = pytest.mark.usefixtures("drop_samples")


class TestWorkers:
    @pytest.fixture
    def ask(self, daemon, cgroups, fault_report):
        daemon.start()
        run_sampled(cgroups, "a", "fault", 20000)

        def send():
            client = daemon.connect()
            client.send("io.pmud.reports.Memory", {"cgroup": cgroups.path("a")})
            return client

        return send

    @pytest.fixture
    def stuck(self, daemon, ask):
        """A client, and its worker, which has been stopped in the middle of its work."""

        def catch():
            client = ask()
            while not select.select([client.socket], [], [], 0)[0]:
                for pid in children(daemon.process.pid):
                    with suppress(OSError):
                        if children(pid):
                            os.kill(pid, signal.SIGSTOP)
                            while (state := process_field(pid, "State")[0]) not in "TZ":
                                time.sleep(0.001)
                            if state == "T" and children(pid):
                                return client, pid
                            os.kill(pid, signal.SIGCONT)

        return wait_for(catch)

    def test_more_calls_than_workers_are_all_answered(self, daemon, ask):
        for client in [ask() for _ in range(10)]:
            assert events_in(client.receive()["parameters"]) == 20000
        wait_for(lambda: not children(daemon.process.pid))

    def test_a_stuck_one_holds_up_no_other_client(self, stuck, fault_report):
        assert events_in(fault_report()) == 20000

    def test_it_has_no_event_or_socket_of_the_daemons_nor_the_right_to_events(self, daemon, stuck):
        _, pid = stuck
        held = {os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir() if int(fd.name) > 2}
        assert not [link for link in held & set(daemon.descriptors()) if link[0] != "/"]
        assert "perf_event" not in Path(f"/proc/{pid}/maps").read_text()
        assert int(process_field(pid, "CapPrm"), 16) & (1 << 21 | 1 << 38 | 1 << 39) == 0

    def test_it_ends_when_its_client_leaves(self, daemon, stuck):
        stuck[0].socket.close()
        wait_for(lambda: not children(daemon.process.pid))

    def test_its_death_is_an_error_and_the_connection_goes_on(self, stuck):
        client, pid = stuck
        os.kill(pid, signal.SIGKILL)
        assert client.receive()["error"] == "io.pmud.reports.Failed"
        assert client.call("io.systemd.service.Ping") == {"parameters": {}}

    def test_calls_past_the_limit_are_refused(self, daemon, ask):
        daemon.process.send_signal(signal.SIGSTOP)
        clients = [ask() for _ in range(60)]
        daemon.process.send_signal(signal.SIGCONT)
        replies = [client.receive()["parameters"] for client in clients]
        assert 60 - 32 - 4 <= replies.count({"limit": "waitingReports", "maximum": 32}) <= 60 - 32
