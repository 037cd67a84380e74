"""Clients that others wrote, and a program built against the installed library."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support.built import interface_descriptions
from support.harness import SOURCE, run, unavailable, write_tree

N = 10000


@pytest.fixture
def counted(daemon, cgroups):
    daemon.write("p", cgroups.path("*"), "page-faults,cycels", "m = page-faults / 3")
    daemon.start()
    cgroups.make("a", os.fsdecode(b"not-utf8-\xff"))
    cgroups.run("a", "faults", N)
    return cgroups.path("a")


def test_varlinkctl_introspects_every_interface(daemon, counted, varlinkctl):
    names = run(*varlinkctl, "list-interfaces", daemon.socket).split()
    assert "io.pmud.counters" in names
    for name in names:
        # Unlike introspect, this fails if it cannot parse the description.
        assert f"{name}." in run(*varlinkctl, "list-methods", daemon.socket, name)
        assert f"interface {name}" in run(*varlinkctl, "introspect", daemon.socket, name)


def test_varlinkctl_calls(daemon, counted, varlinkctl):
    def call(method):
        return json.loads(run(*varlinkctl, "call", daemon.socket, method, "{}"))

    readings = call("io.pmud.counters.Read")["readings"]
    assert readings[0]["counters"][0]["value"] == approx(N, rel=0.01)
    assert readings[1]["cgroup"].endswith("not-utf8-%FF")
    assert call("io.pmud.status.GetStatus")["cgroups"]["counted"] == 2
    assert call("io.systemd.service.Reload") == {}


def test_varlinkctl_streams(daemon, counted, varlinkctl):
    watch = ["call", "--more", daemon.socket, "io.pmud.counters.Watch", '{"intervalMs":20}']
    with subprocess.Popen([*varlinkctl, *watch], stdout=subprocess.PIPE, text=True) as process:
        try:
            replies = [json.loads(process.stdout.readline().strip("\x1e")) for _ in range(3)]
        finally:
            process.kill()
    assert [reply["readings"][0]["cgroup"] for reply in replies] == [counted] * 3


def test_the_go_client_introspects_calls_and_streams(daemon, counted, tmp_path):
    if not shutil.which("go") or not Path("/usr/share/gocode/src/github.com/varlink").exists():
        unavailable("needs golang-go and golang-github-varlink-go-dev")
    environment = dict(os.environ, GO111MODULE="off", GOPATH="/usr/share/gocode", CGO_ENABLED="0")
    environment["GOCACHE"] = str(tmp_path / "cache")
    source = SOURCE / "tests/programs/go-client/main.go"
    run("go", "build", "-o", tmp_path / "client", source, env=environment)

    lines = run(tmp_path / "client", daemon.socket).splitlines()
    descriptions, totals, *intervals = map(json.loads, lines)
    assert descriptions.keys() == interface_descriptions().keys()
    for name, text in descriptions.items():
        served = daemon.call("org.varlink.service.GetInterfaceDescription", interface=name)
        assert text == served["description"] and text.endswith(interface_descriptions()[name])
    values = [counter["value"] for counter in totals["readings"][0]["counters"]]
    assert values == [approx(N, rel=0.01), None]
    assert [interval["readings"][0]["cgroup"] for interval in intervals] == [counted] * 3


def test_the_go_generator_accepts_every_interface(tmp_path):
    assert "io.pmud.counters" in interface_descriptions()
    for name, text in interface_descriptions().items():
        directory = write_tree(tmp_path / name, {f"{name}.varlink": text})
        run("varlink-go-interface-generator", directory / f"{name}.varlink")
        assert list(directory.glob("*.go")), name


@pytest.fixture
def installed(installation):
    """The environment in which pkg-config and the loader find the installation."""
    (description,) = installation.glob("**/libpmud.pc")
    return dict(
        os.environ,
        PKG_CONFIG_PATH=str(description.parent),
        PKG_CONFIG_SYSROOT_DIR=str(installation),
        LD_LIBRARY_PATH=str(description.parents[1]),
    )


def test_the_example_builds_with_pkg_config_and_reads(daemon, counted, installed, tmp_path):
    compiler = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '')}")
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "libpmud", env=installed))
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"]
    run(*compiler, *strict, SOURCE / "examples/read-totals.c", *flags, "-o", tmp_path / "a")

    environment = dict(installed, PMUD_SOCKET=str(daemon.socket))
    register, faults, unknown = run(tmp_path / "a", counted, env=environment).splitlines()
    assert "is 0x5100c0" in register
    assert int(faults.split()[2]) == approx(N, rel=0.01)
    assert "cycels unknown:" in unknown


def test_the_library_exports_its_headers_functions_and_no_more(installed, headers):
    library = Path(installed["LD_LIBRARY_PATH"]) / "libpmud.so"
    table = [line.split() for line in run("nm", "-D", "--defined-only", library).splitlines()]
    exported = {name.split("@")[0] for _, kind, name in table if kind != "A"}
    declared = "".join(header.read_text() for header in headers)
    assert exported == set(re.findall(r"^PMUD_EXPORT [^(]*\b(\w+)\(", declared, re.MULTILINE))
