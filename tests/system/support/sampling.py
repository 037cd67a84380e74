"""For the tests of sampling: profiles, reports of the daemon, and the sampled workload."""

import functools
import re
import signal
import subprocess

import pytest

from support.built import interface_descriptions
from support.harness import BUILD, HANG_TIMEOUT_S, Client, wait_for, wait_for_exit

SAMPLED = BUILD / "tests/programs/sampled"
EVERY_FAULT = "[Memory]\nEvent=page-faults\nPeriod=1\n"


def write_profile(daemon, cgroup, sections, name="sampled"):
    (daemon.profiles / f"{name}.conf").write_text(f"[Match]\nCGroup={cgroup}\n{sections}\n")


def configure(daemon, **settings):
    """Writes pmud.conf. By default CPUBudget= is lifted, so that a busy machine samples fully."""
    lines = [f"{key}={value}" for key, value in {"CPUBudget": "100%", **settings}.items()]
    daemon.config.write_text("\n".join(["[Daemon]", *lines, ""]))


def drop_profiles(daemon):
    """Empties the sample store before the check for leaks, since its DSOs hold descriptors."""
    if daemon.process and daemon.process.poll() is None:
        daemon.process.send_signal(signal.SIGCONT)
        for profile in daemon.profiles.iterdir():
            profile.unlink()
        daemon.reload()
        wait_for(lambda: sampling_status(daemon)["history"]["bytes"] == 0)


@pytest.fixture
def drop_samples(daemon):
    yield
    drop_profiles(daemon)


@functools.cache
def declarations():
    """Each type's and each reply's fields as {name: type}, or an enum's names as {name: ""}."""
    text = re.sub("#.*", "", interface_descriptions()["io.pmud.reports"])
    found = re.findall(r"(?:type|method) (\w+)(?:\([^)]*\) ->)? \(([^)]*)\)", text)
    return {name: dict(re.findall(r"(\w+):? ?([^,\s]*)", fields)) for name, fields in found}


SCALARS = {"string": (str,), "int": (int,), "float": (int, float), "bool": (bool,)}


def conforming(value, declared, place="the reply"):
    """Checks a value against a type of io.pmud.reports, and returns the value."""
    if declared[0] == "?":
        return value if value is None else conforming(value, declared[1:], place)
    assert value is not None, f"{place} is missing"
    if declared[0] == "[":
        for item in value[:20]:
            conforming(item, declared[2:], place)
    elif declared in SCALARS:
        assert type(value) in SCALARS[declared], f"{place} is no {declared}"
    elif isinstance(value, str):
        assert declarations()[declared].get(value) == "", f"{place} is no {declared}"
    else:
        assert not value.keys() - declarations()[declared].keys(), f"{declared} lacks a field"
        for name, field in declarations()[declared].items():
            conforming(value.get(name), field, f"{declared}.{name}")
    return value


def live_report(daemon, kind, cgroup, **parameters):
    return conforming(daemon.call(f"io.pmud.reports.{kind}", cgroup=cgroup, **parameters), kind)


def not_sampled_reason(daemon, kind, cgroup, **parameters):
    with Client(daemon.socket) as client:
        reply = client.call(f"io.pmud.reports.{kind}", {"cgroup": cgroup, **parameters})
    assert reply.get("error") == "io.pmud.reports.NotSampled", reply
    return reply["parameters"]["reason"]


def sampling_status(daemon):
    return conforming(daemon.call("io.pmud.reports.GetSamplers"), "GetSamplers")


def wait_for_readers(daemon):
    """Waits until the daemon has read the DSOs and mappings of all that it has sampled."""
    wait_for(lambda: not sampling_status(daemon)["history"].get("pendingReads"))


def only_sampler(daemon):
    (only,) = sampling_status(daemon)["samplers"]
    return only


def events_in(result, symbol="touch_pages"):
    """The sum of the periods that a report attributes to that function."""
    return sum(row["events"] for row in result["symbols"] if row.get("symbol") == symbol)


def notes(result):
    return "\n".join(result["notes"])


def run_sampled(cgroups, name, *commands, program=SAMPLED):
    """Runs tests/programs/sampled in a cgroup, with these commands, to its end."""
    command = [program, "join", cgroups.directory / name, *map(str, commands)]
    cgroups.processes.append(subprocess.Popen(command))
    assert wait_for_exit(cgroups.processes[-1]) == 0


class SampledProcess:
    """tests/programs/sampled, which stays in a cgroup and takes one command at a time."""

    def __init__(self, cgroups, name, program=SAMPLED, wrapper=()):
        self.process = subprocess.Popen(
            [*wrapper, program, "join", cgroups.directory / name, "serve", "-"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        cgroups.processes.append(self.process)
        assert self.process.stdout.readline() == "\n"

    def do(self, command, argument):
        print(command, argument, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "\n"

    def end(self):
        self.process.communicate(timeout=HANG_TIMEOUT_S)


def cgroup_id(cgroups, name):
    return (cgroups.directory / name).stat().st_ino


@pytest.fixture
def fault_report(daemon, cgroups):
    """Sets up sampling of each page fault in a*, but does not start the daemon.

    Returns a function that gives a cgroup's memory report.
    """
    configure(daemon)
    write_profile(daemon, cgroups.path("a*"), EVERY_FAULT)
    cgroups.make("a")
    return lambda name="a", **more: live_report(daemon, "Memory", cgroups.path(name), **more)
