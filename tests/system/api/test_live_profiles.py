"""Profiles that a client installs over the socket."""

import subprocess

import pytest

from support.harness import INSTALL, both_backends, counters_of, live_names, wait_for

PAGES = 20000


@both_backends
def test_a_profile_lasts_as_long_as_its_connection(daemon, cgroups):
    cgroups.make("a")
    daemon.write("file", cgroups.path("a"), "page-faults")
    daemon.start()
    cgroups.run("a", "faults", PAGES)

    client = daemon.connect()
    text = f"\ufeff[match]\r\nCGroup={cgroups.path('a')}\r\n[Count]\r\nEvents=minor-faults,nope"
    reply = client.call(INSTALL, {"text": text}, more=True)
    name = reply["parameters"]["profile"]
    assert reply["continues"] and live_names(daemon) == [name]
    assert [(p["severity"], p["line"]) for p in reply["parameters"]["problems"]] == [("error", 4)]

    cgroups.run("a", "faults", PAGES)
    daemon.reload()
    counter = daemon.counter(cgroups.path("a"), "minor-faults", profile=name)
    assert counter["state"] == "counted" and PAGES <= counter["value"] < PAGES + 100

    client.socket.close()
    wait_for(lambda: not live_names(daemon))
    counter = daemon.counter(cgroups.path("a"))
    assert counter["state"] == "counted" and 2 * PAGES <= counter["value"] < 2 * PAGES + 200


@pytest.mark.parametrize(
    "parameters, reason",
    [
        ({"text": "[Count]\nEvents=cs"}, "no cgroup is selected"),
        ({"text": "[Match]\nCGroup=/\nCPU=GenuineIntel-5-1\n[Stacks]"}, "other processors"),
        ({"text": "[Stacks]", "children": True}, "neither select cgroups nor sample"),
        ({"text": "[Match]\nUnit=a\n[Count]\nEvents=cs", "children": True}, "neither select"),
    ],
)
def test_an_unusable_text_is_refused_with_its_cause(daemon, parameters, reason):
    reply = daemon.start().connect().call(INSTALL, parameters, more=True)
    assert reply["error"] == "io.pmud.profiles.InvalidProfile"
    assert reason in reply["parameters"]["reason"]
    assert not live_names(daemon)


def test_a_live_profile_of_one_cgroup_leaves_the_shared_hook_alone(daemon, cgroups):
    daemon.write("file", cgroups.path("*"), "page-faults")
    text = f"[Match]\nCGroup={cgroups.root}\n[Count]\nEvents=minor-faults"
    daemon.start().connect().call(INSTALL, {"text": text}, more=True)
    assert [p["backend"] for p in daemon.status()["profiles"]] == ["shared", "kernel"]


def test_live_profiles_are_limited(daemon):
    daemon.start()
    parameters = {"text": "[Count]\nEvents=cs", "children": True}
    replies = [daemon.connect().call(INSTALL, parameters, more=True) for _ in range(65)]
    assert all("error" not in reply for reply in replies[:64])
    assert replies[64]["parameters"] == {"limit": "liveProfiles", "maximum": 64}


def test_the_caller_is_not_counted_with_its_children(daemon):
    client = daemon.start().connect()
    reply = client.call(INSTALL, {"text": "[Count]\nEvents=faults", "children": True}, more=True)
    subprocess.run("true")
    own = bytearray(b"x") * (PAGES * 4096)
    subprocess.run("true")
    (reading,) = daemon.read(profile=reply["parameters"]["profile"])
    assert own and 20 < counters_of(reading)["faults"]["value"] < 500
