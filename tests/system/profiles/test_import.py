"""pmuctl import cadvisor."""

import json

import pytest

from support.harness import counters_of, pmuctl, pmuctl_json, write_tree, x86_only
from support.machines import MACHINES, pmu_files

IMC = {"event": "config:0-7", "umask": "config:8-15"}
CONFIG = {
    "core": {
        "events": ["cycles", ["instructions:u", "retired"], "misses", "offcore", "user only"],
        "custom_events": [
            {"name": "retired", "type": 4, "config": ["0x5300c0"]},
            {"name": "misses", "config": ["3"]},
            {"name": "offcore", "type": 4, "config": ["0x1b7", "0x10001", "0"]},
            {"name": "user only", "type": 4, "config": ["0x5100c4"]},
        ],
    },
    "uncore": {
        "events": ["uncore_imc/reads", "typed"],
        "custom_events": [
            {"name": "uncore_imc/reads", "config": ["0x304"]},
            {"name": "typed", "type": 19, "config": ["0xc04"]},
        ],
    },
}


class Importer:
    def __init__(self, directory):
        files = dict(MACHINES["skylake"][0])
        for number in (0, 1):
            files |= pmu_files(f"uncore_imc_{number}", 18 + number, IMC, cpumask=0)
        self.options = ["--sysfs", write_tree(directory / "sys", files)]
        self.source = directory / "perf.json"
        self.profile = directory / "p.conf"

    def run(self, config, status=0):
        raw = config if isinstance(config, bytes) else json.dumps(config, indent=2).encode()
        self.source.write_bytes(raw)
        done = pmuctl("import", "cadvisor", *self.options, self.source, status=status)
        self.profile.write_text(done.stdout)
        return done

    def meaning(self):
        return pmuctl_json("check", *self.options, self.profile)["profiles"][0]


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)


def core(*events, **custom):
    return {"core": {"events": list(events), "custom_events": [custom] if custom else []}}


def test_the_profile_asks_the_kernel_for_cadvisors_events(importer):
    importer.run(CONFIG)
    profile = importer.meaning()
    keys = ("name", "group", "type", "config", "config1", "excludeKernel")
    assert [tuple(event[key] for key in keys) for event in profile["events"]] == [
        ("cycles", None, 0, "0x0", "0x0", False),
        ("instructions:u", "instructions:u", 0, "0x1", "0x0", True),
        ("retired", "instructions:u", 4, "0xc0", "0x0", False),
        ("misses", None, 0, "0x3", "0x0", False),
        ("offcore", None, 4, "0x1b7", "0x10001", False),
        ("user only", None, 4, "0xc4", "0x0", True),
    ]
    devices = {
        d["device"]: [(e["name"], e["config"]) for e in d["events"]] for d in profile["devices"]
    }
    assert devices == {
        "uncore_imc_0": [("uncore_imc/reads", "0x304")],
        "uncore_imc_1": [("uncore_imc/reads", "0x304"), ("typed", "0xc04")],
    }
    assert not profile["problems"]


def test_it_says_where_the_numbers_will_differ_and_nowhere_else(importer):
    done = importer.run(CONFIG)
    for text in (done.stderr, done.stdout):
        differing = [line for line in text.splitlines() if "will differ" in line]
        assert len(differing) == 2
        assert "instructions:u will differ" in differing[0] and "write 0x5300c4" in differing[1]
    assert "core.events[1][0]" in done.stderr


@x86_only
@pytest.mark.parametrize(
    "name, differs",
    [("INST_RETIRED:ANY_P:k=1", True), ("INST_RETIRED:ANY_P:u:k", False), ("L2_RQSTS:MISS", False)],
)
def test_libpfm4s_own_modifiers_are_dropped_by_cadvisor_too(importer, name, differs):
    assert ("will differ" in importer.run(core(name)).stderr) == differs


@x86_only
def test_an_uncore_name_of_libpfm4s_keeps_its_pmu(importer):
    importer.run({"uncore": {"events": ["uncore_imc_1/UNC_M_CAS_COUNT:RD"]}})
    ((device, [event]),) = [(d["device"], d["events"]) for d in importer.meaning()["devices"]]
    assert (device, event["name"], event["config"]) == (
        "uncore_imc_1",
        "UNC_M_CAS_COUNT:RD",
        "0x304",
    )


def test_a_register_without_a_type_stays_a_generic_event_and_is_warned_of(importer):
    done = importer.run(core("x", name="x", config=["0x5300c0"]))
    assert 'give it "type": 4' in done.stderr
    (event,) = importer.meaning()["events"]
    assert (event["type"], event["config"]) == (0, "0x5300c0")


@pytest.mark.parametrize("number", ["0xC0", "192", "0300", "0o300", "0b1100_0000", " 0xc0 ", 192])
def test_numbers_are_read_as_go_reads_them(importer, number):
    importer.run(core("x", name="x", type=4, config=[number]))
    assert importer.meaning()["events"][0]["config"] == "0xc0"


@pytest.mark.parametrize("name", ["a,b", "it's", 'say "x"', "a/b}{", "end\\", "#1; é", "[Match]"])
def test_a_custom_name_stays_as_it_is(importer, name):
    importer.run(core([name, "cs"], name=name, type=1, config=["2"]))
    assert [event["name"] for event in importer.meaning()["events"]] == [name, "cs"]


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: b"\xef\xbb\xbf" + text.encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "spaces": lambda text: text.replace("\n", " \t\n").replace('"cycles"', '" cycles "').encode(),
    "case": lambda text: text.replace('"events"', '"Events"').replace('"core"', '"CORE"').encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_file_means_the_same_however_it_was_saved(importer, save):
    plain = importer.run(CONFIG).stdout
    assert importer.run(save(json.dumps(CONFIG, indent=2))).stdout == plain


@pytest.mark.parametrize(
    "config, cause",
    [
        (b'{\n"core": {"events": ["cs",]}}', "perf.json:2: error: this is not JSON"),
        (b"", "this is not JSON"),
        (b"[" * 50000, "this is not JSON"),
        (b" " * 300000, "larger than 256 KiB"),
        ([], "there are no events"),
        ({"cores": {"events": ["cs"]}}, "did you mean 'core'?"),
        ({"core": []}, "core: expected an object"),
        ({"core": {"events": "cs"}}, "must be arrays"),
        (core("cs", 7), "core.events[1]: expected an event's name"),
        (core(["cs", ["faults"]]), "core.events[0][1]: expected an event's name"),
        (core("cs\n[Access]"), "control character"),
        (core("cs,faults"), "neither one of custom_events"),
        (core(*["cs"] * 257), "more than 256 events"),
        (core("x", name="x"), "custom_events[0]: config must be an array of one to three"),
        (core("x", name="x", config=["1"] * 4), "one to three"),
        (core("x", name="x", config=["1", "c0"]), "config[1] is not a number"),
        (core("x", name="x", config=["0x1" + "0" * 16]), "config[0] is not a number"),
        (core("x", name="x", type=-1, config=["1"]), "type is not"),
        ({"uncore": core("x", name="x", config=["1"])["core"]}, "neither a type nor a PMU"),
    ],
    ids=range(19),
)
def test_a_fault_is_named_with_its_place_and_nothing_is_printed(importer, config, cause):
    done = importer.run(config, status=1)
    assert cause in done.stderr and done.stdout == ""


def test_what_is_left_out_or_unknown_here_is_said(importer):
    done = importer.run(core("cs", "NO_SUCH_EVENT", name="spare", type=4, config=["1"]))
    assert "spare is left out" in done.stderr and "on this host: NO_SUCH_EVENT" in done.stderr


def test_the_imported_profile_counts(importer, daemon, cgroups):
    importer.run(core(["faults", "mine"], name="mine", type=1, config=["5"]))
    text = importer.profile.read_text().replace("CGroup=/**", f"CGroup={cgroups.root}/**")
    (daemon.profiles / "p.conf").write_text(text)
    cgroups.make("a")
    daemon.start()
    cgroups.run("a", "faults", 2000)
    counters = counters_of(daemon.reading(cgroups.path("a")))
    assert [round(counters[name]["value"], -2) for name in ("faults", "mine")] == [2000, 2000]
