"""pmuctl serve as a server: its HTTP, its limits, and a daemon that fails it."""

import gzip
import http.client
import os
import random
import re
import select
import signal
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.exporter import cgroup_reading
from support.harness import TIMEOUT_S, pmuctl, wait_for
from support.processes import process_field

REQUEST = b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
TIMEOUT_HEADER = "X-Prometheus-Scrape-Timeout-Seconds"


def rest_of(connection):
    received = bytearray()
    try:
        while chunk := connection.recv(1 << 20):
            received += chunk
    except ConnectionResetError:
        pass
    return bytes(received)


def descriptors(exporter):
    return len(list(Path(f"/proc/{exporter.process.pid}/fd").iterdir()))


def idle_descriptors(exporter):
    """It names its port before it looks up its group, which opens files. A reply comes after."""
    with exporter.connect() as connection:
        connection.sendall(b"HEAD / HTTP/1.1\r\n\r\n")
        assert connection.recv(4096).endswith(b"\r\n\r\n")
        idle = descriptors(exporter) - 1
    wait_for(lambda: descriptors(exporter) == idle)
    return idle


def test_gzip_is_the_same_text_for_those_who_take_it(scraped, serve):
    chance = random.Random(1)
    names = [chance.randbytes(chance.choice([1, 8, 32, 200, 2000])).hex() for _ in range(600)]
    scraped.set_readings(*(cgroup_reading(f"/é/{name}") for name in names))
    exporter = serve(scraped)
    plain = exporter.get()
    assert plain.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    for accepted in "gzip", "br, GZIP ;q=0.5":
        response = exporter.get(headers={"Accept-Encoding": accepted})
        assert response.headers["Content-Encoding"] == "gzip"
        assert gzip.decompress(response.body) == plain.body
    for refused in "identity", "gzip;q=0", "br, gzip; q=0.000", "notgzip":
        assert exporter.get(headers={"Accept-Encoding": refused}).body == plain.body


def test_with_the_daemon_down_a_scrape_fails_and_afterwards_works(daemon, cgroups, serve):
    cgroups.make("a")
    daemon.write("p", cgroups.path("a"), "page-faults")
    exporter = serve(daemon)
    for _ in range(2):
        for _ in range(2):
            response = exporter.get()
            assert response.status == 503 and response.body.startswith(b"pmud is not running")
        daemon.start()
        assert exporter.scrape().value("pmud_events_total") == 0
        daemon.process.kill()
        daemon.process.wait()
    daemon.start()
    exporter.scrape()
    # The next scrape finds that its connection has been closed, and makes another.
    daemon.process.kill()
    daemon.process.wait()
    daemon.start()
    exporter.scrape()
    assert [exporter.log().count(words) for words in ("scrapes fail", "work again")] == [2, 2]


def test_a_stopped_daemon_fails_the_scrape_within_prometheuss_timeout(daemon, serve):
    exporter = serve(daemon.start())
    daemon.process.send_signal(signal.SIGSTOP)
    response = exporter.get(headers={TIMEOUT_HEADER: "0.2"})
    assert response.status == 503 and b"in 0.18 seconds" in response.body
    daemon.process.send_signal(signal.SIGCONT)
    exporter.scrape()


def test_a_daemon_whose_backlog_is_full_stalls_nothing(scraped, serve):
    scraped.socket.unlink()
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as waiting:
        listener.bind(str(scraped.socket))
        scraped.socket.chmod(0o666)
        listener.listen(0)
        waiting.connect(str(scraped.socket))
        assert serve(scraped).get().status == 503


@pytest.mark.parametrize(
    "answer, words",
    [
        (b'{"parameters":{"values":[]},"continues":true}\0', b"closed the connection"),
        (b'{"parameters":{"series":[{"profile":0}]}}\0', b"not what pmud would send"),
        (b'{"parameters":{"details":[0,0,1,1,0]}}\0', b"not what pmud would send"),
        (b'{"parameters":{},"error":"org.varlink.service.PermissionDenied"}\0', b"group pmud"),
        (
            b'{"error":"io.pmud.counters.LimitExceeded",'
            b'"parameters":{"limit":"counters","maximum":9}}\0',
            b"limit on counters, 9, is exceeded; /metrics?cpu=sum",
        ),
    ],
    ids=["cut", "no-profile", "no-value", "denied", "limit"],
)
def test_half_an_answer_is_no_answer(scraped, serve, answer, words):
    scraped.replies["ReadCompact"], scraped.hangs_up_after_reply = answer, True
    response = serve(scraped, "--cadvisor").get()
    assert response.status == 503 and words in response.body, response.body


def test_numbers_that_do_not_fit_their_layout_are_no_answer(scraped, serve):
    scraped.set_readings(cgroup_reading("/a"))
    exporter, answer = serve(scraped), scraped.replies["ReadCompact"]
    exporter.scrape()
    scraped.replies["ReadCompact"] = lambda given: {"parameters": given | {"values": [1, 2]}}
    response = exporter.get()
    assert response.status == 503 and b"more or fewer numbers" in response.body
    scraped.replies["ReadCompact"] = answer
    assert exporter.scrape().value("pmud_events_total") == 1


def test_one_scrape_that_waits_for_the_daemon_holds_up_no_other(scraped, serve):
    exporter = serve(scraped)
    scraped.stalls.release()
    with exporter.connect() as waiting:
        waiting.sendall(REQUEST[:-2] + f"{TIMEOUT_HEADER}: 60\r\n\r\n".encode())
        assert scraped.stalled.wait(TIMEOUT_S)
        exporter.scrape()
        assert not select.select([waiting], [], [], 0)[0]


def test_many_scrapes_at_once_all_succeed(daemon, cgroups, serve):
    cgroups.make(*map(str, range(50)))
    daemon.write("p", cgroups.path("*"), "page-faults")
    exporter = serve(daemon.start())
    with ThreadPoolExecutor(32) as pool:
        scrapes = pool.map(lambda _: exporter.scrape(), range(64))
        assert {len(metrics.select("pmud_events_total")) for metrics in scrapes} == {50}


def test_a_client_that_leaves_or_never_reads_holds_up_no_other(scraped, serve):
    scraped.set_readings(*(cgroup_reading(f"/{number}{'x' * 4000}") for number in range(1000)))
    exporter = serve(scraped)
    idle = idle_descriptors(exporter)
    with exporter.connect() as not_reading:
        not_reading.sendall(REQUEST)
        assert not_reading.recv(12) == b"HTTP/1.1 200"
        with exporter.connect() as leaving:
            leaving.sendall(REQUEST)
            leaving.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert exporter.get().status == 200
    # It keeps one connection to the daemon.
    wait_for(lambda: descriptors(exporter) <= idle + 1)


def test_requests_that_drip_or_never_come_are_cut_off_but_an_idle_scraper_is_not(scraped, serve):
    exporter = serve(scraped)
    scraper = http.client.HTTPConnection(exporter.address, timeout=TIMEOUT_S)

    def scrape():
        scraper.request("GET", "/metrics")
        assert b"pmud_" in scraper.getresponse().read()

    scrape()
    with exporter.connect() as silent, exporter.connect() as new, exporter.connect() as reused:
        reused.sendall(b"HEAD / HTTP/1.1\r\n\r\n")
        assert reused.recv(4096).endswith(b"\r\n\r\n")
        dripping = [new, reused]
        deadline = time.monotonic() + TIMEOUT_S
        for connection in dripping:
            connection.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
        while dripping:
            assert time.monotonic() < deadline
            for connection in select.select(dripping, [], [], 0.3)[0]:
                assert rest_of(connection) == b""
                dripping.remove(connection)
            for connection in dripping:
                connection.send(b"x")
        assert rest_of(silent) == b""
    scrape()
    scraper.close()


def test_silent_connections_make_room_for_a_scrape(scraped, serve):
    exporter = serve(scraped)
    idle = idle_descriptors(exporter)
    with ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(exporter.connect())
        exporter.scrape()
        assert descriptors(exporter) <= idle + 128 + 1


def test_out_of_descriptors_it_says_so_once_and_recovers(scraped, serve):
    exporter = serve(scraped, wrapper=["prlimit", "--nofile=32"])
    idle = idle_descriptors(exporter)
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(exporter.connect())
        wait_for(lambda: "raise LimitNOFILE=" in exporter.log())
    wait_for(lambda: descriptors(exporter) == idle)
    exporter.scrape()
    assert exporter.log().count("Too many open files") == 1


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"GET /" + b"a" * 9000,
        b"GET /metrics HTTP/1.1\r\nX: " + b"a" * 9000,
        b"GET /metrics HTTP/1.1\r\n" + b"X: a\r\n" * 3000 + b"\r\n",
        b"POST /metrics HTTP/1.1\r\nContent-Length: 1000000000\r\n\r\n",
        b"POST /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1000\r\n",
        b"\x16\x03\x01 not HTTP\r\n\r\n",
    ],
    ids=["path", "header", "headers", "body", "chunk", "garbage"],
)
def test_an_oversized_or_malformed_request_is_refused(scraped, serve, request_bytes):
    exporter = serve(scraped)
    with exporter.connect() as connection:
        connection.sendall(request_bytes)
        assert rest_of(connection).split()[1] in (b"400", b"413")
    exporter.scrape()


def test_other_pages_other_methods_and_pipelined_requests_are_answered(scraped, serve):
    exporter = serve(scraped)
    assert b'href="metrics"' in exporter.get("/").body
    assert [exporter.get(path).status for path in ("/x", "/metrics?cpu=3")] == [404, 400]
    refused = exporter.get(method="DELETE")
    assert (refused.status, refused.headers["Allow"]) == (405, "GET, HEAD")
    with exporter.connect() as connection:
        head = REQUEST.replace(b"GET", b"HEAD")
        connection.sendall(head + REQUEST + b"GET /metrics HTTP/1.0\r\n\r\n")
        answers = rest_of(connection)
    assert (answers.count(b" 200 OK\r\n"), answers.count(b"# TYPE pmud_problems")) == (3, 2)
    assert answers.count(b"Content-Length: %d\r\n" % len(exporter.get().body)) == 3


@pytest.mark.parametrize("address", ["7683", "localhost", "::1:80", "a:b", "127.0.0.1:65536", ""])
def test_a_bad_address_is_wrong_usage(address):
    assert "is not HOST:PORT" in pmuctl("serve", "--listen", address, status=2).stderr


def test_a_port_in_use_is_named(scraped, serve):
    address = serve(scraped).address
    assert f"cannot listen on {address}: " in pmuctl("serve", "--listen", address, status=1).stderr


def test_it_takes_systemds_socket(scraped, serve):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        wrapper = ["sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0', "-"]
        exporter = serve(scraped, listen=(), wrapper=wrapper, stdin=listener)
        assert exporter.port == listener.getsockname()[1]
    exporter.scrape()


def test_by_default_it_is_on_loopback_and_has_no_capability(scraped, serve):
    if os.geteuid() != 0:
        pytest.skip("a network namespace needs root")
    exporter = serve(scraped, listen=(), wrapper=["unshare", "--net"])
    assert exporter.address == "127.0.0.1:7683"
    wait_for(lambda: process_field(exporter.process.pid, "NoNewPrivs") == "1")
    assert int(process_field(exporter.process.pid, "CapPrm"), 16) == 0


def test_scrapes_past_two_wait_and_each_keeps_its_own_timeout(scraped, serve):
    patient = REQUEST[:-2] + f"{TIMEOUT_HEADER}: 60\r\n\r\n".encode()
    answer, scraped.replies["ReadCompact"] = scraped.replies["ReadCompact"], scraped.stream
    exporter = serve(scraped)
    with exporter.connect() as first, exporter.connect() as second, exporter.connect() as third:
        first.sendall(patient)
        second.sendall(patient)
        wait_for(lambda: len(scraped.calls) == 2)
        third.sendall(patient)
        response = exporter.get(headers={TIMEOUT_HEADER: "0.1"})
        assert response.status == 503 and b"earlier scrapes in 0.09 seconds" in response.body
        assert len(scraped.calls) == 2
        scraped.replies["ReadCompact"] = answer
        scraped.hang_up()
        assert third.recv(12) == b"HTTP/1.1 200"


def test_clients_that_do_not_read_take_little_memory(scraped, serve):
    scraped.set_readings(*(cgroup_reading(f"/{number}{'x' * 4000}") for number in range(1000)))
    exporter = serve(scraped, env={**os.environ, "ASAN_OPTIONS": "quarantine_size_mb=0"})
    for _ in range(2):
        size = len(exporter.get().body)

    def resident():
        return 1024 * int(process_field(exporter.process.pid, "RssAnon"))

    before = resident()
    with ExitStack() as stack:
        for _ in range(8):
            client = stack.enter_context(exporter.connect())
            client.sendall(REQUEST)
            assert client.recv(12) == b"HTTP/1.1 200"
        assert resident() - before < 2 * size


def test_a_scrape_repeats_nothing_of_an_earlier_one_that_has_changed(scraped, serve):
    def counter(event="e", state="estimated", running=5, value=7):
        return dict(event=event, state=state, value=value, enabledNs=10, runningNs=running)

    def total(cgroup, samples):
        section = {"event": "e", "kind": "stacks", "samples": samples, "events": samples}
        return {"profile": "p", "cgroup": cgroup, "sections": [section]}

    answers = [
        [cgroup_reading("/a", counters=[counter()])],
        [cgroup_reading("/a", counters=[counter()])],
        [cgroup_reading("/a", counters=[counter(state="partial")])],
        [cgroup_reading("/a", counters=[counter(state="partial", running=2)])],
        [cgroup_reading("/b", counters=[counter(state="partial", running=2)])],
        [cgroup_reading("/b", counters=[counter("f", state="partial", running=2)])],
        [],
        [cgroup_reading("/a", counters=[counter(value=0), counter("f", value=0)])],
        [cgroup_reading("/a", counters=[counter(value=0), counter("f", value=0)], pod="named")],
        [cgroup_reading("/a", counters=[counter(value=0), counter("f")], pod="named")],
        [cgroup_reading("/a", counters=[counter(), counter("f", value=0)], pod="named")],
        [cgroup_reading("/", counters=[counter(value=0)])],
    ]
    exporter = serve(scraped)
    unchanging = [cgroup_reading(f"/{number}") for number in range(200)]
    for turn, readings in enumerate(answers):
        scraped.set_readings(*unchanging, *readings)
        totals = [total(f"/{number}", int(number == turn)) for number in range(20)]
        scraped.replies["GetTotals"]["parameters"]["totals"] = totals
        body = exporter.get(headers={"Accept-Encoding": "gzip"}).body
        kept, fresh = gzip.decompress(body), serve(scraped).get().body
        assert re.sub(b"pmud_self.*", b"", kept) == re.sub(b"pmud_self.*", b"", fresh)
        # The sums' values depend on earlier scrapes, but their labels do not.
        sums = [re.findall(b'pmud_self.*{(.*),exporter_start=".*?"(.*)}', t) for t in (kept, fresh)]
        assert sorted(sums[0]) == sorted(sums[1]) != []
