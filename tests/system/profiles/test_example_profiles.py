"""The profiles under examples/, on several processors."""

import json
import re

import pytest

from support.harness import SOURCE, pmuctl, pmuctl_json, write_tree, x86_only
from support.machines import MACHINES
from support.perfmon import perfmon_directory

DIRECTORY = SOURCE / "examples/profiles"
EXAMPLES = sorted(path.name for path in DIRECTORY.glob("*.conf"))
RAW = DIRECTORY / "intel-raw.conf"
RAW_MODELS = re.findall("^CPU=(.*)", RAW.read_text(), re.M)
MODELS = {
    "GenuineIntel-6-55-4": "skylake",
    "GenuineIntel-6-8F": "sapphire-rapids",
    "GenuineIntel-6-97": "alder-lake",
    "AuthenticAMD-25-11": "zen4",
}


def test_every_example_is_installed(installation):
    listed = sorted(path.name for path in installation.glob("**/doc/pmud/profiles/*"))
    assert listed == EXAMPLES and len(EXAMPLES) >= 4


@x86_only
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_right_with_its_optional_lines_too(name, model, tmp_path):
    sysfs = write_tree(tmp_path / "sys", MACHINES[MODELS[model]][0])
    fuller = tmp_path / name
    fuller.write_text(re.sub(r"^#(?=\S)", "", (DIRECTORY / name).read_text(), flags=re.M))
    for path in DIRECTORY / name, fuller:
        done = pmuctl("check", "--json", "--cpu", model, "--sysfs", sysfs, path)
        (profile,) = json.loads(done.stdout)["profiles"]
        assert profile["usable"] and profile["events"]
        assert "never" not in [event.get("fit") for event in profile["events"]]
        # Zen has no event for the last level.
        assert [line for line in done.stderr.splitlines() if "llc_mpki" not in line] == []


@x86_only
@pytest.mark.parametrize("model", RAW_MODELS)
def test_the_raw_codes_are_those_of_intels_tables(model, tmp_path):
    host = "--cpu", model, "--sysfs", tmp_path, "--tables", perfmon_directory()
    pairs = re.findall(r"([A-Z_]+\.[A-Z0-9_]+)\b.*\nEvents=(.*)", RAW.read_text())
    assert len(pairs) == 5
    for name, code in pairs:
        named, raw = pmuctl_json("encode", *host, name, code)["events"]
        assert named["config"] == raw["config"], name


def test_the_kubernetes_example_selects_pods_and_nothing_else(daemon, cgroups):
    burstable = "kubepods.slice/kubepods-burstable.slice"
    pods = [
        "kubepods.slice/kubepods-pod1a_2b.slice",
        f"{burstable}/kubepods-burstable-pod3c_4d.slice",
        "kubepods/pod5e-6f",
        "kubepods/besteffort/pod7a-8b",
    ]
    cgroups.make(*(f"{pod}/cri-containerd-9c.scope" for pod in pods))
    text = (DIRECTORY / "kubernetes.conf").read_text().replace("CGroup=", f"CGroup={cgroups.root}")
    (daemon.profiles / "kubernetes.conf").write_text(text)
    assert {r["cgroup"] for r in daemon.start().read()} == set(map(cgroups.path, pods))
