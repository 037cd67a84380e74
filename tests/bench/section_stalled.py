"""The memory that scrapers take which ask for 16,384 cgroups, and then do not read."""

import re
import socket
from contextlib import ExitStack, closing
from pathlib import Path

from cgroups import CGroups
from daemon import Daemon
from report import MB, number, table
from section_scrape import Exporter
from targets import Target
from tool import PATIENCE, Cannot, Tool

SIZE = 16384
CLIENTS = 8
ENCODINGS = ("gzip", "identity")


def status_bytes(tool: Tool, field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", (tool.proc / "status").read_text())[0])


def stall(exporter: Exporter, encoding: str) -> list[int]:
    """The peak memory of the exporter and the daemon, while the clients ask at once and wait."""
    assert exporter.connection
    request = f"GET /metrics HTTP/1.1\r\nHost: x\r\nAccept-Encoding: {encoding}\r\n\r\n"
    tools = exporter, exporter.daemon
    for tool in tools:
        # This sets the peak back to the present.
        (tool.proc / "clear_refs").write_text("5")
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.socket()) for _ in range(CLIENTS)]
        for client in clients:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(PATIENCE)
            client.connect((exporter.connection.host, exporter.connection.port))
            client.sendall(request.encode())
        if any(client.recv(12) != b"HTTP/1.1 200" for client in clients):
            raise Cannot("a scrape failed")
        exporter.cpu_ns()
    return [status_bytes(tool, "VmHWM") for tool in tools]


def measure(build: Path) -> list[Target]:
    with closing(CGroups()) as cgroups:
        cgroups.grow(SIZE)
        with closing(Daemon(cgroups, build / "pmud", "shared")) as daemon:
            daemon.wait_until_counting()
            cgroups.visit()
            with closing(Exporter(daemon, build / "pmuctl")) as exporter:
                exporter.wait_until_counting()
                exporter.read()
                before = [status_bytes(tool, "VmRSS") for tool in (exporter, daemon)]
                peaks = {encoding: stall(exporter, encoding) for encoding in ENCODINGS}

    text, sent = exporter.sizes
    rows = [["after two scrapes", *(number(size, MB) for size in before)]]
    for encoding, sizes in peaks.items():
        rows.append([f"{CLIENTS} stalled, {encoding}", *(number(size, MB) for size in sizes)])
    title = f"{SIZE:,} cgroups, {number(text, MB)} MB of text, {number(sent, MB)} MB sent: peak MB"
    table(title, ["", "exporter", "daemon"], rows)
    growth = max(sum(sizes) for sizes in peaks.values()) - sum(before)
    return [Target(f"memory for {CLIENTS} stalled scrapers / one answer's text", growth / text, 1)]
