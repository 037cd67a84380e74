"""Who may call what, and what a tenant is shown."""

import base64
import ctypes
import gzip
import os
import re
import shutil
import signal
import stat
import struct
import time

import pytest

from support.harness import PING, READ, WATCH, wait_for, write_tree
from support.mock_sampling_pmu import MADE_UP_PID, MockSamplingPmu
from support.perfdata import KERNEL, LOST
from support.recordings import dump
from support.sampling import (
    EVERY_FAULT,
    cgroup_id,
    configure,
    conforming,
    events_in,
    live_report,
    notes,
    run_sampled,
    write_profile,
)
from support.tenants import (
    ALICE,
    BOB,
    DENIED,
    MEMBER,
    OLD_KERNEL,
    PMUD_GROUP,
    STRANGER,
    TEAM,
    ClientInCGroup,
    connect_as,
    last_reply,
    move,
    pmuctl_as,
    visible_series,
    with_accounts,
)

pytestmark = pytest.mark.usefixtures("drop_samples")

COUNT = "[Count]\nEvents=cs\n"
FOR_ALICE = f"[Access]\nUser={ALICE}\n"
FOR_SELF = "[Access]\nSelf=yes\n"
MEMORY = "io.pmud.reports.Memory"
KERNELS = pytest.mark.parametrize("kernel", [{}, OLD_KERNEL], ids=["this-kernel", "before-6.5"])

ROOT = {"root"}
READERS = ROOT | {"member", "member by its own group"}
GRANTED = READERS | {"user", "group", "self"}
ANYONE = GRANTED | {"stranger"}
SAMPLES = {"cgroup": "/**"}
METHODS = {
    READ: (ANYONE, {}),
    WATCH: (ANYONE, {"intervalMs": 100}),
    "io.pmud.counters.ReadCompact": (READERS, {}),
    "io.pmud.events.List": (READERS, {"pattern": "cpu-clock"}),
    "io.pmud.events.Encode": (READERS, {"events": "cs"}),
    "io.pmud.events.GetTopdown": (READERS, {}),
    "io.pmud.exports.Export": (GRANTED, {**SAMPLES, "format": "folded"}),
    "io.pmud.exports.ListCGroups": (READERS, {}),
    "io.pmud.hardware.Hold": (ROOT, {}),
    "io.pmud.history.Export": (GRANTED, SAMPLES),
    "io.pmud.history.Query": (GRANTED, {}),
    "io.pmud.profiles.Install": (ROOT, {"text": f"[Match]\nCGroup=/none\n{COUNT}"}),
    MEMORY: (GRANTED, SAMPLES),
    "io.pmud.reports.Branches": (GRANTED, SAMPLES),
    "io.pmud.reports.OffCPU": (GRANTED, SAMPLES),
    "io.pmud.reports.Stacks": (GRANTED, SAMPLES),
    "io.pmud.reports.GetSamplers": (READERS, {}),
    "io.pmud.reports.GetTotals": (READERS, {}),
    "io.pmud.reports.GetTotalsCompact": (READERS, {}),
    "io.pmud.status.GetStatus": (READERS, {}),
    "io.pmud.status.GetHealth": (READERS, {}),
    PING: (ANYONE, {}),
    "io.systemd.service.Reload": (ROOT, {}),
    "io.systemd.service.SetLogLevel": (ROOT, {"level": 6}),
    "org.varlink.service.GetInfo": (ANYONE, {}),
    "org.varlink.service.GetInterfaceDescription": (ANYONE, {"interface": "io.pmud.counters"}),
}


def served_methods(daemon):
    for name in daemon.call("org.varlink.service.GetInfo")["interfaces"]:
        text = daemon.call("org.varlink.service.GetInterfaceDescription", interface=name)
        yield from (f"{name}.{m}" for m in re.findall(r"^method (\w+)", text["description"], re.M))


def test_each_method_admits_only_the_callers_that_it_should(daemon, cgroups):
    cgroups.make("a", "secret")
    grants = "[Access]\nUser=alice\nGroup=team\nSelf=yes"
    write_profile(daemon, cgroups.path("a"), COUNT + EVERY_FAULT + grants, "open")
    write_profile(daemon, cgroups.path("*"), COUNT + EVERY_FAULT, "secret")
    daemon.start(wrapper=with_accounts(daemon))
    run_sampled(cgroups, "secret", "fault", 10)
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o666
    assert set(served_methods(daemon)) == set(METHODS), "each method needs a row"

    callers = {
        "root": daemon.connect,
        "member": lambda: connect_as(daemon, MEMBER, [1, PMUD_GROUP]),
        "member by its own group": lambda: connect_as(daemon, MEMBER, gid=PMUD_GROUP),
        "user": lambda: connect_as(daemon, ALICE),
        "group": lambda: connect_as(daemon, STRANGER + 100, [TEAM]),
        "self": lambda: ClientInCGroup(daemon, cgroups, "a"),
        "stranger": lambda: connect_as(daemon, STRANGER, [1, ALICE]),
    }
    for method, (allowed, parameters) in METHODS.items():
        clients = {kind: connect() for kind, connect in callers.items()}
        for client in clients.values():
            client.send(method, parameters, more=True)
        for kind, client in clients.items():
            with client:
                reply = client.receive()
            assert (reply != DENIED) == (kind in allowed), (method, kind)
            assert not re.search("Invalid|Limit|Failed", reply.get("error", "")), (method, reply)
            assert kind in READERS or "secret" not in str(reply), (method, kind)
            if method in (READ, WATCH):
                expected = 3 if kind in READERS else kind in GRANTED
                assert len(reply["parameters"]["readings"]) == expected, (method, kind)


def test_what_is_hidden_answers_as_what_does_not_exist(daemon, cgroups):
    cgroups.make("a", "hidden")
    write_profile(daemon, cgroups.path("a"), COUNT + EVERY_FAULT + FOR_ALICE, "open")
    write_profile(daemon, cgroups.root, COUNT + EVERY_FAULT, "hidden")
    alice = connect_as(daemon.start(), ALICE)
    run_sampled(cgroups, "hidden", "fault", 10)

    def answers(name):
        calls = [(method, {"cgroup": cgroups.path(name)}) for method in (READ, MEMORY)]
        calls += [(method, {"profile": name}) for method in (READ, WATCH)]
        replies = [alice.call(*call, more=True) for call in calls]
        return re.sub(r"'timeNs': \d+", "", str(replies).replace(name, "NAME"))

    assert answers("hidden") == answers("absent")
    # Its own samples are part of the parent's, and must not pass for those.
    assert alice.call(MEMORY, {"cgroup": cgroups.root})["error"].endswith("NotSampled")


def test_readers_that_wait_together_share_nothing_with_a_tenant(daemon, cgroups):
    cgroups.make("a", "b")
    write_profile(daemon, cgroups.path("a"), COUNT + FOR_ALICE, "hers")
    write_profile(daemon, cgroups.path("b"), f"{COUNT}[Access]\nUser={BOB}", "his")
    daemon.start()
    expected = {0: ["hers", "his"], ALICE: ["hers"], BOB: ["his"], STRANGER: []}
    for order in [0, ALICE, BOB, STRANGER, 0], [ALICE, 0, BOB]:
        daemon.process.send_signal(signal.SIGSTOP)
        clients = [(uid, connect_as(daemon, uid)) for uid in order]
        for _, client in clients:
            client.send(READ)
        daemon.process.send_signal(signal.SIGCONT)
        for uid, client in clients:
            readings = client.receive()["parameters"]["readings"]
            assert [reading["profile"] for reading in readings] == expected[uid]


@KERNELS
def test_self_is_the_nearest_matched_cgroup_and_no_other(daemon, cgroups, kernel):
    cgroups.make("a/inner", "ab" + "/x" * 127, "excluded")
    more = f"CGroup={cgroups.root}\nExclude={cgroups.path('excluded')}\n"
    write_profile(daemon, cgroups.path("*"), more + COUNT + FOR_SELF, "p")
    daemon.environment.update(kernel)
    daemon.start()
    daemon.read()
    cgroups.remove("a/inner", "a")
    cgroups.make("a/inner")
    wait_for(lambda: len(daemon.read(cgroup=cgroups.path("a"))) == 2)

    for name in "a", "a/inner":
        client = ClientInCGroup(daemon, cgroups, name)
        (reading,) = client.call(READ)["parameters"]["readings"]
        assert reading["cgroupId"] == cgroup_id(cgroups, "a")
        assert (
            visible_series(client, cgroup=cgroups.root)
            == visible_series(client, cgroup="/**/ab")
            == set()
        )
    assert visible_series(ClientInCGroup(daemon, cgroups, "excluded")) == set()
    assert visible_series(ClientInCGroup(daemon, cgroups, "ab" + "/x" * 126)) == {("p", "ab")}
    assert visible_series(ClientInCGroup(daemon, cgroups, "ab" + "/x" * 127)) == set()
    assert visible_series(connect_as(daemon, BOB)) == set()

    if kernel:
        kernel = {**kernel, "LD_PRELOAD": shutil.copy(kernel["LD_PRELOAD"], daemon.directory)}
    done = pmuctl_as(daemon, BOB, "read", cgroup=cgroups.directory / "ab", environment=kernel)
    assert re.findall(r"^/\S+", done.stdout, re.M) == [cgroups.path("ab")]


def test_self_tells_apart_names_that_differ_in_white_space(daemon, cgroups):
    cgroups.make("a", "a ", "a\t")
    write_profile(daemon, cgroups.path("*"), COUNT + FOR_SELF, "p")
    daemon.start()
    for name in "a", "a ", "a\t":
        (reading,) = ClientInCGroup(daemon, cgroups, name).call(READ)["parameters"]["readings"]
        assert reading["cgroupId"] == cgroup_id(cgroups, name)


def start_with_pid(pid):
    """An idle child that has that PID, through clone3()."""
    wanted = ctypes.c_int(pid)
    arguments = struct.pack("10Q", 0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1)
    libc = ctypes.PyDLL(None, use_errno=True)
    made = libc.syscall(ctypes.c_long(435), arguments, ctypes.c_size_t(len(arguments)))
    if made == 0:
        os.execv("/bin/sleep", ["sleep", "60"])
    assert made == pid, os.strerror(ctypes.get_errno())


@KERNELS
@pytest.mark.parametrize("accepted", [False, True], ids=["in-the-backlog", "accepted"])
def test_a_pid_that_has_gone_to_another_process_gives_nothing(daemon, cgroups, kernel, accepted):
    cgroups.make("a", "b")
    write_profile(daemon, cgroups.path("*"), COUNT + FOR_SELF, "p")
    daemon.environment.update(kernel)
    daemon.start()
    if not accepted:
        daemon.process.send_signal(signal.SIGSTOP)
    client = ClientInCGroup(daemon, cgroups, "a", waits_first=accepted)
    if accepted:
        assert visible_series(client) == {("p", "a")}
    client.process.kill()
    client.process.wait()

    start_with_pid(client.process.pid)
    try:
        move(cgroups, "a" if accepted else "b", client.process.pid)
        time.sleep(0.02)
        daemon.process.send_signal(signal.SIGCONT)
        assert visible_series(client) == set()
    finally:
        os.kill(client.process.pid, signal.SIGKILL)
        os.waitpid(client.process.pid, 0)


def test_a_stream_ends_when_its_access_does_and_not_before(daemon, cgroups):
    cgroups.make("a", "b")
    write_profile(daemon, cgroups.path("*"), COUNT + FOR_ALICE + "Self=yes", "p")
    daemon.start()
    moved, dead, staying = (ClientInCGroup(daemon, cgroups, "a") for _ in range(3))
    alice = connect_as(daemon, ALICE)
    alice.send(WATCH, {"intervalMs": 3600000}, more=True)
    for client in moved, dead, staying:
        client.send(WATCH, {"intervalMs": 200}, more=True)
    assert all(client.interval()["readings"] for client in (moved, dead, staying))

    move(cgroups, "b", moved.process.pid)
    dead.process.kill()
    assert last_reply(moved) == last_reply(dead) == DENIED
    assert visible_series(moved) == set()

    write_profile(daemon, cgroups.path("*"), COUNT + FOR_SELF, "p")
    daemon.reload()
    reloaded_ns = time.time_ns()
    assert alice.receive() == DENIED and visible_series(alice) == set()
    wait_for(lambda: staying.interval()["timeNs"] > reloaded_ns)


@pytest.mark.parametrize(
    "rest", [EVERY_FAULT, f"Exclude=/*/a\n{EVERY_FAULT}{FOR_ALICE}"], ids=["access", "match"]
)
def test_a_reload_ends_an_export_that_is_under_way(daemon, cgroups, rest):
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), EVERY_FAULT + FOR_ALICE)
    alice = connect_as(daemon.start(), ALICE)
    run_sampled(cgroups, "a", "fault", 20000)
    alice.call("io.pmud.exports.Export", {**SAMPLES, "format": "perf"}, more=True)
    write_profile(daemon, cgroups.path("a"), rest)
    daemon.reload()
    assert last_reply(alice) == DENIED


def test_devices_go_with_a_name_and_never_with_self(daemon, cgroups):
    cgroups.make("a")
    port = "class/infiniband/mlx4_0/ports/1"
    sysfs = write_tree(daemon.directory / "sys", {f"{port}/counters/symbol_error": 3})
    write_profile(daemon, cgroups.path("a"), f"{COUNT}[RDMA]\nPort=*/*\n{FOR_ALICE}Self=yes", "p")
    daemon.start("--sysfs", sysfs)
    assert visible_series(connect_as(daemon, ALICE)) == {("p", "a"), ("p", "mlx4_0/1")}
    assert visible_series(connect_as(daemon, ALICE), cgroup="mlx4_0") == {("p", "mlx4_0/1")}
    assert visible_series(ClientInCGroup(daemon, cgroups, "a")) == {("p", "a")}
    assert visible_series(connect_as(daemon, STRANGER), cgroup="mlx4_0") == set()


def test_a_tenant_has_the_samples_of_its_own_profile_and_cgroup_alone(daemon, cgroups):
    cgroups.make("a", "b")
    configure(daemon)
    own = f"CGroup={cgroups.path('a/nested')}\n{EVERY_FAULT}{FOR_SELF}"
    write_profile(daemon, cgroups.path("*"), own)
    write_profile(daemon, cgroups.root, "[Memory]\nEvent=minor-faults\nPeriod=1\n[Stacks]", "other")
    daemon.start()
    run_sampled(cgroups, "a", "fault", 1)
    cgroups.remove("a")
    cgroups.make("a/inner", "a/nested")
    for name, pages in ("a", 10), ("a/inner", 100), ("a/nested", 1000), ("b", 2000):
        run_sampled(cgroups, name, "fault", pages)
    assert events_in(live_report(daemon, "Memory", cgroups.path("*"), event="page-faults")) == 3111

    client = ClientInCGroup(daemon, cgroups, "a")
    for cgroup in cgroups.path("a"), "/**":
        result = conforming(client.call(MEMORY, {"cgroup": cgroup})["parameters"], "Memory")
        assert (events_in(result), result["cgroups"]) == (110, 2)
        assert "minor-faults" not in str(result)
    for method, more in (MEMORY, {"event": "minor-faults"}), ("io.pmud.reports.Stacks", {}):
        assert client.call(method, {**SAMPLES, **more})["error"].endswith("NotSampled")


def exported(client, kind):
    client.send("io.pmud.exports.Export", {**SAMPLES, "format": kind}, more=True)
    data = b""
    while (reply := client.receive()).get("continues"):
        data += base64.b64decode(reply["parameters"].get("data", ""))
    assert "error" not in reply, reply
    return gzip.decompress(data) if kind == "pprof" else data, reply["parameters"]["summary"]


def test_no_report_or_export_gives_a_tenant_a_kernel_address(daemon, cgroups, tmp_path):
    cgroups.make("a")
    configure(daemon)
    sections = "[Memory]\n[Branches]\nFilter=any\n[Stacks]\n"
    write_profile(daemon, cgroups.path("a"), sections + FOR_ALICE)
    processor = MockSamplingPmu(daemon, "skylake")
    code, user = 0xFFFFFFFF8BADC0DE, 0x401000
    in_kernel, in_user = 2**64 - 128, 2**64 - 512
    chain = struct.pack("7Q", in_kernel, code, code, in_user, user, code, user + 8)
    branches = struct.pack("9Q", code, user, 0, user + 1, user + 2, 0, user, code, 0)
    values = dict(addr=code, callchain=chain, branches=branches, weight=50, data_src=0x142)
    for event in processor.events(cpu=0):
        if event["type"] != 1:
            ring = processor.ring(0, ring=event["ring"])
            for misc, ip in (KERNEL, code), (2, code), (2, user):
                ring.sample(cgroup_id(cgroups, "a"), MADE_UP_PID, ip, misc, **values)
            ring.write_with_sample_id(LOST, struct.pack("QQ", 0, 7654321))

    def leaks(data):
        varint = bytes((code >> shift & 0x7F) | 0x80 for shift in (7, 14, 21, 28))
        forms = b"8badc0", struct.pack("Q", code)[1:], varint, b"7654321", b"[kernel.kallsyms]_"
        return any(form in data for form in forms)

    root, alice = daemon.connect(), connect_as(daemon, ALICE)
    for kind in "Memory", "Branches", "Stacks":
        whole, hers = (
            conforming(client.call(f"io.pmud.reports.{kind}", SAMPLES)["parameters"], kind)
            for client in (root, alice)
        )
        assert leaks(str(whole).encode()) and not leaks(str(hers).encode()), hers
        assert hers["events"] == whole["events"] > 0
        assert hers["lost"] is None and "were lost" in notes(hers)
    assert leaks(exported(root, "perf")[0])
    for kind in "pprof", "folded", "html", "perf":
        data, summary = exported(alice, kind)
        assert not leaks(data) and summary["lost"] is None, kind

    (tmp_path / "perf.data").write_bytes(data)
    samples = dump(tmp_path / "perf.data")
    assert {sample["ip"] for sample in samples} == {"0x0", hex(user)}
    chains = {tuple(sample["callchain"]) for sample in samples if "callchain" in sample}
    assert chains == {(hex(user), hex(user + 8))}
    taken = {(b["from"], b["to"]) for sample in samples for b in sample.get("branches", ())}
    assert taken == {(hex(user + 1), hex(user + 2))}


def test_each_verb_works_for_a_tenant_or_says_why_not(daemon, cgroups):
    cgroups.make("a")
    configure(daemon)
    write_profile(
        daemon, cgroups.path("a"), COUNT + EVERY_FAULT + "[Stacks]\nFrequency=999\n" + FOR_ALICE
    )
    daemon.start()
    run_sampled(cgroups, "a", "fault", 10, "spin", 30)
    a = cgroups.path("a")
    for line, expected in {
        "read": a,
        "watch -i 100ms -n 1": a,
        "top -i 100ms -n 1": "cs",
        f"report memory {a}": "touch_pages",
        f"export folded {a} -o -": "hot_loop",
    }.items():
        assert expected in pmuctl_as(daemon, ALICE, *line.split()).stdout, line
    for line in (
        "status",
        "reload",
        "hold -- true",
        f"stat -e cs {a}",
        f"report stacks {a} --for 1s",
    ):
        message = pmuctl_as(daemon, ALICE, *line.split(), status=1).stderr
        assert "permission denied" in message and "[Access]" in message, line
    assert "[Access]" in pmuctl_as(daemon, STRANGER, "read").stderr


def test_an_unknown_name_is_warned_of_and_withdraws_like_any_edit(daemon, cgroups):
    cgroups.make("a")
    write_profile(daemon, cgroups.path("a"), COUNT + FOR_ALICE, "p")
    alice = connect_as(daemon.start(), ALICE)
    assert visible_series(alice)
    write_profile(daemon, cgroups.path("a"), f"{COUNT}{FOR_ALICE}User=\nUser=no-such-user", "p")
    assert "'no-such-user' gets no access" in daemon.pmuctl("reload").stderr
    assert not visible_series(alice)


def test_status_shows_the_access_in_force_and_reload_says_that_it_stays(daemon, cgroups):
    write_profile(daemon, cgroups.root, COUNT, "closed")
    write_profile(daemon, cgroups.root, f"{COUNT}{FOR_SELF}User=alice {BOB}\nGroup=team", "open")
    daemon.start(wrapper=with_accounts(daemon))
    for name in "closed", "open":
        write_profile(daemon, cgroups.root, f"{COUNT}[Access]\nSelf=nope", name)

    said = daemon.pmuctl("reload", status=1).stderr
    assert re.findall(r"profile (\w+) goes on.*grants stay", said) == ["open"]
    assert daemon.profile_status("closed")["access"] == {"uids": [], "gids": [], "self": False}
    granted = {"uids": [ALICE, BOB], "gids": [TEAM], "self": True}
    assert daemon.profile_status("open")["access"] == granted
    assert re.findall(r"^  Access +(.*)", daemon.pmuctl("status").stdout, re.M) == [
        "root, the group pmud",
        f"root, the group pmud, UID {ALICE}, UID {BOB}, GID {TEAM}, Self=yes",
    ]


def test_a_selector_past_the_limit_on_cgroups_is_not_said_to_match_nothing(daemon, cgroups):
    daemon.config.write_text("[Daemon]\nMaxCGroups=1\n")
    cgroups.make("a", "b")
    write_profile(daemon, cgroups.path("a"), f"CGroup={cgroups.path('b')}\n{COUNT}", "p")
    text = daemon.start().pmuctl("status").stdout
    assert "matches nothing" not in text
    assert "matches 0 counted cgroups, and perhaps some past MaxCGroups=" in text


def test_a_tenant_is_told_the_cause_and_sent_to_nothing_that_it_may_not_run(daemon, cgroups):
    cgroups.make("a")
    configure(daemon)
    a = cgroups.path("a")
    write_profile(daemon, a, EVERY_FAULT + FOR_ALICE, "samples")
    write_profile(daemon, a, f"{COUNT}[Access]\nUser={BOB}", "counts")
    daemon.start()
    for uid, line, status, words in [
        (ALICE, "read", 0, "a profile that counts"),
        (ALICE, "read -p counts", 1, "no profile 'counts' that you may read"),
        (ALICE, f"report memory {a} --event major-faults", 1, "leave out --event"),
        (ALICE, f"report memory {a} --for 1s", 1, "--for are for root"),
        (ALICE, f"report memory {cgroups.root}", 1, "not sampled, or not for you"),
        (BOB, f"report stacks {a}", 1, "samples and whose [Access] admits you"),
        (BOB, f"export folded {a} -o -", 1, "samples and whose [Access] admits you"),
        (BOB, "watch -i 10ms", 1, "use an interval of 100ms or more"),
    ]:
        said = pmuctl_as(daemon, uid, *line.split(), status=status).stderr
        assert words in said and "pmuctl status" not in said, line

    said = daemon.pmuctl("report", "memory", cgroups.root, status=1).stderr
    assert f"ask for '{cgroups.root}/**'" in said
    daemon.pmuctl("report", "memory", f"{cgroups.root}/**")
    assert "no such cgroup" in daemon.pmuctl("report", "memory", cgroups.root[:-1], status=1).stderr


def test_every_verb_tells_a_stranger_what_to_do_and_not_what_exists(daemon, cgroups):
    cgroups.make("there")
    write_profile(daemon, cgroups.path("there"), COUNT + EVERY_FAULT + FOR_ALICE, "there")
    daemon.start()
    for line, status in {
        "read {path}": 0,
        "read {path} --json": 0,
        "read -p {name}": 1,
        "watch {path} -i 100ms -n 1 --json": 0,
        "top {path} --at 1s": 1,
        "why {path} --json": 1,
        "history {path}": 1,
        "diff stacks {path} --before 2h..1h --after 1h..": 1,
        "report memory {path}": 1,
        "export history {path} -o -": 1,
        "stat {path}": 1,
    }.items():
        said = set()
        for name in "there", "absent":
            words = line.format(path=cgroups.path(name), name=name).split()
            done = pmuctl_as(daemon, STRANGER, *words, status=status)
            said.add(done.stderr.replace(f"'{name}'", "NAME"))
        assert len(said) == 1, said
        assert re.search(r"run (this )?as root", said.pop()), line
    # She has access, so what she is told differs.
    assert "no access" not in pmuctl_as(daemon, ALICE, "read", "/absent").stderr


def test_a_tenants_perf_export_names_its_own_cgroup_alone(daemon, cgroups):
    cgroups.make("a", "hidden")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), EVERY_FAULT + FOR_ALICE, "open")
    write_profile(daemon, cgroups.path("*"), EVERY_FAULT, "all")
    alice = connect_as(daemon.start(), ALICE)
    for name in "a", "hidden":
        run_sampled(cgroups, name, "fault", 10)
    replies = [alice.call("io.pmud.exports.Export", {**SAMPLES, "format": "perf"}, more=True)]
    while replies[-1].get("continues"):
        replies.append(alice.receive())
    data = b"".join(base64.b64decode(reply["parameters"].get("data", "")) for reply in replies)
    assert f"{cgroups.path('a')}\0".encode() in data
    assert cgroups.path("hidden").encode() not in data
