"""Ten minutes of everything at once: churn, sampling, 200 clients and a reload each second."""

import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import crowd
from cgroups import CGroups
from daemon import PING
from report import MS, number, table
from targets import Target
from tool import EVENTS, PATIENCE
from varlink import Client

SIZE = 1000
SECONDS = int(os.environ.get("SOAK_SECONDS", 600))
CHURN = 10
# Short, so that what is kept has reached its full size in the first minute.
SETTINGS = "[Daemon]\nHistory=30s\nKeepGone=10s\n"


def write_profiles(directory: Path, cgroups: CGroups, turn: int) -> None:
    """One profile stays. The other comes and goes, and every 30 s brings an event of its own."""
    match = f"[Match]\nCGroup=/{cgroups.name}/*\n"
    counting = f"[Count]\nEvents={','.join(EVENTS)}\n"
    (directory / "lasting.conf").write_text(f"{match}{counting}[Memory]\n[Stacks]\n")
    (directory / "passing.conf").unlink(missing_ok=True)
    if turn % 2:
        event = "minor-faults" if turn % 30 == 1 else "page-faults"
        (directory / "passing.conf").write_text(
            f"[Match]\nCGroup=/{cgroups.name}/1*\n[Count]\nEvents={event}\n"
        )


def work(workload: Path, cgroups: CGroups, deadline: float) -> int:
    """The number of cgroups that came and went."""
    turn = 0
    for turn in crowd.paced(deadline, 1):
        subprocess.run([workload, cgroups.directory, "churn", str(CHURN)], check=True)
        subprocess.run([workload, cgroups.directory / "0", "memory", "200"], check=True)
        if turn % 5 == 0:
            cgroups.visit()
    return (turn + 1) * CHURN


def footprint(pid: int) -> tuple[int, int]:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("RssAnon:")[1].split()[0]), len(os.listdir(f"/proc/{pid}/fd"))


def drain(notifications: socket.socket) -> None:
    while notifications.recv(4096):
        pass


def start(build: Path, directory: Path) -> "subprocess.Popen[bytes]":
    """With somebody to notify, so that it saves its state as it does under systemd."""
    notifications = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    notifications.bind(str(directory / "notify"))
    (directory / "pmud.conf").write_text(SETTINGS)
    command: list[str | Path] = [build / "pmud", "--config", directory / "pmud.conf"]
    command += ["--profiles", directory / "profiles.d", "--socket", directory / "socket"]
    with open(directory / "log", "wb") as log:
        daemon = subprocess.Popen(
            command, env={"NOTIFY_SOCKET": str(directory / "notify")}, stderr=log
        )
    notifications.settimeout(PATIENCE)
    while b"READY" not in notifications.recv(4096):
        pass
    notifications.settimeout(None)
    threading.Thread(target=drain, args=[notifications], daemon=True).start()
    return daemon


def soak(build: Path, cgroups: CGroups, directory: Path, pid: int) -> list[Target]:
    path = directory / "socket"
    paths = sorted(cgroups.paths())
    cgroups.visit()
    idle = crowd.idle_read_seconds(path)
    deadline = time.monotonic() + SECONDS
    sizes = []

    with ProcessPoolExecutor(6) as pool, closing(Client(path)) as client:
        probes = pool.submit(crowd.probe, path, paths, deadline)
        audits = pool.submit(crowd.audit, path, paths, deadline)
        counts = {
            "cgroups that came and went": pool.submit(
                work, build / "tests/programs/workload", cgroups, deadline
            ),
            "intervals watched": pool.submit(crowd.watch, path, paths, deadline),
            "clients that died in a reply": pool.submit(crowd.misbehave, path, deadline),
            "reports with samples": pool.submit(crowd.report, path, paths[0], deadline),
        }
        for turn in crowd.paced(deadline, 1):
            write_profiles(directory / "profiles.d", cgroups, turn)
            client.call("io.systemd.service.Reload")
            sizes.append(footprint(pid))
        client.call(PING)

    tenth = len(sizes) // 10
    early, late = (
        [statistics.median(column) for column in zip(*part)]
        for part in (sizes[2 * tenth : 3 * tenth], sizes[-tenth:])
    )
    quantiles = statistics.quantiles(probes.result(), n=100)
    n_compared, n_bad = audits.result()
    rows = [[name, f"{count.result():,}"] for name, count in counts.items()]
    rows += [
        ["reloads", f"{len(sizes):,}"],
        ["totals compared with their last", f"{n_compared:,}"],
        ["anonymous KiB, third tenth and last", f"{early[0]:,.0f}, {late[0]:,.0f}"],
        ["descriptors, third tenth and last", f"{early[1]:,.0f}, {late[1]:,.0f}"],
        ["full Read when idle, median ms", number(idle * 1e9, MS)],
        ["Reads of one cgroup", f"{len(probes.result()):,}"],
        ["their median ms", number(quantiles[49] * 1e9, MS)],
        ["their 99th percentile, ms", number(quantiles[98] * 1e9, MS)],
        ["the slowest, ms", number(max(probes.result()) * 1e9, MS)],
    ]
    table(f"A soak of {SECONDS} s on {SIZE:,} cgroups", ["", "figure"], rows)
    return [
        Target("totals that fell, began again or were not counted", n_bad, 0),
        Target("memory, last tenth / third", late[0] / early[0], 1.05),
        Target("descriptors, last tenth / third", late[1] / early[1], 1.01),
        Target("99th percentile of one cgroup / idle full Read", quantiles[98] / idle, 10),
    ]


def measure(build: Path) -> list[Target]:
    with tempfile.TemporaryDirectory(prefix="pmud-bench-") as text, closing(CGroups()) as cgroups:
        directory = Path(text)
        cgroups.grow(SIZE)
        (directory / "profiles.d").mkdir()
        write_profiles(directory / "profiles.d", cgroups, 0)
        daemon = start(build, directory)
        try:
            return soak(build, cgroups, directory, daemon.pid)
        finally:
            daemon.terminate()
            if daemon.wait() != 0:
                raise SystemExit(f"bench: pmud failed: {(directory / 'log').read_text()[-2000:]}")
