"""The standard profile directories, as the sandboxed service sees them."""


def file_in_use(records, label):
    return records[f"{label}-status"].profile("default")["file"]


def test_the_default_profile_comes_from_usr(records):
    assert file_in_use(records, "usr") == "/usr/lib/pmud/profiles.d/default.conf"


def test_run_overrides_usr(records):
    assert file_in_use(records, "run") == "/run/pmud/profiles.d/default.conf"
    assert list(records["run"].counters()) == ["r11"]


def test_etc_overrides_run_and_usr(records):
    assert file_in_use(records, "etc") == "/etc/pmud/profiles.d/default.conf"
    assert list(records["etc"].counters()) == ["r8"]


def test_a_link_to_dev_null_masks_a_profile(records):
    assert records["masked-status"].profile("default")["state"] == "masked"
    assert records["masked"].readings() == []
