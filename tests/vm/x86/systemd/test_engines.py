"""Containers of Debian's own Podman and Docker, named by pmud under its installed unit."""

import pytest

from machine import X86WithEngines

MACHINES = [X86WithEngines("zen3", "6.1")]
SECONDS = 1200
IMAGE = "localhost/tiny:1"
# dd touches each page of its buffer.
PAGES = 16 * 1024 * 1024 // 4096
CAP_DAC_READ_SEARCH = 1 << 2

LAYOUTS = {
    "podman-cgroupfs": "/libpod_parent/libpod-{}",
    "podman-systemd": "/machine.slice/libpod-{}.scope",
    "docker-cgroupfs": "/docker/{}",
    "docker-systemd": "/system.slice/docker-{}.scope",
}
RENAMED = {"podman-systemd": "podman-renamed", "docker-cgroupfs": "renamed-cgroupfs"}


def path_of(records, name):
    return LAYOUTS[name].format(records[f"{name}-id"].text().strip())


def faults_of(reading):
    return next(c["value"] for c in reading["counters"] if c["event"] == "page-faults")


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_container_is_read_by_its_name_and_by_twelve_digits(records, name):
    for label in (name, f"{name}-by-id"):
        reading = records[label].reading(profile="default")
        assert reading["cgroup"] == path_of(records, name)
        assert (reading["container"], reading["image"]) == (name, IMAGE)
        assert "pod" not in reading
        assert faults_of(reading) >= PAGES


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_profile_counts_the_containers_that_it_names_from_their_start(records, name):
    faults = [faults_of(r) for r in records[name].readings() if r["profile"] == "chosen"]
    assert len(faults) == name.endswith("-cgroupfs")
    assert all(count >= PAGES for count in faults)


@pytest.mark.parametrize("name", RENAMED)
def test_a_renamed_container_has_its_new_name(records, name):
    engine = name.split("-")[0]
    reading = records[f"{engine}-renamed"].reading(profile="default")
    assert (reading["cgroup"], reading["container"]) == (path_of(records, name), RENAMED[name])
    assert f"container:{RENAMED[name]} " in records[f"{engine}-text"].text()


def test_conmon_is_not_taken_for_its_container(records):
    monitors = [r for r in records["everything"].readings() if "conmon" in r["cgroup"]]
    assert monitors and not any("container" in reading for reading in monitors)


def test_the_names_outlive_the_containers_and_the_daemon(records):
    readings = [r for i in records["history"].json()["intervals"] for r in i["readings"]]
    for name in LAYOUTS:
        own = [r for r in readings if r["container"] == RENAMED.get(name, name)]
        assert {reading["cgroup"] for reading in own} == {path_of(records, name)}
        assert sum(map(faults_of, own)) >= PAGES


def test_nothing_else_of_dockers_file_is_kept(records):
    assert "config.v2.json" in records["secret-in-docker"].text()
    assert (records["secret-in-store"].status, records["secret-in-store"].out) == (1, "")


def test_the_unit_lets_a_reader_with_one_capability_read_the_files(records):
    reader = records["reader"].fields(":")
    assert reader["Uid"].split()[0] != "0"
    assert int(reader["CapEff"], 16) == int(reader["CapPrm"], 16) == CAP_DAC_READ_SEARCH
    assert records["unit"].fields()["NRestarts"] == "0"
