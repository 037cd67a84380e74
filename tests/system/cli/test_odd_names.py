"""Odd but legal cgroup names: every output shows them, and takes them back as they were shown."""

import gzip
import json
import os
import struct
from collections import namedtuple
from urllib.parse import quote

import pytest

from support.exports import BASE, FORMATS
from support.harness import both_backends, pmuctl, pmuctl_json, wait_for
from support.mock_sampling_pmu import MADE_UP_PID, MockSamplingPmu, Ring
from support.perfdata import CGROUP, Event, Recording, padded
from support.sampling import (
    cgroup_id,
    configure,
    events_in,
    live_report,
    run_sampled,
    write_profile,
)
from support.terminal import candidates

pytestmark = pytest.mark.usefixtures("drop_samples")


PATH_MAX = 4096
# What stands before and after a name: the mount, the test's own directory, and a control file.
ROOM = 120
SYNTAX = "two  words 'single' \"double\" $(x);`y`&#<b>,=+ 100%s%n% größe数据😀"
DEEP = "d/" * 99 + "end"
LONGEST = "/".join(["p" * 199] * 20)[: PATH_MAX - ROOM] + "/end"

# Each name, as JSON has it, and as a terminal gets it if that is otherwise.
NAMES = [
    (SYNTAX.encode(), SYNTAX, None),
    (b" edges ", " edges ", None),
    (b"set[1]?*\\", "set[1]?*\\", None),
    (rb"-a\x2db.service", r"-a\x2db.service", None),
    (b"bad\xff\xc3\t\r\x1bc", "bad%FF%C3\t\r\x1bc", "bad%FF%C3%09%0D%1Bc"),
    (b"bad%FF%C3%09%0D%1Bc", "bad%25FF%25C3%2509%250D%251Bc", None),
    (b"x" * 255, "x" * 255, None),
    (DEEP.encode(), DEEP, None),
    (LONGEST.encode(), LONGEST, None),
    # Longer than PATH_MAX once it is escaped.
    ((b"\xfd" * 255 + b"/") * 6 + b"end", ("%FD" * 255 + "/") * 6 + "end", None),
]
SAMPLED = "[Stacks]\nEvent=page-faults:u\nPeriod=1\n"

# weight is that of its samples, by which an answer is known to be of that cgroup.
Odd = namedtuple("Odd", "name id text shown weight")


@pytest.fixture
def odd(cgroups):
    made = []
    for number, (raw, text, shown) in enumerate(NAMES, 1):
        name = os.fsdecode(raw)
        cgroups.make(name)
        paths = cgroups.path(text), cgroups.path(shown or text)
        made.append(Odd(name, cgroup_id(cgroups, name), *paths, 10 + number))
    return made


def match_all(daemon, cgroups, sections):
    write_profile(daemon, cgroups.path("*"), f"CGroup={cgroups.path('**/end')}\n{sections}", "p")


@pytest.fixture
def counted(daemon, cgroups, odd):
    match_all(daemon, cgroups, "[Count]\nEvents=cs")
    return daemon.start()


@pytest.fixture
def sampled(daemon, cgroups, odd, collatz):
    """On the mock PMU, which loses no sample however busy the machine is."""
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), "[Stacks]\n[Branches]")
    processor = MockSamplingPmu(daemon, "skylake", "sideband")
    file, start = collatz.path.stat(), collatz.at("count_steps", 0)
    sideband = processor.sideband()
    sideband.comm(MADE_UP_PID, b"collatz")
    sideband.map(MADE_UP_PID, BASE, 1 << 20, 0, bytes(collatz.path), file.st_dev, file.st_ino)
    for ring in [Ring(daemon, event) for event in processor.events(cpu=0, type=0)]:
        for each in odd:
            branches = struct.pack("3Q", start + 12, start + 4, 2) * each.weight
            ring.sample(each.id, MADE_UP_PID, start, period=each.weight, branches=branches)
    return daemon


def in_a_profile(path):
    """As pmud.profile(5) asks, for what the file's own syntax would take."""
    return path[:-1] + {" ": "%20", "\\": "%5C"}.get(path[-1], path[-1])


@both_backends
def test_varlink_gives_each_name_and_takes_it_back(counted, odd):
    names = {reading["cgroupId"]: reading["cgroup"] for reading in counted.read()}
    for each in odd:
        assert names[each.id] == each.text
        assert counted.reading(each.text)["cgroupId"] == each.id
        assert counted.reading(each.shown)["cgroupId"] == each.id


@pytest.mark.parametrize(
    "line", ["read", "watch -i 10ms -n 1", "top -i 10ms", "stat -e cs --for 1ms"]
)
def test_a_verb_that_counts_shows_the_name_that_it_was_given(counted, odd, line):
    for each in odd:
        shown = each.shown.replace("edges ", "edges%20")
        assert shown in counted.pmuctl(*line.split(), each.shown).stdout
        done = counted.pmuctl(*line.split(), shown, "--json")
        (reading,) = json.loads(done.stdout)["readings"]
        assert (reading["cgroup"], reading["cgroupId"]) == (each.text, each.id)


def test_one_long_name_does_not_pad_the_other_rows(daemon, cgroups):
    cgroups.make("a", "longer", "x" * 255)
    daemon.write("p", cgroups.path("*"), "cs")
    heading, *rows, long = daemon.start().pmuctl("read").stdout.splitlines()
    column = len(cgroups.path("longer")) + 2
    assert [heading.index("PROFILE")] + [row.index("  p  ") + 2 for row in rows] == [column] * 3
    assert long.startswith(cgroups.path("x" * 255) + "  p  ")


def test_a_wildcard_in_a_name_can_be_made_literal(daemon, cgroups):
    cgroups.make("a*", "ab", "b[1]", "b1")
    daemon.write("p", cgroups.path("*"), "cs")
    daemon.start()
    for typed, names in {"a*": "a* ab", "a%2A": "a*", "b[1]": "b1 b[1]", "b%5B1]": "b[1]"}.items():
        found = [reading["cgroup"] for reading in daemon.read(cgroup=cgroups.path(typed))]
        assert found == [cgroups.path(name) for name in names.split()]


def test_a_unit_whose_name_starts_with_a_dash_is_no_option(counted, cgroups):
    for words in ["--", r"-a\x2db.service"], [r"%2Da\x2db.service"]:
        assert cgroups.path(r"-a\x2db.service") in counted.pmuctl("read", *words).stdout


def test_a_profile_selects_by_the_shown_name_and_check_and_status_repeat_it(daemon, odd):
    for each in odd:
        daemon.write(f"p{each.id}", in_a_profile(each.shown), "cs,cycels")
    checked = pmuctl("check", *daemon.profiles.iterdir(), status=1).stdout
    status = daemon.start().pmuctl("status").stdout
    for each in odd:
        assert daemon.reading("/**", profile=f"p{each.id}")["cgroupId"] == each.id
        assert f"CGroup={in_a_profile(each.shown)}\n" in checked
        assert f"CGroup={in_a_profile(each.shown)} " in status
        assert f"unsupported in {each.shown}: " in status
        events = daemon.profile_status(f"p{each.id}")["events"]
        assert {event["states"][0]["example"] for event in events} == {each.text}


def test_the_log_has_each_name_on_one_line(daemon, cgroups, odd):
    daemon.start().call("io.systemd.service.SetLogLevel", level=7)
    match_all(daemon, cgroups, "[Count]\nEvents=cs")
    daemon.reload()
    logged = {line.partition("profile p counts ")[2] for line in daemon.log().split("\n")}
    # A message is cut at 2 KiB.
    assert {e.shown for e in odd if len(e.shown) < 2000} <= logged


def test_completion_offers_what_selects_each_cgroup(counted, odd, tmp_path):
    for verb in ["report", "stacks"], ["read", "--socket", counted.socket]:
        parents = {each.shown.rpartition("/")[0] + "/" for each in odd}
        offered = [name for parent in parents for name in candidates(tmp_path, *verb, parent)[1:]]
        assert {counted.reading(name)["cgroupId"] for name in offered} >= {each.id for each in odd}


def test_completion_offers_units_by_names_that_pmuctl_takes(daemon, cgroups):
    """systemd puts an underscore before a name that could be a control file's."""
    cgroups.make("-a.service", "_cpu.service", r"b\x2dc.service")
    daemon.write("p", cgroups.path("*"), "cs")
    _, *offered = candidates(daemon.start().directory, "read", "")
    tables = [daemon.pmuctl("read", name).stdout for name in offered if name != "/"]
    assert [table.count(cgroups.root) for table in tables] == [1, 1, 1]


def test_metrics_label_each_series_with_the_name(daemon, cgroups, odd, serve):
    match_all(daemon, cgroups, f"[Count]\nEvents=cs\n{SAMPLED}")
    metrics = serve(daemon.start(), "--cadvisor").scrape("/metrics?cpu=sum").lint()
    for label, family in [
        ("cgroup", "pmud_events_total"),
        ("cgroup", "pmud_samples_total"),
        ("id", "container_perf_events_total"),
    ]:
        assert metrics.by(label, family).keys() >= {each.text for each in odd}


def test_a_report_is_of_the_named_cgroup(sampled, odd):
    for each in odd:
        assert f" of {each.shown}: " in sampled.pmuctl("report", "stacks", each.shown).stdout
        result = json.loads(sampled.pmuctl("report", "stacks", each.shown, "--json").stdout)
        assert (result["name"], weight_in(result)) == (each.shown, each.weight)


def holds_string(profile, text):
    """Whether a profile.proto has that entry in its string table, which is field 6."""
    size = len(text.encode())
    length = bytes([size] if size < 128 else [size % 128 + 128, size // 128])
    return b"\x32" + length + text.encode() in gzip.decompress(profile)


def in_a_page(text):
    return json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


def test_pprof_and_the_page_label_samples_with_names_that_can_be_asked_for(sampled, cgroups, odd):
    for kind in "pprof", "html":
        sampled.pmuctl("export", kind, cgroups.path("*"), "-o", sampled.directory / kind)
    page = (
        (sampled.directory / "html").read_text().replace("\\u0009", "\\t").replace("\\u000d", "\\r")
    )
    for each in odd:
        assert holds_string((sampled.directory / "pprof").read_bytes(), each.shown), each.shown
        assert f'{{"name":{in_a_page(each.text)},"detail":"cgroup"' in page, each.shown


def weight_in(report):
    return events_in(report, "count_steps")


EXPORTS = {
    "perf": lambda path, each: weight_in(pmuctl_json("report", "stacks", "--input", path))
    == each.weight,
    "folded": lambda path, each: path.read_text() == f"count_steps {each.weight}\n",
    "pprof": lambda path, each: holds_string(path.read_bytes(), each.shown),
    "html": lambda path, each: f'"name":{in_a_page(each.shown)},"isLive"' in path.read_text(),
    "bolt": lambda path, each: f" {each.weight} 0\n" in path.read_text(),
    "autofdo": lambda path, each: f":{each.weight}\n" in path.read_text(),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_is_of_the_named_cgroup(sampled, odd, collatz, kind):
    options = ["--binary", collatz.path] if kind in ("bolt", "autofdo") else []
    for each in odd:
        sampled.pmuctl("export", kind, each.shown, "-o", sampled.directory / "out", *options)
        assert EXPORTS[kind](sampled.directory / "out", each), each.shown


def test_the_kernels_samples_are_found_under_a_name_that_came_after_the_start(
    daemon, cgroups, request
):
    """Then the name is from the kernel's own record. A busy machine may lose some samples."""
    configure(daemon)
    write_profile(daemon, cgroups.path("*"), SAMPLED)
    daemon.start()

    def has_samples(each):
        run_sampled(cgroups, each.name, "fault", 10)
        return live_report(daemon, "Stacks", each.shown, limit=1)["samples"]

    for each in request.getfixturevalue("odd"):
        wait_for(lambda: has_samples(each))


def test_the_pprof_route_takes_a_name_in_its_query(sampled, odd, serve):
    exporter = serve(sampled, "--pprof")
    for each in odd:
        response = exporter.get(f"/debug/pprof/profile?seconds=600&cgroup={quote(each.shown)}")
        # Pyroscope takes no longer label.
        label = each.shown if len(each.shown) <= 2048 else f"...{each.shown[-2045:]}"
        assert response.status == 200 and holds_string(response.body, label), label


def test_dump_names_the_cgroups_of_a_recording_alike(tmp_path):
    recording = Recording(Event("e", "ip tid time cgroup"))
    for number, (raw, _, _) in enumerate(NAMES, 1):
        recording.sideband(CGROUP, recording.pack("Q", number) + padded(b"/" + raw))
        recording.sample(cgroup=number)
    path = recording.write(tmp_path / "perf.data")
    lines = pmuctl("dump", path).stdout.split("\n")[:-1]
    assert [line.partition(" cgroup=/")[2] for line in lines] == [
        shown or text for _, text, shown in NAMES
    ]
    samples = map(json.loads, pmuctl("dump", "--json", path).stdout.split("\n")[:-1])
    assert [sample["cgroup"] for sample in samples] == [f"/{text}" for _, text, _ in NAMES]
