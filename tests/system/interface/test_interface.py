"""The public names, which never change. tests/interface has a list of each kind.

The names come from the built and installed files. A list is only ever added to: where a name has
gone, fix the product and not the list.
"""

import json
import re
import subprocess

import pytest

from support.built import find_strings
from support.core_files import three_threads
from support.deploy import deploy_recordings
from support.exporter import metric_names
from support.exports import HEAP, LOAD_HITM, PID
from support.harness import (
    BUILD,
    HANG_TIMEOUT_S,
    PMUCTL,
    PMUD,
    SOURCE,
    pmuctl,
    pmuctl_json,
    pmuctl_verbs,
    run,
    write_tree,
)
from support.machines import DEVICES, MACHINES, pmu_files
from support.perfdata import CGROUP, FORMAT_GROUP, FORMAT_ID, Event, Recording, padded
from support.sampling import EVERY_FAULT, configure, run_sampled, write_profile

LISTS = SOURCE / "tests/interface"


def listed(name):
    return (LISTS / f"{name}.txt").read_text().splitlines()


def compare(name, found):
    lines, found = listed(name), set(found)
    assert lines == sorted(set(lines)), f"{name}.txt is not sorted, as by LC_ALL=C sort -u"
    faults = [
        "\n".join([title, *sorted(names)])
        for title, names in [
            ("These are released, and may be neither removed nor changed:", set(lines) - found),
            (f"These are new. If they are to stay, add them to {name}.txt:", found - set(lines)),
        ]
        if names
    ]
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def test_the_librarys_symbols_are_the_listed_ones():
    library = BUILD / "lib/.libs/libpmud.so"
    symbols = re.findall(r"^\w+ [^A] (.*)", run("nm", "-D", "--defined-only", library), re.M)
    compare("symbols", symbols + re.findall(r"soname: \[(.*)\]", run("readelf", "-d", library)))


def probes(header):
    """For each thing that it declares but functions: a format, and the C that fills that in."""
    text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
    for name, body in re.findall(r"^#define (\w+) (.*)", text, re.M):
        yield f"#define {name} %s", json.dumps(body)
    for tag, body in re.findall(r"enum (\w*) ?{(.*?)}", text, re.S):
        for name in re.findall(r"^\t(\w+)", body, re.M):
            yield f"enum {tag or '-'} {name} = %d", name
    for tag, body in re.findall(r"(struct \w+) {(.*?)}", text, re.S):
        # The library allocates those of the client, which may therefore grow.
        if header.name != "client.h":
            yield f"{tag} has %zu bytes", f"sizeof({tag})"
        for member, name in re.findall(r"\t([^;\n]*?(\w+)(?:\[\w+\])?);", body):
            place = f"offsetof({tag}, {name}), sizeof((({tag} *)0)->{name})"
            yield f"{tag}: {member} at %zu, size %zu", place


def test_the_headers_declarations_are_the_listed_ones(headers, tmp_path):
    """Sizes are those of every 64-bit Linux."""
    lines = ["#include <pmud/pmud.h>", "#include <stdio.h>", "int main(void) {"]
    for header in headers:
        lines += [f'printf("{header.name}: {form}\\n", {c});' for form, c in probes(header)]
    (tmp_path / "probe.c").write_text("\n".join([*lines, "}"]))
    run("gcc", f"-I{headers[0].parents[1]}", "-aux-info", "prototypes", "probe.c", cwd=tmp_path)
    text = (tmp_path / "prototypes").read_text()
    prototypes = re.findall(r"include/pmud/([\w.-]+):\d+:\w+ \*/ extern (.*);", text)
    found = [header.name for header in headers] + [": ".join(pair) for pair in prototypes]
    compare("headers", found + run(tmp_path / "a.out").splitlines())


def members(text):
    return [" ".join(member.split()) for member in text.split(",") if member.strip()]


def declarations(description):
    text = re.sub("#.*", "", description)
    parts = re.findall(r"(type|method|error) (\w+) ?\(([^()]*)\)(?:\s*->\s*\(([^()]*)\))?", text)
    assert text.count("(") == sum(2 if part[0] == "method" else 1 for part in parts)
    for kind, name, first, second in parts:
        if kind == "method":
            # So that one more of these changes a line, as it breaks every caller.
            required = sorted(each.split(":")[0] for each in members(first) if "?" not in each)
            yield f"method {name} requires ({', '.join(required)})"
            yield from (f"method {name} takes {member}" for member in members(first))
            yield from (f"method {name} gives {member}" for member in members(second))
        else:
            yield f"{kind} {name}"
            yield from (f"{kind} {name} has {member}" for member in members(first))


def test_the_varlink_members_are_the_listed_ones(daemon):
    found = []
    for name in daemon.start().call("org.varlink.service.GetInfo")["interfaces"]:
        reply = daemon.call("org.varlink.service.GetInterfaceDescription", interface=name)
        found += [f"{name} {line}" for line in declarations(reply["description"])]
    compare("varlink", found)


def options_in(text):
    for short, long, value in re.findall(r"^ +(?:(-.), )?(--\S+)( [A-Z]+)?", text, re.M):
        yield long + " VALUE" * bool(value)
        if short:
            yield f"{short} is {long}"


def test_the_verbs_and_options_are_the_listed_ones():
    found = [f"pmud {option}" for option in options_in(run(PMUD, "--help"))]
    # pmud's help is apart from its parser.
    valued = [line.split()[1] for line in found if "VALUE" in line]
    run(PMUD, *(f"{o}={'info' if o == '--log-level' else 'auto'}" for o in valued), "--version")
    overview = pmuctl("--help").stdout
    common = set(options_in(overview))
    found += [f"pmuctl {option}" for option in common]
    for verb in pmuctl_verbs():
        text = pmuctl(verb, "--help").stdout
        keywords = re.match(r"Usage: pmuctl \S+ \[OPTION\]\.\.\. ([a-z][\w|-]*)?", text)[1] or ""
        own = [*set(options_in(text)) - common, *keywords.split("|"), ""]
        found += [f"pmuctl {verb} {word}".strip() for word in own]
    compare("commands", found)


def test_the_exit_statuses_are_the_listed_ones(daemon):
    daemon.start()
    pmuctl_here = [PMUCTL, "--socket", daemon.socket]
    commands = {
        "pmud on success": [PMUD, "--version"],
        "pmud on failure": daemon.command("--socket", daemon.config / "no-directory"),
        "pmud on wrong usage": [PMUD, "--wrong"],
        "pmuctl on success": [*pmuctl_here, "status"],
        "pmuctl on failure": [*pmuctl_here, "dump", daemon.directory / "absent"],
        "pmuctl on wrong usage": [*pmuctl_here, "wrong"],
        "pmuctl read, if nothing matches": [*pmuctl_here, "read", "/absent"],
    }
    for verb in ["hold"], ["stat", "-e", "cs"]:
        for case, command in {
            "exits with 7": ["sh", "-c", "exit 7"],
            "gets signal 9": ["sh", "-c", "kill -9 $$"],
            "is absent": [daemon.directory / "absent"],
            "cannot run": [daemon.config],
        }.items():
            commands[f"pmuctl {verb[0]}, if COMMAND {case}"] = [*pmuctl_here, *verb, "--", *command]
    found = []
    for case, command in commands.items():
        done = subprocess.run(command, capture_output=True, timeout=HANG_TIMEOUT_S)
        found.append(f"{case}: {done.returncode}")
    compare("statuses", found)


@pytest.fixture
def host(hierarchy, tmp_path):
    """The stored files, and the options for a host that has all that they name."""
    formats = {"event": "config:0-7", "umask": "config:8-15"}
    aliases = {"cas_count_read": "event=4", "cas_count_write": "event=5"}
    files = pmu_files("uncore_imc_0", 20, formats, aliases, cpumask=0)
    for counter in "port_xmit_data", "symbol_error":
        files[f"class/infiniband/mlx4_0/ports/1/counters/{counter}"] = 1
    files[f"{DEVICES}/software/type"] = 1
    sysfs = write_tree(tmp_path / "sys", MACHINES["sapphire-rapids"][0] | files)
    write_tree(tmp_path, {"mapfile.csv": "Family-model,Version,Filename,EventType"})
    (tmp_path / "resource0").write_bytes(bytes(4096))
    for path in (LISTS / "files").iterdir():
        (tmp_path / path.name).write_text(path.read_text().replace("@HERE@", str(tmp_path)))
        (tmp_path / path.name).chmod(0o644)
    return "--cpu", "GenuineIntel-6-8F", "--sysfs", sysfs, "--tables", tmp_path


def check_lines(path, lines, header=""):
    """What pmuctl check says of these lines, in files that are named as path is."""
    paths = []
    # It reports no more than 64 problems of one file.
    for start in range(0, len(lines), 50):
        files = {path.name: "\n".join([header, *lines[start : start + 50]])}
        paths.append(write_tree(path.parent / str(start), files) / path.name)
    return pmuctl("check", "--cpu", "GenuineIntel-6-8F", *paths, status=1).stderr


def accepted_keys(path):
    """The parser is offered every word in pmuctl that could be a section or a key.

    Each is misspelt, since the parser ignores case and only its suggestion has the true spelling.
    """
    words = sorted(find_strings(r"(?=([A-Z][A-Za-z0-9]{1,40})$)", PMUCTL))
    # Either way alone may be as near to another name: Event_ to Events, and _Group to CGroup.
    misspelt = [f"{word}_" for word in words] + [f"_{word}" for word in words]
    sections, keys = (
        sorted(set(re.findall(r"did you mean '(\w+)'", check_lines(path, lines))))
        for lines in ([f"[{word}]" for word in misspelt], [f"{word}=" for word in misspelt])
    )
    for section in sections:
        said = check_lines(path, [f"{key}=" for key in [*keys, "_"]], f"[{section}]")
        yield from (f"[{section}] {key}=" for key in keys if f" {key}= belongs under" not in said)


def test_the_keys_are_the_listed_ones(tmp_path):
    known = [*accepted_keys(tmp_path / "p.conf"), *accepted_keys(tmp_path / "pmud.conf")]
    # The parser knows these only to say why they are refused.
    compare("keys", [key for key in known if key not in ("[OffCPU] Event=", "[OffCPU] Period=")])


def test_files_that_have_every_key_load_without_a_warning(host, tmp_path):
    used = set()
    for path in tmp_path.glob("*.conf"):
        said = pmuctl("check", *host, path).stderr.splitlines()
        # Every [Hermon] section is told that.
        assert [line for line in said if "has never run on a card" not in line] == []
        for section, body in re.findall(r"^(\[\w+\])\n([^[]*)", path.read_text(), re.M):
            used |= {f"{section} {key}" for key in re.findall(r"^\w+=", body, re.M)}
    assert used == set(listed("keys")), "each key needs a line under tests/interface/files"


def test_the_presets_metrics_and_events_are_the_listed_ones(host, tmp_path):
    found = []
    for entry in pmuctl_json("list", *host, "preset")["events"]:
        name = entry["name"]
        section = "Uncore" if "[Uncore]" in entry["description"] else "Count"
        write_tree(tmp_path, {"p.conf": f"[Match]\nUnit=a\n[{section}]\nPreset={name}"})
        (profile,) = pmuctl_json("check", *host, tmp_path / "p.conf")["profiles"]
        for part in profile, *profile["devices"]:
            found += [f"{name} metric {metric['name']}" for metric in part["metrics"]]
        # The others differ from one processor to the next.
        found += [
            f"{name} event {e['name']}"
            for e in profile["events"]
            if e["pmu"] in ("software", "wait")
        ]
    compare("presets", found)


def test_the_journals_ids_and_fields_are_the_listed_ones():
    ids = find_strings(r"(?![0-9]{32})[0-9a-f]{32}$", PMUD)
    # A field's name is a string of its own or the start of a format, and never a word of a message.
    fields = find_strings(r"(?<! )((?:PMUD|CONFIG)_[A-Z_]+|ERRNO)(?:=|$)", PMUD)
    fields -= {"PMUD_LOG_LEVEL"}  # A variable of the environment.
    compare("journal", [f"MESSAGE_ID={each}" for each in ids] + [f"{name}=" for name in fields])


@pytest.fixture
def full(scraped):
    """A mock daemon that has something to say for every metric."""
    pod = "pod" + "-".join("0" * length for length in (8, 4, 4, 4, 12))
    paths = "/kubepods.slice", f"/kubepods.slice/kubepods-{pod}.slice/crio-{'0' * 64}.scope"
    counter = dict(event="e", state="estimated", value=1, enabledNs=2, runningNs=1, missedNs=1)
    counters = [counter | dict(scale=2, unit="B")]
    loads = dict(operation="load", source="s", minLatency=30, samples=1, events=1)
    section = dict(kind="memory", event="e", samples=1, events=1) | {
        "levels": [loads | dict(level="L1", countsAccesses=True)],
        "sources": [loads],
        "latency": dict(source="s", minLatency=30, missesOnly=True)
        | dict(buckets=[dict(atMost=4, events=1)], events=1, cycles=1),
    }
    sampler = dict(request={"kind": "memory"}, profiles=["p"], state="sampling", name="e") | dict(
        events=["e"], running=1, slowdown=1, received=1, lost=1, throttled=1
    )

    names = dict(namespace="n", pod="p", container="c", image="i")
    places = [{"profile": "p", "cgroup": path} | names for path in paths]
    counted = [*places, {"profile": "p", "device": "d"}]
    replies = {
        "Read": {"readings": [place | {"counters": counters} for place in counted]},
        "GetTotals": {"totals": [place | {"sections": [section]} for place in places]},
        "GetSamplers": dict(cpuLoad=0.5, processRecordsLost=1, problems=[])
        | dict(samplers=[sampler], history=dict(bytes=1, bytesMaximum=1, evicted=1)),
        "GetHealth": dict(version="1", startedNs=1, cpuNs=1, residentBytes=1, holders=[])
        | dict(descriptors=dict(used=1, needed=1, limit=1), problems=[])
        | dict(kernelMemory=dict(bytes=1, maximum=1, entries=1, entriesMaximum=1))
        | dict(cgroups=dict(counted=1, gone=1, missed=1, overflows=1), hiddenSwitches=1)
        | dict(profiles=[dict(name="p", state="active")]),
    }
    scraped.replies |= {method: {"parameters": reply} for method, reply in replies.items()}
    return scraped


def test_the_prometheus_names_are_the_listed_ones(full, serve, installation):
    metrics = serve(full, "--cadvisor").scrape("/metrics?cpu=sum")
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)", metrics.text, re.M))
    assert metric_names() <= types.keys(), "extend the fixture full"
    found = [f"{name} is a {kind}" for name, kind in types.items()]
    found += [f"{name} has {label}" for name, labels in metrics.series for label, _ in labels]
    rule_files = "".join(path.read_text() for path in installation.glob("**/prometheus/*.yml"))
    rules = re.findall(r"- (alert|record): (\S+)", rule_files)
    compare("prometheus", found + [" ".join(rule) for rule in rules])


def paths_in(value, path=""):
    """Each member as jq would name it, with its type unless it is null."""
    kinds = {dict: "object", list: "array", str: "string", bool: "boolean"}
    if path:
        yield path if value is None else f"{path}: {kinds.get(type(value), 'number')}"
    if isinstance(value, dict):
        for key, member in value.items():
            yield from paths_in(member, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from paths_in(item, f"{path}[]")


def shape(outputs):
    lines = {f"{verb} {path}" for verb, value in outputs for path in paths_in(value)}
    # Whether there is a reason is up to the host.
    lines = {line.replace(".reason: string", ".reason") for line in lines}
    return lines - {line.partition(": ")[0] for line in lines if ": " in line}


def full_recording(collatz, path):
    """It has every field that dump prints, and something for every table of a report."""
    fields = (
        "identifier ip tid time addr cpu period read callchain branches weight_struct data_src "
        "transaction phys_addr cgroup data_page_size code_page_size"
    )
    event = Event("e", fields, type=4, read_format=FORMAT_GROUP | FORMAT_ID)
    recording = Recording(event)
    collatz.map_into(recording)
    recording.mmap(PID, HEAP, 1 << 20, "[heap]", data=True)
    recording.sideband(CGROUP, recording.pack("Q", 1) + padded("/a"))
    flags = dict(mispred=1, in_tx=1, abort=1, cycles=1, type=15, spec=1, new_type=1, priv=1)
    for number, name in enumerate(["count_steps", "run_rounds"], 1):
        recording.sample(
            **collatz.stack("main", name),
            read=[1, number, event.id],
            branches=[(collatz.at(name, 8), collatz.at(name), flags)] * 2,
            addr=HEAP,
            weight_struct=1 << 48 | 1 << 32 | 1,
            data_src=LOAD_HITM | 2 << 24,
            cgroup=1,
            data_page_size=4096,
            code_page_size=4096,
        )
    return recording.write(path)


def test_the_json_members_without_the_daemon_are_the_listed_ones(host, collatz, tmp_path):
    recording = full_recording(collatz, tmp_path / "perf.data")
    (tmp_path / "cut.data").write_bytes(recording.read_bytes()[:-8])
    Recording(Event("cpu-clock", "ip", type=1)).write(tmp_path / "clock.data")
    (tmp_path / "core").write_bytes(three_threads())
    write_tree(
        tmp_path,
        {
            "perf.json": '{"core": {"events": ["cycles:u"]}}',
            "doubtful.conf": "[Match]\nUnit=a.servce\n[Count]\nEvents=cycles:ppp,cs:u",
            "bad/pmud.conf": "[Daemon]\nWrong=1",
        },
    )
    uses = [
        ("check", *host, "every-key.conf", "periods.conf", "doubtful.conf", "bad/pmud.conf"),
        ("list", *host, "cycles"),
        ("encode", *host, "{cycles,r1}", "mem:0x1000:w", "cs:u", "cpu-clock"),
        ("import", "cadvisor", *host, "perf.json"),
        ("compose", "perfevtsel", "usr"),
        ("decode perfevtsel", "0", "--cpu", "GenuineIntel-6-8F"),
        ("decode perfevtsel", "0", "--cpu", "AuthenticAMD-25-11"),
        ("decode data-src", "0"),
        ("decode branch", "0"),
        ("decode hermon", "00" * 28),
        ("decode s390-ri", "00" * 64),
        ("ri", "show", "core"),
        ("dump", "perf.data"),
        ("report stacks", "--input", "clock.data"),
        ("export", "folded", "--input", "perf.data", "-o", "out"),
    ]
    for kind in "memory", "branches", "stacks":
        uses += [
            (f"report {kind}", "--input", f, "--limit", "1") for f in ("perf.data", "cut.data")
        ]
        uses += [
            (f"report {kind}", "--input", "perf.data", "--by", by) for by in ("cgroup", "thread")
        ]
    uses.append(("report stacks", "--input", "perf.data", "--limit", "1", "--tree"))
    before, after = deploy_recordings(collatz, tmp_path)
    uses.append(("diff stacks", "--input", before, "--input", after, "--limit", "1"))
    outputs = []
    for verb, *words in uses:
        command = [PMUCTL, "--json", *verb.split(), *words]
        done = subprocess.run(command, capture_output=True, cwd=tmp_path, timeout=HANG_TIMEOUT_S)
        assert done.stdout, done.stderr
        outputs += [(verb, json.loads(line)) for line in done.stdout.splitlines()]
    # These repeat the names under "fields". Notes come and go with the host's files.
    repeats = re.compile(r"\.(meanings|names)\.|^ri .*fields\.|\.notes\[")
    compare("json", (line for line in shape(outputs) if not repeats.search(line)))


def test_the_json_members_of_the_host_are_the_listed_ones(daemon, cgroups):
    """Beneath these members lie the types of varlink.txt."""
    cgroups.make("a")
    configure(daemon)
    write_profile(daemon, cgroups.path("a"), f"[Count]\nEvents=cs\n{EVERY_FAULT}")
    daemon.start()
    run_sampled(cgroups, "a", "fault", 1)
    uses = ["read", "watch -i 10ms -n 1", "top -i 10ms", "stat -e cs -- true", "status", "reload"]
    uses.append(f"why {cgroups.path('a')} --for 10ms")
    outputs = [
        (words[0], json.loads(daemon.pmuctl("--json", *words).stdout))
        for words in map(str.split, [*uses, f"report memory {cgroups.path('a')}"])
    ]
    (daemon.profiles / "sampled.conf").unlink()
    daemon.reload()
    # Its exit status depends on the host.
    selftest = subprocess.run(
        [PMUCTL, "selftest", "--json"], capture_output=True, timeout=HANG_TIMEOUT_S
    )
    tests = [("selftest .tests[]", test) for test in json.loads(selftest.stdout)["tests"]]
    outputs += [("selftest", json.loads(selftest.stdout)), *tests]
    compare("json-of-the-host", {f"{verb} .{key}" for verb, value in outputs for key in value})
