"""The history under the real unit, through a restart, a frozen disk and a power cut."""

from machine import X86WithDisk
from modules import kernel_modules

MACHINES = [X86WithDisk("core2", "6.1")]
# In the order of their dependencies.
MODULES = """virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk
crc32c_generic crc16 mbcache jbd2 ext4""".split()


def inputs(machine):
    return kernel_modules(machine, MODULES)


def test_a_restart_and_a_frozen_disk_leave_no_gap(records):
    intervals = records["before"].json()["intervals"]
    assert len(intervals) > 10
    assert all(a["timeNs"] == b["fromNs"] for a, b in zip(intervals, intervals[1:]))
    assert "hangs" in records["frozen"].text()
    assert records["while-frozen"].counters()["context-switches"]["value"] > 0


def test_the_power_cut_costs_only_the_interval_under_way(records):
    before, after = (records[label].json()["intervals"] for label in ("before", "after"))
    # The last of before is the unfinished one, and the one before that may just have ended.
    assert len(after) >= len(before) - 2
    assert after[: len(before) - 2] == before[:-2]
    assert before[-1]["timeNs"] - after[-1]["timeNs"] < 1.5e9


def test_the_store_is_whole_and_closed_to_others(records):
    status = records["status"].json()
    assert status["history"]["state"] == "recording"
    assert not [problem for problem in status["problems"] if "history" in problem["message"]]
    assert records["mode"].text().splitlines() == ["700 pmud", "600 pmud"]
