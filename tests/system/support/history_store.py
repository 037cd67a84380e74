"""A daemon that keeps a history, and what io.pmud.history says of it."""

import uuid
from pathlib import Path

from support.harness import Client, counters_of, wait_for
from support.tenants import in_mount_namespace

QUERY = "io.pmud.history.Query"
S = 10**9


def keep_history(daemon, **settings):
    """Has the daemon's next start record ten times a second. Returns the store's directory."""
    settings = {"RecordInterval": "100ms", **settings}
    daemon.config.write_text("[Daemon]\n" + "".join(f"{k}={v}\n" for k, v in settings.items()))
    return Path(daemon.environment.setdefault("STATE_DIRECTORY", str(daemon.directory / "state")))


def in_another_boot(daemon):
    """A wrapper, under which the daemon alone sees a new boot ID."""
    (daemon.directory / "boot_id").write_text(f"{uuid.uuid4()}\n")
    return in_mount_namespace(
        f"mount --bind {daemon.directory}/boot_id /proc/sys/kernel/random/boot_id"
    )


def query_with(client, **parameters):
    """The last reply, with the intervals of all."""
    intervals = []
    client.send(QUERY, parameters, more=True)
    while True:
        reply = client.receive()
        assert "error" not in reply, reply
        intervals += reply["parameters"]["intervals"]
        if not reply.get("continues"):
            return {**reply["parameters"], "intervals": intervals}


def query(daemon, **parameters):
    with Client(daemon.socket) as client:
        return query_with(client, **parameters)


def readings_of(answer):
    return [reading for interval in answer["intervals"] for reading in interval["readings"]]


def total(answer, event="page-faults", member="value"):
    return sum(counters_of(reading)[event].get(member) or 0 for reading in readings_of(answer))


def gaps_of(answer):
    """Their lengths. No interval may overlap another."""
    pairs = zip(answer["intervals"], answer["intervals"][1:])
    gaps = [later["fromNs"] - earlier["timeNs"] for earlier, later in pairs]
    assert all(gap >= 0 for gap in gaps), gaps
    return [gap for gap in gaps if gap > 0]


def store_status(daemon):
    return daemon.status()["history"]


def problems_of(daemon):
    return "\n".join(problem["message"] for problem in daemon.status()["problems"])


def wait_for_tick(daemon):
    """Returns once all that has been counted so far is in an interval that has ended."""
    now = query(daemon, cgroup="/nothing")["newestNs"]
    wait_for(lambda: len(query(daemon, fromNs=now + 1)["intervals"]) > 1)


def wait_until_written(daemon):
    wait_for_tick(daemon)
    wait_for(lambda: store_status(daemon)["queuedBytes"] == 0)


def writer_of(daemon):
    """Its PID, or None."""
    pid = daemon.process.pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        try:
            if Path(f"/proc/{child}/cmdline").read_bytes().startswith(b"pmud-history\0"):
                return int(child)
        except OSError:
            pass
    return None
