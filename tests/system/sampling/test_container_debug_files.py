"""Debug files that only a container has, and builds that share a path."""

import re
import shutil
from pathlib import Path

import pytest

from support.dsos import FIXED, OTHER, install, renamed
from support.harness import run
from support.sampling import SampledProcess, events_in, wait_for_readers

pytestmark = pytest.mark.usefixtures("drop_samples")


@pytest.fixture
def stripped(daemon):
    if not Path("/usr/lib/debug").is_dir():
        pytest.skip("there is no /usr/lib/debug to mount on")
    run("objcopy", "--strip-all", FIXED, daemon.directory / "stripped")
    return daemon.directory / "stripped"


def debug_tree(directory, source, mode=0o644, is_linked=False):
    """Makes a /usr/lib/debug that has the source's debug file under FIXED's build-id."""
    digits = re.search(r"Build ID: (\w+)", run("readelf", "-n", FIXED))[1]
    path = directory / ".build-id" / digits[:2] / f"{digits[2:]}.debug"
    path.parent.mkdir(parents=True)
    file = directory / "program.debug" if is_linked else path
    run("objcopy", "--only-keep-debug", source, file)
    file.chmod(mode)
    if is_linked:
        path.symlink_to("/usr/lib/debug/program.debug")
    return directory


def run_with_mount(daemon, cgroups, name, program, source, target, pages=100):
    script = f'mount --bind {source} {target} && exec "$0" "$@"'
    workload = SampledProcess(cgroups, name, program, ["unshare", "--mount", "sh", "-c", script])
    workload.do("fault", pages)
    wait_for_readers(daemon)
    workload.end()


@pytest.mark.parametrize("is_linked", [False, True], ids=["file", "link"])
def test_a_containers_debug_file_gives_names_and_lines_that_outlast_it(
    daemon, cgroups, shared_report, stripped, is_linked
):
    tree = debug_tree(daemon.directory / "debug", FIXED, is_linked=is_linked)
    daemon.start()
    run_with_mount(daemon, cgroups, "a", stripped, tree, "/usr/lib/debug")
    shutil.rmtree(tree)
    result = shared_report()
    assert events_in(result) == 100
    code = result["instructions"][0]["code"]
    expected = run("addr2line", "-s", "-e", FIXED, code["address"]).split()[0]
    assert f"{Path(code['source']).name}:{code['line']}" == expected


@pytest.mark.parametrize(
    "source, mode", [(FIXED, 0o600), (OTHER, 0o644)], ids=["private", "another build's"]
)
def test_a_debug_file_must_be_public_and_of_that_build(
    daemon, cgroups, shared_report, stripped, source, mode
):
    tree = debug_tree(daemon.directory / "debug", source, mode)
    daemon.start()
    run_with_mount(daemon, cgroups, "a", stripped, tree, "/usr/lib/debug")
    result = shared_report()
    assert events_in(result, None) >= 100
    assert events_in(result) == events_in(result, "touch_other") == 0


def test_one_containers_debug_file_does_not_name_anothers_samples(
    daemon, cgroups, shared_report, stripped
):
    false = install(daemon.directory / "false", renamed(FIXED, "false_pages"))
    daemon.start()
    for name, source in ("a", false), ("b", FIXED):
        tree = debug_tree(daemon.directory / f"debug-{name}", source)
        run_with_mount(daemon, cgroups, name, stripped, tree, "/usr/lib/debug")
    assert (events_in(shared_report("a"), "false_pages"), events_in(shared_report("b"))) == (
        100,
        100,
    )


def test_two_builds_at_one_path_have_their_own_rows(daemon, cgroups, shared_report):
    path = install(daemon.directory / "program", b"")
    rebuilt = install(daemon.directory / "rebuilt", FIXED.read_bytes() + b"\0")
    daemon.start()
    for build, pages in (FIXED, 100), (OTHER, 200), (rebuilt, 400):
        run_with_mount(daemon, cgroups, "a", path, build, path, pages)
    rows = [row for row in shared_report()["symbols"] if row.get("file") == str(path)]
    found = {(row["symbol"], row["events"]) for row in rows}
    assert {("touch_pages", 100), ("touch_other", 200), ("touch_pages", 400)} <= found
