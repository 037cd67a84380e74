"""The released daemon, built from this repository's history and kept under build/."""

import fcntl
import os
import shutil
import subprocess
import sys

import pytest

from support.harness import SOURCE

COMMIT = "1fc7bd6"
DIRECTORY = SOURCE / f"build/released-{COMMIT}"
# Unoptimised, which takes a third of the time. The BPF hook has flags of its own.
SCRIPT = f"""
git -C "$1" archive {COMMIT} | tar -x
autoreconf --install
./configure --disable-shared --disable-dependency-tracking CFLAGS=-O0
make -j"$(nproc)" pmud
"""


def has_history():
    """A release tarball may be unpacked inside a checkout, whose history is not its own."""
    if not (SOURCE / ".git").exists() or not shutil.which("git"):
        return False
    command = ["git", "-C", SOURCE, "cat-file", "-e", f"{COMMIT}^{{commit}}"]
    return subprocess.run(command, env=environment(), capture_output=True).returncode == 0


def environment():
    """The environment for git and the build, without the flags of the build under test.

    It has git trust the checkout, which may belong to another user than root.
    """
    kept = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    trust = {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": str(SOURCE)}
    return kept | {f"GIT_CONFIG_{name}": value for name, value in trust.items()}


def build():
    tree = DIRECTORY / "tree"
    shutil.rmtree(tree, ignore_errors=True)
    tree.mkdir()
    done = subprocess.run(
        ["sh", "-ec", SCRIPT, "sh", SOURCE],
        cwd=tree,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]
    (tree / "pmud").rename(DIRECTORY / "pmud")
    shutil.rmtree(tree)


def ensure_built():
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    # Two runs of the tests may share the directory.
    with open(DIRECTORY / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (DIRECTORY / "pmud").exists():
            build()


def released_pmud():
    if not (DIRECTORY / "pmud").exists() and not has_history():
        pytest.skip(f"the released daemon is built from commit {COMMIT}, and git has none here")
    ensure_built()
    return DIRECTORY / "pmud"


@pytest.fixture(scope="session", autouse=True)
def build_released_early(request):
    """If a selected test needs the released daemon, builds it while the tests before it run."""
    needed = any(test.path.name == "test_upgrade.py" for test in request.session.items)
    if not needed or os.geteuid() != 0 or (DIRECTORY / "pmud").exists() or not has_history():
        yield
        return
    # A failure shows when released_pmud() builds it again.
    command = ["nice", sys.executable, "-B", "-m", "support.released"]
    with subprocess.Popen(command, cwd=SOURCE / "tests/system", stderr=subprocess.DEVNULL):
        yield


if __name__ == "__main__":
    ensure_built()
