"""Profile files, through pmuctl check."""

import json
import os

import pytest

from support.harness import SOURCE, pmuctl, write_tree
from support.tenants import limit_resources

MATCH = "[Match]\nCGroup=/a\n"
# What follows it is line 5.
START = MATCH + "[Count]\nEvents=cycles\n"

SAMPLE = """\
# The web tier
[Match]
CGroup=/system.slice/café*.service
Unit=db@*.service
Exclude=/system.slice/debug.service

[Count]
Events={cycles,instructions},\\
       page-faults
Metric=ipc = instructions / cycles
"""


class Checker:
    def __init__(self, directory):
        self.directory = directory
        self.path = directory / "web.conf"

    def run(self, content, *options, status=0, **more):
        self.path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self.run_on(self.path, *options, status=status, **more)

    def run_on(self, *arguments, status=0, **more):
        host = "--cpu", "GenuineIntel-6-8F", "--sysfs", self.directory
        return pmuctl("check", *host, *arguments, status=status, **more)

    def profile(self, content, status=0):
        (profile,) = json.loads(self.run(content, "--json", status=status).stdout)["profiles"]
        return profile

    def problem(self, content, status):
        (problem,) = self.run(content, status=status).stderr.splitlines()
        return problem


@pytest.fixture
def checker(tmp_path):
    return Checker(tmp_path)


def names_of(profile):
    return [event["name"] for event in profile["events"]]


def patterns_of(profile):
    return [selector["pattern"] for selector in profile["selectors"]]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(SAMPLE, id="plain"),
        pytest.param(SAMPLE.replace("\n", "\r\n"), id="crlf"),
        pytest.param(SAMPLE.replace("\n", "\r"), id="cr"),
        pytest.param("\ufeff" + SAMPLE, id="bom"),
        pytest.param(("\ufeff" + SAMPLE.replace("\n", "\r\n")).encode("utf-16-le"), id="utf-16-le"),
        pytest.param(("\ufeff" + SAMPLE).encode("utf-16-be"), id="utf-16-be"),
        pytest.param(SAMPLE.rstrip(), id="no-last-newline"),
        pytest.param(SAMPLE.replace("\n", " \t\n  ").replace("=", " = "), id="stray-spaces"),
        pytest.param(SAMPLE.replace(" ", "\xa0"), id="no-break-spaces"),
        pytest.param(SAMPLE.replace("Match", "MATCH").replace("Events", "events"), id="case"),
        pytest.param(SAMPLE.replace("db@*.service", '"db@*.service"'), id="quotes"),
        pytest.param(SAMPLE.replace("\\\n", "\\\n; cs,\\\n"), id="comment-in-a-continued-line"),
        pytest.param(SAMPLE.encode().replace(b"web", b"caf\xe9"), id="latin-1-comment"),
    ],
)
def test_a_profile_means_the_same_however_it_was_saved(checker, content):
    profile = checker.profile(content)
    assert (profile["name"], profile["problems"]) == ("web", [])
    assert [(s["key"], s["pattern"]) for s in profile["selectors"]] == [
        ("CGroup", "/system.slice/café*.service"),
        ("Unit", "db@*.service"),
        ("Exclude", "/system.slice/debug.service"),
    ]
    assert names_of(profile) == ["cycles", "instructions", "page-faults"]
    assert [(m["name"], m["expression"]) for m in profile["metrics"]] == [
        ("ipc", "instructions / cycles")
    ]


def test_the_shipped_profile_has_no_problem(checker):
    assert checker.run_on(SOURCE / "systemd/profiles.d/default.conf").stderr == ""


def test_a_repeated_key_appends_and_an_empty_one_resets(checker):
    more = "Events=\nEvents=cs\nEvents=faults\n[Match]\nUnit=b\nCGroup=\nCGroup=/c\nCGroup=/d\n"
    profile = checker.profile(START + more)
    assert (names_of(profile), patterns_of(profile)) == (["cs", "faults"], ["b", "/c", "/d"])


@pytest.mark.parametrize(
    "events",
    [
        '"page-faults","cs"',
        "'page-faults' cs",
        '"page-faults,cs"',
        '{"page-faults","cs"}:D',
        '"{page-faults,cs}:D"',
        '"{page-faults,cs}":D',
        '"faults/name=\'page-faults\'/","cs"',
    ],
)
def test_quotes_may_enclose_each_event_or_many(checker, events):
    profile = checker.profile(f"{MATCH}[Count]\nEvents={events}")
    assert (names_of(profile), profile["problems"]) == (["page-faults", "cs"], [])


@pytest.mark.parametrize("units", ['"b" "c"', '"b c"', "'b','c'"])
def test_quotes_may_enclose_each_unit_or_many(checker, units):
    assert patterns_of(checker.profile(f"{START}[Match]\nUnit={units}")) == ["/a", "b", "c"]


def test_curly_quotes_are_named_where_they_spoil_a_path(checker):
    assert "curly quote" in checker.run(START + "[Match]\nCGroup=“/b”", status=1).stderr


def test_an_unusual_name_that_is_plainly_meant_gets_no_warning(checker):
    more = "Unit=php8.2-fpm a.servic* a.servce.service b[]1]\nCGroup=/a%5B1/%7Bb,c}/my.score"
    assert checker.profile(f"{START}[Match]\n{more}")["problems"] == []


def test_pmud_conf_is_checked_as_settings(checker):
    checker.path = checker.directory / "pmud.conf"
    done = checker.run("[Daemon]\nKeepGone=1s\n")
    assert (done.stdout, done.stderr) == (f"Settings ({checker.path}): usable\n", "")
    bad = "[Daemon]\nMaxCGroups=many\n"
    assert checker.problem(bad, status=1).startswith(f"{checker.path}:2: error: MaxCGroups=")
    answer = json.loads(checker.run(bad, "--json", status=1).stdout)
    (settings,) = answer["settings"]
    assert (answer["profiles"], settings["usable"], settings["problems"][0]["line"]) == (
        [],
        False,
        2,
    )


def test_pmud_conf_among_the_profiles_is_a_profile(checker):
    checker.path = checker.directory / "profiles.d/pmud.conf"
    checker.path.parent.mkdir()
    assert checker.profile(START)["name"] == "pmud"


def test_a_metric_may_stand_before_its_events(checker):
    profile = checker.profile(MATCH + "[Count]\nMetric=m = 2 * cs\nEvents=cs\n")
    assert [(m["name"], m["events"]) for m in profile["metrics"]] == [("m", ["cs"])]


@pytest.mark.parametrize(
    "more, line, cause",
    [
        ("[Cuont]\nEvents=cs", 5, "did you mean 'Count'?"),
        ("[Count\nEvents=cs", 5, "lacks its ']'"),
        ("[Count] Events=cs", 5, "a line of its own"),
        ("\n# a comment\nEvnets=cs", 7, "did you mean 'Events'?"),
        ("Unit=a", 5, "belongs under [Match]"),
        ("  instructions", 5, "end it with a backslash"),
        ("Events=cs # why", 5, "a line of its own"),
        ("Preset=basic # why", 5, "a line of its own"),
        ("[Stacks]\nFrequency=19 ; why", 6, "a line of its own"),
        ("[Access]\nSelf=yes # why", 6, "a line of its own"),
        ("Events=cs,\\\n# no\n faults,\\\n instrutcions", 8, "did you mean 'instructions'?"),
        ("Events=\\\n cs,\\\n {faults", 7, "without a '}'"),
        ('Events="cs,\\\nfualts"', 6, "did you mean 'faults'?"),
        ('Events="cs","faults', 5, "closing quote"),
        ("Events=cs/name=cycles/", 5, "already named cycles"),
        ("Events=faults/cmask=1/", 5, "an event, not a PMU"),
        ("Metric=m = 1 + \\\n cylces", 6, "did you mean 'cycles'?"),
        ('Metric="m = 1 + \\\ncylces"', 6, "did you mean 'cycles'?"),
        ("Metric=m = 1\nMetric=m = 2", 6, "already a metric named m"),
        ("Metric=größe = 1", 5, "ASCII letters"),
        ("[Match]\nCGroup=nginx.service", 6, "or Unit="),
        ("[Match]\nCGroup=/b \\\n /c/../d", 7, "'..'"),
        ("[Match]\nUnit=b \\\n c \\\n /d", 8, "use CGroup="),
        ("[Match]\nUnit=b # why", 6, "a line of its own"),
        ("[Match]\nCPU=GenuineIntel-6-8F \\\n GenuineIntle-6-F", 7, "did you mean 'GenuineIntel'?"),
    ],
)
def test_an_error_gives_file_line_and_cause(checker, more, line, cause):
    problem = checker.problem(START + more, status=1)
    assert problem.startswith(f"{checker.path}:{line}: error: ") and cause in problem


@pytest.mark.parametrize(
    "more, line, cause",
    [
        ("Events=cs,\\\n r5100c0", 6, "ignores USR and OS"),
        ("Events=cycles", 5, "listed twice"),
        ("Events=gpu_mesh/event=1/", 5, "no PMU 'gpu_mesh'"),
        ("[Match]\nCGroup=/b \\\n /sys/fs/cgroup/c", 7, "leave out where it is mounted"),
        ("[Match]\nCGroup=/b # why", 6, "a line of its own"),
        ("[Match]\nCGroup=/b /c", 6, "repeat the key"),
        ('[Match]\nCGroup="/b" "/c"', 6, "repeat the key"),
        ("[Match]\nCGroup=/sys/fs/cgroup", 6, "leave out where it is mounted"),
        ("[Match]\nUnit=b \\\n “nginx.service”", 7, "curly quote"),
        ("[Match]\nExclude=‘nginx’", 6, "curly quote"),
        ("[Match]\nCGroup=/“b”", 6, "curly quote"),
        ("[Match]\nUnit=nginx.servce", 6, "did you mean 'service'?"),
        ("[Match]\nExclude=/system.slice/*.scpoe", 6, "did you mean 'scope'?"),
        ("[Match]\nUnit=backup.timer", 6, "has no cgroup"),
        ("[Match]\nUnit={b,c}.service", 6, "braces are not expanded"),
        ("[Match]\nCGroup=/a/{b,c}", 6, "braces are not expanded"),
        ("[Match]\nCGroup=/a[1/b]", 6, "without its ']'"),
        ("[Match]\nUnit=a[1", 6, "without its ']'"),
    ],
)
def test_a_likely_mistake_is_a_warning_and_no_failure(checker, more, line, cause):
    problem = checker.problem(START + more, status=0)
    assert problem.startswith(f"{checker.path}:{line}: warning: ") and cause in problem


@pytest.mark.parametrize(
    "content, cause",
    [
        (MATCH, "add Events="),
        ("[Match]\nExclude=/a\n[Count]\nEvents=cs", "add CGroup= or Unit="),
        (START.encode("utf-16-le"), "not a UTF-8 text file"),
        (START.encode("utf-16")[:-1], "damaged UTF-16"),
    ],
    ids=["no-events", "no-cgroups", "utf-16-without-a-mark", "utf-16-cut-short"],
)
def test_a_fault_of_the_whole_file_has_no_line(checker, content, cause):
    problem = checker.problem(content, status=1)
    assert problem.startswith(f"{checker.path}: error: ") and cause in problem


def test_every_problem_is_reported_in_the_order_of_the_lines(checker):
    profile = checker.profile(START + "Metric=x\nEvents=cylces\nColour=red\n", status=1)
    assert [problem["line"] for problem in profile["problems"]] == [5, 6, 7]
    assert not profile["usable"]


def test_one_bad_event_leaves_the_others_usable(checker):
    profile = checker.profile(START + "Events=nonsense,cs", status=1)
    assert profile["usable"]
    assert [event.get("config") for event in profile["events"]] == ["0x0", None, "0x3"]


def test_an_event_of_a_whole_socket_is_an_error(checker):
    pmu = {"type": 9, "cpumask": 0, "format/event": "config:0-7"}
    write_tree(checker.directory / "bus/event_source/devices/power", pmu)
    assert "never for a cgroup" in checker.problem(START + "Events=power/event=2/", status=1)


@pytest.mark.parametrize(
    "cpu, applies",
    [("genuineintel-6-08f", True), ("GenuineIntel-6-8?", True), ("GenuineIntel-6-8", False)],
)
def test_cpu_decides_whether_a_profile_applies(checker, cpu, applies):
    assert checker.profile(f"{START}[Match]\nCPU={cpu}")["forThisCpu"] == applies


def test_a_profile_for_other_hosts_is_encoded_for_their_processor(checker):
    profile = checker.profile(START + "Events=cpu/event=0x1d0/\n[Match]\nCPU=AuthenticAMD-25-11")
    assert profile["events"][1]["perfevtsel"] == "0x1005300d0"


def test_one_bad_file_does_not_stop_the_next(checker):
    checker.path.write_text(START)
    os.mkfifo(checker.directory / "pipe.conf")
    (checker.directory / "directory.conf").mkdir()
    paths = [checker.directory / f"{name}.conf" for name in ("absent", "pipe", "directory", "web")]
    done = checker.run_on(*paths, status=1)
    causes = [line.split(": ")[-1] for line in done.stderr.splitlines()]
    assert causes == ["No such file or directory", "not a regular file", "Is a directory"]
    assert done.stdout.startswith("Profile web ")


def test_a_link_to_dev_null_is_a_mask(checker):
    checker.path.symlink_to("/dev/null")
    assert checker.run_on(checker.path).stderr == f"{checker.path}: masked\n"


def test_access_is_shown_with_the_ids_that_it_comes_to(checker):
    text = START + "[Access]\nUser='root', 77\nGroup=root\nself = YES\n"
    access = checker.profile(text)["access"]
    readers = [(reader["key"], reader["id"]) for reader in access["readers"]]
    assert readers == [("User", 0), ("User", 77), ("Group", 0)] and access["self"]
    assert "  Group=root\n  Self=yes\n" in checker.run(text).stdout
    assert "yes or no" in checker.problem(START + "[Access]\nSelf=maybe", status=1)
    assert "comment" in checker.problem(START + "[Access]\nUser=77 # not root", status=1)


def test_a_file_that_the_daemon_would_pass_over_is_warned_of(checker):
    checker.path = checker.directory / "web.conf.txt"
    assert "only files named NAME.conf" in checker.problem(START, status=0)


@pytest.mark.parametrize(
    "more, cause",
    [
        pytest.param("#" * 256 * 1024, "larger than 256 KiB", id="size"),
        pytest.param(
            "".join(f"Events=r{n:x}\n" for n in range(256)), "more than 256 events", id="events"
        ),
        pytest.param("Events=cs\n" * 1024, "more than 1024 events", id="repeated-events"),
        pytest.param(
            "".join(f"Events=x{n}\n" for n in range(2000)), "more than 256 events", id="typos"
        ),
        pytest.param(f"Events={'x,' * 200}\n" * 600, "more than 1024 events", id="repeated-typos"),
        pytest.param("Metric=m = x\n" * 19000, "more problems", id="bad-metrics"),
        pytest.param(
            "".join(f"Metric=m{n} = 1\n" for n in range(257)), "more than 256 metrics", id="metrics"
        ),
        pytest.param("Metric=m = " + "(" * 4000, "more than 32 deep", id="metric-depth"),
        pytest.param("Metric=m = " + "1+" * 4000, "longer than 4096", id="metric-length"),
        pytest.param("[Match]\nUnit=" + "a " * 99999, "more than 1024 selectors", id="selectors"),
        pytest.param("[Match]\nCGroup=" + "/a" * 257, "more than 256 levels", id="path-depth"),
        pytest.param("[Match]\nCGroup=/" + "a" * 4096, "longer than 4096", id="path-length"),
        pytest.param("[Access]\nUser=" + "1 " * 99999, "more than 256 users", id="readers"),
        pytest.param("?\n" * 99999, "and 99935 more problems", id="problems"),
    ],
)
def test_a_file_past_a_limit_is_refused_quickly_and_briefly(checker, more, cause):
    messages = checker.run(START + more, status=1, preexec_fn=limit_resources).stderr
    assert cause in messages and messages.count("\n") <= 66


@pytest.mark.parametrize(
    "line",
    [b"[@]", b"@=1", b"Events=@", b"Events=cs/name=@/", b"Metric=m = @", b"[Match]\nUnit=@"],
)
def test_odd_bytes_never_reach_the_terminal_raw(checker, line):
    checker.path = checker.directory / "\x1b[2J.conf"
    odd = b"\x1b\x07\xff\xc2\x9b\xe2\x80\xae"
    status = 0 if b"name=" in line or b"Unit=" in line else 1
    done = checker.run(START.encode() + line.replace(b"@", odd), status=status)
    shown = done.stdout + done.stderr
    assert "%1B%07%FF%C2%9B%E2%80%AE" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "lines, message",
    [
        ("[Memory]\nFrequency=0", ":4: error: Frequency=: '0' is not a whole number from 1 to"),
        ("[Memory]\nFrequency=9\nPeriod=9", ":3: error: [Memory] has both Frequency= and Period="),
        ("[Memory]\nMinLatency=65536", "from 1 to 65535"),
        ("[Branches]\nFilter=any_cal", "did you mean 'any_call'"),
        ("[Branches]\nFilter=any,hv", "x86 has no hypervisor level"),
        (
            "[Memory]\nEvent=L1-dcache-load-misses",
            ":4: error: samples of L1-dcache-load-misses have no",
        ),
        ("[Stacks]\nEvent=topdown-retiring", "can only be counted"),
        ("[Stacks]\nFilter=any", "Filter= belongs under [Branches]"),
        ("[Stacks]\nCallGraph=orc", "not auto, fp, dwarf or lbr"),
        ("[Stacks]\nEvent=cpu-clok", "did you mean 'cpu-clock'"),
        ("[Stacks]\nEvent={cycles", ":4: error: Event=:"),
    ],
)
def test_an_error_in_a_sampling_section_is_named_with_its_line(tmp_path, lines, message):
    (tmp_path / "p.conf").write_text(f"[Match]\nCGroup=/\n{lines}\n")
    assert (
        message
        in pmuctl("check", "--cpu", "GenuineIntel-6-8F", tmp_path / "p.conf", status=1).stderr
    )
